"""Jupyter's kernels, and the ones that notebooks name."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.discovery.prefixes import Reference, is_named_like_python
from gpuenv_gui.probe.settings_files import dig, newest_first, read_json, read_settings, text_at

DEFAULT_KERNEL = "python3"
_MOST_NOTEBOOKS = 20
_LARGEST_NOTEBOOK = 64 << 20


def kernels(host: Host) -> dict[str, Path | None]:
    """Return each kernel's interpreter; None where that depends on how Jupyter is started, or it is no Python."""
    roaming = host.folder("APPDATA") if host.system == "windows" else None
    folders = [*map(host.expanded, host.search_path("JUPYTER_PATH"))]
    folders.append(host.folder("JUPYTER_DATA_DIR") or (roaming or host.data_home) / "jupyter")
    prefixes = [*map(host.folder, ("VIRTUAL_ENV", "CONDA_PREFIX")), *conda.roots(host)]
    folders += [top / "share/jupyter" for top in (*prefixes, *host.unix_paths("/usr/local", "/usr")) if top]
    folders += [host.program_data / "jupyter"] if host.system == "windows" else []
    found: dict[str, Path | None] = {}
    for kernel in (child for folder in folders for child in children(folder / "kernels")):
        if isinstance(command := dig(read_json(kernel / "kernel.json"), "argv"), list):
            paths = (Path(text) for text in map(text_at, command) if text and os.path.isabs(text))
            found.setdefault(kernel.name.lower(), next(filter(is_named_like_python, paths), None))
    return found


def notebooks_in(project: Path) -> list[Path]:
    found = [*children(project, r".+\.ipynb"), *children(project / "notebooks", r".+\.ipynb")]
    return newest_first(found)[:_MOST_NOTEBOOKS]


def named_by(host: Host, notebooks: list[Path]) -> Iterator[Reference]:
    installed = kernels(host) if notebooks else {}
    for notebook in notebooks:
        if name := _kernel_name(notebook):
            yield Reference(notebook, name, installed.get(name.lower()) or _conda_kernel(host, name))


def _kernel_name(notebook: Path) -> str | None:
    # In a cell's text the quotes would be escaped. Parsing all its pictures would be slow.
    found = re.findall(r'"kernelspec"\s*:\s*(\{[^{}]*\})', read_settings(notebook, _LARGEST_NOTEBOOK) or "")
    try:
        return text_at(json.loads(found[-1]), "name") if found else None
    except (ValueError, RecursionError):
        return None


def _conda_kernel(host: Host, name: str) -> Path | None:
    """Return the environment for which nb_conda_kernels makes up this name."""
    if name in ("conda-root-py", "conda-base-py"):
        return conda.environment_named(host, "base")
    if found := re.fullmatch(r"conda-env-(.+)-py", name):
        for prefix in filter(conda.is_environment, conda.environments(host)):
            if found[1] in (prefix.name, f"{prefix.parent.parent.name}-{prefix.name}"):
                return prefix
    return None
