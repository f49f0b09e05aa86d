"""Leaves conda's packages to conda, and says exactly what to ask of it."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.least_change import Request, conda_spec
from gpuenv_gui.install.conda.program import as_typed, find_program, last_used
from gpuenv_gui.install.conda.records import META, Records, name_in
from gpuenv_gui.install.managers.base import Manager, suggest_new_environment
from gpuenv_gui.model.offers import NewEnvironment, RepairBlocked
from gpuenv_gui.model.plan import Plan, Proposal
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.requirements import is_met
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg


class BelongsToConda(RepairBlocked):
    """The repair needs `request` of conda, for the sake of `frameworks`. `fix` answers this with a clone."""

    request = Request()
    frameworks: tuple[str, ...] = ()
    is_partial = False  # it needs wheels too


class Conda(Manager):
    def owns(self, environment: Environment) -> bool:
        has_records = os.path.isdir(os.path.join(environment.prefix, META))
        return has_records or any(package.from_conda for package in environment.distributions)

    def check_plan(self, host: Host, plan: Plan, proposal: Proposal, instead: Sequence[NewEnvironment]) -> None:
        environment = plan.environment
        asked = {canonicalize_name(line.name): line.specifier for line in map(Requirement, proposal.requirements)}
        unmet = [name for name in asked if not is_met(Requirement(f"{name}{asked[name]}"), environment)]
        named = {*proposal.reinstall, *unmet, *set(proposal.retired).difference(proposal.loosened)}
        records = Records(environment)
        owned = _owned_packages(records, plan.changed_packages or named)
        if not owned:
            return
        cause = nmsg("{package} belongs to conda", "{package} belong to conda", len(owned), package=", ".join(owned))
        frameworks = {name for found in environment.frameworks for name in (found.distribution, *found.overwritten)}
        if proposal.notes and frameworks & owned.keys():
            # It is to become another build, and only conda can tell which of its own would fit.
            raise suggest_new_environment(cause, instead)
        wanted = {wheel.name: SpecifierSet(f"=={wheel.version}") for wheel in plan.installed_wheels}
        # A range is the better request: conda may lack the very release that PyPI has.
        wanted |= {name: asked[name] for name in asked if name in unmet or name not in wanted}
        request = _request_for(records, owned, wanted)
        commands = _commands_for(host, records, request)
        refusal = BelongsToConda(_advice(cause, commands), commands, instead)
        refusal.request, refusal.frameworks = request, proposal.frameworks
        refusal.is_partial = bool((plan.changed_packages or named) - owned.keys())
        raise refusal

    def owned_files(self, environment: Environment) -> dict[Path, str]:
        real_folder, records = cache(os.path.realpath), Records(environment)
        files = {}
        for package, listed in records.files.items():
            for file in listed:
                folder, name = os.path.split(os.path.join(environment.prefix, file))
                files[Path(real_folder(folder), name)] = records.paths[package].stem
        return files

    def check_files(self, host: Host, environment: Environment, files: Mapping[Path, str]) -> None:
        path = min(files)
        cause = msg("{path} belongs to the conda package {package}", path=path, package=files[path])
        names = sorted({record.rsplit("-", 2)[0] for record in files.values()})
        commands = _commands_for(host, Records(environment), Request(dropped=tuple(names)))
        raise RepairBlocked(_advice(cause, commands), commands)


def _owned_packages(records: Records, names: Collection[str]) -> dict[str, str]:
    """Return those of these distributions that conda installed, each with conda's name for it."""
    environment = records.environment
    installed = filter(None, map(environment.distribution, sorted(names)))
    return {
        package.name: records.distributions.get(package.name, package.name)
        for package in installed
        if package.site == environment.site and (package.from_conda or package.name in records.distributions)
    }


def _request_for(records: Records, owned: Mapping[str, str], wanted: Mapping[str, SpecifierSet]) -> Request:
    """Return the request that gives these packages the `wanted` versions, and removes those that have none."""
    request = Request()
    for distribution, name in owned.items():
        if distribution not in wanted:
            request = request.joined(Request(dropped=(name,)))
        elif is_met(Requirement(f"{distribution}{wanted[distribution]}"), records.environment):
            exact = records.packages[name].spec if name in records.packages else conda_spec(name, wanted[distribution])
            request = request.joined(Request((exact,), (name,)))
        else:
            request = request.joined(Request((conda_spec(name, wanted[distribution]),)))
    return request


def _commands_for(host: Host, records: Records, request: Request) -> list[str]:
    found = find_program(host, records.prefix, records.history)
    program = as_typed(host, found) if found else last_used(records.history)
    asked: dict[tuple[str, ...], Iterable[str]] = {
        ("remove",): sorted(set(request.dropped) - set(map(name_in, request.specs))),
        ("install", "--force-reinstall"): [spec for spec in request.specs if name_in(spec) in request.dropped],
        ("install",): [spec for spec in request.specs if name_in(spec) not in request.dropped],
    }
    lines = ([program, *verb, "--prefix", str(records.prefix), *words] for verb, words in asked.items() if words)
    return [command_line(line, records.environment.on_windows) for line in lines]


def _advice(cause: Text, commands: list[str]) -> Text:
    quoted = ", ".join(f"“{command}”" for command in commands)
    return msg("{cause}, so nothing was changed: run {commands} and then repair again.", cause=cause, commands=quoted)
