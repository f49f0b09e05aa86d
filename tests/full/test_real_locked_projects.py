"""Real packages in projects of the real uv and Poetry. After a repair, the tool's own sync and run keep the GPU."""

import subprocess
import sys

import pytest

from tests.full.frameworks import START_SCRIPTS
from tests.support.locked_projects import PYTHON, PoetryProject, UvProject, pyproject, tool_from_pypi

# By name, because some mirrors of PyPI lack the JSON interface that Poetry otherwise asks.
SOURCE = '[[tool.poetry.source]]\nname = "simple"\nurl = "https://pypi.org/simple"\n'
PYTHONS = f"=={PYTHON}.*"
RTX_5090 = {"gpus": [("NVIDIA GeForce RTX 5090", "12.0", 32607)], "driver": "570.86.16", "cuda": 12080}
IMPORTS = "import ctypes, re, subprocess\n"
HAS_PROVIDER = 'assert "CUDAExecutionProvider" in onnxruntime.get_available_providers()'


@pytest.fixture
def uv_project(online):
    cache = subprocess.check_output([sys.executable, "-m", "uv", "cache", "dir"], text=True).strip()
    online.environ["UV_CACHE_DIR"] = cache
    return lambda *dependencies: UvProject(online, pyproject(*dependencies, python=PYTHONS)).sync()


@pytest.fixture
def poetry_project(online, tmp_path_factory):
    def make(release, name, version):
        text = pyproject(f"{name}=={version}", python=PYTHONS) + "[tool.poetry]\npackage-mode = false\n"
        if release == "1.8.5":
            text = "[tool.poetry]\npackage-mode = false\n"
            text += f'[tool.poetry.dependencies]\npython = "~{PYTHON}"\n{name} = "{version}"\n'
        project = PoetryProject(online, text + SOURCE, tool_from_pypi(tmp_path_factory, "poetry", release))
        return project.sync().sync()  # Poetry starts the environment's Python, which then compiles setuptools' .pth

    return make


def fix_run_and_undo(project, script):
    before = project.files(), project.environment.contents()
    project.fix()
    project.tool("run", "python", "-B", "-c", IMPORTS + script)
    assert project.gpuenv("check").codes() == []
    assert project.gpuenv("undo", "--yes").code == 0
    assert (project.files(), project.environment.contents()) == before


def test_uv_keeps_tensorflows_libraries(uv_project):
    fix_run_and_undo(uv_project("tensorflow==2.19.1"), START_SCRIPTS["tensorflow"])


@pytest.mark.parametrize("dependencies", [["onnxruntime==1.22.0"], ["rapidocr-onnxruntime", "onnxruntime==1.22.0"]])
def test_uv_keeps_onnx_runtimes_gpu_build(uv_project, dependencies):
    project = uv_project(*dependencies)
    on_a_mac = project.on_a_mac()
    fix_run_and_undo(project, START_SCRIPTS["onnxruntime"] + HAS_PROVIDER)
    project.fix()
    assert project.on_a_mac() == on_a_mac


def test_uv_keeps_the_pytorch_that_replaced_a_locked_one(online, uv_project):
    online.play(**RTX_5090)
    project = uv_project("torch==2.6.0", "numpy")
    fix_run_and_undo(project, 'import torch; assert "sm_120" in torch._C._cuda_getArchFlags()')


@pytest.mark.parametrize("release", ["1.8.5", ""])
def test_poetry_keeps_tensorflows_libraries(poetry_project, release):
    fix_run_and_undo(poetry_project(release, "tensorflow", "2.19.1"), START_SCRIPTS["tensorflow"])


@pytest.mark.parametrize("release", ["1.8.5", ""])
def test_poetry_keeps_onnx_runtimes_gpu_build(poetry_project, release):
    fix_run_and_undo(poetry_project(release, "onnxruntime", "1.22.0"), START_SCRIPTS["onnxruntime"] + HAS_PROVIDER)
