"""Kills, full disks and rival repairs. tests/full goes through every file operation, and cuts the power."""

import itertools
import os
import random
import subprocess
import threading
from pathlib import Path

import pytest

from gpuenv_gui.install import pipeline
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.history import undo
from gpuenv_gui.probe.environment import probe_packages
from tests.support import interruptions, stack
from tests.support.interruptions import after_state, assert_recovers, at_operation, disk_full_at, fill, killed, mounted
from tests.support.platforms import linux_only
from tests.support.witness import Witness


@pytest.fixture
def outdated(computer, wheels, index):
    return interruptions.outdated(computer, wheels)


@pytest.fixture
def witness(computer, outdated):
    return Witness(computer, outdated)


@pytest.mark.parametrize(("state", "then"), [("staging", "fix"), ("committing", "undo"), ("done", "undo")])
def test_a_kill_after_each_step_of_the_journal(computer, outdated, witness, state, then):
    assert killed(computer, outdated, "fix", after_state(state))
    assert assert_recovers(computer, outdated, witness, then) == (state != "done")


def test_a_kill_in_an_undo(computer, outdated, witness):
    computer.on(outdated, "fix", "--yes")
    assert killed(computer, outdated, "undo", after_state("undoing"))
    assert killed(computer, outdated, "undo", at_operation(random.Random(6).randrange(10, 25)))
    assert assert_recovers(computer, outdated, witness, "undo")


def test_a_kill_in_a_recovery_by_another_account(computer, outdated, witness):
    computer.killed_at_rename(random.Random(6).randrange(8, 24), "fix", outdated)
    computer.environ["GPUENV_HOME"] += "-other"
    assert killed(computer, outdated, "fix", at_operation(random.Random(7).randrange(8, 20)))
    assert assert_recovers(computer, outdated, witness, "fix")


@pytest.fixture
def small_repair(computer, wheels, monkeypatch):
    """Removes a package, replaces a file and adds a folder. It starts no process, so it can be run often."""
    environment = computer.environment(wheels.wheel("old", "1.0", {"old/a.py": "old"}))
    (environment.site / "loose.py").write_text("old")
    probed = probe_packages(computer.host(), environment.python)
    monkeypatch.setattr(pipeline, "probe_packages", lambda *_: probed)

    def run():
        plan = Plan(probed, removals=probed.distributions)
        with file_errors():
            carry_out(computer.host(), plan, lambda _: None, lambda: None, {"loose.py": b"new", "new/b.py": b"new"})

    return environment, probed, run


@pytest.mark.parametrize("lasting", [False, True])
def test_a_disk_that_fills_at_any_write(computer, small_repair, lasting):
    environment, probed, run = small_repair
    witness, refused = Witness(computer, environment), 0
    for number in itertools.count(1):
        try:
            with disk_full_at(number, lasting=lasting) as failures:
                run()
        except Failure as failure:
            refused += "No space left" in str(failure.text)
        else:  # only the copy for the history was lost
            assert [(environment.site / name).read_text() for name in ("loose.py", "new/b.py")] == ["new", "new"]
            with disk_full_at(0, lasting=True):
                undo(computer.host(), probed)
        witness.assert_as_before()
        if not failures:
            break
    assert refused > 30


@linux_only("flushing folders, and /proc")
def test_each_step_is_on_the_disk_before_the_next(small_repair, monkeypatch):
    environment, _, run = small_repair
    unflushed, seen, fsync, replace = set(), [], os.fsync, os.replace
    flushed = set()

    def flushing(descriptor):
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        flushed.add(path)
        unflushed.discard(path)
        fsync(descriptor)

    def renaming(source, target):
        if source.name == "draft" or "stage" in source.parts:
            assert source in flushed
            flushed.remove(source)
        if ".gpuenv" in f"{source}{target}":
            step = "set aside" if "aside" in target.parts else target.name
            if "stage" in source.parts:
                step = "add"
            if step in ("add", "set aside", "done.json") and step not in seen:
                seen.append(step)
                moved_later = {
                    folder for folder in unflushed if "folders" in folder.parts or folder == environment.site
                }
                assert unflushed <= (moved_later if step == "add" else set()), step
            if not source.is_dir():
                unflushed.update(path.parent for path in (source, target) if "stage" not in path.parts)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", flushing)
    monkeypatch.setattr(os, "replace", renaming)
    run()
    assert seen == ["set aside", "add", "done.json"]
    assert unflushed == set()


@linux_only("mounting a small disk")
def test_a_disk_that_is_really_full(computer, wheels, index):
    with mounted(computer.folder / "disk", "-t", "tmpfs", "-o", "size=12m", "tmpfs") as disk:
        environment = interruptions.outdated(computer, wheels, name=disk / "environment")
        witness = Witness(computer, environment, disk)
        filler = fill(disk, leaving=1_000_000)
        assert (
            f"The disk that holds {environment.prefix} has 999 kB free" in computer.on(environment, "fix", "--yes").err
        )
        witness.assert_as_before()
        filler.unlink()
        assert computer.on(environment, "fix", "--yes").code == 0
        fill(disk)
        assert computer.on(environment, "undo", "--yes").code == 0
        witness.assert_as_before()


@pytest.mark.parametrize("home", ["", "-other"])
def test_a_second_repair_while_the_first_is_downloading(computer, outdated, witness, index, home):
    index.flowing.clear()
    command = computer.command("fix", "--yes", "--python", outdated.python)
    with subprocess.Popen(command, env=computer.environ, stdout=subprocess.DEVNULL) as first:
        try:
            while not index.downloads and first.poll() is None:
                threading.Event().wait(0.02)
            computer.environ["GPUENV_HOME"] += home
            assert "Another repair" in computer.on(outdated, "fix", "--yes").json["error"]
            witness.assert_as_before()
        finally:
            index.flowing.set()
    assert first.returncode == 0
    witness.assert_repaired()


def test_a_running_repair_is_not_taken_for_an_interrupted_one(computer, outdated, witness, monkeypatch):
    commit, answers = pipeline.commit, []

    def with_a_second_repair(*arguments):
        journal = commit(*arguments)
        computer.environ["GPUENV_HOME"] += "-other"
        answers.extend(computer.on(outdated, command, "--yes").json["error"] for command in ("fix", "undo"))
        return journal

    monkeypatch.setattr(pipeline, "commit", with_a_second_repair)
    assert computer.on(outdated, "fix", "--yes").code == 0
    assert [answer[:14] for answer in answers] == ["Another repair"] * 2
    witness.assert_repaired()


@pytest.mark.parametrize(("after", "words"), [("stage", "was not unpacked whole"), ("commit", "changed as it was put")])
def test_a_library_that_is_cut_short_on_its_way_is_noticed(computer, outdated, witness, monkeypatch, after, words):
    real = getattr(pipeline, after)

    def cutting(*arguments):
        result = real(*arguments)
        site = next(outdated.prefix.glob(".gpuenv/*/stage/**/site-packages"), outdated.site)
        os.truncate(site / "nvidia" / stack.CUDNN_PART, 100)
        return result

    monkeypatch.setattr(pipeline, after, cutting)
    assert words in computer.on(outdated, "fix", "--yes").json["error"]
    witness.assert_as_before()
