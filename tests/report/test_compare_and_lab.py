"""Two reports side by side, and a folder of them."""

import os

import pytest
from msgspec.structs import replace

from gpuenv_gui.model.report import SavedTest
from gpuenv_gui.model.results import TestResult as Result
from gpuenv_gui.model.results import TestStep as Step
from gpuenv_gui.model.text import verbatim
from gpuenv_gui.operations import support
from tests.support.platforms import linux_only
from tests.support.support_steps import CPU_TORCH, CUDNN, LINUX, NO_DRIVER, ON_WINDOWS, TORCH, environment, saved

FAILED = SavedTest(environment().python, Result((Step("kernel", verbatim("Kernel"), "failed"),)))


@pytest.fixture
def lab(computer):
    folder = computer.home / "lab"
    saved(folder / "pc10.json", LINUX, environment(CPU_TORCH))
    saved(folder / "pc2.json", ON_WINDOWS, environment(CPU_TORCH, windows=True))
    saved(folder / "li/report.txt", replace(LINUX, driver=NO_DRIVER), environment(CPU_TORCH))
    saved(folder / "well.json", LINUX, environment(TORCH))
    saved(folder / "fails.json", LINUX, environment(TORCH), test=FAILED)
    saved(folder / "bare.json", LINUX)
    (folder / "cut.json").write_bytes((folder / "well.json").read_bytes()[:300])
    (folder / "notes.txt").write_text("room 4")
    (folder / "._pc2.json").write_bytes(b"\0\5")
    return folder


def keys(run, rank):
    return [difference["key"] for difference in run.json["differences"] if difference["rank"] == rank]


def test_before_and_after_a_repair(computer, index, broken):
    computer.gpuenv("report", "-o", "before.json", "--python", broken.python)
    computer.on(broken, "fix", "--yes")
    computer.gpuenv("report", "-o", "after.json", "--python", broken.python)
    run = computer.gpuenv("compare", "before.json", "after.json", "--json")
    assert {"finding:cuda-library-missing", "finding:cudnn-missing"} <= set(keys(run, "outcome"))
    assert any(key.startswith("package:nvidia-cudnn") for key in keys(run, "cause"))
    assert run.json["reports"][1]["findings"] == []
    assert "do not differ" in computer.gpuenv("compare", "after.json", "after.json").out


def test_the_difference_that_explains_the_fault_comes_before_the_rest(computer):
    stale = replace(CUDNN, version="9.1.0", path="/old/libcudnn.so.9", found_by="LD_LIBRARY_PATH")
    many = [(f"a{number}", "1") for number in range(30)]
    saved(computer.home / "a.json", LINUX, environment(TORCH, name="one", packages=many))
    newer = replace(LINUX, driver=replace(LINUX.driver, version="560.40", kernel_module="560.40"))
    there = environment(replace(TORCH, libraries=(stale,)))
    saved(computer.home / "b.json", newer, there, variables={"LD_LIBRARY_PATH": "/old"}, test=FAILED)
    run = computer.gpuenv("compare", "a.json", "b.json", "--json")
    assert keys(run, "outcome") == ["finding:cudnn-version-mismatch", "test"]
    assert set(keys(run, "cause")) == {"variable:LD_LIBRARY_PATH", "library:torch:libcudnn.so.9"}
    assert (keys(run, "stack"), len(keys(run, "other"))) == (["driver"], 31)
    assert "see all 31" in computer.gpuenv("compare", "a.json", "b.json").out
    assert "a29" in computer.gpuenv("compare", "a.json", "b.json", "--all").out


def test_a_new_environment_is_compared_with_the_one_that_it_replaces(computer):
    old, new = environment(CPU_TORCH), environment(TORCH, name="new")
    saved(computer.home / "a.json", LINUX, old)
    saved(computer.home / "b.json", LINUX, old, new, python=new.python)
    assert keys(computer.gpuenv("compare", "a.json", "b.json", "--json"), "cause") == ["framework:torch"]
    same = computer.gpuenv("compare", "a.json", "b.json", "--json", "--python", "env")
    assert (same.json["differences"], same.codes()) == ([], ["cpu-only-build"])


def test_a_lab_is_grouped_by_root_cause(computer, lab):
    run = computer.gpuenv("check", "--from", lab, "--json")
    assert [(group["code"], [machine["file"] for machine in group["machines"]]) for group in run.json["groups"]] == [
        ("cpu-only-build", ["pc2.json", "pc10.json"]),
        ("driver-missing", [os.path.join("li", "report.txt")]),
        ("test-failed", ["fails.json"]),
        ("no-framework", ["bare.json"]),
        (None, ["well.json"]),
    ]
    assert run.json["groups"][1]["machines"][0]["also"] == ["cpu-only-build"]
    assert (run.code, [entry["file"] for entry in run.json["unreadable"]]) == (1, ["cut.json"])
    text = computer.gpuenv("check", "--from", lab).out
    assert "2 computers: PyTorch 2.7.1+cpu is a build without CUDA [cpu-only-build]" in text
    assert "cut.json can't be opened" in text


def test_a_lab_s_exit_code(computer, monkeypatch):
    folder = computer.home / "lab"
    folder.mkdir()
    assert "holds no report" in computer.gpuenv("check", "--from", folder).err
    saved(folder / "well.json", LINUX, environment(TORCH))
    assert computer.gpuenv("check", "--from", folder).code == 0
    (folder / "empty.json").touch()
    assert computer.gpuenv("check", "--from", folder).code == 1
    monkeypatch.setattr(support, "MOST_FILES", 1)
    assert computer.gpuenv("check", "--from", folder).code == 2


@linux_only("named pipes and links")
def test_odd_files_do_not_stop_a_lab(computer, lab):
    os.mkfifo(lab / "pipe.json")
    (lab / "loop").symlink_to(lab)
    (lab / "gone.json").symlink_to("nowhere")
    saved(lab / "\x1b[2J.json", LINUX)
    run = computer.gpuenv("check", "--from", lab)
    assert "7 reports were read. 4 computers have a problem. 3 files could not be read." in run.out
    assert "\x1b" not in run.out
