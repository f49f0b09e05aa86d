"""One resolution by uv, from the user's sources and if need be a maker's, within the user's constraints."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli
from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources, exists, without_credentials
from gpuenv_gui.download.maker_indexes import MakerIndex, makers_of, own_pages
from gpuenv_gui.download.transfer import NotDownloaded
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import culprits
from gpuenv_gui.install.resolver_errors import (
    explained,
    is_network_failure,
    lacking_requirement,
    name_in,
    refused,
    unreachable,
)
from gpuenv_gui.install.resolver_inputs import (
    CONSTRAINTS,
    EXCLUDES,
    INSTALLED,
    LOCK,
    REQUIREMENTS,
    USER_CONSTRAINTS,
    pinned_packages,
)
from gpuenv_gui.install.resolver_python import resolver_python
from gpuenv_gui.install.uv import complaint, run_uv_with
from gpuenv_gui.model.constraints import applying, clashes
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import Failure, Unsatisfiable
from gpuenv_gui.model.plan import Proposal, Wheel
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.requirement_lines import Forbidden, RequirementLine, limit_text
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import release
from gpuenv_gui.plan.described import markers_of

Package = dict[str, Any]  # an entry of pylock.toml
ONLY_WHEELS = ("--only-binary", ":all:")
_MANYLINUX = (17, 28, *range(31, 41))  # the releases of glibc 2 that uv has a name for


def lock(
    host: Host,
    environment: Environment,
    proposal: Proposal,
    sources: Sources,
    target: Target | None,
    folder: Path,
    options: Sequence[str] = ONLY_WHEELS,
) -> list[Package]:
    """Resolve the inputs in `folder`, within the user's constraints."""
    if sources.index_url and not exists(sources.index_url):  # uv would take it for an empty index
        raise unreachable(sources.name, msg("that folder does not exist"), "pypi")
    # A constraint limits what is installed now, and has no say over a package that stays as it is.
    staying = set(pinned_packages(environment, proposal))
    constraints = [
        line for line in lines_for(proposal.user_constraints, environment, target) if line.name not in staying
    ]
    if found := clashes(proposal.requirements, constraints):
        raise Forbidden([line for line, _ in found], [needed for _, needed in found])
    solver = _Solver(host, environment, proposal, sources, target, folder, options)
    outcome = solver.run(constraints)
    if not outcome.ok:
        raise solver.failure(outcome, constraints)
    return packages_in(folder)


def lines_for(
    lines: Sequence[RequirementLine], environment: Environment, target: Target | None
) -> tuple[RequirementLine, ...]:
    return applying(lines, markers_of(target) if target else environment.markers)


class _Solver:
    """Runs uv on one set of inputs, and remembers which sources have turned out to be needed."""

    def __init__(
        self,
        host: Host,
        environment: Environment,
        proposal: Proposal,
        sources: Sources,
        target: Target | None,
        folder: Path,
        options: Sequence[str],
    ) -> None:
        self._host, self._sources, self._folder = host, sources, folder
        self._users_index = sources.name
        self._unopened = makers_of(proposal, sources) if sources.index_url else []
        self._opened: list[MakerIndex] = []
        self._arguments = [*compiling_in(folder), "-c", USER_CONSTRAINTS, *options]
        self._python: str | None
        if target:
            self._arguments += [f"--python-version={target.python_version}", f"--python-platform={_platform(target)}"]
            # uv wants some Python at hand, though it takes nothing from it. Given none, it looks for one.
            self._python = None if getattr(sys, "frozen", False) else sys.executable
        else:
            self._python, for_python = resolver_python(host, environment)
            self._arguments += for_python

    def run(self, constraints: Sequence[RequirementLine]) -> Outcome:
        text = "\n".join(line.requirement for line in constraints)
        (self._folder / USER_CONSTRAINTS).write_text(text, encoding="utf-8")
        outcome = self._compile()
        if not outcome.ok and self._sources.extra_urls and is_network_failure(outcome):
            # pip carries on when an extra index is down.
            self._sources = replace(self._sources, extra_urls=())
            outcome = self._compile()
        if lacking_requirement(outcome) and self._unopened:
            # Only now, so that a mirror which has the build is not passed over.
            while self._unopened:
                self._open(self._unopened.pop(0))
            outcome = self._compile()
        return outcome

    def failure(self, outcome: Outcome, constraints: Sequence[RequirementLine]) -> Failure:
        failure = explained(outcome, *self._index_at_fault(outcome))
        # uv's reasoning names every package that has a part in the conflict.
        named = set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", outcome.stderr))
        suspects = [line for line in constraints if line.name in named]
        if not (suspects and isinstance(failure, Unsatisfiable)):
            return failure
        if failure.without_wheels or not self.run(()).ok:
            lacking = [limit_text(line) for line in suspects if _narrowed(line, lacking_requirement(outcome) or "")]
            return Unsatisfiable(paragraph([failure.text, *lacking]), failure.origin, failure.without_wheels)
        versions = {package["name"]: package.get("version", "") for package in packages_in(self._folder)}
        lines = culprits(suspects, lambda some: self.run(some).ok)
        return Forbidden(lines, [_fitting_releases(line.name, versions.get(line.name)) for line in lines])

    def _compile(self) -> Outcome:
        links = (*self._sources.find_links, *filter(os.path.isdir, [str(self._folder / INSTALLED)]))
        sources = replace(self._sources, find_links=links)
        return run_uv_with(self._host, sources, self._python, self._folder / "cache", self._arguments)

    def _open(self, maker: MakerIndex) -> None:
        try:
            pages = own_pages(self._host, maker, self._sources, self._folder / f"maker-{len(self._opened)}.html")
        except NotDownloaded as failure:
            if failure.status in (401, 403):
                raise refused(maker.name, failure.status, maker.origin) from None
            raise unreachable(maker.name, failure.cause, maker.origin) from None
        self._opened.append(maker)
        self._sources = replace(self._sources, find_links=(*self._sources.find_links, *pages))

    def _index_at_fault(self, outcome: Outcome) -> tuple[str, Origin]:
        """Blame a maker's index if it lacks one of its own packages, or if a request for one of those failed."""
        names = {name_in(lacking_requirement(outcome))}
        if is_network_failure(outcome):
            names = set(re.findall(r"Failed to \w+ `([a-z0-9-]+)[=` ]", outcome.stderr))
        for maker in self._opened:
            if not names.isdisjoint(maker.packages) or maker.name in complaint(outcome):
                return maker.name, maker.origin
        return self._users_index, "pypi"


def _narrowed(constraint: RequirementLine, requirement: str) -> bool:
    """Tell whether one of the constraint's bounds shows in the requirement that uv could not meet."""
    bounds = re.findall(r"\d[\d.]*\d|\d", constraint.requirement.removeprefix(constraint.name))
    return constraint.name == name_in(requirement) and any(bound in requirement for bound in bounds)


def compiling_in(folder: Path) -> list[str]:
    """uv's arguments, for the inputs in that folder."""
    inputs = [REQUIREMENTS, "-c", CONSTRAINTS, "--excludes", EXCLUDES]
    return ["compile", "--directory", str(folder), *inputs, "--format", "pylock.toml", "-o", LOCK, "--no-header"]


def packages_in(folder: Path) -> list[Package]:
    return list(tomli.loads((folder / LOCK).read_text(encoding="utf-8")).get("packages", []))


def files_of(package: Package, folder: Path) -> list[Wheel]:
    """Return the wheels that suit the interpreter, and then any source archive."""
    # An "archive" is a file that a requirement gave the address of.
    entries = [*package.get("wheels", ()), *(package[kind] for kind in ("archive", "sdist") if kind in package)]
    return [_file_of(package, entry, folder) for entry in entries]


def _file_of(package: Package, entry: dict[str, Any], folder: Path) -> Wheel:
    """uv gives a local file's path from `folder`."""
    url = Path(os.path.normpath(folder / entry["path"])).as_uri() if "path" in entry else entry.get("url", "")
    url = without_credentials(url)
    filename = os.path.basename(unquote(urlsplit(url).path))
    sha256 = entry.get("hashes", {}).get("sha256")
    return Wheel(package["name"], package.get("version", ""), url, filename, sha256, entry.get("size"))


def _platform(target: Target) -> str:
    if target.system == "windows":
        return f"{target.processor}-pc-windows-msvc"
    minor = release(target.glibc)[1] if target.glibc else 28
    return f"{target.processor}-manylinux_2_{max((each for each in _MANYLINUX if each <= minor), default=17)}"


def _fitting_releases(name: str, version: str | None) -> Text | str:
    return msg("the releases of {name} that fit, such as {version}", name=name, version=version) if version else name
