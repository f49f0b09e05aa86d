"""What a set-up was asked for: a framework, a package or a project, and its folder."""

import contextlib
import os
import re
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.setup import folder as folders
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.setup import Project, SetupRequest
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.wanted import Wanted, parse_package, parse_python_version, parse_wanted
from gpuenv_gui.probe.discovery.pythons import interpreter_named
from gpuenv_gui.probe.project_files.reading import SUFFIXES, read_project


def checked(host: Host, request: SetupRequest) -> SetupRequest:
    """Return the request with absolute paths. Raise for what is mistyped or in the way, before any slow work."""
    wanted_by(host, request)
    folder = folders.folder_named(request.folder)
    with file_errors():
        folders.require_free(folder)
    if request.python and os.path.exists(request.python):
        request = replace(request, python=os.path.abspath(request.python))
    if request.carry_from is not None:
        request = replace(request, carry_from=interpreter_named(host, request.carry_from))
    version = None if request.python_version is None else parse_python_version(request.python_version)
    name = str(_project_path(request.wanted) or request.wanted.strip())
    return replace(request, wanted=name, folder=str(folder), python_version=version)


def title_of(request: SetupRequest) -> str:
    try:
        return parse_wanted(request.wanted).title
    except BadInput:
        return request.wanted


def suggested_folder(host: Host, wanted: str) -> Path:
    """Return a free folder, in a place where a check and the editors will find it."""
    if path := _project_path(wanted):
        first = (path if os.path.isdir(path) else path.parent) / ".venv"
    else:
        try:
            first = host.home / "envs" / parse_wanted(wanted).framework
        except BadInput:
            first = host.home / "envs" / (re.split(r"[^\w.-]", wanted.strip())[0].strip(".") or "new")
    names = (first if number == 1 else first.with_name(f"{first.name}-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name) or folders.is_unfinished(name))


def wanted_by(host: Host, request: SetupRequest, machine: Machine | None = None) -> Wanted | Project:
    if path := _project_path(request.wanted):
        return read_project(host, path, request.extras, request.groups, machine)
    if request.extras or request.groups:
        raise BadInput(msg("--extra and --group are for a project. Name a package's extras as in “vllm[audio]”."))
    return parse_package(request.wanted)


def _project_path(typed: str) -> Path | None:
    """Return the file or folder that is meant, if any. A framework's name wins over it, and it over a package's."""
    with contextlib.suppress(BadInput):
        parse_wanted(typed)
        return None
    path = Path(os.path.abspath(os.path.expanduser(typed.strip().strip('"').replace("\0", ""))))
    if "://" in typed or not typed.strip():
        return None
    if path.suffix.lower() in SUFFIXES or os.sep in typed or "/" in typed or typed.startswith("."):
        return path
    # The environment itself often has the package's name.
    is_environment = any(os.path.exists(path / name) for name in ("pyvenv.cfg", "conda-meta", folders.WORK))
    with contextlib.suppress(OSError):
        return path if os.path.isfile(path) or (os.listdir(path) and not is_environment) else None
    return None
