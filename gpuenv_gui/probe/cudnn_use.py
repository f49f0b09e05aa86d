"""Which parts of cuDNN 8 a package can do without, as the functions that it imports tell."""

import re
from collections.abc import Iterable, Sequence

from gpuenv_gui.loader.elf import symbols
from gpuenv_gui.model.snapshot import Library
from gpuenv_gui.packages.needs import RECURRENT_PARTS

_IN_ADV_PARTS = re.compile(rb"RNN|Attn|SeqData|CTCLoss|Adv")


def without_unused_parts(libraries: Sequence[Library], binaries: Iterable[str]) -> tuple[Library, ...]:
    """Leave out the missing parts for recurrent networks and attention, if the binaries call nothing in them."""
    lacking = [library for library in libraries if library.name in RECURRENT_PARTS and library.state == "missing"]
    called = {name for path in binaries for name in symbols(path, b"cudnn", defined=False)} if lacking else set()
    if not called or any(map(_IN_ADV_PARTS.search, called)):
        return tuple(libraries)
    return tuple(library for library in libraries if library not in lacking)
