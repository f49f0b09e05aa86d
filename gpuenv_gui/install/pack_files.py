"""The two files that describe an offline pack, beside its wheels."""

import os
from pathlib import Path
from typing import TypeVar

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import rename, sha256_of
from gpuenv_gui.host.system import read_text
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.pack import CONTENTS, PackContents
from gpuenv_gui.model.record import Record, UnreadableRecord, decode, encode
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, size_text
from gpuenv_gui.model.versions import short

R = TypeVar("R", bound=Record)
_LARGEST = 20_000_000


def read(path: Path, kind: type[R]) -> R | None:
    if not os.path.isfile(path):
        return None
    if path.stat().st_size > _LARGEST:
        raise BadInput(msg("{path} is larger than {size}, so it is no pack's.", path=path, size=size_text(_LARGEST)))
    try:
        return decode((read_text(path) or "").encode(errors="replace"), kind)
    except UnreadableRecord:
        raise unreadable(path) from None


def unreadable(path: Path) -> BadInput:
    return BadInput(msg("{path} is damaged, or from a newer release of this program: make it again.", path=path))


def write(path: Path, record: Record) -> None:
    unfinished = path.with_suffix(".part")
    with open(unfinished, "wb") as file:
        file.write(encode(record))
        file.flush()
        os.fsync(file.fileno())
    rename(unfinished, path)


def packs_among(sources: Sources) -> dict[Path, PackContents]:
    folders = (Path(os.path.abspath(path)) for path in map(local_path, sources.find_links) if path)
    return {folder: contents for folder in folders if (contents := read(folder / CONTENTS, PackContents))}


def require_whole(folder: Path, contents: PackContents, cancel: Cancel) -> None:
    for file in contents.files:
        path = folder / os.path.basename(file.name)
        if not os.path.isfile(path) or path.stat().st_size != file.size:
            raise Failure(msg("{path} is missing or cut short, so nothing was changed: copy it again.", path=path))
        if sha256_of(path, cancel) != file.sha256:
            raise Failure(msg("{path} does not match its checksum, so nothing was changed: copy it again.", path=path))


def require_same_python(folder: Path, contents: PackContents, environment: Environment, target: Target | None) -> None:
    here = target or Target("windows" if environment.on_windows else "linux", environment.python_version or "")
    made_for = contents.target
    if (here.system, short(here.python_version)) != (made_for.system, short(made_for.python_version)):
        text = msg(
            "The pack in {path} is for {made_for}, and this is {here}, so nothing was changed.",
            path=folder,
            made_for=made_for.title,
            here=here.title,
        )
        raise Failure(text)
