"""What activating an environment sets."""

import os
from collections.abc import Sequence
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.shell.reader import Reader
from gpuenv_gui.probe.shell.variables import UNKNOWN, as_os_text, is_known


def prefix_variable(prefix: Path) -> str | None:
    """Return the variable that names this environment while it is active; None for a Python without activation."""
    if conda.is_environment(prefix):
        return "CONDA_PREFIX"
    return "VIRTUAL_ENV" if disk.isfile(prefix / "pyvenv.cfg") or disk.isfile(prefix / "bin/activate") else None


def is_same(prefix: Path, named: str | None) -> bool:
    return bool(named and is_known(named) and disk.realpath(named) == disk.realpath(prefix))


def deactivate(shell: Reader, marker: str) -> None:
    """Deactivate the environment that the variable `marker` names."""
    variables = shell.variables
    active = variables.values.get(marker)
    if not active or not is_known(active):
        return
    variables.assign("PATH", ":".join(entry for entry in variables.entries("PATH") if entry != f"{active}/bin"))
    if marker == "CONDA_PREFIX":
        for script in reversed(_scripts(shell, Path(active, "etc/conda/deactivate.d"))):
            shell.read(script)
        for name, _, _ in conda.saved_variables(Path(active)):
            shell.variables.unset(name)
    shell.variables.unset(marker)


def activate(shell: Reader, prefix: Path, marker: str) -> None:
    place = shell.place if shell.place[0] else None
    shell.variables.assign(marker, str(prefix), place, export=True)
    path = [str(prefix / "bin"), *shell.variables.entries("PATH")]
    shell.variables.assign("PATH", ":".join(path), place, export=True)
    if marker == "CONDA_PREFIX":
        for name, value, origin in conda.saved_variables(prefix):
            shell.variables.assign(name, as_os_text(value), origin, export=True)
        for script in _scripts(shell, prefix / "etc/conda/activate.d"):
            shell.read(script)
        return
    shell.read(str(prefix / ("bin/activate.fish" if _is_fish(shell) else "bin/activate")))
    # The script names the folder in which the environment was made, which it may have left since.
    shell.variables.assign(marker, str(prefix), export=True)
    for hook in (prefix.parent / "postactivate", prefix / "bin/postactivate"):
        shell.read(str(hook))


def follow_script(shell: Reader, path: str, arguments: Sequence[str]) -> bool:
    """Follow `source PATH` if that is an environment's activation script, and return whether it is."""
    prefix = Path(os.path.normpath(path)).parent.parent
    if os.path.basename(path) not in ("activate", "activate.fish") or not (marker := prefix_variable(prefix)):
        return False
    if marker == "CONDA_PREFIX":
        shell.variables.assign("CONDA_EXE", str(prefix / "bin/conda"), shell.place, export=True)
        follow_conda(shell, "activate", arguments)
    else:
        _switch(shell, prefix, marker)
    return True


def follow_conda(shell: Reader, verb: str, arguments: Sequence[str]) -> None:
    if verb == "deactivate":
        if not is_same(Path(shell.host.inherited.get("CONDA_PREFIX", "/")), shell.variables.values.get("CONDA_PREFIX")):
            deactivate(shell, "CONDA_PREFIX")
        return
    name = next((word for word in arguments if not word.startswith("-")), "base")
    host = shell.host.with_variables(shell.variables.known(), ())
    prefix = conda.environment_named(host, name) if is_known(name) else None
    if prefix:
        _switch(shell, prefix, "CONDA_PREFIX")
    elif not is_known(name):
        shell.variables.assign("CONDA_PREFIX", UNKNOWN, shell.place, export=True)


def _switch(shell: Reader, prefix: Path, marker: str) -> None:
    """Follow an activation by a start-up file. If the user has since chosen otherwise, only later lines see it."""
    inherited = shell.host.inherited
    has_chosen = any(name in inherited for name in ("VIRTUAL_ENV", "CONDA_PREFIX")) or (
        marker == "CONDA_PREFIX" and inherited.get("CONDA_SHLVL") == "0"
    )
    if has_chosen and not is_same(prefix, inherited.get(marker)):
        shell.variables.assign(marker, str(prefix))
        return
    if not has_chosen:
        deactivate(shell, marker)
    activate(shell, prefix, marker)


def _is_fish(shell: Reader) -> bool:
    return "FISH_VERSION" in shell.variables.values


def _scripts(shell: Reader, folder: Path) -> list[str]:
    return [str(child) for child in children(folder) if child.suffix == (".fish" if _is_fish(shell) else ".sh")]
