"""What a check predicts, against what real framework processes map."""

import pytest

from tests.full.frameworks import assert_loads_what_was_predicted

BUILDS = {
    "tensorflow": ["tensorflow[and-cuda]==2.19.1"],
    "torch 2.14": ["torch==2.14.1"],
    "torch 2.7": ["torch==2.7.1"],
    "torch 2.5": ["torch==2.5.1"],
    "jax 0.10": ["jax[cuda12]==0.10.2", "nvidia-cudnn-cu12==9.10.2.21"],
    "jax 0.10 cuda13": ["jax[cuda13]==0.10.2"],
    "jax 0.4": ["jax[cuda12]==0.4.30"],
    "cupy 14": ["cupy-cuda12x[ctk]==14.2.0"],
}
# What each draws with an old cuDNN, and with an old nvJitLink, first on LD_LIBRARY_PATH.
CUDNN, NVJITLINK = ["cudnn-version-mismatch"], ["cuda-library-conflict"]
EXPECTED = {
    "tensorflow": (CUDNN, NVJITLINK),
    "torch 2.14": ([], []),
    "torch 2.7": (CUDNN, []),
    "torch 2.5": ([], NVJITLINK),
    "jax 0.10": (CUDNN, NVJITLINK),
    "jax 0.10 cuda13": ([], []),
    "jax 0.4": ([], NVJITLINK),
    "cupy 14": ([], []),
}


@pytest.mark.parametrize("build", BUILDS)
def test_clean_and_with_stale_copies_on_the_library_path(online, from_pypi, stale, build):
    online.play(driver="580.95.05", cuda=13000)
    environment, framework = from_pypi(*BUILDS[build]), build.split()[0]
    assert online.on(environment, "check").codes() == []
    assert_loads_what_was_predicted(online, environment, framework)
    clean = online.environ["LD_LIBRARY_PATH"]
    for folder, codes in zip(("cudnn", "nvjitlink"), EXPECTED[build], strict=True):
        online.environ["LD_LIBRARY_PATH"] = f"{stale / folder / 'lib'}:{clean}"
        assert online.on(environment, "check").codes() == codes
        assert_loads_what_was_predicted(online, environment, framework)
        if codes:
            fixed = online.on(environment, "fix", "--yes")
            assert fixed.codes() == []
            assert [step["kind"] for step in fixed.json["steps"]] == ["hook"]
            assert_loads_what_was_predicted(online, environment, framework)
            assert online.on(environment, "undo", "--yes").code == 0
