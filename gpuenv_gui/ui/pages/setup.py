"""Set up a framework: choose, see the recommendation and the plan, install. The GPU test follows."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.check import include
from gpuenv_gui.operations.setup import Setup, SetupResult
from gpuenv_gui.plan.setup.obstacles import Blocked
from gpuenv_gui.plan.setup.plans import SetupPlan
from gpuenv_gui.ui.download_view import DownloadView
from gpuenv_gui.ui.flow import Flow
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.licence import LicenceBox
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.pages.setup_form import SetupForm
from gpuenv_gui.ui.plan_view import plan_widgets, third_party_cards
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.widgets import banner, busy, label


class SetupPage(Page):
    name = "setup"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._flow: Flow[SetupPlan, Diagnosis] = Flow(
            partial(session.start, "setup", self.name), lambda: session.options, self._make_plan, self._on_made
        )
        self.form, self.download = SetupForm(session.host), DownloadView(session, self._flow)
        self.licence = LicenceBox(self._flow, session.changed.emit)
        self.kept += [self.licence, self.form, *self.download.widgets]
        self._blocked: Blocked | None = None

    @property
    def title(self) -> str:
        return tr("First, the NVIDIA driver") if self._blocked and self._blocked.driver_first else super().title

    @property
    def _busy(self) -> bool:
        return self.session.activity == "setup"

    def resume(self, request: SetupRequest) -> None:
        self.form.fill(request)
        if self.session.options == IndexOptions():
            self.session.options = request.options
        self._make_plan()

    def refresh(self, arrived: bool) -> None:
        if arrived and not self._busy:
            self._clear()
            self.form.follow_choice()
        if isinstance(self.session.failure, Blocked):  # it is drawn as advice, and not as an error
            self._blocked, self.session.failure = self.session.failure, None
        super().refresh(arrived)

    def content(self) -> Iterator[QWidget]:
        yield from self.download.mirror_box.after_failure()
        if self._flow.applying:
            yield from self._progress()
        elif self._busy:
            yield busy(tr("Choosing what fits this computer, and finding the packages…"))
        elif self._blocked:
            yield from self._obstacles(self._blocked)
        elif view := self._flow.view:
            yield from plan_widgets(view, self.cards)
            yield from third_party_cards(view, self._flow.trust)
            if view.licence:
                yield self.licence.showing(view.licence)
        else:
            if self.session.options.offline:
                folders = ", ".join(self.session.options.find_links)
                yield banner("info", tr("Offline: the packages come from {folder}", folder=folders))
            yield self.form

    def primary(self) -> Action:
        if self._busy:
            return Action(tr("Install") if self._flow.applying else tr("See the plan"), None)
        if self._flow.applying:
            return Action(tr("Try again"), self._flow.retry)
        if self._blocked and self._blocked.driver_first:
            return Action(tr("Check the driver again"), self._make_plan)
        if self._blocked:
            return self._instead() or Action(tr("Choose again"), self._to_form)
        if self._flow.view:
            return Action(tr("Install"), self._flow.apply if self._flow.may_apply else None)
        return Action(tr("See the plan"), self._make_plan)

    def secondary(self) -> Action | None:
        if self._busy:
            return self.cancel_action()
        return self._instead() if self._blocked and self._blocked.driver_first else None

    def back(self) -> Action | None:
        if self._busy:
            return None
        return Action(tr("Back"), self._to_form) if self._flow.view or self._blocked else self.back_to("start")

    def _instead(self) -> Action | None:
        if not (self._blocked and self._blocked.instead):
            return None
        build = self._blocked.instead[0]
        return Action(tr("Set up {build} instead", build=build.title), partial(self._take, build))

    def _obstacles(self, blocked: Blocked) -> Iterator[QWidget]:
        if blocked.driver_first:
            steps = tr(
                "Follow the advice below, and restart the computer. Then open this program again: it remembers what "
                "you chose, and offers to continue. Nothing has been installed yet."
            )
            yield banner("info", steps)
        else:
            yield label(blocked.text)
        yield from self.cards(without_notes(blocked.findings))

    def _progress(self) -> Iterator[QWidget]:
        if self._busy:
            yield from self.download.running()
            yield label(tr("You can cancel or close the window at any time: only the downloads are then kept."))
        yield self.download.log

    def _clear(self) -> None:
        self._flow.clear()
        self._blocked = None

    def _to_form(self) -> None:
        self._clear()
        self.session.go("setup")

    def _take(self, build: Build) -> None:
        self.form.fill(replace(self.form.request, wanted=f"{build.framework}=={build.version}"))
        self._make_plan()

    def _make_plan(self) -> None:
        self._clear()
        try:
            request = self.form.request
        except BadInput as bad:
            self.session.tell(bad)
        else:
            self._flow.plan(lambda *_: Setup(request))

    def _on_made(self, _: SetupPlan, made: Diagnosis) -> None:
        """Add the new environments to the window's list, and test the first."""
        session = self.session

        def work(host: Host, _: Report) -> tuple[Diagnosis, list[str]]:
            host = host.without_cache()  # it is too late to cancel
            diagnosis, pythons = session.check_everything(host), []
            for environment in made.snapshot.environments:
                diagnosis, python = include(host, diagnosis, environment.python)
                pythons.append(python)
            return diagnosis, pythons

        def on_result(result: tuple[Diagnosis, list[str]]) -> None:
            diagnosis, pythons = result
            failures = tuple(_failures(made))
            diagnosis = replace(diagnosis, findings=(*failures, *diagnosis.findings))
            for python in reversed(pythons):
                session.adopt(diagnosis, python)
            self._clear()
            self.form.fill(SetupRequest("", ""))
            if failures:
                session.select(failures[0].python or pythons[0])
                session.go("problems")
                session.tell(msg("The environment is made, but not all that you asked for works."))
                return
            several = msg(
                "The environments are made. This tests the first: choose each of the others on “Your stack” to test it."
            )
            session.test(several if pythons[1:] else msg("The environment is made."))

        session.start("setup", self.name, work, on_result)


def _failures(made: Diagnosis) -> Iterator[Finding]:
    """Yield what only the set-up has seen, and a check of the files would not find again."""
    yield from (finding for finding in made.findings if finding.code == "package-not-installed")
    if isinstance(made, SetupResult):
        title = msg("A package that you asked for does not load")
        for python in made.imports:
            for cause in made.import_failures(python):
                yield Finding("import-failed", "error", "framework", title, cause, python=python)
