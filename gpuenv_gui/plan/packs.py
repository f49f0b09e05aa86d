"""What an offline pack must hold, for a repair or for a new environment."""

import re
from pathlib import PureWindowsPath
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import parse_wheel_filename

from gpuenv_gui.model.build import Build
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.machine import ApiStatus, Driver, Gpu, Machine
from gpuenv_gui.model.pack import PackRequest
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.fit import driver_cuda
from gpuenv_gui.packages.recipes import Recipe, only_variant, recipe_for
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.proposal import propose_within
from gpuenv_gui.plan.recommendation import Recommendation
from gpuenv_gui.plan.setup.goal import goal_for
from gpuenv_gui.plan.setup.stacks import builds_for


def for_repair(diagnosis: Diagnosis, environment: Environment, constraints: Constraints) -> PackRequest:
    machine = diagnosis.snapshot.machine
    proposal = propose_within(machine, environment, diagnosis.findings, constraints)
    if not proposal.needs_wheels and proposal.obstacles:
        raise Failure(msg("A repair can't fix this, so no pack is needed: {why}.", why=proposal.obstacles[0].title))
    if not proposal.needs_wheels:
        raise Failure(msg("{path} lacks no package that a repair would download.", path=environment.prefix))
    return PackRequest(
        ", ".join(user.title for user in environment.gpu_users if user.name in proposal.frameworks),
        _target(machine, environment.python_version or ""),
        replace(proposal, hooks=(), removed_hooks=(), obstacles=(), notes=(), user_constraints=_portable(constraints)),
        tuple(
            Distribution(distribution.name, distribution.version, "", "", distribution.requires)
            for distribution in environment.distributions
        ),
    )


def for_setup(chosen: Recommendation, constraints: Constraints) -> PackRequest:
    build, recipe = chosen.build, chosen.recipe
    if not (build and recipe and chosen.python_version):
        lead = msg("No build of {wanted} fits that computer.", wanted=chosen.wanted.title)
        first = without_notes(chosen.findings)[:1]
        raise Failure(paragraph([lead, *(msg("{title}. {advice}", title=e.title, advice=e.advice) for e in first)]))
    if constraints.lines:
        (need,) = goal_for(chosen.wanted, constraints).needs
        build = next(iter(builds_for(chosen.machine, need, chosen.python_version)), build)
        recipe = recipe_for(build, chosen.machine, chosen.python_version, need.companions)
    require_only_wheels(build, recipe)
    proposal = Proposal(
        tuple(only_variant(line, build) for line in recipe.requirements),
        index_urls=(recipe.index_url,) if recipe.index_url else (),
        find_links=(recipe.find_links,) if recipe.find_links else (),
        user_constraints=_portable(constraints),
    )
    target = _target(chosen.machine, chosen.python_version)
    return PackRequest(build.title, target, proposal, setup=f"{build.framework}=={build.version}")


def require_only_wheels(build: Build, recipe: Recipe) -> None:
    if recipe.conda or recipe.needs_toolkit:
        text = msg("A pack holds only wheels, and there are none of the CUDA that {build} needs.", build=build.title)
        raise Failure(text)


def for_package(package: Project, machine: Machine, python: str | None, constraints: Constraints) -> PackRequest:
    """Return a request that is solved where the pack is filled. Without a Python, the best is chosen there too."""
    gpus = tuple(Gpu(gpu.name, "described", gpu.capability) for gpu in machine.usable_gpus if gpu.capability)
    if not gpus:
        raise Failure(msg("No build of {wanted} fits that computer.", wanted=package.requirements[0]))
    driver = Driver(machine.driver.version, driver_cuda(machine), "described", cuda_api=ApiStatus("ok"))
    described = Machine(
        machine.os, gpus, driver if machine.driver.works else Driver(), processor=machine.processor, glibc=machine.glibc
    )
    [line] = package.requirements
    proposal = Proposal((line,), user_constraints=_portable(constraints))
    return PackRequest(line, _target(machine, python or ""), proposal, setup=line, machine=described)


def environment_for(request: PackRequest | None, diagnosis: Diagnosis, preferred: str | None) -> Environment | None:
    """Return the environment that a repair's pack was made for. A request holds no path, so its packages tell."""
    environments = sorted(diagnosis.snapshot.environments, key=lambda environment: environment.python != preferred)
    if request is None:
        return next((environment for environment in environments if environment.python == preferred), None)
    then = {(package.name, package.version) for package in request.installed}

    def could_be(environment: Environment) -> bool:
        unchanged = {one.name for one in environment.distributions if (one.name, one.version) in then}
        has_gpu_user = any(user.distribution in unchanged for user in environment.gpu_users)
        return has_gpu_user and short(environment.python_version or "") == short(request.target.python_version)

    def differences(environment: Environment) -> int:
        return len(then ^ {(one.name, one.version) for one in environment.distributions})

    return min(filter(could_be, environments), key=differences, default=None)


def is_safe_request(request: PackRequest) -> bool:
    """Tell whether the request is safe: it comes from another computer, and must name no server or program."""
    proposal, target = request.proposal, request.target
    lines = (*proposal.requirements, *proposal.constraints, *proposal.provided, *filter(None, [request.setup]))
    lines += (*proposal.preferred, *proposal.overrides)
    lines += tuple(private.requirement for private in proposal.private)
    platforms = (
        platform
        for framework in FRAMEWORK_TITLES
        for build in builds_of(framework)
        for platform in (build.linux, build.windows, build.aarch64)
        if platform
    )
    is_open = request.machine is not None and not target.python_version
    makers = {url for platform in platforms for url in (platform.index_url, platform.find_links)}
    return bool(
        proposal.needs_wheels
        and all(map(_is_plain, lines))
        and all(map(_is_plain_line, (*proposal.user_constraints, *proposal.hashed)))
        and makers.issuperset((*proposal.index_urls, *proposal.find_links))
        and (re.fullmatch(r"3\.\d+(\.\d+)?", target.python_version, re.ASCII) or is_open)
        and target.processor in ("x86_64", "aarch64")
    )


def environment_of(request: PackRequest) -> Environment:
    """Return as much of the request's environment as the resolver reads."""
    target = request.target
    markers = markers_of(target)
    return Environment("", python_version=target.python_version, markers=markers, distributions=request.installed)


def _target(machine: Machine, python_version: str) -> Target:
    number = re.match(r"[\d.]*\d", python_version)  # without "rc1"
    return target_on(machine, number[0] if number else python_version)


def _portable(constraints: Constraints) -> tuple[RequirementLine, ...]:
    """Take paths and addresses out of the constraints, so that they can travel in a request."""
    lines = []
    for line in constraints.lines:
        requirement = line.requirement
        if url := Requirement(requirement).url:
            requirement = f"{line.name}=={parse_wheel_filename(unquote(urlsplit(url).path).rpartition('/')[2])[1]}"
        lines.append(replace(line, requirement=requirement, shown=requirement, file=PureWindowsPath(line.file).name))
    return tuple(lines)


def _is_plain_line(line: RequirementLine) -> bool:
    known_hashes = all(re.match(r"(md5|sha(1|224|256|384|512)):", given) for given in line.hashes)
    return known_hashes and _is_plain(line.requirement) and (not line.marker or _is_plain(f"any ; {line.marker}"))


def _is_plain(line: str) -> bool:
    try:
        parsed = Requirement(line)
    except InvalidRequirement:
        return False
    return line.isprintable() and not parsed.url and not parsed.name.endswith((".whl", ".zip", ".gz"))
