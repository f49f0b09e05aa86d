"""Has uv resolve once, from the user's sources and if need be a maker's, within the user's constraints."""

import contextlib
import os
import re
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources, exists
from gpuenv_gui.download.maker_indexes import MakerIndex, makers_of, own_pages
from gpuenv_gui.download.transfer import NotDownloaded
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.package_indexes import write_package_indexes
from gpuenv_gui.install.resolver_inputs import INSTALLED, pinned_packages, write_inputs
from gpuenv_gui.install.uv import (
    LOCK,
    error_text,
    index_refused,
    index_unreachable,
    is_network_failure,
    missing_requirement,
    name_in,
    resolution_failure,
    resolver_python,
    uv_compile,
)
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import Proposal, Wheel
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import Forbidden, RequirementLine, applying, clashes, limit_text
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import release
from gpuenv_gui.plan.described import markers_of
from gpuenv_gui.probe.owner import release_cutoff

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ONLY_WHEELS = ("--only-binary", ":all:")
# uv reads what it can of a source package without building it. Where it can't, `lock` raises NeedsBuild.
WITH_SOURCE = ("--no-build-isolation",)
# Python refuses to start with this, so no build can run. uv's own look at the interpreter ignores such variables.
_NO_BUILDS = {"PYTHONHASHSEED": "no-builds-while-planning"}
_USER_CONSTRAINTS, _OVERRIDES = "user-constraints.txt", "overrides.txt"
_MANYLINUX = (17, 28, *range(31, 41))  # the releases of glibc 2 that uv has a name for


class LockedPackage(Record, frozen=True):
    name: str
    version: str
    files: tuple[Wheel, ...]  # the wheels that suit the interpreter, and then any source archive


class NotOnIndex(Unsatisfiable):
    """The sources lack a fitting release of this package. If it `is_unknown`, they have none at all."""

    def __init__(self, failure: Unsatisfiable, name: str, *, is_unknown: bool) -> None:
        super().__init__(failure.text, failure.origin, failure.without_wheels)
        self.name, self.is_unknown = name, is_unknown


class NeedsBuild(Unsatisfiable):
    """Only a build of this source package would tell uv what it requires."""

    def __init__(self, name: str, version: str) -> None:
        super().__init__(msg("What {packages} requires can't be told without building it.", packages=name))
        self.name, self.version = name, version


def lock(
    host: Host,
    environment: Environment,
    proposal: Proposal,
    sources: Sources,
    target: Target | None,
    options: Sequence[str] = ONLY_WHEELS,
) -> list[LockedPackage]:
    """Return every package that the proposal needs, within the user's constraints."""
    if sources.index_url and not exists(sources.index_url):  # uv would take it for an empty index
        raise index_unreachable(sources.name, msg("that folder does not exist"), "pypi")
    # A constraint limits what is installed now, and has no say over a package that stays as it is.
    staying = set(pinned_packages(environment, proposal))
    lines = lines_for(proposal.user_constraints, environment, target)
    constraints = [line for line in lines if line.name not in staying]
    if found := clashes(proposal.requirements, constraints):
        raise Forbidden([line for line, _ in found], [needed for _, needed in found])
    python, python_options = _python_for(target) if target else resolver_python(host, environment)
    makers = makers_of(proposal, sources) if sources.index_url else []
    with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        write_inputs(environment, proposal, folder, offline=not sources.index_url)
        _write_preferences(proposal, folder)
        if proposal.overrides:
            (folder / _OVERRIDES).write_text("\n".join(proposal.overrides), encoding="utf-8")
            options = [*options, "--overrides", _OVERRIDES]
        options = [*options, *write_package_indexes(folder, proposal.requirements, sources.package_indexes)]
        if WITH_SOURCE[0] in options:
            host = host.with_variables({**host.environ, **_NO_BUILDS}, ())
        options = [*options, *python_options]
        if cutoff := release_cutoff(environment.owner):  # unless it can't be kept, as on a mirror without dates
            dated = _Solver(host, sources, [*makers], folder, python, [*options, f"--exclude-newer={cutoff}"])
            with contextlib.suppress(IndexFailure):
                if dated.run(constraints).ok:
                    return read_lock(folder)
        solver = _Solver(host, sources, makers, folder, python, options)
        outcome = solver.run(constraints)
        if not outcome.ok:
            raise solver.failure(outcome, constraints, sources.name)
        return read_lock(folder)


def _write_preferences(proposal: Proposal, folder: Path) -> None:
    """uv keeps the versions in its output file wherever it can."""
    if proposal.preferred and not (folder / LOCK).exists():
        pins = (pin.partition("==") for pin in proposal.preferred)
        lines = ['lock-version = "1.0"', 'created-by = "gpuenv"']
        lines += [f'[[packages]]\nname = "{name}"\nversion = "{version}"' for name, _, version in pins]
        (folder / LOCK).write_text("\n".join(lines), encoding="utf-8")


def lines_for(
    lines: Sequence[RequirementLine], environment: Environment, target: Target | None
) -> tuple[RequirementLine, ...]:
    """Return the lines whose markers apply to the target, or else to the environment."""
    return applying(lines, markers_of(target) if target else environment.markers)


@dataclass
class _Solver:
    """This runs uv on one set of inputs, and remembers which sources have turned out to be needed."""

    host: Host
    sources: Sources
    unopened: list[MakerIndex]
    folder: Path
    python: str | None
    options: Sequence[str]
    opened: list[MakerIndex] = field(default_factory=list)

    def run(self, constraints: Sequence[RequirementLine]) -> Outcome:
        text = "\n".join(line.requirement for line in constraints)
        (self.folder / _USER_CONSTRAINTS).write_text(text, encoding="utf-8")
        outcome = self._compile()
        if not outcome.ok and self.sources.extra_urls and not self.sources.first_index and is_network_failure(outcome):
            # pip carries on when an extra index is down.
            self.sources = replace(self.sources, extra_urls=())
            outcome = self._compile()
        if missing_requirement(outcome) and self.unopened:
            # Only now, so that a mirror which has the build is not passed over.
            while self.unopened:
                self._open(self.unopened.pop(0))
            outcome = self._compile()
        return outcome

    def failure(self, outcome: Outcome, constraints: Sequence[RequirementLine], users_index: str) -> Failure:
        """Explain a failed run, and name the lines of the constraints that caused it."""
        failure = resolution_failure(outcome, *self._index_at_fault(outcome, users_index))
        if isinstance(failure, Unsatisfiable) and (name := name_in(missing_requirement(outcome))):
            failure = NotOnIndex(failure, name, is_unknown=f"{name} was not found in" in error_text(outcome))
        # uv's reasoning names every package that has a part in the conflict.
        named = set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", outcome.stderr))
        suspects = [line for line in constraints if line.name in named]
        if not (suspects and isinstance(failure, Unsatisfiable)):
            return failure
        if failure.without_wheels or not self.run(()).ok:
            lacking = [limit_text(line) for line in suspects if _narrowed(line, missing_requirement(outcome) or "")]
            return Unsatisfiable(paragraph([failure.text, *lacking]), failure.origin, failure.without_wheels)
        versions = {package.name: package.version for package in read_lock(self.folder)}
        lines = _conflicting_lines(suspects, lambda some: self.run(some).ok)
        return Forbidden(lines, [_fitting_releases(line.name, versions.get(line.name)) for line in lines])

    def _compile(self) -> Outcome:
        links = (*self.sources.find_links, *filter(os.path.isdir, [str(self.folder / INSTALLED)]))
        sources = replace(self.sources, find_links=links)
        outcome = uv_compile(self.host, sources, self.python, self.folder, ["-c", _USER_CONSTRAINTS, *self.options])
        build = re.search(r"Failed to (?:download and )?build `([\w.-]+)==([^`]+)`", outcome.stderr)
        if build and not outcome.ok and not re.search("Failed to fetch|Request failed", outcome.stderr):
            raise NeedsBuild(build[1], build[2])
        return outcome

    def _open(self, maker: MakerIndex) -> None:
        try:
            pages = own_pages(self.host, maker, self.sources, self.folder / f"maker-{len(self.opened)}.html")
        except NotDownloaded as failure:
            if failure.status in (401, 403):
                raise index_refused(maker.name, failure.status, maker.origin) from None
            raise index_unreachable(maker.name, failure.cause, maker.origin) from None
        self.opened.append(maker)
        self.sources = replace(self.sources, find_links=(*self.sources.find_links, *pages))

    def _index_at_fault(self, outcome: Outcome, users_index: str) -> tuple[str, Origin]:
        """Blame a maker's index if it lacks one of its own packages, or if a request for one of those failed."""
        names = {name_in(missing_requirement(outcome))}
        if is_network_failure(outcome):
            names = set(re.findall(r"Failed to \w+ `([a-z0-9-]+)[=` ]", outcome.stderr))
        for maker in self.opened:
            if not names.isdisjoint(maker.packages) or maker.name in error_text(outcome):
                return maker.name, maker.origin
        tied = dict(self.sources.package_indexes)
        for url in (*tied.values(), *self.sources.extra_urls, *self.sources.find_links):
            if any(tied.get(name) == url for name in names) or (
                is_network_failure(outcome) and without_credentials(url) in error_text(outcome)
            ):
                return without_credentials(url), "pypi"
        if own_address := re.search(r"Failed to download `[\w.-]+ @ (https?://[^/`]+)", error_text(outcome)):
            return own_address[1], "pypi"
        return users_index, "pypi"


def _narrowed(constraint: RequirementLine, requirement: str) -> bool:
    """Tell whether one of the constraint's bounds shows in the requirement that uv could not meet."""
    bounds = re.findall(r"\d[\d.]*\d|\d", constraint.requirement.removeprefix(constraint.name))
    return constraint.name == name_in(requirement) and any(bound in requirement for bound in bounds)


def _conflicting_lines(
    suspects: Sequence[RequirementLine], is_solvable: Callable[[Sequence[RequirementLine]], bool]
) -> list[RequirementLine]:
    """Return a minimal set of the lines that leaves no solution.

    There must be a solution without any of the suspects, and none with all of them.
    """
    found: list[RequirementLine] = []

    def fails_up_to(last: int) -> bool:
        return not is_solvable([*found, *suspects[: last + 1]])

    while suspects and (not found or is_solvable(found)):
        last = bisect_left(range(len(suspects) - 1), True, key=fails_up_to)
        found.insert(0, suspects[last])
        suspects = suspects[:last]
    return found


def read_lock(folder: Path) -> list[LockedPackage]:
    packages = []
    for entry in tomllib.loads((folder / LOCK).read_text(encoding="utf-8")).get("packages", []):
        name, version, files = entry["name"], entry.get("version", ""), []
        # An "archive" is a file that a requirement gave the address of.
        for file in (*entry.get("wheels", ()), *(entry[kind] for kind in ("archive", "sdist") if kind in entry)):
            url = Path(os.path.normpath(folder / file["path"])).as_uri() if "path" in file else file.get("url", "")
            url = without_credentials(url)
            filename = os.path.basename(unquote(urlsplit(url).path))
            files.append(Wheel(name, version, url, filename, file.get("hashes", {}).get("sha256"), file.get("size")))
        packages.append(LockedPackage(name, version, tuple(files)))
    return packages


def _python_for(target: Target) -> tuple[str | None, list[str]]:
    """Return an interpreter for uv to start, and the options that make it resolve for the target."""
    if target.system == "windows":
        platform = "pc-windows-msvc"
    else:
        glibc = release(target.glibc)[1] if target.glibc else 28
        platform = f"manylinux_2_{max((minor for minor in _MANYLINUX if minor <= glibc), default=17)}"
    # uv wants some Python at hand, though it takes nothing from it. Given none, it looks for one.
    python = None if getattr(sys, "frozen", False) else sys.executable
    return python, [f"--python-version={target.python_version}", f"--python-platform={target.processor}-{platform}"]


def _fitting_releases(name: str, version: str | None) -> Text | str:
    return msg("the releases of {name} that fit, such as {version}", name=name, version=version) if version else name
