"""Choosing an environment, and seeing its chain."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QHeaderView, QSizePolicy, QTreeWidget, QTreeWidgetItem, QWidget

from gpuenv_gui.diagnose.rules.coverage import check_coverage
from gpuenv_gui.host import disk
from gpuenv_gui.host.preferences import remember_folder
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.i18n.language import current_language
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Diagnosis, Link, Stack, unexamined_packages
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, nmsg, printable, tr
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import banner, busy, button, card, column, grid, label, marked, offer, row

_ROWS_SHOWN = 4
_UNTELLING_NAMES = (".venv", "venv", "env", ".env", ".conda")


class _ShortList(QTreeWidget):
    """A list that is as tall as its first few rows."""

    def sizeHint(self) -> QSize:
        rows = self.sizeHintForRow(0) * min(self.topLevelItemCount(), _ROWS_SHOWN)
        return QSize(0, rows + self.header().sizeHint().height() + 2 * self.frameWidth())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


class StackPage(Page):
    name = "stack"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._listed: list[Environment] = []
        self._listed_from: Diagnosis | None = None
        self._listed_in = current_language()
        self.list = _ShortList()
        self.list.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.list.setRootIsDecorated(False)
        set_words(self.list, accessibleName=msg("Python environments"))
        self.list.setColumnCount(4)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for section in range(3):
            self.list.header().setSectionResizeMode(section, QHeaderView.ResizeMode.ResizeToContents)
        self.list.currentItemChanged.connect(self._on_chosen)
        self.browse = button(msg("Pick a folder…"), self._on_browse)
        hint = label(msg("Choose the Python environment that your code runs in. Not sure? Pick your project's folder."))
        self._hint = row(hint, self.browse, stretch=0)
        self._chooser = column(self._hint, self.list, spacing=8)
        self.kept.append(self._chooser)

    def content(self) -> Iterator[QWidget]:
        session, diagnosis = self.session, self.session.diagnosis
        if session.activity:
            doing = tr("Undoing the repair…") if session.activity == "undo" else tr("Looking at this computer…")
            yield busy(doing)
        elif diagnosis:
            self._fill_list(diagnosis)
            self._hint.setVisible(not session.opened)
            yield self._chooser
            if session.opened and not session.environments:
                yield card(marked("info", label(tr("The report holds no Python environment."))))
            elif not session.environments:
                words = label(tr("No Python environment was found. If you have one, pick its folder."))
                yield offer(marked("info", words), tr("Set up a framework"), session.set_up)
            yield from self.cards(finding for finding in check_coverage(diagnosis.snapshot) if not finding.python)
            if unexamined_packages(session.findings):
                yield banner("warning", wording.tally(session.findings))
            yield from self.cards(finding for finding in session.findings if finding.code == "no-nvidia-gpu")
            yield from map(stack_view, diagnosis.stacks_for(session.python))
            QTimer.singleShot(0, self, session.think_ahead)  # after the drawing, which it would slow

    def primary(self) -> Action | None:
        session = self.session
        if session.activity:
            return Action(tr("Next"), None)
        if session.diagnosis is None:
            return Action(tr("Check again"), session.scan)
        if session.problems:
            return Action(tr("See what is wrong"), lambda: session.go("problems"))
        return self.test_action()

    def secondary(self) -> Action | None:
        if self.session.activity or self.session.opened or self.session.diagnosis is None:
            return None
        return self.undo_action() or Action(tr("Check again"), self.session.scan)

    def back(self) -> Action | None:
        return None if self.session.activity == "undo" else self.back_to("start")

    def _fill_list(self, diagnosis: Diagnosis) -> None:
        environments = self.session.environments
        self.list.setHeaderLabels([tr("Environment"), tr("Framework"), tr("Status"), tr("Folder")])
        self.list.blockSignals(True)
        if environments != self._listed or diagnosis is not self._listed_from or self._listed_in != current_language():
            self._listed, self._listed_from, self._listed_in = environments, diagnosis, current_language()
            self.list.clear()
            self.list.addTopLevelItems([_item(diagnosis, environment) for environment in environments])
        for position, environment in enumerate(environments):
            if environment.python == self.session.python and (item := self.list.topLevelItem(position)):
                self.list.setCurrentItem(item)
        self.list.blockSignals(False)
        self.list.setVisible(bool(environments))
        self.list.updateGeometry()

    def _on_chosen(self, item: QTreeWidgetItem | None) -> None:
        if item:
            self.session.select(self._listed[self.list.indexOfTopLevelItem(item)].python)

    def _on_browse(self) -> None:
        title = tr("Pick your project's folder, or an environment's")
        if folder := QFileDialog.getExistingDirectory(self, title, self._first_folder()):
            with contextlib.suppress(OSError):  # it can be checked all the same
                remember_folder(self.session.host, folder)
            self.session.scan(folder)

    def _first_folder(self) -> str:
        """Return where the dialog opens. It looks at each entry there, and would hang on a dead mount."""
        home, diagnosis = self.session.host.home, self.session.diagnosis
        if not (diagnosis and diagnosis.snapshot.coverage.dead_folders):
            return str(home)
        for folder in (home, *(Path(environment.python).parent.parent.parent for environment in self._listed)):
            entries = [folder, *children(folder)]
            if disk.reachable(entries) == entries:
                return str(folder)
        return tempfile.gettempdir()


def _item(diagnosis: Diagnosis, environment: Environment) -> QTreeWidgetItem:
    kind = PureWindowsPath if diagnosis.snapshot.machine.os == "windows" else PurePosixPath
    folder = kind(environment.prefix or environment.python)
    name = folder.parent.name if folder.name in _UNTELLING_NAMES else folder.name
    if environment.kind in ("system", "standalone") and environment.python_version:
        name = f"Python {environment.python_version}"
    name = environment.application or name
    chained = (str(stack.main_link.summary) for stack in diagnosis.stacks_for(environment.python))
    frameworks = ", ".join(chained) if environment.gpu_users else tr("None")
    return QTreeWidgetItem(
        [printable(str(cell)) for cell in (name, frameworks, _status(diagnosis, environment), folder)]
    )


def _status(diagnosis: Diagnosis, environment: Environment) -> object:
    own = [finding for finding in diagnosis.findings if finding.python == environment.python]
    if errors := sum(finding.severity == "error" for finding in own):
        return nmsg("{count} problem", "{count} problems", errors)
    if any(finding.code == "not-checked" and not finding.package for finding in own):
        return tr("Not checked")
    if warnings := sum(finding.severity == "warning" and finding.code != "not-checked" for finding in own):
        return nmsg("{count} warning", "{count} warnings", warnings)
    if unexamined_packages(own):
        return tr("Partly checked")
    return tr("No problems") if environment.gpu_users else tr("Nothing to check")


def stack_view(stack: Stack) -> QWidget:
    numbers, cells = grid(1, 1, 1)
    for place, (name, number) in enumerate(wording.numbers(stack.numbers)):
        cells.addWidget(label(name, "muted"), 0, place)
        cells.addWidget(label(number, "heading"), 1, place)
    explanation = [label(line) for line in stack.numbers.explanation]
    panel = card(label(tr("The three CUDA numbers"), "strong"), numbers, *explanation)
    caption = label(tr("Your code can use the GPU only when every link of this chain works."), "muted")
    # A sixth card would not fit in the row.
    packages = [_link(stack.packages_link, in_a_line=True)] if stack.packages_link else []
    return column(column(caption, _chain(stack), *packages), panel, spacing=12)


def _chain(stack: Stack) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for link in stack.chain:
        if link is stack.packages_link:
            continue
        if layout.count():
            layout.addWidget(label("→", "muted", wrap=False))
        layout.addWidget(_link(link), 1)
    return holder


def _link(link: Link, *, in_a_line: bool = False) -> QWidget:
    status = wording.status_name(link.status)
    summary = label(link.summary, "muted")
    if in_a_line:
        heading = label(f"{link.title} · {status}", "strong", wrap=False)
        parts = [marked(link.status, row(heading, summary, stretch=1))]
    else:
        title = label(link.title, "strong")
        title.setMinimumWidth(0)  # which makes it as wide as its longest word
        parts = [marked(link.status, label(status)), title, summary]
    # Only a link that needs attention is tinted, so that the eye goes to it.
    made = card(*parts, status="" if link.status == "ok" else link.status, margin=8)
    made.setObjectName(f"link-{link.name}")
    made.setAccessibleName(f"{link.title}: {status}, {link.summary}")
    return made
