"""Words that the window and the command line share, so that a phone call can refer to either."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

from gpuenv_gui.model.finding import (
    CudaNumbers,
    Finding,
    PackageStatus,
    Severity,
    Status,
    root_causes,
    unexamined_packages,
)
from gpuenv_gui.model.history import Standing
from gpuenv_gui.model.quoting import command_line, for_powershell
from gpuenv_gui.model.results import LoadedLibrary, StepStatus, TestStep
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph, verbatim

_FEW = 3


def severity_name(severity: Severity) -> Text:
    return {"error": msg("Problem"), "warning": msg("Warning"), "info": msg("Note")}[severity]


def status_name(status: Status | StepStatus) -> Text:
    return {
        "ok": msg("OK"),
        "warning": msg("Warning"),
        "broken": msg("Broken"),
        "unknown": msg("Not checked"),
        "absent": msg("None"),
        "waiting": msg("Waiting"),
        "running": msg("Running"),
        "passed": msg("Passed"),
        "failed": msg("Failed"),
        "skipped": msg("Skipped"),
    }[status]


def package_status_name(status: PackageStatus) -> Text:
    return {
        "broken": msg("Broken"),
        "warning": msg("Warning"),
        "blocked": msg("Its framework has a problem"),
        "not-checked": msg("Not checked"),
        "ok": msg("OK"),
        "note": msg("Note"),
        "cpu-only": msg("CPU only"),
    }[status]


def few(names: Sequence[str], most: int = _FEW) -> Text:
    """Return the first names of a list, and how many more there are."""
    if len(names) <= most + 1:
        return verbatim(", ".join(names))
    return msg("{names} and {number} more", names=", ".join(names[:most]), number=len(names) - most)


def environment_title(environment: Environment) -> str:
    """Return the interpreter's path, after the name of the portable application that it belongs to."""
    return f"{environment.application} · {environment.python}" if environment.application else environment.python


def gpu_software(environment: Environment) -> Text:
    """Return the environment's frameworks and a few of its other GPU packages, for a row of a list."""
    packages = sorted(environment.packages, key=lambda package: (not package.display_name, bool(package.required_by)))
    titles = [user.title for user in (*environment.frameworks, *packages)]
    return few(titles, max(len(environment.frameworks), 1))


def standing_name(standing: Standing) -> Text:
    return {
        "done": msg("In place"),
        "running": msg("Running now"),
        "interrupted": msg("Interrupted"),
        "undone": msg("Taken back"),
        "abandoned": msg("Interrupted, and since installed over"),
        "gone": msg("No longer there"),
        "reverted": msg("Undone since by another tool"),
        "partly-reverted": msg("Partly undone since by another tool"),
    }[standing]


def step_lines(step: TestStep) -> list[Text]:
    """Return a test step's detail, with a line for each GPU where they differ."""
    if len({str(attempt.detail) for attempt in step.attempts}) < 2:
        return [step.detail] if step.detail else []
    return [
        msg(
            "{gpu}: {status}. {detail}",
            gpu=attempt.title,
            status=status_name(attempt.status),
            detail=attempt.detail or "",
        )
        for attempt in step.attempts
    ]


def loaded_library(library: LoadedLibrary) -> Text:
    if library.instead_of:
        return msg("{path}, where the check expected {expected}", path=library.path, expected=library.instead_of)
    return verbatim(library.path)


def tally(findings: Sequence[Finding], *, has_environments: bool = True) -> Text:
    """Sum up a check, and name every GPU package that it did not examine."""
    unexamined = unexamined_packages(findings)
    if not unexamined:
        return _count(findings, has_environments)
    count = _count(findings, has_environments) if root_causes(findings) else msg("What was examined has no problem.")
    return paragraph([count, msg("Not checked: {packages}.", packages=", ".join(unexamined))])


def _count(findings: Sequence[Finding], has_environments: bool) -> Text:
    codes = {finding.code for finding in findings}
    findings = root_causes(findings)
    if errors := sum(finding.severity == "error" for finding in findings):
        return nmsg("{count} problem was found.", "{count} problems were found.", errors)
    if warnings := sum(finding.severity == "warning" for finding in findings):
        return nmsg("There is {count} warning.", "There are {count} warnings.", warnings)
    if "no-framework-checked" in codes or not has_environments:
        return msg("No framework was checked.")
    if "search-incomplete" in codes:
        return msg("What was examined has no problem, but the search was cut short.")
    return msg("No problem was found.")


def numbers(cuda: CudaNumbers) -> list[tuple[Text, Text]]:
    built = msg("{package} was built for", package=cuda.package) if cuda.package else msg("Framework was built for")
    labelled = (
        (msg("Driver supports (nvidia-smi)"), cuda.driver),
        (msg("Toolkit (nvcc)"), cuda.toolkit),
        (built, cuda.framework),
    )
    return [(label, verbatim(f"CUDA {number}") if number else msg("None")) for label, number in labelled]


def activation(environment: Environment) -> list[tuple[Text, str]]:
    """Return each command that activates the environment, after the words that introduce it."""
    windows, script = environment.on_windows, environment.activate
    if environment.kind == "conda" and not script:
        lead = msg("In Anaconda Prompt, run this first:") if windows else msg("In a terminal, run this first:")
        return [(lead, command_line(["conda", "activate", environment.prefix], windows))]
    if not script:
        return []
    if not windows:
        return [(msg("In a terminal, run this first:"), command_line(["source", script], windows))]
    folder = PureWindowsPath(script).parent
    return [
        (msg("In Command Prompt, run this first:"), f'"{folder / "activate.bat"}"'),
        (msg("Or in PowerShell, if it allows scripts:"), f"& {for_powershell(str(folder / 'Activate.ps1'))}"),
    ]


def editor_steps() -> list[Text]:
    """Return how to choose an interpreter in each editor. They are shown below its path."""
    return [
        msg("VS Code: press Ctrl+Shift+P, choose “Python: Select Interpreter”, then “Enter interpreter path”."),
        msg(
            "PyCharm: open Settings, Python Interpreter, “Add Interpreter”, “Add Local Interpreter”, and select an "
            "existing one."
        ),
    ]
