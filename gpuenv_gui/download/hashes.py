"""Holds files to the hashes that the user's requirements and constraints give."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import CHUNK
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.requirement_lines import HashMismatch, RequirementLine


def allowed_file(files: Sequence[Wheel], lines: Sequence[RequirementLine], cancel: Cancel) -> Wheel:
    """Choose the first of a package's files that is not known to break a line, and note the lines on it."""
    mismatches = []
    for file in files:
        own = (line for line in lines if line.hashes and line.name == file.name)
        held = replace(file, hashed_by=tuple(line for line in own if line.only_file in (None, file.filename)))
        try:
            _require_possible(held, cancel)
        except HashMismatch as mismatch:
            mismatches.append(mismatch)
        else:
            return held
    raise mismatches[0]


def require_allowed(file: Wheel, path: Path, cancel: Cancel) -> None:
    """Raise unless the bytes at `path` match a hash of every line."""
    if not file.hashed_by:
        return
    names = {"sha256", *(given.partition(":")[0] for line in file.hashed_by for given in line.hashes)}
    digests = {name: hashlib.new(name, usedforsecurity=False) for name in names}
    for chunk in read_chunks(path, cancel):
        for digest in digests.values():
            digest.update(chunk)
    found = {f"{name}:{digest.hexdigest()}" for name, digest in digests.items()}
    for line in file.hashed_by:
        if found.isdisjoint(line.hashes):
            raise HashMismatch(line, file.filename, digests["sha256"].hexdigest())


def _require_possible(file: Wheel, cancel: Cancel) -> None:
    """Judge a remote file by its index's checksum. Other algorithms have to wait for the download."""
    if path := local_path(file.url):
        require_allowed(file, Path(path), cancel)
        return
    for line in file.hashed_by:
        comparable = all(given.startswith("sha256:") for given in line.hashes)
        if comparable and file.sha256 and f"sha256:{file.sha256.lower()}" not in line.hashes:
            raise HashMismatch(line, file.filename, file.sha256)


def read_chunks(path: Path, cancel: Cancel) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK):
            cancel.check()
            yield chunk
