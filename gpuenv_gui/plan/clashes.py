"""Ways out of a clash between packages. Any of them may be the one to change."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import SELF_CONTAINED, component_of_package, split_cuda_suffix
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import can_agree, demands
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.frameworks import cuda_wheels_of
from gpuenv_gui.plan.candidates import Candidate, Decided, Move, Problem, can_move, moves_for_pins
from gpuenv_gui.plan.neighbours import can_share
from gpuenv_gui.plan.package_releases import extended_framework, framework_pin
from gpuenv_gui.plan.replacement import builds_near, is_installed, with_builds


def without_pins(environment: Environment, decided: Decided) -> Environment:
    """Return the environment as if the packages that are free to move needed nothing."""
    free = {installed.name for installed in environment.distributions if can_move(environment, installed.name, decided)}
    return replace(
        environment,
        distributions=tuple(
            replace(installed, requires=()) if installed.name in free else installed
            for installed in environment.distributions
        ),
        packages=tuple(package for package in environment.packages if package.distribution not in free),
    )


def moving_the_pinners(subject: Subject, wanted: Proposal, decided: Decided) -> Iterator[Candidate]:
    """Yield the framework's repair, with other releases of the packages that are in its way."""
    environment, framework = subject.environment, subject.framework
    wanted, demanded = replace(wanted, frameworks=(framework.name,)), demands(environment)
    pinning = moves_for_pins(environment, wanted.requirements, (), demanded, decided)
    twins = [name for name in wanted.retired if component_of_package(name)]
    users: dict[str, Move] = {}
    for twin in twins:
        is_behind = int(split_cuda_suffix(twin)[1] or 0) < major(framework.cuda or "")
        requiring = {demand.by for demand in demanded.get(twin, ()) if can_move(environment, demand.by, decided)}
        for name in sorted(requiring | _loading(environment, twin)):
            names = {"other": name, "twin": twin, "framework": framework.title}
            why = msg("{other} needs {twin}, which overwrites files of {framework}.", **names)
            move = Move(name, "newer" if is_behind else "older", why)
            users[name] = move if name in requiring else replace(move, by_binaries=True, cuda=framework.cuda)
    barred = tuple(f"{twin}<0" for twin in twins)
    moves = {move.name: move for move in pinning} | users
    yield Candidate(replace(wanted, constraints=(*wanted.constraints, *barred)), tuple(moves.values()))
    components = (component_of_package(twin) for twin in twins)
    are_gpu_packages = users.keys() <= {package.distribution for package in environment.packages}
    if users and are_gpu_packages and all(found and found.name in SELF_CONTAINED for found in components):
        # Such a library has the same name and functions for every CUDA, so the framework's copy serves both.
        note = msg(
            "No release of {others} does without {twin}, so it stays, and uses the files of {framework}. pip may bring "
            "{twin} back: if it does, repair again.",
            others=", ".join(users),
            twin=", ".join(twins),
            framework=framework.title,
        )
        yield Candidate(replace(wanted, notes=(*wanted.notes, note)), tuple(pinning))


def sharing_builds(subject: Subject, decided: Decided) -> tuple[Candidate, ...]:
    """Return the builds of a framework that could use the libraries of the others, as its own can't."""
    framework = subject.framework
    others = [other for other in subject.environment.frameworks if other.name != framework.name and other.cuda]
    builds = [
        build
        for build in (builds_near(subject) if others else ())
        if not is_installed(build, framework)
        and all(major(other.cuda or "") == major(build.cuda) and can_share(build, other) for other in others)
    ]
    return with_builds(subject, builds, decided).candidates if builds else ()


def other_sides(problem: Problem) -> Iterator[Problem]:
    """Yield for each framework on the other side of a clash the builds that would let the package at fault stay."""
    subject, kept = problem.subject, problem.subject.framework
    environment, codes = subject.environment, {cause.code for cause in problem.causes}
    for framework in environment.frameworks:
        other = replace(subject, framework=framework)
        if isinstance(kept, GpuPackage):
            pin = framework_pin(environment, kept.distribution)
            if not (pin and "package-conflict" in codes and framework is extended_framework(environment)):
                continue
            builds = [build for build in builds_near(other) if can_agree(pin, f"=={build.version}")]
        elif codes or problem.is_decided or framework.name == kept.name or not framework.cuda:
            continue
        else:
            builds = [build for build in builds_near(other) if can_share(build, kept)]
            builds = [build for build in builds if major(build.cuda) == major(kept.cuda or "")]
        if not any(is_installed(build, framework) for build in builds):  # or the clash is not with this one
            found = with_builds(other, builds, {kept.distribution: kept.version})
            if found.candidates:
                yield found


def _loading(environment: Environment, wheel: str) -> set[str]:
    """Return the GPU packages that would use this wheel, whether or not they require it."""
    return {
        package.distribution
        for package in environment.packages
        if any(needed.package == wheel for needed in cuda_wheels_of(package, environment))
    }
