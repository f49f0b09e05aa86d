"""Real TensorFlow and PyTorch from PyPI, on the stand-in driver. The machine must have no CUDA 12 of its own."""

import pytest

from tests.full.frameworks import assert_loads_what_was_predicted
from tests.support.installing import install_from_pypi
from tests.support.wheels import compiler_script

GPUS = "len(tf.config.list_physical_devices('GPU'))"
COMPILED_ON_CPU = (
    "[tf.config.set_visible_devices([], 'GPU'), int(tf.function(lambda x: x + x, jit_compile=True)(tf.constant(2)))][1]"
)


def test_a_driver_only_server_with_plain_tensorflow(online, from_pypi):
    environment = from_pypi("tensorflow==2.19.1")
    before = environment.contents()
    assert online.ask_tensorflow(environment, GPUS) == 0
    assert online.on(environment, "check").codes() == [
        "cuda-library-missing",
        "cudnn-missing",
        "compiler-tools-missing",
    ]
    assert "would have run on the CPU" in online.on(environment, "test").json["steps"][-1]["detail"]

    fixed = online.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert len(fixed.json["steps"]) == 12
    assert {"nvidia-cudnn-cu12==9.3.0.75", "nvidia-cuda-nvcc-cu12==12.5.82"} <= set(fixed.json["requirements"])
    assert before.items() <= environment.contents().items()
    assert_loads_what_was_predicted(online, environment)
    checked = online.on(environment, "check")
    assert checked.code == 0
    assert checked.codes() == []
    again = online.on(environment, "fix", "--yes")
    assert again.code == 0
    assert again.json["steps"] == []
    # No framework can compute on the stand-in, and the test must not pretend that one did.
    statuses = [step["status"] for step in online.on(environment, "test").json["steps"]]
    assert statuses == ["passed"] * 3 + ["skipped", "skipped", "failed"]

    assert online.on(environment, "undo", "--yes").code == 0
    assert environment.contents() == before
    assert online.ask_tensorflow(environment, GPUS) == 0


def test_the_hook_overcomes_a_stale_nvjitlink_and_a_newer_ptxas(online, from_pypi):
    environment = from_pypi("tensorflow[and-cuda]==2.19.1")
    install_from_pypi(environment.python, "--target", online.folder / "stale", "nvidia-nvjitlink-cu12==12.1.105")
    online.search_first(online.folder / "stale/nvidia/nvjitlink/lib")
    newer = online.write(online.bin / "ptxas", compiler_script("13.0"))
    assert online.ask_tensorflow(environment, GPUS) == 0
    assert online.on(environment, "check").codes() == ["cuda-library-conflict", "compiler-tools-missing"]
    assert str(newer) in online.on(environment, "check").finding("compiler-tools-missing")["evidence"][0]
    fixed = online.on(environment, "fix", "--yes")
    assert fixed.codes() == []
    assert [step["kind"] for step in fixed.json["steps"]] == ["hook"]
    assert_loads_what_was_predicted(online, environment)
    # XLA aborts over a flag that it can't parse.
    assert online.ask_tensorflow(environment, COMPILED_ON_CPU) == 4


@pytest.mark.parametrize("version", ["2.16.1", "2.21.0"])
def test_releases_that_do_not_find_their_own_wheels(online, from_pypi, version):
    environment = from_pypi(f"tensorflow[and-cuda]=={version}")
    assert online.ask_tensorflow(environment, GPUS) == 0
    fixed = online.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert [step["kind"] for step in fixed.json["steps"]] == ["hook"]
    assert_loads_what_was_predicted(online, environment)


def test_a_cusolver_newer_than_its_cublas(online, from_pypi):
    environment = from_pypi("tensorflow[and-cuda]==2.19.1")
    install_from_pypi(environment.python, "nvidia-cusolver-cu12==11.7.5.82")
    assert online.ask_tensorflow(environment, GPUS) == 0
    assert set(online.on(environment, "check").codes()) == {"cuda-library-conflict"}
    assert online.on(environment, "fix", "--yes").codes() == []
    assert_loads_what_was_predicted(online, environment)


def test_torch_with_libraries_that_fit_both(online, from_pypi):
    environment = from_pypi("tensorflow==2.19.1", "torch==2.7.1")
    before = environment.contents()
    fixed = online.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert fixed.codes() == []
    assert fixed.json["requirements"] == ["nvidia-cuda-nvcc-cu12==12.5.82"]
    assert before.items() <= environment.contents().items()
    assert_loads_what_was_predicted(online, environment)
    assert torch_cudnn(online, environment) == 90501


@pytest.mark.parametrize(("version", "cudnn"), [("2.6.0", 90100), ("2.14.1", 92400)])
def test_torch_with_libraries_that_clash(online, from_pypi, version, cudnn):
    online.play(driver="580.95.05", cuda=13000)
    environment = from_pypi("tensorflow==2.19.1", f"torch=={version}")
    before = environment.contents()
    run = online.on(environment, "fix", "--yes")
    assert run.code == 1
    assert run.codes()[0] == "package-conflict"
    assert run.json["steps"] == []
    assert "torch" in run.finding("package-conflict")["title"]
    assert [
        finding for finding in run.json["findings"] if finding["framework"] == "torch" and finding["severity"] != "info"
    ] == []
    assert environment.contents() == before
    assert torch_cudnn(online, environment) == cudnn


def torch_cudnn(computer, environment):
    run = computer.run([environment.python, "-B", "-c", "import torch; print(torch.backends.cudnn.version())"])
    return int(run.out)
