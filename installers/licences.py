"""Gathers the licences of all that the frozen folder holds."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from installers.contents import PROJECT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_INTRODUCTION = """\
GPU Env Assistant is under the MIT licence, in gpuenv.txt. It includes the following, each under its own terms.

Qt, PySide6 and Shiboken are used under the LGPL 3.0 (LGPL-3.0.txt and GPL-3.0.txt). They are unchanged shared libraries
in _internal, which you may replace. Their source, and the notices of what Qt itself includes, are at
https://download.qt.io/official_releases/ and https://doc.qt.io/qt-6/licenses-used-in-qt.html

"""


def write(folder: Path, libraries: list[str]) -> None:
    """Write the licences into the folder. `libraries` are the bundled files, of which some may be the system's."""
    shutil.copytree(PROJECT / "installers/licences", folder)
    shutil.copy(PROJECT / "LICENSE", folder / "gpuenv.txt")
    shutil.copy(_pythons_licence(), folder / "Python.txt")
    listed = [f"Python {sys.version.split()[0]}: Python.txt"]
    for name, package in sorted({**_dependencies(), "pyinstaller": metadata.distribution("pyinstaller")}.items()):
        (folder / f"{name}.txt").write_text(_terms(package), encoding="utf-8")
        listed.append(f"{name} {package.version}: {name}.txt")
    for name in _system_packages(libraries):
        shutil.copy(f"/usr/share/doc/{name}/copyright", folder / f"{name}.txt")
        listed.append(f"{name}: {name}.txt")
    (folder / "README.txt").write_text(_INTRODUCTION + "\n".join(listed) + "\n", encoding="utf-8")


def _dependencies() -> dict[str, metadata.Distribution]:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    found: dict[str, metadata.Distribution] = {}
    waiting = [(Requirement(line), {""}) for line in project["dependencies"]]
    while waiting:
        wanted, extras = waiting.pop()
        if wanted.marker is None or any(wanted.marker.evaluate({"extra": extra}) for extra in extras):
            package = found[canonicalize_name(wanted.name)] = metadata.distribution(wanted.name)
            waiting += [(Requirement(line), {"", *wanted.extras}) for line in package.requires or ()]
    return found


def _terms(package: metadata.Distribution) -> str:
    # Some wheels only name their licence.
    named = [*package.metadata.get_all("License-Expression", []), *package.metadata.get_all("License", [])]
    files = [
        file for file in package.files or () if re.search(r"(?i)dist-info/.*(licen[sc]e|copying|notice)", str(file))
    ]
    return "\n\n".join([f"{package.name} {package.version}", *named, *(file.read_text("utf-8") for file in files)])


def _pythons_licence() -> Path:
    folders = (Path(sys.base_prefix), Path(sysconfig.get_path("stdlib")))
    found = next((path for folder in folders for path in sorted(folder.glob("LICENSE*.txt"))), None)
    return found or sys.exit(f"The licence of the Python in {sys.base_prefix} was not found.")


def _system_packages(libraries: list[str]) -> Iterator[str]:
    if not (names := [f"*/{Path(library).name}" for library in libraries if library.startswith(("/lib", "/usr/lib"))]):
        return
    if not shutil.which("dpkg-query"):
        sys.exit("Build on Debian or Ubuntu: the licences of the system's libraries are found with dpkg.")
    owners = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True, check=False).stdout
    packages = {line.partition(":")[0] for line in owners.splitlines()}
    yield from sorted(package for package in packages if Path(f"/usr/share/doc/{package}/copyright").exists())
