"""Builds the clone in a hidden folder, and gives it its name by one rename once it is whole and has been checked."""

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from gpuenv_gui.download.downloader import download_files
from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.host import durable
from gpuenv_gui.host.files import files_under, nearest_existing, remove_if_empty, remove_tree, rename
from gpuenv_gui.host.folder_lock import try_lock
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.copying import Relocation, entries, link_or_copy
from gpuenv_gui.install.conda.program import SECONDS_TO_LINK, link_packages, run_conda
from gpuenv_gui.install.conda.records import META, Records, channel_of, name_in, record_files
from gpuenv_gui.install.preflight import require_space, require_writable
from gpuenv_gui.install.setup.conda_install import set_listed
from gpuenv_gui.install.setup.folder import folder_named
from gpuenv_gui.model.conda import CondaClone, CondaPackage
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import BadInput, DownloadFailure, Failure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.packages import recorded_files
from gpuenv_gui.probe.terminal import with_terminal_variables

WORK = ".gpuenv-clone"


def clone_folder(host: Host, prefix: Path, named: str | None) -> Path:
    """Return a free folder for the clone. A bare name, like the default one, lies where conda finds it by that."""
    is_base = any(os.path.isdir(prefix / name) for name in ("condabin", "envs", "pkgs"))
    parent = prefix / "envs" if is_base else prefix.parent
    try:
        require_writable(parent)
    except Failure:
        parent = host.home / ".conda/envs"
    if named is None:
        stem = "base" if is_base else re.sub(r"-gpu(-\d+)?$", "", prefix.name)
        folders = (parent / (f"{stem}-gpu" if number == 1 else f"{stem}-gpu-{number}") for number in count(1))
        return next(folder for folder in folders if not os.path.lexists(folder))
    is_bare = named.strip(". ") and not named.startswith("~") and Path(named).name == named
    folder = folder_named(str(parent / named) if is_bare else named)
    real, original = Path(os.path.realpath(folder)), Path(os.path.realpath(prefix))
    if real.is_relative_to(original) and not (is_base and real.parent == original / "envs"):
        raise BadInput(msg("The clone can't lie inside the environment itself: name another folder."))
    _require_free(folder)
    return folder


def as_download(package: CondaPackage) -> Download:
    url = package.url or ""
    title = f"{package.name} {package.version}"
    return Download(url, package.fn or url.rpartition("/")[2], package.sha256, package.size, "conda", title)


def make_clone(
    host: Host,
    environment: Environment,
    clone: CondaClone,
    options: IndexOptions,
    on_progress: OnProgress,
    verify: Callable[[Path], None],
) -> None:
    """Make the clone if `verify` accepts its draft. If this raises, nothing is left but the downloads."""
    records, folder = Records(environment), Path(clone.folder)
    _require_as_planned(records.prefix, clone)
    _require_free(folder)
    require_space([(folder, clone.disk_bytes), (host.download_folder, clone.download_bytes or 0)])
    with _work_folder(folder.parent) as work:
        draft, cache = work / "env", work / "pkgs"
        cache.mkdir()
        unreached = _download(host, clone, options, cache, on_progress)
        on_progress(Progress("create", note=msg("Copying {path}", path=records.prefix)))
        copy = Relocation(records.prefix, draft, _conda_files(records))
        copy.copy(_left_out(records, clone), host.cancel)
        _require_as_planned(records.prefix, clone)
        for script in copy.unchanged:
            note = msg(
                "{script} still starts the original's Python: reinstall its package in the clone.", script=script
            )
            on_progress(Progress("create", note=note))
        _link(host, clone, options, draft, cache, unreached, on_progress)
        _write_history(draft, records, clone)
        verify(draft)
        on_progress(Progress("commit"))
        Relocation(draft, folder, _conda_files(Records(replace(environment, prefix=str(draft))))).prepare_move(
            host.cancel
        )
        durable.in_parallel(durable.flush, [draft, *(Path(entry.path) for _, entry in entries(draft))])
        host.cancel.check()
        _require_free(folder)
        remove_if_empty(folder)
        rename(draft, folder)
        durable.flush(folder.parent)
        set_listed(host, folder, True)


@contextlib.contextmanager
def _work_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder that conda does not list. What a killed run has left in it is cleared away."""
    work = parent / WORK
    made = [path for path in (parent, *parent.parents) if not os.path.lexists(path)]
    work.mkdir(parents=True, exist_ok=True)
    with try_lock(work) as free:
        if not free:
            raise Failure(msg("Another clone is being made in {path}: wait for it to finish.", path=parent))
        try:
            for leftover in children(work):
                (remove_tree if leftover.is_dir() else os.unlink)(leftover)
            yield work
        finally:
            with contextlib.suppress(OSError):
                remove_tree(work)
                for path in made:
                    remove_if_empty(path)


def _require_free(folder: Path) -> None:
    if os.path.islink(folder) or not os.path.isdir(nearest_existing(folder)) or children(folder):
        raise BadInput(msg("{path} can't hold the clone: name a folder that is new or empty.", path=folder))
    require_writable(folder.parent)


def _require_as_planned(prefix: Path, clone: CondaClone) -> None:
    if tuple(path.stem for path in record_files(prefix)) != clone.records:
        raise Failure(msg("conda has changed {path} since the plan was made, so nothing was changed.", path=prefix))


def _conda_files(records: Records) -> set[str]:
    return {file for files in records.files.values() for file in files}


def _left_out(records: Records, clone: CondaClone) -> set[str]:
    """Return the files of the packages that go, and of pip's copies of those that come."""
    going = {change.name for change in clone.changes if change.before}
    files = {file for name in going for file in (*records.files[name], f"{META}/{records.paths[name].name}")}
    for change in clone.changes:
        names = {canonicalize_name(change.name), *records.infos.get(change.name, {}).values()}
        for copy in filter(None, map(records.environment.distribution, names if change.pip_version else ())):
            info = Path(copy.site, copy.info)
            paths = (Path(os.path.normpath(path)) for path, _ in recorded_files(info))
            inside = (path for path in (*paths, *files_under(info)) if path.is_relative_to(records.prefix))
            files |= {path.relative_to(records.prefix).as_posix() for path in inside}
    shared = {file for name in records.files.keys() - going for file in records.files[name]}
    return (files - shared) | {f"{META}/frozen"}


def _download(
    host: Host, clone: CondaClone, options: IndexOptions, cache: Path, on_progress: OnProgress
) -> DownloadFailure | None:
    """Put the new packages into the cache. Return a failure, since conda may have a token or proxy that we lack."""
    files = [as_download(package) for package in clone.to_download]
    try:
        paths = download_files(host, files, connection_for(host, options), on_progress)
    except DownloadFailure as failure:
        return failure
    for path in paths:
        link_or_copy(path, cache / path.name)
    return None


def _link(
    host: Host,
    clone: CondaClone,
    options: IndexOptions,
    draft: Path,
    cache: Path,
    unreached: DownloadFailure | None,
    on_progress: OnProgress,
) -> None:
    if not clone.new_packages:
        return
    on_progress(Progress("stage"))
    words = link_packages(cache, [(package.url or "", package.md5) for package in clone.new_packages])
    # None is asked, but a plug-in of conda's stops at any configured channel whose terms have not been accepted.
    words += ["--override-channels", "--channel", channel_of(clone.new_packages[0]) or "conda-forge"]
    words += ["--offline"] if options.offline else []
    variables = {
        # What is unpacked goes into the first, since a kill must not damage the user's own cache.
        "CONDA_PKGS_DIRS": ",".join([str(cache), *clone.caches]),
        "CONDA_REGISTER_ENVS": "false",
        "MAMBA_REGISTER_ENVS": "false",
        "CONDA_SHORTCUTS": "false",
        "MAMBA_SHORTCUTS": "false",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [clone.program, "install", "--json", "--yes", "--no-pin", "--prefix", str(draft), *words]
    # Where mamba sees pip, it starts the clone's Python, which may be among the packages that are yet to come.
    hidden = {path: cache.with_name(path.name) for path in record_files(draft) if path.stem.rsplit("-", 2)[0] == "pip"}
    for path, aside in hidden.items():
        rename(path, aside)
    try:
        sources = connection_for(host, options)
        answer = run_conda(with_terminal_variables(host), sources, command, SECONDS_TO_LINK, variables)
    finally:
        set_listed(host, draft, False)
    for path, aside in hidden.items():
        rename(aside, path)
    linked = {path.stem for path in record_files(draft)}
    if not (answer.outcome.ok and linked.issuperset(package.record for package in clone.new_packages)):
        text = msg("conda's packages could not be installed ({cause}), so nothing was changed.", cause=answer.cause)
        raise unreached or Failure(text)


def _write_history(draft: Path, records: Records, clone: CondaClone) -> None:
    """Record the change as the request that it was: conda would hold later solves to the exact files, or to the CPU."""
    changed = {change.name for change in clone.changes} & records.requested
    removed = clone.removed
    lines = [records.history.rstrip("\n"), time.strftime("==> %Y-%m-%d %H:%M:%S <==")]
    lines += [f"-{change.before.record}" for change in clone.changes if change.before]
    lines += [f"+{package.record}" for package in clone.new_packages]
    lines += [
        f"# update specs: {json.dumps([*sorted(changed - {*removed, *map(name_in, clone.specs)}), *clone.specs])}"
    ]
    if removed:
        lines += [lines[1], f"# remove specs: {json.dumps(removed)}"]
    (draft / META / "history").write_text("\n".join([*filter(None, lines), ""]), encoding="utf-8")
