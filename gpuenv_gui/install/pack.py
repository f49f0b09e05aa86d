"""Fills a folder with the wheels that another computer needs."""

import hashlib
import os
from pathlib import Path

from gpuenv_gui.download.downloader import bytes_to_fetch, download
from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.files import CHUNK, rename, sha256_of
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import pack_files
from gpuenv_gui.install.preflight import require_space
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.pack import CONTENTS, PackContents, PackedFile, PackPlan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import short


def fill(host: Host, plan: PackPlan, folder: Path, on_progress: OnProgress) -> None:
    """Files that are there already stay, so a pack can be finished later, or serve several frameworks."""
    earlier = _earlier_files(plan, folder)
    _require_space(host, plan, folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths = download(host, plan.wheels, sources_for(host, "", plan.options), on_progress)
    total, done = sum(path.stat().st_size for path in paths), 0
    files = {each.name: each for each in earlier if os.path.isfile(folder / each.name)}
    for path in paths:
        on_progress(Progress("copy", done, total))
        files[path.name] = _copy(host, path, folder / path.name)
        done += files[path.name].size
    pack_files.write(folder / CONTENTS, PackContents(plan.request.target, tuple(files.values())))


def _earlier_files(plan: PackPlan, folder: Path) -> tuple[PackedFile, ...]:
    contents = pack_files.read(folder / CONTENTS, PackContents)
    if contents is None:
        return ()
    targets = (contents.target, plan.request.target)
    if len({(each.system, each.processor, short(each.python_version)) for each in targets}) > 1:
        text = msg("{path} holds a pack for {target}: choose another folder.", path=folder, target=targets[0].title)
        raise BadInput(text)
    return contents.files


def _require_space(host: Host, plan: PackPlan, folder: Path) -> None:
    downloads = sum(bytes_to_fetch(host, wheel) for wheel in plan.wheels)
    copies = sum(wheel.size or 0 for wheel in plan.wheels if not (folder / wheel.filename).exists())
    require_space([(host.download_folder, downloads), (folder, copies)])


def _copy(host: Host, source: Path, target: Path) -> PackedFile:
    """Flushed, because the folder is often on a stick that is about to be pulled out."""
    size = source.stat().st_size
    if target.is_file() and (sha256 := sha256_of(target, host.cancel)) == sha256_of(source, host.cancel):
        return PackedFile(target.name, sha256, size)
    unfinished, digest = target.with_suffix(".part"), hashlib.sha256()
    try:
        with open(source, "rb") as reading, open(unfinished, "wb") as writing:
            while chunk := reading.read(CHUNK):
                host.cancel.check()
                digest.update(chunk)
                writing.write(chunk)
            writing.flush()
            os.fsync(writing.fileno())
        rename(unfinished, target)
    finally:
        unfinished.unlink(missing_ok=True)
    return PackedFile(target.name, digest.hexdigest(), size)
