"""Sending a fix back, comparing reports and reading a lab's. No call takes a Host, so none can install."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations import reporting
from gpuenv_gui.operations.file_errors import not_read
from gpuenv_gui.operations.report import environment_in, is_report, open_report, refusing_damage
from gpuenv_gui.report.support import comparison, instructions, lab
from gpuenv_gui.report.support.comparison import Comparison
from gpuenv_gui.report.support.instructions import Instructions
from gpuenv_gui.report.support.lab import Lab, LabMachine, Unreadable
from gpuenv_gui.report.support.shells import Shell

MOST_FILES = 5000
_LARGEST_STEPS = 1 << 20
_FOLDER_LEVELS = 3  # a course's uploads often come as a folder for each student


def steps_for(
    opened: OpenedReport, python: str | None = None, shell: Shell | None = None, language: str | None = None
) -> Instructions:
    chosen = None if python is None else environment_in(opened, python).python
    with refusing_damage(opened.name):
        return instructions.instructions_for(opened, chosen, shell, language)


def save_steps(steps: Instructions, path: str) -> None:
    """Save the steps. Those for Windows get a byte-order mark, or an older Notepad would garble Chinese."""
    if os.path.isfile(path) and not _holds_steps(path):
        raise BadInput(msg("{path} exists and does not hold steps, so it was left as it is.", path=path))
    text = steps.as_text()
    reporting.save(text if steps.shell == "bash" else "\ufeff" + text.replace("\n", "\r\n"), path)


def compare(first: OpenedReport, second: OpenedReport, python: str | None = None) -> Comparison:
    return comparison.compare(first, second, None if python is None else environment_in(first, python).python)


def read_lab(folder: str, between_files: Callable[[], None]) -> Lab:
    """Read a folder of reports. `between_files` may raise, to stop."""
    machines: list[LabMachine] = []
    unreadable: list[Unreadable] = []
    for name in sorted(_files_in(folder, unreadable), key=_natural_order):
        between_files()
        path = os.path.join(folder, name)
        if not (name.lower().endswith(".json") or is_report(path)):
            continue
        if not os.path.isfile(path):  # a named pipe would block
            unreadable.append(Unreadable(name, msg("{path} is not a file that can be read.", path=path)))
            continue
        try:
            machines.append(lab.summarised(open_report(path), name, path))
        except BadInput as refusal:
            unreadable.append(Unreadable(name, refusal.text))
    if not (machines or unreadable):
        raise BadInput(
            msg("{path} holds no report. Reports are the .json files that “Save report” makes.", path=folder)
        )
    return lab.lab_of(machines, unreadable)


def _holds_steps(path: str) -> bool:
    """Return whether the file is empty or holds steps, which in every language end with the test's command."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        data = file.read(_LARGEST_STEPS)
        return not data or bool(re.search(rb"\n {7}[^\n]*gpuenv[^\n]* test\b[^\n]*\n\Z", data))
    return False


def _files_in(folder: str, unreadable: list[Unreadable]) -> Iterator[str]:
    def refused(error: OSError) -> None:
        reason = not_read(error.filename, error.strerror)
        unreadable.append(Unreadable(os.path.relpath(error.filename, folder), reason))

    seen = 0
    for parent, folders, files in os.walk(folder, onerror=refused):
        seen += len(files) + len(folders)
        if seen > MOST_FILES:
            text = msg(
                "{path} holds more than {most} files. Put the reports in a folder of their own.",
                path=folder,
                most=MOST_FILES,
            )
            raise BadInput(text)
        inside = os.path.relpath(parent, folder)
        deepest = inside != os.curdir and inside.count(os.sep) + 1 >= _FOLDER_LEVELS
        folders[:] = [] if deepest else [name for name in folders if not name.startswith(".")]
        # macOS puts a ._ file beside each one that it packs.
        yield from (os.path.normpath(os.path.join(inside, file)) for file in files if not file.startswith("."))


def _natural_order(name: str) -> list[str]:
    """Return a sort key that puts pc2 before pc10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name.casefold())]
