"""What to do about a fault in a framework's CUDA files."""

import posixpath
from collections.abc import Collection, Sequence

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import CudaWheel
from gpuenv_gui.knowledge.cuda import cudnn_satisfies, cudnn_supports
from gpuenv_gui.model.finding import LinkName
from gpuenv_gui.model.requirements import can_agree, nvidia_demands
from gpuenv_gui.model.setting import how_to_edit, where_set
from gpuenv_gui.model.snapshot import Framework, GpuPackage, Library
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import dotted, major, parts, release, short
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import cuda_wheels_of, package_needs
from gpuenv_gui.packages.needs import Need, framework_in_the_way, frameworks_sharing


def wheel_advice(subject: Subject, consequence: Text, libraries: Sequence[Library] = ()) -> Text:
    return paragraph([consequence, _remedy(subject, libraries)])


def link_of(component: str) -> LinkName:
    return "cudnn" if component == "cudnn" else "cuda"


def same_name_clash(other: Framework, need: Need) -> Text:
    return msg(
        "{other} loads another {name}, and a program can hold only one library of that name.",
        other=other.title,
        name=posixpath.basename(need.files[-1]),
    )


def _remedy(subject: Subject, libraries: Sequence[Library]) -> Text:
    framework = subject.framework
    if forced := next((library for library in libraries if library.is_forced), None):
        setting = where_set(forced.found_by or "", forced.setting)
        return msg("Remove this library from {setting}, which forces it on every program.", setting=setting)
    is_optional = isinstance(framework, GpuPackage) and framework.is_auxiliary and framework.need != "required"
    if is_optional and all(library.state != "damaged" for library in libraries):
        return msg("Nothing needs to be done unless a program fails without these files.")
    wheels = {wheel.component: wheel for wheel in cuda_wheels_of(framework, subject.environment)}
    faulty = {library.component for library in libraries}
    # A repair prefers a wheel to a copy outside the environment.
    available = {
        library.component
        for library in libraries
        if library.spare and (library.spare_is_own or library.component not in wheels)
    }
    # A package gets all that it lacks, or nothing.
    is_hopeless = isinstance(framework, GpuPackage) and any(
        library.state == "missing" and not (library.spare or library.component in wheels)
        for library in framework.libraries
    )
    if faulty <= wheels.keys() | available and (wheels or available) and not is_hopeless:
        available |= {
            library.component
            for library in libraries
            if (wheel := wheels.get(library.component)) and library.owner != wheel.package and _is_ready(subject, wheel)
        }
        if isinstance(framework, GpuPackage) and (clash := _package_clash(subject, framework, faulty)):
            return clash
        if faulty and faulty <= available:
            return msg("Repair this environment to make it use the right copy, which you have already.")
        if (
            "cudnn" in faulty - available
            and _shares_cudnn(subject)
            and (clash := _cudnn_clash(subject, wheels["cudnn"]))
        ):
            return clash
        return msg("Repair this environment to install the matching files.")
    if chosen := next((library for library in libraries if library.set_by_user and library.hides), None):
        setting = where_set(chosen.found_by or "", chosen.setting)
        remove = msg("Remove that library's folder from {setting}, and check again.", setting=setting)
        return paragraph([remove, *how_to_edit(chosen.setting)])
    if entry_of(framework.name).carries_its_libraries:
        return msg("Reinstall {framework} with its dependencies, which include these files.", framework=framework.title)
    wanted = {"cudatoolkit": framework.cuda, "cudnn": framework.cudnn}
    return msg(
        "PyPI has no wheels of these files. In a conda environment, install them with “conda install -c conda-forge "
        "{packages}” and check again. Or move to a newer release of the framework.",
        packages=" ".join(f"{name}={dotted(version)}" for name, version in wanted.items() if version),
    )


def _is_ready(subject: Subject, wheel: CudaWheel) -> bool:
    """Return whether this wheel is installed, whole, and of a release that fits."""
    framework, installed = subject.framework, subject.environment.distribution(wheel.package)
    if installed is None or installed.site != subject.environment.site or installed.damaged or installed.overwritten_by:
        return False
    version = installed.version
    if wheel.component != "cudnn":
        return major(version) == major(wheel.lowest) and release(version) >= release(wheel.lowest)
    refused = parts(version)[:3] == entry_of(framework.name).refused_cudnn
    supported = all(cudnn_supports(version, capability) for capability in subject.capabilities)
    return supported and not refused and cudnn_satisfies(version, framework.cudnn or wheel.lowest)


def _package_clash(subject: Subject, package: GpuPackage, faulty: Collection[str]) -> Text | None:
    for component, need in package_needs(package, subject.environment).items():
        if component in faulty and (other := framework_in_the_way(need, package, subject.environment)):
            return paragraph([same_name_clash(other, need), _separate_environment(subject)])
    return None


def _shares_cudnn(subject: Subject) -> bool:
    """Tell whether its cuDNN has to be the installed wheel. A package's hook can hold another major of its own."""
    package, environment = subject.framework, subject.environment
    if not isinstance(package, GpuPackage):
        return True
    return any(frameworks_sharing(package_needs(package, environment)["cudnn"], environment))


def _separate_environment(subject: Subject) -> Text:
    return msg(
        "Repairing one would break the other. Give {framework} an environment of its own.",
        framework=subject.framework.title,
    )


def _cudnn_clash(subject: Subject, wheel: CudaWheel) -> Text | None:
    """Name the package, if any, that rules out every cuDNN that would fit. A repair refuses to break its pin."""
    framework = subject.framework
    fitting = f">={short(framework.cudnn or wheel.lowest)},<{major(wheel.lowest) + 1}"
    for demand in nvidia_demands(subject.environment).get(wheel.package, ()):
        if demand.by != framework.distribution and not can_agree(demand.specifier, fitting):
            why = msg(
                "{other} requires {theirs}, but {framework} asks for {ours}.",
                other=demand.by,
                theirs=wheel.package + demand.specifier,
                framework=framework.title,
                ours=wheel.package + wheel.specifier,
            )
            return paragraph([why, _separate_environment(subject)])
    return None
