"""Which GPU packages have to follow when a framework becomes another build."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.gpu_package_fit import check_driver, check_gpu
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import are_twins, default_wheel
from gpuenv_gui.knowledge.publishers import publishers_of
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.snapshot import Framework, GpuPackage, Library
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import add_on_releases, known_build
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.candidates import Direction, Move, joined
from gpuenv_gui.plan.gpu_packages import repair_package_libraries
from gpuenv_gui.plan.package_releases import framework_pin, listed_move


def followers(
    subject: Subject, build: Build, own: Collection[str], pinning: Sequence[Move], wanted: Sequence[str]
) -> tuple[list[Move], Proposal]:
    """Return the moves that no pin shows, and the private wheels with which other packages can stay as they are.

    `own` change with the framework anyway, and `pinning` for their pins. `wanted` are the build's requirements.
    """
    environment, framework = subject.environment, subject.framework
    listed = add_on_releases(framework.name, build.version, build.cuda)
    pinned = {move.name: move for move in pinning}
    by_table = (listed_move(environment, name, listed[name], build.title) for name in listed if name not in own)
    moves, supplies = list(filter(None, by_table)), Proposal()
    for package in environment.packages:
        name = package.distribution
        if name in own or name in listed or package.missing_symbols or package.missing_from_framework:
            continue  # one that is broken loses nothing, and is judged again beside the new build
        if move := _compiled_against(subject, build, package, pinned.get(name)):
            moves.append(move)
        elif not package.is_auxiliary and (lost := _lost_libraries(subject, build, package)):
            supply = _private_copies(subject, build, package, lost, wanted) if _runs(subject, package) else None
            if supply and name not in pinned:
                supplies = joined(supplies, supply)
            else:
                names = {"package": package.title, "framework": framework.title}
                why = msg("{package} loads CUDA files of {framework} that its new build does not have.", **names)
                onward = _onward(framework, build)
                moves.append(Move(name, onward, why, by_binaries=True, cuda=build.cuda, cudnn=build.cudnn))
    return moves, supplies


def majors_in_use(subject: Subject) -> set[int]:
    """Return the major releases of CUDA of the other frameworks and GPU packages, as far as this machine runs them."""
    environment, framework = subject.environment, subject.framework
    own = {*entry_of(framework.name).pinned_by_build, *(companion.name for companion in framework.companions)}
    frameworks = [other for other in environment.frameworks if other.name != framework.name]
    packages = [found for found in environment.packages if found.distribution not in own and _runs(subject, found)]
    return {major(user.cuda) for user in (*frameworks, *packages) if user.cuda}


def lacks_add_ons(subject: Subject, build: Build, moves: Sequence[Move]) -> bool:
    """Tell whether an add-on that PyPI alone has would be for another CUDA: it is built against PyPI's framework."""
    on_pypi = known_build(build.framework, build.version, None)
    from_pypi = any(move.cuda and not has_makers_wheels(move.name) for move in moves)
    return from_pypi and on_pypi is not None and major(on_pypi.cuda) != major(build.cuda)


def has_makers_wheels(name: str) -> bool:
    return any(not publisher.is_third_party for publisher in publishers_of(name))


def _onward(framework: Framework, build: Build) -> Direction:
    old, new = ((parts(found.version)[:3], release(found.cuda or "")) for found in (framework, build))
    return "newer" if new > old else "older"


def _compiled_against(subject: Subject, build: Build, package: GpuPackage, pinned: Move | None) -> Move | None:
    """Return the move of an add-on whose pin or whose makers tie it to one build of the framework."""
    framework, name = subject.framework, package.distribution
    if not package.binaries or framework.name not in package.loads_after:
        return None
    ties = {publisher.tied_by for publisher in publishers_of(name) if not publisher.is_third_party} - {""}
    other_major = package.cuda is not None and major(package.cuda) != major(build.cuda)
    other_series = release(framework.version) != release(build.version)
    if ties and (other_major or (other_series and ties != {"metadata"})):
        why = msg("{package} was compiled against {framework}.", package=package.title, framework=framework.title)
        return pinned or Move(name, _onward(framework, build), why, same_version=True)
    if other_major and not pinned and framework_pin(subject.environment, name) and not _runs(subject, package):
        why = msg("{framework} was built for CUDA {cuda}.", framework=package.title, cuda=package.cuda)
        pinned = Move(name, _onward(framework, build), why)
    return pinned and replace(pinned, cuda=build.cuda)


def _lost_libraries(subject: Subject, build: Build, package: GpuPackage) -> list[Library]:
    """Return those that the package gets from among the framework's, and would not after the change."""
    framework = subject.framework
    theirs = {library.path for library in framework.libraries if library.path}
    shares_process = framework.name in (*package.loads_after, package.found_after)
    other_major = major(framework.cuda or "") != major(build.cuda)
    other_cudnn = bool(build.cudnn) and major(package.cudnn_wanted or build.cudnn or "") != major(build.cudnn or "")
    lost = []
    for library in package.libraries:
        if library.path in theirs or (library.state == "missing" and package.found_after == framework.name):
            successor = default_wheel(library.component, build.cuda, build.cudnn)
            is_overwritten = not library.owner or (successor and are_twins(successor.package, library.owner))
            is_removed = shares_process or is_overwritten or entry_of(framework.name).prefers_older_wheels(build.cuda)
            if (other_major and is_removed) or (other_cudnn and library.component == "cudnn"):
                lost.append(library)
    return lost


def _private_copies(
    subject: Subject, build: Build, package: GpuPackage, lost: Sequence[Library], wanted: Sequence[str]
) -> Proposal | None:
    """Return the repair that the package would need after the change, if it takes nothing but private wheels."""
    environment, framework = subject.environment, subject.framework
    other_major = major(framework.cuda or "") != major(build.cuda)
    same_cudnn = major(framework.cudnn_wanted or "") == major(build.cudnn or "")
    # Of the new build's libraries, only those that keep their names can be in the way.
    kept = [found for found in framework.libraries if (same_cudnn if found.component == "cudnn" else not other_major)]
    successor = replace(framework, version=build.version, cuda=build.cuda, libraries=tuple(kept))
    libraries = (Library(found.name, found.component) if found in lost else found for found in package.libraries)
    bereft = replace(package, libraries=tuple(libraries))
    gone = {found.owner for found in framework.libraries if found not in kept}
    after = replace(
        environment,
        frameworks=tuple(successor if found.name == framework.name else found for found in environment.frameworks),
        distributions=tuple(found for found in environment.distributions if found.name not in gone),
    )
    faulty = {library.component for library in lost}
    repair = repair_package_libraries(Subject(subject.machine, after, bereft), bereft, faulty, wanted)
    return replace(repair, frameworks=(package.name,)) if repair.private and not repair.requirements else None


def _runs(subject: Subject, package: GpuPackage) -> bool:
    own = replace(subject, framework=package)
    return not any(finding.severity == "error" for rule in (check_gpu, check_driver) for finding in rule(own, package))
