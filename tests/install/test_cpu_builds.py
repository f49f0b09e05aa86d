"""No source and no requirement gets a PyTorch without CUDA into a plan."""

import shutil

import pytest

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import CpuBuildFailure, Failure
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.snapshot import Environment
from tests.support.index import serving

CUDNN = "nvidia-cudnn-cu12"


@pytest.fixture
def pypi(miniatures):
    plain = miniatures.plain
    packages = [plain("torch", "2.7.1", CUDNN), plain(CUDNN, "9.5"), plain("torchvision", "0.22.1", "torch==2.7.1")]
    with serving(*packages, plain("timm", "1.0", "torchvision")) as index:
        yield index


def resolved(computer, sources, *requirements, system="linux", **more):
    found = resolve(computer.host(), Environment(""), Proposal(requirements, **more), sources, Target(system, "3.11"))
    return {wheel.name: wheel.version for wheel in found.wheels}


@pytest.mark.parametrize("requirement", ["torch==2.7.1", "timm"])
@pytest.mark.parametrize("flat", [False, True])
def test_an_extra_source_does_not_win(computer, miniatures, pypi, requirement, flat):
    others = [miniatures.plain("torch", f"2.7.1+{label}") for label in ("cpu", "cpu.cxx11.abi", "rocm6.3", "xpu")]
    with serving(*others, miniatures.plain("torchvision", "0.22.1+cpu", "torch==2.7.1")) as extra:
        sources = Sources(pypi.url, find_links=(extra.url,)) if flat else Sources(pypi.url, (extra.url,))
        found = resolved(computer, sources, requirement)
    assert found["torch"] == "2.7.1"
    assert found.get("torchvision", "0.22.1") == "0.22.1"
    assert CUDNN in found


def test_a_cpu_build_without_its_label_does_not_win(computer, miniatures, pypi):
    with serving(miniatures.plain("torch", "2.8.0")) as extra:
        assert resolved(computer, Sources(pypi.url, (extra.url,)), "torch") == {"torch": "2.7.1", CUDNN: "9.5"}


def test_requirements_that_insist_on_one_are_refused(computer, miniatures, pypi):
    cpu = miniatures.plain("torch", "2.7.1+cpu")
    pypi.add(cpu, miniatures.plain("tool", "1.0", "torch==2.7.1+cpu"))
    for requirement in ("torch==2.7.1+cpu", "tool", f"torch @ {cpu.as_uri()}"):
        with pytest.raises(CpuBuildFailure) as raised:
            resolved(computer, Sources(pypi.url), requirement)
        assert raised.value.version == "2.7.1+cpu"


@pytest.mark.parametrize("flat", [False, True])
def test_on_windows_pypis_is_refused_and_a_mirror_of_pytorchs_serves(computer, miniatures, monkeypatch, flat):
    monkeypatch.setattr("gpuenv_gui.download.maker_indexes.is_flat", lambda _: flat)
    plain = shutil.copy(miniatures.plain("torch", "2.7.1"), computer.folder / "torch-2.7.1-py3-none-win_amd64.whl")
    with serving(plain) as index, serving(miniatures.plain("torch", "2.7.1+cu128")) as mirror:
        sources = Sources(index.url, torch_mirror=mirror.root)
        with pytest.raises(CpuBuildFailure):
            resolved(computer, sources, "torch", system="windows")
        makers = ("https://download.pytorch.org/whl/cu128",)
        found = resolved(computer, sources, "torch==2.7.1+cu128", system="windows", index_urls=makers)
    assert found == {"torch": "2.7.1+cu128"}


def test_a_requirement_that_is_a_folder_of_source_code_is_refused(computer, pypi):
    project = computer.write(computer.folder / "tool/pyproject.toml", '[project]\nname = "tool"\nversion = "1"\n')
    with pytest.raises(Failure, match=r"only as source code|No fitting set"):
        resolved(computer, Sources(pypi.url), f"tool @ {project.parent.as_uri()}")
