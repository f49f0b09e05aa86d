"""The command `fix`."""

from argparse import Namespace

from msgspec.structs import replace

from gpuenv_gui.cli import conda_clone, documents, support, views
from gpuenv_gui.cli.options import (
    AddCommand,
    add_install_options,
    add_python,
    command_for,
    first_environment,
    index_options,
)
from gpuenv_gui.cli.runner import Runner, choice_lines
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model import wording
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.imports import PlanRejected
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.check import can_repair, check
from gpuenv_gui.operations.fix import Fix


def add_commands(command: AddCommand) -> None:
    parser = command("fix", tr("install the CUDA files that an environment needs"))
    add_python(parser)
    add_install_options(parser)
    about_use = tr("repair with this release of a package; may be repeated")
    parser.add_argument("--use", metavar="NAME==VERSION", action="append", default=[], help=about_use)
    parser.add_argument("--env-only", action="store_true", help=tr("leave the project's own files alone"))
    about_clone = tr("the name or folder for the clone, if conda's packages have to change")
    parser.add_argument("--clone", metavar="NAME", help=about_clone)
    parser.add_argument("--remove-hook", action="store_true", help=tr("only remove the start-up hooks"))
    support.add_to_fix(parser)
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.source is not None:
        return support.steps(host, arguments, terminal)
    if arguments.shell:
        raise BadInput(msg("--shell is for the steps that --from writes."))
    diagnosis = check(host, arguments.python, gpu=arguments.gpu, driver=arguments.driver)
    fix = Fix(
        diagnosis,
        first_environment(diagnosis).python,
        remove_hooks=arguments.remove_hook,
        use=tuple(arguments.use),
        env_only=arguments.env_only,
        clone_to=arguments.clone,
    )
    options = index_options(arguments)
    runner = Runner(host, arguments, terminal, fix, options)
    try:
        plan, result = _run_until_one_holds(runner, terminal, asking=not arguments.yes)
    except Failure as failure:
        tried = runner.plan
        if tried and isinstance(failure, PlanRejected):
            tried = replace(tried, choices=fix.next_choices(host, options))
            terminal.after_failure = _other_ways(tried)
        known = documents.fix_document(tried, fix.diagnosis.findings)
        return runner.fail(failure, documents.refusal_document(failure) | known)
    if plan.clone:
        return conda_clone.finish(host, terminal, fix.diagnosis, plan, made=result is not None)
    diagnosis, environment = fix.diagnosis, first_environment(fix.diagnosis)
    if plan.project_lines:
        terminal.say(tr("Lines for the project's file"), style="bold")
        terminal.verbatim("".join(f"{line}\n" for line in plan.project_lines))
    if not plan.steps and not arguments.remove_hook:
        code = _nothing_to_install(terminal, diagnosis, plan)
        if arguments.python is None and not environment.gpu_users:
            _point_to_project(host, terminal, environment)
        return code
    terminal.document(documents.fix_document(plan, diagnosis.findings))
    if not plan.steps:
        terminal.say(tr("This environment has no start-up hook."), style="bold")
        return int(diagnosis.has_errors)
    if result is None:
        return 0
    terminal.say()
    views.show_findings(terminal, without_notes(diagnosis.findings))
    terminal.say(tr("The plan was carried out. {tally}", tally=wording.tally(diagnosis.findings)), style="bold")
    if can_repair(diagnosis, environment):
        terminal.say(tr("To see the repair for what is left: {command}", command=command_for("fix", environment)))
    terminal.say(tr("To prove that the GPU works: {command}", command=command_for("test", environment)))
    terminal.say(tr("To take the repair back: {command}", command=command_for("undo", environment)))
    return int(diagnosis.has_errors)


def _run_until_one_holds(
    runner: Runner[Plan, Diagnosis], terminal: Terminal, *, asking: bool
) -> tuple[Plan, Diagnosis | None]:
    """After a plan that was taken back, ask about the next. --yes agreed to one plan only."""
    while True:
        try:
            return runner.run()
        except PlanRejected as rejection:
            if not asking:
                raise
            terminal.fail(rejection.text)


def _other_ways(plan: Plan) -> list[str]:
    choices = (replace(choice, actions=choice.actions_in(plan.environment)) for choice in plan.choices)
    return [line for choice in choices for line in choice_lines(choice)]


def _point_to_project(host: Host, terminal: Terminal, default: Environment) -> None:
    """The users of uv and Poetry activate nothing. A repair runs code, so one that was only found must be named."""
    for environment in check(host, nearby=True).snapshot.environments:
        if environment.gpu_users:
            words = {"python": default.python, "command": command_for("fix", environment)}
            terminal.note(tr("That was about {python}. For this project's own environment: {command}", **words))


def _nothing_to_install(terminal: Terminal, diagnosis: Diagnosis, plan: Plan) -> int:
    findings = [*plan.obstacles, *(finding for finding in diagnosis.findings if finding not in plan.obstacles)]
    terminal.document(documents.fix_document(plan, findings))
    views.show_findings(terminal, plan.obstacles or without_notes(findings))
    unfixable = bool(plan.obstacles) or diagnosis.has_errors
    terminal.say(
        tr("A repair can't fix this. Nothing was changed.") if unfixable else tr("There is nothing to do."),
        style="bold",
    )
    for line in _other_ways(plan):
        terminal.say(line)
    if plan.obstacles and not diagnosis.snapshot.machine.gpus:
        terminal.say(tr("To plan for a GPU that is not in this computer, describe it with --gpu and --driver."))
    return int(unfixable)
