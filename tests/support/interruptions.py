"""Ways to stop a repair: kills, full disks and power cuts."""

import contextlib
import errno
import itertools
import os
import shutil
import subprocess

import pytest

from gpuenv_gui.host import durable
from tests.support.platforms import WINDOWS
from tests.support.stack import CUDNN, OLD_CUDNN, PINS

KILLED = 9 if WINDOWS else -9
_AFTER_STATE = """
import os
replace = os.replace
def dying(source, target):
    replace(source, target)
    if ".gpuenv" in str(target) and os.path.basename(target) == "%s.json":
        os.kill(os.getpid(), 9)
os.replace = dying
"""
# Counted from the taking of the lock.
_AT_OPERATION = """
import itertools, os
count, begun = itertools.count(1), []
def dying(event, details):
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR) and details[0] != os.devnull
    if writes or event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.chmod"):
        begun.extend(["journals"] * ("journals" in str(details[0])))
        if begun and next(count) == %d:
            os.kill(os.getpid(), 9)
sys.addaudithook(dying)
"""


def outdated(computer, wheels, **options):
    """An environment whose repair adds, replaces and removes files and folders."""
    installed = (wheels.cuda(*pin) for pin in {**PINS, CUDNN: OLD_CUDNN}.items())
    return computer.environment(wheels.tensorflow(), *installed, **options)


def after_state(state):
    return _AFTER_STATE % state


def at_operation(number):
    """Just before that change to a file or a folder."""
    return _AT_OPERATION % number


def killed(computer, environment, command, moment):
    """False if the command came to its end first."""
    run = computer.run(computer.command(command, "--yes", "--python", environment.python, before=moment))
    assert run.code in (0, KILLED), run
    return run.code == KILLED


def assert_recovers(computer, environment, witness, command):
    """Whatever has just happened, `check` tells the truth, and `command` and then `undo` lead back to the start."""
    witness.assert_twin_unchanged()
    checked = computer.on(environment, "check")
    reported = any("did not finish" in finding["title"] for finding in checked.json["findings"])
    # A kill can fall between making the repair's folder and using it.
    own = {name: value for name, value in environment.contents().items() if value[1] or ".gpuenv" not in name}
    if reported:
        assert (checked.code, checked.codes()[0]) == (1, "install-damaged")
    elif own != witness.before:
        witness.assert_repaired()
    if command == "fix":
        assert computer.on(environment, "fix", "--yes").code == 0
        witness.assert_repaired()
    assert computer.on(environment, "undo", "--yes").code == 0
    witness.assert_as_before()
    return reported


@contextlib.contextmanager
def disk_full_at(number, *, lasting):
    """That write, flush, rename or new folder of this process fails. Yields a list, which is empty if none did.

    With `lasting`, all that takes space fails from then on.
    """
    count, failures = itertools.count(1), []

    def failing(real, takes_space):
        def call(path, *rest, **options):
            if real is not mkdir or not os.path.isdir(path):
                turn = next(count)
                if turn == number or (lasting and takes_space and turn > number):
                    failures.append(path)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), None if isinstance(path, int) else str(path))
            return real(path, *rest, **options)

        return call

    mkdir = os.mkdir
    with pytest.MonkeyPatch.context() as patch:
        for name in ("mkdir", "replace", "fsync"):
            patch.setattr(os, name, failing(getattr(os, name), name == "mkdir"))
        patch.setattr(durable, "open", failing(open, True), raising=False)
        patch.setattr(durable.Path, "write_bytes", failing(durable.Path.write_bytes, True))
        yield failures


@contextlib.contextmanager
def mounted(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    if not shutil.which("mount") or subprocess.run(["mount", *arguments, folder], capture_output=True).returncode:
        pytest.skip("this account may not mount a small disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leaving=0):
    """Returns the file that takes the space."""
    filler = folder / "filler"
    with open(filler, "wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        file.truncate(max(file.tell() - leaving, 0))
    return filler
