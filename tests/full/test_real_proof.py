"""Repairs that would break real packages are refused or rolled back, and leave every byte as it was."""

import shutil

import pytest

from gpuenv_gui.install.imports import import_packages
from gpuenv_gui.model.imports import PlanRejected
from gpuenv_gui.probe.environment import probe_environment
from tests.support.add_ons import RTX_5090
from tests.support.proofs import Change
from tests.support.witness import Witness

FLASK = ("flask==1.1.4", "jinja2==2.11.3", "markupsafe==2.0.1")
SPEECH = ("torch==2.6.0", "torchaudio==2.6.0", "speechbrain==1.0.3", "huggingface-hub<1", "requests")


def loads(computer, environment, module):
    return computer.run([environment.python, "-B", "-c", f"import {module}"]).code == 0


@pytest.mark.parametrize(
    ("installed", "change", "broken", "cause"),
    [
        (FLASK, "markupsafe==2.1.5", ("jinja2", "flask"), "cannot import name 'soft_unicode'"),
        (("pandas==2.0.3", "numpy==1.26.4"), "numpy==2.2.6", ("pandas",), "numpy.dtype size changed"),
    ],
)
def test_a_change_that_every_requirement_allows_is_rolled_back(online, from_pypi, installed, change, broken, cause):
    environment = from_pypi(*installed)
    witness = Witness(online, environment)
    with pytest.raises(PlanRejected, match="The repair was reversed") as rejected:
        Change(online, environment, change).apply()
    assert rejected.value.packages == broken
    assert cause in str(rejected.value.text)
    witness.assert_as_before()
    assert loads(online, environment, broken[-1])


def test_a_pytorch_that_breaks_speechbrain_is_rolled_back(online, from_pypi):
    """torchaudio 2.9 has dropped a function that speechbrain 1.0.3 calls as it is imported."""
    online.play(gpus=[RTX_5090], driver="580.95.05", cuda=13000)
    (online.bin / "gcc").symlink_to(shutil.which("gcc"))
    environment = from_pypi(*SPEECH)
    witness = Witness(online, environment)
    run = online.on(environment, "fix", "--yes", "--use", "torch==2.9.1")
    assert run.code == 1
    assert "speechbrain" in run.json["imports"]
    assert "it kept speechbrain from loading" in run.json["error"]
    assert "list_audio_backends" in run.json["error"]
    witness.assert_as_before()


def test_a_pytorch_for_another_cuda_is_not_committed_beside_packages_that_need_this_one(online, from_pypi):
    online.play(gpus=[RTX_5090], driver="580.95.05", cuda=13000)
    environment = from_pypi("torch==2.6.0", "bitsandbytes==0.45.5")
    nvidia = tuple(sorted(path.name.partition("-")[0].replace("_", "-") for path in environment.site.glob("nvidia_*")))
    change = Change(
        online, environment, "torch==2.14.1", frameworks=("torch",), retired=nvidia, loosened=("sympy", "triton")
    )
    witness = Witness(online, environment)
    with pytest.raises(PlanRejected, match="Nothing was changed") as rejected:
        change.apply()
    assert rejected.value.packages == ("bitsandbytes",)
    assert change.phases[-1] == "preview"
    witness.assert_as_before()


def test_ctranslate2_counts_as_broken_while_it_lacks_cublas(online, from_pypi):
    environment = from_pypi("ctranslate2==4.9.5")
    host = online.host()
    found = import_packages(host, probe_environment(host, environment.python), ["ctranslate2"])["ctranslate2"]
    assert loads(online, environment, "ctranslate2")
    assert found.status == "partly"
    assert "libcublas.so.12" in str(found.cause)
    fixed = online.on(environment, "fix", "--yes")
    assert (fixed.code, fixed.codes(), fixed.json["imports"]) == (0, [], ["ctranslate2"])
    found = import_packages(host, probe_environment(host, environment.python), ["ctranslate2"])["ctranslate2"]
    assert found.status == "loaded"


def test_python_3_6_from_conda(online, from_conda, wheels):
    environment = from_conda("python=3.6 numpy six")
    writer = "import pathlib; pathlib.Path('own.txt').write_text('x'); open(__file__ + '.log', 'w')"
    environment.install(wheels.wheel("writer", "1.0", {"writer.py": writer}))
    before, host = environment.contents(), online.host()
    found = import_packages(host, probe_environment(host, environment.python), ["numpy", "six", "pip", "writer"])
    assert [one.status for one in found.values()] == ["loaded", "loaded", "loaded", "untried"]
    assert environment.contents() == before
