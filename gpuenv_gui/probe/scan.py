"""One scan: the machine and its environments, side by side."""

import os
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.host.watchdog import watched
from gpuenv_gui.model.coverage import Coverage
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe import unique
from gpuenv_gui.probe.discovery import pythons
from gpuenv_gui.probe.discovery.prefixes import dead_folder_of, identity, why_dead
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.interpreters.reading import behind_named_wrapper
from gpuenv_gui.probe.machine import probe_machine
from gpuenv_gui.probe.terminal import with_terminal_variables

# What files and answers of an unforeseen shape lead to.
_READ_ERRORS = (
    OSError,
    ValueError,
    RecursionError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    MemoryError,
)
MOST_ENVIRONMENTS = 250  # a report holds 300


def scan(host: Host, python: str | None = None, *, everything: bool = False, nearby: bool = False) -> Snapshot:
    """Examine the machine and the environment `python`; without one the default, or `everything` that is found.

    With `nearby`, the environments of the project that the working folder lies in follow the default one.
    """
    try:
        os.getcwd()
    except OSError:
        raise BadInput(msg("The working folder no longer exists: change to another one, and try again.")) from None
    return watched(lambda: _scan(with_terminal_variables(host), python, everything, nearby), host.cancel)


def named_environment(host: Host, python: str) -> Environment:
    return watched(lambda: _examine_named(with_terminal_variables(host), python), host.cancel)


def examined(host: Host, python: str) -> Environment:
    """Examine one environment. Whatever is wrong with it leaves it not checked, and raises nothing."""
    return watched(lambda: _examine(host, python), host.cancel)


def _scan(host: Host, python: str | None, everything: bool, nearby: bool) -> Snapshot:
    with ThreadPoolExecutor(3) as pool:  # enough to overlap child processes; more only contend for the interpreter
        machine = pool.submit(probe_machine, host)
        if python is not None:
            environments, coverage = [_examine_named(host, python)], Coverage()
        elif everything:
            environments, coverage = _examine_all(host, pool)
        else:
            environments, coverage = _examine_default(host, nearby), Coverage(default_only=nearby)
        snapshot = Snapshot(machine.result(), tuple(environments))
    # An environment that lies in a dead folder names it already.
    named = {dead_folder_of(environment.python) for environment in environments if environment.not_checked}
    dead_folders = tuple(folder for folder in host.dead_folders if folder not in named)
    return replace(snapshot, coverage=replace(coverage, dead_folders=dead_folders))


def _examine_all(host: Host, pool: ThreadPoolExecutor) -> tuple[list[Environment], Coverage]:
    found, coverage = pythons.search(host)
    found = [python for python in found if not dead_folder_of(python)]
    environments = _distinct([*pool.map(lambda python: _examine(host, python), found[:MOST_ENVIRONMENTS])])
    return environments, replace(coverage, surplus=len(found[MOST_ENVIRONMENTS:]))


def _examine_named(host: Host, python: str) -> Environment:
    given, python = python, pythons.interpreter_named(host, python)
    try:
        if not dead_folder_of(python):
            python = behind_named_wrapper(host, given, python)
        environment = _probe_unless_dead(host, python)
    except _READ_ERRORS as error:
        return _unreadable(python, error)
    if environment.not_checked and not dead_folder_of(python):
        raise BadInput(environment.why_not_checked)
    return environment


def _examine(host: Host, python: str) -> Environment:
    try:
        return _probe_unless_dead(host, python)
    except _READ_ERRORS as error:
        return _unreadable(python, error)


def _probe_unless_dead(host: Host, python: str) -> Environment:
    reason = why_dead(python)
    return Environment(python, not_checked=reason) if reason else probe_environment(host, python)


def _unreadable(python: str, error: Exception) -> Environment:
    cause = f"{type(error).__name__}: {error}"[:300]
    return Environment(python, not_checked=msg("reading its files failed ({cause})", cause=cause))


def _belongs_to_user(environment: Environment) -> bool:
    # Our own environment counts only if the user has installed us beside a GPU package.
    return bool(environment.gpu_users or environment.not_checked) or not pythons.is_own_environment(environment.prefix)


def _examine_default(host: Host, nearby: bool) -> list[Environment]:
    candidates = (_examine(host, python) for python in pythons.default_interpreters(host))
    default = next(([environment] for environment in candidates if _belongs_to_user(environment)), [])
    known = {identity(environment.python) for environment in default}
    others = [python for python in pythons.nearby_interpreters(host) if identity(python) not in known] if nearby else []
    return _distinct([*default, *(_examine(host, python) for python in others)])


def _distinct(environments: list[Environment]) -> list[Environment]:
    theirs = filter(_belongs_to_user, environments)
    return unique(theirs, key=lambda environment: os.path.normcase(environment.site) or identity(environment.python))
