"""GPU models and PCI ids."""

import re
import unicodedata
from functools import cache

from gpuenv_gui.knowledge.drivers import generation_of
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.record import Record

NVIDIA_PCI_VENDOR = 0x10DE

_OTHER_MAKERS = re.compile(r"(?<![a-z])(amd|radeon|rx|vega|firepro|instinct|intel|arc|iris|uhd|apple|ascend)(?![a-z])")
_NOISE = re.compile(
    r"""nvidia|geforce|tesla|laptop|max-?[qp]|(?<![a-z])(sxm|hbm|g?ddr|pg)\d*[ex]?|pci-?e|\d+mb
    |(?<=\ )mig\ .*                                   # a slice of the GPU
    |(?:(?<![a-z0-9])|(?<=ti)|(?<=super))o?\d{1,3}\ ?g(i?b)?(?![a-z0-9])  # its memory
    |^\s*\d\s*[x*\u00d7](?=\s*[a-z0-9])|(?<=[\s\d])[x*\u00d7]\s*\d\s*$|(?<![a-z0-9])\d(?=\s*[^\x00-\x7f])  # how many
    |(?<![a-z])v2$|rev\.?\ ?\w\b|(?<=p10\d)-\d+|-3e\b""",
    re.VERBOSE,
)
# People leave these out, and mix the first three up.
_SERIES = frozenset({"rtx", "gtx", "gt"})
_FAMILIES = _SERIES | {"quadro", "pro", "jetson"}
_GENERATIONS = frozenset({"fermi", "kepler", "maxwell", "pascal", "volta", "turing", "ampere", "ada", "blackwell"})
# After the number, these mark a variant on the same chip family: 2070S, 4090D, A10G, K40c, K20Xm.
_VARIANTS = frozenset({"s", "d", "g", "c", "x", "e"})


class _Model(Record, frozen=True):
    name: str
    capability: str
    processor: str | None
    words: tuple[str, ...]


def pci_chip(device: int) -> tuple[str, str] | None:
    """Return the device's compute capability and architecture."""
    for row in table("pci"):
        if int(row["first"], 16) <= device <= int(row["last"], 16):
            return row["capability"], row["architecture"]
    return None


def models_named(typed: str) -> dict[str, str]:
    """Return the models that a name such as "rtx4060ti" or "3090" could mean, with their compute capability."""
    return {model.name: model.capability for model in _matches(typed)}


def capability_of(name: str) -> str | None:
    """Return the GPU's compute capability, if its name settles it."""
    capabilities = set(models_named(name).values())
    return capabilities.pop() if len(capabilities) == 1 else None


def processor_with(name: str) -> str | None:
    """Return the processor that this GPU is only sold with, if there is one."""
    processors = {model.processor for model in _matches(name)}
    return processors.pop() if len(processors) == 1 else None


def is_from_other_maker(name: str) -> bool:
    # A whole computer's description may name its processor's maker beside an NVIDIA GPU.
    text = _plain(name)
    return bool(_OTHER_MAKERS.search(text)) and not re.search("nvidia|geforce|[rg]tx", text)


def _matches(typed: str) -> list[_Model]:
    if is_from_other_maker(typed):
        return []
    if in_full := [model for model in _models() if model.name.lower() == _plain(typed).strip()]:
        return in_full
    # Other words are a card maker's or a seller's. A lone letter may be part of a model that the table lacks.
    words = tuple(word for word in _words(typed) if len(word) == 1 or word.isdigit() or word in _vocabulary())
    return _with_words(words) or _with_words(_without_variant(words))


def _with_words(words: tuple[str, ...]) -> list[_Model]:
    if exact := [model for model in _models() if model.words == words]:
        return exact
    core = _core(words)
    if any(word.isdigit() for word in core):
        found = [model for model in _models() if _core(model.words) == core]
    else:  # such as "titan" or "orin"
        found = [model for model in _models() if any(len(word) > 3 for word in core) and {*core} <= {*model.words}]
    if generations := _GENERATIONS.intersection(words):
        found = [model for model in found if generation_of(model.capability).lower() in generations]
    families = _FAMILIES.intersection(words)
    # A model with a letter of its own, such as the P4000, is listed without its family.
    lettered = bool(core) and not core[0].isdigit()
    return [model for model in found if families <= {*model.words}] or [
        model
        for model in found
        if (lettered and "jetson" not in model.words) or (families <= _SERIES and not _SERIES.isdisjoint(model.words))
    ]


def _without_variant(words: tuple[str, ...]) -> tuple[str, ...]:
    core = _core(words)
    # Since the GTX 10 series a laptop's GPU is of the same generation as its namesake, as are the Tesla K20m and K40m.
    same_as_namesake = re.fullmatch(r"[1-5]0[5-9]0m|16[56]0m|k[24]0m", "".join(core))
    last_is_variant = len(core) > 1 and core[-2].isdigit() and (core[-1] in _VARIANTS or same_as_namesake)
    return (*(word for word in words if word not in core), *core[:-1]) if last_is_variant else words


def _core(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in words if word not in _FAMILIES and word not in _GENERATIONS)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"quadro|rtx|gtx|titan|jetson", r" \g<0> ", _NOISE.sub(" ", _plain(name)))
    return tuple(re.findall(r"[a-z]+|[0-9]+", spaced))


@cache
def _models() -> tuple[_Model, ...]:
    return tuple(
        _Model(name, row["capability"], row["processor"] or None, _words(name.partition("(")[0]))
        for row in table("gpus")
        for name in row["models"].split(";")
    )


@cache
def _vocabulary() -> frozenset[str]:
    # The Quadro FX cards predate the table, and their numbers recur in it.
    return _GENERATIONS.union(["fx"], (word for model in _models() for word in model.words))
