"""The commands `setup` and `kernel`."""

from argparse import Namespace

from msgspec.structs import asdict, replace

from gpuenv_gui import operations
from gpuenv_gui.cli import documents, setup_views, views
from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.gputest import StepPrinter
from gpuenv_gui.cli.mirror_fallback import Route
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
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import setup_wording
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.results import TestResult
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations import setup as calls
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES


def add_commands(command: AddCommand) -> None:
    parser = command("setup", tr("make a new environment in which a framework uses the GPU"))
    about = tr("{names}, or a project's requirements.txt", names=", ".join(FRAMEWORK_TITLES))
    parser.add_argument("name", metavar="NAME[==VERSION]", nargs="?", help=about)
    parser.add_argument("folder", metavar="DIR", nargs="?", help=tr("a new or empty folder for the environment"))
    waiting = parser.add_mutually_exclusive_group()
    waiting.add_argument("--resume", action="store_true", help=tr("go on with the set-up that is waiting"))
    waiting.add_argument("--forget", action="store_true", help=tr("drop the set-up that is waiting"))
    python = parser.add_mutually_exclusive_group()
    python.add_argument("--python", metavar="P", help=tr("make the environment from this Python"))
    python.add_argument("--python-version", metavar="X.Y", help=tr("use this Python version, installed or not"))
    parser.add_argument("--kernel", action="store_true", help=tr("also add the environment to Jupyter"))
    parser.add_argument("--no-test", action="store_true", help=tr("do not run the GPU test afterwards"))
    add_install_options(parser)
    parser.set_defaults(run=setup)

    parser = command("kernel", tr("add an environment to Jupyter's kernels"))
    add_python(parser)
    add_yes(parser)
    add_source_options(parser)
    add_offline(parser)
    parser.set_defaults(run=kernel)


def setup(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.forget:
        return _forget(host, arguments, terminal)
    request = calls.checked(host, _request(host, arguments))
    route = Route(host, terminal, request.options, asking=not arguments.yes)
    asking = not (arguments.yes or arguments.dry_run)
    plan = None
    try:
        plan = planned = route.run(lambda options, _: calls.make_plan(host, replace(request, options=options)))
        setup_views.show_plan(terminal, plan, prompting=asking)
        if arguments.dry_run:
            terminal.document(setup_views.document(plan, plan.findings))
            terminal.say(tr("This was a dry run: nothing was changed."))
            return 0
        if asking:
            terminal.require_consent(host.cancel)
        diagnosis = route.run(lambda options, report: calls.carry_out(host, planned, options, report))
    except calls.Blocked as blocked:
        resumable = blocked.driver_first and not arguments.dry_run
        if resumable:
            calls.remember(host, request)
        setup_views.show_blocked(terminal, blocked, request, host.system == "windows", resumable=resumable)
        return 1
    except BadInput:
        raise
    except Failure as failure:
        terminal.document(documents.failure_document(failure) | setup_views.document(plan, ()))
        terminal.fail(failure.text)
        return 1
    return _finish(host, terminal, route, plan, diagnosis, arguments)


def kernel(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    diagnosis = operations.check(host, arguments.python)
    environment = first_environment(diagnosis)
    route = Route(host, terminal, index_options(arguments), asking=not arguments.yes, prefix=environment.prefix)
    plan = route.run(lambda options, _: calls.kernel_plan(host, environment, options))
    if plan.steps:
        views.show_plan(terminal, plan, prompting=not arguments.yes)
        if not arguments.yes:
            terminal.require_consent(host.cancel)
    name = _add_kernel(host, terminal, route, diagnosis, plan)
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
    )
    if not arguments.resume and arguments.folder is not None:
        return given
    saved = calls.waiting(host)
    if arguments.resume and arguments.name is not None:
        raise BadInput(msg("--resume takes no framework and no folder: it goes on with those that were saved."))
    if arguments.resume and saved is None:
        raise BadInput(msg("No set-up is waiting. Start one as in “gpuenv setup torch my-env”."))
    if arguments.resume and saved:
        changed = replace(saved.options, **{name: value for name, value in asdict(options).items() if value})
        return replace(saved, **{name: value for name, value in asdict(given).items() if value} | {"options": changed})
    if saved and arguments.name is None:
        text = msg(
            "The set-up of {wanted} is waiting: go on with “gpuenv setup --resume”.", wanted=calls.title_of(saved)
        )
        raise BadInput(text)
    raise BadInput(msg("Name a framework and a new folder, as in “gpuenv setup torch my-env”."))


def _forget(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.name is not None or arguments.dry_run:
        raise BadInput(msg("--forget goes alone."))
    calls.forget(host)
    terminal.document({"findings": []})
    terminal.say(tr("No set-up is waiting any more."))
    return 0


def _finish(
    host: Host, terminal: Terminal, route: Route, plan: calls.SetupPlan, diagnosis: Diagnosis, arguments: Namespace
) -> int:
    """The environments stay, whatever happens from here on."""
    environments = diagnosis.snapshot.environments
    outcomes: list[Document] = [{} for _ in environments]
    failed, error = diagnosis.has_errors, {}
    terminal.say()
    views.show_findings(terminal, without_notes(diagnosis.findings))
    for environment in environments:
        terminal.say(tr("The environment is made: {path}", path=environment.prefix), style="bold")
        setup_views.show_usage(terminal, environment)
    try:
        for environment, outcome in zip(environments, outcomes, strict=True):
            if plan.request.is_described or arguments.no_test:
                command = command_for("test", environment)
                terminal.say(tr("The GPU test was not run. To prove that the GPU works: {command}", command=command))
            else:
                result = _test(host, terminal, diagnosis, environment)
                outcome["test"] = {k: v for k, v in documents.test_document(result).items() if k != "findings"}
                failed = failed or any(step.status == "failed" for step in result.steps)
            if plan.request.kernel or (not arguments.yes and _wants_kernel(host, terminal)):
                outcome["kernel"] = _with_kernel(host, terminal, route, diagnosis, environment)
            else:
                terminal.say(tr("To add it to Jupyter: {command}", command=command_for("kernel", environment)))
    except Failure as failure:
        cause = msg("Stopped.") if isinstance(failure, Cancelled) else failure.text
        text = msg("The environment is made, but the steps after that did not finish. {cause}", cause=cause)
        failed, error = True, {"error": str(text)}
        terminal.fail(text)
    terminal.document(error | setup_views.document(plan, diagnosis.findings, environments, outcomes))
    return int(failed)


def _test(host: Host, terminal: Terminal, diagnosis: Diagnosis, environment: Environment) -> TestResult:
    terminal.say(tr("Testing the GPU from {path}", path=environment.prefix), style="bold")
    result = operations.test(host, diagnosis, environment, StepPrinter(terminal))
    terminal.say(result.verdict, style="green" if result.passed else "red")
    return result


def _wants_kernel(host: Host, terminal: Terminal) -> bool:
    terminal.say(setup_wording.kernel_offer(), prompting=True)
    return terminal.confirm(tr("Add it to Jupyter?"), host.cancel)


def _with_kernel(host: Host, terminal: Terminal, route: Route, diagnosis: Diagnosis, environment: Environment) -> str:
    plan = route.run(lambda options, _: calls.kernel_plan(host, environment, options))
    return _add_kernel(host, terminal, route, diagnosis, plan)


def _add_kernel(host: Host, terminal: Terminal, route: Route, diagnosis: Diagnosis, plan: Plan) -> str:
    _, name = route.run(
        lambda options, report: calls.add_kernel(host, diagnosis, rerouted(host, plan, options), report)
    )
    terminal.say(setup_wording.kernel_added(name), style="green")
    return name
