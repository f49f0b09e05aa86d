"""Finds the outside copies of a hook's libraries that another package could load before the framework does."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, dll_name, soname
from gpuenv_gui.knowledge.cuda import cudnn_satisfies
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.elf import symbols
from gpuenv_gui.loader.process import search_for
from gpuenv_gui.loader.search import resolve_folders
from gpuenv_gui.model.hook import Hook, Rival
from gpuenv_gui.model.snapshot import Environment, Framework, Library
from gpuenv_gui.model.versions import major, parts
from gpuenv_gui.probe.hook import fingerprint
from gpuenv_gui.probe.libraries import identify
from gpuenv_gui.probe.package_probe import Resolve

Copy = Sequence[Library]  # the files of one component in one folder, the main one last


def conflicting_copies_of(host: Host, environment: Environment, files: Sequence[str]) -> tuple[Rival, ...]:
    """Return the copies that these files can stand in for: the older, the damaged, and those for another CUDA.

    A newer one is left alone, because a package that loads it may need it.
    """
    conflicts = []
    for own_files, copy in _outside_copies(host, environment, files, every=True):
        ours, theirs = identify(host, environment, own_files), identify(host, environment, copy)
        other_cuda = _other_cuda(theirs[-1], ours[-1].built_for_cuda)
        if other_cuda or _is_damaged(theirs) or _is_older(theirs, ours):
            allowed_for = _runtime_names(host, other_cuda) if other_cuda else ()
            paths = {library.name: disk.realpath(library.path or "") for library in theirs}
            conflicts += [Rival(name, path, fingerprint(path), allowed_for) for name, path in paths.items()]
    return tuple(dict.fromkeys(conflicts))


def resolve_with_hooks(host: Host, environment: Environment, framework: Framework, resolve: Resolve) -> Framework:
    """Follow a framework's start, with what the other frameworks' hooks do to it, and what its own can't prevent."""
    resolved = resolve(host, environment, framework)
    own = environment.hook_for(framework.name)
    early = [path for hook in environment.hooks if hook is not own for path in _loaded_early(hook, resolved)]
    if early:
        base = own or Hook(framework.name, "")
        joined = replace(base, preload=(*early, *base.preload))
        resolved = resolve(host, replace(environment, hooks=(joined,)), framework)
    if own is None:
        return resolved
    return replace(resolved, rivals=tuple(_unknown_conflicts(host, environment, resolved, own)))


def _loaded_early(hook: Hook, other: Framework) -> list[str]:
    """Return what a hook loads when it sees that another framework is about to load a conflicting copy."""
    names = {library.name.lower() for library in other.libraries}
    conflicts = [conflict for conflict in hook.rivals if names.isdisjoint(conflict.spared_for)]
    threatened = {library.component for library in other.libraries if _is_among(library, conflicts)}
    for library in other.libraries:
        is_hooked = any(os.path.normpath(library.path or "").endswith(os.path.normpath(path)) for path in hook.preload)
        if library.path and not is_hooked and not _is_among(library, conflicts):
            threatened.discard(library.component)  # it has a copy of its own
    return [path for path in hook.preload if _component(path) in threatened]


def _unknown_conflicts(host: Host, environment: Environment, framework: Framework, hook: Hook) -> Iterator[Library]:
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
    theirs: dict[tuple[str, str], dict[str, Library]] = defaultdict(dict)  # by component and folder, then by name
    site = os.path.join(real_key(environment.site), "")
    for file in filter(disk.isfile, files):
        if not (component := _component(file)):
            continue
        name = os.path.basename(file)
        ours[component].append(Library(name, component, "found", resolve_folders(file), "hook"))
        try:
            search = search_for(host, environment, file)
        except DamagedBinary:
            continue
        search.path_folders = host.dll_path()  # even for a Python that searches no PATH: a package can add its folders
        for path, found_by in islice(search.copies(name), None if every else 1):
            if real_key(path) != real_key(file) and not real_key(path).startswith(site):
                library = Library(name, component, "found" if search.binary(path) else "damaged", path, found_by)
                theirs[component, os.path.dirname(path)].setdefault(name, library)
    return ((ours[component], list(copy.values())) for (component, _), copy in theirs.items())


def _component(path: str) -> str | None:
    component = component_of_library(os.path.basename(path))
    return component.name if component else None


def _is_among(library: Library, conflicts: Sequence[Rival]) -> bool:
    if not (path := library.path):
        return False
    return any(real_key(path) == real_key(known.path) and fingerprint(path) == known.fingerprint for known in conflicts)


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
