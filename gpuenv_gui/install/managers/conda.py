"""Leaves conda's packages to conda, and says exactly what to ask of it."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers.base import Manager, suggest_new_environment
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import Plan, Proposal
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.requirements import is_met
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.text import Text, msg, nmsg

_PROGRAMS = ("conda", "mamba", "micromamba")


class Conda(Manager):
    def owns(self, environment: Environment) -> bool:
        has_records = os.path.isdir(os.path.join(environment.prefix, "conda-meta"))
        return has_records or any(package.from_conda for package in environment.distributions)

    def check_plan(self, host: Host, plan: Plan, proposal: Proposal, instead: Sequence[NewEnvironment]) -> None:
        environment = plan.environment
        asked = {canonicalize_name(line.name): line.specifier for line in map(Requirement, proposal.requirements)}
        unmet = [name for name in asked if not is_met(Requirement(f"{name}{asked[name]}"), environment)]
        named = {*proposal.reinstall, *unmet, *set(proposal.retired).difference(proposal.loosened)}
        owned = self._owned_packages(environment, plan.changed_packages or named)
        if not owned:
            return
        frameworks = {name for found in environment.frameworks for name in (found.distribution, *found.overwritten)}
        if proposal.notes and (replaced := [package for package in owned if package.name in frameworks]):
            # It is to become another build, and which of conda's would fit is not in our tables.
            raise suggest_new_environment(_belongs_to_conda(replaced), instead)
        wanted = {wheel.name: SpecifierSet(f"=={wheel.version}") for wheel in plan.installed_wheels}
        # A range is the better request: conda may lack the very release that PyPI has.
        wanted |= {name: asked[name] for name in asked if name in unmet or name not in wanted}
        raise _refusal(_belongs_to_conda(owned), _commands_for(host, environment, owned, wanted), instead)

    def owned_files(self, environment: Environment) -> dict[Path, str]:
        real_folder = cache(os.path.realpath)
        files = {}
        for record in children(Path(environment.prefix, "conda-meta")):
            if record.suffix == ".json":
                for listed in _files_in(record):
                    folder, name = os.path.split(os.path.join(environment.prefix, listed))
                    files[Path(real_folder(folder), name)] = record.stem
        return files

    def check_files(self, host: Host, environment: Environment, files: Mapping[Path, str]) -> None:
        path = min(files)
        cause = msg("{path} belongs to the conda package {package}", path=path, package=files[path])
        raise _refusal(cause, [_command(host, environment, ["remove"], sorted(set(map(_name, files.values()))))])

    def _owned_packages(self, environment: Environment, names: Collection[str]) -> dict[Distribution, str | None]:
        """Return those that conda installed, each with its record if that can be found: torch is pytorch there."""
        found = map(environment.distribution, sorted(names))
        installed = [package for package in found if package and package.site == environment.site]
        if not installed:
            return {}
        site, records = Path(environment.site), {}
        for path, record in self.owned_files(environment).items():
            if ("-info" in path.name or "-info" in path.parent.name) and site in (path.parent, path.parent.parent):
                records[path.relative_to(site).parts[0]] = record
        owned = (package for package in installed if package.from_conda or package.info in records)
        return {package: records.get(package.info) for package in owned}


def _files_in(record: Path) -> list[str]:
    try:
        return [str(name) for name in json.loads(read_text(record) or "").get("files", ())]
    except (ValueError, AttributeError, TypeError):
        raise Failure(msg("conda's record {path} can't be read, so nothing was changed.", path=record)) from None


def _commands_for(
    host: Host, environment: Environment, owned: Mapping[Distribution, str | None], wanted: Mapping[str, SpecifierSet]
) -> list[str]:
    """Return the commands that give these packages the `wanted` versions, and remove those that have none."""
    asked: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for package, record in owned.items():
        name = _name(record) if record else package.name
        if package.name not in wanted:
            asked["remove",].append(name)
        elif is_met(Requirement(f"{package.name}{wanted[package.name]}"), environment):
            exact = "=".join(record.rsplit("-", 2)) if record else f"{name}=={package.version}"
            asked["install", "--force-reinstall"].append(exact)
        else:
            # To conda, 2.5.1+cu124 is 2.5.1.
            asked["install",].append(name + re.sub(r"\+[\w.]+", "", str(wanted[package.name])))
    return [_command(host, environment, verb, packages) for verb, packages in asked.items()]


def _belongs_to_conda(packages: Collection[Distribution]) -> Text:
    names = ", ".join(package.name for package in packages)
    return nmsg("{package} belongs to conda", "{package} belong to conda", len(packages), package=names)


def _refusal(cause: Text, commands: list[str], instead: Sequence[NewEnvironment] = ()) -> RepairBlocked:
    quoted = ", ".join(f"“{command}”" for command in commands)
    text = msg("{cause}, so nothing was changed: run {commands} and then repair again.", cause=cause, commands=quoted)
    return RepairBlocked(text, commands, instead)


def _name(record: str) -> str:
    """Return the package's name from that of its record, which is name-version-build."""
    return record.rsplit("-", 2)[0]


def _command(host: Host, environment: Environment, verb: Iterable[str], packages: Iterable[str]) -> str:
    words = [_program(host, environment), *verb, "--prefix", environment.prefix, *packages]
    return command_line(words, environment.on_windows)


def _program(host: Host, environment: Environment) -> str:
    """Return the program that last changed this environment, which may not be on PATH."""
    history = read_text(os.path.join(environment.prefix, "conda-meta", "history")) or ""
    for program in reversed(re.findall(r"^# cmd: (.+?) (?:env |create|install|update|remove)", history, re.MULTILINE)):
        name = Path(program).stem.removesuffix("-script")
        if name in _PROGRAMS:
            return program if os.path.isabs(program) and host.which(program) and not host.which(name) else name
    return next(filter(host.which, _PROGRAMS), "conda")
