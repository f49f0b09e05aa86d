"""The history in the terminal and the window, clearing what it keeps, and recovery at the wizard's start."""

import shutil

import pytest
from PySide6.QtWidgets import QMessageBox

from gpuenv_gui.install import pipeline
from gpuenv_gui.install.journals import Journals, lock_within
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.history import recover_interrupted
from tests.support import interruptions
from tests.support.interruptions import after_state, killed
from tests.support.stack import CUDNN, CUDNN_VERSION, OLD_CUDNN
from tests.support.witness import Witness
from tests.support.wizard import click_button

REPLACED = f"Replaced {CUDNN} {OLD_CUDNN} with {CUDNN_VERSION}"


@pytest.fixture
def outdated(computer, wheels, index):
    return interruptions.outdated(computer, wheels)


def history(computer, *options):
    return computer.gpuenv("history", "--json", *options)


def standings(computer):
    return [(repair["state"], repair["can_undo"]) for repair in history(computer).json["repairs"]]


def put(computer, environment, name):
    """Make a small repair, which adds one file."""
    probed = check(computer.host(), environment.python).snapshot.environments[0]
    pipeline.carry_out(computer.host(), Plan(probed), lambda _: None, lambda: None, {name: b"new"})
    return probed


def test_an_empty_history(computer):
    assert "No repair has been made yet." in computer.gpuenv("history").out
    cleared = history(computer, "--clear", "all")
    assert cleared.code == 0
    assert cleared.json["repairs"] == []
    assert cleared.json["cleared_bytes"] == 0


def test_sizes_are_listed_and_clearing_downloads_keeps_the_undo(computer, outdated, wheels):
    witness = Witness(computer, outdated)
    computer.on(outdated, "fix", "--yes")
    listed, downloads = history(computer).json, computer.host().download_folder
    [repair] = listed["repairs"]
    assert repair["state"] == "done"
    assert repair["can_undo"] is True
    assert repair["changes"][0] == REPLACED
    aside = (path for path in outdated.prefix.glob(".gpuenv/*/aside/**/*") if path.is_file())
    assert listed["backup_bytes"] == sum(path.stat().st_size for path in aside) > 0
    assert listed["download_bytes"] == wheels.cuda(CUDNN, CUDNN_VERSION).stat().st_size
    assert REPLACED in computer.gpuenv("history", "--python", outdated.python).out

    theirs = computer.write(downloads / "holiday/photo.jpg", "not ours")
    assert history(computer, "--clear", "downloads").code == 2  # no consent
    with lock_within(next(downloads.glob("*/*.whl")).parent):
        assert "is running" in history(computer, "--clear", "downloads", "--yes").json["error"]
    cleared = history(computer, "--clear", "downloads", "--yes").json
    assert cleared["cleared_bytes"] == listed["download_bytes"]
    assert cleared["download_bytes"] == 0
    assert [path for path in downloads.rglob("*") if path.is_file()] == [theirs]
    assert computer.on(outdated, "undo", "--yes").code == 0
    witness.assert_as_before()
    assert standings(computer) == [("undone", False)]


def test_clearing_backups_says_what_is_given_up_and_leaves_the_repair(computer, outdated):
    witness = Witness(computer, outdated)
    put(computer, outdated, "earlier.py")
    computer.on(outdated, "fix", "--yes")
    assert standings(computer) == [("done", True), ("done", False)]
    assert computer.gpuenv("history", "--clear", "backups", "--yes").out.count("You give up undoing") == 2
    listed = history(computer).json
    assert listed["backup_bytes"] == 0
    assert listed["download_bytes"] > 0
    assert "no longer in" in listed["repairs"][0]["reason"]
    assert "neither can this one" in listed["repairs"][1]["reason"]
    assert computer.on(outdated, "undo", "--yes").code == 1
    witness.assert_repaired()


def test_the_backup_of_an_interrupted_repair_is_never_cleared(computer, outdated):
    witness = Witness(computer, outdated)
    computer.killed_at_rename(12, "fix", outdated)
    [repair] = history(computer, "--clear", "all", "--yes").json["repairs"]
    assert repair["state"] == "interrupted"
    assert repair["can_undo"] is True
    assert repair["backup_bytes"] > 0
    assert computer.on(outdated, "undo", "--yes").code == 0
    witness.assert_as_before()


def test_a_deleted_environment_and_a_damaged_journal_do_not_hide_the_others(computer):
    deleted, damaged, whole = (computer.environment(name=name) for name in ("a", "b", "c"))
    for environment in (deleted, damaged, whole):
        put(computer, environment, "new.py")
    shutil.rmtree(deleted.prefix)
    journal = next(damaged.prefix.glob(".gpuenv/*/done.json"))
    journal.write_text("{")
    listed = history(computer)
    assert listed.code == 1
    assert str(journal) in listed.json["error"]
    assert standings(computer) == [("gone", False), ("done", True)]
    assert recover_interrupted(computer.host()) is None
    assert not deleted.prefix.exists()


def test_the_wizard_reverses_an_interrupted_repair_as_it_starts(open_wizard, computer, outdated):
    witness = Witness(computer, outdated)
    computer.killed_at_rename(12, "fix", outdated)
    wizard = open_wizard()
    wizard.settle()
    assert "was interrupted. It has now been reversed." in wizard.text
    assert "install-damaged" not in [finding.code for finding in wizard.session.findings]
    witness.assert_as_before()


def test_an_interrupted_undo_of_an_earlier_repair_is_recovered_but_a_running_one_is_not(computer):
    environment = computer.environment()
    witness = Witness(computer, environment)
    for name in ("first.py", "second.py"):
        probed = put(computer, environment, name)
    assert computer.on(environment, "undo", "--yes").code == 0
    assert killed(computer, environment, "undo", after_state("undoing"))
    with Journals(computer.host(), probed).locked():
        assert recover_interrupted(computer.host()) is None
    assert "It has now been reversed" in str(recover_interrupted(computer.host()))
    witness.assert_as_before()


def test_the_page_refuses_undoes_and_clears(open_wizard, computer, outdated):
    def answer(button, reply):
        click_button(wizard, wizard.page, button)
        box = next(widget for widget in wizard.page.findChildren(QMessageBox) if widget.isVisible())
        click_button(wizard, box, reply)

    witness = Witness(computer, outdated)
    computer.on(outdated, "fix", "--yes")
    wizard = open_wizard()
    wizard.click(wizard.window.side.tools["history"])  # while the scan still runs
    wizard.until(lambda: REPLACED in wizard.text)
    wizard.settle()
    assert "Backups take" in wizard.text
    assert "Downloads take 2 MB" in wizard.text
    answer("Clear backups…", "Keep them")
    answer("Clear downloads…", "Clear the downloads")
    assert "Backups take" in wizard.text
    assert "No downloads are kept" in wizard.text

    edited = outdated.site / "nvidia/cudnn/__init__.py"
    original = edited.read_bytes()
    edited.unlink()  # the twin may share it
    edited.write_text("edited = True")
    answer("Undo…", "Undo the repair")
    assert "undoing would lose that" in wizard.text
    assert edited.read_text() == "edited = True"
    edited.write_bytes(original)
    answer("Undo…", "Undo the repair")
    assert "Taken back" in wizard.text
    assert wizard.session.problems
    witness.assert_as_before()
