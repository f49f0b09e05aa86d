"""Solves for a package that is no framework, for a computer that need not be this one."""

from collections.abc import Iterator

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.prebuilt import PrebuiltFinder
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.install.setup.resolving import Resolver
from gpuenv_gui.install.setup.source_archives import read_source
from gpuenv_gui.model.add_ons import AddOn, AddOnPlan
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions, Proposal, Wheel
from gpuenv_gui.model.prebuilt import WheelNeeds
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.plan.described import target_on
from gpuenv_gui.plan.setup.goal import framework_of, goal_of, name_of
from gpuenv_gui.plan.setup.own_cuda import libraries_for
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions


def solve(
    host: Host,
    package: Project,
    conditions: SetupConditions,
    constraints: Constraints,
    options: IndexOptions,
    *,
    scanned: bool = False,
) -> list[EnvironmentPlan]:
    """Return what `setup` would install there. No compiler is looked for, and the plans have no folders."""
    goal = goal_of(package, conditions.machine, constraints)
    with file_errors():
        plans = Resolver(host, replace(conditions, is_planned_only=True), options, scanned=scanned).plans(goal)
        plans = [_with_prebuilt(host, conditions.machine, plan) for plan in plans]
        require_package_found(plans[0])
        return [with_add_on_libraries(host, conditions.machine, plan) for plan in plans]


def require_package_found(plan: EnvironmentPlan) -> None:
    """Raise if the one package that the user named would be left out, and no third party offers it either."""
    for add_on in plan.add_ons.add_ons:
        if add_on.name == plan.goal.package and not (add_on.prebuilt or add_on.archive or plan.add_ons.offers):
            lead = msg("{wanted} can't be set up as things are. Nothing was changed.", wanted=plan.goal.title)
            lacking = msg("The index has no source code of it, and no ready-made wheel fits this computer.")
            raise Failure(paragraph([lead, add_on.obstacle or lacking]))


def with_add_on_libraries(host: Host, machine: Machine, plan: EnvironmentPlan) -> EnvironmentPlan:
    """Add NVIDIA's wheels for prebuilt add-ons, whose CUDA is known only once their wheel has been found."""
    built_for = {one.name: major(one.prebuilt.cuda) for one in plan.add_ons.add_ons if one.prebuilt}
    libraries = libraries_for(machine, plan.versions, plan.stack.builds, built_for)
    if not libraries.users:
        return plan
    proposal = Proposal(libraries.shared, provided=tuple(plan.versions), private=libraries.private)
    wheels = _wheels(host, machine, plan, proposal)
    return replace(
        plan,
        packages=replace(plan.packages, wheels=(*plan.packages.wheels, *(one for one in wheels if not one.private_to))),
        private_wheels=(*plan.private_wheels, *(one for one in wheels if one.private_to)),
        library_users=(*plan.library_users, *libraries.users),
    )


def files_to_pack(host: Host, machine: Machine, plan: EnvironmentPlan) -> Iterator[Wheel]:
    """Yield all that the set-up downloads, with the tools that its source packages are built with."""
    yield from (*plan.all_wheels, *plan.add_ons.archives)
    for add_on in plan.add_ons.add_ons:
        tools = (line for line in add_on.facts.build_requires if not framework_of(name_of(Requirement(line))))
        if proposal := tuple(tools):
            yield from _wheels(host, machine, plan, Proposal(proposal))


def _wheels(host: Host, machine: Machine, plan: EnvironmentPlan, proposal: Proposal) -> tuple[Wheel, ...]:
    target = target_on(machine, f"{plan.stack.python_version}.99")
    proposal = replace(proposal, user_constraints=plan.goal.constraints)
    return resolve(host, Environment(""), proposal, sources_for(host, "", plan.packages.options), target).wheels


def _with_prebuilt(host: Host, machine: Machine, plan: EnvironmentPlan) -> EnvironmentPlan:
    """Take the makers' wheel of each source package that has one, and else its archive."""
    options = plan.packages.options
    sources = sources_for(host, "", options)
    finder = PrebuiltFinder(host, sources, options.third_parties)
    build = min(plan.stack.builds, key=lambda build: build.framework != EXTENDED_FRAMEWORK, default=None)
    framework = build.version if build and build.framework == EXTENDED_FRAMEWORK else None
    needs = WheelNeeds(machine, target_on(machine, plan.stack.python_version), framework, build.cuda if build else None)
    limits = {name_of(line): str(line.specifier) for line in map(Requirement, plan.goal.others)}
    add_ons = []
    warnings: list[Text] = []
    for name in plan.from_source:
        archive = next((file for file in plan.archives if file.name == name), None)
        search = finder.find(name + limits.get(name, f"<={archive.version}" if archive else ""), needs)
        if search.found or not archive:
            add_ons.append(AddOn(name, prebuilt=search.found))
        else:
            add_ons.append(AddOn(name, archive=archive, facts=read_source(host, archive, sources)))
        warnings += () if search.found else search.notes
    return replace(plan, add_ons=AddOnPlan(tuple(add_ons), warnings=tuple(warnings)))
