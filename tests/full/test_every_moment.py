"""A real process is killed, and its disk filled or cut off, at every step of a repair of miniature wheels."""

import contextlib
import itertools
import os
import random
import shutil
import subprocess
import time

import pytest

from gpuenv_gui.install import preflight
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import make_plan
from gpuenv_gui.operations.history import recover_interrupted, undo
from tests.support import interruptions
from tests.support.computer import processes_with
from tests.support.interruptions import assert_recovers, at_operation, disk_full_at, fill, killed, mounted
from tests.support.witness import Witness

RECOVERIES = ("undo", "fix")


@pytest.fixture
def outdated(computer, wheels, index):
    """Return an outdated environment with its download cached, so that every run takes the same steps."""
    environment = interruptions.outdated(computer, wheels)
    for command in ("fix", "undo"):
        assert computer.on(environment, command, "--yes").code == 0
    return environment


@pytest.mark.parametrize("during", ["repair", "undo", "recovery"])
def test_a_kill_before_every_file_operation(computer, outdated, during):
    witness, reports = Witness(computer, outdated), 0
    for number in itertools.count(1):
        if during == "undo":
            assert computer.on(outdated, "fix", "--yes").code == 0
        elif during == "recovery":
            computer.killed_at_rename(20, "fix", outdated)
        stopped = killed(computer, outdated, "fix" if during == "repair" else "undo", at_operation(number))
        reports += assert_recovers(computer, outdated, witness, RECOVERIES[number % 4 == 0])
        if not stopped:
            break
    print(f"{during}: {number - 1} kills, {reports} reported")
    assert reports > 20


def test_kills_at_random_moments(computer, outdated):
    """Kills also come while uv is unpacking, and one on top of another."""
    witness, rng, reports = Witness(computer, outdated), random.Random(6), 0
    for _ in range(40):
        for command in ("fix", *rng.choices(RECOVERIES, k=rng.randrange(3))):
            with _start(computer, outdated, command) as child:
                _wait_for_journal(outdated, child)
                time.sleep(rng.expovariate(10 if command == "fix" else 100))
                child.kill()
        if rng.random() < 0.3:
            recover_interrupted(computer.host())
            assert not check(computer.host(), outdated.python).snapshot.environments[0].unfinished_repair
        reports += assert_recovers(computer, outdated, witness, rng.choice(RECOVERIES))
    assert processes_with(computer) == []
    witness.assert_as_before()
    print(f"random: {reports} of 40 reported")
    assert reports


def test_repairs_that_start_together(computer, outdated):
    witness, home = Witness(computer, outdated), computer.environ["GPUENV_HOME"]
    for _ in range(5):
        with contextlib.ExitStack() as running:
            repairs = []
            for suffix in ("", "-other", ""):
                computer.environ["GPUENV_HOME"] = home + suffix
                repairs.append(running.enter_context(_start(computer, outdated, "fix")))
            errors = [repair.stderr.read() for repair in repairs]
        assert all(not error or "Another repair" in error or "has changed since" in error for error in errors), errors
        witness.assert_repaired()
        assert computer.on(outdated, "undo", "--yes").code == 0
        witness.assert_as_before()


@pytest.mark.parametrize("lasting", [False, True])
def test_no_space_at_every_write(computer, outdated, lasting):
    witness = Witness(computer, outdated)
    diagnosis = check(computer.host(), outdated.python)
    plan = make_plan(computer.host(), diagnosis, diagnosis.environment(outdated.python), IndexOptions())
    for number in itertools.count(1):
        with contextlib.suppress(Failure), disk_full_at(number, lasting=lasting) as failures:
            carry_out(computer.host(), diagnosis, plan, lambda _: None)
        if witness.assert_as_before_or_repaired():
            undo(computer.host(), plan.environment)
            witness.assert_as_before()
        if not failures:
            break
    print(f"lasting {lasting}: {number - 1} writes")
    assert number > 50


def test_a_real_disk_that_fills_after_the_checks(computer, wheels, index, monkeypatch):
    """The environment, the journals and the downloads share the disk."""
    monkeypatch.setattr(preflight, "_require_space", lambda _: None)
    with mounted(computer.folder / "disk", "-t", "tmpfs", "-o", "size=16m", "tmpfs") as disk:
        computer.environ["GPUENV_HOME"] = str(disk / "state")
        environment = interruptions.outdated(computer, wheels, name=disk / "environment")
        witness, errors = Witness(computer, environment, disk), []
        # Down to a full disk, in steps of one block where the unpacked wheel only just fits.
        for free in (*range(0, 3_100_000, 250_000), *range(3_100_000, 4_000_000, 4096)):
            shutil.rmtree(disk / "state", ignore_errors=True)
            filler = fill(disk, leaving=free)
            run = computer.on(environment, "fix", "--yes")
            filler.unlink()
            if run.code == 0:
                break
            errors.append(run.err)
            witness.assert_as_before()
        witness.assert_repaired()
    print(len(errors), *dict.fromkeys(error[-150:] for error in errors))
    assert all("No space left" in error or "is full" in error for error in errors)


@pytest.mark.parametrize("during", ["fix", "undo"])
@pytest.mark.parametrize("names_first", [False, True])
def test_a_power_cut(computer, wheels, index, during, names_first):
    """A copy of a mounted disk's image holds only what has left memory.

    `names_first` is the worst case: every rename has reached the disk, and no unflushed file's bytes have.
    """
    image, copy, disk = (computer.folder / name for name in ("image", "copy", "disk"))
    options = ("-o", "loop,commit=600,noauto_da_alloc")
    subprocess.run(["mkfs.ext4", "-q", image, "32M"], check=True, capture_output=True)
    computer.environ["GPUENV_HOME"] = str(disk / "state")
    with mounted(disk, *options, image):
        environment = interruptions.outdated(computer, wheels, name=disk / "environment")
        witness = Witness(computer, environment, disk)
        for command in ("fix", "undo", "fix")[: 2 + (during == "undo")]:
            assert computer.on(environment, command, "--yes").code == 0
    for number in itertools.count(1 + names_first, 5):
        shutil.copyfile(image, work := computer.folder / "work")
        with mounted(disk, *options, work):
            stopped = killed(computer, environment, during, at_operation(number))
            if names_first:
                with open(disk / "unrelated", "wb") as file:
                    os.fsync(file.fileno())
            shutil.copyfile(work, copy)
        with mounted(disk, *options, copy):
            # What was reported as done stays done.
            if not stopped and during == "fix":
                witness.assert_repaired()
            elif not stopped:
                witness.assert_as_before()
            assert_recovers(computer, environment, witness, RECOVERIES[number % 3 == 0])
        for used in (work, copy):
            used.unlink()
        if not stopped:
            break
    print(f"{during}: {number // 5 + 1} cuts")


def _start(computer, environment, command):
    words = computer.command(command, "--yes", "--python", environment.python)
    return subprocess.Popen(words, env=computer.environ, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def _wait_for_journal(environment, child):
    def journals():
        with contextlib.suppress(OSError):
            return list(environment.prefix.glob(".gpuenv/*/*.json"))

    at_first = journals()
    while journals() == at_first and child.poll() is None:
        time.sleep(0.002)
