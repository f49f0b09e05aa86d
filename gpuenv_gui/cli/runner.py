"""Runs an operation in the terminal: shows its plan, stops for a dry run, asks for consent, and applies it."""

from argparse import Namespace
from functools import partial
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.mirror_fallback import MirrorFallback
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.plan import Choice, IndexOptions
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.operation import Operation, P, PlanView, R, recovered_notice

T = TypeVar("T")


class Runner(Generic[P, R]):
    """Obeys --yes, and --dry-run and --licence where the command has them."""

    def __init__(
        self, host: Host, arguments: Namespace, terminal: Terminal, operation: Operation[P, R], options: IndexOptions
    ) -> None:
        self.plan: P | None = None  # the latest that was made
        self._host, self._terminal, self._operation = host, terminal, operation
        self._show_licence = getattr(arguments, "licence", False)
        self._dry_run = getattr(arguments, "dry_run", False) or self._show_licence
        self._asking = not (arguments.yes or self._dry_run)
        self._declined: set[str] = set()  # third parties
        self._fallback = MirrorFallback(host, terminal, options, asking=not arguments.yes)

    def run(self) -> tuple[P, R | None]:
        """Return the plan and its result, which is None after a dry run or if there was nothing to apply."""
        terminal = self._terminal
        while True:
            view = self._make_plan(self._operation)
            self.plan = view.details
            if self._asking and terminal.can_ask and self._ask_about_third_parties(view):
                continue
            self._show(view)
            if not view.sections:
                return view.details, None
            if self._dry_run:
                if view.licence and not self._show_licence:
                    terminal.say(tr("To read the licence in full, add --licence."))
                say_dry_run(terminal)
                return view.details, None
            if self._asking:
                question = tr("Accept the licence, and install?") if view.licence else None
                terminal.require_consent(self._host.cancel, question)
            result = self._apply(self._operation, view.details)
            if not view.recovers:
                return view.details, result
            terminal.note(recovered_notice())

    def run_agreed(self, operation: Operation[Any, T]) -> T:
        """Plan and apply an operation that needs no further consent, with any mirror that has been chosen."""
        return self._apply(operation, self._make_plan(operation).details)

    def fail(self, failure: Failure, document: Document) -> int:
        """Report a failure with the JSON of what is known so far, and return the exit code."""
        if isinstance(failure, BadInput):  # every command reports that in the same way
            raise failure
        self._terminal.document({"error": str(failure.text), **document})
        self._terminal.fail(failure.text)
        return 1

    def _make_plan(self, operation: Operation[T, Any]) -> PlanView[T]:
        return self._fallback.run(lambda options, _: operation.plan(self._host, options), operation.prefix)

    def _apply(self, operation: Operation[Any, T], plan: object) -> T:
        return self._fallback.run(partial(operation.apply, self._host, plan), operation.prefix)

    def _ask_about_third_parties(self, view: PlanView[P]) -> bool:
        """Ask about each publisher by itself, and return whether one was trusted, which calls for a new plan."""
        terminal, options = self._terminal, self._fallback.options
        for publisher in dict.fromkeys(offer.publisher for offer in view.offers):
            if publisher in self._declined or publisher in options.third_parties:
                continue
            for offer in view.offers:
                if offer.publisher == publisher:
                    terminal.say(offer.text, prompting=True)
            if terminal.confirm(
                tr("Trust the wheels of {publisher} this time?", publisher=publisher), self._host.cancel
            ):
                self._fallback.options = replace(options, third_parties=(*options.third_parties, publisher))
                return True
            self._declined.add(publisher)
        return False

    def _show(self, view: PlanView[P]) -> None:
        say = partial(self._terminal.say, prompting=self._asking and bool(view.sections))
        if view.licence and (self._show_licence or (self._asking and self._terminal.can_ask)):
            for line in (*view.licence.expandtabs().splitlines(), ""):
                say(line)
        for sentence in view.summary:
            say(sentence)
        for section in view.sections:
            if section.recommendation:
                say(tr("Recommended: {stack}", stack=section.recommendation), style="green")
            for reason in section.reasons:
                say(f"- {reason}", 2)
            say(section.title, style="bold")
            for caution in section.cautions:
                say(caution, style="yellow")
            for step in section.steps:
                say(f"- {step.title}", 2)
            if section.recommendation:
                say()
        for line in (line for diff in view.diffs for line in diff.split("\n")):
            say(line.expandtabs(), 2, style={"+": "green", "-": "red"}.get(line[:1], ""))
        if view.broken_requirements:
            say(tr("These requirements would no longer be met:"), style="yellow")
        for requirement in view.broken_requirements:
            say(f"- {requirement}", 2)
        for obstacle in view.obstacles:
            say(tr("This plan does not fix: {title}", title=obstacle.title), style="yellow")
            for advice in (obstacle.advice, *(f"  {command}" for command in obstacle.commands)):
                say(advice, 2)
        for finding in view.findings:
            say(tr("{title}. {advice}", title=finding.title, advice=finding.advice), style="yellow")
        for warning in view.warnings:
            say(warning, style="yellow")
        for note in view.notes:
            say(note)
        for offer in view.offers:
            if offer.publisher not in self._declined:
                say(offer.text, style="yellow")
                say(tr("To take it, add: {option}", option=f"--trust-publisher {offer.publisher}"), 2)
        for choice in view.choices if view.sections else ():  # without a plan, the command first says why
            for line in choice_lines(choice):
                say(line)


def choice_lines(choice: Choice) -> list[str]:
    detail = [f"  {choice.detail}"] if choice.detail else []
    return [tr("Another way: {title}", title=choice.title), *detail, *(f"    {action}" for action in choice.actions)]


def say_dry_run(terminal: Terminal) -> None:
    terminal.say(tr("This was a dry run: nothing was changed."))
