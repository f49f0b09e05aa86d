"""The errors that NVIDIA's driver has logged since the computer started."""

import os
import re
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import NamedTuple

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge import xids
from gpuenv_gui.model.machine import SystemLog, Xid

_TIME_LIMIT = 5
_MOST_LINES, _MOST_EVENTS = 20_000, 500
_BOOT = re.compile(r"Linux version \d")
_XID = re.compile(r"^(?:\[ *(\d+)\.\d+\])?.*?NVRM: Xid \((?:PCI:)?([\da-fA-F:]+)[^)]*\): (\d{1,3})\b")
# The driver says this too, and at times without an Xid.
_LOST = re.compile(r"^(?:\[ *(\d+)\.\d+\])?.*?NVRM: GPU (?:at )?([\da-fA-F:]+)\.\d:? (?:GPU )?has fallen off the bus")
_GPU = re.compile(r"NVRM: GPU at (?:PCI:)?([\da-fA-F:]+): (GPU-[\da-f-]+)")
# Windows' event numbers are not Xids, so the words decide.
_EVENT_WORDS = {
    r"fallen off the bus": xids.FALLEN_OFF_THE_BUS,
    r"uncorrectable (double bit|ECC) error": xids.UNCORRECTABLE_MEMORY_ERROR,
    r"Graphics (SM \w+ )?Exception": xids.GRAPHICS_EXCEPTION,
}


class _Entry(NamedTuple):
    number: int | None
    seconds_ago: float
    address: str | None = None


def read_system_log(host: Host) -> SystemLog | None:
    """Return the driver's errors, or None on a system that has no program for reading its log."""
    if host.system == "linux":
        return _kernel_log(host) if host.which("dmesg") or host.which("journalctl") else None
    # WSL's kernel runs no NVIDIA driver, so there too the log is Windows'.
    folder = host.windows_folder / "System32" if host.system == "windows" else ""
    wevtutil = host.which(os.path.join(folder, "wevtutil.exe"))
    return _event_log(host, wevtutil) if wevtutil else None


def _kernel_log(host: Host) -> SystemLog:
    # dmesg is quicker. The journal keeps what the kernel's buffer has lost, and is open to more users.
    text = _output(host, "dmesg")
    if not _BOOT.search(text):
        options = ("--dmesg", "--quiet", "--no-pager", "--output=short-monotonic", f"--lines={_MOST_LINES}")
        text = max(text, _output(host, "journalctl", *options), key=lambda log: log.count("\n"))
    if not text.strip():
        return SystemLog("nothing")
    lines = [line for line in text.splitlines() if "NVRM" in line]
    now = time.monotonic()  # the kernel's own clock, which stands still during sleep
    entries = [_Entry(int(found[3]), now - int(found[1] or now), found[2]) for found in map(_XID.match, lines) if found]
    numbered = {entry.address for entry in entries if entry.number == xids.FALLEN_OFF_THE_BUS}
    lost = (found for found in map(_LOST.match, lines) if found and found[2] not in numbered)
    entries += [_Entry(xids.FALLEN_OFF_THE_BUS, now - int(found[1] or now), found[2]) for found in lost]
    uuids = {found[1]: found[2] for found in map(_GPU.search, lines) if found}
    return SystemLog("whole" if _BOOT.search(text) else "end", _summarize(entries, uuids))


def _output(host: Host, name: str, *arguments: str) -> str:
    program = host.which(name)
    outcome = host.run([program, *arguments], _TIME_LIMIT) if program else None
    return outcome.stdout if outcome and outcome.ok else ""


def _event_log(host: Host, program: str) -> SystemLog:
    since_boot = f"TimeCreated[timediff(@SystemTime) <= {int(time.monotonic() * 1000)}]"
    query = f"*[System[Provider[@Name='nvlddmkm'] and Level <= 2 and {since_boot}]]"
    command = [program, "qe", "System", f"/q:{query}", "/f:xml", "/rd:true", f"/c:{_MOST_EVENTS}"]
    outcome = host.run(command, _TIME_LIMIT)
    return parse_windows_events(outcome.stdout) if outcome.ok else SystemLog("nothing")


def parse_windows_events(xml: str) -> SystemLog:
    """Read the driver's events as wevtutil prints them."""
    now = datetime.now(timezone.utc)
    entries = [
        _Entry(_number_in(words), (now - datetime.fromisoformat(f"{created}+00:00")).total_seconds())
        for created, words in re.findall(r"SystemTime=['\"]([\dT:-]{19})(.*?)</Event>", xml, re.DOTALL)
    ]
    return SystemLog("whole" if len(entries) < _MOST_EVENTS else "end", _summarize(entries, {}))


def _number_in(words: str) -> int | None:
    if stated := re.search(r"\bXid\b(?: \([^)]*\))?:? (\d{1,3})\b", words, re.IGNORECASE):
        return int(stated[1])
    return next((number for pattern, number in _EVENT_WORDS.items() if re.search(pattern, words, re.IGNORECASE)), None)


def _summarize(entries: Sequence[_Entry], uuids: dict[str, str]) -> tuple[Xid, ...]:
    """Count the entries by number and GPU. The rest of a line is dropped, since it names other users' programs."""
    oldest_first = sorted(entries, key=lambda entry: -entry.seconds_ago)
    ages = {(entry.number, entry.address): max(int(entry.seconds_ago), 0) for entry in oldest_first}
    counts = Counter((entry.number, entry.address) for entry in oldest_first)
    return tuple(
        Xid(number, count, ages[number, address], address, uuids.get(address or ""))
        for (number, address), count in counts.items()
    )
