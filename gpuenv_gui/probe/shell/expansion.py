"""Turns a parsed word into text. For $(…) it knows what the commands that start-up files commonly ask would print."""

import ast
import fnmatch
import glob
import itertools
import os
import platform
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host, user_id
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.shell import tree
from gpuenv_gui.probe.shell.tree import Part, Script, Word
from gpuenv_gui.probe.shell.variables import LISTS, UNKNOWN, Variables, is_known, is_nonempty, is_relevant

_MOST_MATCHES = 200
_LONGEST_TRIMMED = 4096
_BLANKS_TO_COLONS = re.compile(r"tr ( |\\n) :|sed (-[rE] )?s/( |\\s)\+?/:/g")


class Expander:
    """Expands words. `locate` says where a path of the machine is to be found."""

    def __init__(self, host: Host, variables: Variables, locate: Callable[[str], str]) -> None:
        self._host, self._variables, self._locate = host, variables, locate

    def text(self, parts: Iterable[Part]) -> str:
        return "".join(text for text, _ in self._pieces(parts, strict=False))

    def value(self, parts: Iterable[Part]) -> str:
        """Expand an assignment's value, in which a variable that seems unset may have been set by something unseen."""
        return "".join(text for text, _ in self._pieces(parts, strict=self._variables.incomplete))

    def pattern(self, parts: Iterable[Part]) -> str:
        return "".join(glob.escape(text) if quoted else text for text, quoted in self._pieces(parts, strict=False))

    def fields(self, words: Iterable[Word]) -> list[str]:
        """Return a command's arguments, split at blanks and with wildcards filled in."""
        found: list[str] = []
        for word in words:
            fields = [("", "", False)]
            for text, quoted in self._pieces(word.parts, strict=False):
                for position, piece in enumerate([text] if quoted else re.split(r"[ \t\n]+", text)):
                    plain, pattern, kept = ("", "", False) if position else fields.pop()
                    fields.append((plain + piece, pattern + (glob.escape(piece) if quoted else piece), kept or quoted))
            for plain, pattern, kept in fields:
                if plain or kept:
                    found += self._glob(plain, pattern)
        return found

    def output(self, script: Script) -> str:
        """Return what the commands would print."""
        match script:
            case [tree.Command(words)]:
                arguments = self.fields(word for word in words if not word.source.startswith("SHELL="))
                return _prints(self._host, self._variables, arguments[1:] if arguments[:1] == ["eval"] else arguments)
            case [tree.Pipeline([first, *stages])]:
                text = self.output((first,))
                for stage in stages:
                    command = " ".join(self.fields(stage.words)) if isinstance(stage, tree.Command) else ""
                    text = re.sub(r"\s+", ":", text) if _BLANKS_TO_COLONS.fullmatch(command) else UNKNOWN
                return text
            case [tree.Chain(tree.Command([Word(source="cd"), folder]), True, tree.Command([Word(source="pwd")]))]:
                text = self.text(folder.parts)
                return os.path.normpath(text) if is_known(text) and text.startswith("/") else UNKNOWN
        return UNKNOWN

    def _glob(self, plain: str, pattern: str) -> list[str]:
        if pattern == glob.escape(plain) or not is_known(plain) or not plain.startswith("/"):
            return [plain]
        if disk.dead_folder(self._locate(plain)):
            return [plain]
        matches = sorted(itertools.islice(glob.iglob(self._locate(pattern)), _MOST_MATCHES + 1))
        return [UNKNOWN] if len(matches) > _MOST_MATCHES else matches or [plain]

    def _pieces(self, parts: Iterable[Part], strict: bool) -> Iterator[tuple[str, bool]]:
        for position, part in enumerate(parts):
            match part:
                case tree.Literal(text, False):
                    tilde = r"((?:^|(?<=:))~[\w.-]*(?=[/:]|$))" if position == 0 else r"((?<=:)~(?=[/:]|$))"
                    for index, piece in enumerate(re.split(tilde, text)):
                        if index % 2 == 0:
                            yield piece, False
                        elif piece == "~":
                            yield self._variables.values.get("HOME", UNKNOWN), True
                        else:
                            yield os.path.expanduser(piece), True
                case tree.Literal(text, True):
                    yield text, True
                case tree.Parameter():
                    yield self._parameter(part, strict), part.quoted
                case tree.Substitution(body, quoted):
                    yield self.output(body), quoted
                case _:
                    yield UNKNOWN, True

    def _parameter(self, part: tree.Parameter, strict: bool) -> str:
        value, operator = self._variables.values.get(part.name), part.operator
        if not operator:
            return UNKNOWN if value is None and strict and not is_relevant(part.name) else value or ""
        if operator[0] in "#%/":
            return self._trim_or_replace(value or "", operator, part.operand)
        filled: bool | None = value is not None
        if value is not None and (operator[0] == ":" or not is_known(value)):
            filled = is_nonempty(value)
        if operator.endswith("+"):
            operand = self.text(part.operand)
            # An unknown list joined to known entries leaves those as they are.
            if filled is None and part.name not in LISTS and is_known(operand):
                return UNKNOWN
            return "" if filled is False else operand
        if filled is not False:
            return value or ""
        default = UNKNOWN if operator.endswith("?") else self.text(part.operand)
        if operator.endswith("="):
            self._variables.assign(part.name, default)
        return default

    def _trim_or_replace(self, value: str, operator: str, operand: tuple[Part, ...]) -> str:
        pattern = self.pattern(operand)
        if not is_known(pattern) or len(value) > _LONGEST_TRIMMED:
            return UNKNOWN
        if operator[0] == "/":
            unquoted = "".join(text.replace("/", UNKNOWN) if quoted else text for text, quoted in self._split(operand))
            old, _, new = unquoted.partition("/")
            if not old or re.search(r"[*?[]|^[#%]", old):
                return UNKNOWN
            return value.replace(old.replace(UNKNOWN, "/"), new.replace(UNKNOWN, "/"), -1 if operator == "//" else 1)
        if not is_known(value) and pattern != ":":
            return UNKNOWN
        cuts = range(len(value) + 1)
        for cut in cuts if operator in ("#", "%%") else reversed(cuts):
            removed, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
            if fnmatch.fnmatchcase(removed, pattern):
                return kept
        return value

    def _split(self, operand: tuple[Part, ...]) -> Iterator[tuple[str, bool]]:
        """Yield each piece's text and whether it is quoted. Only a bare slash ends the pattern of ${name/old/new}."""
        for part in operand:
            yield self.text([part]), not isinstance(part, tree.Literal) or part.quoted


def _prints(host: Host, variables: Variables, arguments: Sequence[str]) -> str:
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
        # The rest print scripts for `eval`.
        case ["dircolors" | "lesspipe" | "lesspipe.sh", *_] | ["pyenv", "virtualenv-init", *_]:
            return ""
        case ["pyenv", "init", *_] if find_program(variables, arguments[0]):
            return 'export PATH="${PYENV_ROOT:-$HOME/.pyenv}/shims:$PATH"'
        case ["mamba" | "micromamba", *rest] if "hook" in rest:
            return ""
        case ["conda", *rest] if "hook" in rest:
            return _conda_hook(host, variables, find_program(variables, arguments[0]))
    return UNKNOWN


def find_program(variables: Variables, name: str) -> str | None:
    paths = [name] if "/" in name else [posixpath.join(folder, name) for folder in variables.entries("PATH")]
    return next((path for path in paths if is_known(path) and disk.isfile(path) and disk.access(path, os.X_OK)), None)


def _conda_hook(host: Host, variables: Variables, path: str | None) -> str:
    """Return the gist of the script that the conda at this path prints for a shell."""
    if path is None:
        return ""
    root = Path(path).parent.parent
    script = f'export CONDA_EXE={shlex.quote(f"{root}/bin/conda")} PATH={shlex.quote(f"{root}/condabin")}:"$PATH"'
    activates = conda.activates_base(host.with_variables(variables.known(), ()), root)
    return f"{script}; conda activate base" if activates else script


def _python_output(host: Host, python: str | None, code: str) -> str:
    """Return the output of code that prints where packages are, as TensorFlow's instructions have it."""
    if python is None:
        return UNKNOWN
    prefix = Path(python).parent.parent
    own = [folder for folder in children(prefix / "lib", r"python3\.\d+t?") if not disk.islink(folder)]
    is_conda = conda.is_environment(prefix)
    if len(own) != 1 or not (is_conda or disk.isfile(prefix / "pyvenv.cfg")):
        return UNKNOWN
    sites = [*([host.home / ".local/lib" / own[0].name] if is_conda else []), own[0]]
    try:
        *imports, last = ast.parse(code).body
        match last:
            case ast.Expr(ast.Call(ast.Name("print"), [shown], [])) if all(isinstance(s, ast.Import) for s in imports):
                return _evaluate(shown, [site / "site-packages" for site in sites])
    except ModuleNotFoundError:
        return ""
    except (SyntaxError, ValueError, MemoryError):
        pass
    return UNKNOWN


def _evaluate(node: ast.expr, sites: list[Path]) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.BinOp(left, ast.Add(), right):
            return _evaluate(left, sites) + _evaluate(right, sites)
        case ast.Call(function, [argument], []) if ast.unparse(function) == "os.path.dirname":
            path = _evaluate(argument, sites)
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
