"""A shell's variables, parts of which may be unknown, the lines that set them, and logic in which None is unknown."""

import copy
import fnmatch
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

# No variable can hold the first. Both travel inside values, so whatever is built from them is uncertain too.
UNKNOWN = "\0"
CONDITIONAL = "\1"  # before an entry that is set in a branch that may not be taken
LISTS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "CONDA_ENVS_PATH", "CONDA_ENVS_DIRS", "JUPYTER_PATH")
LONGEST_VALUE = 32_768

_RELEVANT = re.compile(
    "|".join(LISTS)
    + r"|(CUDA|CUDNN|JAX)_\w+|XLA_FLAGS|PYTHONNOUSERSITE|PYTHONUSERBASE|CC|CXX|CUDAHOSTCXX|NVCC_CCBIN"
    + r"|BNB_CUDA_VERSION|LLAMA_CPP_LIB(_PATH)?|DS_IGNORE_CUDA_DETECTION|TORCH_DISABLE_NATIVE_JIT|CPATH|C_INCLUDE_PATH"
    + r"|VIRTUAL_ENV|WORKON_HOME|PYENV_(ROOT|VERSION)|CONDA_(PREFIX|EXE)|CONDARC|MAMBA_ROOT_PREFIX"
    + r"|UV_(PROJECT_ENVIRONMENT|PYTHON_INSTALL_DIR|TOOL_DIR)|POETRY_(VIRTUALENVS_PATH|CACHE_DIR|CONFIG_DIR)"
    + r"|HATCH_DATA_DIR|JUPYTER_DATA_DIR|XDG_(CACHE|CONFIG|DATA)_HOME"
)
_SECRET = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH", re.IGNORECASE)

Place = tuple[str, int]  # a file and a line


def is_relevant(name: str) -> bool:
    return bool(_RELEVANT.fullmatch(name)) and not _SECRET.search(name)


def as_os_text(text: str) -> str:
    """Return the text as the file system's functions name it. A shell passes on a file's bytes, whatever the locale."""
    try:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))
    except UnicodeError:
        return UNKNOWN


def is_known(text: str) -> bool:
    return UNKNOWN not in text and CONDITIONAL not in text


def is_nonempty(text: str) -> bool | None:
    if any(entry and is_known(entry) for entry in text.split(":")):
        return True
    return bool(text) if is_known(text) else None


def entries(name: str, value: str | None) -> list[str]:
    """Split a list such as PATH. Any other variable has one entry, even if it is empty."""
    if name not in LISTS:
        return [] if value is None else [value]
    return [entry for entry in re.split(r"[:\s]" if name == "LD_PRELOAD" else ":", value or "") if entry]


def merge_lists(ordered: list[str], others: list[str], at: int = 0, key: Callable[[str], str] = str) -> list[str]:
    """Return `ordered` with each new entry of `others` added, after those that precede it there and from `at` on."""
    merged, keys = list(ordered), [*map(key, ordered)]
    for entry in others:
        if key(entry) not in keys:
            merged.insert(at, entry)
            keys.insert(at, key(entry))
        at = max(at, keys.index(key(entry)) + 1)
    return merged


class Variables:
    def __init__(self, exported: Mapping[str, str]) -> None:
        self.values = dict(exported)
        self.exported = set(exported)
        self.origins: dict[tuple[str, str], Place] = {}  # by variable and entry; shared with copies
        self.incomplete = False  # something has run that may have set variables that are not here

    def copy(self) -> "Variables":
        other = copy.copy(self)
        other.values, other.exported = dict(self.values), set(self.exported)
        return other

    def entries(self, name: str) -> list[str]:
        return entries(name, self.values.get(name))

    def assign(self, name: str, value: str, place: Place | None = None, *, export: bool = False) -> None:
        if len(value) > LONGEST_VALUE:
            value = UNKNOWN
        if place and is_relevant(name):
            old, new = Counter(self.entries(name)), Counter(entries(name, value))
            added = new - old if name in LISTS and old < new else new
            for entry in added:
                if name not in LISTS or old < new or entry not in old or (name, entry) not in self.origins:
                    self.origins[name, entry] = place
        self.values[name] = value
        if export:
            self.exported.add(name)

    def unset(self, name: str) -> None:
        self.values.pop(name, None)
        self.exported.discard(name)

    def mark_unknown(self, names: Iterable[str], place: Place) -> None:
        """Record that the line may change these variables in a way that is not known."""
        for name in names:
            self.assign(name, ":".join([UNKNOWN, *(self.entries(name) if name in LISTS else ())]), place, export=True)

    def known(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if is_known(value)}

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name in self.exported}


def join_branches(outcomes: Sequence[Variables], place: Place) -> Variables:
    """Return the variables that hold whichever of the outcomes is the real one."""
    joined = outcomes[0].copy()
    joined.exported = joined.exported.union(*(outcome.exported for outcome in outcomes))
    joined.incomplete = any(outcome.incomplete for outcome in outcomes)
    for name in {name for outcome in outcomes[1:] for name, _ in outcome.values.items() ^ joined.values.items()}:
        held = [outcome.entries(name) for outcome in outcomes]
        marked = []
        for entry in dict.fromkeys(entry for branch in held for entry in branch):
            shown = entry if not is_known(entry) or all(entry in branch for branch in held) else CONDITIONAL + entry
            marked.append(shown)
            if shown != entry and is_relevant(name):
                joined.origins[name, shown] = joined.origins.get((name, entry), place)
        if name in LISTS:
            joined.values[name] = ":".join(marked)
        else:
            joined.values[name] = next((entry for entry in marked if (name, entry) in joined.origins), UNKNOWN)
    return joined


def negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


def any_of(answers: Sequence[bool | None]) -> bool | None:
    if True in answers:
        return True
    return None if None in answers else False


def matches(text: str, pattern: str) -> bool | None:
    # Searching a list only keeps an entry from being added twice, so its unknown entries make no difference.
    if pattern != "*" and not (is_known(pattern) and (is_known(text) or (":" in text and is_nonempty(text)))):
        return None
    return fnmatch.fnmatchcase(text, pattern)
