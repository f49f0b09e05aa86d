"""Chooses the Python: the first that fits, unless another has a newer application or needs fewer source builds."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from packaging.requirements import Requirement

from gpuenv_gui.download.threads import run_parallel
from gpuenv_gui.install.pylock import NotOnIndex
from gpuenv_gui.install.setup.asking import NO_SOLUTION, Asker, has_wheel
from gpuenv_gui.install.setup.variants import Fitted
from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.errors import Failure, Unsatisfiable
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.versions import release
from gpuenv_gui.plan.setup.goal import differences, name_of
from gpuenv_gui.plan.setup.stacks import OLDEST_TO_SETTLE_FOR, Stack

_NEWEST_TO_FETCH = (3, 13)  # other packages take a while to publish wheels for a new Python
_BEST_SERVED = ("3.11", "3.12")


class _Candidate(Record, frozen=True):
    fitted: Fitted
    behind: dict[str, str]  # the newer releases of what the user asked for that this Python could have by themselves

    def cost(self, other: "_Candidate") -> tuple[int, int, int]:
        ours, theirs = self.fitted.solution.versions, other.fitted.solution.versions
        older = sum(final_version(ours[name]) < final_version(theirs[name]) for name in self.behind if name in theirs)
        return older, len(differences(self.fitted.goal, ours)), len(self.fitted.solution.source)


def best_of(asker: Asker, first: Fitted, others: Sequence[Stack], fit: Callable[[Stack], Fitted]) -> Fitted:
    """Return `first`, or what `fit` gives for the first of the other Pythons that does best."""
    if not (others and asker.is_online):
        return first
    best = _candidate(asker, first)
    goal, solution = first.goal, first.solution
    asked = {*goal.applications, *(pin.partition("==")[0] for pin in goal.preferred)}
    lacking = {stub.name: stub.version for stub in solution.source}
    lacking |= {name: version for name, version in solution.without_wheel.items() if name in asked}
    may_do_better = bool(differences(goal, first.plain.versions)) or _may_be_the_cause(asker, best)

    def attempt(stack: Stack) -> _Candidate | None:
        python = release(stack.python_version)
        is_usual = python >= OLDEST_TO_SETTLE_FOR and (stack.base is not None or python <= _NEWEST_TO_FETCH)
        gains = _with_wheels(asker, stack, lacking)
        if not (gains or (is_usual and may_do_better)):
            return None
        try:
            fitted = fit(stack)
        except Failure:
            asker.host.cancel.check()
            return None
        # An old Python gets old releases of everything, so it is worth having only for those very wheels.
        if is_usual or any(fitted.solution.versions.get(name) == lacking[name] for name in gains):
            return _candidate(asker, fitted)
        return None

    for other in run_parallel(asker.host, [partial(attempt, stack) for stack in others]):
        if other and other.cost(best) < best.cost(other):
            best = other
    return best.fitted


def _candidate(asker: Asker, fitted: Fitted) -> _Candidate:
    goal, versions = fitted.goal, fitted.solution.versions
    locked = {pin.partition("==")[0] for pin in goal.preferred}
    lines = [line for line in goal.others if name_of(Requirement(line)) in goal.applications - locked]
    behind = {}
    with contextlib.suppress(*NO_SOLUTION):
        for name, newest in asker.alone(fitted.stack, lines).items() if lines else ():
            if name in versions and final_version(versions[name]) < final_version(newest.version):
                behind[name] = newest.version
    return _Candidate(fitted, behind)


def _may_be_the_cause(asker: Asker, candidate: _Candidate) -> bool:
    """Tell whether the Python may be what keeps a release back. Mostly it is the machine, or another package."""
    stack, goal = candidate.fitted.stack, candidate.fitted.goal
    if not candidate.behind or stack.python_version not in _BEST_SERVED:
        return bool(candidate.behind)
    newest = tuple(f"{name}=={version}" for name, version in candidate.behind.items())
    try:
        asker.solve(stack, Proposal(newest, provided=goal.project.excluded if goal.project else ()))
    except Unsatisfiable as failure:
        return isinstance(failure, NotOnIndex) or "Python" in str(failure.text)
    return False


def _with_wheels(asker: Asker, stack: Stack, releases: dict[str, str]) -> list[str]:
    """Return those of the releases that have a wheel for this Python."""
    with contextlib.suppress(*NO_SOLUTION):
        found = asker.alone(stack, [f"{name}=={version}" for name, version in releases.items()]) if releases else {}
        return [name for name, package in found.items() if has_wheel(package)]
    return []
