"""Add-ons within `setup`: prebuilt wheels, the consent to third parties, builds, and failures that spare the rest."""

import json
import os
import shutil
import sys

import pytest

from gpuenv_gui.cli import terminal
from tests.support.add_ons import AddOns
from tests.support.computer import Environment, steps
from tests.support.platforms import WINDOWS, linux_only
from tests.support.publishers import FLASH_ATTENTION, MJUN, publishing
from tests.support.redist import Redist
from tests.support.setups import archive, project, set_up, source_archive

TAG = "cp{0}{1}-cp{0}{1}-".format(*sys.version_info) + ("win_amd64" if WINDOWS else "linux_x86_64")
# It stands for setuptools, and records what the build was given.
BACKEND = """
import json, os, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    import importlib.util
    seen = {{name: bool(importlib.util.find_spec(name)) for name in ("torch", "build_helper")}}
    json.dump({{**os.environ, **seen}}, open({record!r}, "w"))
    {last}
    shutil.copy({wheel!r}, wheel_directory)
    return os.path.basename({wheel!r})
"""
SETUP = """
import torch
from torch.utils.cpp_extension import CUDAExtension
FORCE_BUILD = os.getenv("FLASH_ATTENTION_FORCE_BUILD")
setup(ext_modules=[CUDAExtension("it", ["it.cu"])], setup_requires=["build-helper"])
"""


@pytest.fixture
def servers(computer):
    with publishing(computer) as server:
        server.release(FLASH_ATTENTION)
        server.release(MJUN)
        yield server


@pytest.fixture
def redist(computer):
    served = Redist(computer.folder / "redist")
    served.publish("12.6.3")
    computer.environ["GPUENV_TOOLKIT_ARCHIVES"] = served.url
    yield served
    served.close()


@pytest.fixture
def compiler(computer):
    for name in ("gcc", "g++"):
        computer.program(computer.bin / name)


@pytest.fixture
def extension(computer, torch_index, miniatures):
    """Put the source archive of a CUDA extension on the index, and return the file in which its build takes notes."""
    tools = ("einops", "build-helper", "setuptools", "wheel", "ninja")
    torch_index.add(*(miniatures.plain(name, "1.0") for name in tools))

    def add(name="flash_attn", last=""):
        record, wheel = computer.folder / f"{name}.json", miniatures.plain(name, "2.8.3", "torch", "einops")
        files = {
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
            "PKG-INFO": f"Metadata-Version: 2.4\nName: {name}\nVersion: 2.8.3\nRequires-Dist: torch\n",
            "backend.py": BACKEND.format(record=str(record), wheel=str(wheel), last=last),
            "setup.py": SETUP,
            "it.cu": "",
        }
        contents = {f"{name}-2.8.3/{path}": text.encode() for path, text in files.items()}
        torch_index.add(archive(computer.folder / f"{name}-2.8.3.tar.gz", contents))
        return record

    return add


@pytest.fixture
def prebuilt(computer, wheels):
    def make(label):
        """As the real ones, it has its label in the file's name alone."""
        wheel = wheels.wheel("flash-attn", "2.8.3", {"flash_attn_built_by.txt": label}, ["torch", "einops"])
        return shutil.copy(wheel, computer.folder / f"flash_attn-2.8.3+{label}-{TAG}.whl")

    return make


def wanting(computer, *lines):
    return project(computer, "torch==2.7.1", *lines)


def installed(computer):
    site = Environment(computer.home / "envs/new").site
    return {path.name.partition("-")[0] for path in site.glob("*.dist-info")}


def failed(run):
    return [finding for finding in run.json["findings"] if finding["code"] == "package-not-installed"]


def test_the_makers_wheel_spares_the_build(computer, servers, extension, prebuilt):
    record = extension()
    servers.release(FLASH_ATTENTION, prebuilt("cu12torch2.7cxx11abiTRUE"), prebuilt("cu12torch2.8cxx11abiTRUE"))
    run = set_up(computer, wanting(computer, "flash_attn"))
    assert failed(run) == []
    assert "Add flash-attn 2.8.3+cu12torch2.7cxx11abitrue, ready-made by its maker, Dao-AILab" in steps(run)
    assert {"flash_attn", "einops"} <= installed(computer)
    assert not record.exists()


def test_the_plan_names_the_release_of_pytorch_that_would_spare_the_build(computer, servers, extension, prebuilt):
    extension()
    servers.release(FLASH_ATTENTION, prebuilt("cu12torch2.8cxx11abiTRUE"))
    notes = " ".join(set_up(computer, wanting(computer, "flash_attn"), "--dry-run").json["notes"])
    assert "For PyTorch 2.8.0, Dao-AILab has a ready-made flash-attn." in notes
    assert "torch==2.8.0+cu126" in notes


@linux_only("its libraries are ELF files")
def test_llama_cpp_alone_gets_the_cuda_build_and_its_libraries(computer, servers, index, wheels, miniatures):
    make = AddOns(wheels)
    files = {"lib/libllama.so": make.for_cpu(), "lib/libggml-cuda.so": make.for_cuda("libcublas.so.12")}
    wheel = make.package("llama-cpp-python", "0.3.36", "llama_cpp", files)
    servers.page("abetlen.github.io/llama-cpp-python/whl/cu124/llama-cpp-python/", wheel)
    index.add(source_archive(miniatures.plain("llama-cpp-python", "0.3.38"), "raise SystemExit('not to be built')"))
    run = set_up(computer, "llama-cpp-python")
    assert run.code == 0, run.out
    assert run.codes() == []
    assert {"llama_cpp_python", "nvidia_cublas_cu12"} <= installed(computer)


def test_yes_is_no_consent_to_a_third_party(computer, servers, extension, prebuilt):
    extension(last="raise SystemExit('no luck')")
    servers.release(MJUN, prebuilt("cu126torch2.7"))
    run = set_up(computer, wanting(computer, "flash_attn"))
    assert run.code == 1
    assert [offer["publisher"] for offer in run.json["environments"][0]["third_party_offers"]] == ["mjun0812"]
    assert servers.wheels_asked_for == []
    assert "torch" in installed(computer)
    assert "flash_attn" not in installed(computer)

    said = computer.gpuenv("setup", wanting(computer, "flash_attn"), "other", "--dry-run").out
    assert "mjun0812 is not that package's maker" in said
    assert "--trust-publisher mjun0812" in said


def test_a_third_party_is_trusted_by_name(computer, servers, extension, prebuilt):
    extension()
    servers.release(MJUN, prebuilt("cu126torch2.7"))
    wanted = wanting(computer, "flash_attn")
    other = set_up(computer, wanted, "--dry-run", "--trust-publisher", "astral")
    assert other.json["environments"][0]["prebuilt"] == []
    assert "These are: Astral, mjun0812" in set_up(computer, wanted, "--trust-publisher", "all").json["error"]

    run = set_up(computer, wanted, "--yes", "--no-test", "--trust-publisher", "mjun0812")
    assert failed(run) == []
    assert run.json["environments"][0]["prebuilt"][0]["third_party"]
    assert "flash_attn" in installed(computer)


@pytest.mark.parametrize("answer", ["y", ""])
def test_the_terminal_asks_about_a_third_party_by_itself(computer, servers, extension, prebuilt, monkeypatch, answer):
    extension(last="raise SystemExit('no luck')")
    servers.release(MJUN, prebuilt("cu126torch2.7"))
    questions, answers = [], iter([answer, "y", "n"])
    monkeypatch.setattr(terminal, "_person_is_there", lambda: True)
    monkeypatch.setattr(terminal.Terminal, "ask", lambda _, text, cancel: questions.append(text) or next(answers))
    set_up(computer, wanting(computer, "flash_attn"), "--no-test")
    assert questions[:2] == ["Trust the wheels of mjun0812 this time? [y/N] ", "Go ahead? [y/N] "]
    assert ("flash_attn" in installed(computer)) == (answer == "y")
    assert bool(servers.wheels_asked_for) == (answer == "y")


def test_a_wheel_that_does_not_arrive_leaves_the_rest(computer, servers, extension, prebuilt):
    extension()
    servers.release(FLASH_ATTENTION, prebuilt("cu12torch2.7cxx11abiTRUE"))
    servers.documents |= {path: 404 for path in servers.documents if path.endswith(".whl")}
    run = set_up(computer, wanting(computer, "flash_attn"))
    [finding] = failed(run)
    assert run.code == 1
    assert "HTTP 404" in finding["evidence"][0]
    assert "torch" in installed(computer)


@linux_only("the stand-in compiler is gcc")
@pytest.mark.usefixtures("compiler")
def test_it_is_built_against_the_framework_with_our_toolkit(computer, servers, extension, redist, monkeypatch):
    record = extension()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(32))
    computer.write(computer.root / "proc/meminfo", f"MemTotal: 1 kB\nMemAvailable:   {20 << 20} kB\n")
    said = computer.gpuenv("setup", wanting(computer, "flash_attn"), "envs/new", "--licence").out
    assert "The miniature's terms" in said
    assert "Install CUDA toolkit 12.6.3" in said
    assert "flash-attn has to be compiled here. Allow about 2 hours" in said
    assert not record.exists()

    run = set_up(computer, wanting(computer, "flash_attn"))
    assert failed(run) == []
    seen = json.loads(record.read_text())
    assert seen["torch"]
    assert seen["build_helper"]
    assert seen["CUDA_HOME"] == computer.gpuenv("toolkit", "--list", "--json").json["toolkits"][0]["root"]
    assert seen["TORCH_CUDA_ARCH_LIST"] == "8.6"
    assert seen["FLASH_ATTN_CUDA_ARCHS"] == "80"
    assert seen["FLASH_ATTENTION_FORCE_BUILD"] == "TRUE"
    assert seen["MAX_JOBS"] == "2"
    assert {"flash_attn", "einops"} <= installed(computer)
    assert "build_helper" not in installed(computer)


def test_a_missing_compiler_shows_in_the_dry_run_and_no_toolkit_is_fetched(computer, servers, extension, redist):
    extension()
    run = set_up(computer, wanting(computer, "flash_attn"), "--dry-run")
    [note] = [note for note in run.json["notes"] if "flash-attn" in note]
    assert note.startswith("flash-attn will probably fail to build, though the rest will be set up. It needs a C++")
    assert redist.requests == []


@linux_only("the stand-in compiler is gcc")
@pytest.mark.usefixtures("compiler")
def test_a_failed_build_is_named_and_the_others_go_on(computer, servers, extension, redist):
    extension(last="print('it.cu(3): error: no such kernel'); raise RuntimeError('Error compiling objects')")
    extension("zoom_ops")
    run = set_up(computer, wanting(computer, "flash_attn", "zoom_ops"))
    [finding] = failed(run)
    assert run.code == 1
    assert finding["title"] == "flash-attn could not be installed"
    assert "“it.cu(3): error: no such kernel”" in finding["evidence"][0]
    assert finding["commands"][-1].endswith("-m pip install --no-build-isolation flash-attn==2.8.3")
    assert "Error compiling objects" in (computer.home / "envs/new/share/gpuenv/flash-attn-build.log").read_text()
    assert {"torch", "zoom_ops"} <= installed(computer)
    assert not (computer.home / "envs/new/.gpuenv-setup").exists()


@linux_only("the stand-in compiler is gcc")
@pytest.mark.usefixtures("compiler")
def test_servers_that_cannot_be_reached_are_named_in_the_plan(computer, extension):
    extension()
    notes = " ".join(set_up(computer, wanting(computer, "flash_attn"), "--dry-run").json["notes"])
    assert "Dao-AILab may have a ready-made flash-attn, but api.github.com could not be asked" in notes
    assert "It needs a CUDA toolkit that works here." in notes


def test_no_hours_are_spent_on_a_build_that_this_gpu_cannot_run(computer, servers, extension):
    record = extension()
    computer.play(gpus=[("NVIDIA GeForce RTX 2080", "7.5", 8192)])
    [finding] = failed(set_up(computer, wanting(computer, "flash_attn")))
    assert finding["evidence"] == ["It needs a GPU of compute capability 8.0 or later, and this one has 7.5."]
    assert not record.exists()


@pytest.mark.parametrize("works", [True, False])
def test_the_project_itself_is_installed_in_editable_mode(computer, torch_index, wheels, works):
    folder = computer.home / "thesis"
    wheel = wheels.wheel("thesis", "1.0", {"thesis.pth": f"{folder / 'src'}\n"}, ["torch==2.7.1"])
    backend = BACKEND.format(record=os.devnull, wheel=str(wheel), last="" if works else "raise OSError('no README')")
    computer.write(folder / "backend.py", backend + "build_editable = build_wheel\n")
    computer.write(folder / "src/thesis/__init__.py", "print('in place')")
    settings = '[project]\nname = "thesis"\nversion = "1.0"\ndependencies = ["torch==2.7.1"]\n'
    settings += '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    run = set_up(computer, computer.write(folder / "pyproject.toml", settings))
    assert f"Add the project in {folder}, in editable mode" in steps(run)
    assert run.code == (0 if works else 1)
    if works:
        python = Environment(computer.home / "envs/new").python
        assert computer.run([python, "-c", "import thesis"]).out.strip() == "in place"
    else:
        assert "OSError: no README" in failed(run)[0]["evidence"][0]
        assert "torch" in installed(computer)
