"""Keeps the part of a file that has arrived so far. It outlives the program, and one process at a time adds to it."""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock

from gpuenv_gui.download.hashes import read_chunks
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.files import rename
from gpuenv_gui.model.record import Record, UnreadableRecord, decode, encode


class Resumption(Record, frozen=True):
    """This lets a server tell whether its file is still the one that the part came from."""

    address: str  # the SHA-256 of the URL, which may hold a token
    validator: str  # for If-Range


def part_of(path: Path) -> Path:
    return path.with_name("part")


class PartialFile:
    """Once `stop` is set, another thread may `close` it, even while its own is stuck on the network."""

    def __init__(self, path: Path, stop: Cancel) -> None:
        self.path = part_of(path)
        self.size = 0
        self._finished, self._note = path, path.with_name("part.json")
        self._stop = stop
        self._digest = hashlib.sha256()
        self._file: BinaryIO | None = None
        self._lock: filelock.BaseFileLock | None = None
        self._guard = threading.Lock()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def claim(self) -> bool:
        """Take the file's lock, or return False while another process has it."""
        with self._changing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = filelock.FileLock(self.path.with_name("lock"), thread_local=False)
            try:
                self._lock.acquire(blocking=False)
            except filelock.Timeout:
                return False
            return True

    def load(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            for chunk in read_chunks(self.path, self._stop):
                self._digest.update(chunk)
                self.size += len(chunk)

    def validator_for(self, url: str) -> str | None:
        with contextlib.suppress(OSError, UnreadableRecord):
            saved = decode(self._note.read_bytes(), Resumption)
            if saved.address == _key(url) and saved.validator.isascii() and saved.validator.isprintable():
                return saved.validator
        return None

    def remember(self, url: str, validator: str) -> None:
        with self._changing():
            self._note.write_bytes(encode(Resumption(_key(url), validator)))

    def add(self, chunk: bytes) -> None:
        with self._changing():
            self._file = self._file or open(self.path, "ab")  # noqa: SIM115 - closed by `close`
            try:
                self._file.write(chunk)
                self._file.flush()
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self.path.parent)) from error
        self._digest.update(chunk)
        self.size += len(chunk)

    def discard(self) -> None:
        with self._changing():
            self._close_file()
            self.path.unlink(missing_ok=True)
            self._note.unlink(missing_ok=True)
        self.size, self._digest = 0, hashlib.sha256()

    def finish(self) -> None:
        with self._changing():
            self._close_file()
            self.path.touch()
            rename(self.path, self._finished)
            self._note.unlink(missing_ok=True)

    def close(self) -> None:
        with self._guard:
            self._close_file()
            if self._lock:
                self._lock.release()

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._guard:
            self._stop.check()
            yield

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file:
            with contextlib.suppress(OSError):  # `add` has reported a full disk
                file.close()


def _key(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()
