"""Earlier repairs: listing and undoing them, clearing what they keep, and recovering those that were interrupted."""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.files import bytes_under
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import history as stored
from gpuenv_gui.install import project_files
from gpuenv_gui.install import undo as journal_undo
from gpuenv_gui.install.history import download_folders, repairs_of
from gpuenv_gui.install.journals import Journals, latest_journals
from gpuenv_gui.install.undo import recover
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure
from gpuenv_gui.model.history import History, Repair
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph, size_text
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.scan import named_environment


def history(host: Host, environments: Iterable[Environment] = (), *, everything: bool = False) -> History:
    """List these environments' repairs, and with `everything` also all others that this account has made."""
    chosen = {os.path.realpath(environment.prefix): environment for environment in environments if environment.prefix}
    for journal in latest_journals(host) if everything else ():
        if journal.prefix not in chosen and not disk.dead_folder(journal.prefix):
            chosen[journal.prefix] = environment_of(host, journal)
    repairs: list[Repair] = []
    unreadable = []
    for environment in chosen.values():
        host.cancel.check()
        try:
            with file_errors():
                repairs += repairs_of(host, environment)
        except Failure as failure:
            unreadable.append(failure.text)
    downloads = sum(map(bytes_under, download_folders(host)))
    return History(tuple(repairs), str(host.download_folder), downloads, tuple(unreadable))


def environment_named(host: Host, python: str) -> Environment:
    environment = named_environment(host, python)
    if environment.not_checked:
        raise BadInput(environment.why_not_checked)
    return environment


def environment_of(host: Host, journal: Journal) -> Environment:
    """Return the environment that a repair was made in, which may have been deleted since."""
    environment = probe_packages(host, journal.python)
    if environment.prefix and os.path.realpath(environment.prefix) != journal.prefix:
        environment = Environment(journal.python, not_checked=msg("it now belongs to another environment"))
    return replace(environment, prefix=journal.prefix)


def undo(host: Host, environment: Environment, only: str | None = None, *, env_only: bool = False) -> Journal | None:
    """Take back the latest repair and return it, if there is one. `only` is the id of the one that was shown."""
    with file_errors():
        return journal_undo.undo(host, environment, only, env_only=env_only)


def left_by_undo(host: Host, journal: Journal) -> Text | None:
    """Say where the earlier versions are, if undoing the repair has left the project's files alone."""
    return stored.left_in_project(Journals(host, Environment(journal.python, journal.prefix)), journal)


def clear_backups(host: Host, shown: History) -> None:
    """Delete only the backups that the user has been shown."""
    for journal in (backup.journal for backup in shown.backups):
        with file_errors():
            stored.clear_backups(host, Environment(journal.python, journal.prefix), [journal.id])


def clear_downloads(host: Host) -> None:
    with file_errors():
        stored.clear_downloads(host)


def recover_interrupted(host: Host) -> Text | None:
    """Clear up after each of this account's repairs that a kill or a power cut stopped, and say what was done."""
    notices = []
    for journal in latest_journals(host):
        if disk.dead_folder(journal.prefix):
            continue
        try:
            with file_errors():
                notices += _recovered(host, journal)
        except Cancelled:
            raise
        except Failure as failure:
            names = {"path": journal.prefix, "cause": failure.text}
            notices.append(msg("An interrupted repair of {path} could not be cleared up. {cause}", **names))
    return paragraph(notices) if notices else None


def _recovered(host: Host, latest: Journal) -> list[Text]:
    journals = Journals(host, Environment(latest.python, latest.prefix))
    if journals.is_running():
        return []
    # Not by `latest` alone: it is a copy, which lags, and an undo may have been working on an earlier repair.
    if not journals.unfinished():
        if latest.unfinished and os.path.isdir(latest.prefix):
            with journals.locked():
                journals.sweep()
        return []
    environment = environment_of(host, latest)
    if environment.not_checked:
        raise Failure(environment.why_not_checked)
    outcomes = {
        "undone": msg("A repair of {path} was interrupted. It has now been reversed.", path=latest.prefix),
        "done": msg(
            "A repair of {path} was interrupted. It has now been finished, because a package installed since needs it.",
            path=latest.prefix,
        ),
        "abandoned": msg(
            "A repair of {path} was interrupted. It is left as it is, because something has installed over it.",
            path=latest.prefix,
        ),
    }
    interrupted = journals.unfinished()
    notices = [outcomes[state] for state in recover(host, environment)]
    return [*notices, *filter(None, (left_by_undo(host, journal) for journal in interrupted))]


def date_of(journal: Journal) -> str:
    return f"{datetime.fromisoformat(journal.created).astimezone():%Y-%m-%d %H:%M}"


def changes(journal: Journal) -> Iterator[Text]:
    added = {name: version for name, version in journal.versions_after.items() if version}
    for name, version in added.items():
        if (old := journal.installed_before.get(name)) is None:
            yield msg("Added {name} {version}", name=name, version=version)
        elif old == version:
            yield msg("Reinstalled {name} {version}", name=name, version=version)
        else:
            yield msg("Replaced {name} {old} with {version}", name=name, old=old, version=version)
    for name, _, version in (requirement.partition("==") for requirement in journal.private_packages):
        yield msg("Added {name} {version} for a start-up hook alone", name=name, version=version)
    for name in sorted(journal.versions_after.keys() - added.keys()):
        yield msg("Removed {name} {version}", name=name, version=journal.installed_before.get(name, ""))
    if any("/_gpuenv_hook" in file.path for file in journal.added):
        yield msg("Added a start-up hook")
    elif any("/_gpuenv_hook" in name for name in journal.set_aside):
        yield msg("Removed a start-up hook")
    if any("/_gpuenv_toolkit" in file.path for file in journal.added):
        yield msg("Tied a CUDA toolkit to this environment")
    for file in journal.project_files:
        yield msg("Renewed {path}", path=file.path) if file.is_lock else msg("Changed {path}", path=file.path)


def undo_summary(journal: Journal, *, env_only: bool = False) -> Text:
    lines = [_environment_summary(journal)]
    staying = journal.project_files if env_only else project_files.left_alone(journal)
    for file in journal.project_files:
        path, condition = project_files.shown_path(journal, file), project_files.condition(journal, file)
        if condition == "before":
            continue
        if file in staying and (env_only or journal.unfinished):
            lines.append(msg("{path} stays as it is now.", path=path))
        elif condition == "after":
            lines.append(msg("{path} is put back too.", path=path))
    return paragraph(lines) if lines[1:] else lines[0]


def _environment_summary(journal: Journal) -> Text:
    names = {"date": date_of(journal), "path": journal.prefix}
    if journal.unfinished:
        return msg("The repair of {date} was interrupted. Undoing it puts {path} back as it was before.", **names)
    if not journal.packages:
        return msg("Undoing the repair of {date} puts {path} back as it was before.", **names)
    return nmsg(
        "Undoing the repair of {date} removes the {count} package that it installed, and puts {path} back as it was.",
        "Undoing the repair of {date} removes the {count} packages that it installed, and puts {path} back as it was.",
        len(journal.packages),
        **names,
    )


def backups_summary(history: History) -> Text:
    if not history.backups:
        return msg("No backups are kept.")
    size = size_text(history.backup_bytes)
    return msg("Backups take {size}. They are the files that repairs replaced, kept for undoing.", size=size)


def downloads_summary(history: History) -> Text:
    if not history.download_bytes:
        return msg("No downloads are kept.")
    return msg("Downloads take {size} in {path}", size=size_text(history.download_bytes), path=history.download_folder)


def clearing_backups(history: History) -> Iterator[Text]:
    size = size_text(history.backup_bytes)
    yield msg("Clearing the backups deletes {size} for good. What is installed stays as it is.", size=size)
    for repair in history.given_up:
        names = {"date": date_of(repair.journal), "path": repair.journal.prefix}
        yield msg("You give up undoing the repair of {date} in {path}", **names)


def clearing_downloads(history: History) -> Iterator[Text]:
    names = {"size": size_text(history.download_bytes), "path": history.download_folder}
    yield msg("Clearing the downloads deletes {size} from {path}", **names)
    yield msg("What is installed stays, and undoing still works. A later repair downloads what it needs again.")
