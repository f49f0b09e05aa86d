"""Claims the new environment's folder while it is being filled, and clears it if that does not finish.

An environment can't be moved, so it is built in place. A work folder inside marks it as unfinished until the end.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpuenv_gui.host.durable import flush
from gpuenv_gui.host.files import nearest_existing, remove_file, remove_if_empty, remove_tree
from gpuenv_gui.host.folder_lock import is_locked, try_lock
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.install.preflight import require_writable
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.discovery.prefixes import is_environment

WORK = ".gpuenv-setup"
_STARTED = "started"
# What is put at the top of any environment, and of one from conda-forge besides.
_OF_ANY = r"\.gpuenv|\.gitignore|\.lock|CACHEDIR\.TAG|pyvenv\.cfg|conda-meta|share|etc|man|"
_OF_CONDA = r"\.messages\.txt|\.nonadmin|\.condatmp|.*\.(conda|mamba)_trash|"
if os.name == "nt":
    _OF_ANY += r"(?i:lib|scripts|include)"
    _OF_CONDA += r"DLLs|Library|libs|bin|Tools|Menu|pythonw?\.exe|LICENSE\w*\.txt|.*\.(dll|pdb)"
else:
    _OF_ANY += r"bin|lib|lib64|include"
    _OF_CONDA += r"sbin|libexec|ssl|nvvm|compiler_compat|\w+-conda\w*-linux-gnu"


def folder_named(typed: str) -> Path:
    typed = typed.strip().strip('"') if os.name == "nt" else typed
    if not typed.strip() or re.search(r"[\x00-\x1f]", typed):
        raise BadInput(msg("Name a folder for the new environment."))
    folder = Path(os.path.abspath(os.path.expanduser(typed)))
    if odd := re.search(r'[;<>:"|?*]' if os.name == "nt" else ":", str(folder)[len(folder.anchor) :]):
        raise BadInput(msg("An environment's path can't hold “{sign}”: choose another folder.", sign=odd[0]))
    return folder


def is_unfinished(folder: Path) -> bool:
    return os.path.isdir(folder / WORK)


def require_free(folder: Path) -> None:
    """Raise unless the folder is new, is empty, or holds nothing but an interrupted set-up."""
    if not os.path.isdir(existing := nearest_existing(folder)):
        raise BadInput(msg("{path} is not a folder.", path=existing))
    require_writable(folder)
    if is_unfinished(folder) and is_locked(folder / WORK):
        raise _busy(folder)
    _require_only_ours(folder)


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Yield a folder to work in. If the block raises, everything is as before, without an earlier try's remains."""
    require_free(folder)
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    work = folder / WORK
    was_unfinished = is_unfinished(folder)
    work.mkdir(parents=True, exist_ok=True)
    with try_lock(work) as free:
        if not free:
            raise _busy(folder)
        if not was_unfinished and children(folder) != [work]:  # another has filled it meanwhile
            remove_if_empty(work)
            raise _not_empty(folder)
        try:
            _clear(folder)
            (work / _STARTED).touch()
            flush(folder)
            yield work
        except BaseException:
            _abandon(folder, made)
            raise
        remove_tree(work)
        flush(folder)


def _require_only_ours(folder: Path) -> None:
    if not is_unfinished(folder):
        if os.path.isdir(folder) and os.listdir(folder):
            raise _not_empty(folder)
    elif foreign := next(_added_by_user(folder), None):
        text = msg(
            "{folder} holds an interrupted set-up, but also {path}, which is not part of it, so nothing was changed: "
            "move that away, or choose another folder.",
            folder=folder,
            path=foreign.relative_to(folder),
        )
        raise BadInput(text)


def _added_by_user(folder: Path) -> Iterator[Path]:
    yield from sorted(set(children(folder)) - {folder / WORK, *_made_by_setup(folder)})
    with contextlib.suppress(OSError):
        started = (folder / WORK / _STARTED).stat().st_mtime
        for installer in (package / "INSTALLER" for package in _packages(folder)):
            if (read_text(installer) or "").strip() == "pip" and installer.stat().st_mtime >= started:
                yield installer.parent


def _made_by_setup(folder: Path) -> list[Path]:
    """Return the entries that a set-up makes. Those that tell which the others are come last."""
    usual = f"{_OF_ANY}|{_OF_CONDA}" if os.path.isdir(folder / "conda-meta") else _OF_ANY
    of_wheels = {
        Path(os.path.normpath(package.parent / path))
        for package in _packages(folder)
        for path in re.findall(r"^\.\./[^,\n]*", read_text(package / "RECORD") or "", re.MULTILINE)
    }
    tops = {path.relative_to(folder).parts[:1] for path in of_wheels if path.is_relative_to(folder)}
    ours = [child for child in children(folder) if re.fullmatch(usual, child.name) or (child.name,) in tops]
    return sorted(ours, key=lambda path: path.name.lower() in ("lib", "conda-meta"))


def _packages(folder: Path) -> list[Path]:
    return [*folder.glob("lib/python*/site-packages/*.dist-info"), *folder.glob("Lib/site-packages/*.dist-info")]


def _clear(folder: Path) -> None:
    """Remove what a set-up has made. The work folder itself stays, so that a kill meanwhile leaves the mark."""
    for entry in (*_made_by_setup(folder), *children(folder / WORK)):
        (remove_tree if entry.is_dir() and not entry.is_symlink() else remove_file)(entry)


def _abandon(folder: Path, made: list[Path]) -> None:
    """Remove the set-up, but no file that someone saved there. What can't go now stays marked for the next run."""
    with contextlib.suppress(OSError):
        _clear(folder)
        for path in (folder / WORK, *made):
            remove_if_empty(path)


def _not_empty(folder: Path) -> BadInput:
    if is_environment(folder):
        text = msg("{path} is an environment already, and was left alone: check it, or name a new folder.", path=folder)
        return BadInput(text)
    inside = folder / ".venv"
    return BadInput(msg("{path} is not empty: name a new folder, such as {other}", path=folder, other=inside))


def _busy(folder: Path) -> Failure:
    return Failure(msg("Another set-up of {path} is running: wait for it to finish.", path=folder))
