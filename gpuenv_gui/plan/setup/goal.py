"""What is to be set up: the frameworks, whose builds we choose, and a project's other packages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from urllib.parse import unquote

from msgspec.structs import replace
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.knowledge.tables import final_version
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.setup.own_cuda import Versions, computes_by_itself, cuda_in_name
from gpuenv_gui.plan.wanted import Wanted

PYTHONS = tuple(f"3.{minor}" for minor in range(15, 5, -1))
_UNCONSTRAINED = Constraints()


class Need(Record, frozen=True):
    framework: str
    version: str | None = None  # as `fitting_builds` takes it
    specifier: str = ""  # a project's, without a build's label
    variant: str | None = None  # the build to take if it fits
    near: str | None = None  # the release to keep, or to stay close to
    cuda: int | None = None  # the major release of CUDA for which the application asks for it
    unlisted: str | None = None  # a release that is newer than the tables
    companions: tuple[str, ...] = ()
    pythons: tuple[str, ...] = PYTHONS  # those that the project's markers ask for it on
    constraints: tuple[RequirementLine, ...] = ()
    is_hashed: bool = False  # the project gives hashes for it


class Goal(Record, frozen=True):
    needs: tuple[Need, ...]
    others: tuple[str, ...] = ()
    constraints: tuple[RequirementLine, ...] = ()
    elsewhere: tuple[str, ...] = ()  # frameworks that get another environment
    notes: tuple[Text, ...] = ()
    project: Project | None = None
    off_index: tuple[str, ...] = ()  # add-ons among `others` that the index lacks, and that a publisher may have
    unproven: tuple[str, ...] = ()  # carried packages that have nothing to do with the GPU, and are not imported
    python: str | None = None  # the one that is being tried, for which a lock may have versions of its own

    @property
    def lines(self) -> tuple[str, ...]:
        """Return the other requirements that the index is asked for."""
        return tuple(line for line in self.others if name_of(Requirement(line)) not in self.off_index)

    @property
    def title(self) -> str:
        if self.project:
            return self.project.name or self.project.requirements[0]
        return ", ".join(Wanted(need.framework, need.version).title for need in self.needs)

    @property
    def package(self) -> str | None:
        """Return the package that the user named in place of a framework or a file."""
        return name_of(Requirement(self.title)) if self.project and not self.project.path else None

    @property
    def applications(self) -> frozenset[str]:
        """Return the packages that the user asked for, without those that follow a framework."""
        return _applications(self.others).difference(self.off_index, self.pinned_by_builds)

    @property
    def pinned_by_builds(self) -> set[str]:
        return {name for need in self.needs for name in entry_of(need.framework).pinned_by_build}

    @property
    def preferred(self) -> tuple[str, ...]:
        return _pins(self.project.preferred_for(self.python)) if self.project else ()


class Difference(Record, frozen=True):
    """A package whose locked or earlier release could not be kept."""

    name: str
    preferred: str
    version: str


def goal_for(wanted: Wanted, configured: Constraints = _UNCONSTRAINED) -> Goal:
    companions = entry_of(wanted.framework).companions
    need = Need(wanted.framework, wanted.version, companions=companions, constraints=configured.lines)
    return Goal((need,), constraints=configured.lines, notes=configured.notes)


def goal_of(project: Project, machine: Machine, configured: Constraints = _UNCONSTRAINED) -> Goal:
    lines = [line for line in map(Requirement, project.requirements) if _pythons_of(line, machine)]
    named = [line for line in lines if framework_of(line.name)]
    # Beside another framework, a project that names a CPU distribution means it to stay on the CPU.
    for_the_cpu = {entry.cpu_distribution for entry in entries()}
    named = [line for line in named if name_of(line) not in for_the_cpu] or named
    listed = set(map(name_of, lines))
    companions = {name: entry.name for entry in entries() for name in entry.companions if name in listed}
    frameworks = dict.fromkeys([*filter(None, (framework_of(line.name) for line in named)), *companions.values()])
    ours = [line for line in lines if frameworks and _is_ours_to_choose(line, frameworks)]
    others = [line for line in lines if line not in named and line not in ours]
    hashed = [line for line in project.hashed if not line.only_file]
    # Only the release that a hash was made for can match it.
    held = [line for line in hashed if line.name in map(name_of, ours)]
    constraints = (*project.constraints, *configured.lines, *held)
    needs = tuple(
        replace(
            _as_locked(_need(framework, named, tuple(companions), machine), project),
            constraints=constraints,
            is_hashed=any(framework_of(line.name) == framework for line in hashed),
        )
        for framework in frameworks
    )
    left_out = [line for line in ours if all(name_of(line) != kept.name for kept in held)]
    return Goal(
        needs,
        tuple(map(_unlabelled, others)),
        constraints,
        notes=(*project.notes, *configured.notes, *_notes([*named, *others], left_out)),
        project=project,
    )


def with_indirect_frameworks(goal: Goal, versions: Versions) -> Goal:
    """Add the frameworks and their companions that the project gets through other packages.

    One that is always meant for the GPU counts even beside a named one, or a CPU build of it could win. Another is
    only a helper where some package computes on the GPU by itself, unless it is asked for in a packaging with CUDA.
    """
    brought = {framework: name for name in versions if (framework := framework_of(name))}
    known = {*(need.framework for need in goal.needs), *goal.elsewhere}
    counted = [name for name in brought if entry_of(name).always_meant_for_gpu]
    if not (counted or known or any(map(computes_by_itself, versions))):
        counted = list(brought)
    counted += [name for name, package in brought.items() if re.search("-gpu|-cuda", package) and name not in counted]
    more = [_indirect(goal, name, brought[name], versions) for name in counted if name not in known]
    companions = {*versions, *(name for need in goal.needs for name in need.companions)}
    needs = [
        replace(need, companions=tuple(name for name in entry_of(need.framework).companions if name in companions))
        for need in (*goal.needs, *more)
    ]
    lines = list(map(Requirement, goal.others))
    ours = [line for line in lines if more and _is_ours_to_choose(line, [need.framework for need in more])]
    others = tuple(text for text, line in zip(goal.others, lines, strict=True) if line not in ours)
    return replace(goal, needs=tuple(needs), others=others, notes=(*goal.notes, *_notes([], ours)))


def for_python(goal: Goal, python: str) -> Goal:
    if not (goal.project and goal.project.forks):
        return goal
    return replace(goal, python=python, needs=tuple(_as_locked(need, goal.project, python) for need in goal.needs))


def with_add_on_off_index(goal: Goal, name: str) -> Goal:
    goal = replace(goal, off_index=(*goal.off_index, name))
    return goal if computes_by_itself(name) else with_indirect_frameworks(goal, {EXTENDED_FRAMEWORK: ""})


def _indirect(goal: Goal, framework: str, package: str, versions: Versions) -> Need:
    parts = (name for name in versions if name == package or re.fullmatch(entry_of(framework).cuda_parts, name))
    cuda = next(filter(None, (cuda_in_name(name, versions[name]) for name in parts)), None)
    # Where another packaging takes its place, the resolver no longer sees the application's limits on it.
    may_be_replaced = package != framework or entry_of(framework).cpu_distribution == package
    near = versions[package].partition("+")[0] if may_be_replaced else None
    return _as_locked(Need(framework, near=near, cuda=cuda, constraints=goal.constraints), goal.project, goal.python)


def with_unlisted(need: Need, version: str) -> Need:
    """Allow a release that came out after the tables, or after their last of its series."""
    listed = [build.version for build in builds_of(need.framework) if build.confirmed]
    series = [known for known in listed if release(known) == release(version)]
    is_recent = release(version) in sorted(set(map(release, listed)))[-3:]
    is_new = final_version(version) > final_version(series[-1] if series and is_recent else listed[-1])
    return replace(need, unlisted=version) if is_new else need


def differences(goal: Goal, versions: Versions) -> list[Difference]:
    """Return the packages that get none of their preferred releases. CUDA's follow the build, and do not count."""
    now = {framework_of(name) or name: (name, version) for name, version in versions.items()}
    wanted: dict[str, list[str]] = {}
    for name, _, version in (pin.partition("==") for pin in goal.preferred):
        wanted.setdefault(framework_of(name) or name, []).append(version)
    return [
        Difference(now[key][0], max(releases, key=final_version), now[key][1])
        for key, releases in wanted.items()
        if key in now and not is_cuda_package(key) and final_version(now[key][1]) not in map(final_version, releases)
    ]


def split_by_framework(goal: Goal) -> list[Goal]:
    """Return a goal for each framework. Each keeps the packages that are not another's own."""
    goals = []
    for need in goal.needs:
        elsewhere = tuple(other.framework for other in goal.needs if other is not need)
        theirs = "|".join(entry_of(framework).ecosystem for framework in elsewhere)
        others = tuple(line for line in goal.others if not re.fullmatch(theirs, name_of(Requirement(line))))
        goals.append(replace(goal, needs=(need,), others=others, elsewhere=elsewhere))
    return goals


def require_hashes(goal: Goal, unhashed: Sequence[str]) -> None:
    if unhashed and goal.project and goal.project.requires_hashes:
        text = msg(
            "{file} says --require-hashes, and has no hash for {packages}, so nothing was changed.",
            file=goal.title,
            packages=", ".join(unhashed),
        )
        raise Failure(text)


def framework_of(package: str) -> str | None:
    name = canonicalize_name(package)
    return next((entry.name for entry in entries() if re.fullmatch(entry.distributions, name)), None)


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _is_ours_to_choose(requirement: Requirement, frameworks: Iterable[str]) -> bool:
    """Tell whether this is what `pip freeze` lists of another computer's CUDA."""
    name, is_pinned = name_of(requirement), "==" in str(requirement.specifier)
    return is_cuda_package(name) or any(
        (is_pinned and name in entry.pinned_by_build) or re.fullmatch(entry.parts, name)
        for entry in map(entry_of, frameworks)
    )


def _need(framework: str, lines: list[Requirement], companions: tuple[str, ...], machine: Machine) -> Need:
    """Return what the project asks of a framework. Where its lines differ by Python, those for the newest count."""
    own = [line for line in lines if framework_of(line.name) == framework]
    by_python = {python: [line for line in own if python in _pythons_of(line, machine)] for python in PYTHONS}
    chosen = next(filter(None, by_python.values()), [])
    specifiers = [_specifier(line) for line in chosen]
    label = re.search(r"\+(cu\d+)", " ".join(specifiers))
    joined = ",".join(filter(None, (_without_label(specifier) for specifier in specifiers)))
    need = Need(
        framework,
        specifier=re.sub(r"\.post\d+", "", joined) if entry_of(framework).variant_in_post_release else joined,
        variant=label[1] if label else None,
        cuda=next(filter(None, map(_cuda_named, chosen)), None),
        companions=companions,
        pythons=tuple(python for python in PYTHONS if by_python[python] == chosen),
    )
    least = re.search(r"(?:==|>=|~=)(\d[\d.]*\d)", need.specifier)
    return with_unlisted(need, least[1]) if least else need


def _cuda_named(line: Requirement) -> int | None:
    """Return the major release of CUDA that the line's packaging or one of its extras is for."""
    named = re.search(r"cuda(1\d)(?!\d)", " ".join([name_of(line), *line.extras]))
    return int(named[1]) if named else None


def _as_locked(need: Need, project: Project | None, python: str | None = None) -> Need:
    """Add the release and the build that the project's lock or index names."""
    if project is None:
        return need
    pins = project.preferred_for(python)
    locked = [pin.partition("==")[2] for pin in pins if framework_of(pin.split("==")[0]) == need.framework]
    version = max(locked, key=final_version, default="")
    label = re.search(r"\+(cu\d+)", version)
    named = (label[1] if label else project.variant) if has_local_variants(need.framework) else None
    need = replace(need, near=version.partition("+")[0] or need.near, variant=need.variant or named)
    return with_unlisted(need, need.near) if need.near else need


@lru_cache(maxsize=16)
def _applications(lines: tuple[str, ...]) -> frozenset[str]:
    names = (name_of(Requirement(line)) for line in lines)
    return frozenset(name for name in names if not (has_local_variants(name) or is_cuda_package(name)))


@lru_cache(maxsize=16)
def _pins(preferred: tuple[str, ...]) -> tuple[str, ...]:
    """Return the pins with normalised names, and without the labels of another computer's builds."""
    pins = (re.fullmatch(r"([\w.-]+)==(\d[\w.!]*)(\+.*)?", pin, re.ASCII) for pin in preferred)
    return tuple(f"{canonicalize_name(pin[1])}=={pin[2]}" for pin in pins if pin)


def _specifier(requirement: Requirement) -> str:
    if requirement.url:
        return "==" + unquote(re.split("[#?]", requirement.url)[0]).rpartition("/")[2].split("-")[1]
    return str(requirement.specifier).replace("===", "==")


def _without_label(specifier: str) -> str:
    return re.sub(r"\+[\w.]+", "", specifier)


def _unlabelled(requirement: Requirement) -> str:
    if not has_local_variants(name_of(requirement)):
        return str(requirement)
    line = requirement.name + _without_label(_specifier(requirement))
    return f"{line} ; {requirement.marker}" if requirement.marker else line


def _pythons_of(requirement: Requirement, machine: Machine) -> list[str]:
    def applies_on(python: str) -> bool:
        markers = {**markers_of(target_on(machine, f"{python}.9")), "extra": ""}
        return not requirement.marker or requirement.marker.evaluate(markers)

    try:
        return list(filter(applies_on, PYTHONS))
    except (UndefinedComparison, UndefinedEnvironmentName):
        return list(PYTHONS)


def _notes(lines: list[Requirement], ours: list[Requirement]) -> Iterator[Text]:
    for line in lines:
        if has_local_variants(name_of(line)) and re.search(r"\+(?!cu\d)", _specifier(line)):
            yield msg(
                "The project asks for {name}{version}, which can't use an NVIDIA GPU. It gets the CUDA build instead.",
                name=line.name,
                version=_specifier(line),
            )
    if ours:
        yield msg("The project's own CUDA packages are left out: those that fit the chosen build take their place.")


def titles(frameworks: Iterable[str]) -> str:
    return ", ".join(FRAMEWORK_TITLES[framework] for framework in frameworks)
