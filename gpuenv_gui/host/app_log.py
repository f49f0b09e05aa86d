"""This program's own log: what the window did, and errors that nobody expected. It stays on this computer."""

import contextlib
import logging
import os
import sys
import traceback
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from gpuenv_gui import __version__
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.text import Text, msg

log = logging.getLogger("gpuenv")
_LARGEST, _OLDER_COPIES = 1_000_000, 2
_FRAMES_NAMED = 3


class _QuietFileHandler(RotatingFileHandler):
    """Makes the file at the first entry. A full disk, or a second window that holds it, must not stop the program."""

    def _open(self) -> TextIOWrapper:
        os.makedirs(os.path.dirname(self.baseFilename), exist_ok=True)
        return super()._open()

    def handleError(self, record: logging.LogRecord) -> None:
        return

    def close(self) -> None:
        with contextlib.suppress(OSError):
            super().close()


def log_file(host: Host) -> Path:
    return host.state_folder / "logs" / "gpuenv.log"


def start_logging(host: Host) -> logging.Handler:
    handler = _QuietFileHandler(
        log_file(host), "a", _LARGEST, _OLDER_COPIES, "utf-8", delay=True, errors="backslashreplace"
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.info("GPU Env Assistant %s, Python %s, %s", __version__, sys.version.split()[0], sys.platform)
    return handler


def internal_error_text(error: BaseException) -> Text:
    """Describe an unexpected error with its last few places in the code, which is what a report needs of it."""
    frames = traceback.extract_tb(error.__traceback__)[-_FRAMES_NAMED:]
    places = ", ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
    return msg("This program met an error of its own: {error}", error=f"{type(error).__name__}: {error} ({places})")
