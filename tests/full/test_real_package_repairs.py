"""Repairs of real CTranslate2, judged by its own loader, and by what PyTorch loads in the same process."""

import re
import shutil
import subprocess

import pytest
import uv

from tests.support.computer import steps
from tests.support.ctranslate2_loader import CUDA_FILES, OPENS_CUBLAS, OPENS_CUDNN, answer, failure_of, files_of

WHISPER = ("faster-whisper==1.2.1", "ctranslate2==4.9.5")
HOOK = "Add a small start-up hook, so that CTranslate2 uses the right CUDA files"
USES_CUDNN_9 = """
import ctypes, torch
cudnn_9 = ctypes.CDLL("libcudnn.so.9")
checks = [getattr(cudnn_9, f"cudnn{part}VersionCheck")() for part in ("Graph", "Ops", "Cnn", "Adv")]
"""
_BINDING = re.compile(r"binding file (\S+) \[\d+\] to (\S+) \[\d+\]: normal symbol `(\S+)'")


@pytest.fixture(autouse=True)
def _compiler(computer):
    """Triton comes with PyTorch, and draws a warning without one."""
    (computer.bin / "gcc").symlink_to(shutil.which("gcc"))


def unmet_requirements(environment):
    command = [uv.find_uv_bin(), "pip", "check", "--python", environment.python]
    return [
        line
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
        if "requires" in line
    ]


def crossed_symbols(computer, environment, code):
    """Return what glibc binds between NVIDIA's private libraries and the installed ones or PyTorch's."""
    log = computer.folder / "bindings"
    variables = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(log), "LD_BIND_NOW": "1"}
    subprocess.run([environment.python, "-B", "-c", code], env=computer.environ | variables, check=True)
    private, installed = "/_gpuenv_hook_", re.compile(r"site-packages/(nvidia|torch)/")
    crossed, seen = set(), 0
    for file in computer.folder.glob("bindings.*"):
        with open(file, errors="replace") as lines:
            for user, definer, symbol in (found.groups() for found in map(_BINDING.search, lines) if found):
                seen += private in user
                pairs = ((user, definer), (definer, user))
                if any(private in one and installed.search(other) for one, other in pairs):
                    crossed.add(symbol)
        file.unlink()
    assert seen
    return crossed


def repaired(computer, environment):
    unmet = unmet_requirements(environment)
    fixed = computer.on(environment, "fix", "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert unmet_requirements(environment) == unmet
    assert steps(computer.on(environment, "fix", "--yes")) == []
    return fixed


def test_cublas_12_beside_a_pytorch_for_cuda_13(online, from_pypi):
    online.play(driver="580.95.05", cuda=13000)
    environment = from_pypi(*WHISPER, "torch==2.14.1")
    before, of_torch = files_of(environment), answer(online, environment, "import torch", CUDA_FILES)
    assert "libcublas.so.12 is not found" in failure_of(online, environment, OPENS_CUBLAS)

    fixed = repaired(online, environment)
    assert [line.partition("==")[0] for line in fixed.json["requirements"]] == ["nvidia-cublas-cu12"]
    assert answer(online, environment, "import torch", CUDA_FILES) == of_torch
    folder = environment.site / "_gpuenv_hook_ctranslate2/cublas/nvidia/cublas/lib"
    private = [str(folder / name) for name in ("libcublas.so.12", "libcublasLt.so.12")]
    assert answer(online, environment, f"import faster_whisper\n{OPENS_CUBLAS}", CUDA_FILES) == private
    for code in (f"import torch\n{OPENS_CUBLAS}", f"{OPENS_CUBLAS}\nimport torch"):
        assert answer(online, environment, code, CUDA_FILES) == sorted([*of_torch, *private])
        assert crossed_symbols(online, environment, code) == set()

    assert online.on(environment, "undo", "--yes").code == 0
    assert files_of(environment) == before
    assert "libcublas.so.12 is not found" in failure_of(online, environment, OPENS_CUBLAS)


def test_cudnn_8_beside_a_pytorch_that_pins_cudnn_9(online, from_pypi):
    environment = from_pypi("ctranslate2==4.4.0", "setuptools==80.9.0", "torch==2.6.0")
    before, of_torch = files_of(environment), answer(online, environment, USES_CUDNN_9, CUDA_FILES)
    assert "libcudnn_ops_infer.so.8" in failure_of(online, environment, OPENS_CUDNN)

    fixed = repaired(online, environment)
    assert steps(fixed) == ["Add nvidia-cudnn-cu12 8.9.7.29 for CTranslate2 alone", HOOK]
    assert answer(online, environment, USES_CUDNN_9, CUDA_FILES) == of_torch
    parts = ("OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain")
    uses_cudnn_8 = f"{OPENS_CUDNN}\nold = [getattr(loader, f'cudnn{{part}}VersionCheck')() for part in {parts}]"
    versions = "[loader.cudnnGetVersion(), torch.backends.cudnn.version(), old + checks]"
    for code in (f"{USES_CUDNN_9}\n{uses_cudnn_8}", f"{uses_cudnn_8}\n{USES_CUDNN_9}"):
        numbers, files = answer(online, environment, code, f"[{versions}, {CUDA_FILES}]")
        assert numbers == [8907, 90100, [0] * 8]
        assert [file for file in files if "/_gpuenv_hook_" not in file] == of_torch
        assert crossed_symbols(online, environment, code) == set()

    assert online.on(environment, "undo", "--yes").code == 0
    assert files_of(environment) == before


def test_without_any_framework(online, from_pypi):
    environment = from_pypi(*WHISPER)
    before = files_of(environment)
    assert "libcublas.so.12 is not found" in failure_of(online, environment, OPENS_CUBLAS)
    assert steps(repaired(online, environment))[-1] == HOOK
    loaded = answer(online, environment, OPENS_CUBLAS, CUDA_FILES)
    assert str(environment.site / "nvidia/cublas/lib/libcublas.so.12") in loaded
    assert online.on(environment, "undo", "--yes").code == 0
    assert files_of(environment) == before


def test_the_cublas_of_a_pytorch_for_cuda_12_is_shared(online, from_pypi):
    environment = from_pypi(*WHISPER, "torch==2.6.0")
    assert "libcublas.so.12 is not found" in failure_of(online, environment, OPENS_CUBLAS)
    assert steps(repaired(online, environment)) == [HOOK]
    loaded = answer(online, environment, OPENS_CUBLAS, CUDA_FILES)
    assert str(environment.site / "nvidia/cublas/lib/libcublas.so.12") in loaded
