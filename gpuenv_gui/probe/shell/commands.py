"""What single commands do to a shell's variables, and whether they succeed."""

import operator
import os
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from gpuenv_gui.host import disk
from gpuenv_gui.probe.shell import activation, tree
from gpuenv_gui.probe.shell.expansion import find_program
from gpuenv_gui.probe.shell.parser import NAME
from gpuenv_gui.probe.shell.reader import Jump, Reader
from gpuenv_gui.probe.shell.tree import Word
from gpuenv_gui.probe.shell.variables import (
    LISTS,
    UNKNOWN,
    any_of,
    entries,
    is_known,
    is_nonempty,
    is_relevant,
    matches,
    negated,
)

_ASSIGNMENT = re.compile(rf"({NAME})(\+?)=")
_SET_IN_A_FUNCTION = re.compile(rf"\b({NAME})\+?=|\bset(?: -\w+)+ ({NAME})")
# Long scripts that set nothing that matters.
_NOT_WORTH_READING = re.compile(r"completion|/(nvm|oh-my-zsh|virtualenvwrapper\w*)\.sh$|p10k")
_MENTIONS_CUDA = re.compile("cuda|cudnn|nvidia|nvhpc", re.IGNORECASE)
# Their PATH is the default that a session starts with, before anything that is inherited was added.
_SYSTEM_DEFAULTS = ("/etc/environment", "/etc/profile")
_FILE_TESTS: dict[str, Callable[[str], bool]] = {
    "-d": disk.isdir,
    "-f": disk.isfile,
    "-e": disk.exists,
    "-L": disk.islink,
    "-h": disk.islink,
    "-r": lambda path: disk.access(path, os.R_OK),
    "-x": lambda path: disk.access(path, os.X_OK),
    "-s": lambda path: disk.exists(path) and disk.getsize(path) > 0,
}
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


class Shell(Reader):
    def command(self, words: Sequence[Word]) -> bool | None:
        self.place = (self.place[0], words[0].line)
        if all(_ASSIGNMENT.match(word.source) for word in words):
            for word in words:
                name, value = self._assignment(word)
                self.set(name, value)
            return is_known(value) or None
        while _ASSIGNMENT.match(words[0].source):  # these hold for one command only
            words = words[1:]
        if words[0].source in ("export", "declare", "typeset", "readonly"):
            return self._declare(words)
        if words[0].source == "[[":
            operands = [
                (self.expand.pattern if before.source in ("=", "==", "!=") else self.expand.text)(word.parts)
                for before, word in pairwise(words[:-1])
            ]
            return _test(operands, self.locate, patterns=True)
        return self._call(self.expand.fields(words), " ".join(word.source for word in words))

    def set(self, name: str, value: str, *, export: bool = False) -> None:
        if name == "PATH" and self.place[0] in map(self.locate, _SYSTEM_DEFAULTS):
            held = self.variables.entries(name)
            if "/usr/bin" in entries(name, value) and not {*held} <= {*entries(name, value)}:
                value = ":".join([*held, *(entry for entry in entries(name, value) if entry not in held)])
        self.variables.assign(name, value, self.place, export=export)

    def _call(self, arguments: list[str], source: str) -> bool | None:
        interactive = "i" in self.variables.values.get("-", "")
        match arguments:
            case ["test", *operands] | ["[", *operands, "]"]:
                return _test(operands, self.locate)
            case ["true" | ":" | "false" as name, *_]:
                return name != "false"
            case ["return" | "break" | "continue" as how, *_]:
                raise Jump(how)
            case ["exit", *_]:
                raise Jump("return")
            case ["unset", *names] if "-f" not in names:
                for name in names:
                    self.variables.unset(name)
                return True
            case ["." | "source", path, *rest] if is_known(path):
                self._source(path, rest)
            case ["." | "source" | "eval", *rest]:
                if not all(map(is_known, rest)) and _MENTIONS_CUDA.search(source):
                    self.variables.mark_unknown(["LD_LIBRARY_PATH"], self.place)
                return self.evaluate(" ".join(rest))
            case ["conda" | "mamba" | "micromamba", "activate" | "deactivate" as verb, *rest]:
                activation.follow_conda(self, verb, rest)
            case ["workon", name] if is_known(name):
                folder = self.variables.values.get("WORKON_HOME", ".virtualenvs")
                self._source(os.path.join(folder, name, "bin/activate"), [])
            case ["module" | "ml" | "spack", *rest] if _MENTIONS_CUDA.search(" ".join(rest)):
                if not self.host.inherited.keys() & {"LOADEDMODULES", "SPACK_LOADED_HASHES"}:
                    self.variables.mark_unknown(["LD_LIBRARY_PATH", "PATH"], self.place)
                self.variables.incomplete = True
            case ["command", "-v" | "-q", name] | ["which" | "type" | "hash", name]:
                return True if find_program(self.variables, name) else None
            case ["status", "is-interactive" | "--is-interactive" | "-i"] | ["tty", "-s"]:
                return interactive
            case ["status", "is-login" | "--is-login" | "-l"]:
                return True
            case ["set", *rest] if self.place[0].endswith(".fish"):
                return self._fish_set(rest)
            case ["fish_add_path", *rest]:
                folders = [word for word in rest if is_known(word) and disk.isdir(word)]
                self._fish_set(["-a" if {"-a", "--append"} & {*rest} else "-p", "PATH", *folders])
            case ["read", *names]:
                for name in names:
                    self.variables.assign(name, UNKNOWN)
            case [name, *_] if name in self.functions and name != "deactivate":
                names = ["".join(groups) for groups in _SET_IN_A_FUNCTION.findall(self.functions[name])]
                self.variables.mark_unknown(filter(is_relevant, dict.fromkeys(names)), self.place)
                self.variables.incomplete = True
        return None

    def _assignment(self, word: Word) -> tuple[str, str]:
        first, *rest = word.parts
        found = _ASSIGNMENT.match(word.source)
        assert found is not None
        assert isinstance(first, tree.Literal)
        name, adds = found.groups()
        match rest:
            case [tree.Array(items)] if name == "path" and "ZSH_VERSION" in self.variables.values:
                self.variables.assign("path", self.variables.values.get("PATH", ""))
                name, value = "PATH", ":" * bool(adds) + ":".join(self.expand.fields(items))
            case _:
                value = self.expand.value([tree.Literal(first.text[found.end() :], False), *rest])
        old = self.variables.values.get(name, "")
        if adds:
            value = old + value
        elif name in LISTS and UNKNOWN in value and old not in value and re.search(rf"\$\{{?{name}\b", word.source):
            value = f"{value}:{old}"  # the list went through a command, most likely to be tidied
        return name, value

    def _declare(self, words: Sequence[Word]) -> bool:
        options = "".join(word.source for word in words if word.source.startswith("-"))
        export = "x" in options or (words[0].source == "export" and "n" not in options)
        arguments: list[str] = []  # all are expanded before any is assigned
        for word in words[1:]:
            is_plain = _ASSIGNMENT.match(word.source)
            arguments += ["=".join(self._assignment(word))] if is_plain else self.expand.fields([word])
        for argument in arguments:
            name, assigns, value = argument.partition("=")
            if not is_known(name):
                self.variables.incomplete = True
            elif assigns:
                self.set(name, value, export=export)
            elif export:
                self.variables.exported.add(name)
            elif "n" in options:
                self.variables.exported.discard(name)
        return True

    def _fish_set(self, arguments: list[str]) -> bool | None:
        options = ""
        while arguments and arguments[0].startswith("-"):
            option, *arguments = arguments
            options += {"--export": "x", "--local": "l"}.get(option, option[2:3] if option[:2] == "--" else option)
        if not arguments:
            return None
        name, *values = arguments
        if "q" in options:
            return name in self.variables.values
        if "e" in options:
            self.variables.unset(name)
            return True
        if name == "fish_user_paths":
            name, options = "PATH", "p"
        if "p" in options:
            values = [*values, *self.variables.entries(name)]
        elif "a" in options:
            values = [*self.variables.entries(name), *values]
        self.set_fish_list(name, values, export="x" in options)
        return True

    def set_fish_list(self, name: str, items: list[str], *, export: bool) -> None:
        self.set(name, (":" if name.endswith("PATH") else " ").join(items), export=export)

    def _source(self, path: str, arguments: list[str]) -> None:
        if path == "activate":
            activation.follow_conda(self, "activate", arguments)
        elif not activation.follow_script(self, self.locate(path), arguments) and not _NOT_WORTH_READING.search(path):
            self.variables.assign("1", arguments[0] if arguments else "")
            self.read(self.locate(path))


def _test(words: Sequence[str], locate: Callable[[str], str], *, patterns: bool = False) -> bool | None:
    """Decide `test`, `[` or `[[`, or return None. With `patterns`, what follows == and != is one, as in `[[`."""
    for operators, conjunction in ((("||", "-o"), False), (("&&", "-a"), True)):
        depth = 0
        for at, word in enumerate(words):
            depth += (word == "(") - (word == ")")
            if word in operators and depth == 0 and 0 < at < len(words) - 1:
                sides = [_test(side, locate, patterns=patterns) for side in (words[:at], words[at + 1 :])]
                return negated(any_of([*map(negated, sides)])) if conjunction else any_of(sides)
    match words:
        case []:
            return False
        case [text] | ["-n", text]:
            return is_nonempty(text)
        case ["-t", "0" | "1" | "2"]:
            return True
        case ["-z", text]:
            return negated(is_nonempty(text))
        case [left, "=" | "==" | "!=" as sign, right]:
            same = left == right if is_known(left + right) else None
            if patterns:
                same = matches(left, right)
            return negated(same) if sign == "!=" else same
        case ["!", *rest]:
            return negated(_test(rest, locate, patterns=patterns))
        case ["(", *inside, ")"]:
            return _test(inside, locate, patterns=patterns)
        case [left, "=~", right] if re.fullmatch(r"[\w/:.-]+", right):
            return matches(left, f"*{right.replace('.', '?')}*")
        case [left, sign, right] if sign in _COMPARISONS and re.fullmatch(r"\d{1,18} \d{1,18}", f"{left} {right}"):
            return bool(getattr(operator, sign[1:])(int(left), int(right)))
        case [test, path] if test in _FILE_TESTS and is_known(path):
            return _FILE_TESTS[test](locate(path))
    return None
