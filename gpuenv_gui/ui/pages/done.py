"""The end: where things stand, how to use the environment, and the way back."""

from collections.abc import Iterator

from PySide6.QtWidgets import QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.setup.kernels import registered
from gpuenv_gui.model import wording
from gpuenv_gui.model.conda import CondaClone
from gpuenv_gui.model.finding import Diagnosis, unexamined_packages
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.kernel import AddKernel, kernel_added, kernel_offer
from gpuenv_gui.ui.download_view import MirrorBox
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.text_boxes import copyable
from gpuenv_gui.ui.widgets import banner, busy, button, card, column, label, marked, offer, row


class DonePage(Page):
    name = "done"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.mirror_box = MirrorBox(session, self._add_kernel)
        self.kept.append(self.mirror_box)

    @property
    def title(self) -> str:
        result = self.session.result
        return tr("Your GPU works") if result and result.passed else tr("Your GPU has not passed the test yet")

    def content(self) -> Iterator[QWidget]:
        session, result = self.session, self.session.result
        yield from self.mirror_box.after_failure()
        if result:
            yield banner("passed" if result.passed else "failed", result.verdict)
        if session.problems or unexamined_packages(session.findings):
            tally = marked("warning", label(wording.tally(session.findings)))
            way = button(tr("See what is wrong"), lambda: session.go("problems"))
            way.setEnabled(not session.activity)
            yield card(row(tally, way, stretch=0), status="warning")
        if not session.problems and not (result and result.passed):
            yield label(tr("The check found no cause. If you ask for help, include what the page “GPU test” shows."))
        if result and result.passed and not any(environment.gpu_users for environment in session.environments):
            words = label(tr("To use it from Python, you need a framework such as PyTorch."))
            yield offer(words, tr("Set up a framework"), session.set_up)
        if session.environment:
            clone = session.clones.get(session.environment.python)
            yield _usage(session.environment, clone, repaired=session.last_repair is not None)
            yield from self._jupyter(session.environment)

    def primary(self) -> Action:
        return Action(tr("Close"), self.window().close)

    def secondary(self) -> Action | None:
        return self.cancel_action() if self.session.activity else self.undo_action()

    def back(self) -> Action | None:
        return None if self.session.activity else self.back_to("test")

    def _jupyter(self, environment: Environment) -> Iterator[QWidget]:
        if self.session.activity:
            yield busy(tr("Adding it to Jupyter…"))
        elif environment.distribution("ipykernel") and (name := registered(self.session.host, environment)):
            yield card(marked("ok", label(kernel_added(name))))
        elif not environment.not_checked:
            words = column(label(tr("Do you use notebooks?"), "strong"), label(kernel_offer()), spacing=2)
            yield offer(words, tr("Add to Jupyter"), self._add_kernel)

    def _add_kernel(self) -> None:
        session, options = self.session, self.session.options
        diagnosis, environment = session.current()

        def work(host: Host, report: Report) -> Diagnosis:
            operation = AddKernel(diagnosis, environment.python)
            operation.apply(host, operation.plan(host, options).details, options, report)
            return operation.diagnosis

        session.start("setup", "done", work, session.adopt)


def _usage(environment: Environment, clone: CondaClone | None, *, repaired: bool) -> QWidget:
    parts: list[QWidget] = [label(tr("How to use this environment"), "heading")]
    ways = [(msg("In a terminal, run this first:"), clone.activate)] if clone else wording.activation(environment)
    for lead, command in ways:
        parts += [label(lead), copyable(command, tr("Activation command"))]
    parts.append(label(tr("In VS Code or PyCharm, choose this interpreter:")))
    parts.append(copyable(environment.python, tr("Interpreter")))
    parts += [label(line, "muted") for line in wording.editor_steps()]
    if clone:
        parts += [label(tr("To take the repair back, remove this clone:")), copyable(clone.remove, tr("Commands"))]
    if repaired:
        parts.append(label(tr("After a repair, restart any program or notebook that was already running."), "muted"))
    return card(*parts, spacing=8)
