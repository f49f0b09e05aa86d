"""The command `pack`."""

from argparse import Namespace
from pathlib import Path

from msgspec.structs import asdict, replace

from gpuenv_gui.cli.documents import Document
from gpuenv_gui.cli.options import (
    AddCommand,
    add_described_gpu,
    add_dry_run,
    add_python_choice,
    add_source_options,
    add_system,
    add_yes,
    first_environment,
    index_options,
)
from gpuenv_gui.cli.recommend import given_in
from gpuenv_gui.cli.runner import Runner, say_dry_run
from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import sources_of
from gpuenv_gui.model.pack import PackPlan, PackRequest
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations import pack
from gpuenv_gui.operations.check import check
from gpuenv_gui.plan.wanted import parse_package


def add_commands(command: AddCommand) -> None:
    parser = command("pack", tr("download a set-up's or a repair's files for a computer that is offline"))
    parser.add_argument(
        "name", metavar="NAME[==VERSION]", nargs="?", help=tr("the framework or other package to set up there")
    )
    parser.add_argument("folder", metavar="DIR", help=tr("the pack's folder"))
    about = tr("only save in DIR what this computer needs, for “gpuenv pack DIR” on one that is online")
    parser.add_argument("--request", action="store_true", help=about)
    add_described_gpu(parser)
    add_system(parser)
    add_python_choice(parser, tr("the environment to repair, or with NAME the Python to use"))
    add_yes(parser)
    add_dry_run(parser)
    add_source_options(parser)
    parser.set_defaults(run=run)


def run(host: Host, arguments: Namespace, terminal: Terminal) -> int:
    folder = pack.pack_folder(arguments.folder)
    request = _request(host, arguments, folder)
    if arguments.request:
        return _save(host, terminal, request, folder, dry_run=arguments.dry_run)
    plan, filled = Runner(host, arguments, terminal, pack.MakePack(request, folder), index_options(arguments)).run()
    request = plan.request
    if filled:
        terminal.say(tr("The pack is ready in {path}", path=folder), style="green")
        terminal.say(tr("On the other computer, in the folder that you copy it into:"))
        terminal.say(f"    {_install_command(request, folder)}")
    terminal.document(_document(request, folder, plan))
    return 0


def _request(host: Host, arguments: Namespace, folder: Path) -> PackRequest:
    gpu, driver = arguments.gpu, arguments.driver
    options = replace(index_options(arguments), offline=arguments.request)
    if arguments.name is not None:
        wanted, given = parse_package(arguments.name), given_in(host, arguments, gpu)
        if isinstance(wanted, Project):
            return pack.package_request(host, wanted, given, options)
        return pack.setup_request(host, given.choose(wanted), options)
    of_this_computer = arguments.request or arguments.python is not None
    if arguments.os or arguments.python_version or ((gpu or driver) and not of_this_computer):
        raise BadInput(msg("To describe another computer, also name a framework, as in “gpuenv pack torch DIR”."))
    if not of_this_computer:
        return pack.saved_request(folder)
    diagnosis = check(host, arguments.python, gpu=gpu, driver=driver)
    return pack.repair_request(host, diagnosis, first_environment(diagnosis), options)


def _save(host: Host, terminal: Terminal, request: PackRequest, folder: Path, *, dry_run: bool) -> int:
    if dry_run:
        say_dry_run(terminal)
    else:
        pack.save_request(request, folder)
        terminal.say(tr("What {name} needs is saved in {path}", name=request.title, path=folder), style="green")
        terminal.say(tr("Take that folder to a computer that is online, and run there, beside it:"))
        terminal.say(f"    {command_line(['gpuenv', 'pack', folder.name or '.'], host.system == 'windows')}")
    terminal.document(_document(request, folder, None))
    return 0


def _install_command(request: PackRequest, folder: Path) -> str:
    words = ["setup", request.setup, "venv"] if request.setup else ["fix"]
    return command_line(
        ["gpuenv", *words, "--find-links", folder.name or ".", "--offline"], request.target.system == "windows"
    )


def _document(request: PackRequest, folder: Path, plan: PackPlan | None) -> Document:
    wheels = plan.wheels if plan else ()
    return {
        "findings": [],
        "folder": str(folder),
        "os": request.target.system,
        "python_version": request.target.python_version,
        "requirements": [wheel.requirement for wheel in wheels] if plan else list(request.proposal.requirements),
        "files": [wheel.filename for wheel in wheels],
        "download_bytes": plan.download_bytes if plan else None,
        "sources": [asdict(source) for source in sources_of(wheels)],
        "command": _install_command(request, folder),
    }
