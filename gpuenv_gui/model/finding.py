"""What a diagnosis concludes."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import field

from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, GpuPackage, Snapshot
from gpuenv_gui.model.text import Text

Severity = Literal["error", "warning", "info"]
LinkName = Literal["gpu", "driver", "cuda", "cudnn", "framework"]
Status = Literal["ok", "warning", "broken", "unknown", "absent"]
# In the order in which they need attention. A package is blocked while a framework that it imports has an error.
PackageStatus = Literal["broken", "warning", "blocked", "not-checked", "ok", "note", "cpu-only"]


class Finding(Record, frozen=True):
    code: str
    severity: Severity
    link: LinkName
    title: Text
    advice: Text
    evidence: tuple[Text, ...] = ()
    python: str | None = None
    framework: str | None = None  # the `name` of the framework or other GPU package that it is about
    components: tuple[str, ...] = ()  # the CUDA components whose wheels would fix it
    # For the user to do, in order. A report holds them as plain text, which is shown but never made into a step.
    actions: tuple[Action | str, ...] = field(default=(), name="commands")
    requirements: tuple[str, ...] = ()  # other packages that would fix it
    reinstall: tuple[str, ...] = ()  # the framework's own packages that would fix it if installed again
    follows: str | None = None  # the code of the finding that this one is a consequence of
    package: str | None = None  # the distribution, if it is about a GPU package that is no framework
    applications: tuple[str, ...] = ()  # what the user runs that needs that package
    companion: str | None = None  # the framework's companion, such as torchvision, that does not match it

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(map(str, self.actions))

    def covers(self, other: "Finding") -> bool:
        """Return whether this is about the other's framework, or about something that holds it."""
        return self.python in (None, other.python) and self.framework in (None, other.framework)

    def leads_to(self, other: "Finding") -> bool:
        """Return whether the other is marked as following from this. A package's can follow from its framework's."""
        is_its_framework = bool(other.package) and not self.package and self.python == other.python
        return self.code == other.follows and (self.covers(other) or is_its_framework)


def with_consequences(findings: Iterable[Finding]) -> list[tuple[Finding, list[Finding]]]:
    """Return each root cause with what follows from it. A consequence whose cause is absent stands alone."""
    groups: list[tuple[Finding, list[Finding]]] = []
    for finding in findings:
        causes = [group for group in groups if group[0].leads_to(finding)]
        if causes:
            min(causes, key=lambda group: not set(group[0].components) & set(finding.components))[1].append(finding)
        else:
            groups.append((finding, []))
    return groups


def severity_rank(severity: Severity) -> int:
    """Return 0 for an error, and more for what is less severe."""
    return get_args(Severity).index(severity)


def without_notes(findings: Iterable[Finding]) -> list[Finding]:
    """Return the errors and warnings."""
    return [finding for finding in findings if finding.severity != "info"]


def root_causes(findings: Iterable[Finding]) -> list[Finding]:
    """Return the errors and warnings that follow from no other."""
    return [cause for cause, _ in with_consequences(without_notes(findings))]


def package_status(package: GpuPackage, findings: Sequence[Finding]) -> PackageStatus:
    """Return how a package stands by the findings of its environment."""
    own = [finding for finding in findings if package.name in (finding.framework, finding.companion)]
    if any(finding.severity == "error" for finding in own):
        return "broken"
    if any(finding.code != "not-checked" for finding in without_notes(own)):
        return "warning"
    if any(finding.severity == "error" and finding.framework in package.loads_after for finding in findings):
        return "blocked"
    if package.not_checked or any(finding.code == "not-checked" for finding in own):
        return "not-checked"
    if package.cuda_build is False:
        return "cpu-only"
    return "note" if any(finding.code != "cuda-versions-explained" for finding in own) else "ok"


def unexamined_packages(findings: Iterable[Finding]) -> list[str]:
    """Return the GPU packages that were not examined, or only in part."""
    names = (finding.package for finding in findings if finding.code == "not-checked")
    return list(dict.fromkeys(filter(None, names)))


class Link(Record, frozen=True):
    """One link of the chain GPU, driver, CUDA libraries, cuDNN, framework, other GPU packages."""

    name: LinkName | Literal["packages"]
    title: Text
    status: Status
    summary: Text


class CudaNumbers(Record, frozen=True):
    driver: str | None
    toolkit: str | None
    framework: str | None
    explanation: tuple[Text, ...]
    package: str | None = None  # the title of the GPU package that stands in the framework's place


class Stack(Record, frozen=True):
    """One framework or other GPU package of one environment, as the views draw it."""

    python: str | None
    framework: str | None
    chain: tuple[Link, ...]
    numbers: CudaNumbers

    @property
    def main_link(self) -> Link:
        """The link of the framework, or of the package in its place."""
        return next(link for link in self.chain if link.name == "framework")

    @property
    def packages_link(self) -> Link | None:
        return next((link for link in self.chain if link.name == "packages"), None)


class Diagnosis(Record, frozen=True):
    snapshot: Snapshot
    findings: tuple[Finding, ...]  # root cause first
    stacks: tuple[Stack, ...]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def environment(self, python: str) -> Environment:
        return next(environment for environment in self.snapshot.environments if environment.python == python)

    def stacks_for(self, python: str | None) -> tuple[Stack, ...]:
        return tuple(stack for stack in self.stacks if stack.python == python)

    def findings_for(self, python: str | None) -> tuple[Finding, ...]:
        """Return the machine's findings and those of one environment."""
        return tuple(finding for finding in self.findings if finding.python in (None, python))
