"""The pieces of the toolkit's page."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PySide6.QtWidgets import QCheckBox, QFileDialog, QWidget

from gpuenv_gui.knowledge.toolkits import NVIDIA_IN_CHINA
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.text import Text, msg, size_text, tr
from gpuenv_gui.model.toolkit import StoredToolkit, ToolkitPlan, ToolkitResult
from gpuenv_gui.operations.toolkit import build_command, done_notice
from gpuenv_gui.ui.download_view import Meter
from gpuenv_gui.ui.messages import set_words
from gpuenv_gui.ui.pages.page import Page
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import banner, button, card, column, fill, from_left, label, line_edit, row


class SourceCard(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.address = line_edit(msg("Address or folder of the archives"), msg("NVIDIA's server"))
        self.direct = set_words(QCheckBox(), text=msg("Connect directly, whatever proxy is set"))
        china = button(msg("Use NVIDIA's server in China"), lambda: self.address.setText(NVIDIA_IN_CHINA))
        buttons = from_left(china, button(msg("Choose a folder…"), self._choose))
        fill(self, card(label(msg("Download from"), "strong"), self.address, buttons, self.direct, spacing=10))

    def options(self) -> IndexOptions:
        return IndexOptions(no_proxy=self.direct.isChecked())

    def _choose(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("Choose the folder that holds NVIDIA's archives")):
            self.address.setText(folder)


class ArchiveMeter(Meter):
    """Only says when a download is slow, since NVIDIA's archives have no list of mirrors to offer."""

    def __init__(self) -> None:
        self._slow = label(msg("This is slow. Cancel to choose another server or no proxy: what has arrived is kept."))
        super().__init__(self._slow)

    def reset(self, title: Text | None = None) -> None:
        super().reset(title)
        self._slow.hide()

    def show(self, progress: Progress) -> None:
        super().show(progress)
        self._slow.setVisible(progress.slow is not None)


def result_cards(plan: ToolkitPlan, result: ToolkitResult, page: Page) -> Iterator[QWidget]:
    yield banner("ok", done_notice(plan))
    if trial := result.trial:
        yield banner({"passed": "ok", "failed": "error"}.get(trial.status, "warning"), trial.detail)
    yield from page.cards(result.obstacles(plan.environment.python))
    command = copyable(build_command(plan.environment), tr("pip command"))
    yield column(label(tr("To build an extension, put its name in place of PACKAGE:")), command)


def stored_card(
    toolkits: Sequence[StoredToolkit], leftover: int, remove: Callable[[list[StoredToolkit]], None]
) -> QWidget:
    rows = []
    for toolkit in toolkits:
        remover = button(tr("Remove…"), partial(remove, [toolkit]))
        remover.setAccessibleName(tr("Remove CUDA {label}", label=toolkit.label))
        about = column(
            label(f"CUDA {toolkit.label} · {size_text(toolkit.size)}"), label(toolkit.root, "muted"), spacing=2
        )
        rows.append(row(about, remover, stretch=0))
    if leftover:
        about = label(tr("An unfinished install holds {size}.", size=size_text(leftover)))
        rows.append(row(about, button(tr("Clear"), partial(remove, [])), stretch=0))
    return card(label(tr("Toolkits that this program has installed"), "strong"), *rows)
