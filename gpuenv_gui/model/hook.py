"""The start-up hook that makes a framework, or another GPU package, use the right CUDA files."""

import re
from typing import Literal

from gpuenv_gui.model.record import Record

HOOK_PREFIX = "_gpuenv_hook"
# A package's name comes from its metadata, and becomes part of a path and of a line of Python.
HOOK_NAME = r"[a-z0-9][a-z0-9_]{0,79}"


class Stamp(Record, frozen=True):
    """A file as it was when the hook was written."""

    path: str
    fingerprint: str  # empty for a file that was absent


class Rival(Record, frozen=True):
    """An outdated copy outside the environment, which another package could load before the framework does."""

    name: str
    path: str  # with links resolved
    fingerprint: str
    spared_for: tuple[str, ...] = ()  # a package that links to one of these is for the same other CUDA, and keeps it


class Hook(Record, frozen=True):
    """The hook's settings. Paths are relative to site-packages, unless they lie outside the environment."""

    framework: str  # or the `name` of another GPU package
    trigger: str  # the module whose import sets it off
    preload: tuple[str, ...] = ()
    cuda_data_dir: str | None = None
    # For a framework that opens libraries without their version: a folder that it searches, to hold such links.
    links_in: str | None = None
    stamps: tuple[Stamp, ...] = ()  # it steps aside once any differs; a hook without them never does
    rivals: tuple[Rival, ...] = ()
    private_wheels: tuple[str, ...] = ()  # as name==version; each is unpacked in a `private_folder`


class IdleHook(Record, frozen=True):
    """A hook that is installed, and does not do its work."""

    framework: str
    cause: Literal["changed", "damaged"]
    path: str  # the file that has changed, or the hook's own that is missing or damaged
    settings: Hook | None = None  # without the private wheels that are no longer whole


def can_have_hook(name: str, module: str) -> bool:
    return bool(re.fullmatch(HOOK_NAME, name)) and all(part.isidentifier() for part in module.split("."))


def private_folder(name: str, component: str) -> str:
    """Return where a package's hook keeps a wheel that nothing else is to see, relative to site-packages."""
    return f"{HOOK_PREFIX}_{name}/{component}"
