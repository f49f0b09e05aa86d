"""What stands in the way of a set-up before any index is asked, and whether a driver would clear it."""

import re

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.setup import BasePython
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.alternatives import Alternative
from gpuenv_gui.packages.catalogue import DEFAULT_FRAMEWORK
from gpuenv_gui.plan.recommendation import Recommendation, choose
from gpuenv_gui.plan.setup.goal import PYTHONS, Goal, Need
from gpuenv_gui.plan.setup.releases import nearest
from gpuenv_gui.plan.setup.stacks import SetupConditions, allows_series, builds_for, releases_for
from gpuenv_gui.plan.wanted import Wanted

_DRIVER_FAULTS = (
    "driver-missing",
    "driver-library-mismatch",
    "driver-not-ready",
    "driver-too-old",
    "stub-driver-loaded",
    "gpu-disabled",
)


class CannotRun(Failure):
    """A package that the user asked for has no release for this computer."""


class Blocked(Failure):
    """`instead` are builds that fit the computer as it is."""

    def __init__(self, goal: Goal, answer: Recommendation, *, scanned: bool) -> None:
        self.findings = answer.findings
        self.driver_first = scanned and _needs_driver(answer)
        ways = () if goal.project else answer.alternatives
        self.instead = tuple(way.build for way in ways if way.changes == {"version"})
        if self.driver_first:
            self.findings = _with_guidance(answer)
            super().__init__(msg("The NVIDIA driver comes first. Nothing was installed."))
        elif goal.project and not goal.package and any("version" in way.changes for way in answer.alternatives):
            text = msg("{file} asks for a release that does not fit: change that line, and try again.", file=goal.title)
            super().__init__(text)
        else:
            super().__init__(msg("{wanted} can't be set up as things are. Nothing was changed.", wanted=goal.title))


def require_possible(conditions: SetupConditions, goal: Goal, *, scanned: bool) -> None:
    machine, python = conditions.machine, conditions.python_version
    # Until a project's framework is known, any one shows whether there is a GPU and a driver to choose for.
    for need in goal.needs or (Need(DEFAULT_FRAMEWORK),):
        builds = builds_for(machine, need, python)
        has_driver = machine.driver.works or (conditions.is_planned_only and not scanned)
        if not (has_driver and (builds or (machine.usable_gpus and not goal.needs))):
            answer = choose(machine, Wanted(need.framework, _nearest_release(need)), python, scanned=scanned)
            raise Blocked(goal, answer, scanned=scanned)


def blocked_release(
    conditions: SetupConditions, goal: Goal, need: Need, version: str, *, scanned: bool
) -> Blocked | None:
    """Return the refusal if the release that the other packages require can't run here with any Python."""
    answer = choose(conditions.machine, Wanted(need.framework, version), None, scanned=scanned)
    if answer.build:
        return None
    blocked = Blocked(goal, answer, scanned=scanned)
    if not blocked.driver_first:
        blocked.text = msg(
            "{wanted} requires {framework}, which does not fit this computer. Nothing was changed.",
            wanted=goal.title,
            framework=answer.wanted.title,
        )
        if fitting := [way.build for way in answer.alternatives if way.changes == {"version"}]:
            # The usual advice is to take another release of the framework, which the application forbids.
            advice = msg(
                "Look for a newer release or a successor of {wanted}. To try it with {build}, which fits but which its "
                "makers do not support, set that up, and add {wanted} and what else it requires with "
                "“pip install --no-deps”.",
                wanted=goal.title,
                build=nearest(fitting, version).title,
            )
            first, *rest = blocked.findings
            is_of_release = goal.package and first.framework == need.framework
            blocked.findings = (replace(first, advice=advice) if is_of_release else first, *rest)
    return blocked


def within_projects_pythons(conditions: SetupConditions, goal: Goal) -> SetupConditions:
    """Keep to the Pythons that the project allows. Raise if the user insists on another."""
    limits, python = goal.project.python if goal.project else "", conditions.python_version
    if not any(allows_series(limits, series) for series in ([python] if python else PYTHONS)):
        text = msg(
            "{file} asks for Python {limits}, which rules out {python}.",
            file=goal.title,
            limits=limits,
            python=python or f"{PYTHONS[-1]}-{PYTHONS[0]}",
        )
        raise BadInput(text)
    allowed = SpecifierSet(limits)

    def serves(base: BasePython) -> bool:
        # conda-forge gives a series' last release, so an installed one that is too early gives way only to that.
        can_fetch = conditions.has_conda_forge and not conditions.insists_on_base
        return allowed.contains(base.version) or not (can_fetch and allowed.contains(f"{short(base.version)}.99"))

    if project := goal.project:
        programs = project.conda if conditions.has_conda_forge and not conditions.insists_on_base else ()
        conditions = replace(conditions, first_python=project.python_version, programs=programs)
    return replace(conditions, python_limits=limits, pythons=tuple(filter(serves, conditions.pythons)))


def _nearest_release(need: Need) -> str | None:
    if need.version or not need.specifier:
        return need.version
    named = re.search(r"\d[\d.]*\d|\d", need.specifier)
    return next(reversed(releases_for(need)), named[0] if named else None)


def _with_driver(answer: Recommendation) -> Alternative | None:
    return next((way for way in answer.alternatives if way.changes == {"driver"}), None)


def _needs_driver(answer: Recommendation) -> bool:
    if answer.machine.driver.works:
        return _with_driver(answer) is not None
    return any(finding.code in _DRIVER_FAULTS for finding in answer.findings)


def _with_guidance(answer: Recommendation) -> tuple[Finding, ...]:
    """Add how to update a driver that is merely old. The check has given its advice for one that does not work."""
    machine, way = answer.machine, _with_driver(answer)
    if not (way and machine.driver.works):
        return answer.findings
    guidance = driver_guidance(machine, way.build.cuda)
    return tuple(
        replace(finding, advice=paragraph([finding.advice, guidance.advice]), actions=guidance.actions)
        if finding.link == "driver" and finding.framework
        else finding
        for finding in answer.findings
    )
