"""Which of a framework's builds the resolver may take, and how it is told so."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.knowledge.tables import final_version, within
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.builds import add_on_releases, builds_of, known_build, unstated_limit
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import candidates, obstacles
from gpuenv_gui.packages.recipes import has_local_variants
from gpuenv_gui.plan.setup.goal import Goal, Need, name_of
from gpuenv_gui.plan.setup.own_cuda import Versions
from gpuenv_gui.plan.setup.stacks import excluded_names

Allowed = Mapping[str, Sequence[Build]]  # by framework, best first


def is_on_index(build: Build) -> bool:
    """Tell whether PyPI has this release in some build, from whose metadata the resolver can choose."""
    return has_local_variants(build.package) or bool(build.linux and build.linux.on_pypi)


def nearest(builds: Sequence[Build], version: str | None) -> Build:
    """Return the best build of that release, or else of the next older one, or else of the next series."""
    if version is None:
        return builds[0]
    older = [build for build in builds if final_version(build.version) <= final_version(version)]
    first = min(release(build.version) for build in builds)
    series = [build for build in builds if release(build.version) == first]
    return max(older or series, key=lambda build: final_version(build.version))


def free_proposal(goal: Goal, allowed: Allowed, *, limited: bool, absent: Collection[str] = ()) -> Proposal:
    """Return what the user asked for, with the frameworks' releases left to the resolver.

    If `limited`, it keeps to the allowed ones. `absent` are frameworks that the index lacks.
    """
    first: list[str] = []
    last: list[str] = []
    limits, preferred, packages = [], [], []
    for need in goal.needs:
        builds = allowed[need.framework]
        build = nearest(builds, need.near)
        if need.framework in absent or not is_on_index(build):
            continue
        packages.append(build.package)
        # A constraint may bear on the NVIDIA wheels that only an extra brings.
        extras = f"[{','.join(build.extras)}]" if goal.constraints and build.extras else ""
        # uv lets the earlier line have its way, so the framework follows the application, unless a lock holds it.
        (first if need.near and limited else last).append(build.package + extras + need.specifier)
        if limited:
            limits.append(build.package + _only(builds))
        if need.near:
            preferred.append(f"{build.package}=={build.version}")
    others = sorted(goal.lines, key=lambda line: has_local_variants(name_of(Requirement(line))))
    # These come after the framework, or it would go back to a release that does not pin them.
    followers = [line for line in others if name_of(Requirement(line)) in goal.pinned_by_builds]
    return Proposal(
        (*first, *(line for line in others if line not in followers), *last, *followers),
        provided=excluded_names(goal, [need.framework for need in goal.needs], packages),
        constraints=tuple(limits),
        user_constraints=goal.constraints,
        preferred=(*preferred, *(pin for pin in goal.preferred if pin.partition("==")[0] not in packages)),
        overrides=goal.project.overrides if goal.project else (),
    )


def release_in(versions: Versions, need: Need, builds: Sequence[Build]) -> str:
    """Return the release that the resolver took, or the tables' choice where it was not asked."""
    build = nearest(builds, need.near)
    return versions.get(build.package, build.version).partition("+")[0]


def of_release(builds: Sequence[Build], version: str) -> list[Build]:
    return [build for build in builds if final_version(build.version) == final_version(version)]


def pypis_cuda(build: Build) -> int:
    """Return the major release of CUDA that other projects' wheels for this release are compiled with."""
    usual = known_build(build.framework, build.judged_as or build.version, None)
    return major((usual or build).cuda)


def with_companions(build: Build, versions: Versions) -> Build:
    """Return the build with the releases of its companions that the resolver took."""
    names = (name for name in entry_of(build.framework).companions if name in versions)
    return replace(build, companions=tuple((name, versions[name].partition("+")[0]) for name in names))


def following(build: Build, versions: Versions) -> dict[str, str]:
    """Return the specifiers of the add-ons that need another release for this build, though no metadata says so."""
    listed = add_on_releases(build.framework, build.version, build.cuda)
    return {name: limit for name, limit in listed.items() if name in versions and not within(versions[name], limit)}


def mismatches(build: Build, versions: Versions) -> Iterator[Text]:
    """Yield why these releases of the add-ons would not load with this build, by the tables."""
    for name, limit in following(build, versions).items():
        yield msg("{framework} goes with {needed}.", framework=build.title, needed=name + limit)
    for name, version in versions.items():
        if (own := unstated_limit(build.framework, name, version)) and not within(build.version, own):
            yield msg("{framework} goes with {needed}.", framework=f"{name} {version}", needed=build.package + own)


def why_unfit(machine: Machine, framework: str, version: str, python: str) -> Iterator[Text]:
    """Yield what keeps the release's nearest build from this machine."""
    builds = candidates(framework, version) or of_release(builds_of(framework), builds_of(framework)[-1].version)
    found = min((obstacles(build, machine, python) for build in builds), key=lambda kinds: ("gpu" in kinds, len(kinds)))
    name = f"{FRAMEWORK_TITLES[framework]} {version}"
    words = {
        "platform": msg("{build} has no GPU build for this system.", build=name),
        "gpu": msg("{build} has no code for this GPU.", build=name),
        "driver": msg("{build} needs a newer driver.", build=name),
        "glibc": msg("{build} needs a newer Linux.", build=name),
        "python": msg("{build} has no GPU build for this Python.", build=name),
    }
    yield from (text for kind, text in words.items() if kind in found)


def _only(builds: Sequence[Build]) -> str:
    """Return a specifier for these releases and no other that the tables know."""
    fitting = sorted({build.version for build in builds}, key=final_version)
    unfit = {build.version for build in builds_of(builds[0].framework)}.difference(fitting)
    return ",".join([f">={fitting[0]}", f"<={fitting[-1]}", *(f"!={version}" for version in sorted(unfit))])
