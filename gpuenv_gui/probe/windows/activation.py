"""What activating an environment does on Windows. Batch files and PowerShell scripts are not read."""

from pathlib import Path

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.setting import Setting, setting_of, windows_key
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.shell.variables import matters

# What each kind puts on PATH, in its order.
_FOLDERS = {
    "CONDA_PREFIX": ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin"),
    "VIRTUAL_ENV": ("Scripts",),
}


def with_active(host: Host, prefix: Path, marker: str) -> Host:
    """`marker` is the variable that names an active environment of its kind."""
    environ = dict(host.environ)
    path = [entry for entry in environ.get("PATH", "").split(";") if entry]
    own = _folders(prefix, marker)
    is_active = windows_key(environ.get(marker, "")) == windows_key(str(prefix))
    if not is_active:
        for other in {"VIRTUAL_ENV", marker} & environ.keys():
            left = set(map(windows_key, _folders(Path(environ.pop(other)), other)))
            path = [each for each in path if windows_key(each) not in left or setting_of(host.settings, "PATH", each)]
    present = set(map(windows_key, path if is_active else ()))
    first = [folder for folder in own if windows_key(folder) not in present]
    environ.update({marker: str(prefix), "PATH": ";".join(dict.fromkeys([*first, *path]))})
    settings = []
    for written, value, place in conda.saved_variables(prefix):
        if matters(name := written.upper()) and name != "PATH":
            environ[name] = environ.get(name, value) if is_active else value
            settings.append(Setting(name, value, *place, inherited=name in host.inherited and is_active))
    return host.with_variables(environ, [setting for setting in settings if setting not in host.settings])


def _folders(prefix: Path, marker: str) -> list[str]:
    return [str(prefix / name) for name in _FOLDERS[marker]]
