"""Set up a framework: choose, see the recommendation and the plan, install. The GPU test follows."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from gpuenv_gui import operations
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import msg, nmsg, tr
from gpuenv_gui.operations import setup as calls
from gpuenv_gui.ui.download_view import DownloadView
from gpuenv_gui.ui.jobs import Report
from gpuenv_gui.ui.pages.page import Action, Page
from gpuenv_gui.ui.pages.setup_form import SetupForm
from gpuenv_gui.ui.session import Session
from gpuenv_gui.ui.step_list import step_list
from gpuenv_gui.ui.widgets import banner, busy, card, column, folded, label, marked


class SetupPage(Page):
    name = "setup"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.form, self.download = SetupForm(session.host), DownloadView(session, self._try_again)
        self.kept += [self.form, *self.download.widgets]
        self._plan: calls.SetupPlan | None = None
        self._blocked: calls.Blocked | None = None
        self._installing = False

    @property
    def title(self) -> str:
        return tr("First, the NVIDIA driver") if self._blocked and self._blocked.driver_first else super().title

    @property
    def _busy(self) -> bool:
        return self.session.activity == "setup"

    def suggest(self, wanted: str) -> None:
        self.form.fill(SetupRequest(wanted, ""))

    def resume(self, request: SetupRequest) -> None:
        self.form.fill(request)
        if self.session.options == IndexOptions():
            self.session.options = request.options
        self._make_plan()

    def refresh(self, arrived: bool) -> None:
        if arrived and not self._busy:
            self._clear()
            self.form.follow_choice()
        super().refresh(arrived)

    def content(self) -> Iterator[QWidget]:
        yield from self.download.detour.after_failure()
        if self._installing:
            yield from self._progress()
        elif self._busy:
            yield busy(tr("Choosing what fits this computer, and finding the packages…"))
        elif self._blocked:
            yield from self._obstacles(self._blocked)
        elif self._plan:
            yield from self._proposal(self._plan)
        else:
            if self.session.options.offline:
                folders = ", ".join(self.session.options.find_links)
                yield banner("info", tr("Offline: the packages come from {folder}", folder=folders))
            yield self.form

    def primary(self) -> Action:
        if self._busy:
            return Action(tr("Install") if self._installing else tr("See the plan"), None)
        if self._installing:
            return Action(tr("Try again"), self._try_again)
        if self._blocked and self._blocked.driver_first:
            return Action(tr("Check the driver again"), self._make_plan)
        if self._blocked:
            return self._instead() or Action(tr("Choose again"), self._to_form)
        return Action(tr("Install"), self._install) if self._plan else Action(tr("See the plan"), self._make_plan)

    def secondary(self) -> Action | None:
        if self._busy:
            return self.cancel_action()
        return self._instead() if self._blocked and self._blocked.driver_first else None

    def back(self) -> Action | None:
        if self._busy:
            return None
        return Action(tr("Back"), self._to_form) if self._plan or self._blocked else self.back_to("start")

    def _instead(self) -> Action | None:
        if not (self._blocked and self._blocked.instead):
            return None
        build = self._blocked.instead[0]
        return Action(tr("Set up {build} instead", build=build.title), partial(self._take, build))

    def _obstacles(self, blocked: calls.Blocked) -> Iterator[QWidget]:
        if blocked.driver_first:
            steps = tr(
                "Follow the advice below, and restart the computer. Then open this program again: it remembers what "
                "you chose, and offers to go on. Nothing has been installed yet."
            )
            yield banner("info", steps)
        else:
            yield label(blocked.text)
        yield from self.cards(without_notes(blocked.findings))

    def _proposal(self, plan: calls.SetupPlan) -> Iterator[QWidget]:
        if warnings := [label(warning) for warning in plan.warnings]:
            yield card(marked("warning", column(*warnings)), status="warning")
        for environment in plan.environments:
            reasons = column(*(label(f"•  {reason}") for reason in environment.reasons(plan.machine)), spacing=3)
            count = len(list(environment.steps))
            steps = folded(str(nmsg("The {count} step", "The {count} steps", count)), step_list(environment.steps))
            where = label(tr("In the new folder {path}", path=environment.folder), "strong")
            yield card(label(tr("Recommended"), "muted"), label(environment.title, "heading"), reasons, where, steps)
        yield from self.cards(without_notes(plan.findings))
        yield column(*map(label, plan.notes), spacing=4)

    def _progress(self) -> Iterator[QWidget]:
        if self._busy:
            yield from self.download.running()
            yield label(tr("You can cancel or close the window at any time: only the downloads are then kept."))
        yield self.download.log

    def _clear(self) -> None:
        self._plan = self._blocked = None
        self._installing = False

    def _to_form(self) -> None:
        self._clear()
        self.session.go("setup")

    def _take(self, build: Build) -> None:
        self.form.fill(replace(self.form.request, wanted=f"{build.framework}=={build.version}"))
        self._make_plan()

    def _try_again(self) -> None:
        (self._install if self._installing else self._make_plan)()

    def _make_plan(self) -> None:
        self._clear()
        try:
            request = replace(self.form.request, options=self.session.options)
        except BadInput as bad:
            self.session.tell(bad)
            return

        def work(host: Host, _: Report) -> calls.SetupPlan | calls.Blocked:
            try:
                return calls.make_plan(host, request)
            except calls.Blocked as blocked:
                if blocked.driver_first:
                    calls.remember(host, calls.checked(host, request))
                return blocked

        def on_result(result: calls.SetupPlan | calls.Blocked) -> None:
            self._plan, self._blocked = (None, result) if isinstance(result, calls.Blocked) else (result, None)

        self.session.start("setup", "setup", work, on_result)

    def _install(self) -> None:
        session, plan, options = self.session, self._plan, self.session.options
        assert plan is not None

        def work(host: Host, report: Report) -> tuple[Diagnosis, list[str]]:
            made = calls.carry_out(host, plan, options, report).snapshot.environments
            host = host.afresh()  # it is too late to cancel
            diagnosis, pythons = session.check_everything(host), []
            for each in made:
                diagnosis, python = operations.include(host, diagnosis, each.python)
                pythons.append(python)
            return diagnosis, pythons

        def on_result(result: tuple[Diagnosis, list[str]]) -> None:
            diagnosis, pythons = result
            for python in reversed(pythons):
                session.adopt(diagnosis, python)
            self._clear()
            self.form.fill(SetupRequest("", ""))
            several = msg(
                "The environments are made. This tests the first: choose each of the others on “Your stack” to test it."
            )
            session.test(several if pythons[1:] else msg("The environment is made."))

        self._installing = True
        self.download.reset()
        session.start("setup", "setup", work, on_result, self.download.show)
