"""Takes a repair back, finished or not, unless that would lose something done since."""

import os
from pathlib import Path

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import project_files
from gpuenv_gui.install.journals import WORK_FOLDERS, Journals, work_folder
from gpuenv_gui.install.ownership import Ownership
from gpuenv_gui.install.preflight import require_unused, require_writable
from gpuenv_gui.install.reverted import installed_versions, lost_changes, with_reinstalled_files
from gpuenv_gui.install.transaction import (
    aside_folder,
    awaiting_removal,
    commit,
    discard_stage,
    files_to_remove,
    is_as_added,
    is_untouched,
    reverse,
    stage_folder,
)
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.hook import HOOK_PREFIX
from gpuenv_gui.model.journal import Journal, State
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.requirements import demands
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.probe.environment import probe_packages


def last_repair(host: Host, environment: Environment) -> Journal | None:
    """Return the repair that `undo` would take back."""
    journals = Journals(host, environment).all()
    found = next(filter(is_in_place, reversed(journals)), None)
    known = {journal.id for journal in journals}
    works = children(Path(environment.prefix, WORK_FOLDERS))
    strays = [work for work in works if work.name not in known and any(map(os.path.isdir, children(work)))]
    if strays and not found:
        text = msg(
            "The repair kept in {path} has no journal here: undo it from the account, the GPUENV_HOME and the "
            "folder that it was made with.",
            path=strays[-1],
        )
        raise Failure(text)
    return found


def undo(host: Host, environment: Environment, only: str | None = None, *, env_only: bool = False) -> Journal | None:
    """Take back the latest repair, and return its journal. `only` is the id of the one that the user agreed to.

    With `env_only`, the project's files stay as they are.
    """
    journals = Journals(host, environment)
    if not os.path.isdir(os.path.join(environment.prefix, WORK_FOLDERS)) and not last_repair(host, environment):
        return None
    with journals.locked():
        journal = last_repair(host, environment)
        if journal is not None:
            if only not in (None, journal.id):
                raise Failure(msg("The latest repair is now another one, so nothing was changed: look again."))
            environment = probed_again(host, environment)
            revised = with_reinstalled_files(journal, environment)
            if env_only and journal.project_files:
                revised = replace(revised, project_folder=None)
            shared = _require_undoable(host, environment, revised, env_only)
            journal = _reverse_revised(journals, journal, revised, shared)
        journals.sweep()
        return journal


def require_undoable(host: Host, environment: Environment, journal: Journal, *, env_only: bool = False) -> None:
    _require_undoable(host, environment, with_reinstalled_files(journal, environment), env_only)


def _require_undoable(host: Host, environment: Environment, journal: Journal, env_only: bool) -> set[Path]:
    """Raise if it can't be undone, or return the files that must stay because later packages share them."""
    shared = _shared_since(journal, environment)
    if objection := _objection(journal, environment, shared):
        raise Failure(
            paragraph([objection, *_fix_hint(journal, environment), *_hook_removal_hint(journal, environment)])
        )
    # An interrupted repair has to be cleared up in any case, and leaves an edited file as it is.
    if not (env_only or journal.unfinished) and (objection := project_files.objection(journal)):
        words = ["gpuenv", "undo", "--env-only", "--python", environment.python]
        hint = msg(
            "To take back the rest, and leave the project's files as they are now: {command}",
            command=command_line(words, environment.on_windows),
        )
        raise Failure(paragraph([objection, hint]))
    _require_reversible(host, journal, shared)
    return shared


def _reverse_revised(journals: Journals, journal: Journal, revised: Journal, shared: set[Path]) -> Journal:
    if revised != journal:
        journals.save(revised)  # so that an undo which is interrupted goes on in the same way
    reverse(journals, revised, shared)
    return revised


def recover(host: Host, environment: Environment) -> list[State]:
    """Reverse whatever a kill or a power cut interrupted, and return the state that each such repair ends in."""
    journals = Journals(host, environment)
    ends: list[State] = []
    with journals.locked():
        environment = probed_again(host, environment)
        for journal in journals.unfinished():
            revised = with_reinstalled_files(journal, environment)
            shared = _shared_since(revised, environment)
            _require_inside(journal)
            if not _objection(revised, environment, shared):
                _require_reversible(host, revised, shared)
                _reverse_revised(journals, journal, revised, shared)
                ends.append("undone")
            elif _can_be_finished(journal, shared):  # a package installed since then needs it
                ends.append(journals.mark(commit(journals, journal), "done").state)
            else:  # something has installed over it; that stays, and so do the files that were set aside
                discard_stage(journal)
                ends.append(journals.mark(journal, "abandoned").state)
        journals.sweep()
    return ends


def is_in_place(journal: Journal) -> bool:
    if journal.state in ("undone", "abandoned"):
        return False
    return os.path.isdir(work_folder(journal)) or (
        journal.state == "done" and any(is_untouched(journal, added) for added in journal.added)
    )


def probed_again(host: Host, environment: Environment) -> Environment:
    """Probe again, as a window may have been open for days. A Python that no longer starts is no obstacle."""
    now = probe_packages(host, environment.python)
    return environment if now.not_checked else now


def _require_inside(journal: Journal) -> None:
    """Raise if a link leads the journal's paths out of the environment, as one in a downloaded folder could."""
    prefix = Path(journal.prefix)
    parents = {os.path.dirname(name) for name in journal.paths} | {folder.path for folder in journal.removed_folders}
    tops = (prefix, aside_folder(journal), stage_folder(journal))
    for folder in (work_folder(journal), *(top / parent for top in tops for parent in sorted(parents))):
        if not Path(os.path.realpath(folder)).is_relative_to(prefix):
            raise Failure(
                msg("{path} is outside the environment or on another disk, so nothing was changed.", path=folder)
            )


def _require_reversible(host: Host, journal: Journal, shared: set[Path]) -> None:
    prefix = Path(journal.prefix)
    _require_inside(journal)
    require_writable(*project_files.folders_to_change(journal))
    require_writable(prefix, work_folder(journal), *{(prefix / name).parent for name in journal.paths})
    # On Windows a folder is in use while it is a terminal's working folder.
    require_unused(host, [*files_to_remove(journal, shared), *(prefix / name for name in journal.created_folders)])


def _can_be_finished(journal: Journal, shared: set[Path]) -> bool:
    prefix, stage, aside = Path(journal.prefix), stage_folder(journal), aside_folder(journal)
    return (
        journal.state == "committing"
        and not _changed_since(journal, shared)
        and not project_files.in_the_way(journal)
        and all(os.path.lexists(stage / added.path) or is_untouched(journal, added) for added in journal.added)
        and all(os.path.lexists(aside / name) or os.path.lexists(prefix / name) for name in journal.set_aside)
    )


def _objection(journal: Journal, environment: Environment, shared: set[Path]) -> Text | None:
    return backup_lost(journal) or _changed_since(journal, shared) or _needed_since(journal, environment)


def _fix_hint(journal: Journal, environment: Environment) -> list[Text]:
    if not lost_changes(journal, environment, installed_versions(environment)):
        return []
    command = command_line(["gpuenv", "fix", "--python", environment.python], environment.on_windows)
    return [
        msg(
            "Another tool has changed the repair's packages. To repair the environment as it is now: {command}",
            command=command,
        )
    ]


def _hook_removal_hint(journal: Journal, environment: Environment) -> list[Text]:
    if not (environment.hooks or environment.idle_hooks):
        return []
    if not any(f"/{HOOK_PREFIX}" in added.path for added in journal.added):
        return []
    words = ["gpuenv", "fix", "--remove-hook", "--python", environment.python]
    command = command_line(words, environment.on_windows)
    return [msg("To remove only its start-up hook: {command}", command=command)]


def _package_names(journal: Journal) -> set[str]:
    return {requirement.partition("==")[0] for requirement in journal.packages}


def _shared_since(journal: Journal, environment: Environment) -> set[Path]:
    owners, changed = Ownership(environment).pip, journal.versions_after
    as_before = (
        item.name for item in environment.distributions if journal.installed_before.get(item.name) == item.version
    )
    ours = _package_names(journal) | changed.keys() & as_before
    added = {Path(journal.prefix, added.path) for added in journal.added}
    paths = added - {Path(journal.prefix, name) for name in journal.set_aside}
    return {path for path in paths if owners.get(path, set()) - ours}


def _changed_since(journal: Journal, shared: set[Path]) -> Text | None:
    prefix, added = Path(journal.prefix), {Path(added.path) for added in journal.added}
    # Python writes bytecode again by itself.
    edited = [
        added.path
        for added in awaiting_removal(journal)
        if prefix / added.path not in shared and not added.path.endswith(".pyc") and not is_as_added(journal, added)
    ]
    vacated = [name for name in journal.set_aside if Path(name) not in added and not name.endswith(".pyc")]
    refilled = [
        name for name in vacated if os.path.lexists(aside_folder(journal) / name) and os.path.lexists(prefix / name)
    ]
    if not (changed := edited + refilled):
        return None
    path = prefix / changed[0]
    return msg("{path} has changed since the repair, and undoing would lose that, so nothing was changed.", path=path)


def _needed_since(journal: Journal, environment: Environment) -> Text | None:
    now = {(package.name, package.version) for package in environment.distributions}
    newcomers = {name for name, _ in now - journal.installed_before.items()} - _package_names(journal)
    required = demands(environment)
    for package in sorted(_package_names(journal)):
        before = journal.installed_before.get(package)
        for demand in required.get(package, ()):
            if demand.by in newcomers and not (before and SpecifierSet(demand.specifier).contains(before)):
                return msg(
                    "{other}, installed since the repair, needs {package}, so nothing was changed.",
                    other=demand.by,
                    package=package,
                )
    return None


def backup_lost(journal: Journal) -> Text | None:
    aside = aside_folder(journal)
    if journal.state == "done" and not all(os.path.lexists(aside / name) for name in journal.set_aside):
        return msg("The earlier files are no longer in {path}, so the repair can't be undone.", path=aside)
    if journal.state == "done" and not project_files.has_backup(journal):
        folder = project_files.backup_folder(journal)
        return msg("The earlier files are no longer in {path}, so the repair can't be undone.", path=folder)
    return None
