"""Makes a wheel of a package that is installed, without running any of its code."""

import base64
import csv
import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterator
from email.parser import HeaderParser
from importlib.metadata import PathDistribution
from pathlib import Path

from gpuenv_gui.host.safe_reads import read_utf8
from gpuenv_gui.probe.packages import recorded_files

_INSTALLERS_OWN = ("RECORD", "INSTALLER", "REQUESTED", "uv_cache.json", "uv_build.json")
_PYTHON_SHEBANG = re.compile(rb"\A#![^\n]*python[^\n]*")


def repack(info: Path, prefix: Path, folder: Path) -> Path | None:
    """Write the wheel of the package with this .dist-info into the folder. Return None if a file is missing."""
    tags = [tag.split("-") for tag in HeaderParser().parsestr(read_utf8(info / "WHEEL") or "").get_all("Tag", [])]
    members = dict(_members(info, prefix))
    if not (members and {len(tag) for tag in tags} == {3} and all(map(os.path.isfile, members.values()))):
        return None
    joined = "-".join(".".join(sorted(set(part))) for part in zip(*tags, strict=True))
    if not re.fullmatch(r"[\w.-]+", joined):
        return None
    wheel, record = folder / f"{info.stem}-{joined}.whl", io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for name, path in members.items():
            content = path.read_bytes()
            if name.startswith(f"{info.stem}.data/scripts/"):  # an installer points this at its own Python
                content = _PYTHON_SHEBANG.sub(b"#!python", content)
            archive.writestr(zipfile.ZipInfo.from_file(path, name, strict_timestamps=False), content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            rows.writerow((name, f"sha256={digest}", len(content)))
        rows.writerow((f"{info.name}/RECORD", "", ""))
        archive.writestr(f"{info.name}/RECORD", record.getvalue())
    return wheel


def _members(info: Path, prefix: Path) -> Iterator[tuple[str, Path]]:
    """Yield each file with its name in the wheel, except those that an installer makes."""
    site = info.parent
    points = PathDistribution(info).entry_points
    commands = {point.name for point in points if point.group in ("console_scripts", "gui_scripts")}
    for path in (Path(name) for name, _ in recorded_files(info)):
        if path.parent.name == "__pycache__" or (path.parent == info and path.name in _INSTALLERS_OWN):
            continue
        if path.is_relative_to(site):
            yield path.relative_to(site).as_posix(), path
        elif path.parent.name in ("bin", "Scripts"):
            if path.name.removesuffix(".exe") not in commands:
                yield f"{info.stem}.data/scripts/{path.name}", path
        elif path.is_relative_to(prefix):
            yield f"{info.stem}.data/data/{path.relative_to(prefix).as_posix()}", path
