"""Dotted versions, compared as whole numbers and never as floats."""

import re
from functools import lru_cache

_DOTTED = re.compile(r"\d{1,9}(?:\.\d{1,9})*")


@lru_cache(maxsize=4096)
def parts(version: str) -> tuple[int, ...]:
    """Return (535, 183, 1) for `535.183.01`. A suffix such as `+cu126` is dropped, and no digits give (0,)."""
    found = _DOTTED.search(version)
    return tuple(map(int, found.group().split("."))) if found else (0,)


def dotted(version: str) -> str:
    """Return the version's numbers alone, for a command."""
    return ".".join(map(str, parts(version)))


def major(version: str) -> int:
    return parts(version)[0]


def release(version: str) -> tuple[int, int]:
    """Return the major and the minor number."""
    padded = (*parts(version), 0)
    return padded[0], padded[1]


def short(version: str) -> str:
    return "{}.{}".format(*release(version))


def cuda_from_number(number: int) -> str:
    """Return 12.2 for 12020."""
    return f"{number // 1000}.{number % 1000 // 10}"


def cudnn_from_number(number: int) -> str:
    """Return 8.9.7 for 8907. From cuDNN 9 the minor has two digits, so 91002 is 9.10.2."""
    first, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{first}.{rest // 100}.{rest % 100}"
