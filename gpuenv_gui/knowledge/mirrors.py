"""Known copies of PyPI, PyTorch's index and conda-forge."""

import msgspec
from msgspec.structs import replace

from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.download import Mirror
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg

CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
_OPTIONS = {"pypi": "index_url", "pytorch": "torch_mirror", "conda": "conda_mirror"}
PYTORCH = "https://download.pytorch.org/whl"


def mirrors() -> list[Mirror]:
    return [msgspec.convert({**row, "flat": bool(row["flat"])}, Mirror) for row in table("mirrors")]


def address_in(options: IndexOptions, origin: Origin) -> str | None:
    return getattr(options, _OPTIONS[origin]) if origin in _OPTIONS else None


def with_address(options: IndexOptions, origin: Origin, url: str) -> IndexOptions:
    return replace(options, **{_OPTIONS[origin]: url})


def with_named_mirror(options: IndexOptions, name: str) -> IndexOptions:
    """Use the mirror for all that it has a copy of, unless the options give an address for that."""
    named = [mirror for mirror in mirrors() if mirror.name == name.strip().lower()]
    if not named:
        names = ", ".join(sorted({mirror.name for mirror in mirrors()}))
        raise BadInput(
            msg("--mirror takes one of {names}; for any other, give its address with --index-url.", names=names)
        )
    for mirror in named:
        if address_in(options, mirror.origin) is None:
            options = with_address(options, mirror.origin, mirror.url)
    return options


def is_flat(torch_mirror: str) -> bool:
    return any(mirror.flat and mirror.url == torch_mirror.rstrip("/") for mirror in mirrors())
