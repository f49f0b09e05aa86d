"""The files that are read between logging in and a terminal's first prompt, in order."""

import os
import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children, user_id
from gpuenv_gui.probe.settings_files import read_settings
from gpuenv_gui.probe.shell.commands import Shell
from gpuenv_gui.probe.shell.variables import UNKNOWN, Variables, is_known, native
from gpuenv_gui.probe.shell.words import NAME

_UNKNOWN_UNLESS_INHERITED = ("HOSTNAME", "HOST", "USER", "LOGNAME", "RANDOM", "BASH_VERSINFO", "PPID", "$", "!")


def start_terminal(host: Host) -> Variables:
    shell = Shell(host, Variables({"HOME": str(host.home), **host.environ}))
    name = os.path.basename(host.environ.get("SHELL", ""))
    _read_assignments(shell, host.system_path("/etc/environment"))
    {"zsh": _zsh, "fish": _fish}.get(name.partition("-")[0], _bash)(shell)
    return shell.variables


def _bash(shell: Shell) -> None:
    """The desktop logs in, and a terminal then starts a shell of its own."""
    host = shell.host
    _new_shell(shell, "bash", BASH_VERSION="5", BASH="/bin/bash")
    _system_profile(shell)
    personal = (host.home / name for name in (".bash_profile", ".bash_login", ".profile"))
    shell.read(str(next(filter(disk.exists, personal), "")))
    _new_shell(shell, "bash", interactive=True, BASH_VERSION="5", BASH="/bin/bash")
    for path in (host.system_path("/etc/bash.bashrc"), host.home / ".bashrc"):
        shell.read(str(path))


def _zsh(shell: Shell) -> None:
    _new_shell(shell, "zsh", interactive=False)
    _system_profile(shell)
    _new_shell(shell, "zsh", interactive=True, ZSH_VERSION="5")
    for name in ("zshenv", "zprofile", "zshrc", "zlogin"):
        for folder in ("/etc", "/etc/zsh"):
            shell.read(shell.locate(f"{folder}/{name}"))
        if is_known(own := shell.variables.values.get("ZDOTDIR", ".")):
            shell.read(os.path.normpath(shell.locate(f"{own}/.{name}")))


def _fish(shell: Shell) -> None:
    _new_shell(shell, "fish", interactive=False)
    _system_profile(shell)
    _new_shell(shell, "fish", interactive=True, FISH_VERSION="3")
    own, system = shell.host.config_home / "fish", shell.host.system_path("/etc/fish")
    _read_universal_variables(shell, own / "fish_variables")
    snippets = {child.name: child for folder in (system, own) for child in children(folder / "conf.d")}
    for path in (*(snippets[name] for name in sorted(snippets)), system / "config.fish", own / "config.fish"):
        if path.suffix == ".fish":
            shell.read(str(path))


def _new_shell(shell: Shell, name: str, interactive: bool = False, **own: str) -> None:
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


def _system_profile(shell: Shell) -> None:
    shell.read(shell.locate("/etc/profile"))
    for path in children(shell.host.system_path("/etc/profile.d")):
        if path.suffix == ".sh" and disk.realpath(path) not in shell.files:
            shell.read(str(path))


def _read_assignments(shell: Shell, path: Path) -> None:
    """pam_env's format, in which $NAME is not filled in."""
    for number, line in enumerate((read_settings(path) or "").split("\n"), 1):
        if found := re.match(rf"\s*(?:export )?({NAME})=([^#]*)", line):
            shell.place = (str(path), number)
            shell.set(found[1], native(found[2].strip().strip("\"'")), export=True)


def _read_universal_variables(shell: Shell, path: Path) -> None:
    """What `set -U` and `fish_add_path` have saved."""
    for number, line in enumerate((read_settings(path) or "").split("\n"), 1):
        if found := re.fullmatch(rf"SETUVAR ((?:--\w+ )*)({NAME}):(.*)", line):
            options, name, escaped = found.groups()
            items = native(re.sub(r"\\(?:x(\w\w)|u(\w{4}))", _character, escaped)).split("\x1e")
            shell.place = (str(path), number)
            if name == "fish_user_paths":
                shell.set("PATH", ":".join([*items, *shell.variables.entries("PATH")]), export=True)
            else:
                shell.set(name, (":" if name.endswith("PATH") else " ").join(items), export="--export" in options)


def _character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits, 16)) if re.fullmatch("[0-9a-fA-F]+", digits) else UNKNOWN
