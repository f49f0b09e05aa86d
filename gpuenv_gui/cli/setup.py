"""The commands `setup` and `kernel`."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from msgspec.structs import asdict, replace

from gpuenv_gui.cli import documents, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.gputest import StepPrinter
from gpuenv_gui.cli.options import (
    AddCommand,
    add_install_options,
    add_offline,
    add_python,
    add_source_options,
    add_yes,
    command_for,
    first_environment,
    index_options,
)
from gpuenv_gui.cli.runner import Runner
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.gputest.runner import run_test
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.hosts import some_of
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.results import TestOptions, TestResult
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, paragraph, tr
from gpuenv_gui.operations import setup
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.kernel import AddKernel, kernel_added, kernel_offer
from gpuenv_gui.operations.setup_request import checked, title_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.plan.setup.obstacles import Blocked
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan

_RESUME = "gpuenv setup --resume"


def add_commands(command: AddCommand) -> None:
    parser = command("setup", tr("make a new environment in which a package or a project uses the GPU"))
    about = tr("{names}, any other package, or a project's file or folder", names=", ".join(FRAMEWORK_TITLES))
    parser.add_argument("name", metavar="NAME[==VERSION]", nargs="?", help=about)
    parser.add_argument("folder", metavar="DIR", nargs="?", help=tr("a new or empty folder for the environment"))
    about = tr("also install this extra of the project")
    parser.add_argument("--extra", metavar="NAME", action="append", default=[], help=about)
    about = tr("also install this dependency group of the project")
    parser.add_argument("--group", metavar="NAME", action="append", default=[], help=about)
    about = tr("also install this environment's packages, at their versions wherever they fit")
    parser.add_argument("--carry-from", metavar="P", help=about)
    waiting = parser.add_mutually_exclusive_group()
    waiting.add_argument("--resume", action="store_true", help=tr("continue the set-up that is waiting"))
    waiting.add_argument("--forget", action="store_true", help=tr("drop the set-up that is waiting"))
    python = parser.add_mutually_exclusive_group()
    python.add_argument("--python", metavar="P", help=tr("make the environment from this Python"))
    python.add_argument("--python-version", metavar="X.Y", help=tr("use this Python version, installed or not"))
    parser.add_argument("--kernel", action="store_true", help=tr("also add the environment to Jupyter"))
    parser.add_argument("--no-test", action="store_true", help=tr("do not run the GPU test afterwards"))
    parser.add_argument(
        "--licence", "--license", action="store_true", help=tr("show the plan and the licence, and stop")
    )
    add_install_options(parser)
    parser.set_defaults(run=run_setup)

    parser = command("kernel", tr("add an environment to Jupyter's kernels"))
    add_python(parser)
    add_yes(parser)
    add_source_options(parser)
    add_offline(parser)
    parser.set_defaults(run=run_kernel)


def run_setup(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.forget:
        return _forget(host, arguments, terminal)
    request = checked(host, _request(host, arguments))
    operation = setup.Setup(request, resumable=not (arguments.dry_run or arguments.licence))
    runner = Runner(host, arguments, terminal, operation, request.options)
    try:
        plan, diagnosis = runner.run()
    except Blocked as blocked:
        resumable = blocked.driver_first and operation.resumable
        _show_blocked(terminal, blocked, request, host.system == "windows", resumable=resumable)
        return 1
    except Failure as failure:
        return runner.fail(failure, documents.refusal_document(failure) | _document(runner.plan, ()))
    if diagnosis is None:
        terminal.document(_document(plan, plan.findings))
        return 0
    return _finish(host, terminal, runner, plan, diagnosis, arguments)


def run_kernel(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    diagnosis = check(host, arguments.python)
    operation = AddKernel(diagnosis, first_environment(diagnosis).python)
    runner = Runner(host, arguments, terminal, operation, index_options(arguments))
    plan, name = runner.run()
    name = name or runner.run_agreed(operation)  # with nothing to install, there is nothing to ask
    terminal.say(kernel_added(name), style="green")
    terminal.document(documents.fix_document(plan, ()) | {"kernel": name})
    return 0


def _request(host: Host, arguments: Namespace) -> SetupRequest:
    options = index_options(arguments)
    given = SetupRequest(
        arguments.name or "",
        arguments.folder or "",
        arguments.python,
        arguments.python_version,
        arguments.gpu,
        arguments.driver,
        arguments.kernel,
        options,
        tuple(arguments.extra),
        tuple(arguments.group),
        arguments.carry_from,
    )
    if not arguments.resume and arguments.folder is not None:
        return given
    saved = setup.waiting(host)
    if arguments.resume and arguments.name is not None:
        raise BadInput(msg("--resume takes no framework and no folder: it goes on with those that were saved."))
    if arguments.resume and saved is None:
        raise BadInput(msg("No set-up is waiting. Start one as in “gpuenv setup torch my-env”."))
    if arguments.resume and saved:
        changed = replace(saved.options, **{name: value for name, value in asdict(options).items() if value})
        return replace(saved, **{name: value for name, value in asdict(given).items() if value} | {"options": changed})
    if saved and arguments.name is None:
        text = msg("The set-up of {wanted} is waiting: continue with “gpuenv setup --resume”.", wanted=title_of(saved))
        raise BadInput(text)
    raise BadInput(msg("Name a framework and a new folder, as in “gpuenv setup torch my-env”."))


def _forget(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.name is not None or arguments.dry_run:
        raise BadInput(msg("--forget goes alone."))
    setup.forget(host)
    terminal.document({"findings": []})
    terminal.say(tr("No set-up is waiting any more."))
    return 0


def _finish(
    host: Host,
    terminal: Terminal,
    runner: Runner[SetupPlan, Diagnosis],
    plan: SetupPlan,
    diagnosis: Diagnosis,
    arguments: Namespace,
) -> int:
    """Test the new environments, and add them to Jupyter. They stay, whatever happens here."""
    environments = diagnosis.snapshot.environments
    outcomes: list[Document] = [{} for _ in environments]
    failed, error = diagnosis.has_errors, {}
    terminal.say()
    views.show_findings(terminal, without_notes(diagnosis.findings))
    for environment in environments:
        terminal.say(tr("The environment is made: {path}", path=environment.prefix), style="bold")
        _show_usage(terminal, environment)
    if isinstance(diagnosis, setup.SetupResult):
        for environment, outcome in zip(environments, outcomes, strict=True):
            outcome["imports"] = _show_imports(terminal, diagnosis, environment)
        if failures := diagnosis.import_failures():
            error = {"error": str(paragraph(failures))}
    try:
        for environment, outcome in zip(environments, outcomes, strict=True):
            if plan.request.is_described or arguments.no_test:
                command = command_for("test", environment)
                terminal.say(tr("The GPU test was not run. To prove that the GPU works: {command}", command=command))
            else:
                result = _test(host, terminal, diagnosis, environment)
                outcome["test"] = {
                    key: value for key, value in documents.test_document(result).items() if key != "findings"
                }
                failed = failed or any(step.status == "failed" for step in result.steps)
            if plan.request.kernel or (not arguments.yes and _wants_kernel(host, terminal)):
                name = outcome["kernel"] = runner.run_agreed(AddKernel(diagnosis, environment.python))
                terminal.say(kernel_added(name), style="green")
            else:
                terminal.say(tr("To add it to Jupyter: {command}", command=command_for("kernel", environment)))
    except Failure as failure:
        cause = msg("Stopped.") if isinstance(failure, Cancelled) else failure.text
        text = msg("The environment is made, but the steps after that did not finish. {cause}", cause=cause)
        failed, error = True, {"error": str(text)}
        terminal.fail(text)
    terminal.document(error | _document(plan, diagnosis.findings, environments, outcomes))
    return int(failed)


def _show_imports(terminal: Terminal, result: setup.SetupResult, environment: Environment) -> list[Document]:
    outcomes = result.imports[environment.python]
    if loaded := [one.name for one in outcomes if one.status == "loaded"]:
        terminal.say(tr("Imported without an error: {packages}", packages=some_of(loaded)))
    for one in outcomes:
        if one.status == "partly":
            terminal.say(f"{one.name}: {one.cause}", style="yellow")
    for failure in result.import_failures(environment.python):
        terminal.fail(failure)
    return [{"name": one.name, "status": one.status, "cause": one.cause and str(one.cause)} for one in outcomes]


def _test(host: Host, terminal: Terminal, diagnosis: Diagnosis, environment: Environment) -> TestResult:
    terminal.say(tr("Testing the GPU from {path}", path=environment.prefix), style="bold")
    result = run_test(host, diagnosis, environment, TestOptions(), StepPrinter(terminal))
    views.show_verdict(terminal, result)
    return result


def _wants_kernel(host: Host, terminal: Terminal) -> bool:
    terminal.say(kernel_offer(), prompting=True)
    return terminal.confirm(tr("Add it to Jupyter?"), host.cancel)


def _show_blocked(
    terminal: Terminal, blocked: Blocked, request: SetupRequest, windows: bool, *, resumable: bool
) -> None:
    extra = {"driver_first": blocked.driver_first, "resume": _RESUME if resumable else None}
    terminal.document({"error": str(blocked.text)} | _document(None, blocked.findings) | extra)
    views.show_findings(terminal, without_notes(blocked.findings))
    terminal.say(blocked.text, style="bold")
    if resumable:
        terminal.say(tr("Follow the advice above and restart the computer. Then open the wizard, or run:"))
        terminal.say(f"    {_RESUME}")
    for build in blocked.instead[:1]:
        terminal.say(tr("{build} fits this computer as it is. To set that up instead:", build=build.title))
        options = [f"--{name}={value}" for name in ("gpu", "driver") if (value := getattr(request, name))]
        words = ["gpuenv", "setup", f"{build.framework}=={build.version}", request.folder, *options]
        terminal.say(f"    {command_line(words, windows)}")
    if any(finding.code == "no-nvidia-gpu" for finding in blocked.findings):
        terminal.say(tr("To plan for a GPU that is not in this computer, describe it with --gpu and --driver."))


def _show_usage(terminal: Terminal, environment: Environment) -> None:
    for lead, command in wording.activation(environment):
        terminal.say(lead)
        terminal.say(f"    {command}")
    terminal.say(tr("In VS Code or PyCharm, choose this interpreter:"))
    terminal.say(f"    {environment.python}")
    for line in wording.editor_steps():
        terminal.say(f"- {line}", 2)
    terminal.say()


def _document(
    plan: SetupPlan | None,
    findings: Iterable[Finding],
    made: Sequence[Environment] = (),
    outcomes: Sequence[Document] = (),
) -> Document:
    plans = plan.environments if plan else ()
    return {
        **documents.findings_document(findings),
        "steps": [{"kind": step.kind, "title": str(step.title)} for planned in plans for step in planned.steps],
        "requirements": [wheel.requirement for wheel in plan.wheels] if plan else [],
        "download_bytes": plan.download_bytes if plan else None,
        "sources": [asdict(source) for source in plan.sources] if plan else [],
        "notes": [str(note) for note in plan.warnings] if plan else [],
        "environments": [
            _environment_document(plan, planned, environment) | (outcome or {})
            for planned, environment, outcome in zip_longest(plans, made, outcomes)
            if plan and planned
        ],
    }


def _environment_document(whole: SetupPlan, plan: EnvironmentPlan, made: Environment | None) -> Document:
    stack = plan.stack
    return {
        "folder": plan.folder,
        "python": plan.packages.environment.python,
        "python_version": stack.python_version,
        "base_python": stack.base.path if stack.base else None,
        "frameworks": [
            {"name": build.framework, "version": build.version, "cuda": build.cuda} for build in stack.builds
        ],
        "reasons": [str(reason) for reason in plan.reasons(whole.machine)],
        "conda": list(stack.conda),
        "requirements": [wheel.requirement for wheel in plan.packages.wheels],
        "from_source": [archive.name for archive in plan.add_ons.archives],
        "prebuilt": [
            {"requirement": found.wheel.requirement, "publisher": found.publisher, "third_party": found.is_third_party}
            for found in filter(None, (add_on.prebuilt for add_on in plan.add_ons.add_ons))
        ],
        "third_party_offers": [asdict(offer) for offer in plan.add_ons.offers],
        "requested": [f"{name}=={plan.versions[name]}" for name in plan.requested],
        "differences": [asdict(difference) for difference in plan.differences],
        "imports": [],
        "activate": [command for _, command in wording.activation(made)] if made else [],
        "test": None,
        "kernel": None,
    }
