"""Another release of a GPU package that is no framework: in which direction it lies, and whether one fits."""

from collections.abc import Sequence

from packaging.requirements import Requirement

from gpuenv_gui.diagnose.package_rules import rules_of
from gpuenv_gui.diagnose.rules.gpu_package_fit import check_driver, check_gpu
from gpuenv_gui.diagnose.rules.gpu_package_loading import check_build, check_framework, check_libraries
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirements import can_agree, is_met, requirements_of
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.builds import add_on_releases, unstated_limit
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.plan.candidates import Candidate, Direction, Move, Problem, direction_of, joined
from gpuenv_gui.plan.gpu_packages import repair_package_libraries

_REMEDY: dict[str, Direction] = {
    "gpu-too-old": "older",
    "driver-too-old": "older",
    "cuda-library-conflict": "older",
    "gpu-too-new": "newer",
    "cpu-only-build": "newer",
}


class Misfit(Record, frozen=True):
    why: Text
    direction: Direction  # in which a better release would lie


def another_release(subject: Subject, package: GpuPackage, causes: Sequence[Finding]) -> Problem:
    """Return the problem of a package whose findings ask for another release of it."""
    cause = min(causes, key=lambda finding: finding.severity != "error")
    candidate = Candidate(Proposal(frameworks=(package.name,)), (_move(subject.environment, package, cause),))
    return Problem(subject, (candidate,), causes=tuple(causes))


def for_other_cuda(subject: Subject, package: GpuPackage, clash: Finding) -> Problem:
    """Return the problem of a package that needs a library whose name a framework has taken for another CUDA."""
    others = [other for other in subject.environment.frameworks if other.cuda and package.cuda]
    candidates = []
    for other in [other for other in others if major(other.cuda or "") != major(package.cuda or "")][:1]:
        direction: Direction = "newer" if major(other.cuda or "") > major(package.cuda or "") else "older"
        move = Move(package.distribution, direction, _sentence(clash), by_binaries=True, cuda=other.cuda)
        candidates.append(Candidate(Proposal(frameworks=(package.name,)), (move,)))
    return Problem(subject, tuple(candidates), (clash,))


def listed_move(environment: Environment, name: str, specifier: str, framework: str) -> Move | None:
    """Return the move to the releases that a table gives, unless the package is absent or is one of them."""
    installed = environment.distribution(name)
    if installed is None or is_met(Requirement(name + specifier), environment):
        return None
    why = msg("{framework} goes with {needed}.", framework=framework, needed=name + specifier)
    return Move(name, direction_of(installed.version, specifier), why, specifier)


def extended_framework(environment: Environment) -> Framework | None:
    return next((found for found in environment.frameworks if found.name == EXTENDED_FRAMEWORK), None)


def framework_pin(environment: Environment, name: str) -> str | None:
    """Return the package's specifier for the framework that it extends, if that has an upper end."""
    installed, framework = environment.distribution(name), extended_framework(environment)
    if not (installed and framework):
        return None
    asked = (str(line.specifier) for line in requirements_of(installed, environment) if line.name == framework.name)
    return next(filter(has_upper_end, asked), None) or unstated_limit(framework.name, name, installed.version)


def has_upper_end(specifier: str) -> bool:
    return not can_agree(specifier, ">=9999")


def misfit_of(subject: Subject, move: Move, *, framework_stays: bool) -> Misfit | None:
    """Judge a release by the check's own rules. Libraries that it lacks don't count, since a repair can add them."""
    package = subject.framework
    assert isinstance(package, GpuPackage)
    findings = [*check_build(subject, package), *check_gpu(subject, package), *check_driver(subject, package)]
    if framework_stays:
        own = (*rules_of(package.name).check_add_on(subject, package), *check_libraries(subject, package))
        findings += [*check_framework(subject, package), *(finding for finding in own if finding.requirements)]
    if fault := next((found for found in findings if found.severity != "info" or found.code == "cpu-only-build"), None):
        return Misfit(_sentence(fault), _REMEDY.get(fault.code, "either") if package.cuda_build else "either")
    for ours, wanted in ((package.cuda, move.cuda), (package.cudnn_wanted, move.cudnn)):
        if ours and wanted and major(ours) != major(wanted):
            return Misfit(move.why, "newer" if major(ours) < major(wanted) else "older")
    return None


def with_libraries(proposal: Proposal, subject: Subject | None) -> Proposal:
    """Add the CUDA files that a new release of a package would lack, where there are wheels of them."""
    if subject is None or not isinstance(package := subject.framework, GpuPackage):
        return proposal
    faulty = {component for finding in check_libraries(subject, package) for component in finding.components}
    libraries = repair_package_libraries(subject, package, faulty, proposal.requirements)
    return proposal if libraries.obstacles else joined(proposal, libraries)


def _move(environment: Environment, package: GpuPackage, cause: Finding) -> Move:
    name, why, framework = package.distribution, _sentence(cause), extended_framework(environment)
    if cause.code == "install-damaged":
        return Move(name, "either", why, f"=={package.version}", same_version=True)
    if cause.code in _REMEDY:
        return Move(name, _REMEDY[cause.code], why, same_version=cause.code == "cpu-only-build", by_binaries=True)
    if framework and framework.cuda:
        listed = add_on_releases(framework.name, framework.version, framework.cuda).get(name, "")
        if move := listed_move(environment, name, listed, framework.title):
            return move
        if (pin := framework_pin(environment, name)) and not is_met(Requirement(framework.name + pin), environment):
            # Its releases say which framework they are for, so the resolver can choose.
            is_behind = direction_of(framework.version, pin) == "older"
            return Move(name, "newer" if is_behind else "older", why)
        if package.cuda and major(package.cuda) != major(framework.cuda):
            direction: Direction = "newer" if major(package.cuda) < major(framework.cuda) else "older"
            return Move(name, direction, why, same_version=True, by_binaries=True)
    return Move(name, "either", why, same_version=True, by_binaries=True)


def _sentence(finding: Finding) -> Text:
    return msg("{problem}.", problem=finding.title)
