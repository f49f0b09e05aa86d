"""Repairs the CUDA files of a GPU package that is no framework, and leaves the frameworks' files as they are."""

import ntpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.rules.advice import same_name_clash
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import component_of_package, split_cuda_suffix, wheel_libraries
from gpuenv_gui.model.hook import Hook, can_have_hook, private_folder
from gpuenv_gui.model.plan import PrivateRequirement, Proposal
from gpuenv_gui.model.requirements import can_agree
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.frameworks import component_in, package_needs
from gpuenv_gui.packages.needs import RECURRENT_PARTS, Need, framework_in_the_way, frameworks_sharing, loaded_by
from gpuenv_gui.plan.libraries import alternative_copies, from_site, in_loading_order, without_pth_files
from gpuenv_gui.plan.wheels import WheelChooser, cudnn_ceiling, different_files

_FIRST_WITHOUT_SUFFIX = 13


def repair_package_libraries(
    subject: Subject, package: GpuPackage, faulty: set[str], planned: Sequence[str]
) -> Proposal:
    """Propose only what the package lacks. `planned` are the requirements of the repair's earlier parts."""
    environment = subject.environment
    needs = package_needs(package, environment)
    faulty = faulty - {library.component for library in package.libraries if library.is_forced}
    copies = alternative_copies(subject, faulty, needs.keys())
    if not faulty or not faulty <= needs.keys() | copies.keys():
        return Proposal()  # a part of what it lacks would be a download for nothing
    lacking = faulty - copies.keys()
    lacking |= {other for name in lacking for other in loaded_by(name) if other not in copies}
    wanted = [need for name, need in needs.items() if name in lacking]
    for need in wanted:
        if other := framework_in_the_way(need, package, environment):
            return Proposal(obstacles=(different_files(subject, other.title, [same_name_clash(other, need)]),))
    places = _Places(subject, package, faulty, [Requirement(line) for line in planned], copies)
    for need in wanted:
        places.add(need)
    proposal = WheelChooser(subject, [need.wheel for need in places.shared], faulty).choose()
    if proposal.obstacles or not places.need_a_hook():
        return proposal
    if not can_have_hook(package.name, package.module):
        title = msg("No start-up hook can be made for {framework}", framework=package.title)
        advice = msg("Its files do not say under which name it is imported. Install it again, and check again.")
        return Proposal(obstacles=(subject.finding("install-damaged", "cuda", title, advice),))
    if obstacle := without_pth_files(subject):
        return Proposal(obstacles=(obstacle,))
    hook = places.hook()
    is_new = places.private or hook != replace(environment.hook_for(package.name) or Hook("", ""), stamps=(), rivals=())
    return replace(proposal, hooks=(hook,) if is_new else (), private=tuple(places.private))


@dataclass
class _Places:
    """This decides where each library comes from: a framework's copy, a wheel for all, or a wheel of the hook's own."""

    subject: Subject
    package: GpuPackage
    faulty: Collection[str]
    planned: Sequence[Requirement]
    files: dict[str, list[str]]  # for the hook to load, by component
    shared: list[Need] = field(default_factory=list)
    private: list[PrivateRequirement] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # private wheels that are there already

    def add(self, need: Need) -> None:
        component = need.wheel.component
        if borrowed := self._frameworks_copy(need):
            self.files[component] = borrowed
        elif self._is_shared(need):
            self.shared.append(need)
            self.files[component] = list(need.files)
        else:
            self.files[component] = self._private_files(need)
            if kept := self._private_already(need):
                self.kept.append(kept)
            else:
                self.private.append(PrivateRequirement(self.package.name, self._requirement(need)))

    def need_a_hook(self) -> bool:
        shared = {need.wheel.component for need in self.shared}
        return bool(self.files.keys() - shared) or not all(map(self._would_be_found, self.shared))

    def hook(self) -> Hook:
        """Return the hook, with all that the installed one does for other components."""
        earlier = self.subject.environment.hook_for(self.package.name) or Hook("", "")
        untouched = (wheel for wheel in earlier.private_wheels if component_in(wheel) not in self.files)
        return Hook(
            self.package.name,
            self.package.module,
            in_loading_order(self.files, earlier.preload),
            private_wheels=tuple(sorted((*untouched, *self.kept))),
        )

    def _frameworks_copy(self, need: Need) -> list[str]:
        """Return the files that a framework has under these names, unless they are the very wheel's.

        A second copy would become the framework's too whenever the package is imported first.
        """
        environment = self.subject.environment
        if any(requirement.name == need.wheel.package for requirement in self.planned):
            return []
        installed = environment.distribution(need.wheel.package)
        in_site = installed.name if installed and installed.site == environment.site else ""
        component = need.wheel.component
        at_fault = {library.path for library in self.package.libraries if library.component == component}
        for framework in frameworks_sharing(need, environment):
            theirs = {library.name.lower(): library for library in framework.libraries}
            libraries = [theirs[name] for name in need.names if name in theirs]
            paths = [library.path for library in libraries if library.path and library.state == "found"]
            is_the_fault = component in self.faulty and at_fault == set(paths)
            if len(paths) == len(libraries) and libraries[-1].owner != in_site and not is_the_fault:
                return [from_site(self.subject, path) if self._is_inside(path) else path for path in paths]
        return []

    def _is_inside(self, path: str) -> bool:
        environment = self.subject.environment
        folders = (ntpath.join(ntpath.normcase(folder), "") for folder in (environment.site, environment.prefix))
        return ntpath.normcase(path).startswith(tuple(folders))

    def _is_shared(self, need: Need) -> bool:
        """Tell whether the wheel can be installed as pip would, without touching what another package loads."""
        environment, wheel = self.subject.environment, need.wheel
        if not need.files or any(frameworks_sharing(need, environment)):
            return True
        usable = f"=={major(wheel.lowest)}.*"
        if any(line.name == wheel.package and not can_agree(str(line.specifier), usable) for line in self.planned):
            return False
        installed = environment.distribution(wheel.package)
        if installed and installed.site == environment.site:
            # A release can drop a library, as NVTX 12.9 did.
            lacks_it = not installed.damaged and any(
                library.component == wheel.component and library.state == "missing" and not library.unreachable_copy
                for library in self.package.libraries
            )
            return major(installed.version) == major(wheel.lowest) and not (installed.overwritten_by or lacks_it)
        # Beside another CUDA, the wheel or one that it requires would overwrite its twin, or be loaded in its place.
        return not self._private_already(need) and set(self._cuda_majors()) <= {major(need.cuda)}

    def _cuda_majors(self) -> Iterator[int]:
        """Yield the major release of CUDA of each framework, and of each wheel that is installed or planned."""
        environment = self.subject.environment
        yield from (major(framework.cuda) for framework in environment.frameworks if framework.cuda)
        names = [*(item.name for item in environment.distributions), *(line.name for line in self.planned)]
        for name in (*names, *(need.wheel.package for need in self.shared)):
            if component_of_package(name):
                yield int(split_cuda_suffix(name)[1] or _FIRST_WITHOUT_SUFFIX)

    def _private_files(self, need: Need) -> list[str]:
        """Return the wheel's libraries, without those that would harm another cuDNN and are not known to be needed."""
        libraries = self.package.libraries
        needed = {library.name for library in libraries if library.state != "found" or library.found_by == "hook"}
        unused = tuple(name for name in RECURRENT_PARTS if name not in needed)
        folder = private_folder(self.package.name, need.wheel.component)
        return [f"{folder}/{file}" for file in need.files if not file.endswith(unused)]

    def _private_already(self, need: Need) -> str | None:
        """Return the hook's own wheel if it serves, as it does when the hook has only stepped aside."""
        environment, wheel = self.subject.environment, need.wheel
        hooked = {library.component for library in self.package.libraries if library.found_by == "hook"}
        if wheel.component in hooked and wheel.component in self.faulty:
            return None
        hooks = filter(None, (*environment.hooks, *(idle.settings for idle in environment.idle_hooks)))
        for requirement in (
            line for hook in hooks if hook.framework == self.package.name for line in hook.private_wheels
        ):
            name, _, version = requirement.partition("==")
            if (
                name == wheel.package
                and major(version) == major(wheel.lowest)
                and release(version) >= release(wheel.lowest)
            ):
                return requirement
        return None

    def _requirement(self, need: Need) -> str:
        wheel = need.wheel
        ceiling = cudnn_ceiling(self.subject.capabilities) if wheel.component == "cudnn" else None
        # A declared range may have no end, and the next major has other files.
        limits = (wheel.specifier, f"<{major(wheel.lowest) + 1}", ceiling and f"<{ceiling}")
        return str(Requirement(wheel.package + ",".join(filter(None, limits))))

    def _would_be_found(self, need: Need) -> bool:
        package, component = self.package, need.wheel.component
        libraries = [library for library in package.libraries if library.component == component]
        if not (need.files and libraries):
            return True  # no library, or one that another finds by its own RUNPATH
        # The probe has tried only the wheels of the package's own CUDA.
        tried = wheel_libraries(package.cuda or "", package.cudnn_wanted, self.subject.machine.os).get(component)
        elsewhere = any(library.unreachable_copy or library.found_by in ("hook", "system") for library in libraries)
        searched = tried == list(need.files) and component not in package.unsearched
        return searched and not elsewhere and not self.subject.environment.on_windows
