"""Will the GPU packages other than the frameworks load, and run on this GPU?"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.package_rules import rules_of
from gpuenv_gui.diagnose.rules import gpu_package_fit, gpu_package_loading, gpu_package_requirements
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.publishers import publishers_of
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.finding import Finding, Severity, severity_rank
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import Text, msg, paragraph

# In order of cause.
_RULES = (
    gpu_package_loading.check_build,
    gpu_package_loading.check_framework,
    gpu_package_fit.check_gpu,
    gpu_package_fit.check_driver,
    gpu_package_loading.check_system_libraries,
    gpu_package_loading.check_libraries,
)
_OF_THE_MACHINE = ("gpu-too-old", "gpu-too-new", "driver-too-old")
# While the framework has one of these faults, its own libraries are not what a package will meet in the end.
_UNUSABLE = ("cpu-only-build", "install-damaged", "python-unsupported", "platform-unsupported")


def check_gpu_packages(machine: Machine, environment: Environment, earlier: Sequence[Finding]) -> Iterator[Finding]:
    """Judge each package. `earlier` are the findings about the frameworks, which are not said again."""
    errors = [finding for finding in earlier if finding.severity == "error"]
    judged = {
        name
        for framework in environment.frameworks
        for name in rules_of(framework.name).unfit_companions(Subject(machine, environment, framework))
    }
    for package in environment.packages:
        subject = Subject(machine, environment, package)
        own = list(rules_of(package.name).check_add_on(subject, package))
        yield from (_offering_repair(environment, package, finding) for finding in own)
        if package.distribution in judged:
            continue
        of_framework = [finding for finding in errors if finding.framework in package.loads_after]
        general = [
            rules_of(package.name).reviewed(subject, package, _weighed(package, finding))
            for rule in _RULES
            for finding in rule(subject, package)
            if not _is_said(finding, own) and not _repeats(package, finding, of_framework, earlier)
        ]
        yield from (_offering_repair(environment, package, finding) for finding in general)
        if not any(
            finding.code == "package-conflict" or finding.severity == "error"
            for finding in (*own, *general, *of_framework)
        ):
            yield from gpu_package_requirements.check_requirements(subject, package)


def _offering_repair(environment: Environment, package: GpuPackage, finding: Finding) -> Finding:
    """Keep the package among the finding's requirements only if a repair would look for another release of it."""
    if finding.code == "cpu-only-build" and publishers_of(package.distribution):
        finding = replace(finding, requirements=(package.distribution,))
    if not finding.requirements:
        return finding
    matters = finding.severity == "error" or (finding.severity == "warning" and not package.is_auxiliary)
    frameworks = filter(None, (environment.distribution(found.distribution) for found in environment.frameworks))
    comes_with_framework = any(package.distribution in map(name_in, found.requires) for found in frameworks)
    if not matters or comes_with_framework or package.site != environment.site:
        return replace(finding, requirements=())
    offer = msg("A repair looks for the nearest release of {package} that fits.", package=package.distribution)
    return replace(finding, advice=paragraph([finding.advice, offer]))


def advice_without_repair(finding: Finding) -> Text:
    """Return a package's advice without the offer of a repair, for when that has found nothing."""
    advice = finding.advice.params.get("first") if finding.package and finding.requirements else None
    return advice if isinstance(advice, Text) else finding.advice


def _is_said(finding: Finding, own: Sequence[Finding]) -> bool:
    """Return whether the package's own rules have given this finding, or the reason for it."""
    if finding.code in ("not-checked", "cpu-only-build"):
        return any(other.severity == "error" or other.code == finding.code for other in own)
    return any(
        other.code == finding.code and severity_rank(other.severity) <= severity_rank(finding.severity) for other in own
    )


def _repeats(
    package: GpuPackage, finding: Finding, of_framework: Sequence[Finding], earlier: Sequence[Finding]
) -> bool:
    """Return whether this is only the fault of the framework that the package imports, seen from the package."""
    if finding.code == "not-checked":
        return any(other.framework in package.loads_after and other.code == "not-checked" for other in earlier) or bool(
            of_framework
        )
    if any(root.code in _UNUSABLE for root in of_framework):
        return finding.code != "package-conflict" and not package.damage
    if finding.components:
        named = {component for root in of_framework for component in root.components}
        return set(finding.components) <= named
    return finding.code != "package-conflict" and any(root.code == finding.code for root in of_framework)


def _weighed(package: GpuPackage, finding: Finding) -> Finding:
    """Lower the severity where the files don't show that the user's program needs what would fail."""
    limit = _most_severe(package, finding)
    if severity_rank(limit) <= severity_rank(finding.severity):
        return finding
    if package.is_auxiliary and package.required_by:
        users = ", ".join(package.required_by)
        why = msg("It came with {packages}, which may never use this part of it.", packages=users)
    else:
        why = msg("A program may never use this part of it.")
    return replace(finding, severity=limit, evidence=(*finding.evidence, why))


def _most_severe(package: GpuPackage, finding: Finding) -> Severity:
    is_mismatch = finding.code in ("package-conflict", "install-damaged")
    if package.need == "optional":
        is_covered = package.is_auxiliary or (package.loads_after and not package.missing_symbols)
        return "info" if is_covered else "warning"
    if not package.is_auxiliary:
        return "error"
    if package.need == "guarded" or finding.code in ("not-checked", "cpu-only-build"):
        return "info"
    if package.need == "required":
        return "warning" if finding.code in _OF_THE_MACHINE else "error"
    return "error" if is_mismatch else "info"
