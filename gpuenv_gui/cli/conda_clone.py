"""How `fix` ends when it has planned or made a clone of a conda environment."""

from msgspec.structs import asdict, replace

from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.gputest import StepPrinter
from gpuenv_gui.cli.options import command_for
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.gputest.runner import run_test
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.conda import CondaClone
from gpuenv_gui.model.errors import Cancelled
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.hosts import sources_of
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.results import TestOptions, TestResult
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import tr
from gpuenv_gui.operations.check import can_repair
from gpuenv_gui.operations.conda_view import downloads_of
from gpuenv_gui.plan.separate import new_environments


def finish(host: Host, terminal: Terminal, diagnosis: Diagnosis, plan: Plan, *, made: bool) -> int:
    """Test the clone if it was made, say how to use it, and return the exit code, which is about the clone."""
    clone = plan.clone
    assert clone is not None
    if not made:
        terminal.document(clone_document(diagnosis, plan))
        return 0
    environment = diagnosis.environment(clone.python)
    diagnosis = replace(diagnosis, findings=diagnosis.findings_for(clone.python))
    terminal.say()
    views.show_findings(terminal, without_notes(diagnosis.findings))
    terminal.say(tr("The clone is made. {tally}", tally=wording.tally(diagnosis.findings)), style="bold")
    result = _test(host, terminal, diagnosis, environment)
    terminal.document(clone_document(diagnosis, plan, made=True, result=result))
    if can_repair(diagnosis, environment):
        terminal.say(tr("To see the repair for what is left: {command}", command=command_for("fix", environment)))
    if result is None:
        terminal.say(tr("To prove that the GPU works: {command}", command=command_for("test", environment)))
    terminal.say(tr("The original is as it was. To use the clone: {command}", command=clone.activate))
    terminal.say(tr("In VS Code or PyCharm, choose this interpreter: {path}", path=clone.python))
    terminal.say(tr("To take the repair back: {command}", command=clone.remove))
    return int(diagnosis.has_errors or bool(result and not result.passed))


def clone_document(
    diagnosis: Diagnosis, plan: Plan, *, made: bool = False, result: TestResult | None = None
) -> Document:
    clone = plan.clone
    assert clone is not None
    offers = new_environments(diagnosis.snapshot.machine, plan.environment, plan.frameworks)
    return documents.fix_document(plan, diagnosis.findings) | {
        "requirements": list(clone.specs),
        "download_bytes": clone.download_bytes,
        "sources": [asdict(source) for source in sources_of(downloads_of(clone))],
        "changes": _changes(clone),
        "commands": list(clone.in_place),
        "new_environments": [{"framework": offer.wanted, "command": offer.command} for offer in offers],
        "clone": {
            "folder": clone.folder,
            "python": clone.python,
            "made": made,
            "activate": clone.activate,
            "remove": clone.remove,
            "test": documents.test_document(result) if result else None,
        },
    }


def _changes(clone: CondaClone) -> list[Document]:
    return [
        {
            "name": change.name,
            "before": change.old_version,
            "after": change.after and change.after.version,
            "before_build": change.before and change.before.build,
            "after_build": change.after and change.after.build,
        }
        for change in clone.changes
    ]


def _test(host: Host, terminal: Terminal, diagnosis: Diagnosis, environment: Environment) -> TestResult | None:
    """Run the GPU test, unless the GPU is only described or the check has found why it would fail."""
    machine = diagnosis.snapshot.machine
    if diagnosis.has_errors or "described" in (machine.driver.source, *(gpu.source for gpu in machine.gpus)):
        return None
    try:
        result = run_test(host, diagnosis, environment, TestOptions(), StepPrinter(terminal))
    except Cancelled:  # the clone is whole, and stays
        return None
    terminal.say()
    views.show_findings(terminal, without_notes(item for item in result.findings if item not in diagnosis.findings))
    views.show_verdict(terminal, result)
    return result
