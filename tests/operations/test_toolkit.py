"""`gpuenv toolkit`, against miniature archives on a local server."""

import os
import shutil
from pathlib import Path

import pytest

from gpuenv_gui.cli import terminal
from gpuenv_gui.install.toolkit.store import Store
from gpuenv_gui.model.errors import Cancelled
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.record import decode
from gpuenv_gui.model.toolkit import Receipt, Tie
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.toolkit import ProvideToolkit
from tests.support.computer import FORMATS
from tests.support.platforms import EXE, linux_only
from tests.support.redist import Redist, miniature
from tests.support.stack import TOOLKIT
from tests.support.toolkits import (
    assert_survives_a_kill,
    build_sees,
    in_store,
    lay_out,
    toolkit_notes,
    with_torch,
)


@pytest.fixture
def torch(computer, wheels):
    return with_torch(computer, wheels)


@pytest.fixture
def redist(computer):
    served = Redist(computer.folder / "redist")
    served.publish("12.4.1")
    computer.environ["GPUENV_TOOLKIT_ARCHIVES"] = served.url
    yield served
    served.close()


def test_it_installs_ties_and_is_undone(computer, wheels, torch, redist):
    old = computer.environ["CUDA_HOME"] = str(lay_out(computer, computer.folder / "old", "11.8"))
    other, before = with_torch(computer, wheels, name="other"), torch.contents()
    finding = computer.on(torch, "check").finding("toolkit-mismatch")
    assert "gpuenv toolkit" in finding["advice"]
    assert finding["commands"][0].startswith("gpuenv toolkit --python")

    done = computer.on(torch, "toolkit", "--yes")
    root = Path(done.json["root"])
    assert done.code == 0
    assert done.json["release"] == "12.4.1"
    assert in_store(computer) == ["cuda-12.4.1"]
    assert "toolkit-mismatch" not in done.codes("info")
    assert toolkit_notes(computer, torch) == []
    assert [
        os.path.samefile(*pair) for pair in zip(build_sees(computer, torch), (root, root / "bin"), strict=True)
    ] == [True] * 2
    assert build_sees(computer, other)[0] == old
    assert (
        computer.run([torch.python, "-B", "-c", "import os, torch; print(os.environ['CUDA_HOME'])"]).out.strip() == old
    )
    assert not any("driver" in request or "compat" in request for request in redist.requests)
    assert computer.on(torch, "toolkit", "--yes").json["verdict"] == "fits"

    redist.requests.clear()
    assert computer.on(other, "toolkit", "--yes").json["verdict"] == "tie"
    assert redist.requests == []
    assert computer.on(torch, "undo", "--yes").code == 0
    assert torch.contents() == before
    assert toolkit_notes(computer, torch) == ["toolkit-mismatch"]
    (listed,) = computer.gpuenv("toolkit", "--list", "--json").json["toolkits"]
    assert listed["tied"] == [str(other.site)]
    assert listed["bytes"] > 300


def test_a_removed_toolkit_is_noticed_and_put_back(computer, torch, redist):
    assert computer.on(torch, "toolkit", "--yes").code == 0
    assert computer.gpuenv("toolkit", "--remove", "12.4").code == 2
    assert computer.gpuenv("toolkit", "--remove", "../..", "--yes").code == 2
    assert computer.gpuenv("toolkit", "--remove", "all", "--dry-run").code == 0
    assert in_store(computer) == ["cuda-12.4.1"]
    removed = computer.gpuenv("toolkit", "--remove", "12.4", "--yes")
    assert removed.code == 0
    assert str(torch.site) in removed.out
    assert in_store(computer) == []
    assert build_sees(computer, torch)[0] is None
    assert "is gone" in computer.on(torch, "check").finding("compiler-tools-missing")["title"]
    root = Path(computer.on(torch, "toolkit", "--yes").json["root"])
    assert toolkit_notes(computer, torch) == []
    (root / f"bin/ptxas{EXE}").unlink()
    assert computer.on(torch, "toolkit", "--yes").json["verdict"] == "install"
    assert (root / f"bin/ptxas{EXE}").exists()


def test_a_new_pytorch_gets_a_new_toolkit_and_undo_goes_back_to_the_old(computer, torch, redist):
    first = computer.on(torch, "toolkit", "--yes").json["root"]
    version = torch.site / "torch/version.py"
    version.write_text(version.read_text().replace("12.4", "13.0"))
    stale = computer.on(torch, "check").finding("toolkit-mismatch")
    assert "tied this environment" in stale["evidence"][1]
    assert "CUDA_HOME" not in stale["advice"]
    redist.publish("13.0.1")
    done = computer.on(torch, "toolkit", "--yes")
    assert [licence["name"] for licence in done.json["licences"]] == ["CUDA Toolkit", "CCCL EULA"]
    assert os.path.samefile(build_sees(computer, torch)[0], done.json["root"])
    assert done.json["release"] == "13.0.1"
    assert computer.on(torch, "undo", "--yes").code == 0
    assert os.path.samefile(build_sees(computer, torch)[0], first)


def test_nothing_happens_without_consent_to_the_licence(computer, torch, redist, monkeypatch):
    before = torch.contents()
    dry = computer.on(torch, "toolkit", "--dry-run")
    assert dry.code == 0
    assert [step["kind"] for step in dry.json["steps"]] == ["install", "tie"]
    assert dry.json["download_bytes"] == sum(
        (redist.folder / archive["path"]).stat().st_size for archive in dry.json["archives"]
    )
    assert "The miniature's terms" in computer.gpuenv("toolkit", "--python", torch.python, "--licence").out
    assert computer.on(torch, "toolkit").code == 2
    monkeypatch.setattr(terminal.Terminal, "can_ask", True)
    monkeypatch.setattr(terminal.Terminal, "confirm", lambda *_: False)
    declined = computer.gpuenv("toolkit", "--python", torch.python)
    assert declined.code == 1
    assert "The miniature's terms" in declined.out
    assert torch.contents() == before
    assert in_store(computer) == []
    assert not any("nvcc" in request for request in redist.requests)


def test_tensorflow_needs_none_and_is_told_how_to_have_one(computer, healthy, redist):
    run = computer.gpuenv("toolkit", "--python", healthy.python, "--yes")
    assert run.code == 0
    assert "runs without nvcc" in run.out
    assert f"--cuda {TOOLKIT}" in run.out
    assert redist.requests == []
    assert computer.on(healthy, "toolkit", "--yes", "--cuda", "12.4").code == 0
    code = (
        "import contextlib, os\nwith contextlib.suppress(ImportError): import mesonpy\nprint('CUDA_HOME' in os.environ)"
    )
    assert computer.run([healthy.python, "-B", "-c", code]).out.strip() == "True"


def test_a_toolkit_that_fits_is_left_and_one_without_headers_is_not(computer, torch, redist):
    root = lay_out(computer, computer.folder / "mine", "12.1")
    computer.environ["CUDA_HOME"] = str(root)
    assert computer.on(torch, "toolkit").json["verdict"] == "fits"
    assert redist.requests == []
    assert computer.on(torch, "toolkit", "--dry-run", "--cuda", "12.4").json["verdict"] == "install"
    (root / "include/cusparse.h").unlink()
    assert "finds no cusparse.h" in computer.on(torch, "toolkit", "--dry-run").json["notes"][-1]


@linux_only("/usr/local")
def test_a_fitting_toolkit_that_builds_pass_over_is_tied_without_a_download(computer, torch, redist):
    lay_out(computer, computer.root / "usr/local/cuda", "11.8")
    mine = lay_out(computer, computer.root / "usr/local/cuda-12.4", "12.4")
    assert computer.on(torch, "toolkit", "--yes").json["verdict"] == "tie"
    assert redist.requests == []
    assert build_sees(computer, torch)[0] == str(mine)
    assert computer.gpuenv("toolkit", "--remove", "all", "--yes", "--json").json["removed"] == []
    computer.environ["GPUENV_NO_TOOLKIT"] = "1"
    assert build_sees(computer, torch)[0] is None
    assert toolkit_notes(computer, torch) == ["toolkit-mismatch"]


@linux_only("links")
def test_a_mere_link_to_nvcc_does_not_lead_a_build_to_the_headers(computer, torch):
    mine = lay_out(computer, computer.folder / "mine", "12.4")
    (computer.bin / "nvcc").symlink_to(mine / "bin/nvcc")
    planned = computer.on(torch, "toolkit", "--dry-run").json
    assert planned["verdict"] == "tie"
    assert planned["root"] == str(mine)


@pytest.mark.parametrize(
    ("cuda", "options", "code", "said"),
    [
        ("11.3", (), 0, "11.4 works in its place"),
        ("10.2", (), 1, "no archives of CUDA 10.2"),
        ("12.6", (), 1, "no list of files for CUDA 12.6"),
        ("12.4", ("--cuda", "11.4"), 2, "refuses to compile"),
        ("12.4", ("--cuda", "latest"), 2, "not a CUDA release"),
        ("12.4", ("--archives", "ftp://me:secret@127.0.0.1/"), 2, "neither a folder nor an address"),
        ("12.4", ("--archives", "nowhere"), 2, "neither a folder nor an address"),
    ],
)
def test_the_choice_of_release(computer, wheels, redist, cuda, options, code, said):
    redist.publish("11.4.4")
    run = computer.on(with_torch(computer, wheels, cuda), "toolkit", "--dry-run", *options)
    assert run.code == code
    assert said in run.out
    assert "secret" not in run.out + run.err


def test_a_password_in_the_address_is_not_shown_or_saved(computer, torch, redist):
    run = computer.on(torch, "toolkit", "--yes", "--archives", redist.url.replace("//", "//me:secret@"))
    saved = [path.read_bytes() for path in (computer.folder / "state").rglob("*.json")]
    assert run.code == 0
    assert "secret" not in run.out + run.err
    assert not any(b"secret" in content for content in saved)


def test_a_folder_of_downloaded_files_serves_and_a_missing_one_is_named(computer, torch, redist):
    flat = computer.home / "下载 (1)"
    flat.mkdir()
    for file in filter(Path.is_file, redist.folder.rglob("*")):
        shutil.copy(file, flat)
    cublas = next(flat.glob("libcublas*"))
    cublas.rename(flat / "aside")
    assert cublas.name in computer.on(torch, "toolkit", "--yes", "--archives", flat).json["error"]
    (flat / "aside").rename(cublas)
    assert computer.on(torch, "toolkit", "--yes", "--archives", flat / "redistrib_12.4.1.json").code == 0
    assert redist.requests == []
    assert cublas.exists()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("checksum", "checksum"),
        ("escape", "could lead outside"),
        ("release", "not that of CUDA 12.4"),
        ("part", "hold no cusparse.h"),
    ],
)
def test_bad_archives_leave_nothing(computer, torch, redist, fault, said):
    parts, before = miniature("12.4"), torch.contents()
    parts["libcusolver"] |= {"../../../escaped": "x"} if fault == "escape" else {}
    parts["cuda_nvcc"] = miniature("11.8" if fault == "release" else "12.4")["cuda_nvcc"]
    parts["libcusparse"] = {"LICENSE": ""} if fault == "part" else parts["libcusparse"]
    redist.publish("12.4.1", parts)
    if fault == "checksum":
        spoilt = next(redist.folder.glob("libcublas/*/*"))
        spoilt.write_bytes(spoilt.read_bytes()[::-1])
    run = computer.on(torch, "toolkit", "--yes")
    assert run.code == 1
    assert said in run.json["error"]
    assert torch.contents() == before
    assert in_store(computer) == []
    assert list(computer.folder.rglob("escaped")) == []


@pytest.mark.parametrize("phase", ["stage", "verify"])
def test_a_cancel_leaves_nothing(computer, torch, redist, phase):
    host, before = computer.host(), torch.contents()
    operation = ProvideToolkit(check(host, torch.python), str(torch.python))
    plan = operation.plan(host, IndexOptions()).details
    with pytest.raises(Cancelled):
        operation.apply(
            host, plan, IndexOptions(), lambda progress: host.cancel.set() if progress.phase == phase else None
        )
    assert torch.contents() == before
    assert in_store(computer) == []


def test_a_kill_is_cleared_up_by_the_next_run(computer, torch, redist):
    assert assert_survives_a_kill(computer, torch, 7)


def test_what_is_not_ours_in_the_folder_of_toolkits_is_left_alone(computer, torch, redist):
    computer.environ["GPUENV_TOOLKITS"] = str(computer.home)
    theirs = computer.write(computer.home / "cuda-12.4.1/notes.txt", "mine")
    assert "not made by this program" in computer.on(torch, "toolkit", "--yes").json["error"]
    assert computer.gpuenv("toolkit", "--remove", "all", "--yes").code == 0
    assert theirs.read_text() == "mine"


def test_a_second_install_and_a_full_disk_are_refused(computer, torch, redist, monkeypatch):
    with Store(computer.host()).locked():
        assert "Another toolkit" in computer.on(torch, "toolkit", "--yes").json["error"]
    usage = shutil.disk_usage(computer.folder)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "needs about" in computer.on(torch, "toolkit", "--yes").json["error"]


@linux_only("gcc")
def test_a_gcc_that_is_too_new_is_named_before_the_download_and_after(computer, torch, redist):
    computer.write(computer.bin / "gcc", "#!/bin/sh\necho 'gcc (GCC) 14.2.0'\n")
    assert "accepts gcc up to 13" in computer.on(torch, "toolkit", "--dry-run").json["warnings"][0]
    parts = miniature("12.4")
    parts["cuda_nvcc"]["bin/nvcc"] = parts["cuda_nvcc"]["bin/nvcc"].replace(
        "for last", "echo '#error -- unsupported GNU' >&2; exit 1\nfor last"
    )
    redist.publish("12.4.1", parts)
    run = computer.gpuenv("toolkit", "--python", torch.python, "--yes")
    assert run.code == 1
    assert "unsupported GNU" in run.out
    assert "CC=gcc-13" in run.out


def test_the_saved_formats_open():
    formats = FORMATS
    tie = decode((formats / "toolkit-tie-1.json").read_bytes(), Tie)
    receipt = decode((formats / "toolkit-receipt-1.json").read_bytes(), Receipt)
    assert tie.root.endswith(receipt.label)
    assert receipt.components["cuda_nvcc"] == "12.4.131"
    assert len(receipt.sites) == 1


def test_the_check_shows_the_tied_toolkit_and_not_the_one_on_path(computer, torch, redist):
    computer.compiler(computer.bin / "nvcc", "11.8")
    root = computer.on(torch, "toolkit", "--yes").json["root"]
    [listed] = computer.on(torch, "check").json["environments"][0]["toolkits"]
    assert listed["root"] == root
    assert listed["origin"] == "gpuenv"
    [stack] = check(computer.host(), torch.python).stacks
    assert stack.numbers.toolkit == "12.4"
    assert "tied to the environment" in str(stack.numbers.explanation[1])
