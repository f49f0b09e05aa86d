"""Says in each finding about a GPU package which application needs that package."""

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from gpuenv_gui.model import wording
from gpuenv_gui.model.dependents import Dependents
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Snapshot
from gpuenv_gui.model.text import msg


def with_applications(snapshot: Snapshot, findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings with their package and its applications filled in, whichever rule made them."""
    environments = {environment.python: environment for environment in snapshot.environments}
    packages = {(python, package.name): package for python in environments for package in environments[python].packages}

    @cache
    def dependents_in(python: str) -> Dependents:
        return Dependents(environments[python])

    def completed(finding: Finding) -> Finding:
        python = finding.python or ""
        package = packages.get((python, finding.framework or ""))
        if package is None:
            return finding
        title, applications = finding.title, dependents_in(python).applications(package)
        if applications:
            title = msg("{problem} (needed by {applications})", problem=title, applications=wording.few(applications))
        return replace(finding, title=title, package=package.distribution, applications=applications)

    return [completed(finding) for finding in findings]
