"""Fetches files side by side into a cache, and verifies them."""

import contextlib
import hashlib
import queue
import re
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from gpuenv_gui.download.hashes import require_allowed
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.partial import part_of
from gpuenv_gui.download.speed_meter import SpeedMeter
from gpuenv_gui.download.threads import started
from gpuenv_gui.download.transfer import Transfer
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import PYTORCH
from gpuenv_gui.knowledge.publishers import is_published_apart
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import OnProgress, Origin, Progress
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.makers import own_packages

_PARALLEL = 4
_REPORT_EVERY = 0.1


def cached_path(host: Host, file: Wheel | Download) -> Path:
    """Return where the file is or will be. One in a local folder is used where it lies."""
    if path := local_path(file.url):
        return Path(path)
    if not re.fullmatch(r"[\w+!.~-]+\.[\w.]*\w", file.filename) or file.filename == "part.json":
        raise Failure(msg("“{name}” is no name for a download, so nothing was changed.", name=file.filename))
    # By checksum, so that a mirror goes on with what another server began.
    key = hashlib.sha256((file.sha256.lower() if file.sha256 else file.url).encode()).hexdigest()[:16]
    return host.download_folder / key / file.filename


def bytes_to_fetch(host: Host, file: Wheel | Download) -> int:
    """Return how much room the cache still needs for the file, or 0 if its size is unknown."""
    path = cached_path(host, file)
    if local_path(file.url) or path.exists():
        return 0
    with contextlib.suppress(OSError):
        return max((file.size or 0) - part_of(path).stat().st_size, 0)
    return file.size or 0


def _as_download(wheel: Wheel) -> Download:
    origin: Origin = "pytorch" if _is_from_pytorch(wheel) else "pypi"
    if is_published_apart(wheel):
        origin = "other"
    return Download(wheel.url, wheel.filename, wheel.sha256, wheel.size, origin, f"{wheel.name} {wheel.version}")


def _is_from_pytorch(wheel: Wheel) -> bool:
    return (wheel.name in own_packages(PYTORCH) and "+" in wheel.version) or wheel.url.startswith(PYTORCH)


def download(host: Host, wheels: Sequence[Wheel], sources: Sources, on_progress: OnProgress) -> list[Path]:
    paths = download_files(host, [*map(_as_download, wheels)], sources, on_progress)
    for wheel, path in zip(wheels, paths, strict=True):
        require_allowed(wheel, path, host.cancel)
    return paths


def download_files(host: Host, files: Sequence[Download], sources: Sources, on_progress: OnProgress) -> list[Path]:
    """Return the files' paths in the cache. Whatever stops it leaves what has arrived for the next try."""
    paths = [cached_path(host, file) for file in files]
    events: queue.Queue[Text | Future[Text]] = queue.Queue()
    stop, meter = Cancel(), SpeedMeter(time.monotonic())
    distinct = dict(zip(paths, files, strict=True))
    transfers = [Transfer(host, sources, file, path, stop, events.put) for path, file in distinct.items()]
    largest_first = sorted(transfers, key=lambda transfer: transfer.size or 0)[::-1]
    try:
        with started([transfer.run for transfer in largest_first], _PARALLEL) as futures:
            for future in futures:
                future.add_done_callback(events.put)
            remaining = len(futures)
            while remaining:
                host.cancel.check()
                note = None
                with contextlib.suppress(queue.Empty):
                    note = events.get(timeout=_REPORT_EVERY)
                if isinstance(note, Future):
                    note, remaining = note.result(), remaining - 1
                on_progress(_progress(transfers, meter, note))
    finally:
        stop.set()
        for transfer in transfers:
            transfer.close()
    return paths


def _progress(transfers: Sequence[Transfer], meter: SpeedMeter, note: Text | None) -> Progress:
    sizes = [transfer.size for transfer in transfers if transfer.size is not None]
    total = sum(sizes) if len(sizes) == len(transfers) else None
    done = sum(transfer.done for transfer in transfers)
    online = [transfer for transfer in transfers if transfer.online]
    meter.record(time.monotonic(), sum(transfer.fetched for transfer in transfers), online=bool(online))
    is_slow = meter.is_slow(None if total is None else total - done)
    held_up = [transfer for transfer in online if is_slow or transfer.struggling]
    worst = max(held_up, key=lambda transfer: (transfer.size or 0) - transfer.done, default=None)
    return Progress("download", done, total, meter.speed or None, note, worst.file.origin if worst else None)
