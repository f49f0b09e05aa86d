"""`recommend` of a package that is no framework: what `setup` would install."""

from argparse import Namespace

from packaging.requirements import Requirement

from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Unsatisfiable
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.recommend import Circumstances, recommend_package
from gpuenv_gui.packages.alternatives import driver_range
from gpuenv_gui.plan.setup.obstacles import Blocked, CannotRun
from gpuenv_gui.plan.setup.plans import EnvironmentPlan


def run(
    host: Host, arguments: Namespace, terminal: Terminal, package: Project, given: Circumstances, options: IndexOptions
) -> int:
    machine, [line] = given.machine, package.requirements
    is_python_fixed = arguments.python is not None or arguments.python_version is not None
    try:
        plan, *_ = recommend_package(host, package, given, options, is_python_fixed=is_python_fixed)
    except (Blocked, CannotRun, Unsatisfiable) as refusal:
        findings = list(refusal.findings) if isinstance(refusal, Blocked) else []
        terminal.document(_document(line, machine, findings) | {"error": str(refusal.text)})
        views.show_findings(terminal, findings)
        terminal.say(refusal.text, style="bold")
        return 1
    findings = list(plan.caveats(machine))
    reasons = [*plan.reasons(machine, of_python=False), *plan.goal.notes, *plan.add_ons.warnings, *plan.warnings]
    choice = _choice(plan, line, machine)
    terminal.document(_document(line, machine, findings) | choice | {"reasons": list(map(str, reasons))})
    terminal.say(tr("Recommended: {stack}", stack=plan.title), style="green")
    for reason in reasons:
        terminal.say(f"- {reason}", 2)
    terminal.say()
    terminal.say(tr("To set it up in a new environment, with the CUDA files that it needs:"))
    terminal.say(f"    {_command(plan, line, machine)}")
    terminal.say()
    views.show_findings(terminal, findings)
    return int(any(finding.severity == "error" for finding in findings))


def _command(plan: EnvironmentPlan, line: str, machine: Machine) -> str:
    words = ["gpuenv", "setup", _pinned(plan, line), "my-env", "--python-version", plan.stack.python_version]
    return command_line(words, machine.os == "windows")


def _pinned(plan: EnvironmentPlan, line: str) -> str:
    requirement = Requirement(line)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    version = plan.versions.get(requirement.name, "").partition("+")[0]
    return f"{requirement.name}{extras}=={version}" if version else line


def _choice(plan: EnvironmentPlan, line: str, machine: Machine) -> Document:
    stack = plan.stack
    cudas = (*(build.cuda for build in stack.builds), *(str(cuda) for _, cuda in plan.library_users))
    return {
        "possible": True,
        "framework": next((build.framework for build in stack.builds), None),
        "frameworks": [{"name": one.framework, "version": one.version, "cuda": one.cuda} for one in stack.builds],
        "version": plan.versions.get(Requirement(line).name, "").partition("+")[0] or None,
        "cuda": next(iter(cudas), None),
        "requirements": [
            *dict.fromkeys([_pinned(plan, line), *(own for recipe in stack.recipes for own in recipe.requirements)]),
            *(wheel.requirement for wheel in plan.library_wheels),
        ],
        "index_url": next((recipe.index_url for recipe in stack.recipes if recipe.index_url), None),
        "find_links": next((recipe.find_links for recipe in stack.recipes if recipe.find_links), None),
        "conda": list(stack.conda[1:]),
        "python_version": stack.python_version,
        "oldest_driver": next((driver_range(build, machine)[0] for build in stack.builds), None),
        "commands": [_command(plan, line, machine)],
    }


def _document(line: str, machine: Machine, findings: list[Finding]) -> Document:
    """Return the keys of a framework's recommendation, as they are when nothing fits."""
    empty = ("frameworks", "requirements", "conda", "commands", "reasons", "alternatives")
    unknown = ("framework", "version", "cuda", "index_url", "find_links", "python_version", "oldest_driver")
    return {
        **documents.findings_document(findings),
        "possible": False,
        "package": Requirement(line).name,
        **dict.fromkeys(unknown),
        **{key: [] for key in empty},
        "os": machine.os,
        "gpus": [{"name": gpu.name, "capability": gpu.capability} for gpu in machine.gpus],
    }
