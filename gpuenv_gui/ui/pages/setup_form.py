"""The set-up's questions: which framework or project, and where."""

import os

from msgspec.structs import replace
from PySide6.QtWidgets import (
    QButtonGroup,
    QFileDialog,
    QRadioButton,
    QWidget,
)

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.setup import suggested_folder
from gpuenv_gui.packages.catalogue import DEFAULT_FRAMEWORK, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.plan.setup.goal import PYTHONS
from gpuenv_gui.plan.wanted import parse_wanted
from gpuenv_gui.ui.messages import add_item, set_words
from gpuenv_gui.ui.widgets import button, card, choice_box, fill, folded, from_left, grid, label, line_edit, row

PROJECT = "project"


class SetupForm(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._saved = SetupRequest("", "")  # for what only the command line can say
        self._suggested = ""
        self.choices: dict[str, QRadioButton] = {}
        self._group = QButtonGroup(self)
        self.version = line_edit(msg("Version"), msg("The newest that fits. Or type one, such as 2.10"))
        self.file = line_edit(msg("The project's requirements file"), "requirements.txt")
        self.folder = line_edit(msg("The new environment's folder"), msg("A new or empty folder"))
        self.python = choice_box(msg("Python version"))
        add_item(self.python, msg("The one that fits best"))
        for version in PYTHONS:
            self.python.addItem(version, version)
        self._version_row = row(label(msg("Version"), wrap=False), self.version, stretch=1)
        self._file_row = row(self.file, button(msg("Choose a file…"), self._choose_file), stretch=0)
        python = from_left(label(msg("Python version"), wrap=False), self.python)
        what = label(msg("What do you want to use?"), "heading")
        first = card(what, self._options(), self._version_row, self._file_row, spacing=10)
        where = label(msg("Where should its environment go?"), "heading")
        about = label(
            msg("An environment is a folder with its own Python and packages. Nothing else changes."), "muted"
        )
        place = row(self.folder, button(msg("Choose a folder…"), self._choose_folder), stretch=0)
        fill(self, first, card(where, about, place, folded(msg("More choices"), python), spacing=8), spacing=12)
        self._group.buttonToggled.connect(self.follow_choice)
        self.file.textChanged.connect(self.follow_choice)
        self.choices[DEFAULT_FRAMEWORK].setChecked(True)

    @property
    def request(self) -> SetupRequest:
        chosen, version = self._chosen, self.version.text().strip().lstrip("=")
        if chosen == PROJECT and not self.file.text().strip():
            raise BadInput(msg("Choose the project's requirements.txt."))
        framework = f"{chosen}=={version}" if version else chosen
        wanted = self._file if chosen == PROJECT else framework
        folder = self.folder.text().strip().strip('"')
        # A window has no working folder that its user would know of.
        folder = folder and str(self._host.expanded(folder))
        return replace(self._saved, wanted=wanted, folder=folder, python_version=self.python.currentData())

    def fill(self, request: SetupRequest) -> None:
        """Show the request in the form. If it has no folder, a free one is suggested."""
        self._saved = request
        try:
            wanted = parse_wanted(request.wanted)
            self.choices[wanted.framework].setChecked(True)
            self.version.setText(wanted.version or "")
        except BadInput:
            if request.wanted:
                self.choices[PROJECT].setChecked(True)
                self.file.setText(request.wanted)
        self.python.setCurrentIndex(max(self.python.findData(request.python_version), 0))
        self.folder.setText(request.folder)
        self.follow_choice()

    def follow_choice(self) -> None:
        """Show the fields that the choice needs, and suggest a folder until the user names one."""
        project = self._chosen == PROJECT
        self._version_row.setVisible(not project)
        self._file_row.setVisible(project)
        if self.folder.text() in ("", self._suggested):
            known = not project or self.file.text().strip()
            wanted = self._file if project else self._chosen
            self._suggested = str(suggested_folder(self._host, wanted)) if known else ""
            self.folder.setText(self._suggested)

    @property
    def _chosen(self) -> str:
        return next((name for name, choice in self.choices.items() if choice.isChecked()), PROJECT)

    @property
    def _file(self) -> str:
        return str(self._host.expanded(self.file.text().strip().strip('"')))

    def _options(self) -> QWidget:
        usual_first = sorted(entries(), key=lambda entry: entry.name != DEFAULT_FRAMEWORK)
        uses = {
            **{entry.name: entry.description or "" for entry in usual_first},
            PROJECT: msg("Everything that its requirements.txt lists."),
        }
        holder, cells = grid(0, 1)
        for line, (name, use) in enumerate(uses.items()):
            choice = self.choices[name] = QRadioButton()
            set_words(choice, text=FRAMEWORK_TITLES.get(name) or msg("A project"), accessibleDescription=use)
            choice.clicked.connect(self.version.clear)
            self._group.addButton(choice)
            cells.addWidget(choice, line, 0)
            cells.addWidget(label(use, "muted"), line, 1)
        return holder

    def _choose_file(self) -> None:
        kinds = tr("Requirements (*.txt *.in);;All files (*)")
        path, _ = QFileDialog.getOpenFileName(self, tr("Choose the project's requirements.txt"), "", kinds)
        if path:
            self.file.setText(os.path.normpath(path))

    def _choose_folder(self) -> None:
        """Ask for a folder. If it is not empty, the environment goes into a new folder inside it."""
        if chosen := QFileDialog.getExistingDirectory(self, tr("Choose where the environment goes")):
            name = ".venv" if self._chosen == PROJECT else f"{self._chosen}-env"
            self.folder.setText(os.path.normpath(os.path.join(chosen, name) if children(chosen) else chosen))
