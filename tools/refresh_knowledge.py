"""Refreshes the framework tables from the wheels on PyPI, and adds the releases that they lack.

Run it from the project's folder: python -m tools.refresh_knowledge [FRAMEWORK ...]
"""

import argparse
import csv
import io
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gpuenv_gui.bundled import PACKAGE
from gpuenv_gui.knowledge.tables import read_table
from gpuenv_gui.model.versions import parts, release, short
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import Package, entry_of
from tools.package_index import UnusableIndex, Wheel, releases, requirements

Row = dict[str, str]

_PLATFORMS = {"linux": "manylinux.*_x86_64", "windows": "win_amd64", "aarch64": "manylinux.*_aarch64"}
_OLD_MANYLINUX = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}


def refresh(entry: Package, path: Path, index: str) -> list[str]:
    """Rewrite one table, and return what a person must look at."""
    lines = path.read_text(encoding="utf-8").splitlines()
    rows = [{**row, "release": version} for row in read_table(path) for version in row["release"].split()]
    notes: list[str] = []
    for package in sorted({_wheel_package(entry, row) for row in rows if not row.get("index")}):
        listed = releases(index, package)
        added = list(_new_rows(entry, package, rows, listed))
        rows += added
        own = [row for row in rows if _wheel_package(entry, row) == package and not row.get("index")]
        notes += [f"{package} {row['release']}: not listed, kept" for row in own if _version(row) not in listed]
        own = [row for row in own if _version(row) in listed]
        with ThreadPoolExecutor(8) as pool:
            needs = pool.map(_requirements, [listed[_version(row)] for row in own])
            for row, required in zip(own, needs, strict=True):
                _update(row, listed[_version(row)], required, new=any(row is new_row for new_row in added))
        notes += [f"{package} {row['release']}: added; check the cells that no metadata gives" for row in added]
    header = [re.sub(r"as of \d{4}-\d\d-\d\d", f"as of {date.today()}", line) for line in lines if line.startswith("#")]
    path.write_text("\n".join([*header, _as_csv(rows)]), encoding="utf-8", newline="\n")
    return notes


def _version(row: Row) -> Version:
    return Version(row["release"])


def _wheel_package(entry: Package, row: Row) -> str:
    return entry.cuda_distribution(row["package"], row["cuda"])


def _new_rows(entry: Package, package: str, rows: list[Row], listed: Iterable[Version]) -> Iterator[Row]:
    """Yield the missing releases, each as a copy of a row of its series, or else of the release before it."""
    present = {_version(row) for row in rows if _wheel_package(entry, row) == package}
    own = sorted((row for row in rows if _wheel_package(entry, row) == package and not row.get("index")), key=_version)
    for version in sorted(set(listed) - present):
        if package in entry.renamed_at and version >= Version(entry.renamed_at[package]):
            continue
        earlier = [row for row in reversed(own) if _version(row) < version]
        siblings = [row for row in earlier + own if release(row["release"]) == version.release[:2]]
        if siblings or earlier:
            row = {**(siblings or earlier)[0], "release": str(version)}
            if not siblings:
                row["unverified"] = "gpus"
            yield row | {name: "" for name in entry.companions if name in row}


def _requirements(wheels: list[Wheel]) -> list[Requirement]:
    linux = _on("linux", wheels)
    return requirements(linux[0]) if linux else []


def _on(platform: str, wheels: list[Wheel]) -> list[Wheel]:
    return [wheel for wheel in wheels if any(re.fullmatch(_PLATFORMS[platform], tag.platform) for tag in wheel.tags)]


def _update(row: Row, wheels: list[Wheel], required: list[Requirement], *, new: bool) -> None:
    # A wheel's name does not say whether it has CUDA, so a platform that a row leaves out stays out.
    cells = {platform: _python_range(_on(platform, wheels)) for platform in _PLATFORMS if row.get(platform)}
    cells["glibc"] = _glibc(_on("linux", wheels))
    cells["glibc_aarch64"] = _glibc(_on("aarch64", wheels)) if cells.get("aarch64") else ""
    cells["numpy"] = _specifier(required, "numpy")
    cells["cudnn_range"] = _specifier(required, r"nvidia-cudnn-cu\d+")
    if new:
        for column, names in (("cuda", r"cuda-toolkit|nvidia-cuda-runtime.*"), ("cudnn", r"nvidia-cudnn-cu\d+")):
            least = re.search(r"[=>~]=(\d+\.\d+)", _specifier(required, names))
            if least and row.get(column) and release(least[1]) > release(row[column]):
                cells[column] = short(least[1])
    row.update({column: value for column, value in cells.items() if column in row})


def _python_range(wheels: list[Wheel]) -> str:
    minors = [int(tag.interpreter[3:]) for wheel in wheels for tag in wheel.tags if tag.interpreter.startswith("cp3")]
    return f"3.{min(minors)}-3.{max(minors)}" if minors else ""


def _glibc(wheels: list[Wheel]) -> str:
    """Return the oldest glibc with which every one of these wheels can be installed."""

    def named_by(platform: str) -> str:
        policy, *numbers = platform.split("_")
        return _OLD_MANYLINUX.get(policy) or ".".join(numbers[:2])

    floors = [min((named_by(tag.platform) for tag in wheel.tags), key=parts) for wheel in wheels]
    return max(floors, key=parts, default="")


def _specifier(required: list[Requirement], names: str) -> str:
    """Return the specifier for these names: the first, where there is one for each Python version."""
    found = next(
        (requirement for requirement in required if re.fullmatch(names, canonicalize_name(requirement.name))), None
    )
    return " ".join(sorted(map(str, found.specifier), reverse=True)) if found else ""


def _as_csv(rows: list[Row]) -> str:
    """Return the table's text, in which patch releases that differ in nothing else share a row."""
    groups: dict[tuple[object, ...], Row] = {}
    for row in sorted(rows, key=lambda row: (_version(row), parts(row["cuda"]))):
        key = (release(row["release"]), *(value for column, value in row.items() if column != "release"))
        groups[key] = {**row, "release": f"{groups[key]['release']} {row['release']}"} if key in groups else row
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(groups.values())
    return text.getvalue()


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.refresh_knowledge", description=__doc__)
    parser.add_argument("frameworks", nargs="*", metavar="FRAMEWORK", help="default: all")
    parser.add_argument("--index-url", default="https://pypi.org/simple", help="must answer in JSON (PEP 691, 700)")
    parser.add_argument("--tables", type=Path, default=PACKAGE / "packages", help="holds a folder for each framework")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.frameworks) - set(FRAMEWORK_TITLES):
        parser.error(f"no table for {', '.join(sorted(unknown))}")
    for framework in arguments.frameworks or FRAMEWORK_TITLES:
        try:
            notes = refresh(entry_of(framework), arguments.tables / framework / "builds.csv", arguments.index_url)
        except (OSError, UnusableIndex, zipfile.BadZipFile) as error:
            print(f"{framework}/builds.csv was left as it is: {error}", file=sys.stderr)
            return 1
        print("\n  ".join([f"{framework}/builds.csv is up to date", *notes]))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
