"""Compares the diagnoses from before and after a change, to tell what it breaks from what it only brings to light."""

from collections.abc import Collection, Sequence

from gpuenv_gui.diagnose.rules.gpu_packages import check_gpu_packages
from gpuenv_gui.model.finding import Diagnosis, Finding, severity_rank
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage

# Its binaries don't load. Whatever else is wrong with them may not show until they do.
LOADING_FAULTS = (
    "cuda-library-conflict",
    "cuda-library-missing",
    "cudnn-missing",
    "cudnn-version-mismatch",
    "install-damaged",
    "package-conflict",
    "python-unsupported",
    "system-dependency-missing",
)
_OF_THE_BUILD = ("cpu-only-build", "gpu-too-new", "gpu-too-old")
# It loads, and can't use this GPU.
_OF_THE_GPU = (*_OF_THE_BUILD, "driver-too-old")


def subject_of(finding: Finding) -> str | None:
    """Return the `name` of the framework or other GPU package that has the fault."""
    return finding.companion or finding.framework


def new_faults(
    before: Diagnosis, after: Diagnosis, python: str, repaired: Collection[str] = (), *, clone: str | None = None
) -> list[Finding]:
    """Return the findings by which anything in the environment is worse off.

    `repaired` names what the change is for. In such a framework one error may have hidden any other. `clone` is the
    interpreter of a copy, if that was changed in the environment's place.
    """
    old, new = before.environment(python), after.environment(clone or python)
    known = [finding for finding in before.findings if finding.python == python]
    # A package's fault is not reported while its framework has one like it.
    known += check_gpu_packages(before.snapshot.machine, old, ())
    was, now = ({user.name: user for user in environment.gpu_users} for environment in (old, new))
    faults = []
    for finding in (finding for finding in after.findings if finding.python == new.python):
        name = subject_of(finding)
        earlier = [other for other in known if subject_of(other) == name]
        if name is None:
            is_new = finding.severity == "error" and not _had(earlier, finding, [finding.code])
        elif name not in was or name not in now:
            is_new = False
        elif isinstance(package := was[name], GpuPackage):
            is_new = _loses_its_helper(finding, package, now[name]) or _is_new_for_package(
                finding, earlier, package, old
            )
            is_new = is_new and _is_fault(finding, now[name])
        else:
            is_new = _is_fault(finding, now[name]) and _is_new_for_framework(finding, earlier, name in repaired)
        if is_new:
            faults.append(finding)
    return faults


def unfit_builds(
    before: Diagnosis, after: Diagnosis, python: str, repaired: Collection[str], *, clone: str | None = None
) -> list[Finding]:
    """Return the errors by which a new build of what is repaired still has no code for the GPU."""
    old, new = before.environment(python), after.environment(clone or python)
    builds = {(user.distribution, user.version, user.cuda) for user in old.gpu_users}
    replaced = [user for user in new.gpu_users if (user.distribution, user.version, user.cuda) not in builds]
    # An add-on that only moves along with its framework may have no build for this GPU at all.
    aims = [user for user in replaced if not isinstance(user, GpuPackage)] or replaced
    names = {user.name for user in aims if user.name in repaired}
    return [
        finding
        for finding in after.findings
        if finding.python == new.python and subject_of(finding) in names and finding.severity == "error"
        if finding.code in _OF_THE_BUILD and not finding.components
    ]


def _is_fault(finding: Finding, user: Framework) -> bool:
    """Tell whether something that could work fails. A note counts too, if it says that a binary does not load."""
    if finding.severity == "error":
        return True
    if finding.severity == "warning":
        return finding.code in (*LOADING_FAULTS, *_OF_THE_GPU)
    if not isinstance(user, GpuPackage) or finding.code not in LOADING_FAULTS:
        return False
    return finding.code != "package-conflict" or bool(user.missing_symbols or user.missing_from_framework)


def _is_new_for_framework(fault: Finding, earlier: Sequence[Finding], is_repaired: bool) -> bool:
    had_error = any(finding.severity == "error" for finding in earlier)
    if is_repaired:
        return fault.severity == "error" and not had_error
    return not _had(earlier, fault, [fault.code]) and (fault.severity == "error" or not had_error)


def _loses_its_helper(fault: Finding, was: GpuPackage, now: Framework) -> bool:
    """Tell whether it worked in programs that import the framework first, and no longer does."""
    is_still_helped = isinstance(now, GpuPackage) and now.found_after
    return bool(was.found_after and not is_still_helped and fault.code in ("cuda-library-missing", "cudnn-missing"))


def _is_new_for_package(fault: Finding, earlier: Sequence[Finding], was: GpuPackage, old: Environment) -> bool:
    if _had(earlier, fault, (fault.code, *LOADING_FAULTS, *(_OF_THE_GPU if fault.code in _OF_THE_GPU else ()))):
        return False
    if fault.severity != "error" and any(finding.code == fault.code != "package-conflict" for finding in earlier):
        return False  # the same fault, which matters a little more
    frameworks = [framework for framework in old.frameworks if framework.name in was.loads_after]
    if any(framework.damage for framework in frameworks):
        return False
    # Beside a framework without CUDA it never used the GPU, and all that it can lose is a binary that loaded.
    if any(framework.cuda_build is False for framework in frameworks):
        return bool(was.binaries) and fault.code in LOADING_FAULTS
    return True


def _had(earlier: Sequence[Finding], fault: Finding, codes: Collection[str]) -> bool:
    """Tell whether there was a finding with one of these codes that was at least as severe."""
    rank = severity_rank(fault.severity)
    return any(finding.code in codes and severity_rank(finding.severity) <= rank for finding in earlier)
