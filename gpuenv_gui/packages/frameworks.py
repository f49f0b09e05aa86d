"""What an installed framework or other GPU package needs from CUDA, by its metadata and its entry."""

import re
from collections.abc import Iterable

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.knowledge.components import CudaWheel, component_of_package, components, default_wheel
from gpuenv_gui.model.finding import Severity
from gpuenv_gui.model.hook import Hook, private_folder
from gpuenv_gui.model.requirements import requirements_through_extras
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.model.versions import release, short
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.packages.needs import Need, needs_of

# The extras that bring NVIDIA's wheels. The empty one stands for what is always required.
_CUDA_EXTRAS = ("", "and-cuda", "with-cuda", "cuda", "cudnn", "ctk")


def cuda_wheels_of(framework: Framework, environment: Environment) -> list[CudaWheel]:
    """Return the wheels that the framework's metadata asks for to use a GPU, and those of what else it loads."""
    if isinstance(framework, GpuPackage):
        return [need.wheel for need in package_needs(framework, environment).values()]
    entry, wheels = entry_of(framework.name), _declared_wheels(framework, environment)
    used = [] if entry.carries_its_libraries else [library.component for library in framework.libraries]
    used += ("nvcc", "nvvm") if framework.compiler else entry.compile_components
    used += [need for name in (*wheels, *used) for need in components()[name].needs]
    for name in dict.fromkeys(used):
        if name not in wheels and (wheel := default_wheel(name, framework.cuda or "", framework.cudnn)):
            wheels[name] = wheel
    return list(wheels.values())


def package_needs(package: GpuPackage, environment: Environment) -> dict[str, Need]:
    return needs_of(package, environment, _declared_wheels(package, environment))


def component_in(requirement: str) -> str:
    """Return the component of a wheel that is given as name==version, or nothing if it is not one of NVIDIA's."""
    component = component_of_package(requirement.partition("==")[0])
    return component.name if component else ""


def private_folders(hook: Hook) -> dict[str, str]:
    """Return the folder of each of the hook's private wheels."""
    known = filter(component_in, hook.private_wheels)
    return {wheel: private_folder(hook.framework, component_in(wheel)) for wheel in known}


def new_hook(framework: str) -> Hook:
    """Return an empty hook for the framework."""
    entry = entry_of(framework)
    return Hook(framework, entry.hook_trigger, links_in=entry.hook_links_in)


def declared_cudnn(framework: Framework, environment: Environment) -> str | None:
    """Return the oldest cuDNN that the framework's metadata allows."""
    wheel = _declared_wheels(framework, environment).get("cudnn")
    return short(wheel.lowest) if wheel else None


def with_known_versions(framework: Framework) -> Framework:
    """Complete from our tables what the framework's own files leave open."""
    entry, cuda = entry_of(framework.name), framework.cuda
    build = known_build(framework.name, framework.version, cuda)
    if cuda is None and entry.often_built_from_source:
        return framework  # built for whichever CUDA was there
    if cuda is None or "." not in cuda:
        cuda = build.cuda if build else cuda and short(cuda)
    # conda's builds of such a framework name no wheel, and were compiled for another cuDNN than PyPI's.
    from_table = build.cudnn if build and not entry.carries_its_libraries else None
    return replace(framework, cuda=cuda, cudnn=framework.cudnn or from_table)


def is_cuda_package(name: str) -> bool:
    """Tell whether the package serves a single major release of CUDA."""
    patterns = [r"cuda-toolkit|nvidia-cuda-(cccl|crt).*", *(entry.cuda_parts for entry in entries())]
    return bool(component_of_package(name)) or any(re.fullmatch(pattern, name) for pattern in patterns if pattern)


def is_gpu_variant(name: str) -> bool:
    return name.endswith("-gpu") or "-cuda" in name or any(name == entry.gpu_distribution for entry in entries())


def missing_compiler_severity(framework: Framework) -> Severity | None:
    return entry_of(framework.name).missing_compiler_severity(framework.version)


def same_release(framework: Framework) -> str:
    """Return the requirement for the very build that is installed."""
    return f"{framework.distribution}=={framework.version}"


def cuda_packages_of(framework: Framework, environment: Environment) -> set[str]:
    """Return the framework's CUDA wheels, and the packages that it gets them through."""
    declared = (requirement.name for requirement in _requirements_with_cuda(framework, environment))
    return {*filter(is_cuda_package, declared), *(wheel.package for wheel in cuda_wheels_of(framework, environment))}


def _requirements_with_cuda(framework: Framework, environment: Environment) -> Iterable[Requirement]:
    name = entry_of(framework.name).cuda_distribution(framework.distribution, framework.cuda or "")
    distribution = environment.distribution(name)
    return requirements_through_extras(distribution, environment, _CUDA_EXTRAS) if distribution else ()


def _declared_wheels(framework: Framework, environment: Environment) -> dict[str, CudaWheel]:
    cuda = framework.cuda or ""
    wheels = {}
    for requirement in _requirements_with_cuda(framework, environment):
        bounds = [bound for bound in requirement.specifier if bound.operator in ("==", ">=", "~=", ">")]
        component = component_of_package(requirement.name)
        if component is None or component.name in wheels:
            continue
        default = default_wheel(component.name, cuda)
        if default and requirement.name != default.package:
            continue  # for another CUDA, or an empty placeholder such as nvidia-cuda-runtime-cu13
        lowest = bounds[0].version.removesuffix(".*") if bounds else ""
        # A bound such as 12.0 names no wheel.
        if default and lowest.count(".") < 2 and release(lowest) <= release(default.lowest):
            lowest = default.lowest
        if lowest:
            wheels[component.name] = CudaWheel(requirement.name, component.name, str(requirement.specifier), lowest)
    return wheels
