"""A new operation gets its plan shown, a dry run, consent and retries from the runner."""

from argparse import Namespace

import pytest

from gpuenv_gui.cli.runner import Runner
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.model.errors import Cancelled, IndexFailure
from gpuenv_gui.model.plan import IndexOptions, Step
from gpuenv_gui.model.text import verbatim
from gpuenv_gui.operations.operation import Operation, PlanSection, PlanView


class Paint(Operation):
    def __init__(self, failures=0):
        self.failures, self.attempts = failures, 0

    def plan(self, host, options):
        section = PlanSection(verbatim("The shed"), (Step("paint", verbatim("Paint it red")),))
        return PlanView("red", (section,), notes=(verbatim("It takes an hour."),))

    def apply(self, host, plan, options, on_progress):
        self.attempts += 1
        if self.attempts <= self.failures:
            raise IndexFailure(verbatim("The shop is closed."))
        return f"painted {plan}"


@pytest.fixture
def run(computer, monkeypatch):
    def run_with(operation, *answers, dry_run=False):
        replies = iter(answers)
        monkeypatch.setattr("gpuenv_gui.cli.terminal._person_is_there", lambda: True)
        monkeypatch.setattr(Terminal, "ask", lambda *_: next(replies))
        arguments, terminal = Namespace(yes=False, dry_run=dry_run), Terminal(as_json=False, colour=False)
        return Runner(computer.host(), arguments, terminal, operation, IndexOptions()).run()

    return run_with


def test_a_dry_run_shows_the_plan_and_applies_nothing(run, capsys):
    assert run(Paint(), dry_run=True) == ("red", None)
    assert capsys.readouterr().out.splitlines() == [
        "The shed",
        "  - Paint it red",
        "It takes an hour.",
        "This was a dry run: nothing was changed.",
    ]


def test_a_declined_plan_is_not_applied(run):
    operation = Paint()
    with pytest.raises(Cancelled):
        run(operation, "n")
    assert operation.attempts == 0


def test_a_retry_does_not_ask_for_consent_again(run):
    operation = Paint(failures=1)
    assert run(operation, "y", "1") == ("red", "painted red")
    assert operation.attempts == 2
