"""What a package's Python source, read as text, tells about its import: what it loads, in which order, and how."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_utf8

Need = Literal["required", "optional", "unknown"]

_MOST_FILES, _MOST_TEXT, _LARGEST_FILE = 150, 1 << 20, 1 << 20
_STRING_OR_COMMENT = re.compile(r'''""".*?"""|\'\'\'.*?\'\'\'|"[^"\n]*"|'[^'\n]*'|#[^\n]*''', re.DOTALL)
_STATEMENT = re.compile(r"^([ \t]*)([^\s)\]}][^\n]*)", re.MULTILINE)
_IMPORT = re.compile(r"import +([\w., ]+)|from +(\.*)([\w.]*) +import *(\([^)]{0,5000}\)|[^\n;]*)")
_OPENS = re.compile(r"CDLL|LoadLibrary|load_library|dlopen|add_dll_directory|load_nvidia_dynamic_lib")
_BLOCKS = ("try", "except", "finally", "if", "elif", "else", "for", "while", "with")
_LESS_CERTAIN: tuple[Need, ...] = ("required", "unknown", "optional")


class Source:
    """Follows `import module` through the statements that run at once, within that package and within limits."""

    def __init__(self, root: str, module: str) -> None:
        self._root, self._module = root, module
        self._texts: list[str] = []
        self._size = 0
        self._seen: dict[str, Need] = {}  # by module, in the order of their first import
        self._tried: list[str] = []  # the statements whose failure is caught and passed over

    @cached_property
    def imports(self) -> dict[str, Need]:
        """The modules that are imported, in order, each with whether the import of the package depends on it."""
        self._visit(self._module, "required")
        return self._seen

    @cached_property
    def text(self) -> str:
        """The files that run, without their comments and docstrings."""
        return "\n".join(self._texts) if self.imports else ""

    @cached_property
    def opens_libraries(self) -> bool:
        return _OPENS.search(self.text) is not None

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.text) is not None

    def need_of(self, binary: str) -> Need:
        name = self.module_of(binary)
        if name in self.imports:
            return self.imports[name]
        stem = re.escape(name.rpartition(".")[2].removeprefix("lib"))
        tried = "\n".join(self._tried)
        # A file that is opened by its path is named in a string, or matched by a pattern.
        patterns = re.findall(r"""["'](\w+)\*[\w.*]*["']""", tried)
        if re.search(rf"""["'/](lib)?{stem}["'.]""", tried) or os.path.basename(binary).startswith(tuple(patterns)):
            return "optional"
        return "unknown"

    def module_of(self, binary: str) -> str:
        *folders, file = binary.removeprefix(self._root + os.sep).split(os.sep)
        return ".".join([*folders, file.partition(".")[0]])

    def _visit(self, module: str, need: Need) -> None:
        if parent := module.rpartition(".")[0]:
            self._visit(parent, need)
        if module in self._seen and _LESS_CERTAIN.index(self._seen[module]) <= _LESS_CERTAIN.index(need):
            return
        self._seen[module] = need
        is_own = module.partition(".")[0] == self._module.partition(".")[0]
        if not is_own or len(self._texts) >= _MOST_FILES or self._size >= _MOST_TEXT:
            return
        path = os.path.join(self._root, *module.split("."))
        for file, package in ((os.path.join(path, "__init__.py"), module), (f"{path}.py", parent)):
            if disk.isfile(file) and disk.getsize(file) <= _LARGEST_FILE:
                text = _STRING_OR_COMMENT.sub(_without_prose, read_utf8(file) or "")
                self._texts.append(text)
                self._size += len(text)
                for imported, its_need in self._imports_in(text, package):
                    self._visit(imported, max(need, its_need, key=_LESS_CERTAIN.index))
                return

    def _imports_in(self, text: str, package: str) -> Iterator[tuple[str, Need]]:
        for start, line, need in _statements(text):
            if need == "optional":
                self._tried.append(line)
            if found := _IMPORT.match(text, start):
                yield from ((module, need) for module in _modules_in(found, package))


def _without_prose(found: re.Match[str]) -> str:
    return "" if found[0].startswith(("#", '"""', "'''")) else found[0]


def _modules_in(statement: re.Match[str], package: str) -> list[str]:
    """Return what an import statement may import. A name after `from` can be a module too."""
    plain, dots, base, names = statement.groups()
    listed = re.findall(r"(?:^|[(,])\s*([\w.]+)", plain or names)
    if plain:
        return listed
    if dots:
        outer = package.split(".")
        base = ".".join(filter(None, [*outer[: len(outer) + 1 - len(dots)], base]))
    return [base, *(f"{base}.{name}" for name in listed)] if base else []


def _statements(text: str) -> Iterator[tuple[int, str, Need]]:
    """Yield the lines outside functions and classes: where each starts, and whether the module depends on it."""
    lines = [(len(found[1]), found[2], found.start(2)) for found in _STATEMENT.finditer(text)]
    blocks: list[tuple[int, Need | None]] = []  # the open ones, by their indentation; None for one that does not run
    for index, (indent, line, start) in enumerate(lines):
        while blocks and blocks[-1][0] >= indent:
            blocks.pop()
        need = blocks[-1][1] if blocks else "required"
        if need is None:
            continue
        word = re.split(r"\W", line, maxsplit=1)[0]
        if word in ("def", "class", "async") or re.match(r"if .*(TYPE_CHECKING|__main__)", line):
            blocks.append((indent, None))
        elif word in _BLOCKS:
            inner: Need = "unknown"
            if word == "try":
                inner = "required" if _passes_errors_on(lines, index) else "optional"
            elif word == "with":
                inner = "optional" if "suppress" in line else "required"
            blocks.append((indent, max(need, inner, key=_LESS_CERTAIN.index)))
        else:
            yield start, line, need


def _passes_errors_on(lines: list[tuple[int, str, int]], first: int) -> bool:
    """Return whether the `try` on that line has no handler, or one that raises."""
    in_handler = False
    for index in range(first + 1, len(lines)):
        indent, line, _ = lines[index]
        if indent <= lines[first][0]:
            if indent < lines[first][0] or not line.startswith("except"):
                break
            in_handler = True
        elif in_handler and re.match(r"raise\b", line):
            return True
    return not in_handler
