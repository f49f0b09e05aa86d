"""Starts the wizard, or says why it can't start."""

from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from gpuenv_gui import __version__
from gpuenv_gui.host import desktop
from gpuenv_gui.host.app_log import internal_error_text, log, start_logging
from gpuenv_gui.host.preferences import preferred_language
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.translated_argparse import (
    TranslatedParser,
    add_language_option,
    escape_unprintable_help,
    language_option,
)
from gpuenv_gui.i18n.language import set_language
from gpuenv_gui.model.text import tr


def main(argv: Sequence[str]) -> int:
    host = Host()
    set_language(language_option(argv) or preferred_language(host))
    arguments = _parse(argv)
    if obstacle := _obstacle():
        desktop.tell(obstacle)
        return 1
    start_logging(host)
    try:
        from gpuenv_gui.ui.application import run  # only now is Qt known to load

        return run(host, arguments.python, arguments.file)
    except Exception as error:  # before there is a window to show it in
        log.exception("Unexpected error")
        desktop.tell(str(internal_error_text(error)))
        return 1


def _parse(argv: Sequence[str]) -> Namespace:
    escape_unprintable_help()
    parser = TranslatedParser(prog="gpuenv-gui", description=tr("The GPU Env Assistant wizard."))
    parser.add_argument("--version", action="version", version=f"gpuenv-gui {__version__}")
    parser.add_argument(
        "file", metavar="FILE", nargs="?", help=tr("a report or a folder of reports to open, or a log to explain")
    )
    parser.add_argument("--python", metavar="P", help=tr("the environment to select at first"))
    add_language_option(parser)
    return parser.parse_args(argv)


def _obstacle() -> str | None:
    """Return why no window can open. Qt would abort the process over any of these."""
    if not desktop.has_display():
        return tr("There is no display to open a window on. “gpuenv check” works in a terminal.")
    if missing := desktop.missing_qt_packages(desktop.uses_x11()):
        command = desktop.install_command(missing)
        return tr("The window needs some system libraries. Install them with: {command}", command=command)
    try:
        import_module("PySide6.QtWidgets")
    except ImportError as error:
        return tr("Qt could not be loaded ({cause}). “gpuenv check” works without it.", cause=error)
    return None
