"""The releases that the user has decided on, with `fix --use`."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import allows
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major, parts, short
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.plan.blocked import why_nothing_fits
from gpuenv_gui.plan.candidates import Candidate, Decided, Move, Problem, direction_of, joined
from gpuenv_gui.plan.clashes import other_sides
from gpuenv_gui.plan.replacement import builds_near, is_installed, with_builds
from gpuenv_gui.plan.wanted import Wanted


def read_decisions(typed: Sequence[str], environment: Environment) -> dict[str, str]:
    """Return the versions by distribution. One that is installed already is spelt as the environment has it."""
    decided: dict[str, str] = {}
    for text in typed:
        name, version = _parsed(text)
        installed = environment.distribution(name)
        if not (installed or _framework_named(environment, name) or is_cuda_package(name)):
            raise BadInput(msg("{name} is not installed here, and --use only changes what is.", name=name))
        if installed and allows(Requirement(f"{name}=={version}"), installed.version):
            version = installed.version
        if decided.setdefault(name, version) != version:
            raise BadInput(msg("--use names two releases of {name}: give one.", name=name))
    return decided


def as_decided(machine: Machine, environment: Environment, problems: list[Problem], decided: Decided) -> list[Problem]:
    """Put the user's decisions first, and in the place of our own for those packages."""
    unfit = {problem.subject.framework.name for problem in problems if problem.causes}
    chosen = _decided_builds(machine, environment, decided, unfit)
    moves = tuple(_decided_moves(environment, decided))
    names = {move.name for move in moves}
    problems = [problem for problem in problems if problem.subject.framework.distribution not in names]
    for index, problem in enumerate(problems):
        user = problem.subject.framework
        if decided.get(user.distribution) == user.version and not chosen:
            # It is to stay, so what is on the other side of the clash has to change.
            problems[index] = problem = replace(problem, candidates=tuple(_sparing(problem)))
            if not problem.candidates and (other := next(other_sides(problem), None)):
                chosen = replace(other, is_decided=True)
    chosen = chosen or next((problem for problem in problems if problem.replaces_build and moves), None)
    if chosen:
        candidates = tuple(
            replace(candidate, moves=(*moves, *(move for move in candidate.moves if move.name not in names)))
            for candidate in chosen.candidates
        )
        return [replace(chosen, candidates=candidates, is_decided=True)]
    if not moves:
        return problems
    packages = [package for package in environment.packages if package.distribution in names]
    candidate = Candidate(Proposal(frameworks=tuple(package.name for package in packages)), moves)
    nobody = Framework(moves[0].name, "", moves[0].name, environment.site)
    subject = Subject(machine, environment, next(iter(packages), nobody))
    return [Problem(subject, (candidate,), is_decided=True), *problems]


def _sparing(problem: Problem) -> Iterator[Candidate]:
    """Yield the candidates that leave the version of the package at fault as it is."""
    user = problem.subject.framework
    for candidate in problem.candidates:
        is_replaced = candidate.build and parts(candidate.build.version)[:3] != parts(user.version)[:3]
        if not is_replaced and all(move.name != user.distribution for move in candidate.moves):
            yield candidate


def _decided_builds(machine: Machine, environment: Environment, decided: Decided, unfit: set[str]) -> Problem | None:
    """Return the change of build for the frameworks that the user has named, and raise if no such build fits.

    `unfit` are the frameworks that can't stay as they are.
    """
    changes: list[tuple[Framework, list[Build]]] = []
    for name, version in decided.items():
        if framework := _framework_named(environment, name):
            stays = framework.name not in unfit and framework.cuda_build and name == framework.distribution
            if stays and version == framework.version:
                continue
            is_unfit_build = version == framework.version
            builds = _builds(Subject(machine, environment, framework), name, version, any_variant=is_unfit_build)
            if not (stays and any(is_installed(build, framework) for build in builds)):
                changes.append((framework, builds))
    problems = []
    for framework, builds in changes:
        others = [other for other, _ in changes if other is not framework]
        problem = with_builds(Subject(machine, _without(environment, others), framework), builds, decided)
        if not problem.candidates:
            raise refusal(decided, [_told(obstacle.title, *obstacle.evidence) for obstacle in problem.obstacles])
        problems.append(problem)
    if not problems:
        return None
    together = (group for group in product(*(problem.candidates for problem in problems)) if _agree(group))
    if not (candidates := tuple(reduce(_together, group) for group in together)):
        raise refusal(decided, [msg("They are built for different major releases of CUDA.")])
    return Problem(replace(problems[0].subject, environment=environment), candidates, is_decided=True)


def _decided_moves(environment: Environment, decided: Decided) -> Iterator[Move]:
    """Yield a move for each package other than a framework that the user wants at another release."""
    examined = {package.distribution for package in environment.packages}
    for name, version in decided.items():
        installed = environment.distribution(name)
        if installed and installed.version != version and not _framework_named(environment, name):
            why = msg("You asked for {wanted}.", wanted=f"{name}=={version}")
            direction = direction_of(installed.version, f"=={version}")
            yield Move(name, direction, why, f"=={version}", same_version=True, by_binaries=name in examined)


def decided_limits(environment: Environment, decided: Decided) -> Proposal:
    """Return the decisions as constraints, for whatever else a repair changes."""
    others = (name for name in decided if not _framework_named(environment, name))
    return Proposal(constraints=tuple(f"{name}=={decided[name]}" for name in others))


def refusal(decided: Decided, reasons: Sequence[Text]) -> Failure:
    wanted = ", ".join(f"{name}=={version}" for name, version in decided.items())
    return Failure(paragraph([msg("{wanted} can't be used here.", wanted=wanted), *reasons]))


def _parsed(typed: str) -> tuple[str, str]:
    try:
        requirement = Requirement(unicodedata.normalize("NFKC", typed).strip())
        [limit] = requirement.specifier
        if limit.operator == "==" and not requirement.marker:
            return canonicalize_name(requirement.name), limit.version.removeprefix("v")
    except (InvalidRequirement, ValueError):
        pass
    raise BadInput(msg("--use takes one release of a package, as NAME==VERSION, and “{text}” is not that.", text=typed))


def _framework_named(environment: Environment, name: str) -> Framework | None:
    for framework in environment.frameworks:
        variants = {build.package for build in builds_of(framework.name)}
        if name in (framework.name, framework.distribution, entry_of(framework.name).title.lower(), *variants):
            return framework
    return None


def _builds(subject: Subject, name: str, version: str, *, any_variant: bool) -> list[Build]:
    framework, python = subject.framework, short(subject.environment.python_version or "")
    asked = version.partition("+")[0] if any_variant else version
    builds = builds_near(subject, asked)
    if name != framework.distribution and any(build.package == name for build in builds_of(framework.name)):
        builds = [build for build in builds if build.package == name]
    if builds:
        return builds
    if not capabilities(subject.machine):
        raise refusal({name: version}, [msg("No GPU is known to plan for: describe one with --gpu and --driver.")])
    findings = why_nothing_fits(subject.machine, python, Wanted(framework.name, asked), ())
    reasons = [_told(finding.title, *finding.evidence) for finding in findings]
    for nearest in builds_near(replace(subject, framework=replace(framework, version=asked)))[:1]:
        reasons.append(
            msg("The nearest release that fits is {wanted}.", wanted=f"{nearest.package}=={nearest.version}")
        )
    raise refusal({name: version}, reasons)


def _told(title: Text, *evidence: Text) -> Text:
    return paragraph([msg("{problem}.", problem=title), *evidence])


def _without(environment: Environment, frameworks: Sequence[Framework]) -> Environment:
    """Return the environment without the needs of frameworks that are replaced too."""
    names = {framework.distribution for framework in frameworks}
    names |= {companion.name for framework in frameworks for companion in framework.companions}
    return replace(
        environment,
        frameworks=tuple(framework for framework in environment.frameworks if framework not in frameworks),
        distributions=tuple(installed for installed in environment.distributions if installed.name not in names),
    )


def _agree(group: Sequence[Candidate]) -> bool:
    return len({major(candidate.build.cuda) for candidate in group if candidate.build}) == 1


def _together(first: Candidate, second: Candidate) -> Candidate:
    moves = {move.name: move for move in (*second.moves, *first.moves)}
    extended = first.build if first.build and entry_of(first.build.framework).builds_extensions else second.build
    return Candidate(joined(first.proposal, second.proposal), tuple(moves.values()), extended)
