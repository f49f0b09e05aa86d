"""Earlier repairs, the way back from each, and the space that backups and downloads take."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from PySide6.QtWidgets import QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.history import History, Repair
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.text import Text, msg, nmsg, size_text, tr
from gpuenv_gui.operations import history as repairs
from gpuenv_gui.operations.check import recheck
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.report_view import past_repairs
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import banner, busy, button, card, column, folded, label, marked, row

_MARKS = {"done": "ok", "running": "running"}
_MARKS |= dict.fromkeys(("interrupted", "abandoned", "reverted", "partly-reverted"), "warning")
_CHANGES_SHOWN = 3


class HistoryPage(Page):
    name = "history"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.history: History | None = None
        self._doing = ""
        self._due = False

    def refresh(self, arrived: bool) -> None:
        self._due = (self._due or arrived) and not self.session.opened
        super().refresh(arrived)
        if self._due and not self.session.activity:  # starting sooner would cancel the scan
            self._due, self.history = False, None
            self._run(tr("Reading the history…"), lambda _: None, None)

    def content(self) -> Iterator[QWidget]:
        history = self.history
        if self.session.opened:
            yield from past_repairs(self.session.opened.report)
        elif self.session.activity or self._due:
            yield busy(tr("Reading the history…") if self._due else self._doing)
        elif history:
            yield self._space(history)
            yield from (banner("error", problem) for problem in history.unreadable)
            for prefix, group in groupby(history.repairs, lambda repair: repair.journal.prefix):
                yield label(prefix, "strong")
                yield from map(self._repair, group)
            if not (history.repairs or history.unreadable):
                yield label(tr("No repair has been made yet."), "muted")

    def back(self) -> Action | None:
        return None if self.session.activity == "history" else self.back_to("start")

    def _space(self, history: History) -> QWidget:
        backups = button(tr("Clear backups…"), lambda: self._ask_to_clear_backups(history))
        downloads = button(tr("Clear downloads…"), lambda: self._ask_to_clear_downloads(history))
        backups.setEnabled(bool(history.backups))
        downloads.setEnabled(bool(history.download_bytes))
        return card(
            row(label(repairs.backups_summary(history)), backups, stretch=0),
            row(label(repairs.downloads_summary(history)), downloads, stretch=0),
        )

    def _repair(self, repair: Repair) -> QWidget:
        journal = repair.journal
        parts: list[QWidget] = [
            label(f"{repairs.date_of(journal)} · {wording.standing_name(repair.standing)}", "strong")
        ]
        changes = [label(change) for change in repairs.changes(journal)]
        if len(changes) > _CHANGES_SHOWN:
            parts.append(folded(str(nmsg("{count} change", "{count} changes", len(changes))), column(*changes)))
        else:
            parts += changes
        since = [label(line) for line in repair.since]
        if len(since) > _CHANGES_SHOWN:
            parts.append(folded(tr("What has happened since"), column(*since)))
        else:
            parts += since
        if repair.backup_bytes:
            parts.append(label(tr("Its backup takes {size}.", size=size_text(repair.backup_bytes)), "muted"))
        if repair.refusal:
            parts.append(label(tr("It can't be undone now. {reason}", reason=repair.refusal)))
        described = marked(_MARKS.get(repair.standing, "absent"), column(*parts, spacing=4))
        if repair.can_undo_env_only:
            rest = button(tr("Undo the rest…"), lambda: self._ask_to_undo_repair(journal, env_only=True))
            return card(row(described, rest, stretch=0))
        if not repair.can_undo:
            return card(described)
        undo = button(tr("Undo…"), lambda: self._ask_to_undo_repair(journal))
        undo.setAccessibleName(
            tr("Undo the repair of {date} in {path}", date=repairs.date_of(journal), path=journal.prefix)
        )
        return card(row(described, undo, stretch=0))

    def _ask_to_undo_repair(self, journal: Journal, *, env_only: bool = False) -> None:
        diagnosis = self.session.diagnosis

        def work(host: Host) -> Diagnosis | None:
            environment = repairs.environment_of(host, journal)
            repairs.undo(host, environment, journal.id, env_only=env_only)
            return _rechecked(host, diagnosis, environment.site)

        undo = partial(self._run, tr("Undoing the repair…"), work, msg("The repair was undone."))
        summary = repairs.undo_summary(journal, env_only=env_only)
        self.ask([summary], Action(tr("Undo the repair"), undo), tr("Keep it"))

    def _ask_to_clear_backups(self, history: History) -> None:
        lines, clear = repairs.clearing_backups(history), partial(repairs.clear_backups, shown=history)
        self._ask_to_clear(lines, tr("Clear the backups"), clear, history.backup_bytes)

    def _ask_to_clear_downloads(self, history: History) -> None:
        lines = repairs.clearing_downloads(history)
        self._ask_to_clear(lines, tr("Clear the downloads"), repairs.clear_downloads, history.download_bytes)

    def _ask_to_clear(self, lines: Iterable[Text], button: str, work: Callable[[Host], None], size: int) -> None:
        notice = msg("{size} was cleared.", size=size_text(size))
        self.ask(lines, Action(button, lambda: self._run(tr("Clearing…"), work, notice)), tr("Keep them"))

    def _run(self, doing: str, change: Callable[[Host], Diagnosis | None], notice: Text | None) -> None:
        """Make the change, and read the history again."""
        environments = self.session.environments

        def work(host: Host, _: Report) -> tuple[Diagnosis | None, History]:
            return change(host), repairs.history(host, environments, everything=True)

        def on_result(result: tuple[Diagnosis | None, History]) -> None:
            diagnosis, self.history = result
            self.session.diagnosis, self.session.notice = diagnosis or self.session.diagnosis, notice

        self._doing = doing
        self.session.start("history", "history", work, on_result)


def _rechecked(host: Host, diagnosis: Diagnosis | None, site: str) -> Diagnosis | None:
    """Check the environment again if the window lists it, so that other pages do not show it as it was."""
    if diagnosis and site:
        for environment in diagnosis.snapshot.environments:
            if environment.site == site:
                return recheck(host, diagnosis, environment)
    return None
