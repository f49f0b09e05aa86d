"""Repairs the CUDA files of a framework that stays: wheels for those it lacks, a hook for those it does not find."""

import ntpath
import posixpath
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.hooks import forced_components
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import component_of_library, components, wheel_libraries
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.hook import Hook
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.frameworks import cuda_wheels_of, new_hook
from gpuenv_gui.plan.hooks import hook_with_links_in_use
from gpuenv_gui.plan.wheels import WheelChooser

# These can be repaired alone. The other libraries link to each other, so they come as the set that was tested together.
_STAND_ALONE = {"cudnn", "nvcc", "nvvm"}


def repair_libraries(subject: Subject, faulty: set[str]) -> Proposal:
    every_wheel = cuda_wheels_of(subject.framework, subject.environment)
    copies = alternative_copies(subject, faulty, {wheel.component for wheel in every_wheel})
    faulty = faulty - copies.keys()
    whole_set = not faulty <= _STAND_ALONE
    wanted = [
        wheel for wheel in every_wheel if wheel.component in faulty or (whole_set and wheel.component not in copies)
    ]
    proposal = WheelChooser(subject, wanted, faulty).choose()
    if proposal.obstacles:
        return proposal
    hook = _hook(subject, {wheel.component for wheel in wanted}, faulty, copies)
    if hook and (obstacle := without_pth_files(subject)):
        return Proposal(obstacles=(obstacle,))
    return replace(
        proposal,
        provided=tuple(wheel.package for wheel in every_wheel if wheel.package not in proposal.reinstall),
        hooks=(hook,) if hook else (),
    )


def without_pth_files(subject: Subject) -> Finding | None:
    """Return a finding if this Python would not run a hook."""
    if subject.environment.markers.get("runs_pth_files") != "no":
        return None
    title = msg("This portable Python would not run the start-up hook that the repair needs")
    advice = msg("Add the line “import site” to the file ending in ._pth beside python.exe, and repair again.")
    return subject.finding("environment-mismatch", "cuda", title, advice)


def alternative_copies(subject: Subject, faulty: set[str], in_wheels: Collection[str]) -> dict[str, list[str]]:
    """Return the copies to use in place of wheels: the environment's own, and any that PyPI has no wheel for."""
    copies = {}
    for component in (name for name in components() if name in faulty):
        libraries = [library for library in subject.framework.libraries if library.component == component]
        # cuDNN's main file brings its parts.
        lacking = [
            library for library in libraries if library.spare or (library.state != "found" and not library.is_part)
        ]
        inside = all(library.spare_is_own for library in lacking)
        if lacking and all(library.spare for library in lacking) and (inside or component not in in_wheels):
            files = [path for library in lacking for path in library.spare]
            copies[component] = [from_site(subject, path) if inside else path for path in files]
    if (faulty - copies.keys() - _STAND_ALONE) & set(in_wheels):
        return {name: files for name, files in copies.items() if name in _STAND_ALONE or name not in in_wheels}
    return copies


def from_site(subject: Subject, path: str) -> str:
    paths = ntpath if subject.machine.os == "windows" else posixpath
    return str(paths.relpath(path, subject.environment.site)).replace(paths.sep, "/")


def _hook(subject: Subject, repaired: set[str], faulty: set[str], copies: dict[str, list[str]]) -> Hook | None:
    """Return the hook to install: None if the framework will find the files, or the installed hook sees to it."""
    framework, environment = subject.framework, subject.environment
    installed = environment.hook_for(framework.name)
    forced = {library.component for library in framework.libraries if library.is_forced}
    outdated = forced_components(environment, framework) & (repaired | copies.keys())
    # The framework will prefer its wheel to the system's unfit copy, but a package imported before it will not.
    from_system = {library.component for library in framework.libraries if library.found_by == "system"} & faulty
    unsearched = (repaired & {*framework.unsearched, *outdated, *from_system}) - forced
    copies = {name: files for name, files in copies.items() if name not in forced}
    if not (unsearched or copies) or framework.cuda is None:
        return None
    hook = installed or hook_with_links_in_use(environment, framework.name) or new_hook(framework.name)
    if "nvcc" in unsearched:
        hook = replace(hook, cuda_data_dir=components()["nvcc"].root_for(framework.cuda))
    in_wheels = wheel_libraries(framework.cuda, framework.cudnn_wanted, subject.machine.os)
    chosen = {name: paths for name, paths in in_wheels.items() if name in repaired and unsearched - {"nvcc"}} | copies
    earlier = hook.preload
    if outdated:  # it may list the libraries of an earlier build
        used = {library.component for library in framework.libraries if library.found_by == "hook"}
        earlier = tuple(
            path for path in earlier if _component(path) in used or path in in_wheels.get(_component(path), ())
        )
    hook = replace(hook, preload=in_loading_order(chosen, earlier))
    return None if hook == installed and not outdated else hook


def in_loading_order(chosen: Mapping[str, Sequence[str]], earlier: Sequence[str]) -> tuple[str, ...]:
    """Return the files chosen for each component, and for the other components those that a hook loaded before."""
    preload = [
        path
        for name in components()
        for path in chosen.get(name) or [path for path in earlier if _component(path) == name]
    ]
    return tuple(dict.fromkeys(preload))


def _component(path: str) -> str:
    component = component_of_library(ntpath.basename(path))
    return component.name if component else ""
