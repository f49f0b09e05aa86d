"""Puts a build that fits in the place of one that can't use this machine's GPU."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import are_twins, components, default_wheel, wheel_libraries
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.hook import Hook
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import Demand, allows, can_agree, demands, dependencies_of
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major, parts, release, short
from gpuenv_gui.packages.alternatives import needed_driver
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import nearest_builds
from gpuenv_gui.packages.frameworks import cuda_packages_of, is_cuda_package, new_hook
from gpuenv_gui.packages.recipes import Recipe, only_variant, recipe_for
from gpuenv_gui.plan.candidates import Candidate, Decided, Problem, can_move, joined, moves_for_pins
from gpuenv_gui.plan.followers import followers, lacks_add_ons, majors_in_use
from gpuenv_gui.plan.neighbours import clash_with_neighbour, lending_neighbours, lent_wheels
from gpuenv_gui.plan.packages import clash_with_others, would_break

_OF_THE_BUILD = (
    "cpu-only-build",
    "python-unsupported",
    "driver-too-old",
    "gpu-too-new",
    "gpu-too-old",
)


def needs_another_build(finding: Finding) -> bool:
    """Tell whether the finding means that no wheel of NVIDIA's would make the framework use the GPU."""
    return finding.code in _OF_THE_BUILD and finding.severity == "error" and not finding.components


def replace_build(subject: Subject, findings: Sequence[Finding], decided: Decided) -> Problem:
    """Return the builds that could take the place of one that can't use the GPU."""
    causes = tuple(filter(needs_another_build, findings))
    if _is_beyond_the_tables(subject) and all(cause.code == "cpu-only-build" for cause in causes):
        title = msg("{framework} is newer than our tables", framework=subject.framework.title)
        advice = msg(
            "Which of its GPU builds fits is not known here. Install one as its maker describes, and check again."
        )
        return Problem(subject, (), (subject.finding("not-checked", "framework", title, advice, severity="warning"),))
    problem = with_builds(subject, builds_near(subject), decided)
    return replace(problem, obstacles=problem.obstacles or (() if problem.candidates else causes), causes=causes)


def builds_near(subject: Subject, version: str | None = None) -> list[Build]:
    """Return the builds that fit the machine, nearest first."""
    framework, python = subject.framework, short(subject.environment.python_version or "")
    return nearest_builds(subject.machine, python, framework.name, framework.version, version)


def is_installed(build: Build, framework: Framework) -> bool:
    if not (framework.cuda and parts(build.version)[:3] == parts(framework.version)[:3]):
        return False
    compared = 2 if entry_of(framework.name).one_build_per_cuda_minor else 1
    return parts(build.cuda)[:compared] == parts(framework.cuda)[:compared]


def with_builds(subject: Subject, builds: Sequence[Build], decided: Decided) -> Problem:
    """Return a candidate for each of these builds that the other packages allow, with the least change first."""
    environment, framework = subject.environment, subject.framework
    own, (demanded, unmet) = _with_dependencies(subject), _demands(environment)
    python = short(environment.python_version or "")
    companions = [companion.name for companion in framework.companions]
    candidates: list[tuple[tuple[int, ...], Candidate]] = []
    clashes: list[Finding] = []
    passed_over: tuple[Text, ...] = ()
    for build in builds:
        recipe = recipe_for(build, subject.machine, python, companions)
        proposal = _proposal(subject, build, recipe, own, demanded)
        cudnn = [f"nvidia-cudnn-cu{major(build.cuda)}{build.cudnn_range or f'>={build.cudnn}'}"] if build.cudnn else []
        wanted = [*proposal.requirements, *cudnn]
        pinning = moves_for_pins(environment, wanted, own, demanded, decided)
        following, supplies = followers(subject, build, own, pinning, wanted)
        moves = {move.name: move for move in (*pinning, *following)}
        clash = clash_with_others(subject, wanted, {*own, *moves}, demanded) or clash_with_neighbour(subject, build)
        if not clash and (stuck := [move for move in moves.values() if not can_move(environment, move.name, decided)]):
            clash = would_break(subject, [move.name for move in stuck], [move.why for move in stuck])
        if clash:
            clashes.append(clash)
        else:
            if clashes and not candidates and build.version != builds[0].version:
                passed_over = (paragraph([msg("A nearer release is ruled out."), *clashes[-1].evidence]),)
            proposal = replace(proposal, notes=(*proposal.notes, *passed_over))
            candidate = Candidate(joined(proposal, supplies), tuple(moves.values()), build)
            still_unmet = sum(not can_agree(demand.specifier, f"=={build.version}") for demand in unmet[build.package])
            candidates.append((_cost(subject, build, recipe, candidate, still_unmet), candidate))
    candidates.sort(key=lambda pair: pair[0])
    return Problem(subject, tuple(candidate for _, candidate in candidates), tuple(clashes[:1]))


def _cost(subject: Subject, build: Build, recipe: Recipe, candidate: Candidate, unmet: int) -> tuple[int, ...]:
    """Return what speaks against a build, the weightiest first. Among equals, the nearest stays ahead."""
    framework = subject.framework
    majors = majors_in_use(subject)
    is_other_release = parts(build.version)[:3] != parts(framework.version)[:3]
    lenders = (other.cuda for other in lending_neighbours(subject) if other.cuda)
    # Where the libraries are another framework's, a release that was made for them is the safer choice.
    is_ahead = not build.brings_libraries and any(release(build.cuda) > release(cuda) for cuda in lenders)
    return (
        major(framework.cuda or "") in majors and major(build.cuda) != major(framework.cuda or ""),
        lacks_add_ons(subject, build, candidate.moves),
        unmet + sum(not entry_of(move.name.replace("-", "_")).is_listed for move in candidate.moves),
        is_other_release,
        is_other_release and bool(recipe.conda or recipe.needs_toolkit),
        is_other_release and is_ahead,
        bool(majors) and major(build.cuda) not in majors,
        abs(major(build.cuda) - major(framework.cuda or build.cuda)),
    )


def _demands(environment: Environment) -> tuple[dict[str, list[Demand]], dict[str, list[Demand]]]:
    """Return the demands that bind a repair, and apart from them those that are broken already."""
    binding: dict[str, list[Demand]] = defaultdict(list)
    broken: dict[str, list[Demand]] = defaultdict(list)
    for name, demanded in demands(environment).items():
        installed = environment.distribution(name)
        for demand in demanded:
            is_broken = installed and not allows(Requirement(name + demand.specifier), installed.version)
            (broken if is_broken else binding)[name].append(demand)
    return binding, broken


def _is_beyond_the_tables(subject: Subject) -> bool:
    return release(subject.framework.version) > release(builds_of(subject.framework.name)[-1].version)


def _with_dependencies(subject: Subject) -> set[str]:
    """Return the framework and all that is there for its sake."""
    environment, framework = subject.environment, subject.framework
    own = {framework.distribution, *framework.overwritten, *(companion.name for companion in framework.companions)}
    own |= cuda_packages_of(framework, environment)
    others = {other.distribution for other in environment.frameworks if other.name != framework.name}
    return dependencies_of(own, environment) - others


def _proposal(
    subject: Subject, build: Build, recipe: Recipe, loosened: set[str], demanded: Mapping[str, list[Demand]]
) -> Proposal:
    framework = subject.framework
    variants = {framework.distribution, *framework.overwritten} - {build.package}
    # One with separate parts is the same for every CUDA. The others' variants can share a version number.
    own = (build.package, *(companion.name for companion in framework.companions))
    lent = lent_wheels(subject)
    unneeded = set(filter(is_cuda_package, loosened)) - lent - _kept_for_packages(subject, build)
    return Proposal(
        tuple(only_variant(line, build) for line in recipe.requirements),
        hooks=_hooks(subject, build, recipe),
        reinstall=() if entry_of(framework.name).parts else own,
        retired=(*sorted(variants), *sorted(unneeded)),
        # A build that pins its libraries takes the other frameworks along, which `can_share` has allowed.
        loosened=tuple(sorted(loosened - variants - (set() if build.brings_libraries else lent))),
        index_urls=(recipe.index_url,) if recipe.index_url else (),
        find_links=(recipe.find_links,) if recipe.find_links else (),
        notes=(*_notes(subject, build, recipe), *_left_wanting(build, variants, demanded, loosened)),
        frameworks=(framework.name,),
    )


def _kept_for_packages(subject: Subject, build: Build) -> set[str]:
    """Return the wheels that a package loads without the framework, and that the new build can have beside it."""
    kept: set[str] = set()
    if entry_of(build.framework).prefers_older_wheels(build.cuda) and major(subject.framework.cuda or "") != major(
        build.cuda
    ):
        return kept
    for package in subject.environment.packages:
        for library in package.libraries if subject.framework.name not in package.loads_after else ():
            successor = default_wheel(library.component, build.cuda, build.cudnn)
            if library.owner and not (successor and are_twins(successor.package, library.owner)):
                kept.add(library.owner)
    return kept


def _hooks(subject: Subject, build: Build, recipe: Recipe) -> tuple[Hook, ...]:
    """Return the hook to write. An installed one is always rewritten, since it loads the old build's libraries."""
    hook, installed = new_hook(build.framework), subject.environment.hook_for(build.framework)
    if recipe.needs_hook:
        wheels = wheel_libraries(build.cuda, build.cudnn, subject.machine.os)
        hook = replace(hook, preload=tuple(path for paths in wheels.values() for path in paths))
    other_toolkit = any(
        major(toolkit.version or build.cuda) != major(build.cuda) for toolkit in subject.machine.toolkits
    )
    if entry_of(build.framework).prefers_toolkit_ptxas and (recipe.needs_hook or other_toolkit):
        hook = replace(hook, cuda_data_dir=components()["nvcc"].root_for(build.cuda))
    return (hook,) if hook != (installed or new_hook(build.framework)) else ()


def _notes(subject: Subject, build: Build, recipe: Recipe) -> Iterator[Text]:
    framework = subject.framework
    names = {"old": framework.title, "new": build.title, "cuda": build.cuda}
    if parts(build.version)[:3] == parts(framework.version)[:3]:
        yield msg("{old} keeps its version, and becomes the build for CUDA {cuda}.", **names)
    else:
        yield msg("{old} is replaced with {new} for CUDA {cuda}.", **names)
    if not subject.machine.driver.works:
        yield msg("That build needs {driver}.", driver=needed_driver(build, subject.machine))
    yield from entry_of(framework.name).porting_notes(framework.version, build.version)
    if recipe.conda or recipe.needs_toolkit:
        yield msg("PyPI has no wheels of that CUDA. The check afterwards says how to get any library that is lacking.")


def _left_wanting(
    build: Build, removed: Collection[str], demanded: Mapping[str, list[Demand]], changing: Collection[str]
) -> Iterator[Text]:
    for name in sorted(removed):
        if others := ", ".join(sorted({demand.by for demand in demanded.get(name, ()) if demand.by not in changing})):
            yield msg(
                "{package} serves {others} in place of {name}. pip does not know that, and may bring {name} back: "
                "if it does, repair again.",
                package=build.package,
                others=others,
                name=name,
            )
