"""Runs a process that answers check after check, each within its own time limit."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpuenv_gui.host.process import Deadline, Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer, answers

OWN_PROCESSES: set[int] = set()  # so that the sensors do not list the test among the GPU's other users
FRAMEWORK_TIME_LIMIT = 300  # for each operation; a first import compiles .pyc files
PTX_TIME_LIMIT = 3600
_OUTPUT_KEPT = 8000
_SECONDS_TO_END = 5  # once it has answered everything


class Ending(NamedTuple):
    outcome: Outcome
    check: str | None  # the one that failed
    answer: Answer  # its own account of that, if it could give one

    @property
    def output(self) -> str:
        """The end of what the process printed."""
        return self.outcome.stderr[-_OUTPUT_KEPT:]


def run_checks(
    host: Host, command: Sequence[str], limits: Mapping[str, float], on_answer: Callable[[Answer], None]
) -> Ending:
    """Run the command until a check fails or all have passed.

    `limits` has the checks in their order. `on_answer` gets each that passes, and each report of progress.
    """
    pending = list(limits)
    failure: Answer = {}
    deadline = Deadline(limits[pending[0]])

    def on_line(line: str) -> None:
        for answer in answers(line):
            if "pid" in answer:
                OWN_PROCESSES.add(answer["pid"])
            elif pending and not failure and pending[0] in (answer.get("check"), answer.get("progress")):
                if "error" in answer:
                    failure.update(answer)
                elif "check" in answer:
                    pending.pop(0)
                deadline.renew(limits[pending[0]] if pending and not failure else _SECONDS_TO_END)
                if not failure:
                    on_answer(answer)

    outcome = host.run(command, deadline, on_line=on_line)
    return Ending(outcome, next(iter(pending), None), failure)
