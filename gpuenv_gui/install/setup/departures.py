"""Says where a plan has an older release than the newest of what the user asked for, and why."""

import contextlib
from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement

from gpuenv_gui.install.setup.asking import NO_SOLUTION, Asker
from gpuenv_gui.install.setup.variants import Fitted
from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.hosts import some_of
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirement_lines import limit_text
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.setup.goal import PYTHONS, framework_of, name_of
from gpuenv_gui.plan.setup.stacks import Stack, is_on_pypi

_NEWEST_PYTHON = Stack(PYTHONS[0], None, (), ())


def departures(asker: Asker, fitted: Fitted) -> Iterator[Text]:
    goal, plain, chosen = fitted.goal, fitted.plain.versions, fitted.solution.versions
    from_pypi = {build.framework for build in fitted.stack.builds if is_on_pypi(build, asker.machine)}
    missed = {build.framework: build for build in reversed(fitted.missed) if build.framework in from_pypi}
    if missed and asker.is_online:
        yield msg(
            "{wanted} would fit best, but its maker's server did not supply it, so this is a build from PyPI. "
            "For the other, try again later or with a mirror of that server.",
            wanted=", ".join(f"{build.title}+{build.variant}" for build in missed.values()),
        )
    left = set(goal.applications) - {pin.partition("==")[0] for pin in goal.preferred}

    def older(than: Mapping[str, str], own: Mapping[str, str]) -> Text | None:
        names = [name for name in sorted(left) if name in than and name in own and name in chosen]
        names = [name for name in names if final_version(own[name]) < final_version(than[name])]
        pairs = [str(msg("{name} {version} (not {other})", name=n, version=chosen[n], other=than[n])) for n in names]
        return msg("This plan has {packages}.", packages=some_of(pairs)) if pairs else None

    python = fitted.stack.python_version
    if lead := older(plain, chosen):
        other = msg("The newer release does not go with the build that fits this computer.")
        yield paragraph([lead, *({str(cause): cause for cause in fitted.causes}.values() or [other])])
    if lead := older(fitted.solution.without_wheel, chosen):
        yield paragraph(
            [lead, msg("The newer release has no wheel for this system and Python {python}.", python=python)]
        )
        left -= set(fitted.solution.without_wheel)
    if not (left and asker.is_online):
        return
    if (limits := list(_framework_limits(fitted))) and (lead := older(_without_limits(asker, fitted), plain)):
        yield paragraph([lead, *limits, msg("An older release may not work. To get the newer one, loosen that limit.")])
    elif len(goal.applications) == 1 and (lead := older(_newest(asker, fitted), plain)):
        why = msg("The newer release is not to be had for Python {python} with these requirements.", python=python)
        yield paragraph([lead, why])


def _is_frameworks(name: str) -> bool:
    return bool(framework_of(name)) or has_local_variants(name)


def _framework_limits(fitted: Fitted) -> Iterator[Text]:
    goal = fitted.goal
    asked = [(need.framework, need.specifier) for need in goal.needs]
    asked += [(line.name, str(line.specifier)) for line in map(Requirement, goal.others) if _is_frameworks(line.name)]
    for name, limits in asked:
        if limits:
            yield msg("The project asks for {name}{limits}.", name=name, limits=limits)
    yield from (limit_text(line) for line in goal.constraints if _is_frameworks(line.name))


def _without_limits(asker: Asker, fitted: Fitted) -> dict[str, str]:
    goal = fitted.goal
    proposal = Proposal(
        tuple(line for line in goal.lines if not _is_frameworks(name_of(Requirement(line)))),
        provided=goal.project.excluded if goal.project else (),
        user_constraints=tuple(line for line in goal.constraints if not _is_frameworks(line.name)),
        preferred=goal.preferred,
    )
    with contextlib.suppress(*NO_SOLUTION):
        return asker.solve(fitted.stack, proposal).versions
    return {}


def _newest(asker: Asker, fitted: Fitted) -> dict[str, str]:
    lines = [line for line in fitted.goal.others if name_of(Requirement(line)) in fitted.goal.applications]
    with contextlib.suppress(*NO_SOLUTION):
        return {name: package.version for name, package in asker.alone(_NEWEST_PYTHON, lines).items()}
    return {}
