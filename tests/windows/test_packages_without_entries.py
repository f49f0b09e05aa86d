"""Packages that are judged from their DLLs alone. Windows' own loader is the judge."""

import pytest

from tests.support import mingw
from tests.support.extensions import Extensions, import_error, said

_OPEN = "import ctypes, os\nhere = os.path.dirname(__file__)\n{}\nctypes.CDLL(os.path.join(here, '_C.pyd'))\n"


@pytest.fixture
def make(wheels):
    return Extensions(wheels)


def package(make, imports, before="", **files):
    return make.package(_OPEN.format(before), {"_C.pyd": mingw.dll("_C.pyd", imports=imports), **files})


@pytest.mark.parametrize(
    ("imported", "error", "code"),
    [
        ("torch_cuda.dll", None, None),
        ("cublas64_12.dll", None, None),
        ("torch_cuda.dll:dropped", "127", "package-conflict"),
        ("torch_cuda_cu.dll", "Could not find", "package-conflict"),
        ("cublas64_12.dll:cublasLater", "127", "cuda-library-conflict"),
        ("cublas64_11.dll", "Could not find", "cuda-library-missing"),
        ("nvinfer_10.dll", "Could not find", "system-dependency-missing"),
    ],
)
def test_imports_against_what_torch_has_loaded(computer, wheels, make, imported, error, code):
    environment = computer.environment(wheels.torch("2.7.1", "12.6", ()), package(make, [imported], "import torch"))
    assert said(computer, environment) == ([(code, "error")] if code else [])
    # Wine loads a DLL whose import is undefined, and fails only when that is called.
    if error != "127":
        assert (error or "None") in str(import_error(computer, environment))


def test_a_package_adds_the_folder_of_the_dlls_that_it_carries(computer, make):
    name = f"cudart64_12-{'0a' * 16}.dll"
    adding = "os.add_dll_directory(os.path.join(here, 'libs'))"
    environment = computer.environment(package(make, [name], adding, **{f"libs/{name}": mingw.dll(name)}))
    assert import_error(computer, environment) is None
    assert said(computer, environment) == []


@pytest.mark.parametrize("adds_toolkit", [True, False])
def test_a_toolkit_on_path_serves_only_a_package_that_adds_it(computer, make, adds_toolkit):
    computer.write(computer.home / "CUDA/bin/cublas64_12.dll", mingw.dll("cublas64_12.dll"))
    computer.search_first(computer.home / "CUDA/bin")
    computer.environ["CUDA_PATH"] = str(computer.home / "CUDA")
    adding = "os.add_dll_directory(os.path.join(os.environ['CUDA_PATH'], 'bin'))" if adds_toolkit else ""
    environment = computer.environment(package(make, ["cublas64_12.dll"], adding))
    assert (import_error(computer, environment) is None) == adds_toolkit
    assert said(computer, environment) == ([] if adds_toolkit else [("cuda-library-missing", "error")])
