"""Decides, from a report alone, how one environment is fixed: by `fix`, by a new one, or by hand."""

from collections.abc import Sequence

from gpuenv_gui.model.finding import Diagnosis, Finding, root_causes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.offers import NewEnvironment
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.plan.proposal import propose
from gpuenv_gui.plan.replacement import needs_another_build
from gpuenv_gui.plan.separate import new_environments


class Move(Record, frozen=True):
    """A framework that gets an environment of its own."""

    causes: tuple[Finding, ...]
    why: Text
    offer: NewEnvironment


class Remedy(Record, frozen=True):
    by_hand: tuple[Finding, ...] = ()
    by_fix: tuple[Finding, ...] = ()
    notes: tuple[Text, ...] = ()  # on a change of build
    rounds: int = 0  # how often `fix` must run: it replaces one build at a time, and does nothing else then
    moves: tuple[Move, ...] = ()


def remedy_for(diagnosis: Diagnosis, environment: Environment) -> Remedy:
    machine, findings = diagnosis.snapshot.machine, diagnosis.findings_for(environment.python)
    causes = [cause for cause in root_causes(findings) if cause.python]
    clashes = [obstacle for obstacle in propose(machine, environment, findings).obstacles if obstacle not in findings]
    parts = [_for_environment(environment, [cause for cause in causes if cause.framework is None])]
    for framework in environment.gpu_users:
        own = tuple(cause for cause in causes if cause.framework == framework.name)
        proposal = propose(
            machine, environment, [finding for finding in findings if finding.framework == framework.name]
        )
        others = (*clashes, *proposal.obstacles)
        obstacle = next(
            (other for other in others if other.framework == framework.name and other not in findings), None
        )
        parts.append(_for_framework(machine, environment, framework, own, proposal, obstacle))
    repaired = [part for part in parts if part.by_fix]
    replacements = sum(part.rounds for part in repaired)
    return Remedy(
        tuple(finding for part in parts for finding in part.by_hand),
        tuple(finding for part in parts for finding in part.by_fix),
        tuple(note for part in parts for note in part.notes),
        replacements + (replacements < len(repaired)),
        tuple(move for part in parts for move in part.moves),
    )


def _for_environment(environment: Environment, causes: Sequence[Finding]) -> Remedy:
    interrupted = [cause for cause in causes if cause.code == "install-damaged" and environment.unfinished_repair]
    return Remedy(tuple(cause for cause in causes if cause not in interrupted), tuple(interrupted))


def _for_framework(
    machine: Machine,
    environment: Environment,
    framework: Framework,
    causes: tuple[Finding, ...],
    proposal: Proposal,
    obstacle: Finding | None,
) -> Remedy:
    forced = {library.component for library in framework.libraries if library.is_forced}
    replacing = any(map(needs_another_build, causes))
    repairable = tuple(
        cause
        for cause in causes
        if needs_another_build(cause)
        or cause.requirements
        or (cause.components and forced.isdisjoint(cause.components))
    )
    rest = tuple(cause for cause in causes if cause not in repairable)
    gpu_unknown = not any(gpu.capability for gpu in machine.gpus) and not machine.driver.works
    why = None if gpu_unknown else _why_move(environment, framework, causes, proposal, obstacle)
    is_framework = framework in environment.frameworks  # any other package's name is a stranger's text
    offers = new_environments(machine, environment, [framework.name]) if why and is_framework else []
    if why and offers:
        moved = tuple(cause for cause in causes if cause.severity == "error") or causes
        return Remedy(moves=(Move(moved, why, offers[0]),))
    if why or obstacle:
        return Remedy((*causes, obstacle) if obstacle else causes)
    if proposal.changes_something:
        partly = tuple(cause for cause in rest if cause.components)
        return Remedy(rest, repairable or partly, proposal.notes, int(replacing))
    # `fix` plans again on that machine, where the driver will by then work and show the GPU.
    if gpu_unknown or any(cause.code == "driver-too-old" for cause in causes):
        later = tuple(cause for cause in repairable if cause.code != "driver-too-old")
        return Remedy(tuple(cause for cause in causes if cause not in later), later)
    return Remedy(causes)


def _why_move(
    environment: Environment,
    framework: Framework,
    causes: Sequence[Finding],
    proposal: Proposal,
    obstacle: Finding | None,
) -> Text | None:
    """Return why `fix` would refuse this environment, as far as a report shows it."""
    codes = {cause.code for cause in causes if cause.severity == "error"}
    distribution = environment.distribution(framework.distribution)
    if obstacle and obstacle.code == "package-conflict":
        return msg("A repair would harm another package in the present environment.")
    if "platform-unsupported" in codes:
        return msg("An earlier release can use a GPU on this system.")
    if environment.markers.get("pointer_bits") == "32":
        return msg("CUDA needs a 64-bit Python.")
    if not proposal.changes_something:
        unfit = not obstacle and "driver-too-old" not in codes and any(map(needs_another_build, causes))
        return msg("No build that fits can be put into the present environment.") if unfit else None
    if environment.kind == "system" or framework.site != environment.site:
        return msg("The present installation belongs to the system or another tool, so it must not be changed.")
    if proposal.notes and distribution and distribution.from_conda:
        return msg("The present installation belongs to conda, so it must not be replaced.")
    return None
