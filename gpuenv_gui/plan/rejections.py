"""What follows from a plan that was tried and taken back: the packages that it broke move too, or it is given up."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.plan.candidates import Candidate, Decided, Direction, Move, can_move

# Each try may cost gigabytes and minutes.
MOST_REJECTIONS, _MOST_OF_ONE_SERIES = 4, 2


def was_rejected(plan: Plan, rejected: Sequence[Rejection]) -> bool:
    return any(_changes(plan) == _changes(earlier.plan) for earlier in rejected)


def after_rejections(
    environment: Environment, candidate: Candidate, rejected: Sequence[Rejection], decided: Decided
) -> Candidate | None:
    """Return the candidate with other releases of the packages that its like has broken, or None if it is hopeless."""
    alike = [earlier for earlier in rejected if _is_alike(earlier.plan, candidate)]
    if len(rejected) >= MOST_REJECTIONS or (candidate.build and len(alike) >= _MOST_OF_ONE_SERIES):
        return None
    moves = {move.name: move for move in candidate.moves}
    for earlier in alike:
        planned = {wheel.name: wheel.version for wheel in earlier.plan.installed_wheels}
        culprits = [name for name in earlier.packages if can_move(environment, name, decided) and name not in decided]
        if not culprits:
            return None
        for name in culprits:
            why = msg("The plan before this one would have broken {package}.", package=name)
            move = moves.get(name) or Move(name, _direction(earlier.plan), why)
            barred = f"!={planned[name]}" if name in planned else ""
            moves[name] = replace(move, specifier=",".join(filter(None, (move.specifier, barred))))
    return replace(candidate, moves=tuple(moves.values()))


def _is_alike(plan: Plan, candidate: Candidate) -> bool:
    if candidate.build:
        return _has_series(plan, candidate.build)
    if {framework.distribution for framework in plan.environment.frameworks} & plan.changed_packages:
        return False
    if candidate.moves:
        return any(move.name in plan.changed_packages for move in candidate.moves)
    return set(plan.frameworks) == set(candidate.proposal.frameworks)


def _has_series(plan: Plan, build: Build) -> bool:
    """Tell whether the plan's framework is of this build's series and major release of CUDA."""
    for wheel in plan.installed_wheels:
        if wheel.name == build.package and release(wheel.version) == release(build.version):
            variant, usual = wheel.version.partition("+cu")[2], known_build(build.framework, wheel.version, None)
            cuda = variant[:-1] or (usual.cuda if usual and usual.package == build.package else build.cuda)
            return major(cuda) == major(build.cuda)
    return False


def _direction(plan: Plan) -> Direction:
    """Return where the plan took the framework, or else most of what it replaced."""
    replaced = [wheel for wheel in plan.installed_wheels if wheel.replaces and wheel.replaces != wheel.version]
    frameworks = {framework.distribution for framework in plan.environment.frameworks}
    telling = [wheel for wheel in replaced if wheel.name in frameworks] or replaced
    older = sum(parts(wheel.version) < parts(wheel.replaces or "") for wheel in telling)
    return "older" if older > len(telling) / 2 else "newer"


def _changes(plan: Plan) -> tuple[object, ...]:
    return {wheel.filename for wheel in plan.wheels}, plan.hooks
