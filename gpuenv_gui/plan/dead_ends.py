"""What to say when no candidate is left."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.gpu_packages import advice_without_repair
from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.plan.candidates import Candidate, Problem
from gpuenv_gui.plan.packages import would_break


def without_release(problem: Problem, tried: Candidate, cause: Text) -> Finding:
    """Return the finding for a problem whose best candidate failed for this cause, and whose others did too."""
    subject = problem.subject
    if others := [move for move in tried.moves if move.name != subject.framework.distribution and tried.build]:
        return would_break(subject, [move.name for move in others], [*(move.why for move in others), cause])
    title = msg("No other release of {package} was found that fits", package=subject.framework.distribution)
    fault = (*problem.causes, *problem.obstacles)[0]
    seen = [msg("{problem}.", problem=fault.title), cause]
    finding = subject.finding("package-conflict", "framework", title, advice_without_repair(fault), seen)
    return finding if tried.build else replace(finding, actions=fault.actions)


def nothing_left(environment: Environment, rejected: Sequence[Rejection]) -> Finding:
    others = ", ".join(sorted({name for earlier in rejected for name in earlier.packages}))
    title = msg("Every repair that was tried would break {others}", others=others)
    advice = msg("Uninstall {others} and repair again, or make a new environment.", others=others)
    framework = next(iter(rejected[0].plan.frameworks), None)
    return Finding("package-conflict", "error", "framework", title, advice, (), environment.python, framework)
