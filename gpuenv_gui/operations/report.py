"""Opening a support report. No path that one names is ever used."""

import contextlib
import os
from collections.abc import Iterator

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.file_errors import reading
from gpuenv_gui.report import file
from gpuenv_gui.report.reopening import SURPRISES, reopened


def open_report(path: str) -> OpenedReport:
    if os.path.isdir(path):
        raise BadInput(msg("{path} is a folder. Name the report's file.", path=path))
    with reading(path), open(path, "rb") as opened:
        data = opened.read(file.MAX_BYTES + 1)
    with refusing_damage(path):
        try:
            return reopened(file.loads(data), os.path.basename(path))
        except BadInput as refusal:
            raise _refusal(path, refusal.text) from refusal


@contextlib.contextmanager
def refusing_damage(path: str) -> Iterator[None]:
    """Refuse the report as damaged if the rules or the planner fail on its contents."""
    try:
        yield
    except SURPRISES as error:
        raise _refusal(path, file.damaged(f"{type(error).__name__}: {error}"[:200])) from error


def is_report(path: str) -> bool:
    """Return whether the file is meant as a report, even if it turns out to be damaged."""
    try:
        if not os.path.isfile(path):  # opening a named pipe would block
            return False
        with open(path, "rb") as opened:
            start = opened.read(1000)
            return file.starts_as_json(start) and file.names_its_kind(start + opened.read(file.MAX_BYTES))
    except (OSError, ValueError):
        return False


def is_page(path: str) -> bool:
    """Return whether the file is a report's HTML page, which is for a browser."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as opened:
                return file.PAGE_MARK.encode() in opened.read(100)
    return False


def environment_in(opened: OpenedReport, typed: str) -> Environment:
    """Find an environment by its interpreter, its folder, or any run of folder names that only its path has."""
    environments = opened.diagnosis.snapshot.environments
    wanted = _names_in(typed)
    exact = [environment for environment in environments if typed in (environment.python, environment.prefix)]
    whole = [
        environment
        for environment in environments
        if wanted in (_names_in(environment.python), _names_in(environment.prefix))
    ]
    found = exact or whole or [environment for environment in environments if wanted in _names_in(environment.python)]
    if len(found) == 1 and typed.strip():
        return found[0]
    if not environments:
        raise BadInput(msg("The report holds no Python environment."))
    names = {"typed": typed, "choices": ", ".join(environment.python for environment in found or environments)}
    raise BadInput(msg("“{typed}” does not name one of the report's environments. Choose from: {choices}", **names))


def _names_in(path: str) -> str:
    return "/".join(["", *filter(None, path.replace("\\", "/").lower().split("/")), ""])


def _refusal(path: str, reason: Text) -> BadInput:
    return BadInput(msg("{path} can't be opened. {reason}", path=path, reason=reason))
