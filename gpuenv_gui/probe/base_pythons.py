"""The installed Pythons that a new environment could be made from."""

import re
import sys

from gpuenv_gui.host.safe_reads import children, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.setup import BasePython
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe import conda, unique
from gpuenv_gui.probe.discovery import pythons, windows
from gpuenv_gui.probe.discovery.managers import collections
from gpuenv_gui.probe.discovery.prefixes import identity, interpreter_in, why_dead
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.interpreters.reading import behind_named_wrapper
from gpuenv_gui.probe.programs import is_on_path


def base_pythons(host: Host) -> list[BasePython]:
    """Return the usable Pythons: those on PATH first, and the one that runs this program last."""
    own = [] if getattr(sys, "frozen", False) else [sys.executable]
    found = (_base_of(host, python) for python in [*_installed(host), *own])
    usable = (_as_base(base) for base in found if not _why_unusable(base))
    return unique(usable, key=lambda base: real_key(base.path))


def _installed(host: Host) -> list[str]:
    """Return the Pythons that the user or their tools installed. Planning runs one, so none that was merely found."""
    known = {*pythons.default_interpreters(host), *windows.interpreters(host)}
    prefixes = [*conda.environments(host), *(entry for folder in collections(host) for entry in children(folder))]
    known.update(filter(None, map(interpreter_in, prefixes)))
    identities = set(map(identity, known))
    found = pythons.installed_interpreters(host)
    return [python for python in found if identity(python) in identities or is_on_path(host, python)]


def base_python_named(host: Host, given: str) -> BasePython:
    found = _base_of(host, behind_named_wrapper(host, given, pythons.interpreter_named(host, given)))
    if why := _why_unusable(found):
        raise BadInput(msg("No environment can be made from {path}: {why}.", path=found.python, why=why))
    return _as_base(found)


def _base_of(host: Host, python: str) -> Environment:
    """Examine the Python, or for a virtual environment the one that it was made from."""
    found = _examine(host, python)
    return _examine(host, found.markers["base_executable"]) if found.kind == "venv" else found


def _examine(host: Host, python: str) -> Environment:
    try:
        dead = why_dead(python)
        return Environment(python, not_checked=dead) if dead else probe_packages(host, python)
    except (OSError, ValueError, LookupError, TypeError) as error:
        return Environment(python, not_checked=msg("reading its files failed ({cause})", cause=error))


def _why_unusable(python: Environment) -> Text | None:
    markers = python.markers
    if python.not_checked:
        return python.not_checked
    if python.kind == "venv" or "runs_pth_files" in markers:
        return msg("it is not a whole installation of Python")
    if markers.get("pointer_bits") != "64":
        return msg("it is a 32-bit Python")
    if markers.get("implementation_name") != "cpython" or "free_threaded" in markers:
        return msg("the frameworks have no wheels for this kind of Python")
    if not re.fullmatch(r"[\d.]+\+?", python.python_version or ""):
        return msg("it is a preview release")
    return None


def _as_base(python: Environment) -> BasePython:
    return BasePython(python.python, (python.python_version or "").rstrip("+"), python.kind == "conda")
