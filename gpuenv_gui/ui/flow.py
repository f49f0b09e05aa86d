"""Takes an operation through the window: plan, wait for the user's consent, apply, and retry."""

from collections.abc import Callable
from typing import Generic, Protocol

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.text import Text
from gpuenv_gui.operations.operation import Operation, P, PlanView, R
from gpuenv_gui.ui.jobs import Report

Start = Callable[..., None]  # `Session.start`, with its activity and page filled in


class ProgressDisplay(Protocol):
    def reset(self, title: Text | None = None) -> None: ...

    def show(self, progress: Progress) -> None: ...


class Flow(Generic[P, R]):
    """Holds no widgets, so that one flow can span several pages.

    `options` is read each time that work starts. `make_plan` reads the page's fields, and calls `plan`.
    """

    def __init__(
        self,
        start: Start,
        options: Callable[[], IndexOptions],
        make_plan: Callable[[], None],
        on_applied: Callable[[P, R], None],
        start_applying: Start | None = None,
    ) -> None:
        self._start_planning, self._start_applying = start, start_applying or start
        self._options, self._make_plan, self._on_applied = options, make_plan, on_applied
        self.display: ProgressDisplay | None = None
        self.view: PlanView[P] | None = None  # what the user is asked to agree to
        self.applying = False  # the user has agreed, and the work is running or has failed
        self.licence_accepted = False  # for the plan that is on offer
        self.trusted: tuple[str, ...] = ()  # the third parties whose wheels it may hold
        self._operation: Operation[P, R] | None = None

    @property
    def may_apply(self) -> bool:
        return self.view is not None and (self.licence_accepted or not self.view.licence)

    def plan(
        self,
        prepare: Callable[[Host, Report], Operation[P, R]],
        title: Text | None = None,
        notice: Text | None = None,
        on_report: Report = lambda _: None,
    ) -> None:
        """Make a plan. `prepare` builds the operation off the window's thread, and may report to `on_report`."""
        self.clear()
        self._plan(prepare, title, notice, on_report)

    def trust(self, publisher: str) -> None:
        """Plan again, with the wheels that this third party offers. Calling this is the user's consent to them."""
        operation, view = self._operation, self.view
        if operation and view and not self.applying and any(offer.publisher == publisher for offer in view.offers):
            trusted = (*self.trusted, publisher)
            self.clear()
            self.trusted = trusted
            self._plan(lambda *_: operation, None, None, lambda _: None)

    def _plan(
        self,
        prepare: Callable[[Host, Report], Operation[P, R]],
        title: Text | None,
        notice: Text | None,
        on_report: Report,
    ) -> None:
        options = self._current_options()

        def work(host: Host, report: Report) -> tuple[Operation[P, R], PlanView[P]]:
            operation = prepare(host, report)
            return operation, operation.plan(host, options)

        if self.display:
            self.display.reset(title)
        self._start_planning(work, lambda planned: self.offer(*planned), on_report, notice)

    def offer(self, operation: Operation[P, R], view: PlanView[P]) -> None:
        self._operation, self.view, self.applying, self.licence_accepted = operation, view, False, False

    def apply(self) -> None:
        """Carry out the plan that is on offer. Calling this is the user's consent, but not to a licence."""
        if not self.may_apply:
            return
        assert self._operation is not None
        assert self.view is not None
        operation, plan, options = self._operation, self.view.details, self._current_options()
        self.applying = True
        if self.display:
            self.display.reset()
        self._start_applying(
            lambda host, report: operation.apply(host, plan, options, report),
            lambda result: self._on_applied(plan, result),
            self._on_progress,
        )

    def retry(self) -> None:
        """Start the latest step again, with the options as they are now. Consent is not asked for again."""
        if self.applying:
            self.apply()
        else:
            self._make_plan()

    def clear(self) -> None:
        self._operation, self.view, self.applying = None, None, False
        self.licence_accepted, self.trusted = False, ()

    def _current_options(self) -> IndexOptions:
        """Return the options, with no trust but what was given for this very plan."""
        return replace(self._options(), third_parties=self.trusted)

    def _on_progress(self, progress: Progress) -> None:
        if self.display:
            self.display.show(progress)
