"""Recognises the start-up hooks that repairs may have added, one for each GPU package, and tells which of them run."""

import ast
import binascii
import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.model.hook import HOOK_NAME, HOOK_PREFIX, Hook, IdleHook
from gpuenv_gui.model.record import UnreadableRecord, decode
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.frameworks import private_folders
from gpuenv_gui.probe.package_probe import probe_of

HOOK_MODULES = ("__init__.py", "preload.py", "rivals.py", "binaries.py")
_SAMPLE = 65536


def hook_package(framework: str) -> str:
    """Return the name of the hook's folder in site-packages, and of the .pth file beside it."""
    if not re.fullmatch(HOOK_NAME, framework):
        raise ValueError(f"{framework!r} can't name a hook")
    special = probe_of(framework).hook_package if framework in FRAMEWORK_TITLES else None
    return special or f"{HOOK_PREFIX}_{framework}"


def hook_files(framework: str) -> tuple[str, ...]:
    """Return the hook's .pth file, settings and modules, relative to site-packages."""
    package = hook_package(framework)
    return f"{package}.pth", *(f"{package}/{name}" for name in ("settings.json", *HOOK_MODULES))


def read_hooks(site: str) -> tuple[tuple[Hook, ...], tuple[IdleHook, ...]]:
    """Return the hooks that run, and those that are damaged or step aside."""
    found = children(site, rf"{HOOK_PREFIX}_{HOOK_NAME}(\.pth)?")
    names = dict.fromkeys((*FRAMEWORK_TITLES, *(path.stem.removeprefix(f"{HOOK_PREFIX}_") for path in found)))
    installed = [_read(site, name) for name in names if _has_files(site, name)]
    running = tuple(hook for hook in installed if isinstance(hook, Hook))
    return running, tuple(hook for hook in installed if isinstance(hook, IdleHook))


def fingerprint(path: str | Path) -> str:
    """Identify a file by its size and both its ends, which a copy or a reinstall keeps and another release does not.

    This must agree with the hook's own in resources/scripts/startup_hook/preload.py.
    """
    try:
        with disk.open_binary(path) as file:
            size, head = os.fstat(file.fileno()).st_size, file.read(_SAMPLE)
            file.seek(max(size - _SAMPLE, 0))
            return f"{size}-{binascii.crc32(head + file.read(_SAMPLE)):08x}"
    except (OSError, ValueError):
        return ""


def _has_files(site: str, framework: str) -> bool:
    folder = Path(site, hook_package(framework))
    return disk.isfile(f"{folder}.pth") or any(child.name != "__pycache__" for child in children(folder))


def _read(site: str, framework: str) -> Hook | IdleHook:
    pth_file, settings, code, *_ = (os.path.join(site, name) for name in hook_files(framework))
    try:
        data = disk.guarded(Path.read_bytes, Path(settings))
        hook = decode(data.decode("ascii").encode(), Hook)  # the hook reads only ASCII
    except (OSError, UnicodeError, UnreadableRecord):
        return IdleHook(framework, "damaged", settings)
    if hook.framework != framework:
        return IdleHook(framework, "damaged", settings)
    for stamp in hook.stamps:
        path = os.path.normpath(os.path.join(site, stamp.path))
        if fingerprint(path) != stamp.fingerprint:
            is_own = stamp.path.startswith((f"{hook_package(framework)}/", f"{hook_package(framework)}.pth"))
            return IdleHook(framework, "damaged" if is_own else "changed", path, _with_whole_wheels(site, hook))
    if not hook.stamps:
        if not _is_whole(pth_file, f".watch({hook.trigger!a}"):
            return IdleHook(framework, "damaged", pth_file, hook)
        if not _is_whole(code, "sys.meta_path.insert("):
            return IdleHook(framework, "damaged", code, hook)
    return hook


def _with_whole_wheels(site: str, hook: Hook) -> Hook:
    changed = [stamp.path for stamp in hook.stamps if fingerprint(os.path.join(site, stamp.path)) != stamp.fingerprint]
    folders = private_folders(hook)
    whole = (wheel for wheel in folders if not any(path.startswith(f"{folders[wheel]}/") for path in changed))
    return replace(hook, private_wheels=tuple(whole))


def _is_whole(path: str, last_statement: str) -> bool:
    source = read_text(path) or ""
    try:
        ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return last_statement in source
