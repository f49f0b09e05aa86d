"""The GPU packages of one environment, other than the frameworks, judged from their binaries."""

import os
import re
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, component_of_package
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.elf import elf_or_none, section_or_all
from gpuenv_gui.loader.pe import pe_or_none
from gpuenv_gui.model.snapshot import Distribution, Environment, GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.catalogue import DEFAULT_FRAMEWORK, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.probe import loading
from gpuenv_gui.probe.package_probe import add_on_probe_of
from gpuenv_gui.probe.packages import recorded_files


def probe_gpu_packages(host: Host, environment: Environment) -> tuple[GpuPackage, ...]:
    """Examine the packages of an environment whose frameworks have been examined."""
    found = (_examine(host, environment, item) for item in environment.distributions if _is_candidate(item.name))
    return tuple(filter(None, found))


def _is_candidate(name: str) -> bool:
    of_framework = any(re.fullmatch(f"{entry.distributions}|{entry.parts}", name) for entry in entries())
    return not (of_framework or name in FRAMEWORK_TITLES or component_of_package(name))


def _examine(host: Host, environment: Environment, installed: Distribution) -> GpuPackage | None:
    name = installed.name.replace("-", "_")
    entry, probe = entry_of(name), add_on_probe_of(name)
    files = [path for path, _ in recorded_files(Path(installed.site, installed.info), r"\.(so[\d.]*|pyd|dll),")]
    read = pe_or_none if host.system == "windows" else elf_or_none
    needed = {path: binary.needed for path in files if (binary := read(path))}
    linked = [path for path, names in needed.items() if any(component_of_library(n) or "torch" in n for n in names)]
    if not (linked or entry.is_listed):
        return None
    folders = Counter(os.path.relpath(path, installed.site).split(os.sep)[0].partition(".")[0] for path in files)
    package = GpuPackage(
        name,
        installed.version,
        installed.name,
        installed.site,
        cuda_build=True,
        module=entry.import_name or next(iter(folders), name),
        loads_after=(DEFAULT_FRAMEWORK,),
        display_name=entry.title if entry.is_listed else "",
    )
    chosen = probe.choose_binaries(environment, package, list(needed))
    binaries = chosen if chosen is not None else (linked or sorted(needed, key=os.path.getsize))[-1:]
    package = replace(package, binaries=tuple(binaries))
    try:
        package = _follow(host, environment, package) if binaries else package
    except (OSError, DamagedBinary):
        package = replace(package, not_checked=msg("its files do not say which CUDA it was built for"))
    return probe.complete(host, environment, package)


def _follow(host: Host, environment: Environment, package: GpuPackage) -> GpuPackage:
    probe = add_on_probe_of(package.name)
    loader = loading.start(host, environment, package, package.binaries[0])
    for framework in environment.frameworks:
        if framework.name in package.loads_after:
            own = loading.files_matching(Path(framework.site, framework.name, "lib", "*"))
            for path in (*(library.path for library in framework.libraries if library.path), *own):
                loader.preload(path, "framework")
    probe.before_loading(host, environment, package, loader)
    for path in package.binaries:
        loader.use_file(path)
    texts = section_or_all(package.binaries[0], b".rodata")
    named = {name.decode() for name in re.findall(rb"libcublas\.so\.\d+|cublas64_\d+\.dll", texts)}
    for name in probe.opened_by_name(package, sorted(named)):
        loader.load(name)
    names = " ".join(file.name for file in loader.in_use())
    cuda = re.search(r"(?:cudart|cublas)(?:\.so\.|64_)(1\d)", names)
    package = replace(package, cuda=cuda and cuda[1])
    finished = loading.finish(host, environment, package, loader, ("cublas", "cudnn"))
    assert isinstance(finished, GpuPackage)
    return finished
