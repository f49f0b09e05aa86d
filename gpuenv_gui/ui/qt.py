"""Getting to the first paint quickly with PySide."""

import builtins
import contextlib
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from PySide6.QtCore import QObject

Q = TypeVar("Q", bound="QObject")


def import_qt() -> None:
    """Without PySide's import hook, which reads the source of every later module for a `__feature__` that we never use.

    If Qt can't be imported, the window's `main` says why.
    """
    with contextlib.suppress(ImportError):
        import_module("PySide6.QtCore")
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def load_enums() -> None:
    from PySide6.QtCore import Qt  # noqa: F401


def enums_are_loaded() -> bool:
    return "Qt" in vars(import_module("PySide6.QtCore"))


def with_enums(target: Q, **values: str) -> Q:
    """Sets properties by their values' names.

    The first use of the class `Qt` builds its ninety enums, which takes as long as making the whole window. So what
    runs before the first paint does without that class.
    """
    for name, value in values.items():
        target.setProperty(name, value)
    return target
