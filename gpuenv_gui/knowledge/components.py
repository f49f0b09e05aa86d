"""CUDA's libraries, and the wheels that carry them."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, release

# cuDNN's main library only dispatches to these, which the loader looks up one by one. Each links to earlier ones.
CUDNN_PARTS = {
    8: ("ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"),
    9: (
        "graph",
        "ops",
        "cnn",
        "adv",
        "ext",
        "heuristic",
        "engines_precompiled",
        "engines_runtime_compiled",
        "engines_tensor_ir",
    ),
}
# These carry their own CUDA runtime and link to no other of NVIDIA's libraries, so a copy that was made for another
# CUDA serves too, if it has the functions that are called. The values are how those functions' names begin.
SELF_CONTAINED = {
    "nccl": b"nccl",
    "nvshmem": b"nvshmem",
    "cusparselt": b"cusparseLt",
    "curand": b"curand",
    "nvtx": b"nvtx",
}
_NVIDIA_LIBRARY = re.compile(
    r"(lib|(?=.*\.dll$))(cu(dart|blas|dnn|fft|rand|solver|sparse|tensor|dss|file|pti|statevec)"
    r"|nv(rtc|jitlink|jpeg|infer|onnxparser|shmem|toolsext|vm)|nccl(?=[-.])|npp[cis])"
)


class Component(Record, frozen=True):
    name: str
    package: str
    folder: str
    libraries: tuple[str, ...]
    needs: tuple[str, ...]
    shares_folder: bool = False  # from CUDA 13 on

    def has_library(self, file: str) -> bool:
        file = unhashed(file)
        if dll := re.fullmatch(r"(\w+?)(?:64)?_[\d.]+(?:_\d)?\.dll", file.lower()):
            file = f"lib{dll[1]}"
        stem = "libcudnn" if file.startswith("libcudnn_") else file.partition(".so")[0]
        return stem.lower() in map(str.lower, self.libraries)

    def root_for(self, cuda: str) -> str:
        """Return its wheel's folder, relative to site-packages."""
        return f"nvidia/cu{major(cuda)}" if self.shares_folder and major(cuda) >= 13 else self.wheel_root

    def library_folder(self, cuda: str, system: System) -> str:
        """Return the folder of its wheel's libraries, relative to site-packages."""
        root = self.root_for(cuda)
        if system != "windows":
            return f"{root}/lib"
        return f"{root}/bin" if root == self.wheel_root else f"{root}/bin/x86_64"

    @property
    def wheel_root(self) -> str:
        """Return its wheel's folder up to CUDA 12."""
        return f"nvidia/{self.folder}"


@lru_cache(maxsize=1024)
def unhashed(file: str) -> str:
    """Return a library's name without the hash that a wheel gives to the copy that it carries."""
    return re.sub(r"[-.](?:[0-9a-f]{8}|[0-9a-f]{32})(?=\.(?:so|dll))", "", file)


@cache
def components() -> dict[str, Component]:
    return {
        row["name"]: Component(
            row["name"],
            row["package"],
            row["folder"],
            tuple(row["libraries"].split()),
            tuple(row["needs"].split()),
            row["shares_folder"] == "yes",
        )
        for row in table("components")
    }


@cache
def component_of_library(soname: str) -> Component | None:
    known = components().values() if is_nvidia_library(soname) else ()
    return next((component for component in known if component.has_library(soname)), None)


@cache
def is_nvidia_library(name: str) -> bool:
    """Tell whether this is one of NVIDIA's libraries for computing. The driver's own are not."""
    return bool(_NVIDIA_LIBRARY.match(name.lower()))


@lru_cache(maxsize=1024)
def component_of_package(name: str) -> Component | None:
    stem, _ = split_cuda_suffix(name)
    return next((component for component in components().values() if component.package == stem), None)


def purpose_of(package: str) -> Text | None:
    """Return what the package is for, in a beginner's words."""
    component = component_of_package(package)
    purposes = {
        "nvjitlink": msg("joins pieces of GPU code"),
        "cudart": msg("the core of CUDA"),
        "nvrtc": msg("compiles GPU code"),
        "cupti": msg("measures performance"),
        "cublas": msg("matrix arithmetic"),
        "cufft": msg("Fourier transforms"),
        "curand": msg("random numbers"),
        "cusparse": msg("sparse matrices"),
        "cusolver": msg("solves equations"),
        "cudnn": msg("neural networks"),
        "nccl": msg("work on several GPUs"),
        "cusparselt": msg("sparse matrices"),
        "nvshmem": msg("work on several GPUs"),
        "cufile": msg("reads files into the GPU"),
        "nvtx": msg("measures performance"),
        "nvvm": msg("mathematics for the GPU compiler"),
        "nvcc": msg("ptxas, the GPU compiler"),
    }
    return purposes[component.name] if component else None


@lru_cache(maxsize=1024)
def split_cuda_suffix(package: str) -> tuple[str, str | None]:
    """Split `nvidia-cudnn-cu12` into its stem and "12". Wheels that differ only in this suffix own the same files."""
    found = re.fullmatch(r"(nvidia-.+)-cu(\d\d)", package)
    return (found[1], found[2]) if found else (package, None)


def are_twins(package: str, other: str) -> bool:
    """Tell whether these are one wheel for two CUDA majors, which unpack into one folder."""
    (stem, suffix), (other_stem, other_suffix) = split_cuda_suffix(package), split_cuda_suffix(other)
    return stem == other_stem and None not in (suffix, other_suffix) and suffix != other_suffix


def soname(component: str, cuda: str) -> str | None:
    """Return the library's soname, or None for a CUDA release that the table does not reach or that lacks it."""
    rows = [row for row in table("sonames") if major(row["cuda"]) == major(cuda)]
    rows = [row for row in rows if release(row["cuda"]) <= release(cuda)]
    version = rows[-1].get(component) if rows else None
    return f"{components()[component].libraries[-1]}.so.{version}" if version else None


def cuda_of_libraries(names: Iterable[str]) -> str | None:
    """Return the CUDA that has libraries of all these names: its major, or its release where the names tell that."""
    rows = [row["cuda"] for row in table("sonames")]
    known = {name.lower() for name in map(plain_name, names)} & {name for cuda in rows for name in _names_in(cuda)}
    fitting = [cuda for cuda in rows if known <= _names_in(cuda)]
    if not known or len({major(cuda) for cuda in fitting}) != 1:
        return None
    return fitting[0] if major(fitting[0]) < 11 else str(major(fitting[0]))


def plain_name(file: str) -> str:
    """Return the name that NVIDIA's own copy answers to, given that of a wheel's, as libcudart-5a07.so.12.0.107."""
    name = unhashed(file)
    if name == file:
        return name
    return re.sub(r"(libcudart\.so\.11|\.so\.\d+)[\d.]*$", r"\1", name).replace("cudart.so.11", "cudart.so.11.0")


@cache
def _names_in(cuda: str) -> frozenset[str]:
    row = next(row for row in table("sonames") if row["cuda"] == cuda)
    names = [
        f"{stem}.so.{row[name]}" for name, known in components().items() if row.get(name) for stem in known.libraries
    ]
    return frozenset(name.lower() for name in (*names, *map(dll_name, names)))


def wheel_libraries(cuda: str, cudnn: str | None, system: System = "linux") -> dict[str, list[str]]:
    """Return the wheels' files by component, relative to site-packages: in loading order, the main one last."""
    found = {}
    for name, component in components().items():
        if name == "cudnn" and cudnn:
            sonames = [*cudnn_part_sonames(major(cudnn)), f"libcudnn.so.{major(cudnn)}"]
        elif main := soname(name, cuda):
            sonames = [stem + main[main.index(".so") :] for stem in component.libraries]
        else:
            continue
        files = map(dll_name, sonames) if system == "windows" else sonames
        found[name] = [f"{component.library_folder(cuda, system)}/{file}" for file in files]
    return found


def dll_name(soname: str) -> str:
    """Return the same library's name on Windows: libcudart.so.11.0 is cudart64_110.dll."""
    stem, _, version = soname.removeprefix("lib").partition(".so.")
    if stem == "nvJitLink":
        return f"{stem}_{version}0_0.dll"
    if stem == "nvrtc" and major(version) >= 10:
        return "nvrtc64_{}{}_0.dll".format(*release(version))
    return f"{stem}64_{version.replace('.', '')}.dll"


def cudnn_parts_of(main: str) -> tuple[str, ...]:
    """Return the names of the parts that go with this main file, on Linux or on Windows."""
    main = unhashed(main)
    if main.lower().endswith(".dll"):
        return tuple(map(dll_name, cudnn_part_sonames(major(main.rpartition("_")[2]))))
    return cudnn_part_sonames(major(main))


def cudnn_part_sonames(cudnn_major: int) -> tuple[str, ...]:
    return tuple(f"libcudnn_{part}.so.{cudnn_major}" for part in CUDNN_PARTS.get(cudnn_major, ()))


class CudaWheel(Record, frozen=True):
    package: str
    component: str
    specifier: str
    lowest: str  # the oldest version that the specifier allows


def default_wheel(component: str, cuda: str, cudnn: str | None = None) -> CudaWheel | None:
    """Return NVIDIA's wheel for a framework whose metadata names none, or None where PyPI has no such wheel."""
    versions = [
        row["lowest"]
        for row in table("wheels")
        if row["component"] == component and major(row["cuda"]) == major(cuda) and release(row["cuda"]) <= release(cuda)
    ]
    if component == "cudnn":
        versions = [
            max(version, cudnn, key=release) for version in versions if cudnn and major(version) == major(cudnn)
        ]
    if not versions:
        return None
    lowest, known = versions[0], components()[component]
    suffix = "" if known.shares_folder and major(cuda) >= 13 else f"-cu{major(cuda)}"
    return CudaWheel(known.package + suffix, component, f">={lowest},<{major(lowest) + 1}", lowest)
