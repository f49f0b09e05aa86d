"""Unpacks a plan into a folder on the environment's disk, laid out as the environment is."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuenv_gui.host.files import files_under, remove_tree
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.transaction import unpacking_cache
from gpuenv_gui.install.uv import as_find_links, root_cause, run_uv
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.text import msg


def staged_site(plan: Plan, folder: Path) -> Path:
    return folder / os.path.relpath(plan.environment.site, os.path.realpath(plan.environment.prefix))


def stage(host: Host, plan: Plan, wheels: Sequence[Path], folder: Path, files: Mapping[str, bytes]) -> None:
    site = staged_site(plan, folder)
    folder.mkdir(parents=True)
    if wheels:
        _unpack(host, plan.environment.python, wheels, folder)
        # uv lays a prefix out as a virtual environment, which is not how every Python lays out its own.
        for unpacked in {*folder.glob("lib*/*/site-packages"), folder / "Lib/site-packages"} - {site}:
            for file in files_under(unpacked):
                os.renames(file, site / file.relative_to(unpacked))
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)


def pth_running(statement: str) -> bytes:
    """Return a .pth file that runs the statement.

    It can hold no path: Python reads .pth files in the system's encoding, and stops at a byte that is not valid.
    """
    guarded = f"try: {statement}\nexcept Exception: pass"
    return f"import sys; exec({guarded!r}, {{}})\n".encode("ascii")


def _unpack(host: Host, python: str, wheels: Sequence[Path], folder: Path) -> None:
    # uv unpacks into its cache and links from there. A cache of our own, on this disk, makes that one write
    # and leaves the files linked to nothing.
    cache = unpacking_cache(folder)
    arguments = ["pip", "install", "--prefix", str(folder), "--no-deps", "--no-index", "--link-mode", "hardlink"]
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
    (folder / ".lock").unlink(missing_ok=True)
