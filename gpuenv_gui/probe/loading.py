"""The beginning and the end of following a framework's start, which are the same for all."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import (
    SELF_CONTAINED,
    component_of_library,
    cudnn_parts_of,
    soname,
    wheel_libraries,
)
from gpuenv_gui.loader.elf import DamagedElf, mapped, section_or_all, symbols
from gpuenv_gui.loader.linux import Loaded, Loader
from gpuenv_gui.model.snapshot import Environment, Framework, Library, SystemFault
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.packages.frameworks import cuda_wheels_of
from gpuenv_gui.probe.alternative_copies import with_spares
from gpuenv_gui.probe.libraries import identify
from gpuenv_gui.probe.packages import recorded_files

# The driver has rules of its own, and the others are part of the interpreter.
_NOT_JUDGED = ("libcuda.so", "libnvidia-", "libpython", "ld-linux")
_VERSIONED = ("libstdc++.so.6", "libc.so.6", "libm.so.6")


def start(host: Host, environment: Environment, framework: Framework, opener: str | Path) -> Loader:
    """The process as it is before the framework's own code runs."""
    loader = Loader(host, environment.python, str(opener), environment.markers["platform_machine"])
    hook = environment.hook_for(framework.name)
    for path in hook.preload if hook else ():
        loader.preload(os.path.join(environment.site, path), "hook")
    return loader


def finish(
    host: Host, environment: Environment, framework: Framework, loader: Loader, by_name: Collection[str] = ()
) -> Framework:
    """`by_name` are the components that the framework leaves the loader to find, and does not open by path."""
    _load_cudnn_parts(loader)
    identified = identify(host, environment, list(loader.cuda_libraries()))
    asked_for = {wheel.package: wheel.lowest for wheel in cuda_wheels_of(framework, environment)}
    libraries = tuple(
        library if _is_as_asked(library, asked_for) else _with_callers_checked(library, loader)
        for library in identified
    )
    framework = replace(
        framework, libraries=libraries, system_faults=tuple(_faults(host, environment, framework, loader))
    )
    unsearched = list(framework.unsearched)
    for component, paths in wheel_libraries(framework.cuda or "", framework.cudnn_wanted).items():
        files = [os.path.join(environment.site, path) for path in paths]
        # A wheel's library finds its companions, and nvJitLink, by its own RUNPATH.
        if any(map(loader.search.is_shadowed, files)) or (component in by_name and not loader.would_choose(files[-1])):
            unsearched.append(component)
    return with_spares(host, environment, replace(framework, unsearched=tuple(unsearched)), loader.search.needed)


def sonames(framework: Framework, components: Iterable[str]) -> list[str]:
    """The names by which this build opens these."""
    cudnn = framework.cudnn and f"libcudnn.so.{major(framework.cudnn)}"
    return list(filter(None, (cudnn if name == "cudnn" else soname(name, framework.cuda or "") for name in components)))


def _is_as_asked(library: Library, lowest: Mapping[str, str]) -> bool:
    """Return whether it comes from a wheel that the framework asks for, which spares reading their symbols."""
    needed = lowest.get(library.owner or "")
    return needed is not None and parts(library.version or "") >= parts(needed)


def _with_callers_checked(library: Library, loader: Loader) -> Library:
    """Note the file, if any, that calls a function which this copy lacks. Importing it would fail."""
    prefix = SELF_CONTAINED.get(library.component)
    if prefix is None or library.path is None or library.state != "found":
        return library
    offered = symbols(library.path, prefix, defined=True)
    callers = (file.path for file in loader.in_use() if file.path and file.elf and library.name in file.elf.needed)
    unserved = (path for path in callers if symbols(path, prefix, defined=False) - offered)
    return replace(library, lacks_symbols_for=next(unserved, None))


def _load_cudnn_parts(loader: Loader) -> None:
    """From version 8 the main library only dispatches, to parts that it names and that are searched for afresh."""
    for main in loader.in_use():
        if main.path and main.elf and main.name.startswith("libcudnn.so"):
            with mapped(main.path) as data:
                parts = cudnn_parts_of(main.elf.soname or main.name)
                named = [part for part in parts if data.find(part.split(".")[0].encode()) >= 0]
            for part in named:
                loader.load(part, main.path)


def _faults(host: Host, environment: Environment, framework: Framework, loader: Loader) -> Iterator[SystemFault]:
    """Raises for a file of the framework's own that is missing or damaged."""
    loaded = {each.name: each for each in loader.in_use()}
    others = [
        each for each in loaded.values() if not (component_of_library(each.name) or each.name.startswith(_NOT_JUDGED))
    ]
    require_own_files(environment, framework, [each.name for each in loaded.values() if each.path is None])
    for each in others:
        if each.path and each.elf is None:
            raise DamagedElf(each.path)
    # A system without this cache, such as NixOS, finds its libraries in ways that are not followed here.
    if host.linker_cache:
        yield from (SystemFault(each.name, each.asker) for each in others if each.path is None)
    for name in _VERSIONED:
        if name in loaded and (fault := _outdated(loaded[name], loaded.values(), loader)):
            yield fault


def require_own_files(environment: Environment, framework: Framework, missing: Collection[str]) -> None:
    """Raises if one of the libraries that were not found is one that the framework should have brought."""
    distribution = environment.distribution(framework.distribution)
    names = set(map(str.lower, missing))
    for path, _ in recorded_files(Path(distribution.site, distribution.info)) if distribution and names else ():
        if os.path.basename(path).lower() in names and not disk.isfile(path):
            raise FileNotFoundError(path)


def _outdated(library: Loaded, users: Collection[Loaded], loader: Loader) -> SystemFault | None:
    if library.path is None:
        return None
    # A module imported earlier, such as NumPy, may have brought in the interpreter's copy instead.
    copies = {library.path, next(loader.search.copies(library.name, ()), (library.path,))[0]}
    needs = {
        version: user.path
        for user in users
        if user.path and user.elf
        for name, version in user.elf.versions
        if name == library.name
    }
    for copy in copies:
        if needs:
            texts = section_or_all(copy, b".dynstr")
            # Linkers put versions last.
            needs = {version: user for version, user in needs.items() if texts.rfind(os.fsencode(version) + b"\0") < 0}
    return next((SystemFault(library.name, user, library.path, version) for version, user in needs.items()), None)
