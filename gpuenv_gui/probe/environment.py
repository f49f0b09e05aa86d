"""One Python environment, examined from its files."""

import os
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.cudnn_copies import cudnn_copies_in
from gpuenv_gui.probe.discovery.applications import application_of
from gpuenv_gui.probe.frameworks import probe_frameworks
from gpuenv_gui.probe.gpu_packages import probe_gpu_packages
from gpuenv_gui.probe.hook import read_hooks
from gpuenv_gui.probe.interpreters.common import Interpreter, Unusable
from gpuenv_gui.probe.interpreters.reading import read_interpreter
from gpuenv_gui.probe.locks.sync import with_next_sync
from gpuenv_gui.probe.owner import find_owner
from gpuenv_gui.probe.packages import import_path, read_distributions
from gpuenv_gui.probe.terminal import activated, with_terminal_variables
from gpuenv_gui.probe.toolkits import toolkits_in

_SYSTEM_PREFIXES = ("/", "/usr")


def probe_environment(host: Host, python: str) -> Environment:
    environment, host = _packages_and_activation(host, python)
    environment = replace(environment, settings=host.settings)
    if environment.not_checked:
        return environment
    environment = replace(environment, frameworks=probe_frameworks(host, environment))
    environment = replace(
        environment,
        packages=probe_gpu_packages(host, environment),
        toolkits=toolkits_in(host, environment),
        cudnn_copies=cudnn_copies_in(host, environment),
    )
    return with_next_sync(environment)


def probe_packages(host: Host, python: str) -> Environment:
    """Examine everything in the environment but its frameworks."""
    return _packages_and_activation(host, python)[0]


def _packages_and_activation(host: Host, python: str) -> tuple[Environment, Host]:
    """Return the environment without its frameworks, and the host with that environment activated."""
    host = with_terminal_variables(host)
    try:
        facts = read_interpreter(host, python)
    except Unusable as unusable:
        return Environment(python, not_checked=unusable.reason), host
    prefix, site = facts.prefix, disk.realpath(facts.site)
    host = activated(host, prefix)
    python_path = [] if facts.isolated else host.search_path("PYTHONPATH")
    distributions, unreadable = read_distributions(import_path(python_path, list(facts.sites)))
    scripts = (os.path.join(prefix, folder, "activate") for folder in ("bin", "Scripts"))
    hooks, idle_hooks = read_hooks(site)
    environment = Environment(
        python=python,
        prefix=prefix,
        python_version=facts.markers["python_full_version"],
        kind=_kind(facts),
        site=site,
        activate=next(filter(disk.isfile, scripts), None) if facts.venv else _written_by_setup(prefix),
        markers=facts.markers,
        distributions=distributions,
        hooks=hooks,
        idle_hooks=idle_hooks,
        unreadable=unreadable,
        application=application_of(host, Path(prefix)),
    )
    return replace(environment, owner=find_owner(host, environment)), host


def _kind(facts: Interpreter) -> Literal["venv", "conda", "system", "standalone"]:
    if facts.venv:
        return "venv"
    if facts.managed or disk.realpath(facts.prefix) in _SYSTEM_PREFIXES:
        return "system"
    return "conda" if conda.is_environment(Path(facts.prefix)) else "standalone"


def _written_by_setup(prefix: str) -> str | None:
    """Return the activation script of an environment that was made from conda-forge for someone without conda."""
    scripts = (os.path.join(prefix, *names) for names in (("bin", "activate"), ("Scripts", "activate.bat")))
    return next((script for script in scripts if "Written by gpuenv" in (read_text(script) or "")[:40]), None)
