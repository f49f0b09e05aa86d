"""Fills and checks an offline pack: a folder of wheels, with two files that describe them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from gpuenv_gui.download.downloader import bytes_to_fetch, download
from gpuenv_gui.download.hashes import read_chunks
from gpuenv_gui.download.indexes import Sources, sources_for
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import rename, sha256_of
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.preflight import require_space
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.pack import CONTENTS, PackContents, PackedFile, PackPlan
from gpuenv_gui.model.progress import OnProgress, Progress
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
    _write_whole(path, [encode(record)])


def packs_among(sources: Sources) -> dict[Path, PackContents]:
    folders = (Path(os.path.abspath(path)) for path in map(local_path, sources.find_links) if path)
    return {folder: contents for folder in folders if (contents := read(folder / CONTENTS, PackContents))}


def require_intact(folder: Path, contents: PackContents, cancel: Cancel) -> None:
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


def fill(host: Host, plan: PackPlan, folder: Path, on_progress: OnProgress) -> None:
    """Download the wheels into the folder. Files already there stay, so a pack can be finished or added to later."""
    target = plan.request.target
    earlier = read(folder / CONTENTS, PackContents) or PackContents(target, ())
    if len({(one.system, one.processor, short(one.python_version)) for one in (earlier.target, target)}) > 1:
        text = msg("{path} holds a pack for {target}: choose another folder.", path=folder, target=earlier.target.title)
        raise BadInput(text)
    downloads = sum(bytes_to_fetch(host, wheel) for wheel in plan.wheels)
    copies = sum(wheel.size or 0 for wheel in plan.wheels if not (folder / wheel.filename).exists())
    require_space([(host.download_folder, downloads), (folder, copies)])
    folder.mkdir(parents=True, exist_ok=True)
    paths = download(host, plan.wheels, sources_for(host, "", plan.options), on_progress)
    total, done = sum(path.stat().st_size for path in paths), 0
    files = {file.name: file for file in earlier.files if os.path.isfile(folder / file.name)}
    for path in paths:
        on_progress(Progress("copy", done, total))
        file, copy = PackedFile(path.name, sha256_of(path, host.cancel), path.stat().st_size), folder / path.name
        if not copy.is_file() or sha256_of(copy, host.cancel) != file.sha256:
            _write_whole(copy, read_chunks(path, host.cancel))
        files[file.name] = file
        done += file.size
    write(folder / CONTENTS, PackContents(target, tuple(files.values())))


def _write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Write and flush the file, because the folder is often on a stick that is about to be pulled out."""
    unfinished = path.with_suffix(".part")
    try:
        with open(unfinished, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        rename(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)
