"""Times commands in turns, and reads the memory of a process with its children. Linux only."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str]
Variables = Mapping[str, str]
# Peers call out as they start. With a user namespace this needs no root.
WITHOUT_NETWORK = ("unshare", "--user", "--map-root-user", "--net")


def median_seconds(commands: Sequence[Command], variables: Variables, rounds: int) -> list[float]:
    """Return each command's median time, after one round that only warms the disk's cache."""
    times = [[_seconds(command, variables) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(samples) for samples in zip(*times[1:], strict=True)]


def peak_mebibytes(command: Command, variables: Variables) -> float:
    """Return the largest sum of resident sizes, in which a shared library counts once for each process."""
    peak = 0
    with _start(command, variables) as process:
        while process.poll() is None:
            peak = max(peak, _resident_kibibytes(process.pid))
            time.sleep(0.002)
    return peak / 1024


def _start(command: Command, variables: Variables) -> subprocess.Popen[bytes]:
    nothing = subprocess.DEVNULL
    return subprocess.Popen(
        command, env=variables, cwd=variables["HOME"], stdin=nothing, stdout=nothing, stderr=nothing
    )


def _seconds(command: Command, variables: Variables) -> float:
    started = time.perf_counter()
    _start(command, variables).wait()
    return time.perf_counter() - started


def _resident_kibibytes(pid: int) -> int:
    with contextlib.suppress(OSError, IndexError):
        children = [child for task in Path(f"/proc/{pid}/task").iterdir() for child in _children(task)]
        own = int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])
        return own + sum(map(_resident_kibibytes, children))
    return 0


def _children(task: Path) -> list[int]:
    """List the children, without one that is still a copy of its parent, and shares all of its memory."""
    own = (task / "cmdline").read_bytes()
    listed = map(int, (task / "children").read_text().split())
    return [pid for pid in listed if Path(f"/proc/{pid}/cmdline").read_bytes() != own]
