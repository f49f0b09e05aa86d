"""What a package's Python source, read as text, tells about its import: what it loads, in which order, and how."""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children, read_utf8

Need = Literal["required", "unknown", "guarded"]  # the import fails without it, may fail, or goes on

_FEW_FILES, _MOST_FILES, _DEEPEST = 12, 200, 40
_USUAL_FILE, _LARGEST_FILE = 8000, 1 << 20  # in bytes
_STRING_OR_COMMENT = re.compile(r'''""".*?"""|\'\'\'.*?\'\'\'|"[^"\n]*"|'[^'\n]*'|#[^\n]*''', re.DOTALL)
_STATEMENT = re.compile(r"^([ \t]{0,200})([^\s)\]}][^\n]*)", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:def|class) .*\n(?:[ \t)].*\n|\n)*", re.MULTILINE)  # most of a file, passed over at once
_IMPORT = re.compile(r"import +([\w., ]+)|from +(\.*)([\w.]*) +import *(\([^)]{0,5000}\)|[^\n;]*)")
_OPENS = re.compile(r"CDLL|LoadLibrary|load_library|dlopen|add_dll_directory|load_nvidia_dynamic_lib")
_BLOCKS = ("try", "except", "finally", "if", "elif", "else", "for", "while", "with")
_LESS_CERTAIN: tuple[Need, ...] = ("required", "unknown", "guarded")


class Source:
    """The source of `import module`. It is read only when asked about, and to its end only where that matters."""

    def __init__(self, root: str, module: str) -> None:
        self._root, self._module = root, module

    @cached_property
    def _start(self) -> "_Walk":
        """The first few files, which is where a package loads its main binary."""
        return _Walk(self._root, self._module, _FEW_FILES)

    @cached_property
    def _whole(self) -> "_Walk":
        return _Walk(self._root, self._module, _MOST_FILES) if self._start.is_cut_short else self._start

    @cached_property
    def _text(self) -> str:
        return "\n".join(self._whole.texts)

    def imports(self, module: str) -> bool:
        return module in self._start.needs or module in self._whole.needs

    def imports_before(self, binary: str, module: str) -> bool:
        """Return whether it imports both, and the binary first."""
        order, own = list(self._start.needs), self._module_of(binary)
        return own in order and module not in order[: order.index(own)] and self.imports(module)

    @cached_property
    def opens_libraries(self) -> bool:
        return _OPENS.search(self._text) is not None

    def has(self, pattern: str) -> bool:
        """Search the files that run, without their comments and docstrings."""
        return re.search(pattern, self._text) is not None

    def need_of(self, binary: str) -> Need:
        name = self._module_of(binary)
        if name in self._start.needs:
            return self._start.needs[name]
        tried = "\n".join(self._start.tried)
        # A file that is opened by its path is named in a string, or matched by a pattern.
        starts = tuple(re.findall(r"""["'](\w+)\*[\w.*]*["']""", tried))
        return "guarded" if _names(tried, binary) or os.path.basename(binary).startswith(starts) else "unknown"

    def mentions(self, binary: str) -> bool:
        return self._module_of(binary) in self._start.needs or any(_names(text, binary) for text in self._start.texts)

    def _module_of(self, binary: str) -> str:
        *folders, file = binary.removeprefix(self._root + os.sep).split(os.sep)
        return ".".join([*folders, file.partition(".")[0]])


def _names(text: str, binary: str) -> bool:
    stem = os.path.basename(binary).partition(".")[0].removeprefix("lib")
    return stem in text and re.search(rf"""["'/](lib)?{re.escape(stem)}["'.]""", text) is not None


class _Walk:
    """Follows an import through the statements that run at once, within that package and up to so many files."""

    def __init__(self, root: str, module: str, most_files: int) -> None:
        self._root, self._top = root, module.partition(".")[0]
        self._files_left, self._text_left = most_files, most_files * _USUAL_FILE
        self._names_in = cache(lambda folder: {child.name for child in children(folder)})
        self.is_cut_short = False
        self.texts: list[str] = []
        self.needs: dict[str, Need] = {}  # by module, in the order of their first import
        self.tried: list[str] = []  # the statements whose failure is caught and passed over
        self._visit(module, "required", depth=0)

    def _visit(self, module: str, need: Need, depth: int) -> None:
        names = module.split(".")[:_DEEPEST]
        for count in range(1, len(names) + 1 if names[0] == self._top else 2):
            name = ".".join(names[:count])
            if name not in self.needs or _LESS_CERTAIN.index(need) < _LESS_CERTAIN.index(self.needs[name]):
                self.needs[name] = need
                if names[0] == self._top:
                    self._read(names[:count], need, depth)

    def _read(self, names: list[str], need: Need, depth: int) -> None:
        folder = os.path.join(self._root, *names[:-1])
        if len(names) > 1 and self._names_in(folder).isdisjoint((names[-1], f"{names[-1]}.py")):
            return  # as for a function's name after `from`
        path = os.path.join(folder, names[-1])
        for file, package in ((os.path.join(path, "__init__.py"), names), (f"{path}.py", names[:-1])):
            if not disk.isfile(file):
                continue
            if min(self._files_left, self._text_left) <= 0 or depth > _DEEPEST or disk.getsize(file) > _LARGEST_FILE:
                self.is_cut_short = True
                return
            text = _STRING_OR_COMMENT.sub(_without_prose, read_utf8(file) or "")
            self.texts.append(text)
            self._files_left, self._text_left = self._files_left - 1, self._text_left - len(text)
            for imported, its_need in self._imports_in(text, ".".join(package)):
                self._visit(imported, max(need, its_need, key=_LESS_CERTAIN.index), depth + 1)
            return

    def _imports_in(self, text: str, package: str) -> Iterator[tuple[str, Need]]:
        text = _DEFINITION.sub("pass\n", text)
        for start, line, need in _statements(text):
            if need == "guarded":
                self.tried.append(line)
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
        word = line.partition(" ")[0].rstrip(":")
        if word in ("def", "class", "async") or (word == "if" and re.search("TYPE_CHECKING|__main__", line)):
            blocks.append((indent, None))
        elif word in _BLOCKS:
            inner: Need = "unknown"
            if word == "try":
                inner = _need_in_try(lines, index)
            elif word == "with":
                inner = "guarded" if "suppress" in line else "required"
            blocks.append((indent, max(need, inner, key=_LESS_CERTAIN.index)))
        else:
            yield start, line, need


def _need_in_try(lines: list[tuple[int, str, int]], first: int) -> Need:
    """Return whether a failure in the `try` on that line ends the import, judging by what its handlers do."""
    handlers: list[tuple[int, str]] | None = None
    for index in range(first + 1, len(lines)):
        indent, line, _ = lines[index]
        if indent <= lines[first][0]:
            if indent < lines[first][0] or not line.startswith("except"):
                break
            handlers = handlers or []
        elif handlers is not None:
            handlers.append((indent, line))
    if handlers is None:
        return "required"
    depths = [indent for indent, line in handlers if re.match(r"raise\b", line)]
    if not depths:
        return "guarded"
    return "required" if min(depths) == handlers[0][0] else "unknown"
