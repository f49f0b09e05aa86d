"""Windows' variables: those that a newly started program would have, and those of an activated environment."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gpuenv_gui.host.registry import Expandable, SavedVariables
from gpuenv_gui.host.system import Host, expand_percent_variables
from gpuenv_gui.model.setting import SYSTEM_VARIABLES, USER_VARIABLES, Setting, setting_of, windows_folder, windows_key
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.shell.variables import is_relevant, merge_lists

# What activating each kind of environment puts on PATH, in its order.
_ACTIVATED_FOLDERS = {
    "CONDA_PREFIX": ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin"),
    "VIRTUAL_ENV": ("Scripts",),
}


class _Saved(NamedTuple):
    value: str
    place: str


def windows_processor(host: Host) -> str | None:
    # platform.machine() would ask WMI, which can hang.
    return host.environ.get("PROCESSOR_ARCHITEW6432") or host.environ.get("PROCESSOR_ARCHITECTURE")


def as_newly_started(host: Host) -> Host:
    """Add the registry's variables. What was inherited stays, unless the registry has changed since the first scan."""
    first = _expanded(host.registry.first_variables, host.inherited)
    now = _expanded(host.registry.variables(), host.inherited)
    environ = dict(host.environ)
    for name in filter(is_relevant, {**first, **now}):
        before, saved = ([entry.value for entry in source.get(name, ())] for source in (first, now))
        if name == "PATH":
            environ[name] = ";".join(_merged_path(_entries(environ.get(name, "")), before, saved))
        elif saved and (saved != before or name not in environ):
            environ[name] = saved[0]
        elif not saved and [environ.get(name)] == before:
            del environ[name]
    changed = host.with_variables(environ, [*_settings(host, now, environ)])
    changed.shell_variables = environ
    return changed


def _expanded(saved: SavedVariables, inherited: Mapping[str, str]) -> dict[str, list[_Saved]]:
    """Return each variable's entries: for PATH the system's and then the user's, else the user's if there is one."""
    known = {name: value for name, value in inherited.items() if name != "PATH"}
    found: dict[str, list[_Saved]] = {}
    for place, variables in ((SYSTEM_VARIABLES, saved.system), (USER_VARIABLES, saved.user)):
        for name in sorted(variables, key=lambda key: (key == "PATH", isinstance(variables[key], Expandable), key)):
            value = variables[name]
            value = expand_percent_variables(value, known) if isinstance(value, Expandable) else value
            if name == "PATH":
                found.setdefault(name, []).extend(_Saved(entry, place) for entry in _entries(value))
            elif value:
                found[name] = [_Saved(value, place)]
            if name != "USERNAME":  # saved as SYSTEM, and replaced when the user signs in
                known[name] = value
    return found


def _entries(path: str) -> list[str]:
    return [entry for entry in path.split(";") if entry.strip()]


def _merged_path(inherited: list[str], before: list[str], saved: list[str]) -> list[str]:
    if saved == before:
        # A folder that was saved first still comes after those that a terminal has put in front.
        keys = set(map(windows_key, saved))
        start = next((at for at, entry in enumerate(inherited) if windows_key(entry) in keys), len(inherited))
        return merge_lists(inherited, saved, start, key=windows_key)
    removed = set(map(windows_key, before)) - set(map(windows_key, saved))
    return merge_lists(saved, [entry for entry in inherited if windows_key(entry) not in removed], key=windows_key)


def _settings(host: Host, saved: dict[str, list[_Saved]], environ: Mapping[str, str]) -> Iterator[Setting]:
    inherited = set(map(windows_key, _entries(host.inherited.get("PATH", ""))))
    folders: dict[str, Setting] = {}
    for entry, place in saved.get("PATH", ()):
        key = windows_key(entry)
        folders.setdefault(key, Setting("PATH", windows_folder(entry), place, 0, inherited=key in inherited))
    yield from folders.values()
    for name in filter(is_relevant, saved):
        for value, place in saved[name] if name != "PATH" else ():
            if environ.get(name) == value:
                yield Setting(name, value, place, 0, inherited=host.inherited.get(name) == value)


def activate_on_windows(host: Host, prefix: Path, marker: str) -> Host:
    """Activate the environment that the variable `marker` is to name. Batch and PowerShell scripts are not read."""
    environ = dict(host.environ)
    path = [entry for entry in environ.get("PATH", "").split(";") if entry]
    own = [str(prefix / name) for name in _ACTIVATED_FOLDERS[marker]]
    is_active = windows_key(environ.get(marker, "")) == windows_key(str(prefix))
    if not is_active:
        for other in {"VIRTUAL_ENV", marker} & environ.keys():
            active = Path(environ.pop(other))
            old = {windows_key(str(active / name)) for name in _ACTIVATED_FOLDERS[other]}
            path = [item for item in path if windows_key(item) not in old or setting_of(host.settings, "PATH", item)]
    present = set(map(windows_key, path if is_active else ()))
    first = [folder for folder in own if windows_key(folder) not in present]
    environ.update({marker: str(prefix), "PATH": ";".join(dict.fromkeys([*first, *path]))})
    settings = []
    for written, value, place in conda.saved_variables(prefix):
        if is_relevant(name := written.upper()) and name != "PATH":
            environ[name] = environ.get(name, value) if is_active else value
            settings.append(Setting(name, value, *place, inherited=name in host.inherited and is_active))
    return host.with_variables(environ, [setting for setting in settings if setting not in host.settings])
