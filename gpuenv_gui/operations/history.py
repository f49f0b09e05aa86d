"""Earlier repairs: listing them, clearing what they keep, and recovering those that were interrupted."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.files import bytes_under
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import history as stored
from gpuenv_gui.install.history import download_folders, repairs_of
from gpuenv_gui.install.journals import Journals, latest_journals
from gpuenv_gui.install.undo import recover
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure
from gpuenv_gui.model.history import History, Repair
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.operations import file_errors
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.scan import named_environment


def history(host: Host, environments: Iterable[Environment] = (), *, everything: bool = False) -> History:
    """Of these environments, and with `everything` also of each one that this account has repaired."""
    chosen = {os.path.realpath(each.prefix): each for each in environments if each.prefix}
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
    """It may have been deleted since."""
    environment = probe_packages(host, journal.python)
    if environment.prefix and os.path.realpath(environment.prefix) != journal.prefix:
        environment = Environment(journal.python, not_checked=msg("it now belongs to another environment"))
    return replace(environment, prefix=journal.prefix)


def clear_backups(host: Host, shown: History) -> None:
    """Only those that the user has been shown."""
    for journal in (backup.journal for backup in shown.backups):
        with file_errors():
            stored.clear_backups(host, Environment(journal.python, journal.prefix), [journal.id])


def clear_downloads(host: Host) -> None:
    with file_errors():
        stored.clear_downloads(host)


def recover_interrupted(host: Host) -> Text | None:
    """Clears up after each of this account's repairs that a kill or a power cut stopped, and says what it did."""
    said = []
    for journal in latest_journals(host):
        if disk.dead_folder(journal.prefix):
            continue
        try:
            with file_errors():
                said += _recovered(host, journal)
        except Cancelled:
            raise
        except Failure as failure:
            names = {"path": journal.prefix, "cause": failure.text}
            said.append(msg("An interrupted repair of {path} could not be cleared up. {cause}", **names))
    return paragraph(said) if said else None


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
    return [outcomes[state] for state in recover(host, environment)]
