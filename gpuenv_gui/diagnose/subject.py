"""What a framework rule looks at."""

from collections.abc import Iterable

from gpuenv_gui.knowledge.fit import capabilities, code_fit
from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.finding import Finding, LinkName, Severity
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework, Machine
from gpuenv_gui.model.text import Text, msg


class Subject(Record, frozen=True):
    machine: Machine
    environment: Environment
    framework: Framework

    @property
    def title(self) -> str | Text:
        """The framework's. A log may be of a program that it does not name."""
        return self.framework.title or msg("this program")

    @property
    def capabilities(self) -> list[str]:
        """Of the GPUs that the framework's build has code for; of all, if it has none for any."""
        framework = self.framework
        known = capabilities(self.machine)
        fits = (
            code_fit(framework.name, framework.version, framework.cuda or "", framework.architectures, each)
            for each in known
        )
        return [each for each, fit in zip(known, fits, strict=True) if fit in ("native", "ptx-only")] or known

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
        )
