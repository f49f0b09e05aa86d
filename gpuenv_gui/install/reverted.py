"""Tells what a project's sync, or another installer, has taken back of a repair."""

import base64
import csv
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_version

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.host.files import files_under, is_file_or_link, sha256_of
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.install.transaction import aside_folder, is_as_added, is_untouched
from gpuenv_gui.model.journal import AddedFile, Journal
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.probe.hook import hook_package
from gpuenv_gui.probe.packages import has_size, read_distributions

_LARGE = 1 << 20


def installed_versions(environment: Environment) -> dict[str, str | None]:
    """Return the versions in the environment's own folder, even where a copy on PYTHONPATH hides one."""
    return {package.name: package.version for package in read_distributions([environment.site])[0]}


def idle_hooks(journal: Journal, environment: Environment) -> list[str]:
    """Return the packages whose hook the repair wrote, and for which it has stepped aside since."""
    names = (hook.framework for hook in environment.idle_hooks if hook.cause == "changed")
    files = {Path(added.path).name: added for added in journal.added}
    return [name for name in names if (own := files.get(f"{hook_package(name)}.pth")) and is_untouched(journal, own)]


def lost_changes(journal: Journal, environment: Environment, versions: Mapping[str, str | None]) -> list[str]:
    """Return the packages that are no longer as the repair left them, given the `versions` that are installed."""
    lost = []
    for name, version in journal.versions_after.items():
        now = versions.get(name)
        differs = canonicalize_version(now or "") != canonicalize_version(version or "")
        if differs or (now == journal.installed_before.get(name) and _is_old_build(journal, environment, name)):
            lost.append(name)
    return lost


def with_reinstalled_files(journal: Journal, environment: Environment) -> Journal:
    """Count the packages that have been installed again as they were before the repair among its own files.

    Undoing then replaces them with the very files that were set aside, which loses nothing.
    """
    prefix = Path(journal.prefix)
    found: dict[Path, AddedFile] = {}
    for package in _reinstalled(journal, environment):
        for path in _unedited_files(package):
            if path.is_relative_to(prefix):
                name, facts = path.relative_to(prefix), path.lstat()
                found[name] = AddedFile(name.as_posix(), facts.st_size, facts.st_mtime_ns, "")
    if not found:
        return journal
    # A file that the package shares with one that the repair left alone was never set aside, and has to stay.
    known = set(map(Path, (*journal.set_aside, *(added.path for added in journal.added))))
    found = {name: file for name, file in found.items() if name in known or name.parent.suffix == ".dist-info"}
    others = (added for added in journal.added if Path(added.path) not in found)
    return replace(journal, added=(*others, *found.values()))


def _reinstalled(journal: Journal, environment: Environment) -> Iterator[Distribution]:
    """Yield the packages that the repair replaced or removed, and whose same build is back."""
    changed, added = journal.versions_after, {Path(journal.prefix, file.path): file for file in journal.added}
    for package in environment.distributions:
        record = Path(package.site, package.info, "RECORD")
        if package.name not in changed or not record.is_relative_to(journal.prefix):
            continue
        if record in added and is_as_added(journal, added[record]):
            continue
        earlier = _contents(aside_folder(journal) / record.relative_to(journal.prefix))
        if earlier and earlier == _contents(record):
            yield package


def _is_old_build(journal: Journal, environment: Environment, name: str) -> bool:
    """Tell whether the build is back that the repair replaced with another of the same version."""
    package = next((package for package in _reinstalled(journal, environment) if package.name == name), None)
    if package is None:
        return False
    own = {Path(package.site, path) for path in _contents(Path(package.site, package.info, "RECORD"))}
    files = {Path(journal.prefix, added.path): added for added in journal.added}
    return any(
        not has_size(str(path), files[path].size) or (path.suffix == ".py" and not is_as_added(journal, files[path]))
        for path in own & files.keys()
    )


def _checksums(record: Path) -> dict[str, str]:
    try:
        return {row[0]: row[1] for row in csv.reader((read_text(record) or "").splitlines()) if len(row) > 1}
    except csv.Error:
        return {}


def _contents(record: Path) -> dict[str, str]:
    """Return the checksums of the files that are the same whichever tool installs the wheel."""
    return {
        path: checksum
        for path, checksum in _checksums(record).items()
        if checksum and not path.startswith("..") and (".dist-info/" not in path or path.endswith("/METADATA"))
    }


def _unedited_files(package: Distribution) -> Iterator[Path]:
    info = Path(package.site, package.info)
    installed = (info / "RECORD").stat().st_mtime_ns
    for name, checksum in _checksums(info / "RECORD").items():
        path = Path(os.path.normpath(os.path.join(package.site, name)))
        if info in path.parents or not is_file_or_link(path):
            continue
        # Installers write the record last, which saves reading gigabytes.
        is_old_binary = path.lstat().st_size > _LARGE and path.lstat().st_mtime_ns <= installed
        if is_old_binary or not checksum or checksum == _checksum_of(path):
            yield path
    yield from files_under(info)


def _checksum_of(path: Path) -> str:
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(sha256_of(path, Cancel()))).decode().rstrip("=")
