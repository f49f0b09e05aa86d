"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from gpuenv_gui.knowledge.mirrors import with_named_mirror
from gpuenv_gui.knowledge.publishers import third_party_named
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, tr

if TYPE_CHECKING:
    from argparse import _ActionsContainer  # a parser, or a group of its options

# Makes a command from its name and summary. The caller sets `run` as a default of the parser that it returns.
AddCommand = Callable[[str, str], ArgumentParser]


def add_python(parser: "_ActionsContainer") -> None:
    about = tr("an interpreter, or an environment's or project's folder (default: the active one)")
    parser.add_argument("--python", metavar="P", help=about)


def add_yes(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", "-y", action="store_true", help=tr("do not ask first"))


def add_install_options(parser: ArgumentParser) -> None:
    add_yes(parser)
    add_dry_run(parser)
    add_source_options(parser)
    add_offline(parser)
    add_described_gpu(parser)
    add_trust_publisher(parser)


def add_trust_publisher(parser: ArgumentParser) -> None:
    about = tr("take this third party's wheel of an add-on where its makers have none; --yes does not")
    parser.add_argument("--trust-publisher", metavar="NAME", action="append", default=[], help=about)


def add_dry_run(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help=tr("show the plan and stop"))


def add_offline(parser: ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help=tr("use only folders of wheels"))


def add_system(parser: ArgumentParser) -> None:
    def system(typed: str) -> str:
        return "wsl" if typed.lower() == "wsl2" else typed.lower()

    systems = ("windows", "linux", "wsl")
    parser.add_argument("--os", type=system, choices=systems, help=tr("choose for this operating system"))


def add_python_choice(parser: ArgumentParser, about_python: str) -> None:
    python = parser.add_mutually_exclusive_group()
    python.add_argument("--python-version", metavar="X.Y", help=tr("choose for this Python version"))
    python.add_argument("--python", metavar="P", help=about_python)


def add_described_gpu(parser: ArgumentParser) -> None:
    parser.add_argument("--gpu", metavar="NAME", help=tr("plan for this GPU model or compute capability"))
    parser.add_argument("--driver", metavar="V", help=tr("plan for this driver version"))


def add_source_options(parser: ArgumentParser) -> None:
    parser.add_argument("--index-url", metavar="URL", help=tr("use this package index instead of pip's settings"))
    parser.add_argument("--find-links", metavar="DIR", action="append", default=[], help=tr("a folder of wheels"))
    parser.add_argument("--mirror", metavar="NAME", help=tr("use a known mirror, such as tsinghua or aliyun"))
    parser.add_argument("--torch-mirror", metavar="URL", help=tr("use this copy of PyTorch's index"))
    parser.add_argument("--conda-mirror", metavar="URL", help=tr("use this copy of conda-forge"))
    add_no_proxy(parser)


def add_no_proxy(parser: ArgumentParser) -> None:
    parser.add_argument("--no-proxy", action="store_true", help=tr("connect directly, whatever proxy is set"))


def index_options(arguments: Namespace) -> IndexOptions:
    given = IndexOptions(
        arguments.index_url,
        tuple(arguments.find_links),
        getattr(arguments, "offline", False),
        arguments.no_proxy,
        arguments.torch_mirror,
        arguments.conda_mirror,
        tuple(map(third_party_named, getattr(arguments, "trust_publisher", ()))),
    )
    return given if arguments.mirror is None else with_named_mirror(given, arguments.mirror)


def first_environment(diagnosis: Diagnosis) -> Environment:
    if not diagnosis.snapshot.environments:
        raise BadInput(msg("No Python environment was found. Name one with --python."))
    environment = diagnosis.snapshot.environments[0]
    if environment.not_checked:
        raise BadInput(environment.why_not_checked)
    return environment


def command_for(name: str, environment: Environment) -> str:
    return command_line(["gpuenv", name, "--python", environment.python], environment.on_windows)
