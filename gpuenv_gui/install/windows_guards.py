"""What only Windows refuses: changing a file that a program has open, and long paths."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import Text, msg

_FILE_SYSTEM = r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem"
_LONGEST_PATH, _LONGEST_FOLDER = 259, 247  # MAX_PATH counts a final NUL, and a folder must leave room for an 8.3 name
_SECONDS_FOR_A_SCANNER = 1.0


def require_closed(host: Host, paths: Iterable[Path]) -> None:
    if sys.platform == "win32":
        from gpuenv_gui.host.file_holders import holders, in_use

        if held := in_use(list(paths)):
            host.cancel.wait(_SECONDS_FOR_A_SCANNER)
            if held := in_use(held):
                raise Failure(in_use_text(min(held, key=lambda path: (path.is_dir(), path)), holders(held)))


def in_use_text(path: Path, programs: Mapping[int, str]) -> Text:
    if not programs:
        return msg(
            "{path} is in use, so nothing was changed: close every notebook, editor, terminal and Python program that "
            "uses this environment, then try again.",
            path=path,
        )
    return msg(
        "{path} is in use by {programs}, so nothing was changed: close the notebook, editor or Python program that "
        "uses this environment, or end it under Details in Task Manager, then try again.",
        path=path,
        programs=listed(programs),
    )


def listed(programs: Mapping[int, str]) -> str:
    return ", ".join(f"{name} (PID {pid})" for pid, name in sorted(programs.items()))


def limits_paths(host: Host) -> bool:
    return host.system == "windows" and not host.registry.values(_FILE_SYSTEM).number("LongPathsEnabled")


def require_short(paths: Iterable[Path]) -> None:
    """For files' paths, where `limits_paths`."""
    path = max(paths, key=_excess, default=None)
    if path and _excess(path) > 0:
        text = msg(
            "The repair needs the path {path}, which is longer than Windows allows while long paths are off, so "
            "nothing was changed: have an administrator turn on “Enable Win32 long paths”, or make the environment "
            "in a folder whose path is shorter by {excess} or more characters.",
            path=path,
            excess=_excess(path),
        )
        raise Failure(text)


def _excess(path: Path) -> int:
    whole, folder = (len(str(each).encode("utf-16-le", "surrogatepass")) // 2 for each in (path, path.parent))
    return max(whole - _LONGEST_PATH, folder - _LONGEST_FOLDER)
