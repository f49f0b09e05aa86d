"""Words that the window and the command line share, so that a phone call can refer to either."""

from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath

from gpuenv_gui.model.breakage import broken_by
from gpuenv_gui.model.finding import CudaNumbers, Finding, Severity, Status, root_causes
from gpuenv_gui.model.history_wording import date_of
from gpuenv_gui.model.hosts import places_of, source_notes
from gpuenv_gui.model.journal import Journal
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.quoting import command_line, for_powershell
from gpuenv_gui.model.results import LoadedLibrary, StepStatus, TestStep
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, size_text, verbatim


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


def step_lines(step: TestStep) -> list[Text]:
    """A line for each GPU, where they differ."""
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


def tally(findings: Sequence[Finding]) -> Text:
    codes = {finding.code for finding in findings}
    findings = root_causes(findings)
    if errors := sum(finding.severity == "error" for finding in findings):
        return nmsg("{count} problem was found.", "{count} problems were found.", errors)
    if warnings := sum(finding.severity == "warning" for finding in findings):
        return nmsg("There is {count} warning.", "There are {count} warnings.", warnings)
    if "no-framework-checked" in codes:
        return msg("No framework was checked.")
    if "search-incomplete" in codes:
        return msg("What was examined has no problem, but the search was cut short.")
    return msg("No problem was found.")


def numbers(cuda: CudaNumbers) -> list[tuple[Text, Text]]:
    labelled = (
        (msg("Driver supports (nvidia-smi)"), cuda.driver),
        (msg("Toolkit (nvcc)"), cuda.toolkit),
        (msg("Framework was built for"), cuda.framework),
    )
    return [(label, verbatim(f"CUDA {number}") if number else msg("None")) for label, number in labelled]


def plan_notes(plan: Plan) -> Iterator[Text]:
    if plan.recover:
        return
    changed = plan.changed_packages
    if kept := ", ".join(
        framework.title for framework in plan.environment.frameworks if framework.distribution not in changed
    ):
        yield msg("The driver and {frameworks} are left as they are, and the repair can be undone.", frameworks=kept)
    else:
        yield msg("The driver is left as it is, and the repair can be undone.")
    if plan.changed_packages and plan.environment.frameworks and not broken_by(plan):
        yield msg("No other package changes, and no installed package's requirements are broken.")
    if plan.shared:
        yield nmsg(
            "{count} CUDA package that is already installed fits, and stays.",
            "{count} CUDA packages that are already installed fit, and stay.",
            len(plan.shared),
        )
    if not plan.wheels:
        return
    source = places_of(plan.wheels)
    if plan.download_bytes is None or plan.disk_bytes is None:
        yield msg("The packages come from {source}, which does not say how large they are.", source=source)
    else:
        sizes = {"download": size_text(plan.download_bytes), "disk": size_text(plan.disk_bytes)}
        yield msg("{download} comes from {source}, and takes about {disk} once unpacked.", source=source, **sizes)
    yield from source_notes(plan.wheels)
    if any(wheel.name.startswith("nvidia-") or "+cu" in wheel.version for wheel in plan.wheels):
        yield msg("Installing accepts NVIDIA's licences for CUDA and cuDNN: docs.nvidia.com/cuda/eula")


def breakages(plan: Plan) -> Iterator[Text]:
    for each in broken_by(plan):
        names = {"package": each.package, "version": each.version, "requirement": each.requirement}
        if each.gets is None:
            yield msg("{package} {version} requires {requirement}, which this plan removes.", **names)
        else:
            yield msg("{package} {version} requires {requirement}, but gets {gets}.", gets=each.gets, **names)


def recovered() -> Text:
    return msg("The interrupted repair is cleared up. What follows starts from there.")


def pip_command(plan: Plan) -> str:
    """The same packages by hand, without the hook or a way back."""
    requirements = [wheel.requirement for wheel in plan.wheels]
    words = [plan.environment.python, "-m", "pip", "install", "--no-deps", *requirements]
    return command_line(words, plan.environment.on_windows)


def activation(environment: Environment) -> list[tuple[Text, str]]:
    """Each way to activate it, after the words that lead up to it."""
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


def undo_summary(journal: Journal) -> Text:
    names = {"date": date_of(journal), "path": journal.prefix}
    if journal.unfinished:
        return msg("The repair of {date} was interrupted. Undoing it puts {path} back as it was before.", **names)
    if not journal.packages:
        return msg("Undoing the repair of {date} puts {path} back as it was before.", **names)
    return nmsg(
        "Undoing the repair of {date} removes the {count} package that it installed, and puts {path} back as it was.",
        "Undoing the repair of {date} removes the {count} packages that it installed, and puts {path} back as it was.",
        len(journal.packages),
        **names,
    )
