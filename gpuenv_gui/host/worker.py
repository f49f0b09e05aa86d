"""Running one of our own modules in a child process, frozen or not, and the lines it answers with."""

import importlib
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

FLAG = "--gpuenv-worker"
# Drivers and frameworks print to stdout too, so answers carry a marker. resources/scripts uses the same one.
MARKER = "@gpuenv "
WORKERS = {
    "nvml": "gpuenv_gui.probe.workers.nvml",
    "cuda": "gpuenv_gui.probe.workers.cuda",
    "driver-test": "gpuenv_gui.gputest.workers.driver",
    "sensors": "gpuenv_gui.gputest.workers.sensors",
    "mount": "gpuenv_gui.host.mount_worker",
}
_BOOTSTRAP = (
    "import sys; sys.path[:] = {search_path!a};"
    "from gpuenv_gui.host.worker import serve_if_asked; serve_if_asked(sys.argv[1:])"
)

Answer = dict[str, Any]


def worker_command(name: str, *arguments: str) -> list[str]:
    if getattr(sys, "frozen", False):
        return [sys.executable, FLAG, name, *arguments]
    # Isolated from the user's PYTHONPATH and start-up files, yet importing from the same places as we do.
    above_package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
    bootstrap = _BOOTSTRAP.format(search_path=[*map(str, filter(None, sys.path)), above_package])
    return [sys.executable, "-I", "-S", "-c", bootstrap, FLAG, name, *arguments]


def serve_if_asked(arguments: Sequence[str]) -> None:
    """In a worker process, do the work and exit; otherwise return."""
    if len(arguments) >= 2 and arguments[0] == FLAG and arguments[1] in WORKERS:
        importlib.import_module(WORKERS[arguments[1]]).main(*arguments[2:])
        raise SystemExit(0)


def answer(**fields: object) -> None:
    """Send the fields as JSON at once, so that what was learnt survives a later hang or crash."""
    with open(1, "w", encoding="ascii", closefd=False) as stdout:  # a windowed program has no sys.stdout
        stdout.write(f"\n{MARKER}{json.dumps(fields)}\n")


def answers(output: str) -> list[Answer]:
    found = []
    for line in output.splitlines():
        if line.startswith(MARKER):
            try:
                found.append(dict(json.loads(line[len(MARKER) :])))
            except (ValueError, TypeError):
                continue  # cut short by a crash
    return found


def merged_answers(output: str) -> Answer:
    return {name: value for fields in answers(output) for name, value in fields.items()}
