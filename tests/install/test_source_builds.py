"""What is read from source code before a build, and the settings that the build gets."""

import zipfile

import pytest
from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.setup.source_archives import read_folder, read_source
from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.model.machine import Toolkit
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.plan.add_ons import architectures, jobs_for, release_for_builds
from gpuenv_gui.plan.described import other_machine
from tests.support.setups import archive

EITHER = "if {}:\r\n    ext_modules = [CUDAExtension()]\r\n\r\nelse:\r\n    ext_modules = []\r\n"
TOOLS = '[build-system]\nrequires = ["{}"]\n'


def read(path):
    return read_source(Host({}), Wheel("it", "1.0", path.as_uri(), path.name), Sources(None))


def facts_of(folder, files):
    return read(archive(folder / "it-1.0.tar.gz", {f"it-1.0/{name}": text.encode() for name, text in files.items()}))


@pytest.mark.parametrize(
    ("files", "is_isolated", "compiles", "needs_toolkit"),
    [
        ({"setup.py": "setup()"}, True, False, False),
        ({"setup.py": "setup()", "kernels/at_run_time.cu": ""}, True, False, False),
        ({"setup.py": "setup(ext_modules=it)", "it.c": ""}, True, True, False),
        ({"setup.py": "import numpy\nsetup(ext_modules=it)", "it.c": ""}, False, True, False),
        ({"setup.py": "import numpy", "pyproject.toml": TOOLS.format("numpy")}, True, False, False),
        ({"setup.py": "import pkg_resources", "pyproject.toml": TOOLS.format("setuptools")}, False, False, False),
        ({"setup.py": "def it():\n from torch.utils import x\n CppExtension()", "a.cpp": ""}, False, True, False),
        ({"setup.py": "\ufeffimport torch\r\nCUDAExtension()\r\n", "a.cu": ""}, False, True, True),
        ({"setup.py": EITHER.format("asked == 'True'"), "a.cu": ""}, True, False, False),
        ({"setup.py": EITHER.format("torch.cuda.is_available()"), "a.cu": ""}, True, True, True),
        ({"setup.py": EITHER.format("not SKIP"), "a.cu": ""}, True, True, True),
        ({"setup.py": "import torch\nprint 'Python 2'"}, False, False, False),
        ({"pyproject.toml": TOOLS.format("torch>=2"), "setup.py": "CUDAExtension", "a.cu": ""}, False, True, True),
        ({"CMakeLists.txt": "cmake_minimum_required()\nproject(a LANGUAGES CXX CUDA)", "a.cu": ""}, True, True, True),
    ],
)
def test_what_a_build_needs(tmp_path, files, is_isolated, compiles, needs_toolkit):
    facts = facts_of(tmp_path, files)
    assert facts.is_isolated == is_isolated
    assert facts.compiles == compiles
    assert facts.needs_toolkit == needs_toolkit


def test_a_zip_archive_and_a_folder_are_read_alike(tmp_path):
    files = {
        "setup.py": "import torch\nCUDAExtension()",
        "a.cu": "",
        "it.egg-info/requires.txt": "six\n\n[dev]\npytest",
    }
    with zipfile.ZipFile(tmp_path / "it-1.0.zip", "w") as zipped:
        for name, text in files.items():
            zipped.writestr(f"it-1.0/{name}", text)
        zipped.extractall(tmp_path)
    assert read(tmp_path / "it-1.0.zip") == read_folder(str(tmp_path / "it-1.0")) == facts_of(tmp_path, files)
    assert facts_of(tmp_path, files).requires == ("six", 'pytest; extra == "dev"')


@pytest.mark.parametrize("content", [b"", b"<html>Log in</html>", b"PK\x03\x04", b"\x1f\x8b\x08\0\0"])
def test_a_damaged_archive_gives_no_facts(tmp_path, content):
    (tmp_path / "it-1.0.tar.gz").write_bytes(content)
    assert read(tmp_path / "it-1.0.tar.gz") == SourceFacts()


@pytest.mark.parametrize(
    ("gpu", "cudas", "expected"),
    [("8.6", ["12.6"], "8.6"), ("8.9", ["11.7", "11.8"], "8.6+PTX"), ("12.0", ["12.6"], "9.0+PTX")],
)
def test_a_build_is_for_this_gpu_or_else_for_the_nearest_that_its_compiler_knows(gpu, cudas, expected):
    assert architectures(other_machine("linux", gpu, "580.95"), cudas) == [expected]


@pytest.mark.parametrize(("gigabytes", "processors", "expected"), [(64, 32, 7), (64, 4, 4), (6, 32, 1)])
def test_jobs_are_bounded_by_memory(gigabytes, processors, expected):
    assert jobs_for("flash-attn", gigabytes << 30, processors) == expected


def test_the_toolkit_for_a_package_without_pytorch():
    alone, pascal = Environment(""), other_machine("linux", "6.1", "580.95")
    assert release_for_builds(other_machine("linux", "8.6", "550.54"), alone) == "12.4"
    assert release_for_builds(pascal, alone) == "12.9"
    assert release_for_builds(replace(pascal, toolkits=(Toolkit("nvcc", "12.2.140"),)), alone) == "12.2"
    assert release_for_builds(pascal, replace(alone, frameworks=(Framework("torch", "2.7.1", "torch", ""),))) is None
