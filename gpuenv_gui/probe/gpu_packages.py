"""The GPU packages of one environment, other than the frameworks. docs/gpu-packages.md tells how they are judged."""

import os
import re
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_package
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.windows import conda_dll_folder
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.snapshot import Distribution, Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.probe.binaries import variants
from gpuenv_gui.probe.binaries.choice import Choice, loads, with_architectures
from gpuenv_gui.probe.binaries.files import compiles_its_kernels, has_code, top_module, was_a_binary
from gpuenv_gui.probe.binaries.inventory import NativeModule, is_extension, python_of
from gpuenv_gui.probe.binaries.source import Source
from gpuenv_gui.probe.binaries.surroundings import Surroundings
from gpuenv_gui.probe.binaries.trial import Trial
from gpuenv_gui.probe.conflicting_copies import resolve_with_hooks
from gpuenv_gui.probe.package_probe import add_on_probe_of

# NVIDIA's tools, bindings and libraries without kernels of their own serve other packages, and compute nothing.
_NVIDIA_TOOLS = re.compile(r"(nvidia|cuda|nvmath|nsight)-.*")
# These hold most of an environment's binaries, and never one for CUDA. Passing over them only saves time.
_LARGE_AND_FOR_THE_CPU = re.compile(
    r"numpy|scipy|pandas|pillow|matplotlib|h5py|scikit-(learn|image)|statsmodels|av|lxml|grpcio|cython|pywin32"
    r"|pyside\d.*|pyqt\d.*"
)
_NAMED_FOR_GPU = re.compile(r"(?<![a-z])(cuda|gpu|cu\d\d)(?![a-z])")
_EXTENSION_BUILDER = "cpp_extension"
# Packages with kernels of their own open these for a few operations, whereas cuBLAS and cuDNN do the main work.
_FOR_SOME_OPERATIONS = ("cufft", "curand", "cusolver", "cusparse")


def probe_gpu_packages(host: Host, environment: Environment) -> tuple[GpuPackage, ...]:
    """Examine the packages of an environment whose frameworks have been examined."""
    if host.system == "other":
        return ()
    around = Surroundings(host, environment)
    candidates = (installed for installed in environment.distributions if _is_candidate(installed.name))
    return tuple(filter(None, (_Examination(around, installed).result() for installed in candidates)))


def _is_candidate(name: str) -> bool:
    is_part_of_framework = name in FRAMEWORK_TITLES or _of_frameworks().fullmatch(name)
    return not (is_part_of_framework or component_of_package(name) or _LARGE_AND_FOR_THE_CPU.fullmatch(name))


@cache
def _of_frameworks() -> re.Pattern[str]:
    return re.compile("|".join(f"{entry.distributions}|{entry.parts}|{entry.cuda_parts}" for entry in entries()))


class _Examination:
    def __init__(self, around: Surroundings, installed: Distribution) -> None:
        self._around, self._installed = around, installed
        self._host, self._environment = around.host, around.environment
        self._name = re.sub(r"\W", "_", installed.name)
        self._entry = entry_of(self._name)
        self._is_nvidias = bool(_NVIDIA_TOOLS.fullmatch(installed.name)) and not self._entry.is_listed
        self._is_named_for_gpu = bool(_NAMED_FOR_GPU.search(f"{installed.name} {installed.version}"))
        self._files = around.files_of(installed)

    def result(self) -> GpuPackage | None:
        """Return what was found, or None if this is no GPU package."""
        try:
            modules = self._gpu_modules()
        except OSError:
            modules = []
        unreadable = self._damaged_binaries()
        is_unbuilt = self._files.is_from_source and not self._files.binaries and self._is_named_for_gpu
        if not (modules or self._entry.is_listed or unreadable or is_unbuilt):
            return replace(self._described([]), facts={"compiles_with": "nvcc"}) if self._needs_nvcc() else None
        if modules and self._only_holds_libraries(modules):
            return None
        probe = add_on_probe_of(self._name)
        package = probe.prepare(self._host, self._environment, self._described(modules))
        if package is None or (package.is_auxiliary and self._is_for_other_releases(modules)):
            return None
        try:
            package = self._judged(package, modules, unreadable)
        except (OSError, DamagedBinary) as error:
            package = _damaged(package, error)
        return probe.complete(self._host, self._environment, package)

    @property
    def _is_companion(self) -> bool:
        """Whether a framework's own rules compare its release with the framework's."""
        return any(self._installed.name in framework.companions for framework in entries())

    def _is_for_other_releases(self, modules: list[NativeModule]) -> bool:
        """Return whether it picks a binary by the framework's release, and so loads none with this one."""
        framework, root = self._around.framework, self._files.root
        if framework is None or len(modules) < 2 or len(variants.grouped(modules, root)) == len(modules):
            return False
        return all(variants.is_for_another_release(module, root, framework) for module in modules)

    def _needs_nvcc(self) -> bool:
        """Return whether it has no binaries, and has the framework compile them when they are first used."""
        is_possible = self._around.framework is not None and not self._files.binaries
        return is_possible and compiles_its_kernels(self._installed, _EXTENSION_BUILDER)

    def _gpu_modules(self) -> list[NativeModule]:
        prefix, shared = self._environment.prefix, None
        if self._installed.from_conda:
            shared = conda_dll_folder(prefix) if self._host.system == "windows" else os.path.join(prefix, "lib")
        suffixes = (".dll", ".pyd")
        own = (path for path in self._files.binaries if path.endswith(suffixes) == (self._host.system == "windows"))
        if self._is_nvidias:
            extensions = list(filter(is_extension, own))
            modules = self._around.inventory.modules(self._files.binaries if extensions else ())
            return [module for module in modules if module.path in extensions and module.has_gpu_code]
        modules = self._around.inventory.modules(own, shared)
        wanted = (module for module in modules if module.extends_framework or module.uses_cuda)
        return [module for module in wanted if not variants.is_for_another_maker(module)]

    def _damaged_binaries(self) -> list[str]:
        """Return those that are missing or cut short, if the package looks like one for the GPU without them."""
        if self._is_nvidias or self._installed.from_conda:  # conda moves files that pip has recorded
            return []
        unreadable = [path for path in self._files.binaries if self._around.inventory.contents(path) is None]
        return list(filter(was_a_binary, unreadable)) if unreadable and self._looks_like_gpu_package() else []

    def _only_holds_libraries(self, modules: list[NativeModule]) -> bool:
        """Return whether it has nothing to run. Such libraries are judged with the package that loads them."""
        if self._entry.is_listed or any(module.extends_framework or is_extension(module.path) for module in modules):
            return False
        return bool(self._around.dependencies.dependents(self._installed.name)) and not has_code(self._installed)

    def _looks_like_gpu_package(self) -> bool:
        plain = (line for line in self._installed.requires if "extra" not in line)
        return self._entry.is_listed or self._is_named_for_gpu or EXTENDED_FRAMEWORK in map(name_in, plain)

    def _described(self, modules: list[NativeModule]) -> GpuPackage:
        installed, entry, dependencies = self._installed, self._entry, self._around.dependencies
        applications = dependencies.applications(installed.name)
        frameworks = {framework.distribution for framework in self._environment.frameworks if framework.cuda_build}
        came_along = any(frameworks & dependencies.of(name) for name in applications)
        # The wheel libcuml holds all the kernels of cuml.
        is_core = any(installed.name == f"lib{name}" for name in applications)
        is_known = entry.is_listed or self._is_companion or is_core
        cuda_build: bool | None = True
        if modules and not entry.is_listed and not any(module.uses_cuda for module in modules):
            cuda_build = False if installed.version.endswith("cpu") else None
        return GpuPackage(
            self._name,
            installed.version,
            installed.name,
            installed.site,
            cuda_build=cuda_build,
            module=entry.import_name or self._import_name(modules),
            display_name=entry.title if entry.is_listed else "",
            required_by=tuple(applications),
            is_auxiliary=not is_known and came_along,
        )

    def _import_name(self, modules: list[NativeModule]) -> str:
        """Return the outermost regular package that holds one of the binaries, or else the binary's own name."""
        root = self._files.root
        for module in sorted(modules, key=lambda module: (not module.has_gpu_code, -module.size)):
            *folders, file = module.path.removeprefix(root + os.sep).split(os.sep)
            first = 2 if folders[:1] == ["nvidia"] else 1  # all of NVIDIA's wheels share that one
            for depth in range(first, len(folders) + 1):
                is_package = disk.isfile(os.path.join(root, *folders[:depth], "__init__.py"))
                if is_package and all(name.isidentifier() for name in folders[:depth]):
                    return ".".join(folders[:depth])
            if not folders and not file.startswith("lib"):
                is_wrapped = disk.isfile(os.path.join(root, self._name, "__init__.py"))
                return self._name if is_wrapped else file.partition(".")[0]
        if modules and not has_code(self._installed):
            # A plug-in can't be imported. The package that asks for it loads it.
            return top_module(next(iter(self._around.asking_for(self._installed.name)), self._installed))
        return top_module(self._installed)

    def _judged(self, package: GpuPackage, modules: list[NativeModule], unreadable: list[str]) -> GpuPackage:
        around, environment = self._around, self._environment
        source = Source(self._files.root, package.module)
        if broken := [path for path in unreadable if not (modules or self._entry.is_listed) or source.mentions(path)]:
            raise DamagedBinary(broken[0])
        if self._files.is_from_source and not self._files.binaries:
            package = replace(package, not_checked=msg("it is installed from a source folder"))
        readable = [path for path in self._files.binaries if around.inventory.contents(path)]
        chosen = add_on_probe_of(self._name).choose_binaries(environment, package, readable)
        if self._loads_after_framework(
            package, modules, source, has_binaries=bool(modules if chosen is None else chosen)
        ):
            package = replace(package, loads_after=(EXTENDED_FRAMEWORK,))
        python = short(environment.python_version or "")
        fitting = [module for module in modules if python_of(module.path) in (None, python)]
        if chosen is None and modules and not fitting:
            need = source.need_of(modules[0].path)
            return replace(package, built_for_python=python_of(modules[0].path), need=need)
        if not (fitting if chosen is None else chosen):
            return package
        if any(module.extends_framework for module in modules) and around.framework and not around.after_framework:
            reason = msg(
                "{framework}, which it is compiled against, could not be examined", framework=around.framework.title
            )
            return replace(package, not_checked=reason)

        def follow(chosen: Sequence[NativeModule], start: GpuPackage = package) -> GpuPackage:
            trial = Trial(around, self._installed, start, source, chosen)
            try:
                followed = resolve_with_hooks(self._host, environment, start, trial.resolve)
            except (OSError, DamagedBinary) as error:
                return _damaged(start, error)
            assert isinstance(followed, GpuPackage)
            return followed

        if chosen is None:
            found = Choice(self._files, source, around.framework, follow).judge(
                fitting, every_extension=not self._is_companion
            )
            selected = [module for module in fitting if module.path in found.binaries]
        else:
            selected = around.inventory.modules_at(chosen, self._files.binaries)
            found = with_architectures(follow(selected), selected)
        could_be_helped = selected and around.framework and not found.loads_after and not loads(found)
        if could_be_helped and loads(follow(selected, replace(package, loads_after=(EXTENDED_FRAMEWORK,)))):
            found = replace(found, found_after=EXTENDED_FRAMEWORK)
        if self._entry.is_listed:
            return replace(found, need="required")
        is_optional = _lacks_only_minor_libraries(found, selected) or self._is_for_an_absent_extra(found)
        return replace(found, need="optional") if is_optional and not found.loads_after else found

    def _is_for_an_absent_extra(self, package: GpuPackage) -> bool:
        """Return whether it does without its GPU part unless an extra, which is not installed, was asked for."""
        lines = (line.partition(";") for line in self._installed.requires)
        of_extras = [name_in(name) for name, _, marker in lines if "extra" in marker and _NAMED_FOR_GPU.search(marker)]
        is_absent = bool(of_extras) and not any(map(self._environment.distribution, of_extras))
        return is_absent and package.need == "guarded" and not loads(package)

    def _loads_after_framework(
        self, package: GpuPackage, modules: list[NativeModule], source: Source, *, has_binaries: bool
    ) -> bool:
        """Return whether the package imports the framework, or an application does that needs them both."""
        framework, dependencies = self._around.framework, self._around.dependencies
        if any(module.extends_framework for module in modules):
            return True
        if framework is None:
            return False
        users = (package.distribution, *package.required_by)
        if self._environment.application or any(framework.distribution in dependencies.of(user) for user in users):
            return True
        return has_binaries and source.imports(EXTENDED_FRAMEWORK)


def _lacks_only_minor_libraries(package: GpuPackage, modules: Sequence[NativeModule]) -> bool:
    """Return whether it loads and runs its own kernels, and lacks only libraries that some operations open."""
    linked = {name.lower() for module in modules for name in module.needed}
    minor = [
        library
        for library in package.libraries
        if library.state == "missing"
        and library.component in _FOR_SOME_OPERATIONS
        and library.name.lower() not in linked
    ]
    others = tuple(library for library in package.libraries if library not in minor)
    return bool(minor and package.architectures) and loads(replace(package, libraries=others))


def _damaged(package: GpuPackage, error: OSError | DamagedBinary) -> GpuPackage:
    path = getattr(error, "filename", None) or error.args[0]
    return replace(package, damage=msg("{path} is missing, unreadable or cut short.", path=path))
