"""Leaves conda's packages to conda, and says exactly what to ask of it."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.install.guards import use_another_environment
from gpuenv_gui.install.ownership import Ownership
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import Plan, Proposal
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.requirements import is_met
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.text import Text, msg, nmsg

_PROGRAMS = ("conda", "mamba", "micromamba")


def require_not_condas(host: Host, plan: Plan, proposal: Proposal, instead: Sequence[NewEnvironment] = ()) -> None:
    """Before the plan is resolved this knows what the proposal names, and afterwards all that would change."""
    environment = plan.environment
    asked = {canonicalize_name(each.name): each.specifier for each in map(Requirement, proposal.requirements)}
    unmet = [name for name in asked if not is_met(Requirement(f"{name}{asked[name]}"), environment)]
    named = {*proposal.reinstall, *unmet, *set(proposal.retired).difference(proposal.loosened)}
    owned = _condas_packages(environment, plan.changed_packages or named)
    if not owned:
        return
    frameworks = {name for each in environment.frameworks for name in (each.distribution, *each.overwritten)}
    if proposal.notes and (framework := [each for each in owned if each.name in frameworks]):
        # It is to become another build, and which of conda's would fit is not in our tables.
        raise use_another_environment(_belongs_to_conda(framework), instead)
    wanted = {wheel.name: SpecifierSet(f"=={wheel.version}") for wheel in plan.wheels}
    # A range is the better request: conda may lack the very release that PyPI has.
    wanted |= {name: asked[name] for name in asked if name in unmet or name not in wanted}
    commands = _commands_for(host, environment, owned, wanted)
    raise RepairBlocked(_advice(_belongs_to_conda(owned), commands), commands, instead)


def _condas_packages(environment: Environment, names: Collection[str]) -> dict[Distribution, str | None]:
    """Those among these that conda installed, each with its record if that can be found: torch is pytorch there."""
    installed = [
        each for each in map(environment.distribution, sorted(names)) if each and each.site == environment.site
    ]
    records: dict[str, str] = {}
    if installed and os.path.isdir(os.path.join(environment.prefix, "conda-meta")):
        site = Path(environment.site)
        for path, record in Ownership(environment).conda.items():
            if ("-info" in path.name or "-info" in path.parent.name) and site in (path.parent, path.parent.parent):
                records[path.relative_to(site).parts[0]] = record
    return {each: records.get(each.info) for each in installed if each.from_conda or each.info in records}


def _commands_for(
    host: Host, environment: Environment, owned: Mapping[Distribution, str | None], wanted: Mapping[str, SpecifierSet]
) -> list[str]:
    """A package that is not `wanted` has to go."""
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


def refusal_of_files(host: Host, environment: Environment, owners: dict[Path, str]) -> RepairBlocked:
    path = min(owners)
    cause = msg("{path} belongs to the conda package {package}", path=path, package=owners[path])
    command = _command(host, environment, ["remove"], sorted({_name(record) for record in owners.values()}))
    return RepairBlocked(_advice(cause, [command]), [command])


def _belongs_to_conda(packages: Collection[Distribution]) -> Text:
    names = ", ".join(package.name for package in packages)
    return nmsg("{package} belongs to conda", "{package} belong to conda", len(packages), package=names)


def _advice(cause: Text, commands: list[str]) -> Text:
    return msg(
        "{cause}, so nothing was changed: run {commands} and then repair again.",
        cause=cause,
        commands=", ".join(f"“{command}”" for command in commands),
    )


def _name(record: str) -> str:
    """A record is called name-version-build."""
    return record.rsplit("-", 2)[0]


def _command(host: Host, environment: Environment, verb: Iterable[str], packages: Iterable[str]) -> str:
    words = [_program(host, environment), *verb, "--prefix", environment.prefix, *packages]
    return command_line(words, environment.on_windows)


def _program(host: Host, environment: Environment) -> str:
    """The one that last changed this environment, which may not be on PATH."""
    history = read_text(os.path.join(environment.prefix, "conda-meta", "history")) or ""
    for program in reversed(re.findall(r"^# cmd: (.+?) (?:env |create|install|update|remove)", history, re.MULTILINE)):
        name = Path(program).stem.removesuffix("-script")
        if name in _PROGRAMS:
            return program if os.path.isabs(program) and host.which(program) and not host.which(name) else name
    return next(filter(host.which, _PROGRAMS), "conda")
