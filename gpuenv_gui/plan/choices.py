"""The real alternatives to a plan: a newer driver, or another release of the package on the other side of a clash."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.plan import Choice
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.candidates import Candidate, Problem
from gpuenv_gui.plan.clashes import other_sides


def choices_for(problem: Problem) -> Iterator[Choice]:
    """Yield the ways in which the package at fault could stay as it is."""
    subject, user = problem.subject, problem.subject.framework
    codes = {cause.code for cause in problem.causes}
    if codes == {"driver-too-old"} and driver_guidance(subject.machine, user.cuda).possible:
        guidance = driver_guidance(subject.machine, user.cuda)
        title = msg("Update the driver, and keep {framework}", framework=user.title)
        own = tuple(action for action in problem.causes[0].actions if not isinstance(action, str))
        yield Choice(title, guidance.advice, actions=own or guidance.actions)
    for other in other_sides(problem):
        build, moved = other.candidates[0].build, ", ".join(move.name for move in other.candidates[0].moves)
        assert build
        names = {"kept": user.title, "build": build.title, "cuda": build.cuda}
        detail = msg("These change with it: {packages}.", packages=moved) if moved else None
        yield Choice(msg("Keep {kept}, and use {build} for CUDA {cuda}", **names), detail, (_spelt(build),))


def choice_of(candidate: Candidate, detail: Text | None = None) -> Iterator[Choice]:
    if build := candidate.build:
        title = msg("Use {build} for CUDA {cuda}", build=build.title, cuda=build.cuda)
        yield Choice(title, detail, (_spelt(build),))


def _spelt(build: Build) -> str:
    """Return the build as `fix --use` takes it."""
    variant = f"+{build.variant}" if entry_of(build.framework).variant_in_local_version else ""
    return f"{build.package}=={build.version}{variant}"
