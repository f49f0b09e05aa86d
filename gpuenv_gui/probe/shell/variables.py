"""A shell's variables, parts of which may be unknown, and the lines that set them."""

import copy
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

# No variable can hold the first. Both travel inside values, so whatever is built from a doubt is in doubt too.
UNKNOWN = "\0"
PERHAPS = "\1"  # before an entry that is set in a branch that may not be taken
LISTS = ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "CONDA_ENVS_PATH", "CONDA_ENVS_DIRS", "JUPYTER_PATH")
LONGEST_VALUE = 32_768

_MATTERING = re.compile(
    "|".join(LISTS)
    + r"|(CUDA|CUDNN|JAX)_\w+|XLA_FLAGS|PYTHONNOUSERSITE|PYTHONUSERBASE|CC|CXX|CUDAHOSTCXX|NVCC_CCBIN"
    + r"|VIRTUAL_ENV|WORKON_HOME|PYENV_(ROOT|VERSION)|CONDA_(PREFIX|EXE)|CONDARC|MAMBA_ROOT_PREFIX"
    + r"|UV_(PROJECT_ENVIRONMENT|PYTHON_INSTALL_DIR|TOOL_DIR)|POETRY_(VIRTUALENVS_PATH|CACHE_DIR|CONFIG_DIR)"
    + r"|HATCH_DATA_DIR|JUPYTER_DATA_DIR|XDG_(CACHE|CONFIG|DATA)_HOME"
)
_SECRET = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH", re.IGNORECASE)

Place = tuple[str, int]  # a file and a line


def matters(name: str) -> bool:
    return bool(_MATTERING.fullmatch(name)) and not _SECRET.search(name)


def native(text: str) -> str:
    """A shell passes on the bytes of a file, which this locale may read as other letters."""
    try:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))
    except UnicodeError:
        return UNKNOWN


def is_known(text: str) -> bool:
    return UNKNOWN not in text and PERHAPS not in text


def is_filled(text: str) -> bool | None:
    if any(entry and is_known(entry) for entry in text.split(":")):
        return True
    return bool(text) if is_known(text) else None


def entries(name: str, value: str | None) -> list[str]:
    """Any other variable than a list has one entry, even if it is empty."""
    if name not in LISTS:
        return [] if value is None else [value]
    return [entry for entry in re.split(r"[:\s]" if name == "LD_PRELOAD" else ":", value or "") if entry]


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
        if place and matters(name):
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

    def put_first(self, folder: str, place: Place | None) -> None:
        self.assign("PATH", ":".join([folder, *self.entries("PATH")]), place, export=True)

    def doubt(self, names: Iterable[str], place: Place) -> None:
        """The line may change these variables in a way that is not known."""
        for name in names:
            self.assign(name, ":".join([UNKNOWN, *(self.entries(name) if name in LISTS else ())]), place, export=True)

    def known(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if is_known(value)}

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.values.items() if name in self.exported}


def either(outcomes: Sequence[Variables], place: Place) -> Variables:
    """What holds whichever of the outcomes is the real one."""
    joined = outcomes[0].copy()
    joined.exported = joined.exported.union(*(outcome.exported for outcome in outcomes))
    joined.incomplete = any(outcome.incomplete for outcome in outcomes)
    for name in {name for outcome in outcomes[1:] for name, _ in outcome.values.items() ^ joined.values.items()}:
        held = [outcome.entries(name) for outcome in outcomes]
        marked = []
        for entry in dict.fromkeys(entry for each in held for entry in each):
            shown = entry if not is_known(entry) or all(entry in each for each in held) else PERHAPS + entry
            marked.append(shown)
            if shown != entry and matters(name):
                joined.origins[name, shown] = joined.origins.get((name, entry), place)
        if name in LISTS:
            joined.values[name] = ":".join(marked)
        else:
            joined.values[name] = next((each for each in marked if (name, each) in joined.origins), UNKNOWN)
    return joined
