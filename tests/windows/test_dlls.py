"""Which DLLs a framework loads, against what Windows' loader does, and the repairs that change it."""

import os
import shutil

import pytest

from tests.support import mingw
from tests.support.computer import steps
from tests.support.wheels import unpack
from tests.support.windows_wheels import OPENER

CUDNN = "nvidia-cudnn-cu11"
CUDA_10 = [f"{name}64_100.dll" for name in ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse")]
_OLD_TENSORFLOW = """
import ctypes, os, tensorflow.python
_folder = os.path.join(os.path.dirname(__file__), "../tensorflow_core/python")
_native = ctypes.CDLL(os.path.join(_folder, "_pywrap_tensorflow_internal.pyd"))
_native.open_library(b"cudnn64_7.dll")
cudnn = ctypes.CDLL("cudnn64_7.dll", winmode=0).cudnnGetVersion()
"""


def assert_loads_what_was_predicted(computer, environment):
    libraries = computer.on(environment, "check").libraries()
    loaded = {os.path.basename(path): path for path in computer.ask_tensorflow(environment, "tf.loaded")}
    assert len(libraries) > 8
    assert {name: library["path"] for name, library in libraries.items()}.items() <= loaded.items()


def fix_and_undo(computer, environment):
    before, path = environment.contents(), computer.environ["PATH"]
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0, fixed.out
    assert fixed.codes() == [], fixed.out
    assert computer.environ["PATH"] == path, fixed.out
    assert computer.ask_tensorflow(environment, "[tf.usable, tf.cudnn]") == [True, 8905]
    assert_loads_what_was_predicted(computer, environment)
    assert computer.on(environment, "undo", "--yes").code == 0
    assert environment.contents() == before
    return fixed


@pytest.fixture
def toolkit(computer, wheels):
    """Everything but cuDNN, on PATH."""
    root = computer.root / "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v11.2"
    for name, version in wheels.pins.items():
        if name != CUDNN:
            unpack(wheels.cuda(name, version), computer.folder / "unpacked")
    for folder in computer.folder.glob("unpacked/nvidia/*/"):
        shutil.copytree(folder, root, dirs_exist_ok=True)
    computer.search_first(root / "bin")
    return root / "bin"


def cudnn_folder(computer, wheels, version, package=CUDNN):
    unpack(wheels.cuda(package, version), computer.folder / version)
    return computer.folder / version / "nvidia/cudnn/bin"


def test_plain_tensorflow_gets_wheels_and_a_hook(computer, broken, wheels, index):
    assert computer.on(broken, "check").codes() == ["cuda-library-missing", "cudnn-missing", "compiler-tools-missing"]
    fixed = fix_and_undo(computer, broken)
    assert fixed.json["requirements"] == [f"{name}=={version}" for name, version in wheels.pins.items()]


@pytest.mark.parametrize("stale_first", [True, False])
def test_of_two_cudnns_on_path_the_first_is_named(computer, broken, wheels, toolkit, stale_first):
    folders = [cudnn_folder(computer, wheels, version) for version in ("8.0.5.39", "8.9.5.29")]
    first, second = folders if stale_first else reversed(folders)
    computer.search_first(f"{first};{second}")
    run = computer.on(broken, "check")
    found = run.libraries()["cudnn64_8.dll"]
    assert found["path"] == str(first / "cudnn64_8.dll")
    assert found["hides"] == [str(second / "cudnn64_8.dll")]
    assert found["version"] == ("8.0.5" if stale_first else "8.9.5")
    assert run.codes() == (["cudnn-version-mismatch"] if stale_first else [])
    assert_loads_what_was_predicted(computer, broken)


def test_the_hook_wins_over_a_stale_copy_in_system32(computer, broken, wheels, toolkit, index):
    shutil.copytree(cudnn_folder(computer, wheels, "8.0.5.39"), computer.system32, dirs_exist_ok=True)
    seen = computer.on(broken, "check").finding("cudnn-version-mismatch")["evidence"]
    assert seen[:2] == [
        f"{computer.system32 / 'cudnn64_8.dll'} is loaded. It is version 8.0.5.",
        "It is chosen because Windows looks in its own folders before PATH.",
    ]
    assert f"{CUDNN}==8.9.5.29" in fix_and_undo(computer, broken).json["requirements"]


def test_a_cudnn_made_for_cuda_12(computer, broken, wheels, toolkit, index):
    computer.search_first(cudnn_folder(computer, wheels, "8.9.7.29", "nvidia-cudnn-cu12"))
    assert "made for CUDA 12" in computer.on(broken, "check").finding("cudnn-version-mismatch")["title"]
    fix_and_undo(computer, broken)


def test_only_the_main_dll_of_cudnn_was_copied(computer, broken, wheels, toolkit):
    shutil.copy(cudnn_folder(computer, wheels, "8.9.5.29") / "cudnn64_8.dll", toolkit)
    run = computer.on(broken, "check")
    assert run.codes() == ["cudnn-missing"]
    assert run.libraries()["cudnn64_8.dll"]["version"] == "8.9.5"


def test_a_cudnn_that_needs_zlibwapi_is_replaced_by_one_that_does_not(computer, broken, wheels, toolkit, index):
    computer.search_first(folder := cudnn_folder(computer, wheels, "8.4.1.50"))
    computer.write(folder / "cudnn_ops_infer64_8.dll", mingw.dll("cudnn_ops_infer64_8.dll", imports=["zlibwapi.dll"]))
    assert computer.on(broken, "check").codes() == ["system-dependency-missing"]
    fix_and_undo(computer, broken)


def test_a_truncated_dll(computer, broken, wheels, toolkit):
    computer.search_first(cudnn_folder(computer, wheels, "8.9.5.29"))
    os.truncate(toolkit / "cufft64_10.dll", 2000)
    assert computer.on(broken, "check").codes() == ["install-damaged"]


def test_a_stale_cudnn_7_is_named_and_the_users_own_copy_put_first(computer, wheels):
    computer.play(gpus=[("GeForce RTX 2080 Ti", "7.5", 11264)], driver="451.82", cuda=11000)
    files = {
        "tensorflow/__init__.py": _OLD_TENSORFLOW,
        "tensorflow/python/__init__.py": "",
        "tensorflow_core/python/platform/build_info.py": "is_cuda_build = True\ncuda_version_number = '10.0'\n",
        "tensorflow_core/python/_pywrap_tensorflow_internal.pyd": mingw.dll("_pywrap_tensorflow_internal.pyd", OPENER),
    }
    environment = computer.environment(wheels.wheel("tensorflow-gpu", "2.0.0", files))
    right, stale = computer.folder / "CUDA 工具/bin", computer.folder / "old"
    for name in CUDA_10:
        computer.write(right / name, mingw.dll(name))
    for folder, number in ((right, 7600), (stale, 7401)):
        source = f"int cudnnGetVersion(void) {{ return {number}; }}"
        computer.write(folder / "cudnn64_7.dll", mingw.dll("cudnn64_7.dll", source, version="6.14.11.10000"))
        computer.search_first(folder)
    run = computer.on(environment, "check")
    assert run.codes() == ["cudnn-version-mismatch"]
    assert run.finding("cudnn-version-mismatch")["evidence"][::2] == [
        f"{stale / 'cudnn64_7.dll'} is loaded. It is version 7.4.1.",
        f"It hides your version 7.6.0 at {right / 'cudnn64_7.dll'}.",
    ]
    assert computer.ask_tensorflow(environment, "tf.cudnn") == 7401
    fixed = computer.on(environment, "fix", "--yes", "--offline")
    assert fixed.codes() == []
    assert len(steps(fixed)) == 1
    assert computer.ask_tensorflow(environment, "tf.cudnn") == 7600


def torch(wheels, version, cuda=None, linker=(14, 29)):
    """Its CUDA builds for Windows carry their own DLLs."""
    carried = ["cudart64_12.dll", "cublas64_12.dll"] if cuda else []
    files = {f"torch/lib/{name}": mingw.dll(name) for name in carried}
    files["torch/version.py"] = f"__version__ = '{version}'\r\ncuda: Optional[str] = {cuda!r}\r\n"
    listed = 'char list[] = "\\0sm_61 sm_75 sm_86 sm_90";'
    runtime = ["msvcp140.dll", "vcruntime140_1.dll"]
    files["torch/lib/torch_python.dll"] = mingw.dll("torch_python.dll", listed, imports=runtime, linker=linker)
    if cuda:
        files["torch/lib/torch_cuda.dll"] = mingw.dll("torch_cuda.dll", imports=carried)
    return wheels.wheel("torch", version, files)


def test_a_cpu_torch_is_swapped_with_its_companions(computer, wheels, index):
    def companion(name, version, variant=""):
        files = {f"{name}/version.py": f"__version__ = '{version}{variant or '+cpu'}'"}
        return wheels.wheel(name, version + variant, files, ["torch==2.5.1"])

    companions = {"torchvision": "0.20.1", "torchaudio": "2.5.1"}
    environment = computer.environment(torch(wheels, "2.5.1"), *(companion(*pin) for pin in companions.items()))
    index.add(torch(wheels, "2.5.1"), torch(wheels, "2.5.1+cu121", "12.1"))
    index.add(*(companion(*pin, "+cu121") for pin in companions.items()))
    before = environment.contents()
    assert computer.on(environment, "check").codes() == ["cpu-only-build"]
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.json.get("error") is None
    assert fixed.codes() == []
    assert fixed.json["requirements"] == ["torch==2.5.1+cu121", "torchaudio==2.5.1+cu121", "torchvision==0.20.1+cu121"]
    computer.on(environment, "undo", "--yes")
    assert environment.contents() == before


def test_path_does_not_displace_torchs_own_dlls(computer, wheels):
    environment = computer.environment(torch(wheels, "2.5.1+cu121", "12.1"))
    other = computer.write(computer.bin / "cublas64_12.dll", mingw.dll("cublas64_12.dll"))
    run = computer.on(environment, "check")
    found = run.libraries("torch")["cublas64_12.dll"]
    assert run.codes() == []
    assert found["hides"] == [str(other)]
    assert found["path"] == str(environment.site / "torch/lib/cublas64_12.dll")


@pytest.mark.parametrize(
    ("linker", "old_copy_in", "words"),
    [((14, 29), "lib", None), ((14, 43), "lib", "It hides"), ((14, 43), "system32", "It is version 14.27.29016.0")],
)
def test_an_old_visual_cpp_runtime(computer, wheels, linker, old_copy_in, words):
    environment = computer.environment(torch(wheels, "2.9.1+cu126", "12.6", linker))
    folder = environment.site / "torch/lib" if old_copy_in == "lib" else computer.system32
    computer.write(folder / "msvcp140.dll", mingw.dll("msvcp140.dll", version="14.27.29016.0"))
    run = computer.on(environment, "check")
    if words is None or old_copy_in == "lib":
        assert run.codes() == (["system-dependency-missing"] if words else [])
    for finding in (found for found in run.json["findings"] if found["code"] == "system-dependency-missing"):
        assert words in " ".join(finding["evidence"])


def test_later_tensorflow_is_offered_2_10_or_wsl(computer, wheels):
    files = {
        "tensorflow/python/platform/build_info.py": "build_info = {'is_cuda_build': False}",
        "tensorflow/a.pyd": "",
    }
    environment = computer.environment(
        wheels.wheel("tensorflow-intel", "2.18.0", files), wheels.wheel("tensorflow", "2.18.0", {})
    )
    run = computer.on(environment, "fix", "--yes")
    assert run.code == 1
    assert run.codes() == ["platform-unsupported"]
    assert steps(run) == []
    offer = run.finding("platform-unsupported")
    assert "wsl --install" in offer["advice"]
    assert offer["commands"][1] == r'tf210\Scripts\python -m pip install "tensorflow==2.10.1" "numpy<2"'
