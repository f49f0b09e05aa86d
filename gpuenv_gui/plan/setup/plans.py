"""What a set-up will do, and the reasons for it."""

from collections.abc import Iterator

from packaging.requirements import Requirement

from gpuenv_gui.knowledge.mirrors import CONDA_FORGE
from gpuenv_gui.model.add_ons import AddOnPlan
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.hosts import FileSource, host_of, places_of, some_of, source_notes, sources_of
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import limit_text
from gpuenv_gui.model.setup import SetupRequest
from gpuenv_gui.model.text import Text, msg, size_text
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.plan.reasons import caveats, reasons
from gpuenv_gui.plan.setup.goal import Difference, Goal, Need, differences, framework_of, name_of, titles
from gpuenv_gui.plan.setup.own_cuda import cuda_in_name
from gpuenv_gui.plan.setup.releases import of_release
from gpuenv_gui.plan.setup.stacks import Stack, builds_for, limiting_constraints
from gpuenv_gui.plan.wanted import Wanted

COPIES_PREFIX = "gpuenv-copies-"  # of the temporary folder for packages that are copied from another environment


class SetupStep(Record, frozen=True):
    kind: str  # create, conda, install, build, hook or kernel
    title: Text
    wheel: Wheel | None = None


class EnvironmentPlan(Record, frozen=True):
    goal: Goal
    stack: Stack
    packages: Plan  # its environment is the one that is yet to be made
    from_source: tuple[str, ...] = ()  # packages of which there is no wheel
    resolved: bool = True  # false while the computer has no Python at all, without which the index can't be asked
    newest_at_hand: bool = False  # the build was chosen by what the index has and the other packages allow
    passed_over: str | None = None  # a Python that would have been preferred, but for which packages are lacking
    archives: tuple[Wheel, ...] = ()  # the source code of `from_source`
    indexes: tuple[str, ...] = ()  # those that will be asked, while it is not resolved
    private_wheels: tuple[Wheel, ...] = ()  # for one package's hook alone, which gets them after the check
    library_users: tuple[tuple[str, int], ...] = ()  # packages whose metadata omits CUDA's libraries, and their CUDA
    add_ons: AddOnPlan = AddOnPlan()  # how `from_source` and editable projects are had

    @property
    def folder(self) -> str:
        return self.packages.environment.prefix

    @property
    def versions(self) -> dict[str, str]:
        return {file.name: file.version for file in (*self.packages.wheels, *self.archives, *self.add_ons.wheels)}

    @property
    def all_wheels(self) -> tuple[Wheel, ...]:
        return (*self.packages.wheels, *self.add_ons.wheels, *self.private_wheels)

    @property
    def library_wheels(self) -> list[Wheel]:
        """Return NVIDIA's wheels that no framework brings."""
        is_ours = self.library_users and not self.stack.builds
        return [wheel for wheel in self.packages.wheels if is_ours and is_cuda_package(wheel.name)]

    @property
    def warnings(self) -> Iterator[Text]:
        if self.goal.project and self.goal.project.conda and not self.stack.programs:
            yield msg(
                "These are to be had only from conda, and are left out: {packages}. If the project uses them, "
                "install them with conda.",
                packages=", ".join(self.goal.project.conda),
            )
        if changed := [f"{one.name} {one.preferred} → {one.version}" for one in self.differences]:
            yield msg("These can't keep their releases here: {packages}.", packages=", ".join(changed))
        if self.resolved and not (self.stack.builds or any(map(_may_use_gpu, self.versions))):
            text = msg(
                "Nothing in {wanted} is known to use a GPU. Make sure that it is what you meant. If it needs a "
                "framework that it does not bring, list both in a requirements file, and set that up.",
                wanted=self.goal.title,
            )
            yield text

    @property
    def requested(self) -> list[str]:
        """Return the distributions that the user asked for, by name or as a framework."""
        goal = self.goal
        names = [name_of(Requirement(line)) for line in goal.others]
        for build, need in zip(self.stack.builds, goal.needs, strict=True):
            names += [build.package, *(() if goal.project else need.companions)]
        planned = self.versions.keys() - goal.unproven
        return [name for name in dict.fromkeys(names) if name in planned and not is_cuda_package(name)]

    @property
    def differences(self) -> list[Difference]:
        return differences(self.goal, self.versions)

    @property
    def title(self) -> Text:
        builds = [msg("{build} for CUDA {cuda}", build=build.title, cuda=build.cuda) for build in self.stack.builds]
        package, versions = self.goal.package or "", self.versions
        first = [f"{package} {versions[package]}"] if package in versions and not framework_of(package) else []
        named = ", ".join([*first, *map(str, builds)]) or self.goal.title
        return msg("{builds}, with Python {python}", builds=named, python=self.stack.python_version)

    @property
    def steps(self) -> Iterator[SetupStep]:
        stack = self.stack
        if stack.base:
            title = msg("Make a virtual environment from {python}", python=stack.base.path)
        else:
            title = msg("Make an environment with Python {python} from conda-forge", python=stack.python_version)
        yield SetupStep("create", title)
        for spec in stack.conda[1:]:
            yield SetupStep("conda", msg("Add {package} from conda-forge", package=spec.replace("=", " ")))
        for step in self.packages.steps:
            yield SetupStep(step.kind, step.title, step.wheel)
        if not self.resolved:
            yield SetupStep("install", msg("Add {wanted} and what it needs", wanted=self.goal.title))
        for step in self.add_ons.steps:
            yield SetupStep(step.kind, step.title, step.wheel)
        for step in Plan(self.packages.environment, self.private_wheels).steps:
            yield SetupStep(step.kind, step.title, step.wheel)
        for build, recipe in zip(stack.builds, stack.recipes, strict=True):
            if recipe.needs_hook:
                title = msg(
                    "Add a small start-up hook, so that {framework} uses the right CUDA files",
                    framework=FRAMEWORK_TITLES[build.framework],
                )
                yield SetupStep("hook", title)
        for package, _ in self.library_users:
            title = msg("Add a small start-up hook, so that {framework} uses the right CUDA files", framework=package)
            yield SetupStep("hook", title)

    def reasons(self, machine: Machine, *, of_python: bool = True) -> Iterator[Text]:
        """Yield why these builds were chosen, and with `of_python` where the Python comes from."""
        stack = self.stack
        yield from self.goal.project.explanations if self.goal.project else ()
        for package, cuda in self.library_users:
            yield msg("{package} needs libraries of CUDA {cuda}, so they are added.", package=package, cuda=cuda)
        for build, need in zip(stack.builds, self.goal.needs, strict=True):
            limits = limiting_constraints(machine, need, stack.python_version)
            limited = need.specifier or build.judged_as or limits or self.newest_at_hand or len(stack.builds) > 1
            wanted = Wanted(need.framework, build.version if limited else need.version)
            if len(stack.builds) > 1:
                yield msg("{build} shares its CUDA libraries with the other framework here.", build=build.title)
            yield from self._asked(machine, build, need)
            yield from map(limit_text, limits)
            yield from reasons(build, machine, stack.python_version, wanted)
        if self.passed_over:
            yield msg("Not all of the packages are to be had for Python {python}.", python=self.passed_over)
        if not of_python:
            return
        if stack.base:
            yield msg("Python {python} is installed already, and stays as it is.", python=stack.base.version)
        elif stack.has_condas_cuda:
            yield msg("PyPI has no wheels of the CUDA that it needs, so that and Python come from conda-forge.")
        else:
            yield msg("Python {python} comes from conda-forge, into this folder alone.", python=stack.python_version)

    def _asked(self, machine: Machine, build: Build, need: Need) -> Iterator[Text]:
        if need.specifier and not self.goal.package:
            yield msg("The project asks for {name}{limits}.", name=need.framework, limits=need.specifier)
        fitting = of_release(builds_for(machine, need, self.stack.python_version), build.version)
        if need.variant and all(need.variant != other.variant for other in (build, *fitting)):
            yield msg("The build that the project names, {variant}, does not fit here.", variant=need.variant)
        if build.judged_as and build.version == need.unlisted:
            yield msg(
                "{build} is newer than our tables, and is taken to need what {version} needs.",
                build=build.title,
                version=build.judged_as,
            )
        if build.version == need.near and self.goal.preferred:
            yield msg("{build} is kept at the release that it had.", build=build.title)
        elif self.newest_at_hand and not need.near:
            yield msg("{build} is the newest that is to be had and that the other packages allow.", build=build.title)

    @property
    def unhashed(self) -> list[str]:
        """Return the packages that a project which uses hashes gives none for. pip is the set-up's own addition."""
        project = self.goal.project
        if not (project and (project.requires_hashes or any(not line.only_file for line in project.hashed))):
            return []
        return [
            file.name for file in (*self.packages.wheels, *self.archives) if not file.hashed_by and file.name != "pip"
        ]

    def caveats(self, machine: Machine) -> Iterator[Finding]:
        """Yield the builds' caveats, without those on how to get CUDA's files, which the set-up sees to."""
        for build, recipe in zip(self.stack.builds, self.stack.recipes, strict=True):
            for finding in caveats(build, recipe, machine):
                seen_to = finding.code == "framework-bug" or (finding.link, finding.severity) == ("cuda", "info")
                if not seen_to:
                    yield finding


class SetupPlan(Record, frozen=True):
    request: SetupRequest
    machine: Machine
    environments: tuple[EnvironmentPlan, ...]
    conda: str | None = None  # the user's conda, mamba or micromamba
    faults: tuple[Finding, ...] = ()  # the machine's, which do not stop the set-up
    conda_mirror: str | None = None  # without its password

    @property
    def findings(self) -> list[Finding]:
        return [
            *self.faults,
            *(finding for environment in self.environments for finding in environment.caveats(self.machine)),
        ]

    @property
    def wheels(self) -> list[Wheel]:
        return list(dict.fromkeys(wheel for environment in self.environments for wheel in environment.all_wheels))

    @property
    def files(self) -> list[Wheel]:
        return list(
            dict.fromkeys([*self.wheels, *(file for plan in self.environments for file in plan.add_ons.archives)])
        )

    @property
    def sources(self) -> list[FileSource]:
        specs = dict.fromkeys(spec.partition("=")[0] for plan in self.environments for spec in plan.stack.conda)
        channel = [Wheel(name, "", f"{self.conda_mirror or CONDA_FORGE}/{name}", "") for name in specs]
        return [*sources_of(self.files), *sources_of(channel)]

    @property
    def uses_conda(self) -> bool:
        return any(environment.stack.conda for environment in self.environments)

    @property
    def wheel_bytes(self) -> int | None:
        sizes = [wheel.size for wheel in self.wheels if wheel.size is not None]
        return sum(sizes) if len(sizes) == len(self.wheels) and self.wheels else None

    @property
    def download_bytes(self) -> int | None:
        # conda-forge's share is known only once conda runs.
        return None if self.uses_conda else self.wheel_bytes

    @property
    def warnings(self) -> Iterator[Text]:
        """Yield the ways in which the plan departs from what was asked."""
        if len(self.environments) > 1:
            yield msg(
                "{frameworks} need different CUDA packages, so each gets an environment of its own. The project's "
                "other packages go into all of them. One program can't import both.",
                frameworks=titles(environment.goal.needs[0].framework for environment in self.environments),
            )
        yield from {str(note): note for environment in self.environments for note in environment.goal.notes}.values()
        yield from {str(text): text for plan in self.environments for text in plan.add_ons.warnings}.values()
        for plan in self.environments:
            yield from plan.warnings
        if unhashed := list(dict.fromkeys(name for plan in self.environments for name in plan.unhashed)):
            yield msg("The project has no hash for {packages}: the index's are used.", packages=some_of(unhashed))

    @property
    def notes(self) -> Iterator[Text]:
        source = places_of(wheel for wheel in self.wheels if COPIES_PREFIX not in wheel.url)
        if self.wheel_bytes is not None:
            disk = sum(environment.packages.disk_bytes or 0 for environment in self.environments)
            sizes = {"download": size_text(self.wheel_bytes), "disk": size_text(disk)}
            yield msg("{download} comes from {source}, and takes about {disk} once unpacked.", source=source, **sizes)
        elif self.wheels:
            yield msg("The packages come from {source}, which does not say how large they are.", source=source)
        yield from source_notes([file for file in self.files if COPIES_PREFIX not in file.url])
        if indexes := dict.fromkeys(index for plan in self.environments for index in plan.indexes):
            yield msg("The packages come from {indexes}, or from the hosts linked there.", indexes=", ".join(indexes))
        if any(environment.stack.has_condas_cuda for environment in self.environments):
            yield msg("Python, CUDA and cuDNN from conda-forge are a download of 0.5 to 2 GB besides.")
        elif any(environment.stack.programs for environment in self.environments):
            yield msg("Python and the programs from conda-forge are a download of up to 1 GB besides.")
        elif self.uses_conda:
            yield msg("Python from conda-forge is a download of up to 100 MB besides.")
        if self.uses_conda and self.conda_mirror:
            yield msg("conda-forge's files come from {source}.", source=self.sources[-1].place)
        elif self.uses_conda:
            server = host_of(CONDA_FORGE)
            yield msg("conda-forge's files come from {source}, unless .condarc names a mirror.", source=server)
        if self.uses_conda and self.conda:
            yield msg("{program} installs that, from conda-forge alone.", program=self.conda)
        elif self.uses_conda:
            yield msg("micromamba, a small installer from conda-forge, is fetched for that and is not kept installed.")
        yield from {str(text): text for plan in self.environments for text in plan.add_ons.notes}.values()
        if any(environment.add_ons.archives for environment in self.environments):
            yield msg("Building a package runs its own code, as pip would, and adds what it requires.")
        yield msg("If the check afterwards finds a CUDA file lacking or overlooked, that is fixed too.")
        yield msg("The driver and your other environments are left as they are. To take it back, delete the folder.")
        yield msg("Installing accepts NVIDIA's licences for CUDA and cuDNN: docs.nvidia.com/cuda/eula")


def _may_use_gpu(name: str) -> bool:
    return entry_of(name).is_listed or bool(cuda_in_name(name, "0")) or "cuda" in name or "gpu" in name
