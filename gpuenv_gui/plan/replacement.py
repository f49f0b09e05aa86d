"""Puts a build that fits in the place of one that can't use this machine's GPU."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import are_twins, components, default_wheel, wheel_libraries
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.hook import Hook
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import Demand, demands, dependencies_of
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, parts, release, short
from gpuenv_gui.packages.alternatives import needed_driver
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import fitting_builds
from gpuenv_gui.packages.frameworks import cuda_packages_of, is_cuda_package, new_hook
from gpuenv_gui.packages.recipes import Recipe, only_variant, recipe_for
from gpuenv_gui.plan.packages import clash_with_others
from gpuenv_gui.plan.wheels import different_files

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


def replace_build(subject: Subject, findings: Sequence[Finding]) -> Proposal:
    """Propose the best build that breaks no other package."""
    causes = tuple(filter(needs_another_build, findings))
    if _is_beyond_the_tables(subject) and all(cause.code == "cpu-only-build" for cause in causes):
        title = msg("{framework} is newer than our tables", framework=subject.framework.title)
        advice = msg(
            "Which of its GPU builds fits is not known here. Install one as its maker describes, and check again."
        )
        return Proposal(obstacles=(subject.finding("not-checked", "framework", title, advice, severity="warning"),))
    loosened, demanded = _loosened(subject), demands(subject.environment)
    python = short(subject.environment.python_version or "")
    clashes = []
    for build in _choices(subject, python):
        recipe = recipe_for(
            build, subject.machine, python, [companion.name for companion in subject.framework.companions]
        )
        cudnn = [f"nvidia-cudnn-cu{major(build.cuda)}{build.cudnn_range or f'>={build.cudnn}'}"] if build.cudnn else []
        wanted = [only_variant(line, build) for line in recipe.requirements]
        clash = clash_with_others(subject, [*wanted, *cudnn], loosened, demanded)
        if clash := clash or _clash_with_neighbour(subject, build):
            clashes.append(clash)
        else:
            return _proposal(subject, build, recipe, loosened, demanded)
    return Proposal(obstacles=tuple(clashes[:1]) or causes)


def _is_beyond_the_tables(subject: Subject) -> bool:
    return release(subject.framework.version) > release(builds_of(subject.framework.name)[-1].version)


def _clash_with_neighbour(subject: Subject, build: Build) -> Finding | None:
    """Return a finding if another framework here uses another major release of CUDA.

    Wheels for two of CUDA's majors overwrite or displace each other.
    """
    for other in subject.environment.frameworks:
        uses_wheels = other is not subject.framework and any(library.owner for library in other.libraries)
        shares_cudnn = build.cudnn and other.cudnn_library
        pairs = ((other.name, other.cuda or ""), (build.framework, build.cuda))
        displaces = any(entry_of(name).prefers_older_wheels(cuda) for name, cuda in pairs)
        if uses_wheels and major(other.cuda or "") != major(build.cuda) and (shares_cudnn or displaces):
            seen = msg(
                "{other} uses CUDA {theirs}, and {build} needs CUDA {ours}.",
                other=other.title,
                theirs=other.cuda,
                build=build.title,
                ours=build.cuda,
            )
            return different_files(subject, other.title, [seen])
    return None


def _loosened(subject: Subject) -> set[str]:
    """Return the framework and all that is there for its sake."""
    environment, framework = subject.environment, subject.framework
    own = {framework.distribution, *framework.overwritten, *(companion.name for companion in framework.companions)}
    own |= cuda_packages_of(framework, environment)
    # Another framework may load a wheel without requiring it.
    others = [other for other in environment.frameworks if other is not framework]
    lent = {library.owner for other in others for library in other.libraries}
    lent |= {other.distribution for other in others}
    return {name for name in dependencies_of(own, environment) if name not in lent}


def _choices(subject: Subject, python: str) -> list[Build]:
    """Return the builds to try: only the installed version's if it fits, as extensions are compiled against it."""
    fitting = fitting_builds(subject.machine, python, subject.framework.name)
    installed = parts(subject.framework.version)[:3]
    same = [build for build in fitting if parts(build.version)[:3] == installed]
    return same or sorted(fitting, key=lambda build: release(build.version) != installed[:2])


def _proposal(
    subject: Subject, build: Build, recipe: Recipe, loosened: set[str], demanded: Mapping[str, list[Demand]]
) -> Proposal:
    framework = subject.framework
    variants = {framework.distribution, *framework.overwritten} - {build.package}
    # One with separate parts is the same for every CUDA. The others' variants can share a version number.
    own = (build.package, *(companion.name for companion in framework.companions))
    return Proposal(
        tuple(only_variant(line, build) for line in recipe.requirements),
        hooks=_hooks(subject, build, recipe),
        reinstall=() if entry_of(framework.name).parts else own,
        retired=(
            *sorted(variants),
            *sorted(set(filter(is_cuda_package, loosened)) - _kept_for_packages(subject, build)),
        ),
        loosened=tuple(sorted(loosened - variants)),
        index_urls=(recipe.index_url,) if recipe.index_url else (),
        find_links=(recipe.find_links,) if recipe.find_links else (),
        notes=(*_notes(subject, build, recipe), *_left_wanting(build, variants, demanded, loosened)),
        frameworks=(framework.name,),
    )


def _kept_for_packages(subject: Subject, build: Build) -> set[str]:
    """Return the wheels that a package loads without the framework, and that the new build's do not overwrite."""
    kept = set()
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
        yield msg(
            "We know of no build of {old} that fits this computer, so it is replaced with {new} for CUDA {cuda}. "
            "Packages that were compiled for the old version will have to be reinstalled.",
            **names,
        )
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
