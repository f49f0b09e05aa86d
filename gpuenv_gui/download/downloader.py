"""Fetches files side by side into a cache, and verifies them."""

import contextlib
import hashlib
import queue
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from gpuenv_gui.download.hashes import require_allowed
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.partial import part_of
from gpuenv_gui.download.speed_meter import Pace
from gpuenv_gui.download.transfer import Transfer
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import OnProgress, Origin, Progress
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.torch.entry import PYTORCH

_PARALLEL = 4
_REPORT_EVERY = 0.1


def cached_path(host: Host, file: Wheel | Download) -> Path:
    """Where the file is or will be. One in a local folder is used where it lies."""
    if path := local_path(file.url):
        return Path(path)
    if not re.fullmatch(r"[\w+!.~-]+\.[\w.]*\w", file.filename) or file.filename == "part.json":
        raise Failure(msg("“{name}” is no name for a download, so nothing was changed.", name=file.filename))
    # By checksum, so that a mirror goes on with what another server began.
    key = hashlib.sha256((file.sha256.lower() if file.sha256 else file.url).encode()).hexdigest()[:16]
    return host.download_folder / key / file.filename


def bytes_to_fetch(host: Host, file: Wheel | Download) -> int:
    """What the cache still needs room for; 0 if the size is unknown."""
    path = cached_path(host, file)
    if local_path(file.url) or path.exists():
        return 0
    with contextlib.suppress(OSError):
        return max((file.size or 0) - part_of(path).stat().st_size, 0)
    return file.size or 0


def origin_of(wheel: Wheel) -> Origin:
    from_pytorch = wheel.name.startswith("torch") and "+" in wheel.version
    return "torch" if from_pytorch or wheel.url.startswith(PYTORCH) else "pypi"


def download(host: Host, wheels: Sequence[Wheel], sources: Sources, on_progress: OnProgress) -> list[Path]:
    files = [
        Download(each.url, each.filename, each.sha256, each.size, origin_of(each), f"{each.name} {each.version}")
        for each in wheels
    ]
    paths = download_files(host, files, sources, on_progress)
    for wheel, path in zip(wheels, paths, strict=True):
        require_allowed(wheel, path, host.cancel)
    return paths


def download_files(host: Host, files: Sequence[Download], sources: Sources, on_progress: OnProgress) -> list[Path]:
    """Whatever stops it, also an error from `on_progress`, leaves what has arrived for the next try."""
    paths = [cached_path(host, file) for file in files]
    _Downloads(host, dict(zip(paths, files, strict=True)), sources).run(on_progress)
    return paths


class _Downloads:
    def __init__(self, host: Host, files: dict[Path, Download], sources: Sources) -> None:
        self._cancel = host.cancel
        self._news: queue.Queue[Transfer | Text | Exception] = queue.Queue()
        self._stop = Cancel()
        self._all = [Transfer(host, sources, file, path, self._stop, self._news.put) for path, file in files.items()]
        self._waiting = sorted(self._all, key=lambda each: each.size or 0)  # taken from the end: largest first
        self._pace = Pace(time.monotonic())

    def run(self, on_progress: OnProgress) -> None:
        # Daemons, so that a stalled connection holds up neither a cancel nor the program's exit.
        for _ in range(_PARALLEL):
            threading.Thread(target=self._work, daemon=True).start()
        remaining = len(self._all)
        try:
            while remaining:
                self._cancel.check()
                note = None
                with contextlib.suppress(queue.Empty):
                    result = self._news.get(timeout=_REPORT_EVERY)
                    if isinstance(result, Exception):
                        raise result
                    remaining -= isinstance(result, Transfer)
                    note = msg("Ready: {name}", name=result.title) if isinstance(result, Transfer) else result
                on_progress(self._progress(note))
        finally:
            self._stop.set()
            for transfer in self._all:
                transfer.close()

    def _progress(self, note: Text | None) -> Progress:
        sizes = [each.size for each in self._all if each.size is not None]
        total = sum(sizes) if len(sizes) == len(self._all) else None
        done = sum(each.done for each in self._all)
        online = [each for each in self._all if each.online]
        self._pace.record(time.monotonic(), sum(each.fetched for each in self._all), online=bool(online))
        crawling = self._pace.is_slow(None if total is None else total - done)
        held_up = [each for each in online if crawling or each.struggling]
        worst = max(held_up, key=lambda each: (each.size or 0) - each.done, default=None)
        return Progress("download", done, total, self._pace.speed or None, note, worst.file.origin if worst else None)

    def _work(self) -> None:
        while not self._stop.is_set():
            try:
                transfer = self._waiting.pop()
            except IndexError:
                return
            try:
                transfer.run()
                self._news.put(transfer)
            except Exception as error:  # raised again on the caller's thread
                self._news.put(error)
