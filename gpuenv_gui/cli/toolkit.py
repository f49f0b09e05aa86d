"""The command `toolkit`."""

from argparse import Namespace

from msgspec.structs import replace

from gpuenv_gui import operations
from gpuenv_gui.cli import toolkit_views as views
from gpuenv_gui.cli.mirror_fallback import Route
from gpuenv_gui.cli.options import AddCommand, add_dry_run, add_no_proxy, add_python, add_yes, first_environment
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.toolkits import NVIDIA_IN_CHINA
from gpuenv_gui.model import toolkit_wording, wording
from gpuenv_gui.model.errors import BadInput, DownloadFailure, Failure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import tr
from gpuenv_gui.model.toolkit import ArchiveOptions, ToolkitPlan, ToolkitResult
from gpuenv_gui.operations import toolkit as calls


def add_commands(command: AddCommand) -> None:
    parser = command("toolkit", tr("give an environment the CUDA compiler (nvcc), for building extensions"))
    add_python(parser)
    add_yes(parser)
    add_dry_run(parser)
    parser.add_argument("--cuda", metavar="X.Y", help=tr("this release, even where none is needed or another fits"))
    parser.add_argument("--archives", metavar="URL|DIR", help=tr("a copy of NVIDIA's archives: an address or a folder"))
    add_no_proxy(parser)
    other = parser.add_mutually_exclusive_group()
    other.add_argument(
        "--licence", "--license", action="store_true", help=tr("show the plan and the licence, and stop")
    )
    other.add_argument(
        "--list", action="store_true", help=tr("show the toolkits that were installed, with their sizes")
    )
    other.add_argument("--remove", metavar="RELEASE", help=tr("delete one of those toolkits, or all"))
    parser.set_defaults(run=toolkit)


def toolkit(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    if arguments.list:
        views.show_stored(terminal, calls.stored(host), calls.leftover_bytes(host))
        return 0
    return _provide(host, arguments, terminal) if arguments.remove is None else _remove(host, arguments, terminal)


def _provide(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    result = ToolkitResult(operations.check(host, arguments.python))
    route = Route(host, terminal, IndexOptions(no_proxy=arguments.no_proxy), asking=not arguments.yes)
    only_showing = arguments.dry_run or arguments.licence
    asking = not (arguments.yes or only_showing)
    plan: ToolkitPlan | None = None

    def look_up(options: IndexOptions, _: OnProgress) -> ToolkitPlan:
        assert plan is not None
        return calls.look_up(host, result.diagnosis, plan, ArchiveOptions(arguments.archives, options.no_proxy))

    def carry_out(options: IndexOptions, on_progress: OnProgress) -> ToolkitResult:
        assert plan is not None
        rerouted = replace(plan, options=ArchiveOptions(arguments.archives, options.no_proxy))
        return calls.carry_out(host, result.diagnosis, rerouted, on_progress)

    try:
        while plan is None or plan.verdict == "recover":
            plan = calls.assess(host, result.diagnosis, first_environment(result.diagnosis), arguments.cuda)
            plan = route.run(look_up)
            if arguments.licence or (asking and terminal.can_ask):
                views.show_licences(terminal, plan, prompting=asking)
            views.show_plan(terminal, plan, prompting=asking)
            if only_showing or not plan.changes_something:
                if not only_showing:
                    calls.clear_leftovers(host)
                terminal.document(views.document(plan, result))
                views.show_unchanged(terminal, plan, licence_shown=arguments.licence)
                return 0
            question = tr("Accept the licence, and install?") if plan.licences else tr("Go ahead?")
            if asking:
                terminal.require_consent(host.cancel, question)
            result = route.run(carry_out)
            if plan.verdict == "recover":
                terminal.note(wording.recovered())
    except BadInput:
        raise
    except Failure as failure:
        terminal.document({"error": str(failure.text), **views.document(plan, result)})
        terminal.fail(failure.text)
        if isinstance(failure, DownloadFailure):
            terminal.say(
                tr(
                    "--archives names another address, or a folder. NVIDIA's server in China is {address}",
                    address=NVIDIA_IN_CHINA,
                )
            )
        return 1
    terminal.document(views.document(plan, result))
    views.show_result(terminal, plan, result)
    return int(result.trial is not None and result.trial.status == "failed")


def _remove(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    doomed = calls.named(host, arguments.remove)
    asking = bool(doomed) and not (arguments.yes or arguments.dry_run)
    for each in doomed:
        for line in toolkit_wording.removal(each):
            terminal.say(line, prompting=asking)
    if asking:
        terminal.require_consent(host.cancel)
    if not arguments.dry_run:
        calls.remove(host, doomed)
    terminal.document({"findings": [], "removed": views.stored_documents(doomed)})
    if arguments.dry_run:
        terminal.say(tr("This was a dry run: nothing was changed."))
    else:
        terminal.say(tr("Removed.") if doomed else tr("This program has installed no toolkit."))
    return 0
