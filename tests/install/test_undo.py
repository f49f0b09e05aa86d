"""Undo, and what it must not lose."""

import json
import os
import shutil
import signal
import subprocess
import time
import zipfile

import pytest

from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.record import decode, encode
from tests.support import interruptions, stack
from tests.support.computer import FORMATS, Environment
from tests.support.platforms import WINDOWS, linux_only
from tests.support.stack import CUDNN, OLD_CUDNN, PINS


@pytest.fixture
def outdated(computer, wheels, index):
    return interruptions.outdated(computer, wheels)


def undo_is_refused(computer, environment, words):
    before = environment.contents()
    run = computer.on(environment, "undo", "--yes")
    assert run.code == 1
    assert words in run.json["error"]
    assert environment.contents() == before


def test_nothing_to_undo(computer, healthy):
    run = computer.on(healthy, "undo")
    assert run.code == 0
    assert run.json["undone"] is None


def test_undo_needs_consent(computer, broken, index):
    computer.on(broken, "fix", "--yes")
    assert computer.on(broken, "undo").code == 2
    assert computer.on(broken, "check").code == 0


def test_bytecode_written_in_between_goes_too(computer, broken, index):
    computer.compiler(computer.bin / "ptxas", "13.0")
    before = broken.contents()
    computer.on(broken, "fix", "--yes")
    assert computer.run([broken.python, "-c", "import nvidia.cudnn"]).code == 0
    assert len(list(broken.site.rglob("*.pyc"))) == 3
    computer.on(broken, "undo", "--yes")
    assert broken.contents() == before


def test_repairs_are_undone_latest_first(computer, broken, wheels, index):
    states = [broken.contents()]
    computer.on(broken, "fix", "--yes")
    states.append(broken.contents())
    if WINDOWS:  # where the hook is there already
        broken.install(wheels.wheel("numpy", "2.2.6", {}))
        index.add(wheels.wheel("numpy", "1.26.4", {}))
        states = [{**states[0], **dict(broken.contents().items() - states[1].items())}, broken.contents()]
    computer.compiler(computer.bin / "ptxas", "13.0")
    assert computer.on(broken, "fix", "--yes").json["steps"]
    while states:
        assert computer.on(broken, "undo", "--yes").json["undone"]
        assert broken.contents() == states.pop()


def test_a_large_library_with_a_new_time_is_judged_by_its_bytes(computer, broken, index):
    before = broken.contents()
    computer.on(broken, "fix", "--yes")
    largest = max((broken.site / "nvidia").rglob("*"), key=lambda path: path.stat().st_size)
    original = largest.read_bytes()
    assert len(original) > 1_000_000
    largest.write_bytes(original[:-1] + bytes([original[-1] ^ 1]))
    undo_is_refused(computer, broken, f"{largest.name} has changed")
    largest.write_bytes(original)
    assert computer.on(broken, "undo", "--yes").code == 0
    assert broken.contents() == before


def test_a_later_edit_is_not_thrown_away(computer, broken, index):
    computer.on(broken, "fix", "--yes")
    (broken.site / "nvidia/cudnn/__init__.py").write_text("edited = True")
    undo_is_refused(computer, broken, f"cudnn{os.sep}__init__.py has changed")


def test_a_later_file_where_an_old_one_was_is_not_thrown_away(computer, outdated):
    computer.on(outdated, "fix", "--yes")
    computer.write(outdated.site / f"nvidia/cudnn/include/only_in_{OLD_CUDNN[2]}/cudnn.h", "mine")
    undo_is_refused(computer, outdated, "cudnn.h has changed")


@pytest.mark.parametrize("requirement", [CUDNN, f'{CUDNN}>=8; extra == "with-cuda"'])
def test_a_later_package_is_not_broken(computer, broken, wheels, index, requirement):
    computer.on(broken, "fix", "--yes")
    broken.install(wheels.wheel("whisper", "1.0", {}, [requirement]))
    undo_is_refused(computer, broken, f"whisper, installed since the repair, needs {CUDNN}")


def as_the_first_release_left_it(environment):
    """It kept journals in the state folder alone, and removed emptied folders."""
    for journal in environment.prefix.glob(".gpuenv/*/*.json"):
        journal.unlink()
        shutil.rmtree(journal.with_name("folders"), ignore_errors=True)


def test_a_repair_of_the_first_release_is_undone_from_its_own_account(computer, outdated):
    before, home = outdated.contents(), computer.environ["GPUENV_HOME"]
    computer.on(outdated, "fix", "--yes")
    as_the_first_release_left_it(outdated)
    computer.environ["GPUENV_HOME"] = f"{home}-other"
    undo_is_refused(computer, outdated, "has no journal here")
    computer.environ["GPUENV_HOME"] = home
    assert computer.on(outdated, "undo", "--yes").code == 0
    assert outdated.contents() == before


@linux_only("Windows' environments can't be copied")
def test_undoing_in_a_copy_from_another_account_leaves_the_original(computer, outdated):
    before = outdated.contents()
    computer.on(outdated, "fix", "--yes")
    repaired = outdated.contents()
    copy = Environment(shutil.copytree(outdated.prefix, computer.home / "copy", True, copy_function=os.link))
    computer.environ["GPUENV_HOME"] += "-other"
    assert computer.on(copy, "undo", "--yes").code == 0
    assert copy.contents() == before
    assert outdated.contents() == repaired


def test_bytecode_that_a_wheel_brings_is_no_obstacle(computer, broken, wheels, index):
    files = {"nvidia/cufft/tool.py": "", "nvidia/cufft/__pycache__/tool.cpython-311.pyc": "from the wheel"}
    name = stack.package("cufft")
    with zipfile.ZipFile(wheels.cuda(name, PINS[name])) as plain:
        files |= {name: plain.read(name) for name in plain.namelist() if ".dist-info" not in name}
    index.add(wheels.wheel(name, PINS[name], files))
    before = broken.contents()
    assert computer.on(broken, "fix", "--yes").code == 0
    (broken.site / "nvidia/cufft/__pycache__/tool.cpython-311.pyc").write_text("written again by Python")
    assert computer.on(broken, "undo", "--yes").code == 0
    assert broken.contents() == before


def test_recovery_is_a_step_that_needs_consent(computer, outdated):
    computer.killed_at_rename(13, "fix", outdated)
    before = outdated.contents()
    assert [step["kind"] for step in computer.on(outdated, "fix", "--dry-run").json["steps"]] == ["recover"]
    assert computer.on(outdated, "fix").code == 2
    assert outdated.contents() == before


def test_recovery_keeps_what_a_later_package_needs(computer, broken, wheels, index):
    computer.killed_at_rename(30, "fix", broken)
    broken.install(wheels.wheel("whisper", "1.0", {}, [CUDNN]))
    assert "cleared up" in computer.on(broken, "fix", "--yes", "--offline").err
    assert (broken.site / "nvidia" / stack.CUDNN_FILE).exists()
    assert computer.on(broken, "fix", "--yes").codes() == []


def test_a_deleted_backup_is_noticed(computer, outdated):
    computer.on(outdated, "fix", "--yes")
    shutil.rmtree(outdated.prefix / ".gpuenv")
    undo_is_refused(computer, outdated, "no longer in")


def test_unrelated_later_packages_stay_whole(computer, broken, wheels, index):
    later = wheels.cuda(stack.package("nccl"), "2.23.4")
    twin = computer.environment(wheels.tensorflow(), later, name="twin")
    computer.on(broken, "fix", "--yes")
    broken.install(later)
    assert computer.on(broken, "undo", "--yes").code == 0
    assert {path.relative_to(broken.site) for path in broken.site.rglob("*")} == {
        path.relative_to(twin.site) for path in twin.site.rglob("*")
    }


@pytest.mark.parametrize("finished", [True, False])
def test_an_environment_made_again_has_no_history(computer, broken, wheels, index, finished):
    if finished:
        computer.on(broken, "fix", "--yes")
    else:
        computer.killed_at_rename(5, "fix", broken)
    shutil.rmtree(broken.prefix)
    again = computer.environment(wheels.tensorflow(), *wheels.pinned())
    assert "install-damaged" not in computer.on(again, "check").codes()
    assert computer.on(again, "undo", "--yes").json["undone"] is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@linux_only("signals; tests/windows has Ctrl+C in a console")
def test_ctrl_c_during_a_download(computer, broken, index, number):
    before = broken.contents()
    index.flowing.clear()
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # a background job ignores it
    command = computer.command("fix", "--yes", "--python", broken.python, before=restore)
    with subprocess.Popen(command, env=computer.environ, stderr=subprocess.PIPE, text=True) as child:
        while not index.downloads and child.poll() is None:
            time.sleep(0.02)
        child.send_signal(number)
        assert child.stderr.read() == "Stopped. Nothing was changed.\n"
        assert child.wait() == 1
    assert broken.contents() == before


def test_a_journal_that_cannot_be_read_stops_repairs_but_not_checks(computer, broken, index):
    before = broken.contents()
    computer.on(broken, "fix", "--yes")
    journal = next(broken.prefix.glob(".gpuenv/*/done.json"))
    whole = journal.read_bytes()
    leading_out = whole.replace(b'"set_aside": []', b'"set_aside": ["../../elsewhere"]')
    for content in (b"", b"[]", b'{"format": 2}', b'{"format": 1, "id": 3}', leading_out):
        journal.write_bytes(content)
        undo_is_refused(computer, broken, str(journal))
    assert computer.on(broken, "check").code == 0
    journal.write_bytes(whole)
    next(computer.folder.glob("state/journals/*/*.json")).write_bytes(b"")  # only a copy
    assert computer.on(broken, "undo", "--yes").code == 0
    assert broken.contents() == before


def test_a_journal_of_format_1_opens_whole():
    saved = (FORMATS / "journal-1.json").read_bytes()
    journal = decode(saved, Journal)
    assert journal.state == "done"
    assert journal.packages == ("nvidia-cudnn-cu12==9.3.0.75",)
    assert journal.added[0].size == 104664
    newer = {"private_packages": [], "project_files": [], "project_folder": None, "depth_in_project": None}
    assert json.loads(encode(journal)) == {**json.loads(saved), **newer}
