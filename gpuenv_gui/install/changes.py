"""Compares the staged files with the environment, and writes down every rename before one is made."""

import base64
import filecmp
import os
import re
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.durable import flush, in_parallel
from gpuenv_gui.host.files import entry_sha256, files_under, is_file_or_link, nearest_existing
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import project_files
from gpuenv_gui.install.ownership import Ownership
from gpuenv_gui.install.preflight import require_writable
from gpuenv_gui.install.stage import files_of_old_hooks, folder_for, staged_site
from gpuenv_gui.install.transaction import compiled_from, stage_folder
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.journal import AddedFile, Journal, RemovedFolder
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.packages import has_size, package_records

_LARGE_FILE = re.compile(r"^([\w./+-]+),sha256=([\w-]{43}),(\d{7,12})\r?$", re.ASCII | re.MULTILINE)


def work_out_changes(host: Host, plan: Plan, journal: Journal) -> Journal:
    prefix, stage = Path(journal.prefix), stage_folder(journal)
    owners = Ownership(plan.environment)
    replaced = plan.changed_packages
    leaving = owners.only_of(replaced) | files_of_old_hooks(plan, owners)
    arriving: dict[Path, Path] = {}
    for staged in files_under(stage):
        target = owners.real(prefix / staged.relative_to(stage))
        if os.path.lexists(target) and target not in leaving:
            if _have_same_content(staged, target):
                continue  # such as nvidia/__init__.py, which every CUDA wheel holds
            if others := owners.pip.get(target):
                owner = {"path": target, "package": ", ".join(sorted(others - replaced or others))}
                raise Failure(msg("The repair would overwrite {path} of {package}, so nothing was changed.", **owner))
            if not is_file_or_link(target):
                raise Failure(msg("The folder {path} is where a file must go, so nothing was changed.", path=target))
            leaving.add(target)
        arriving[target] = staged
    leaving |= {compiled for path in leaving for compiled in compiled_from(path)}
    require_paths_changeable(host, plan, [*leaving, *arriving], owners)
    recorded: dict[Path, str] = {}
    for folder in set(map(folder_for, plan.wheels)):
        recorded |= _recorded_checksums(staged_site(plan, stage) / folder)
    checksums = {target.relative_to(prefix).as_posix(): recorded.get(staged) for target, staged in arriving.items()}
    for target, staged in arriving.items():
        # The stage must mirror the environment, links resolved, for the journal's one path to name both.
        if (mirrored := stage / target.relative_to(prefix)) != staged:
            mirrored.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(mirrored)
    # A package's record leaves first and arrives last, so that pip never lists one whose files are not all there.
    names = _relative(sorted(arriving, key=lambda path: (_is_metadata(path), path)), prefix)
    return replace(
        project_files.stage(plan, journal),
        packages=tuple(wheel.requirement for wheel in plan.installed_wheels),
        private_packages=tuple(wheel.requirement for wheel in plan.private_wheels),
        set_aside=_relative(sorted(leaving, key=lambda path: (not _is_metadata(path), path)), prefix),
        added=tuple(in_parallel(lambda name: _flush_and_describe(stage, name, checksums[name], host.cancel), names)),
        created_folders=_relative(sorted(folder for folder in _folders_of(arriving) if not folder.is_dir()), prefix),
        removed_folders=tuple(
            RemovedFolder(folder.relative_to(prefix).as_posix(), stat.S_IMODE(folder.stat().st_mode))
            for folder in _emptied(leaving, arriving, prefix)
        ),
    )


def require_paths_changeable(host: Host, plan: Plan, paths: Collection[Path], owners: Ownership) -> None:
    """Raise unless the paths are no manager's, lie on the environment's own disk, and can be written."""
    prefix = Path(os.path.realpath(plan.environment.prefix))
    for manager, owned in owners.managed.items():
        if touched := {path: owned[path] for path in paths if path in owned}:
            manager.check_files(host, plan.environment, touched)
    for folder in set(map(nearest_existing, {path.parent for path in paths})):
        if not folder.is_relative_to(prefix) or folder.stat().st_dev != prefix.stat().st_dev:
            raise Failure(
                msg("{path} is outside the environment or on another disk, so nothing was changed.", path=folder)
            )
        require_writable(folder)


def _emptied(leaving: set[Path], arriving: Iterable[Path], prefix: Path) -> list[Path]:
    """Return the folders that the change leaves empty, deepest first."""
    candidates = {folder for folder in _folders_of(leaving) if folder.is_relative_to(prefix)} - _folders_of(arriving)
    emptied: set[Path] = set()
    for folder in sorted(candidates, reverse=True):
        if all(entry in leaving or entry in emptied for entry in folder.iterdir()):
            emptied.add(folder)
    return sorted(emptied, reverse=True)


def _folders_of(paths: Iterable[Path]) -> set[Path]:
    return {folder for parent in {path.parent for path in paths} for folder in (parent, *parent.parents)}


def _recorded_checksums(site: Path) -> dict[Path, str]:
    """Return the SHA-256 that the wheels' RECORDs give for large files, to avoid reading gigabytes again.

    A wrong one loses nothing: it is consulted only once a file's time has changed, and would then refuse an undo.
    """
    checksums = {}
    for info in package_records(site):
        for name, encoded, size in _LARGE_FILE.findall(read_text(info / "RECORD") or ""):
            if has_size(str(site / name), int(size)):
                checksums[site / name] = base64.urlsafe_b64decode(f"{encoded}=").hex()
    return checksums


def _flush_and_describe(stage: Path, name: str, sha256: str | None, cancel: Cancel) -> AddedFile:
    """Flush and hash a staged file. Several run at once, so that the disk and the processor both work."""
    cancel.check()
    flush(stage / name)
    facts = (stage / name).lstat()
    return AddedFile(name, facts.st_size, facts.st_mtime_ns, sha256 or entry_sha256(stage / name, cancel))


def _relative(paths: Iterable[Path], prefix: Path) -> tuple[str, ...]:
    return tuple(path.relative_to(prefix).as_posix() for path in paths)


def _is_metadata(path: Path) -> bool:
    """Return whether the file makes Python or pip take a package for installed."""
    return path.suffix == ".pth" or any(part.endswith(".dist-info") for part in path.parts)


def _have_same_content(staged: Path, target: Path) -> bool:
    if staged.is_symlink():
        return target.is_symlink() and os.readlink(target) == os.readlink(staged)
    return target.is_file() and filecmp.cmp(staged, target, shallow=False)
