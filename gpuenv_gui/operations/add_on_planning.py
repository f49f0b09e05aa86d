"""Plans how a set-up gets each package of which the index has no wheel, and checks what building it would take."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.capacity import free_memory, processors
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.prebuilt import PrebuiltFinder
from gpuenv_gui.install.setup.source_archives import read_folder, read_source
from gpuenv_gui.knowledge.publishers import publishers_of
from gpuenv_gui.model.add_ons import AddOn, AddOnPlan, SourceFacts
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.errors import Cancelled, Failure
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.prebuilt import Prebuilt, WheelNeeds
from gpuenv_gui.model.requirement_lines import applying
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.model.toolkit import ToolkitPlan
from gpuenv_gui.model.versions import short
from gpuenv_gui.operations import toolkit as toolkits
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.packages.fit import fitting_builds
from gpuenv_gui.plan.add_ons import jobs_for, step_for, unfit_gpu, warning_for
from gpuenv_gui.plan.described import markers_of, target_on
from gpuenv_gui.plan.setup.goal import name_of
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.probe.python_files import missing_python_files
from gpuenv_gui.probe.terminal import with_terminal_variables

_MOST_RELEASES = 10


def with_add_ons(host: Host, machine: Machine, plan: EnvironmentPlan, *, may_ask: bool = True) -> EnvironmentPlan:
    """Fill in the plan's `add_ons`. Unless it `may_ask` for consent to a licence, it installs no toolkit."""
    editable = plan.goal.project.editable if plan.goal.project else ()
    if not (plan.resolved and (plan.from_source or editable)):
        return plan
    planner = _Planner(with_terminal_variables(host), machine, plan)
    add_ons = [*map(planner.add_on, plan.from_source), *map(_editable, editable)]
    add_ons = [planner.with_compiler_checked(add_on) for add_on in add_ons]
    toolkit = None
    if compiling := [add_on for add_on in add_ons if add_on.facts.needs_toolkit and not add_on.obstacle]:
        try:
            toolkit = planner.toolkit(compiling, may_install=may_ask)
        except Cancelled:
            raise
        except Failure as failure:
            cause = msg("It needs a CUDA toolkit that works here. {cause}", cause=failure.text)
            add_ons = [replace(add_on, obstacle=cause) if add_on in compiling else add_on for add_on in add_ons]
    steps, warnings, notes, licence = [], [*planner.warnings], [], None
    if toolkit and toolkit.changes_something:
        view = toolkits.view_of(toolkit)
        steps, notes, licence = [*view.sections[0].steps], [*view.notes], view.licence
        warnings += view.warnings
    for add_on in add_ons:
        steps += step_for(add_on)
        warnings += warning_for(add_on, jobs_for(add_on.name, free_memory(host), processors()))
    found = AddOnPlan(
        tuple(add_ons), toolkit, tuple(steps), tuple(warnings), tuple(notes), tuple(planner.offers), licence
    )
    return replace(plan, add_ons=found)


def _editable(folder: str) -> AddOn:
    return AddOn(re.sub(r"[^\w.-]", "-", Path(folder).name), folder=folder, facts=read_folder(folder))


class _Planner:
    def __init__(self, host: Host, machine: Machine, plan: EnvironmentPlan) -> None:
        self._host, self._machine, self._plan = host, machine, plan
        self._sources = sources_for(host, "", plan.packages.options)
        self._finder = PrebuiltFinder(host, self._sources, plan.packages.options.third_parties)
        self._builds = sorted(plan.stack.builds, key=lambda build: build.framework != EXTENDED_FRAMEWORK)
        self._target = target_on(machine, plan.stack.python_version)
        self.warnings: list[Text] = []
        self.offers: list[ThirdPartyOffer] = []

    def add_on(self, name: str) -> AddOn:
        archive = next((file for file in self._plan.archives if file.name == name), None)
        lines = [line for line in map(Requirement, self._plan.goal.others) if name_of(line) == name]
        add_on = AddOn(name, tuple(sorted({extra for line in lines for extra in line.extras})))
        if archive and (too_old := unfit_gpu(name, archive.version, self._machine)):
            return replace(add_on, obstacle=too_old)
        # A hash, an address or an index of its own says which file the user wants.
        own_indexes = dict(self._plan.goal.project.package_indexes) if self._plan.goal.project else {}
        is_chosen = (archive and archive.hashed_by) or any(line.url for line in lines) or name in own_indexes
        if publishers_of(name) and not is_chosen and (found := self._prebuilt(name, archive, lines)):
            return replace(add_on, prebuilt=found)
        if archive is None:
            cause = msg("The index has no source code of it, and no ready-made wheel fits this computer.")
            return replace(add_on, obstacle=cause)
        return replace(add_on, archive=archive, facts=read_source(self._host, archive, self._sources))

    def _prebuilt(self, name: str, archive: Wheel | None, lines: list[Requirement]) -> Prebuilt | None:
        """Look for the release that was chosen, and then for an earlier one: wheels often come later than source."""
        constraints = applying(self._plan.goal.constraints, markers_of(self._target))
        limits = SpecifierSet()
        for line in (*lines, *(Requirement(line.requirement) for line in constraints if line.name == name)):
            limits &= line.specifier
        build = next(iter(self._builds), None)
        if archive and (exact := self._finder.find(f"{name}=={archive.version}", self._needs(build)).found):
            return exact
        search = self._finder.find(f"{name}{limits}", self._needs(build))
        if not search.found:
            self.offers += search.offers
            self.warnings += search.notes
            self.warnings += self._other_release(name, limits, build) if build else ()
        return search.found

    def _needs(self, build: Build | None) -> WheelNeeds:
        framework = build.version if build and build.framework == EXTENDED_FRAMEWORK else None
        return WheelNeeds(self._machine, self._target, framework, build.cuda if build else None)

    def _other_release(self, name: str, limits: SpecifierSet, chosen: Build) -> Iterator[Text]:
        """Name the framework's newest release that would spare the build. Whether it suits is for the user to say."""
        if chosen.framework != EXTENDED_FRAMEWORK or not any(publisher.tied_by for publisher in publishers_of(name)):
            return
        series: dict[str, Build] = {}
        for build in fitting_builds(self._machine, self._target.python_version, chosen.framework):
            series.setdefault(short(build.version), build)
        for build in list(series.values())[:_MOST_RELEASES]:
            if found := self._finder.find(f"{name}{limits}", self._needs(build)).found:
                yield msg(
                    "For {build}, {publisher} has a ready-made {name}. If your program can use that release, ask for "
                    "{requirement} as well, and nothing needs compiling.",
                    build=build.title,
                    publisher=found.publisher,
                    name=name,
                    requirement=f"{build.package}=={build.version}+{build.variant}",
                )
                return

    def with_compiler_checked(self, add_on: AddOn) -> AddOn:
        fault = next(self._compiler_faults(add_on.facts), None) if add_on.facts.compiles else None
        return replace(add_on, obstacle=fault) if fault else add_on

    def _compiler_faults(self, facts: SourceFacts) -> Iterator[Text]:
        host, compiler, base = self._host, self._machine.compiler, self._plan.stack.base
        if host.system == "windows" and not (compiler and compiler.path):
            yield msg(
                "It needs a C++ compiler, and none was found. Install Microsoft's Build Tools for Visual Studio, with "
                "“Desktop development with C++”."
            )
        named = host.environ.get("CXX", "").split()[:1]
        usual = ("c++", "g++") if facts.needs_framework or facts.needs_toolkit else ("c++", "g++", "cc", "gcc")
        if host.system != "windows" and not any(map(host.which, named or usual)):
            yield msg(
                "It needs a C++ compiler, and none was found. Install gcc and g++ from your distribution's packages."
            )
        if base:  # conda-forge's Python has its headers
            markers = {"base_executable": os.path.realpath(base.path), "python_version": short(base.version)}
            if missing := missing_python_files(host, Environment(base.path, markers=markers)):
                yield msg(
                    "It needs Python's headers, and {path} does not exist. Install the development package of Python "
                    "{version}.",
                    path=next(iter(missing.values())),
                    version=short(base.version),
                )

    def toolkit(self, compiling: list[AddOn], *, may_install: bool) -> ToolkitPlan:
        frameworks = tuple(
            Framework(build.framework, build.version, build.package, "", True, build.cuda) for build in self._builds
        )
        future = replace(self._plan.packages.environment, frameworks=frameworks)
        options = self._plan.packages.options
        checks_compiler = any(add_on.facts.compiles for add_on in compiling)
        return toolkits.plan_for_builds(
            self._host, self._machine, future, options, may_install=may_install, checks_compiler=checks_compiler
        )
