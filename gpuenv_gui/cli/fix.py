"""The command `fix`."""

from argparse import Namespace
from functools import partial

from gpuenv_gui import operations
from gpuenv_gui.cli import documents, support, views
from gpuenv_gui.cli.mirror_fallback import Route
from gpuenv_gui.cli.options import (
    AddCommand,
    add_install_options,
    add_python,
    command_for,
    first_environment,
    index_options,
)
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.downloads import rerouted


def add_commands(command: AddCommand) -> None:
    parser = command("fix", tr("install the CUDA files that an environment needs"))
    add_python(parser)
    add_install_options(parser)
    parser.add_argument("--remove-hook", action="store_true", help=tr("only remove the start-up hooks"))
    support.add_to_fix(parser)
    parser.set_defaults(run=fix)


def fix(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.source is not None:
        return support.steps(host, arguments, terminal)
    if arguments.shell:
        raise BadInput(msg("--shell is for the steps that --from writes."))
    diagnosis = operations.check(host, arguments.python, gpu=arguments.gpu, driver=arguments.driver)
    prefix = first_environment(diagnosis).prefix
    route = Route(host, terminal, index_options(arguments), asking=not arguments.yes, prefix=prefix)
    plan = None
    try:
        while plan is None or plan.recover:
            plan = route.run(partial(_plan, host, diagnosis, arguments.remove_hook))
            if not plan.steps and arguments.remove_hook:
                terminal.document(documents.fix_document(plan, diagnosis.findings))
                terminal.say(tr("This environment has no start-up hook."), style="bold")
                return int(diagnosis.has_errors)
            if not plan.steps:
                return _nothing_to_install(terminal, diagnosis, plan)
            asking = not (arguments.yes or arguments.dry_run)
            views.show_plan(terminal, plan, prompting=asking)
            if arguments.dry_run:
                terminal.document(documents.fix_document(plan, diagnosis.findings))
                terminal.say(tr("This was a dry run: nothing was changed."))
                return 0
            if asking:
                terminal.require_consent(host.cancel)
            diagnosis = route.run(partial(_carry_out, host, diagnosis, plan))
            if plan.recover:
                terminal.note(wording.recovered())
    except BadInput:
        raise
    except Failure as failure:
        terminal.document(documents.failure_document(failure) | documents.fix_document(plan, diagnosis.findings))
        terminal.fail(failure.text)
        return 1
    terminal.document(documents.fix_document(plan, diagnosis.findings))
    terminal.say()
    views.show_findings(terminal, without_notes(diagnosis.findings))
    terminal.say(tr("The plan was carried out. {tally}", tally=wording.tally(diagnosis.findings)), style="bold")
    if operations.can_repair(diagnosis, diagnosis.environment(plan.environment.python)):
        terminal.say(tr("To see the repair for what is left: {command}", command=command_for("fix", plan.environment)))
    terminal.say(tr("To prove that the GPU works: {command}", command=command_for("test", plan.environment)))
    terminal.say(tr("To take the repair back: {command}", command=command_for("undo", plan.environment)))
    return int(diagnosis.has_errors)


def _plan(host: Host, diagnosis: Diagnosis, remove_hook: bool, options: IndexOptions, _: OnProgress) -> Plan:
    environment = first_environment(diagnosis)
    if remove_hook and not environment.unfinished_repair:
        return operations.hook_removal(environment)
    return operations.make_plan(host, diagnosis, environment, options)


def _carry_out(host: Host, diagnosis: Diagnosis, plan: Plan, options: IndexOptions, report: OnProgress) -> Diagnosis:
    return operations.fix(host, diagnosis, rerouted(host, plan, options), report)


def _nothing_to_install(terminal: Terminal, diagnosis: Diagnosis, plan: Plan) -> int:
    findings = [*plan.obstacles, *(finding for finding in diagnosis.findings if finding not in plan.obstacles)]
    terminal.document(documents.fix_document(plan, findings))
    views.show_findings(terminal, plan.obstacles or without_notes(findings))
    unmended = bool(plan.obstacles) or diagnosis.has_errors
    terminal.say(
        tr("A repair can't mend this. Nothing was changed.") if unmended else tr("There is nothing to do."),
        style="bold",
    )
    if plan.obstacles and not diagnosis.snapshot.machine.gpus:
        terminal.say(tr("To plan for a GPU that is not in this computer, describe it with --gpu and --driver."))
    return int(unmended)
