"""Unpacks a plan and writes its start-up hooks into a folder on the environment's disk, laid out as that is."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from gpuenv_gui.bundled import resource
from gpuenv_gui.host.files import files_under, remove_tree
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.ownership import Ownership
from gpuenv_gui.install.transaction import unpacking_cache
from gpuenv_gui.install.uv import as_find_links, root_cause, run_uv
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.hook import Hook, Stamp, private_folder
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.record import encode
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import component_in, private_folders
from gpuenv_gui.probe.conflicting_copies import conflicting_copies_of
from gpuenv_gui.probe.hook import HOOK_MODULES, fingerprint, hook_files, hook_package
from gpuenv_gui.probe.package_probe import probe_of
from gpuenv_gui.probe.packages import package_records
from gpuenv_gui.probe.terminal import activated, with_terminal_variables

_COMPILER_FILES = ("bin/ptxas", "bin/ptxas.exe", "nvvm/libdevice/libdevice.10.bc")


def staged_site(plan: Plan, folder: Path) -> Path:
    return folder / os.path.relpath(plan.environment.site, os.path.realpath(plan.environment.prefix))


def folder_for(wheel: Wheel) -> str:
    """Return where the wheel is unpacked, relative to site-packages."""
    return private_folder(wheel.private_to, component_in(wheel.requirement)) if wheel.private_to else ""


def stage(host: Host, plan: Plan, downloads: Sequence[Path], folder: Path, files: Mapping[str, bytes]) -> None:
    """Unpack the plan's wheels, whose files are the `downloads`, and write the other `files`."""
    site = staged_site(plan, folder)
    folder.mkdir(parents=True)
    paths = list(zip(plan.wheels, downloads, strict=True))
    if installed := [path for wheel, path in paths if not wheel.private_to]:
        _unpack(host, plan.environment.python, installed, folder, "--prefix", folder)
        # uv lays a prefix out as a virtual environment, which is not how every Python lays out its own.
        for unpacked in {*folder.glob("lib*/*/site-packages"), folder / "Lib/site-packages"} - {site}:
            for file in files_under(unpacked):
                os.renames(file, site / file.relative_to(unpacked))
    for wheel, path in paths:
        if wheel.private_to:
            _unpack(host, plan.environment.python, [path], folder, "--target", site / folder_for(wheel))
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)


def pth_running(statement: str) -> bytes:
    """Return a .pth file that runs the statement.

    It can hold no path: Python reads .pth files in the system's encoding, and stops at a byte that is not valid.
    """
    guarded = f"try: {statement}\nexcept Exception: pass"
    return f"import sys; exec({guarded!r}, {{}})\n".encode("ascii")


def _unpack(host: Host, python: str, wheels: Sequence[Path], folder: Path, layout: str, target: Path) -> None:
    # uv unpacks into its cache and links from there. A cache of our own, on this disk, makes that one write
    # and leaves the files linked to nothing.
    cache = unpacking_cache(folder)
    arguments = ["pip", "install", layout, str(target), "--no-deps", "--no-index", "--link-mode", "hardlink"]
    # By name and not by path, which would be recorded as the package's origin and show in `pip freeze`.
    # A page and not their folders, which may hold other builds of the same release that nobody has checked.
    page = folder / "wheels.html"
    page.write_text("".join(f'<a href="{path.absolute().as_uri()}"></a>' for path in wheels), encoding="ascii")
    arguments += [f"--find-links={as_find_links(page)}"]
    arguments += ["{}=={}".format(*path.name.split("-")) for path in wheels]
    # NVIDIA's wheels all hold nvidia/__init__.py, and Windows refuses two renames onto one file at once.
    outcome = run_uv(host, arguments, python, cache, {"UV_CONCURRENT_INSTALLS": "1"})
    if not outcome.ok:
        raise Failure(
            msg("The downloads could not be unpacked ({cause}), so nothing was changed.", cause=root_cause(outcome))
        )
    remove_tree(cache)
    page.unlink()
    (target / ".lock").unlink(missing_ok=True)


def stage_hooks(host: Host, plan: Plan, staged_site: Path) -> None:
    """Write the plan's hooks, and again those that would otherwise step aside because of this very repair."""
    settled = {hook.framework for hook in plan.hooks} | set(plan.removed_hooks)
    others = [hook for hook in plan.environment.hooks if hook.framework not in settled and plan.changed_packages]
    if not (plan.hooks or others):
        return
    future = _FutureSite(plan, staged_site)
    affected = [hook for hook in others if any(future.stamp(stamp.path) != stamp for stamp in hook.stamps)]
    host = activated(with_terminal_variables(host), plan.environment.prefix)
    for hook in (*plan.hooks, *affected):
        rivals = conflicting_copies_of(host, plan.environment, [str(future.path(name)) for name in hook.preload])
        arriving = (wheel.requirement for wheel in plan.wheels if wheel.private_to == hook.framework)
        private_wheels = tuple(sorted((*hook.private_wheels, *arriving)))
        _write(replace(hook, rivals=rivals, private_wheels=private_wheels), future, staged_site)


def files_of_old_hooks(plan: Plan, owners: Ownership) -> set[Path]:
    """Return whatever is left of the hooks that the plan replaces or removes, but for private wheels that stay."""
    environment, site = plan.environment, Path(plan.environment.site)
    frameworks = {hook.framework for hook in plan.hooks} | set(plan.removed_hooks)
    files = []
    for package in map(hook_package, frameworks):
        files += [site / f"{package}.pth", *files_under(site / package)]
    for hook in filter(None, (*environment.hooks, *(idle.settings for idle in environment.idle_hooks))):
        if hook.framework in frameworks:
            files += [link for link, target in _links(hook, site) if link.is_symlink() and os.readlink(link) == target]
    staying = {site / folder for hook in plan.hooks for folder in private_folders(hook).values()}
    files = [path for path in files if staying.isdisjoint(path.parents)]
    return {path for path in map(owners.real, files) if os.path.lexists(path) and not owners.pip.get(path)}


class _FutureSite:
    """This shows site-packages as it will be once the stage is committed."""

    def __init__(self, plan: Plan, staged_site: Path) -> None:
        self._plan = plan
        self._staged_site = staged_site
        self._owners = Ownership(plan.environment)
        self._leaving = self._owners.only_of(plan.changed_packages) | files_of_old_hooks(plan, self._owners)

    def path(self, name: str) -> Path:
        """Return where that file is now, or a path with nothing at it if the file will be absent."""
        staged, installed = self._staged_site / name, Path(self._plan.environment.site, name)
        return staged if staged.is_file() or self._owners.real(installed) in self._leaving else installed

    def stamp(self, name: str) -> Stamp:
        return Stamp(name, fingerprint(self.path(name)))

    def metadata_of(self, framework: str) -> Iterator[str]:
        """Yield the files that say which build is installed. No installer rewrites them."""
        entry = entry_of(framework)
        own = (
            re.escape(package.distribution) for package in self._plan.environment.packages if package.name == framework
        )
        pattern = next(own, None) or "|".join(filter(None, (entry.distributions, entry.parts)))
        records = (*package_records(self._staged_site), *package_records(self._plan.environment.site))
        for record in sorted({record.name for record in records}):
            if re.fullmatch(pattern, canonicalize_name(record.partition("-")[0])):
                names = (f"{record}/METADATA", f"{record}/PKG-INFO", record)
                yield from (name for name in names if self.path(name).is_file())


def _write(hook: Hook, future: _FutureSite, site: Path) -> None:
    package = hook_package(hook.framework)
    starter, settings, *modules = hook_files(hook.framework)
    (site / package).mkdir(parents=True, exist_ok=True)
    for name in HOOK_MODULES:
        shutil.copyfile(resource("scripts", "startup_hook", name), site / package / name)
    call = f"{package}.watch({hook.trigger!a}, early={bool(hook.rivals)})"
    (site / starter).write_bytes(pth_running(f"import {package}; {call}"))
    tools = [f"{hook.cuda_data_dir}/{name}" for name in _COMPILER_FILES] if hook.cuda_data_dir else []
    watched = (starter, *modules, *future.metadata_of(hook.framework), *hook.preload, *tools, *_namesakes(hook))
    (site / settings).write_bytes(encode(replace(hook, stamps=tuple(map(future.stamp, watched)))))
    for link, target in _links(hook, site):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)


def _namesakes(hook: Hook) -> Iterator[str]:
    """Yield where a framework that is installed later would have a library with the name of a private one.

    The hook must then step aside, or that framework would get the private copy whenever it is imported second.
    """
    for folder in private_folders(hook).values():
        for path in (path for path in hook.preload if path.startswith(f"{folder}/")):
            yield path.removeprefix(f"{folder}/")
            for framework in FRAMEWORK_TITLES:
                yield from (f"{bundled}/{os.path.basename(path)}" for bundled in probe_of(framework).cudnn_folders)


def _links(hook: Hook, site: Path) -> Iterator[tuple[Path, str]]:
    if hook.links_in:
        folder = site / hook.links_in
        for name, path in {os.path.basename(path).partition(".so")[0]: path for path in hook.preload}.items():
            yield folder / f"{name}.so", os.path.join(os.path.relpath(site, folder), path)
