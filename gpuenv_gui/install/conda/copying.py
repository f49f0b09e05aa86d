"""Copies an environment, and rewrites the paths to it that its files hold."""

import mmap
import os
import re
import shlex
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.install.conda.records import META

# A base environment holds the other environments and the package cache. The rest belongs to the original alone.
_NOT_COPIED = ("envs", "pkgs", "conda-bld", "locks", ".gpuenv", ".condatmp")
_LONGEST_SHEBANG = 127
_LAUNCHER = re.compile(rb'#!"?([^\r\n\0"]+)"?[^\r\n\0]*[\r\n]+PK\x03\x04')  # pip's and conda's scripts on Windows


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def entries(prefix: Path, folder: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield what belongs to the environment by its relative path, each folder before what it holds."""
    with os.scandir(prefix / folder) as listing:
        found = sorted(listing, key=lambda entry: entry.name)
    for entry in found:
        if folder or entry.name not in _NOT_COPIED:
            yield folder + entry.name, entry
            if entry.is_dir() and not _is_link(entry):
                yield from entries(prefix, f"{folder}{entry.name}/")


def unshared_bytes(prefix: Path) -> int:
    """Return the size of the files that a copy on the same disk can't share."""
    found = (os.lstat(entry.path) for _, entry in entries(prefix) if entry.is_file(follow_symlinks=False))
    return sum(facts.st_size for facts in found if facts.st_nlink == 1)


class Relocation:
    """Makes files that were installed at `old` work at `new`.

    conda leaves room for a path of 255 characters in its binaries, which are `padded`. No other binary is changed.
    """

    def __init__(self, old: Path, new: Path, padded: Collection[str]) -> None:
        self._old, self._new, self._padded = old, new, padded
        self._spellings: dict[bytes, bytes] = {}
        for before in dict.fromkeys((str(old), os.path.realpath(old))):
            for slash in ("\\", "\\\\", "/") if os.name == "nt" else ("/",):
                self._spellings[os.fsencode(before.replace(os.sep, slash))] = os.fsencode(
                    str(new).replace(os.sep, slash)
                )
        either = b"|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        left_behind = "|".join(map(re.escape, _NOT_COPIED)).encode()
        # Not a neighbour such as thesis-data, and not what stays with the original.
        self._pattern = re.compile(rb"(?:%b)(?![\w.+\x80-\xff-]|[/\\]+(?:%b)(?![\w.-]))" % (either, left_behind))
        self.unchanged: list[str] = []  # scripts that still start the original's Python

    def copy(self, left_out: Collection[str], cancel: Cancel) -> None:
        """Fill `new`. A file that is already a hard link, as to conda's cache, is linked again, as conda would."""
        self._new.mkdir()
        for name, entry in entries(self._old):
            cancel.check()
            source, target = Path(entry.path), self._new / name
            if name in left_out or _source_of_bytecode(name) in left_out:
                continue
            if _is_link(entry):
                self._copy_link(source, target)
            elif entry.is_dir():
                target.mkdir()
            elif not entry.is_file():
                continue  # a socket or a pipe
            elif (data := self._rewritten(name, source)) is not None:
                target.write_bytes(data)
                shutil.copymode(source, target)
            elif source.stat().st_nlink > 1 and not name.startswith(f"{META}/"):
                link_or_copy(source, target)
            else:
                shutil.copy2(source, target)
        # Python would take an empty folder for a package.
        folders = {parent for name in left_out for parent in Path(name).parents if parent.parts}
        for folder in sorted(folders, key=lambda folder: -len(folder.parts)):
            for path in (self._new / folder / "__pycache__", self._new / folder):
                if path.is_dir() and not path.is_symlink() and not os.listdir(path):
                    path.rmdir()

    def prepare_move(self, cancel: Cancel) -> None:
        """Rewrite the files at `old`, which is then to be renamed. None is written into, since it may be linked."""
        for name, entry in entries(self._old):
            cancel.check()
            path = Path(entry.path)
            if entry.is_symlink():
                if (target := self._moved(os.readlink(path))) != os.readlink(path):
                    is_folder = path.is_dir()
                    path.unlink()
                    os.symlink(target, path, is_folder)
            elif entry.is_file() and (data := self._rewritten(name, path)) is not None:
                mode = stat.S_IMODE(path.stat().st_mode)
                path.unlink()
                path.write_bytes(data)
                path.chmod(mode)

    def _copy_link(self, source: Path, target: Path) -> None:
        points_to = self._moved(self._anchored(os.readlink(source), source.parent))
        try:
            os.symlink(points_to, target, source.is_dir())
        except OSError:  # Windows lets few accounts make links
            (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)

    def _anchored(self, path: str, folder: Path) -> str:
        """Return a relative path that leads out of the environment as an absolute one, and any other as it is."""
        whole = Path(os.path.normpath(folder / path))
        is_inside = whole.is_relative_to(self._old) and not whole.is_relative_to(self._old / "pkgs")
        return path if is_inside or os.path.isabs(path) else str(whole)

    def _moved(self, path: str) -> str:
        return os.fsdecode(self._replaced(os.fsencode(path)))

    def _replaced(self, data: bytes) -> bytes:
        def replacement(found: re.Match[bytes]) -> bytes:
            # /opt/conda is also the end of /data/opt/conda.
            is_an_end = re.search(rb"/[\w.-]+\Z", data[max(found.start() - 255, 0) : found.start()])
            return found[0] if is_an_end else self._spellings[found[0]]

        return self._pattern.sub(replacement, data)

    def _rewritten(self, name: str, path: Path) -> bytes | None:
        """Return the file's new content, or None if it stays as it is."""
        # Python corrects the path in bytecode as it loads it, and conda's records name its cache.
        if name.endswith(".pyc") or (name.startswith(f"{META}/") and name != f"{META}/state"):
            return None
        is_path_file = name.endswith((".pth", ".egg-link"))
        if not (is_path_file or self._is_named_in(path)):
            return None
        new = old = path.read_bytes()
        if is_path_file:
            new = re.sub(rb"(?m)^\.\.[/\\][^\r\n]*", lambda line: self._anchored_line(line[0], path.parent), old)
        if b"\0" not in old:
            new = _with_usable_shebang(self._replaced(new), os.fsencode(self._new))
        elif name.lower().endswith(".exe"):
            new = _LAUNCHER.sub(self._launcher_line, old)
            if new == old and name.lower().startswith("scripts/"):
                self.unchanged.append(name)
        elif name in self._padded and os.name != "nt":
            new = self._in_binary(old)
        return None if new == old else new

    def _anchored_line(self, line: bytes, folder: Path) -> bytes:
        return os.fsencode(self._anchored(os.fsdecode(line), folder))

    def _launcher_line(self, found: re.Match[bytes]) -> bytes:
        python = self._replaced(found[1])
        if b" " in python and not found[0].startswith(b'#!"'):
            python = b'"%b"' % python
        return found[0].replace(found[1], python, 1)

    def _is_named_in(self, path: Path) -> bool:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size < 1 << 20:
                data = file.read()
                return any(spelling in data for spelling in self._spellings)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                return any(mapped.find(spelling) >= 0 for spelling in self._spellings)

    def _in_binary(self, data: bytes) -> bytes:
        """Replace the path in each C string, which keeps its place and so has to fit into the zeros after it."""

        def replacement(found: re.Match[bytes]) -> bytes:
            new = self._replaced(found[0].rstrip(b"\0"))
            return new.ljust(len(found[0]), b"\0") if len(new) < len(found[0]) else found[0]

        return re.sub(rb"(?:%b)[^\0]*\0+" % self._pattern.pattern, replacement, data)


def _is_link(entry: os.DirEntry[str]) -> bool:
    """Tell whether it is a symbolic link, or one of Windows' junctions."""
    is_junction = os.name == "nt" and getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == 0xA0000003
    return entry.is_symlink() or is_junction


def _source_of_bytecode(name: str) -> str:
    return re.sub(r"__pycache__/([^/.]+)\.[^/]*pyc$", r"\1.py", name) if name.endswith(".pyc") else name


def _with_usable_shebang(script: bytes, prefix: bytes) -> bytes:
    """Have sh start a Python whose path is too long for the first line, or holds a space, as pip does."""
    line, _, rest = script.partition(b"\n")
    found = re.fullmatch(rb"#! ?(%b/bin/python[\w.]*)(.*)" % re.escape(prefix), line)
    if os.name == "nt" or not found or (len(line) <= _LONGEST_SHEBANG and b" " not in prefix):
        return script
    python = os.fsencode(shlex.quote(os.fsdecode(found[1])))
    return b"#!/bin/sh\n'''exec' %b%b \"$0\" \"$@\"\n' '''\n%b" % (python, found[2], rest)
