"""What a framework rule looks at."""

from collections.abc import Iterable

from gpuenv_gui.diagnose.gpu_code import fit_of
from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.finding import Finding, LinkName, Severity
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.fit import capabilities


class Subject(Record, frozen=True):
    machine: Machine
    environment: Environment
    framework: Framework  # or another GPU package

    @property
    def title(self) -> str | Text:
        """The framework's title. A log may be of a program that it does not name."""
        return self.framework.title or msg("this program")

    @property
    def capabilities(self) -> list[str]:
        """The capabilities of the GPUs that the build has code for, or of all GPUs if it has code for none."""
        known = capabilities(self.machine)
        return [gpu for gpu in known if fit_of(self.framework, gpu) in ("native", "ptx-only")] or known

    def finding(
        self,
        code: str,
        link: LinkName,
        title: Text,
        advice: Text,
        evidence: Iterable[Text] = (),
        components: Iterable[str] = (),
        severity: Severity = "error",
        actions: Iterable[Action] = (),
        requirements: Iterable[str] = (),
        reinstall: Iterable[str] = (),
    ) -> Finding:
        python, framework = self.environment.python, self.framework.name
        return Finding(
            code,
            severity,
            link,
            title,
            advice,
            tuple(evidence),
            python,
            framework,
            tuple(dict.fromkeys(components)),
            tuple(actions),
            tuple(requirements),
            tuple(reinstall),
            package=self.framework.distribution if isinstance(self.framework, GpuPackage) else None,
        )
