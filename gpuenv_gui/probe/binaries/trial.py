"""Follows the loading of some of a package's binaries, after all that its import has loaded first."""

import os
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, cuda_of_libraries, is_nvidia_library, plain_name
from gpuenv_gui.knowledge.cuda import cuda_of_ptx
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework, GpuPackage
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.probe import loading, pathfinder
from gpuenv_gui.probe.binaries.imports import Imports
from gpuenv_gui.probe.binaries.inventory import NativeModule, is_of_framework
from gpuenv_gui.probe.binaries.source import Source
from gpuenv_gui.probe.binaries.surroundings import Surroundings
from gpuenv_gui.probe.cudnn_use import without_unused_parts
from gpuenv_gui.probe.package_probe import add_on_probe_of

_CUDA_IN_NAME = re.compile(r"(?:\+|[-._])(?:pt\d+)?cu(?:da)?(1\d)(\d)?x?(?!\d)")
_NVIDIA_FOLDER = r"""nvidia(["']|[-_./\\]+(cu|nc|nv|[{*]))|(import|from) nvidia"""
_MOST_ROUNDS = 5  # of supplying libraries that in turn need others


class Trial:
    """One way for a package to start. Its methods raise OSError or DamagedBinary for a file that can't be read."""

    def __init__(
        self,
        around: Surroundings,
        distribution: Distribution,
        package: GpuPackage,
        source: Source,
        modules: Sequence[NativeModule],
    ) -> None:
        self._around, self._distribution, self._source, self._modules = around, distribution, source, modules
        self._probe = add_on_probe_of(package.name)
        self._named = {name: path for module in modules for name, path in module.opened_by_name.items()}
        self._package = replace(package, binaries=tuple(module.path for module in modules), cuda=self._cuda(package))

    def resolve(self, host: Host, environment: Environment, _: Framework) -> GpuPackage:
        """Return the package with what it would load, and with what it would not find."""
        loader = self._start(host, environment)
        loading.load_cudnn_parts(loader)
        used = loader.in_use()
        components = {component.name: file for file in used[::-1] if (component := component_of_library(file.name))}
        cudnn = (
            re.search(r"(?:\.so\.|64_)(\d+)", plain_name(components["cudnn"].name)) if "cudnn" in components else None
        )
        package = replace(
            self._package,
            cuda=self._package.cuda or cuda_of_libraries(file.name for file in used if file.path),
            cudnn=cudnn[1] if cudnn else None,
            missing_from_framework=tuple(file.name for file in used if not file.path and is_of_framework(file.name)),
        )
        siblings = filter(self._around.inventory.contents, self._around.files_of(self._distribution).binaries)
        imports = Imports(loader, [path for module in self._modules for path in module.files], list(siblings))
        if not package.missing_from_framework:
            package = replace(package, missing_symbols=tuple(imports.missing_from_framework(self._source)))
        finished = loading.finish(host, environment, package, loader, by_name=components)
        assert isinstance(finished, GpuPackage)
        faults = tuple(fault for fault in finished.system_faults if not is_of_framework(fault.name))
        libraries = without_unused_parts(finished.libraries, (path for one in self._modules for path in one.files))
        return replace(finished, system_faults=faults, libraries=tuple(map(imports.checked, libraries)))

    def _cuda(self, package: GpuPackage) -> str | None:
        """Return the CUDA that it was built with: the libraries' names tell the major, and its PTX the minor."""
        linked = cuda_of_libraries(name for module in self._modules for name in module.needed)
        versions = [module.gpu_code.ptx_version for module in self._modules if module.gpu_code.ptx_version]
        of_ptx = cuda_of_ptx(*max(versions)) if versions else None
        stated = _CUDA_IN_NAME.search(f"{package.distribution} {package.version}")
        in_name = ".".join(filter(None, stated.groups())) if stated else None
        found = linked or of_ptx or next(filter(None, (module.static_runtime for module in self._modules)), None)
        found = found or cuda_of_libraries(self._probe.opened_by_name(package, sorted(self._named))) or in_name
        return next((cuda for cuda in (of_ptx, in_name) if cuda and found and major(cuda) == major(found)), found)

    def _start(self, host: Host, environment: Environment) -> Loader:
        """Load the binaries, and start again for as long as the package turns out to supply what was missing."""
        supplied: dict[str, str] = {}
        loader = self._load(host, environment, None)
        for attempt in range(_MOST_ROUNDS):
            missing = [file.name for file in loader.in_use() if file.path is None and self._could_supply(file.name)]
            more = {
                name: path
                for name in missing
                if attempt and name not in supplied and (path := self._supplied(host, name))
            }
            if not missing or (attempt and not more):
                break
            supplied = more | supplied
            loader = self._load(host, environment, list(supplied.values()))
        return loader

    def _load(self, host: Host, environment: Environment, supplied: list[str] | None) -> Loader:
        """Follow one start. Without `supplied`, what the package's source does to find libraries is left out."""
        package, opener = self._package, self._modules[0].path
        after = self._around.after_framework if EXTENDED_FRAMEWORK in package.loads_after else None
        is_late = after is not None and self._imports_framework_late
        loader = after.branch(opener) if after and not is_late else Loader(host, environment, opener)
        loader.is_judged_elsewhere = is_of_framework
        loading.run_hook(environment, package, loader)
        self._probe.before_loading(host, environment, package, loader)
        if supplied is not None:
            self._search_as_its_source_does(host, environment, loader, supplied)
        for module in self._modules:
            # With `winmode`, ctypes searches PATH as programs do.
            is_plain = supplied is not None and module.path.endswith(".dll") and self._source.has("winmode")
            loader.use_file(module.path, "beside" if is_plain else None)
        if after and is_late:
            loader.take_over(after)
        self._open_by_name(loader)
        return loader

    @cached_property
    def _imports_framework_late(self) -> bool:
        """Whether its binary is imported first, so that the framework's libraries serve only what it opens by name."""
        if any(module.extends_framework for module in self._modules) or self._package.required_by:
            return False
        return any(self._source.imports_before(module.path, EXTENDED_FRAMEWORK) for module in self._modules)

    def _search_as_its_source_does(
        self, host: Host, environment: Environment, loader: Loader, supplied: list[str]
    ) -> None:
        source, search = self._source, loader.search
        if source.has("load_nvidia_dynamic_lib"):
            names = [*(name for module in self._modules for name in sorted(module.needed)), *self._named]
            pathfinder.preload(host, environment, self._package, loader, names)
        if host.system == "windows" and source.has("add_dll_directory|AddDllDirectory"):
            own = self._around.files_of(self._distribution).binaries
            search.added_folders += dict.fromkeys(os.path.dirname(path) for path in own if path.endswith(".dll"))
            if source.has(r"""["']PATH["'][^\n]{1,12}split"""):
                search.added_folders += search.path_folders
        # To link to a framework's file is to be loaded after that framework, and after its CUDA libraries.
        for framework in environment.frameworks:
            if any(path.startswith(os.path.join(framework.site, framework.name, "")) for path in supplied):
                supplied = [*(library.path for library in framework.libraries if library.path), *supplied]
        for path in supplied:
            loader.preload(path, "framework")

    def _could_supply(self, library: str) -> bool:
        if is_of_framework(library) or library.startswith(("libcuda.", "libnvidia-", "nvcuda.", "libpython")):
            return False
        is_on_path = library.endswith(".dll") and any(
            disk.isfile(os.path.join(folder, library)) for folder in self._around.host.dll_path()
        )
        return is_nvidia_library(library) or is_on_path or bool(self._around.copies_of(library))

    def _supplied(self, host: Host, name: str) -> str | None:
        """Return the file that the package's Python code, or that of one that it imports, opens for this name."""
        around, source, own = self._around, self._source, self._distribution.name
        copies, declared = around.copies_of(name), set(map(name_in, self._distribution.requires))
        related = declared | around.dependencies.of(own)
        if not is_nvidia_library(name):
            # Nothing else ships a library of that name, so the two are made to be used together.
            related |= {own, *(framework.distribution for framework in around.environment.frameworks)}
            # An extra's packages bring their own, and a plug-in is loaded by the package that asks for it.
            partners = declared | {other.name for other in around.asking_for(own)}
            related = related.union(partners, *map(around.dependencies.of, partners))
            return next((path for owner, path in copies if owner in related), None)
        if not source.opens_libraries:
            return None
        for owner, path in copies:
            if owner == own:
                is_opened = source.has(rf"\*\.(dll|so)|{re.escape(name.partition('.')[0])}")
            elif f"{os.sep}nvidia{os.sep}" in path:
                is_opened = owner in related or "cuda-toolkit" in declared or source.has(_NVIDIA_FOLDER)
                is_opened = is_opened or "cuda-toolkit" in self._required_by_suppliers
            else:
                is_opened = owner in related and not component_of_library(name)
            if is_opened:
                return path
        homes = [host.environ.get(variable) for variable in ("CUDA_PATH", "CUDA_HOME") if source.has(variable)]
        folders = ("bin", os.path.join("bin", "x64")) if host.system == "windows" else ("lib64", "lib")
        paths = (os.path.join(home, folder, name) for home in homes if home for folder in folders)
        return next(filter(disk.isfile, paths), None)

    @cached_property
    def _required_by_suppliers(self) -> set[str]:
        """What the packages require whose libraries it links to. Each loads its own, after all that those need."""
        linked = {name for module in self._modules for name in module.needed if not is_of_framework(name)}
        owners = {owner for name in linked for owner, _ in self._around.copies_of(name)}
        owners &= set(map(name_in, self._distribution.requires))
        suppliers = filter(None, map(self._around.environment.distribution, owners))
        return {name_in(line) for supplier in suppliers for line in supplier.requires}

    def _open_by_name(self, loader: Loader) -> None:
        """Ask for each library once. Of the names for several releases, any one that is found will do."""
        releases: dict[str, list[str]] = {}
        for name in self._probe.opened_by_name(self._package, sorted(self._named)):
            releases.setdefault(re.split(r"\.so|64_", name)[0], []).append(name)
        for names in releases.values():
            cuda = major(self._package.cuda or "")
            names.sort(
                key=lambda name: (
                    major(cuda_of_libraries([name]) or "") == cuda,
                    release(name.partition("64_")[2] or name),
                ),
                reverse=True,
            )
            found = (name for name in names if self._is_within_reach(loader, name))
            name = next(found, names[0]) if len(names) > 1 else names[0]
            loader.load(name, asker=self._asker(loader, name))

    def _asker(self, loader: Loader, name: str) -> str | None:
        return loader.search.resolve_folders(self._named[name]) if name in self._named else None

    def _is_within_reach(self, loader: Loader, name: str) -> bool:
        other = loader.branch(loader.opener)
        other.load(name, asker=self._asker(loader, name))
        return other.in_use()[0].path is not None or self._supplied(self._around.host, name) is not None
