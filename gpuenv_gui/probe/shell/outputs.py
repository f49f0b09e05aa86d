"""What the commands that start-up files commonly ask would print."""

import ast
import os
import platform
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children, user_id
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.shell.variables import UNKNOWN, Variables, is_known

_BLANKS_TO_COLONS = re.compile(r"tr ( |\\n) :|sed (-[rE] )?s/( |\\s)\+?/:/g")


def output_of(host: Host, variables: Variables, arguments: Sequence[str]) -> str:
    program = posixpath.basename(arguments[0]) if arguments else ""
    match [program, *arguments[1:]]:
        case ["echo", *words] if not any(word.startswith("-") for word in words[:1]):
            return " ".join(words)
        case _ if not all(map(is_known, arguments)):
            return UNKNOWN
        case ["dirname" | "basename"]:
            return ""
        case ["dirname", path] | ["dirname", "--", path]:
            return posixpath.dirname(path.rstrip("/") or path) or "."
        case ["basename", path]:
            return posixpath.basename(path.rstrip("/"))
        case ["realpath", path] | ["realpath", "--", path] | ["readlink", "-f", path] if path.startswith("/"):
            return disk.realpath(path)
        case ["which", name] | ["command", "-v", name]:
            return find_program(variables, name) or UNKNOWN
        case ["uname"] | ["uname", "-s"] if host.system in ("linux", "wsl"):
            return "Linux"
        case ["uname", "-m"] | ["arch"]:
            return platform.machine()
        case ["id", "-u"]:
            return user_id()
        case ["whoami"]:
            return variables.values.get("USER", UNKNOWN)
        case [_, "-c", code] if re.fullmatch(r"python[\d.]*", program):
            return _python_output(host, find_program(variables, arguments[0]), code)
    return _set_up_script(host, variables, program, arguments)


def filtered(text: str, arguments: Sequence[str]) -> str:
    """What the next command of a pipeline makes of `text`."""
    return re.sub(r"\s+", ":", text) if _BLANKS_TO_COLONS.fullmatch(" ".join(arguments)) else UNKNOWN


def find_program(variables: Variables, name: str) -> str | None:
    paths = [name] if "/" in name else [posixpath.join(folder, name) for folder in variables.entries("PATH")]
    return next((path for path in paths if is_known(path) and disk.isfile(path) and disk.access(path, os.X_OK)), None)


def _set_up_script(host: Host, variables: Variables, program: str, arguments: Sequence[str]) -> str:
    """The gist of what tools print for `eval`."""
    if program in ("dircolors", "lesspipe", "lesspipe.sh") or (program, *arguments[1:2]) == (
        "pyenv",
        "virtualenv-init",
    ):
        return ""
    if (program, *arguments[1:2]) == ("pyenv", "init") and find_program(variables, arguments[0]):
        return 'export PATH="${PYENV_ROOT:-$HOME/.pyenv}/shims:$PATH"'
    if program in ("mamba", "micromamba") and "hook" in arguments:
        return ""
    if program == "conda" and "hook" in arguments:
        if (path := find_program(variables, arguments[0])) is None:
            return ""
        root = Path(path).parent.parent
        script = f'export CONDA_EXE={shlex.quote(f"{root}/bin/conda")} PATH={shlex.quote(f"{root}/condabin")}:"$PATH"'
        activates = conda.activates_base(host.with_variables(variables.known(), ()), root)
        return f"{script}; conda activate base" if activates else script
    return UNKNOWN


def _python_output(host: Host, python: str | None, code: str) -> str:
    """Code that prints where packages are, as TensorFlow's instructions have it."""
    if python is None:
        return UNKNOWN
    prefix = Path(python).parent.parent
    own = children(prefix / "lib", r"python3\.\d+t?")
    own = [each for each in own if not disk.islink(each)]
    is_conda = conda.is_environment(prefix)
    if len(own) != 1 or not (is_conda or disk.isfile(prefix / "pyvenv.cfg")):
        return UNKNOWN
    sites = [*([host.home / ".local/lib" / own[0].name] if is_conda else []), own[0]]
    try:
        *imports, last = ast.parse(code).body
        match last:
            case ast.Expr(ast.Call(ast.Name("print"), [shown], [])) if all(isinstance(s, ast.Import) for s in imports):
                return _evaluated(shown, [site / "site-packages" for site in sites])
    except ModuleNotFoundError:
        return ""
    except (SyntaxError, ValueError, MemoryError):
        pass
    return UNKNOWN


def _evaluated(node: ast.expr, sites: list[Path]) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.BinOp(left, ast.Add(), right):
            return _evaluated(left, sites) + _evaluated(right, sites)
        case ast.Call(function, [argument], []) if ast.unparse(function) == "os.path.dirname":
            path = _evaluated(argument, sites)
            return posixpath.dirname(path) if path.startswith("/") else UNKNOWN
    source = ast.unparse(node)
    if source in ("site.getsitepackages()[0]", "sysconfig.get_path('purelib')", "sysconfig.get_paths()['purelib']"):
        return str(sites[-1])
    if not (found := re.fullmatch(r"([\w.]+)\.(__file__|__path__\[0\])", source)):
        return UNKNOWN
    folder = next(filter(disk.isdir, (site.joinpath(*found[1].split(".")) for site in sites)), None)
    if folder is None:
        if found[1].startswith("nvidia."):
            raise ModuleNotFoundError(found[1])
        return UNKNOWN
    if found[2] != "__file__":
        return str(folder)
    # Newer wheels are namespace packages, which have no file.
    return str(folder / "__init__.py") if disk.isfile(folder / "__init__.py") else "None"
