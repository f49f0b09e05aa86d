"""NVIDIA's real compiler, repacked from its wheels into the layout of its archives and served on this machine."""

import csv
import ensurepip
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.installing import install_from_pypi
from tests.support.redist import LICENCE, Link, Redist
from tests.support.toolkits import assert_survives_a_kill, lay_out, toolkit_notes, with_torch

COMPILER = {
    "cuda_nvcc": "nvidia-cuda-nvcc==13.0.88",
    "cuda_crt": "nvidia-cuda-crt==13.0.88",
    "libnvvm": "nvidia-nvvm==13.0.88",
    "cuda_cudart": "nvidia-cuda-runtime==13.0.96",
    "cuda_cccl": "nvidia-cuda-cccl==13.0.85",
}
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="twice", ext_modules=[CUDAExtension("twice", ["twice.cu"])], cmdclass={"build_ext": BuildExtension})
"""
EXTENSION = """
#include <Python.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <thrust/version.h>
__global__ void double_them(float *values) { values[threadIdx.x] *= 2; }
void launch(float *values) { double_them<<<1, 32>>>(values); }
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "twice"};
PyMODINIT_FUNC PyInit_twice() {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "nvcc", __CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_BUILD__);
    return module;
}
"""


@pytest.fixture
def redist(computer):
    served = Redist(computer.folder / "redist")
    yield served
    served.close()


def files_of(site, package, only=""):
    (record,) = site.glob(f"{package.replace('-', '_')}-*.dist-info/RECORD")
    names = (row[0] for row in csv.reader(record.read_text().splitlines()))
    found = {name.removeprefix("nvidia/cu13/"): site / name for name in names if name.startswith(f"nvidia/cu13/{only}")}
    return {"LICENSE": LICENCE, **found}


def test_pip_builds_a_real_pytorch_extension_with_it(online, from_pypi, redist):
    environment = from_pypi("torch==2.14.1", "numpy", "pip", "setuptools")
    unpacked = online.folder / "compiler"
    install_from_pypi(sys.executable, "--target", unpacked, "--no-deps", *COMPILER.values())
    components = {name: files_of(unpacked, wheel.partition("==")[0]) for name, wheel in COMPILER.items()}
    components["cuda_cudart"]["lib/libcudart.so"] = Link("libcudart.so.13")  # a wheel can hold no link
    for name in ("cublas", "cusparse", "cusolver"):
        components[f"lib{name}"] = files_of(environment.site, f"nvidia-{name}", "include/")
    redist.publish("13.0.3", components)

    online.play(driver="580.95.05", cuda=13000)
    stale = lay_out(online, online.folder / "old", "11.8")
    online.environ.update(PATH=os.path.dirname(shutil.which("gcc")), CUDA_HOME=str(stale), TORCH_CUDA_ARCH_LIST="8.6")
    project = online.home / "twice"
    online.write(project / "setup.py", SETUP)
    online.write(project / "twice.cu", EXTENSION)
    build = [environment.python, "-m", "pip", "install", "--no-build-isolation", "--no-index", project]
    refused = online.run(build)
    assert refused.code != 0
    assert "mismatches the version that was used to compile" in refused.out + refused.err
    assert toolkit_notes(online, environment) == ["toolkit-mismatch"]

    done = online.on(environment, "toolkit", "--yes", "--archives", redist.url)
    assert done.code == 0, done.out
    assert done.json["trial"]["status"] == "passed", done.out
    assert toolkit_notes(online, environment) == []
    built = online.run(build)
    assert built.code == 0, built.out + built.err
    assert online.run([environment.python, "-c", "import torch, twice; print(twice.nvcc)"]).out.split()[-1] == "13088"

    # Linking a whole program takes the static runtime from lib64.
    program = online.write(online.home / "main.cu", "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    linked = online.run([Path(done.json["root"], "bin/nvcc"), program, "-o", online.home / "main"])
    assert linked.code == 0, linked.err

    assert online.on(environment, "undo", "--yes").code == 0
    ask = "from torch.utils.cpp_extension import CUDA_HOME; print(CUDA_HOME)"
    assert online.run([environment.python, "-c", ask]).out.splitlines()[-1] == str(stale)


def test_a_kill_at_every_rename_is_cleared_up_by_the_next_run(computer, wheels, redist):
    redist.publish("12.4.1")
    torch = with_torch(computer, wheels)
    survived = itertools.takewhile(lambda number: assert_survives_a_kill(computer, torch, number), itertools.count(1))
    assert len(list(survived)) >= 8


def test_pips_isolated_builds_inherit_the_toolkit(computer, wheels, redist):
    redist.publish("12.4.1")
    torch = with_torch(computer, wheels)
    root = computer.on(torch, "toolkit", "--yes", "--archives", redist.url).json["root"]
    project = computer.home / "extension"
    computer.write(
        project / "pyproject.toml", '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n'
    )
    computer.write(
        project / "b.py",
        f"import os\nopen({str(project / 'seen')!r}, 'w', encoding='utf-8').write(os.environ['CUDA_HOME'])\n",
    )
    (pip,) = Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")
    computer.run([torch.python, "-B", pip / "pip", "install", "--no-index", "--disable-pip-version-check", project])
    assert os.path.samefile((project / "seen").read_text("utf-8"), root)
