"""The entry points `gpuenv` and `gpuenv-gui`.

The program is imported only once the process is prepared, and never by a worker.
"""

import os
import signal
import sys

from gpuenv_gui.host.worker import serve_if_asked


def command_line() -> int:
    serve_if_asked(sys.argv[1:])
    _prepare_process()
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115 - open until the end
    from gpuenv_gui.cli.main import main
    from gpuenv_gui.host.watchdog import exit_if_stuck

    return exit_if_stuck(main(sys.argv[1:]))


def wizard() -> int:
    serve_if_asked(sys.argv[1:])
    _prepare_process()
    from gpuenv_gui.host.watchdog import exit_if_stuck
    from gpuenv_gui.ui.main import main

    return exit_if_stuck(main(sys.argv[1:]))


def _prepare_process() -> None:
    # Until there is work to stop safely, Ctrl+C ends the program at once, and not with a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # In ASCII, Python can't open a path with other letters that it has read from a file, and takes it for missing.
    if sys.getfilesystemencoding() == "ascii" and not getattr(sys, "frozen", False):
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
