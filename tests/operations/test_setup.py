"""The commands `setup` and `kernel`, with miniatures on a local index."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gpuenv_gui.install.setup import conda_install, folder
from gpuenv_gui.model.errors import Cancelled
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.operations import setup
from tests.support import setups
from tests.support.computer import FORMATS, Environment, closed_port_url
from tests.support.miniatures import assert_loads_what_was_predicted
from tests.support.platforms import WINDOWS, linux_only
from tests.support.setups import (
    LABEL,
    PYTHON,
    TORCH,
    Conda,
    files_in,
    planned,
    project,
    set_up,
    source_archive,
    torch_wheels,
)

with_conda = linux_only("the stand-in for conda is a script")


def test_from_nothing_to_a_tested_environment_in_jupyter(computer, torch_index, miniatures):
    torch_index.add(miniatures.plain("ipykernel", "6.29"))
    taken = computer.write(computer.home / "jupyter/kernels/gpuenv-new/kernel.json", '{"argv": ["R"]}')
    computer.environ["JUPYTER_DATA_DIR"] = str(computer.home / "jupyter")
    run = set_up(computer, "torch==2.7.1", "--yes", "--kernel", into="envs/new")
    [made], environment = run.json["environments"], Environment(computer.home / "envs/new")
    assert run.codes() == []
    assert made["python"] == environment.python
    assert made["python_version"] == PYTHON
    assert made["conda"] == []
    assert {TORCH, f"torchvision==0.22.1{LABEL}", "pip==25.0"} <= set(run.json["requirements"])
    assert "RTX 3090" in made["reasons"][0]
    assert str(environment.scripts) in made["activate"][0]
    # A miniature can't compute, and neither the test nor the exit code may pretend that it did.
    assert run.code == 1
    assert made["test"]["passed"] is False
    assert made["test"]["steps"][0]["status"] == "passed"
    assert computer.on(environment, "check").codes() == []
    assert not (environment.prefix / folder.WORK).exists()

    spec = json.loads((taken.parent.with_name("gpuenv-new-2") / "kernel.json").read_text())
    assert spec["argv"][0] == environment.python
    assert spec["display_name"] == made["kernel"]
    assert taken.read_text() == '{"argv": ["R"]}'
    again = computer.on(environment, "kernel")
    assert again.code == 0
    assert again.json["steps"] == []
    assert again.json["kernel"] == made["kernel"]
    assert [repair["requirements"] for repair in computer.gpuenv("history", "--json").json["repairs"]] == [
        ["ipykernel==6.29"]
    ]
    assert set_up(computer).code == 2
    assert setup.waiting(computer.host()) is None


def test_a_dry_run_and_a_lack_of_consent_change_nothing(computer, torch_index):
    before = files_in(computer.folder)
    run = computer.gpuenv("setup", "pytorch", "new", "--dry-run", "--torch-mirror", torch_index.root)
    assert "Recommended: PyTorch 2.7.1 for CUDA 12.6" in run.out, run.err
    assert "is the newest that is to be had" in run.out
    assert set_up(computer, "torch==2.7.1", "--no-test").code == 2
    assert files_in(computer.folder) == before
    assert torch_index.downloads == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("torch", "full"), "is not empty"),
        (("torch", "full/notes.txt"), "is not a folder"),
        (("torch", "full/notes.txt/env"), "is not a folder"),
        (("torch", " "), "Name a folder"),
        (("torch", "a:b:c"), "can't hold"),
        (("torch",), "Name a framework and a new folder"),
        (("caffe?", "new"), "is not a package's name"),
        (("vllm", "new", "--extra", "audio"), "are for a project"),
        (("missing.txt", "new"), "does not exist"),
        (("full", "new"), "holds no requirements.txt"),
        (("torch", "new", "--python-version", "three"), "is not a Python version"),
        (("--resume",), "No set-up is waiting"),
    ],
)
def test_bad_input_names_its_cause(computer, arguments, words):
    computer.write(computer.home / "full/notes.txt", "mine")
    before = files_in(computer.folder)
    run = computer.gpuenv("setup", *arguments, "--yes", "--json")
    assert run.code == 2
    assert files_in(computer.folder) == before
    assert words in run.json["error"]


@linux_only("PyPI's PyTorch for Windows has no CUDA")
def test_pypis_build_serves_when_pytorchs_server_is_out_of_reach(computer, torch_index):
    computer.play()
    run = set_up(computer, "torch==2.7.1", "--dry-run")
    assert run.code == 0
    assert run.json["environments"][0]["frameworks"][0]["cuda"] == "12.6"
    assert "PyTorch 2.7.1+cu118 would fit best" in run.json["notes"][0]


def test_a_failed_download_leaves_no_folder(computer, torch_index):
    torch_index.tampered, before = True, files_in(computer.home)
    run = set_up(computer)
    assert run.code == 1
    assert "checksum" in run.json["error"]
    assert files_in(computer.home) == before
    assert setup.waiting(computer.host()) is None


@pytest.mark.parametrize("phase", ["create", "commit"])
def test_a_cancel_leaves_an_empty_folder_empty(computer, torch_index, phase):
    host, target = computer.host(), computer.home / "empty"
    target.mkdir()
    operation = setup.Setup(SetupRequest("torch==2.7.1", str(target)))
    plan = operation.plan(host, IndexOptions()).details
    with pytest.raises(Cancelled):
        operation.apply(host, plan, IndexOptions(), lambda now: now.phase == phase and host.cancel.set())
    assert list(target.iterdir()) == []


def test_after_a_kill_it_goes_on_but_deletes_nothing_of_the_users(computer, torch_index):
    dying = (
        "import os\nfrom gpuenv_gui.install import verification\nverification.require_in_place = lambda _: os._exit(9)"
    )
    assert computer.run(computer.command("setup", "torch==2.7.1", "new", "--yes", before=dying)).code == 9
    environment = Environment(computer.home / "new")
    for path in (environment.prefix / "Tools", environment.site / "mine-1.0.dist-info/INSTALLER"):
        computer.write(path, "pip\n")
        refused = computer.gpuenv("setup", "--resume", "--yes")
        assert refused.code == 2
        assert "interrupted set-up, but also" in refused.err
        assert path.exists()
        path.unlink()
    assert computer.gpuenv("setup", "--resume", "--yes", "--no-test").code == 0
    assert computer.on(environment, "check").codes() == []
    assert setup.waiting(computer.host()) is None
    assert not {folder.WORK, ".gpuenv"} & set(os.listdir(environment.prefix))


def test_a_second_set_up_keeps_off_and_a_file_saved_meanwhile_stays(computer):
    target = computer.home / "new"

    def work():
        with folder.claimed(target):
            made = computer.write(target / "pyvenv.cfg", "")
            computer.write(target / "train.py", "mine")
            assert "is running" in set_up(computer, into="new").json["error"]
            assert made.exists()
            raise Cancelled

    with pytest.raises(Cancelled):
        work()
    assert os.listdir(target) == ["train.py"]


def test_the_driver_comes_first_and_the_set_up_waits_for_it(computer, torch_index, driver):
    working = dict(computer.environ)
    computer.remove_driver()
    computer.plug_in(0x10DE, 0x2204)
    torch_index.password = "s3cret"
    url = torch_index.url.replace("://", "://user:s3cret@")
    assert set_up(computer, "torch==2.7.1", "--dry-run").json["resume"] is None
    assert setup.waiting(computer.host()) is None
    run = set_up(computer, "torch==2.7.1", "--yes", "--index-url", url)
    assert run.code == 1
    assert run.codes()[0] == "driver-missing"
    assert run.json["resume"] == "gpuenv setup --resume"
    assert "s3cret" not in (computer.folder / "state/setup.json").read_text()
    assert "--resume" in computer.gpuenv("setup").err
    assert not (computer.home / "envs").exists()

    computer.install_driver(driver)
    computer.environ.update(working)
    torch_index.password = None
    resumed = computer.gpuenv("setup", "--resume", "--yes", "--no-test")
    assert resumed.code == 0, resumed.err
    assert all(words in resumed.out for words in ("VS Code", "PyCharm", "gpuenv kernel", "test was not run"))
    assert computer.on(Environment(computer.home / "envs/new"), "check").codes() == []
    assert setup.waiting(computer.host()) is None


def test_an_old_driver_gets_guidance_and_a_build_that_fits_meanwhile(computer):
    computer.play(driver="470.256.02", cuda=11040)
    run = computer.gpuenv("setup", "torch==2.9", "new", "--yes")
    assert run.code == 1
    assert all(words in run.out for words in ("driver-too-old", "restart the computer", "--resume", "torch==2.7.1"))
    assert computer.gpuenv("setup", "--forget").code == 0
    assert setup.waiting(computer.host()) is None


def test_what_no_driver_would_mend_does_not_wait(computer):
    run = set_up(computer, "tensorflow==1.15")
    assert run.code == 1
    assert run.codes() == ["gpu-too-new"]
    assert run.json["resume"] is None
    pinned = computer.gpuenv("setup", project(computer, "tensorflow-gpu==1.15.5"), "new", "--yes")
    assert "change that line" in pinned.out
    assert "gpuenv setup" not in pinned.out
    assert setup.waiting(computer.host()) is None


def test_a_waiting_set_up_of_format_1_opens_whole(computer):
    saved = computer.write(computer.folder / "state/setup.json", "{")
    assert setup.waiting(computer.host()) is None
    shutil.copy(FORMATS / "setup-1.json", saved)
    options = IndexOptions("https://mirror.example/simple", no_proxy=True)
    assert setup.waiting(computer.host()) == SetupRequest(
        "torch==2.7.1", "/home/me/envs/torch", python_version="3.12", kernel=True, options=options
    )


def test_offline_it_takes_the_packs_release_and_pythons_own_pip(computer, torch_index):
    assert computer.gpuenv("pack", "torch==2.7.1", "pack", "--python-version", PYTHON, "--yes").code == 0
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    run = set_up(computer, "torch", "--yes", "--no-test", "--find-links", "pack", "--offline")
    assert run.code == 0, run.out
    assert TORCH in run.json["requirements"], run.out
    assert list(Environment(computer.home / "envs/new").site.glob("pip-*.dist-info"))
    contents = computer.home / "pack/gpuenv-pack.json"
    contents.write_text(contents.read_text().replace(f'"{PYTHON}"', '"3.9"'))
    refused = set_up(computer, "torch", "--yes", "--find-links", "pack", "--offline", into="other")
    assert "install Python 3.9 first" in refused.json["error"]


def test_a_project_gets_the_cuda_build_and_its_source_packages(computer, torch_index, miniatures):
    plain, ran = miniatures.plain, computer.folder / "ran"
    old = source_archive(plain("gast", "0.2.2", "helper"), f"open({str(ran)!r}, 'w').close()")
    torch_index.add(old, plain("gast", "0.5"), plain("helper", "1.0"), plain("tool", "1.0", "gast<0.3", "torch"))
    torch_index.add(plain("torch", "2.7.1+cpu"), plain("torchvision", "0.22.1+cpu", "torch==2.7.1"))
    lines = ["--extra-index-url https://download.pytorch.org/whl/cpu", "torch==2.7.1+cpu", "torchvision==0.22.1+cpu"]
    lines += ["nvidia-cudnn-cu12==1.0", "tool", "-e ."]
    assert planned(computer, *lines)["environments"][0]["from_source"] == ["gast"]
    assert not ran.exists()
    run = set_up(computer, computer.home / "project")
    assert run.code == 0, run.out
    assert run.codes() == []
    installed = {path.name[:-10] for path in Environment(computer.home / "envs/new").site.glob("*.dist-info")}
    assert {f"torch-2.7.1{LABEL}", f"torchvision-0.22.1{LABEL}", "gast-0.2.2", "helper-1.0", "tool-1.0"} <= installed
    assert not any(name.startswith("torchaudio") for name in installed)
    assert all(words in " ".join(run.json["notes"]) for words in ("whl/cpu", "-e .", "gets the CUDA build"))


def test_a_source_package_that_does_not_build_leaves_the_rest(computer, torch_index, wheels, miniatures):
    torch_index.add(wheels.wheel("untidy", "1.0", {"untidy-1.0.data/data/README.md": "lands at the top"}))
    torch_index.add(source_archive(miniatures.plain("native", "1.0"), "raise SystemExit('no compiler')"))
    run = set_up(computer, project(computer, "torch==2.7.1", "native", "untidy"))
    assert run.code == 1
    assert (computer.home / "envs/new/README.md").exists()
    assert run.finding("package-not-installed")["title"] == "native could not be installed"
    assert "no compiler" in run.finding("package-not-installed")["evidence"][0]


def test_a_framework_that_another_package_brings_and_limits(computer, torch_index, wheels, miniatures):
    torch_index.add(*torch_wheels(wheels, miniatures, "2.8.0", "0.23.0"))
    torch_index.add(miniatures.plain("timm", "1.0", "torch<2.8"), miniatures.plain("six", "1.0"))
    run = set_up(computer, project(computer, "timm"), "--dry-run", "--torch-mirror", torch_index.root)
    assert {TORCH, "timm==1.0"} <= set(run.json["requirements"]), run.out
    assert "is known to use a GPU" in planned(computer, "six")["notes"][0]


def test_old_pins_get_the_python_that_has_wheels_of_them(computer, torch_index, miniatures):
    wheel = miniatures.plain("numpy", "1.19.5")
    for_39 = shutil.copy(
        wheel, computer.folder / f"numpy-1.19.5-cp39-cp39-{'win_amd64' if WINDOWS else 'manylinux1_x86_64'}.whl"
    )
    torch_index.add(source_archive(wheel), Path(for_39))
    [made] = planned(computer, "torch==2.7.1", "numpy==1.19.5")["environments"]
    assert made["conda"] == ["python=3.9"]
    assert made["from_source"] == []
    assert f"to be had for Python {PYTHON}" in " ".join(made["reasons"])


@linux_only("on Windows PyTorch carries its own CUDA")
def test_frameworks_share_an_environment_unless_their_pins_clash(computer, torch_index, wheels, miniatures):
    torch_index.add(wheels.tensorflow(), miniatures.plain("numpy", "1.26"), miniatures.plain("six", "1.0"))
    lines = ("tensorflow==2.19.1", "torchvision", "six")
    [shared] = planned(computer, "torch==2.7.1", *lines)["environments"]
    assert [framework["name"] for framework in shared["frameworks"]] == ["torch", "tensorflow"]

    pins = tuple({**wheels.pins, "nvidia-cudnn-cu12": "9.5.1.17"}.items())
    torch_index.add(*torch_wheels(wheels, miniatures, "2.6.0", "0.21.0", pins))
    run = set_up(
        computer, project(computer, *lines, "torch==2.6.0"), "--yes", "--no-test", "--torch-mirror", torch_index.root
    )
    first, second = run.json["environments"]
    assert run.code == 0, run.out
    assert Path(first["folder"]).name == "new"
    assert Path(second["folder"]).name == "new-torch"
    assert {"tensorflow==2.19.1", "nvidia-cudnn-cu12==9.3.0.75", "six==1.0"} <= set(first["requirements"])
    assert {"torch==2.6.0", "nvidia-cudnn-cu12==9.5.1.17", "six==1.0"} <= set(second["requirements"])
    assert not any(line.startswith("torch") for line in first["requirements"])
    assert_loads_what_was_predicted(computer, Environment(Path(first["folder"])), "tensorflow")


@linux_only("the miniature ONNX Runtime is an ELF file")
def test_a_framework_that_overlooks_its_wheels_gets_the_hook(computer, index, miniatures):
    index.add(miniatures.onnxruntime(), *miniatures.cuda_12())
    run = set_up(computer, "onnxruntime==1.22.0", "--yes", "--gpu", "RTX 3090", "--driver", "550.54.14")
    assert run.code == 0, run.out
    assert run.json["steps"][-1]["kind"] == "hook"
    assert run.json["environments"][0]["test"] is None
    assert_loads_what_was_predicted(computer, Environment(computer.home / "envs/new"), "onnxruntime")


@pytest.fixture
def conda_forge(computer, torch_index, monkeypatch):
    """With micromamba on it, and no Python installed."""
    conda = Conda(computer, torch_index, {f"python={PYTHON}": {"share/python": b""}})
    packed = setups.archive(computer.folder / "micromamba.tar.bz2", {"bin/micromamba": conda.program})
    computer.write(computer.folder / "mirror/linux-64" / packed.name, packed.read_bytes())
    row = {"platform": "linux-64", "file": packed.name, "program": "bin/micromamba", **setups.facts_of(packed)}
    monkeypatch.setattr(conda_install, "table", lambda _: [row])
    monkeypatch.setattr(conda_install, "platform_of", lambda _: "linux-64")
    monkeypatch.setattr(setup, "base_pythons", lambda _: [])
    return conda


def from_conda_forge(computer, version=PYTHON):
    options = ("--yes", "--no-test", "--python-version", version, "--conda-mirror", computer.folder / "mirror")
    return set_up(computer, "torch==2.7.1", *options, into="my envs/new")


@with_conda
@pytest.mark.parametrize("frozen", [False, True])
def test_without_a_python_micromamba_is_fetched_from_the_mirror(computer, conda_forge, monkeypatch, frozen):
    computer.program(computer.bin / "micromamba", err="Segmentation fault", code=1)
    monkeypatch.setattr(
        "gpuenv_gui.install.setup.resolving._has_no_python", lambda ground: frozen and not ground.pythons
    )
    run = from_conda_forge(computer)
    assert run.code == 0, run.out
    assert run.codes() == []
    assert run.json["download_bytes"] is None
    mirror, prefix = (computer.folder / "mirror").as_uri(), computer.home / "my envs/new"
    assert conda_forge.calls[0][-4:] == ["--override-channels", "--channel", mirror, f"python={PYTHON}"]
    assert list(Environment(prefix).site.glob("torch-2.7.1.dist-info"))
    script = f'{run.json["environments"][0]["activate"][0]}; command -v python; deactivate; echo "$PATH"'
    shown = subprocess.run(["/bin/bash", "-c", script], env=computer.environ, capture_output=True, text=True)
    assert shown.stdout.splitlines() == [str(prefix / "bin/python"), computer.environ["PATH"]]
    assert (computer.home / ".conda/environments.txt").read_text() == f"{prefix}\n"


@with_conda
def test_a_micromamba_that_was_changed_is_not_run(computer, conda_forge):
    served = computer.folder / "mirror/linux-64/micromamba.tar.bz2"
    served.write_bytes(served.read_bytes()[:-1] + b"!")
    run = from_conda_forge(computer)
    assert run.code == 1
    assert "checksum" in run.json["error"]
    assert conda_forge.calls == []
    assert files_in(computer.home) == []


@with_conda
def test_the_users_conda_is_used_and_its_refusal_leaves_nothing(computer, conda_forge):
    computer.write(computer.home / "miniforge3/conda-meta/conda-24.1.0-0.json", "{}")
    computer.write(computer.home / "miniforge3/bin/conda", conda_forge.program)
    shutil.rmtree(computer.folder / "mirror/linux-64")
    before = files_in(computer.home)
    refused = from_conda_forge(computer, "3.9")
    assert refused.code == 1
    assert "nothing provides python=3.9" in refused.json["error"]
    assert files_in(computer.home) == before
    assert from_conda_forge(computer).json["environments"][0]["activate"][0].startswith("conda activate")
