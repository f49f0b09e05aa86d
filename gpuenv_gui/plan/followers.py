"""Which GPU packages have to follow when a framework becomes another build."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.rules.gpu_package_fit import check_driver, check_gpu
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import are_twins, default_wheel
from gpuenv_gui.knowledge.publishers import publishers_of
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.requirements import is_met
from gpuenv_gui.model.snapshot import Environment, GpuPackage, Library
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import add_on_releases, known_build
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.candidates import Direction, Move, direction_of


def followers(subject: Subject, build: Build, own: Collection[str], pinning: Sequence[Move]) -> dict[str, Move]:
    """Return the moves that no pin shows. `own` change with the framework anyway, and `pinning` for their pins."""
    environment, framework = subject.environment, subject.framework
    listed = add_on_releases(framework.name, build.version, build.cuda)
    pinned = {move.name: move for move in pinning}
    moves = {}
    for package in environment.packages:
        name = package.distribution
        if name not in own and name not in listed and (move := _follower(subject, build, package, pinned.get(name))):
            moves[name] = move
    for name, specifier in listed.items():
        if name not in own and (move := listed_move(environment, name, specifier, build.title)):
            moves[name] = move
    return moves


def listed_move(environment: Environment, name: str, specifier: str, framework: str) -> Move | None:
    """Return the move to the releases that a table gives, unless the package is absent or is one of them."""
    installed = environment.distribution(name)
    if installed is None or is_met(Requirement(name + specifier), environment):
        return None
    why = msg("{framework} goes with {needed}.", framework=framework, needed=name + specifier)
    return Move(name, direction_of(installed.version, specifier), why, specifier)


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


def _follower(subject: Subject, build: Build, package: GpuPackage, pinned: Move | None) -> Move | None:
    framework, name = subject.framework, package.distribution
    if package.missing_symbols or package.missing_from_framework or not package.binaries:
        return None  # it loses nothing, and is judged again beside the new build
    old, new = parts(framework.version)[:3], parts(build.version)[:3]
    other_major = package.cuda is not None and major(package.cuda) != major(build.cuda)
    onward: Direction = "newer" if (new, release(build.cuda)) > (old, release(framework.cuda or "")) else "older"
    names = {"package": package.title, "framework": framework.title}
    if framework.name in package.loads_after:
        ties = {publisher.tied_by for publisher in publishers_of(name) if not publisher.is_third_party} - {""}
        if ties and (other_major or (old[:2] != new[:2] and ties != {"metadata"})):
            why = msg("{package} was compiled against {framework}.", **names)
            return pinned or Move(name, onward, why, same_version=True)
        if pinned:
            return replace(pinned, cuda=build.cuda)
    if package.is_auxiliary or not any(_is_lost(subject, build, package, library) for library in package.libraries):
        return None
    # One that the machine can't run either moves if it can, since its import would fail without those libraries.
    why = msg("{package} loads CUDA files of {framework} that its new build does not have.", **names)
    return Move(name, onward, why, by_binaries=True, cuda=build.cuda, cudnn=build.cudnn)


def _is_lost(subject: Subject, build: Build, package: GpuPackage, library: Library) -> bool:
    """Tell whether the package loads this library from among the framework's, and would not after the change."""
    framework = subject.framework
    if not library.path or library.path not in {theirs.path for theirs in framework.libraries}:
        return False
    if (
        library.component == "cudnn"
        and build.cudnn
        and major(package.cudnn_wanted or build.cudnn) != major(build.cudnn)
    ):
        return True
    if major(framework.cuda or "") == major(build.cuda):
        return False
    successor = default_wheel(library.component, build.cuda, build.cudnn)
    is_overwritten = successor and library.owner and are_twins(successor.package, library.owner)
    return bool(framework.name in package.loads_after or not library.owner or is_overwritten)


def _runs(subject: Subject, package: GpuPackage) -> bool:
    own = replace(subject, framework=package)
    return not any(finding.severity == "error" for rule in (check_gpu, check_driver) for finding in rule(own, package))
