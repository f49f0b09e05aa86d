"""Which of a package's binaries decide whether it works."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from gpuenv_gui.knowledge.components import cuda_of_libraries
from gpuenv_gui.model.snapshot import Framework, GpuPackage
from gpuenv_gui.model.versions import major
from gpuenv_gui.probe.binaries import variants
from gpuenv_gui.probe.binaries.files import InstalledFiles
from gpuenv_gui.probe.binaries.inventory import NativeModule
from gpuenv_gui.probe.binaries.source import Source

Group = list[NativeModule]  # alternatives, of which one has to load
_MOST_TRIALS = 12


class Choice:
    """`follow` works out what would become of the package if it loaded the given binaries."""

    def __init__(
        self,
        files: InstalledFiles,
        source: Source,
        framework: Framework | None,
        follow: Callable[[Sequence[NativeModule]], GpuPackage],
    ) -> None:
        self._root, self._binaries = files.root, files.binaries
        self._source, self._framework, self._follow = source, framework, follow

    def judge(self, modules: list[NativeModule], *, every_extension: bool) -> GpuPackage:
        """Judge it by the binaries that its import needs. If the source names none, judge it by its main one."""
        groups = variants.grouped(modules, self._root)
        required = [module for module in modules if self._source.need_of(module.path) == "required"]
        has_code = any(module.has_gpu_code for module in modules)
        if required:
            package = with_architectures(self._follow(required), required)
            if not has_code or any(module.has_gpu_code for module in required) or not loads(package):
                return package
        groups.sort(key=self._importance, reverse=True)
        main = self._best_of(groups[0])
        if loads(main) and every_extension:
            # Its extensions are compiled together, but only some may call what the framework has dropped.
            others = (group for group in groups[1:_MOST_TRIALS] if len(group) == 1 and group[0].extends_framework)
            unfit = (package for package in map(self._best_of, others) if package.missing_symbols)
            return next((package for package in unfit if package.need in ("unknown", main.need)), main)
        if loads(main) or main.missing_symbols or main.missing_from_framework or main.damage:
            return main
        # A library that one backend lacks is no fault while another backend works.
        lacks_cuda = any(library.state != "found" for library in main.libraries)
        peers = [group for group in groups[1:] if not lacks_cuda or _kind(group) >= _kind(groups[0])]
        return next(filter(loads, map(self._best_of, peers[:_MOST_TRIALS])), main)

    def _importance(self, group: Group) -> tuple[tuple[bool, ...], bool, int, int]:
        targets = {target.partition("_")[2] for module in group for target in module.architectures}
        is_mentioned = any(self._source.mentions(module.path) for module in group)
        return _kind(group), is_mentioned, len(targets), max(module.size for module in group)

    def _best_of(self, group: Group) -> GpuPackage:
        framework = self._framework
        fitting = [
            module
            for module in group
            if not (framework and variants.is_for_another_release(module, self._root, framework))
        ]
        # A build for the CPU beside those for CUDA is no way to use the GPU.
        candidates = [module for module in fitting if module.uses_cuda] or fitting or group
        candidates = sorted(candidates, key=self._preference)[: _MOST_TRIALS if fitting else 1]
        tried = []
        for module in candidates:
            tried.append((self._follow([module]), module))
            if loads(tried[-1][0]):
                break
        package, module = min(tried, key=lambda pair: (not loads(pair[0]), bool(pair[0].missing_symbols)))
        same_cuda = [other for other in candidates if _cuda_major(other) == _cuda_major(module)]
        is_extra = all(variants.is_for_one_gpu(other) and variants.names_its_gpu(other) for other in same_cuda)
        if len(same_cuda) > 1 or not is_extra:
            package = with_architectures(package, same_cuda)
        is_optional = not fitting or (is_extra and len(same_cuda) == 1)
        need = self._source.need_of(module.path)
        if need != "required" and (is_optional or variants.is_one_backend(module, self._root, self._binaries)):
            return replace(package, need="optional")
        return replace(package, need=need)

    def _preference(self, module: NativeModule) -> tuple[bool, int]:
        """Put the framework's CUDA first, and then the oldest, which the most drivers run."""
        cuda = _cuda_major(module)
        return not (self._framework and major(self._framework.cuda or "") == cuda), cuda


def with_architectures(package: GpuPackage, modules: Sequence[NativeModule]) -> GpuPackage:
    """Add the GPUs that any of these binaries has code for. Each may serve only some."""
    targets = dict.fromkeys(target for module in modules for target in module.architectures)
    return replace(package, architectures=tuple(targets))


def loads(package: GpuPackage) -> bool:
    faults = package.missing_symbols or package.missing_from_framework or package.system_faults or package.damage
    return not faults and not any(
        library.state != "found" or library.lacks_symbols_for for library in package.libraries
    )


def _cuda_major(module: NativeModule) -> int:
    return major(cuda_of_libraries(module.needed) or module.static_runtime or "")


def _kind(group: Group) -> tuple[bool, ...]:
    """Rank the kernels that serve every GPU above those for a few, and those above binaries without kernels."""
    with_code = [module for module in group if module.has_gpu_code]
    is_general = len(with_code) > 1 or not all(map(variants.is_for_one_gpu, with_code))
    return is_general, bool(with_code), any(module.uses_cuda for module in group)
