"""The GPU builds that each framework has published. docs/recommend.md explains the tables' columns."""

import re
from functools import cache

from msgspec.structs import replace

from gpuenv_gui.knowledge.tables import final_version, specifier, within
from gpuenv_gui.model.build import Build, Platform, PythonRange
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.entries import Package, entry_of

# The wheels of CUDA 13, and of cuDNN from 9.6, need this, which can be more than the framework's wheel does.
GLIBC_OF_NEW_CUDNN = "2.27"
_SERIES_STILL_PATCHED = 3


@cache
def builds_of(framework: str) -> tuple[Build, ...]:
    """Return the framework's builds, oldest first."""
    entry = entry_of(framework)
    builds = (_build(entry, version, row) for row in entry.table("builds") for version in row["release"].split())
    return tuple(sorted(builds, key=lambda build: (final_version(build.version), parts(build.cuda))))


def later_patch_builds(framework: str, version: str) -> list[Build]:
    """Return the builds of a patch release that came out after the tables, taken to be like its series' last.

    There are none for an older series: it gets no more patches, so the number is mistyped.
    """
    builds = builds_of(framework)
    open_series = sorted({release(build.version) for build in builds})[-_SERIES_STILL_PATCHED:]
    last = next((build.version for build in reversed(builds) if release(build.version) == release(version)), "")
    if release(version) not in open_series or parts(version) <= parts(last):
        return []
    entry = entry_of(framework)
    rows = (row for row in entry.table("builds") if last in row["release"].split())
    return [replace(_build(entry, version, row), judged_as=last) for row in rows]


def known_build(framework: str, version: str, cuda: str | None) -> Build | None:
    """Return an installed release's own row, or else the nearest of its series. Without `cuda`, take PyPI's."""
    builds = [build for build in builds_of(framework) if release(build.version) == release(version)]
    if cuda:
        builds = [build for build in builds if major(build.cuda) == major(cuda)]
        exact = [build for build in builds if parts(build.cuda) == parts(cuda)[:2]]
        builds = exact if exact or entry_of(framework).one_build_per_cuda_minor else builds
    earlier = [build for build in builds if parts(build.version) <= parts(version)]
    nearest = earlier[-1:] or builds[:1]
    builds = [build for build in reversed(builds) if parts(build.version) == parts(nearest[0].version)]
    return min(
        builds,
        key=lambda build: (build.version != version.partition("+")[0], not (build.linux and build.linux.on_pypi)),
        default=None,
    )


def index_of_variant(framework: str, version: str) -> str | None:
    """Return where a version such as 2.5.1+cu124 is served. PyPI has that same build without the suffix."""
    entry, variant = entry_of(framework), version.partition("+")[2]
    if entry.variant_in_local_version and re.fullmatch(r"cu\d+", variant):
        return next((url.format(variant=variant) for url in entry.index_urls.values()), None)
    return None


def pins(framework: str, version: str, system: System, *, proven: bool = False) -> dict[str, str]:
    """Return specifiers by package, for limits that the release's own metadata may lack."""
    found: dict[str, str] = {}
    for row in entry_of(framework).table("pins"):
        if row["system"] in ("", system) and within(version, row["versions"]) and (row["proven"] or not proven):
            found.setdefault(row["package"], specifier(row["specifier"]))
    return found


def add_on_releases(framework: str, version: str, cuda: str) -> dict[str, str]:
    """Return specifiers by package, for the add-ons whose metadata does not say which builds they go with."""
    found: dict[str, str] = {}
    for row in entry_of(framework).table("add_ons"):
        if within(version, row["versions"]) and within(cuda, row["cuda"]):
            found.setdefault(row["package"], specifier(row["specifier"]))
    return found


def unstated_limit(framework: str, add_on: str, version: str) -> str | None:
    """Return the specifier of the framework's releases that this add-on loads with, if its metadata allows more."""
    rows = (row for row in entry_of(framework).table("add_on_limits") if row["package"] == add_on)
    return next((specifier(row["specifier"]) for row in rows if within(version, row["versions"])), None)


def _build(entry: Package, version: str, row: dict[str, str]) -> Build:
    variant = f"cu{row['cuda'].replace('.', '')}"
    defect = next((defect for defect in entry.table("defects") if within(version, defect["versions"])), {})
    return Build(
        framework=entry.name,
        version=version,
        variant=variant,
        package=row["package"],
        cuda=row["cuda"],
        cudnn=row.get("cudnn") or None,
        linux=_platform(entry, row, "linux", variant),
        windows=_platform(entry, row, "windows", variant),
        aarch64=_platform(entry, row, "aarch64", variant),
        brings_libraries=entry.brings_libraries(version),
        extras=tuple(row.get("extra", "").split()),
        cudnn_range=specifier(row.get("cudnn_range", "")),
        numpy=specifier(row.get("numpy", "")),
        companions=tuple((name, row[name]) for name in entry.companions if row.get(name)),
        companion_python=_python_range(row.get("companion_python")),
        confirmed="wheel" not in row["unverified"].split(),
        defect=defect.get("defect"),
        defect_cause=defect.get("cause", ""),
    )


def _platform(entry: Package, row: dict[str, str], name: str, variant: str) -> Platform | None:
    python = _python_range(row.get(name))
    if python is None:
        return None
    targets = (row.get(f"gpus_{name}") or row["gpus"]).split()
    glibc = [row.get("glibc_aarch64" if name == "aarch64" else "glibc")]
    if release(row.get("cudnn", "")) >= (9, 6) or major(row["cuda"]) >= 13:
        glibc.append(GLIBC_OF_NEW_CUDNN)
    index = entry.windows_index if entry.windows_index and name == "windows" else row.get("index", "")
    return Platform(
        python=python,
        architectures=tuple(f"compute_{gpu[3:]}" if gpu.startswith("ptx") else f"sm_{gpu}" for gpu in targets),
        estimated=not {"gpus", f"gpus_{name}"}.isdisjoint(row["unverified"].split()),
        glibc=None if name == "windows" else max(filter(None, glibc), key=parts, default=None),
        index_url=entry.index_urls.get(index, "").format(variant=variant, system=name) or None,
        find_links=entry.link_pages.get(index, "").format(variant=variant, system=name) or None,
    )


def _python_range(cell: str | None) -> PythonRange | None:
    return PythonRange(*cell.split("-")) if cell else None
