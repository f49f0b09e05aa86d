"""The variables that a terminal would have. A double-clicked program does not inherit them.

Start-up files and activation scripts are parsed, never run. On Windows the registry takes the files' place.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.probe.shell import activation
from gpuenv_gui.probe.shell.commands import Shell
from gpuenv_gui.probe.shell.start_up import start_terminal
from gpuenv_gui.probe.shell.variables import LISTS, PERHAPS, UNKNOWN, Variables, entries, is_known, matters
from gpuenv_gui.probe.windows.activation import with_active
from gpuenv_gui.probe.windows.variables import as_newly_started


def as_in_terminal(host: Host) -> Host:
    """Adds what start-up files set. What was inherited keeps its value and its order. The files are read once."""
    if host.shell_variables is not None:
        return host
    if host.terminal is None and host.system == "windows":
        host.terminal = as_newly_started(host)
    if host.terminal is None:
        host.terminal = _changed(host, start_terminal(host), host.environ, overrides=False)
    return host.terminal


def activated(host: Host, prefix: str) -> Host:
    """As in a terminal, with this environment activated in place of any other of its kind."""
    host, folder = as_in_terminal(host), Path(prefix)
    marker = activation.marker_of(folder) if prefix else None
    if marker is None:
        return host
    if host.system == "windows":
        return with_active(host, folder, marker)
    shell = Shell(host, Variables(host.environ))
    shell.variables.values = {**(host.shell_variables or {}), **host.environ}
    is_active = activation.is_same(folder, host.environ.get(marker))
    if not is_active:
        activation.leave(shell, "VIRTUAL_ENV")
        activation.leave(shell, marker)
    left = shell.variables.environment()
    # Only what is sure to go with the other environment goes.
    before = {
        name: left[name] if matters(name) and is_known(left[name]) else value
        for name, value in host.environ.items()
        if name in left or not matters(name)
    }
    shell.variables.origins.clear()
    activation.enter(shell, folder, marker)
    return _changed(host, shell.variables, before, overrides=not is_active)


def _changed(host: Host, variables: Variables, before: Mapping[str, str], *, overrides: bool) -> Host:
    """With `overrides` the files' values come after those of `before`; without, `before` may hold them already."""
    after = variables.environment()
    environ = dict(before)
    for name in filter(matters, {**before, **after}):
        old, new = entries(name, before.get(name)), [*filter(is_known, entries(name, after.get(name)))]
        if name not in LISTS:
            merged = new if overrides and is_known(after.get(name, "")) else old or new
        elif overrides:
            inherited = entries(name, host.inherited.get(name))
            merged = [*dict.fromkeys([*new, *(each for each in old if each in inherited)])]
        else:
            merged = _woven(new, old)
        if not merged and old:
            del environ[name]
        elif merged != old:
            environ[name] = ":".join(merged)
    changed = host.with_variables(
        environ, [setting for setting in _settings(host, variables) if setting not in host.settings]
    )
    changed.shell_variables = variables.values
    return changed


def _woven(new: Sequence[str], old: Sequence[str]) -> list[str]:
    """`old` in its own order, with each other entry after those that come before it in `new`."""
    merged, at = list(old), 0
    for entry in new:
        if entry not in merged:
            merged.insert(at, entry)
        at = max(at, merged.index(entry) + 1)
    return merged


def _settings(host: Host, variables: Variables) -> Iterator[Setting]:
    for name, value in variables.environment().items():
        inherited = entries(name, host.inherited.get(name))
        for entry in dict.fromkeys(entries(name, value)):
            if place := variables.origins.get((name, entry)):
                text = entry.replace(PERHAPS, "")
                shape = ".*".join(map(re.escape, text.split(UNKNOWN, 3)))
                had = bool(text.strip(UNKNOWN) or is_known(entry)) and any(
                    re.fullmatch(shape, each) for each in inherited
                )
                if name not in LISTS and not is_known(entry):
                    had = bool(inherited)
                yield Setting(name, text.replace(UNKNOWN, "…"), *place, understood=is_known(entry), inherited=had)
