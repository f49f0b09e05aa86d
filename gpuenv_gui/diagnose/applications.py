"""Says in each finding about a GPU package which application needs that package."""

from collections.abc import Iterable

from msgspec.structs import replace

from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Environment, GpuPackage, Snapshot
from gpuenv_gui.model.text import msg


def applications_of(environment: Environment, package: GpuPackage) -> tuple[str, ...]:
    """Return what the user runs that needs the package: the portable application, or else top-level packages."""
    return (environment.application,) if environment.application else package.required_by


def with_applications(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings with their package and its applications filled in, whichever rule made them."""
    packages: dict[tuple[str | None, str | None], tuple[Environment, GpuPackage]] = {
        (environment.python, package.name): (environment, package)
        for environment in snapshot.environments
        for package in environment.packages
    }
    return [
        _completed(finding, *about) if (about := packages.get((finding.python, finding.framework))) else finding
        for finding in findings
    ]


def _completed(finding: Finding, environment: Environment, package: GpuPackage) -> Finding:
    title, applications = finding.title, applications_of(environment, package)
    if applications:
        title = msg("{problem} (needed by {applications})", problem=title, applications=wording.few(applications))
    return replace(finding, title=title, package=package.distribution, applications=applications)
