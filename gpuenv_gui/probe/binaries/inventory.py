"""Which of a package's binaries have to do with the GPU, from their headers."""

import os
import re
from collections.abc import Iterable
from functools import cache, cached_property

from gpuenv_gui.host import disk
from gpuenv_gui.knowledge.components import component_of_library, is_nvidia_library
from gpuenv_gui.loader import fatbin
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.contents import Contents, find_texts, read_contents
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.probe.package_probe import probe_of

_PYTHON = re.compile(r"\.(?:cpython-|cp)(\d)(\d+)[a-z]*-[\w-]+\.(?:so|pyd)$")
# Each begins with a literal, which makes the search fast.
_NAMED = {
    "so": re.compile(rb"lib(?:cu[a-zA-Z]+|nvrtc)\.so\.\d+(?:\.\d)?(?=\0)"),
    "dll": re.compile(rb"cu[a-zA-Z]+64_\d+\.dll(?=\0)"),
}
# The driver's functions that CUDA's runtime first asks for in each major release. A static runtime holds their names.
_FIRST_ASKED_FOR = {"cuCtxGetDevice_v2": "13", "cuGetProcAddress_v2": "12", "cuGetProcAddress": "11"}
_DRIVER_FUNCTIONS = re.compile(rb"cu(?:CtxGetDevice_v2|GetProcAddress(?:_v2)?)(?=\0)")
_ARITHMETIC = ("cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse")
_MOST_CONSTANTS = 4 << 20  # that are searched in a binary with no other sign of CUDA
_RARE_TARGET = 10  # one with under a tenth of the kernels is that of a special case


def python_of(path: str) -> str | None:
    """Return the one Python that can import this extension, if its name tells."""
    found = _PYTHON.search(path)
    return f"{found[1]}.{found[2]}" if found else None


def is_extension(path: str) -> bool:
    """Return whether this is named as Python's own extension modules are, and not as a library."""
    name = os.path.basename(path)
    if name.endswith(".so") and not name.startswith("lib"):
        return True
    return bool(python_of(name)) or name.endswith((".pyd", ".abi3.so"))


@cache
def is_of_framework(library: str) -> bool:
    """Return whether this is one of the libraries of the framework that packages are compiled against."""
    return re.fullmatch(probe_of(EXTENDED_FRAMEWORK).libraries, library) is not None


class Inventory:
    """Reads each binary of an environment at most once."""

    def __init__(self) -> None:
        self.contents = cache(_contents_or_none)
        self.named = cache(self._named)

    def modules(self, paths: Iterable[str], shared_folder: str | None = None) -> list["NativeModule"]:
        """Return those of a package's binaries that no other links to. conda keeps the others in `shared_folder`."""
        own = [path for path in paths if self.contents(path) and not is_nvidia_library(os.path.basename(path))]
        modules = self.modules_at(own, own, shared_folder)
        inner = {path for module in modules for path in module.files[1:]}
        return [module for module in modules if module.path not in inner or python_of(module.path)]

    def modules_at(
        self, paths: Iterable[str], own: Iterable[str], shared_folder: str | None = None
    ) -> list["NativeModule"]:
        """Return these binaries, each with those of the package's `own` that it links to."""
        by_name: dict[str, list[str]] = {}
        for path in own:
            if contents := self.contents(path):
                for name in {os.path.basename(path).lower(), (contents.binary.soname or "").lower()}:
                    by_name.setdefault(name, []).append(path)

        @cache
        def linked(path: str) -> list[str]:
            contents, found = self.contents(path), []
            for name in contents.binary.needed if contents else ():
                if is_nvidia_library(name) or is_of_framework(name):
                    continue
                if copies := by_name.get(name.lower()):
                    found.append(max(copies, key=lambda copy: len(set(copy.split(os.sep)) & set(path.split(os.sep)))))
                elif shared_folder and self.contents(shared := os.path.join(shared_folder, name)):
                    found.append(shared)
            return list(dict.fromkeys(found))

        def with_linked(path: str) -> list[str]:
            files = [path]
            for file in files:
                files += [other for other in linked(file) if other not in files]
            return files

        return [NativeModule(self, with_linked(path)) for path in paths]

    def _named(self, path: str) -> set[str]:
        contents = self.contents(path)
        if contents is None or not contents.opens_libraries:
            return set()
        pattern = _NAMED["dll" if path.lower().endswith((".dll", ".pyd")) else "so"]
        linked = set(contents.binary.needed)
        return {name for name in find_texts(path, contents.constants, pattern) if name.lower() not in linked}


class NativeModule:
    """A binary that Python imports or opens, with those of the package's own libraries that it links to."""

    def __init__(self, inventory: Inventory, files: list[str]) -> None:
        self._inventory = inventory
        self.path, self.files = files[0], files
        self._contents = {path: contents for path in files if (contents := inventory.contents(path))}
        self.needed = {name for contents in self._contents.values() for name in contents.binary.needed}
        self.has_gpu_code = any(contents.gpu_code for contents in self._contents.values())

    @cached_property
    def extends_framework(self) -> bool:
        return any(map(is_of_framework, self.needed))

    @cached_property
    def links_to_cuda(self) -> bool:
        of_framework = filter(is_of_framework, self.needed)
        pattern = probe_of(EXTENDED_FRAMEWORK).cuda_libraries
        return any(map(is_nvidia_library, self.needed)) or any(re.fullmatch(pattern, name) for name in of_framework)

    @cached_property
    def uses_cuda(self) -> bool:
        """Whether it computes on the GPU. Video codecs and tools name only the driver or CUDA's runtime."""
        if self.has_gpu_code or self.links_to_cuda:
            return True
        small = (path for path, contents in self._contents.items() if _constants_size(contents) <= _MOST_CONSTANTS)
        return any(_component(name) in _ARITHMETIC for path in small for name in self._inventory.named(path))

    @cached_property
    def opened_by_name(self) -> dict[str, str]:
        """The libraries that it can't compute without and does not link to, each with the file that names it.

        NCCL, CUPTI and their like are opened only for several GPUs or for profiling. NVIDIA's static libraries
        name NVRTC, and do without it.
        """
        needed = _ARITHMETIC if self.has_gpu_code else (*_ARITHMETIC, "cudart", "nvrtc")
        named = ((name, path) for path in self.files for name in sorted(self._inventory.named(path)))
        return {name: path for name, path in named if _component(name) in needed}

    @cached_property
    def gpu_code(self) -> fatbin.GpuCode:
        return fatbin.read_gpu_code(path for path, contents in self._contents.items() if contents.gpu_code)

    @cached_property
    def architectures(self) -> tuple[str, ...]:
        return fatbin.common_targets(self.gpu_code, _RARE_TARGET)

    @cached_property
    def static_runtime(self) -> str | None:
        """The major release of the CUDA runtime that is built into it."""
        with_code = (item for item in self._contents.items() if item[1].gpu_code and item[1].opens_libraries)
        names = {
            name for path, contents in with_code for name in find_texts(path, contents.constants, _DRIVER_FUNCTIONS)
        }
        return next((cuda for name, cuda in _FIRST_ASKED_FOR.items() if name in names), None)

    @cached_property
    def size(self) -> int:
        return sum(map(disk.getsize, self.files))


def _contents_or_none(path: str) -> Contents | None:
    try:
        return read_contents(path)
    except DamagedBinary:
        return None


def _constants_size(contents: Contents) -> int:
    return sum(size for _, size in contents.constants)


def _component(library: str) -> str | None:
    component = component_of_library(library)
    return component.name if component else None
