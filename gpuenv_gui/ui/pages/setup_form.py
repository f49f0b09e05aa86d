"""The set-up's questions: which framework or project, and where."""

import os

from msgspec.structs import replace
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QFileDialog,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.setup_request import suggested_folder
from gpuenv_gui.packages.catalogue import DEFAULT_FRAMEWORK, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.plan.setup.goal import PYTHONS
from gpuenv_gui.plan.wanted import parse_wanted
from gpuenv_gui.ui.messages import add_item, set_words
from gpuenv_gui.ui.widgets import button, card, choice_box, column, fill, folded, from_left, grid, label, line_edit, row

PROJECT, PACKAGE = "project", "package"


class SetupForm(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._saved = SetupRequest("", "")  # for what only the command line can say
        self._suggested = ""
        self.choices: dict[str, QRadioButton] = {}
        self._group = QButtonGroup(self)
        self.version = line_edit(msg("Version"), msg("The newest that fits. Or type one, such as 2.10"))
        self.package = line_edit(msg("The package's name"), msg("Such as faster-whisper, vllm or xgboost"))
        self.file = line_edit(msg("The project's folder or file"), "requirements.txt, pyproject.toml, environment.yml")
        self.extras = line_edit(msg("Extras"), msg("The project's optional parts, with commas between them"))
        self.groups = line_edit(msg("Groups"), msg("Its dependency groups, with commas between them"))
        self.carry = set_words(QCheckBox(), text=msg("Bring the present environment's packages along"))
        self.folder = line_edit(msg("The new environment's folder"), msg("A new or empty folder"))
        self.python = choice_box(msg("Python version"))
        add_item(self.python, msg("The one that fits best"))
        for version in PYTHONS:
            self.python.addItem(version, version)
        self._version_row = row(label(msg("Version"), wrap=False), self.version, stretch=1)
        self._file_row = row(
            self.file,
            button(msg("Choose a folder…"), self._choose_project),
            button(msg("Choose a file…"), self._choose_file),
            stretch=0,
        )
        self._parts = column(self.extras, self.groups)
        python = from_left(label(msg("Python version"), wrap=False), self.python)
        what = label(msg("What do you want to use?"), "heading")
        first = card(what, self._options(), self._version_row, self.package, self._file_row, self.carry, spacing=10)
        where = label(msg("Where should its environment go?"), "heading")
        about = label(
            msg("An environment is a folder with its own Python and packages. Nothing else changes."), "muted"
        )
        place = row(self.folder, button(msg("Choose a folder…"), self._choose_folder), stretch=0)
        fill(
            self,
            first,
            card(where, about, place, folded(msg("More choices"), column(python, self._parts)), spacing=8),
            spacing=12,
        )
        self._group.buttonToggled.connect(self.follow_choice)
        self.file.textChanged.connect(self.follow_choice)
        self.package.textChanged.connect(self.follow_choice)
        self.choices[DEFAULT_FRAMEWORK].setChecked(True)

    @property
    def request(self) -> SetupRequest:
        if not self._wanted:
            is_project = self._chosen == PROJECT
            raise BadInput(
                msg("Choose the project's folder or file.") if is_project else msg("Type the package's name.")
            )
        version = self.version.text().strip().lstrip("=") if self._chosen in FRAMEWORK_TITLES else ""
        folder = self.folder.text().strip().strip('"')
        return replace(
            self._saved,
            wanted=f"{self._wanted}=={version}" if version else self._wanted,
            folder=folder and str(self._host.expanded(folder)),  # a window has no working folder that its user knows of
            python_version=self.python.currentData(),
            extras=self._names_in(self.extras),
            groups=self._names_in(self.groups),
            carry_from=self._saved.carry_from if self.carry.isChecked() else None,
        )

    def fill(self, request: SetupRequest) -> None:
        """Show the request in the form. If it has no folder, a free one is suggested."""
        self._saved = request
        try:
            wanted = parse_wanted(request.wanted)
            self.choices[wanted.framework].setChecked(True)
            self.version.setText(wanted.version or "")
        except BadInput:
            if request.wanted:
                is_project = os.path.isabs(request.wanted)
                self.choices[PROJECT if is_project else PACKAGE].setChecked(True)
                (self.file if is_project else self.package).setText(request.wanted)
        self.extras.setText(", ".join(request.extras))
        self.groups.setText(", ".join(request.groups))
        self.carry.setChecked(bool(request.carry_from))
        self.python.setCurrentIndex(max(self.python.findData(request.python_version), 0))
        self.folder.setText(request.folder)
        self.follow_choice()

    def follow_choice(self) -> None:
        """Show the fields that the choice needs, and suggest a folder until the user names one."""
        self._version_row.setVisible(self._chosen in FRAMEWORK_TITLES)
        self.package.setVisible(self._chosen == PACKAGE)
        self._file_row.setVisible(self._chosen == PROJECT)
        self._parts.setVisible(self._chosen == PROJECT)
        self.carry.setVisible(bool(self._saved.carry_from))
        if self.folder.text() in ("", self._suggested):
            self._suggested = str(suggested_folder(self._host, self._wanted)) if self._wanted else ""
            self.folder.setText(self._suggested)

    @property
    def _chosen(self) -> str:
        return next((name for name, choice in self.choices.items() if choice.isChecked()), PROJECT)

    @property
    def _wanted(self) -> str:
        if self._chosen == PROJECT:
            path = self.file.text().strip().strip('"')
            return path and str(self._host.expanded(path))
        return self.package.text().strip() if self._chosen == PACKAGE else self._chosen

    def _names_in(self, field: QLineEdit) -> tuple[str, ...]:
        return tuple(field.text().replace(",", " ").split()) if self._chosen == PROJECT else ()

    def _options(self) -> QWidget:
        usual_first = sorted(entries(), key=lambda entry: entry.name != DEFAULT_FRAMEWORK)
        uses = {
            **{entry.name: entry.description or "" for entry in usual_first},
            PACKAGE: msg("Any application or library, by its name on PyPI."),
            PROJECT: msg("Everything that its requirements, pyproject.toml or environment.yml list."),
        }
        titles = {**FRAMEWORK_TITLES, PACKAGE: msg("Another package"), PROJECT: msg("A project")}
        holder, cells = grid(0, 1)
        for line, (name, use) in enumerate(uses.items()):
            choice = self.choices[name] = QRadioButton()
            set_words(choice, text=titles[name], accessibleDescription=use)
            choice.clicked.connect(self.version.clear)
            self._group.addButton(choice)
            cells.addWidget(choice, line, 0)
            cells.addWidget(label(use, "muted"), line, 1)
        return holder

    def _choose_file(self) -> None:
        kinds = tr("Project files (*.txt *.in *.toml *.lock *.yml *.yaml);;All files (*)")
        path, _ = QFileDialog.getOpenFileName(self, tr("Choose the project's file"), "", kinds)
        if path:
            self.file.setText(os.path.normpath(path))

    def _choose_project(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, tr("Choose the project's folder")):
            self.file.setText(os.path.normpath(path))

    def _choose_folder(self) -> None:
        """Ask for a folder. If it is not empty, the environment goes into a new folder inside it."""
        if chosen := QFileDialog.getExistingDirectory(self, tr("Choose where the environment goes")):
            name = ".venv" if self._chosen == PROJECT else f"{name_in(self._wanted) or 'new'}-env"
            self.folder.setText(os.path.normpath(os.path.join(chosen, name) if children(chosen) else chosen))
