"""Which of NVIDIA's wheels hold the libraries that a GPU package asks for, and who else here asks for those names.

A framework has a table of builds. Another package has only the libraries' names, which tell their CUDA.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from gpuenv_gui.knowledge.components import (
    SELF_CONTAINED,
    CudaWheel,
    components,
    default_wheel,
    split_cuda_suffix,
    wheel_libraries,
)
from gpuenv_gui.knowledge.cuda import cudnn_satisfies
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.entries import entry_of

# Whichever is loaded first, these or cuDNN 9's, lends the other its static variables, and cuDNN 8's are too small.
RECURRENT_PARTS = ("libcudnn_adv_infer.so.8", "libcudnn_adv_train.so.8")
_USUAL_CUDA = "12"  # for a name that several majors share, where nothing else tells


class Need(Record, frozen=True):
    wheel: CudaWheel
    cuda: str
    files: tuple[str, ...]  # relative to site-packages, in loading order; none for a wheel of tools

    @property
    def names(self) -> list[str]:
        return [posixpath.basename(file).lower() for file in self.files]


def needs_of(package: GpuPackage, environment: Environment, declared: Mapping[str, CudaWheel]) -> dict[str, Need]:
    """Return by component what the package loads, and what that loads. `declared` are the wheels in its metadata."""
    needs: dict[str, Need] = {}
    used = (*(library.component for library in package.libraries), *entry_of(package.name).compile_components)
    for component in dict.fromkeys(used):
        options = (_need(package, environment, component, cuda, declared) for cuda in _releases(package, environment))
        if need := next((option for option in options if option and _answers(option, package)), None):
            needs[component] = need
    for component, need in list(needs.items()):
        for other in loaded_by(component):
            if other not in needs and (indirect := _need(package, environment, other, need.cuda, declared)):
                needs[other] = indirect
    return needs


def loaded_by(component: str) -> tuple[str, ...]:
    """Return the components that this one links to, or opens as it computes."""
    return ("cublas",) if component == "cudnn" else components()[component].needs


def frameworks_sharing(need: Need, environment: Environment) -> Iterator[Framework]:
    """Yield the frameworks that ask for a library of the same name. A process can hold only one file under it."""
    for framework in environment.frameworks:
        if any(library.name.lower() in need.names for library in framework.libraries):
            yield framework


def framework_in_the_way(need: Need, package: GpuPackage, environment: Environment) -> Framework | None:
    """Return a framework whose library of the same name would not do for the package, nor the package's for it."""
    if need.wheel.component in SELF_CONTAINED:
        return None
    for framework in frameworks_sharing(need, environment):
        if framework.cuda and major(framework.cuda) != major(need.cuda):
            return framework
        cudnn = framework.cudnn_library if need.wheel.component == "cudnn" else None
        is_bundled = cudnn and cudnn.owner is None and cudnn.found_by == "framework"
        version = cudnn.version if cudnn and is_bundled else None
        if version and package.cudnn and not cudnn_satisfies(version, package.cudnn):
            return framework
    return None


def _releases(package: GpuPackage, environment: Environment) -> list[str]:
    """Return the releases of CUDA to look for a library's name in, the likeliest first."""
    stated = (user.cuda for user in (package, *environment.frameworks) if user.cuda)
    likeliest = next(stated, _USUAL_CUDA)
    known = [likeliest, *(row["cuda"] for row in reversed(table("sonames")))]
    return sorted(known, key=lambda cuda: abs(major(cuda) - major(likeliest)))


def _need(
    package: GpuPackage, environment: Environment, component: str, cuda: str, declared: Mapping[str, CudaWheel]
) -> Need | None:
    system: System = "windows" if environment.on_windows else "linux"
    in_names = (str(major(name.replace("64_", "_"))) for name in _names(package, "cudnn"))
    cudnn = package.cudnn_wanted or next(in_names, None)
    wheel = default_wheel(component, cuda, cudnn) or _other_wheel(_names(package, component), cuda)
    if (
        (own := declared.get(component))
        and _is_for(own, cuda)
        and (not wheel or major(own.lowest) == major(wheel.lowest))
    ):
        wheel = own
    if wheel is None:
        return None
    folder = components()[component].library_folder(cuda, system)
    files = wheel_libraries(cuda, cudnn, system).get(component)
    return Need(wheel, cuda, tuple(files or (f"{folder}/{name}" for name in _names(package, component))))


def _other_wheel(names: Sequence[str], cuda: str) -> CudaWheel | None:
    for row in table("other_wheels"):
        if row["library"] in names and major(row["cuda"]) == major(cuda):
            return CudaWheel(row["package"], row["component"], f">={row['lowest']},<{row['below']}", row["lowest"])
    return None


def _is_for(wheel: CudaWheel, cuda: str) -> bool:
    suffix = split_cuda_suffix(wheel.package)[1]
    return int(suffix) == major(cuda) if suffix else major(cuda) >= 13


def _names(package: GpuPackage, component: str) -> Sequence[str]:
    """Return the names that it asks for, but not one that is a path, or that no wheel's file has."""
    names = (library.name for library in package.libraries if library.component == component)
    return [name for name in names if not (set(name) & set("/\\-") or name.endswith(".so"))]


def _answers(need: Need, package: GpuPackage) -> bool:
    """Tell whether the wheel has what the package asks for. Where the name does not tell the CUDA, the package does."""
    component = need.wheel.component
    if (component == "cudnn" or not need.files) and package.cuda and major(package.cuda) != major(need.cuda):
        return False
    if not components()[component].libraries:
        return True
    return any(name.lower() in need.names for name in _names(package, component))
