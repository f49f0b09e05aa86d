"""Finds the outside copies of a hook's libraries that another package could load before the framework does."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, real_key
from gpuenv_gui.knowledge.components import component_of_library, dll_name, soname
from gpuenv_gui.knowledge.cuda import cudnn_satisfies
from gpuenv_gui.loader.elf import elf_or_none, symbols
from gpuenv_gui.loader.linux_search import Place, Search, tidy
from gpuenv_gui.loader.pe import X64, pe_or_none
from gpuenv_gui.model.hook import Hook, Rival
from gpuenv_gui.model.snapshot import Environment, FoundBy, Framework, Library
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.probe.hook import fingerprint
from gpuenv_gui.probe.libraries import identify

Copy = Sequence[Library]  # the files of one component in one folder, the main one last
Resolve = Callable[[Host, Environment, Framework], Framework]


def rivals_of(host: Host, environment: Environment, files: Sequence[str]) -> tuple[Rival, ...]:
    """Return the copies that these files can stand in for: the older, the damaged, and those for another CUDA.

    A newer one is left alone, because a package that loads it may need it.
    """
    rivals = []
    for own_files, copy in _outside_copies(host, environment, files, every=True):
        ours, theirs = identify(host, environment, own_files), identify(host, environment, copy)
        other_cuda = _other_cuda(theirs[-1], ours[-1].built_for_cuda)
        if other_cuda or _is_damaged(theirs) or _is_older(theirs, ours):
            spared_for = _runtime_names(host, other_cuda) if other_cuda else ()
            paths = {library.name: disk.realpath(library.path or "") for library in theirs}
            rivals += [Rival(name, path, fingerprint(path), spared_for) for name, path in paths.items()]
    return tuple(dict.fromkeys(rivals))


def with_hooks(host: Host, environment: Environment, framework: Framework, resolve: Resolve) -> Framework:
    """Follow a framework's start, with what the other frameworks' hooks do to it, and what its own can't prevent."""
    resolved = resolve(host, environment, framework)
    own = environment.hook_for(framework.name)
    lent = [path for hook in environment.hooks if hook is not own for path in _loaded_early(hook, resolved)]
    if lent:
        base = own or Hook(framework.name, "")
        joined = replace(base, preload=(*lent, *base.preload))
        resolved = resolve(host, replace(environment, hooks=(joined,)), framework)
    return replace(resolved, rivals=tuple(_unguarded(host, environment, resolved, own))) if own else resolved


def _loaded_early(hook: Hook, other: Framework) -> list[str]:
    """Return what a hook loads when it sees that another framework is about to load a rival."""
    names = {library.name.lower() for library in other.libraries}
    rivals = [rival for rival in hook.rivals if names.isdisjoint(rival.spared_for)]
    threatened = {library.component for library in other.libraries if _is_among(library, rivals)}
    for library in other.libraries:
        is_hooks = any(os.path.normpath(library.path or "").endswith(os.path.normpath(path)) for path in hook.preload)
        if library.path and not is_hooks and not _is_among(library, rivals):
            threatened.discard(library.component)  # it has a copy of its own
    return [path for path in hook.preload if _component(path) in threatened]


def _unguarded(host: Host, environment: Environment, framework: Framework, hook: Hook) -> Iterator[Library]:
    """Yield the main file of each copy that would not do for the framework, and that the hook does not know."""
    hooked = {library.component for library in framework.libraries if library.found_by == "hook"}
    files = [os.path.join(environment.site, path) for path in hook.preload if _component(path) in hooked]
    for own_files, copy in _outside_copies(host, environment, files, every=False):
        if all(_is_among(library, hook.rivals) for library in copy):
            continue
        others = [library for library in framework.libraries if library.component not in ("cudnn", copy[0].component)]
        theirs = identify(host, environment, [*others, *copy])[len(others) :]
        main, ours = theirs[-1], identify(host, environment, own_files)
        too_old = any(library.lacks_symbols_for for library in theirs) or (
            main.component == "cudnn"
            and main.version is not None
            and not cudnn_satisfies(main.version, framework.cudnn or main.version)
        )
        if (too_old and _is_older(theirs, ours)) or _is_damaged(theirs) or _other_cuda(main, ours[-1].built_for_cuda):
            yield main


def _outside_copies(
    host: Host, environment: Environment, files: Sequence[str], *, every: bool
) -> Iterator[tuple[Copy, Copy]]:
    """Yield pairs of the hook's copy and another. Without `every`, only what a search by name finds first counts."""
    ours: dict[str, list[Library]] = defaultdict(list)
    theirs: dict[tuple[str, str], list[Library]] = defaultdict(list)
    site = os.path.join(real_key(environment.site), "")
    for file in filter(disk.isfile, files):
        if not (component := _component(file)):
            continue
        name = os.path.basename(file)
        ours[component].append(Library(name, component, "found", tidy(file), "hook"))
        for path, found_by in list(_found_by_name(host, environment, file))[: None if every else 1]:
            if real_key(path) != real_key(file) and not real_key(path).startswith(site):
                is_whole = (pe_or_none if host.system == "windows" else elf_or_none)(path)
                library = Library(name, component, "found" if is_whole else "damaged", path, found_by)
                if all(known.name != name for known in theirs[component, os.path.dirname(path)]):
                    theirs[component, os.path.dirname(path)].append(library)
    return ((ours[component], copy) for (component, _), copy in theirs.items())


def _found_by_name(host: Host, environment: Environment, file: str) -> Iterator[Place]:
    name = os.path.basename(file)
    if host.system != "windows":
        if elf := elf_or_none(file):
            yield from Search(host, environment.python, elf.machine, environment.markers["platform_machine"]).copies(
                name, ()
            )
        return
    folders: list[tuple[str, FoundBy]] = [
        (os.path.dirname(environment.markers.get("base_executable") or environment.python), "program"),
        (str(host.windows_folder / "System32"), "system"),
        (str(host.windows_folder), "system"),
    ]
    folders += [(folder, "PATH") for folder in host.dll_path()]
    for folder, found_by in folders:
        if disk.isfile(path := os.path.join(folder, name)) and ((pe := pe_or_none(path)) is None or pe.machine == X64):
            yield tidy(path), found_by


def _component(path: str) -> str | None:
    component = component_of_library(os.path.basename(path))
    return component.name if component else None


def _is_among(library: Library, rivals: Sequence[Rival]) -> bool:
    path = library.path or ""
    return any(
        real_key(path) == real_key(rival.path) and fingerprint(path) == rival.fingerprint for rival in rivals if path
    )


def _is_damaged(copy: Copy) -> bool:
    return any(library.state == "damaged" for library in copy)


def _other_cuda(library: Library, cuda: str | None) -> str | None:
    """Return the CUDA that a library was made for, if that is of another major release than this one."""
    theirs = library.built_for_cuda
    return theirs if theirs and cuda and major(theirs) != major(cuda) else None


def _is_older(theirs: Copy, ours: Copy) -> bool:
    their, our = theirs[-1], ours[-1]
    is_dll = their.name.lower().endswith(".dll")
    # Only cuDNN's DLLs are numbered as its wheels are.
    if their.version and our.version and (their.component == "cudnn" or not is_dll):
        return parts(their.version)[:3] < parts(our.version)[:3]
    if is_dll or their.component == "cudnn" or their.name != our.name:
        return False
    prefix = b"__nvJitLink" if their.component == "nvjitlink" else their.component.encode()
    offered = [len(symbols(library.path or "", prefix, defined=True)) for library in (their, our)]
    return offered[0] < offered[1]  # later releases add functions


def _runtime_names(host: Host, cuda: str) -> tuple[str, ...]:
    names = filter(None, (soname(component, cuda) for component in ("cudart", "cublas")))
    return tuple(map(dll_name, names) if host.system == "windows" else names)
