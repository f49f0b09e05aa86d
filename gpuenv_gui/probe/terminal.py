"""The variables that a terminal would have. A double-clicked program does not inherit them.

Start-up files and activation scripts are parsed, never run. On Windows the registry takes the files' place.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host, user_id
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.probe.settings_files import read_settings
from gpuenv_gui.probe.shell import activation
from gpuenv_gui.probe.shell.commands import Shell
from gpuenv_gui.probe.shell.parser import NAME
from gpuenv_gui.probe.shell.variables import (
    CONDITIONAL,
    LISTS,
    UNKNOWN,
    Variables,
    as_os_text,
    entries,
    is_known,
    is_relevant,
    merge_lists,
)
from gpuenv_gui.probe.windows.variables import activate_on_windows, as_newly_started

_UNKNOWN_UNLESS_INHERITED = ("HOSTNAME", "HOST", "USER", "LOGNAME", "RANDOM", "BASH_VERSINFO", "PPID", "$", "!")


def with_terminal_variables(host: Host) -> Host:
    """Add what start-up files set, reading them only once. What was inherited keeps its value and its order."""
    if host.shell_variables is not None:
        return host
    if host.terminal is None and host.system == "windows":
        host.terminal = as_newly_started(host)
    if host.terminal is None:
        host.terminal = _with_shell_variables(host, _start_terminal(host), host.environ, overrides=False)
    return host.terminal


def activated(host: Host, prefix: str) -> Host:
    """Return the host as in a terminal, with this environment activated in place of any other of its kind."""
    host, folder = with_terminal_variables(host), Path(prefix)
    marker = activation.prefix_variable(folder) if prefix else None
    if marker is None:
        return host
    if host.system == "windows":
        return activate_on_windows(host, folder, marker)
    shell = Shell(host, Variables(host.environ))
    shell.variables.values = {**(host.shell_variables or {}), **host.environ}
    is_active = activation.is_same(folder, host.environ.get(marker))
    if not is_active:
        activation.deactivate(shell, "VIRTUAL_ENV")
        activation.deactivate(shell, marker)
    left = shell.variables.environment()
    # Only what is sure to go with the other environment goes.
    before = {
        name: left[name] if is_relevant(name) and is_known(left[name]) else value
        for name, value in host.environ.items()
        if name in left or not is_relevant(name)
    }
    shell.variables.origins.clear()
    activation.activate(shell, folder, marker)
    return _with_shell_variables(host, shell.variables, before, overrides=not is_active)


def _with_shell_variables(host: Host, variables: Variables, before: Mapping[str, str], *, overrides: bool) -> Host:
    """Return the host with the shell's variables merged into `before`.

    With `overrides` the shell's values were set after those of `before`; without, `before` may hold them already.
    """
    after = variables.environment()
    environ = dict(before)
    for name in filter(is_relevant, {**before, **after}):
        old, new = entries(name, before.get(name)), [*filter(is_known, entries(name, after.get(name)))]
        if name not in LISTS:
            merged = new if overrides and is_known(after.get(name, "")) else old or new
        elif overrides:
            inherited = entries(name, host.inherited.get(name))
            merged = [*dict.fromkeys([*new, *(entry for entry in old if entry in inherited)])]
        else:
            merged = merge_lists(old, new)
        if not merged and old:
            del environ[name]
        elif merged != old:
            environ[name] = ":".join(merged)
    settings = [setting for setting in _settings(host, variables) if setting not in host.settings]
    changed = host.with_variables(environ, settings)
    changed.shell_variables = variables.values
    return changed


def _settings(host: Host, variables: Variables) -> Iterator[Setting]:
    for name, value in variables.environment().items():
        for entry in dict.fromkeys(entries(name, value)):
            if place := variables.origins.get((name, entry)):
                shown = entry.replace(CONDITIONAL, "").replace(UNKNOWN, "…")
                inherited = _was_inherited(host, name, entry)
                yield Setting(name, shown, *place, understood=is_known(entry), inherited=inherited)


def _was_inherited(host: Host, name: str, entry: str) -> bool:
    """Return whether this program was started with the entry, whose unknown parts may stand for anything."""
    inherited, text = entries(name, host.inherited.get(name)), entry.replace(CONDITIONAL, "")
    if name not in LISTS and not is_known(entry):
        return bool(inherited)
    pattern = re.compile(".*".join(map(re.escape, text.split(UNKNOWN, 3))))
    return bool(text.strip(UNKNOWN) or is_known(entry)) and any(map(pattern.fullmatch, inherited))


def _start_terminal(host: Host) -> Variables:
    """Read the files that come between logging in and a terminal's first prompt, in order."""
    shell = Shell(host, Variables({"HOME": str(host.home), **host.environ}))
    name = os.path.basename(host.environ.get("SHELL", ""))
    _read_assignments(shell, host.system_path("/etc/environment"))
    {"zsh": _zsh, "fish": _fish}.get(name.partition("-")[0], _bash)(shell)
    return shell.variables


def _bash(shell: Shell) -> None:
    # The desktop logs in, and a terminal then starts a shell of its own.
    host = shell.host
    _log_in(shell, "bash", BASH_VERSION="5", BASH="/bin/bash")
    personal = (host.home / name for name in (".bash_profile", ".bash_login", ".profile"))
    shell.read(str(next(filter(disk.exists, personal), "")))
    _new_shell(shell, "bash", interactive=True, BASH_VERSION="5", BASH="/bin/bash")
    for path in (host.system_path("/etc/bash.bashrc"), host.home / ".bashrc"):
        shell.read(str(path))


def _zsh(shell: Shell) -> None:
    _log_in(shell, "zsh")
    _new_shell(shell, "zsh", interactive=True, ZSH_VERSION="5")
    for name in ("zshenv", "zprofile", "zshrc", "zlogin"):
        for folder in ("/etc", "/etc/zsh"):
            shell.read(shell.locate(f"{folder}/{name}"))
        if is_known(own := shell.variables.values.get("ZDOTDIR", ".")):
            shell.read(os.path.normpath(shell.locate(f"{own}/.{name}")))


def _fish(shell: Shell) -> None:
    _log_in(shell, "fish")
    _new_shell(shell, "fish", interactive=True, FISH_VERSION="3")
    own, system = shell.host.config_home / "fish", shell.host.system_path("/etc/fish")
    _read_universal_variables(shell, own / "fish_variables")
    snippets = {child.name: child for folder in (system, own) for child in children(folder / "conf.d")}
    for path in (*(snippets[name] for name in sorted(snippets)), system / "config.fish", own / "config.fish"):
        if path.suffix == ".fish":
            shell.read(str(path))


def _new_shell(shell: Shell, name: str, interactive: bool, **own: str) -> None:
    variables, user = shell.variables, user_id()
    variables.values = {
        **dict.fromkeys(_UNKNOWN_UNLESS_INHERITED, UNKNOWN),
        **({"TERM": "xterm-256color", "PS1": "$ "} if interactive else {}),
        **variables.environment(),
        **own,
        "0": name,
        "-": "hi" if interactive else "h",
        "UID": user,
        "EUID": user,
        "OSTYPE": "linux-gnu",
        "PWD": str(shell.host.home),
    }
    shell.functions.clear()


def _log_in(shell: Shell, name: str, **own: str) -> None:
    _new_shell(shell, name, interactive=False, **own)
    shell.read(shell.locate("/etc/profile"))
    for path in children(shell.host.system_path("/etc/profile.d")):
        if path.suffix == ".sh" and disk.realpath(path) not in shell.files:
            shell.read(str(path))


def _read_assignments(shell: Shell, path: Path) -> None:
    """Read a file in pam_env's format, in which $NAME is not filled in."""
    for number, line in enumerate((read_settings(path) or "").split("\n"), 1):
        if found := re.match(rf"\s*(?:export )?({NAME})=([^#]*)", line):
            shell.place = (str(path), number)
            shell.set(found[1], as_os_text(found[2].strip().strip("\"'")), export=True)


def _read_universal_variables(shell: Shell, path: Path) -> None:
    """Read what fish's `set -U` and `fish_add_path` have saved."""
    for number, line in enumerate((read_settings(path) or "").split("\n"), 1):
        if found := re.fullmatch(rf"SETUVAR ((?:--\w+ )*)({NAME}):(.*)", line):
            options, name, escaped = found.groups()
            items = as_os_text(re.sub(r"\\(?:x(\w\w)|u(\w{4}))", _character, escaped)).split("\x1e")
            shell.place = (str(path), number)
            if name == "fish_user_paths":
                shell.set_fish_list("PATH", [*items, *shell.variables.entries("PATH")], export=True)
            else:
                shell.set_fish_list(name, items, export="--export" in options)


def _character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits, 16)) if re.fullmatch("[0-9a-fA-F]+", digits) else UNKNOWN
