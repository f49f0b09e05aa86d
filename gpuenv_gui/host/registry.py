"""The Windows registry, for reading only, as a 64-bit program sees it."""

import ctypes
import itertools
import sys
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

if sys.platform == "win32":
    import winreg

SYSTEM_VARIABLES = r"HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Environment"
USER_VARIABLES = r"HKCU\Environment"
_NO_MORE_ITEMS = 259
_CR_NO_SUCH_DEVNODE = 0x0D
_DN_HAS_PROBLEM = 0x400


class Expandable(str):
    """Text in which Windows fills in each %NAME% (REG_EXPAND_SZ)."""


class SavedVariables(NamedTuple):
    system: dict[str, str]
    user: dict[str, str]


class DeviceState(NamedTuple):
    """What Device Manager says of a device. None means unknown."""

    present: bool | None = None
    problem: int | None = None


class Values(dict[str, object]):
    """A key's values by name, in upper case. The default value's name is empty."""

    def text(self, name: str = "") -> str | None:
        value = self.get(name.upper())
        return value if isinstance(value, str) else None

    def number(self, name: str) -> int | None:
        value = self.get(name.upper())
        return value if isinstance(value, int) else None

    def texts(self, name: str) -> list[str] | None:
        value = self.get(name.upper())
        return [text for text in value if text] if isinstance(value, list) else None


class Registry:
    r"""Keys are written as in `HKLM\SOFTWARE\Python`. On other systems every key is absent.

    `root` is a key below HKCU, such as `Software\Example`, whose subkeys HKLM and HKCU stand for the real ones.
    """

    def __init__(self, root: str | None = None) -> None:
        self.root = root

    def subkeys(self, key: str) -> list[str] | None:
        """Return the subkeys' names: none if the key is absent, and None if it can't be read."""
        if sys.platform == "win32":
            return self._listed(key, winreg.EnumKey)
        return []

    def values(self, key: str) -> Values:
        """Return the key's values, or none if it is absent or can't be read."""
        found = Values()
        if sys.platform == "win32":
            for name, value, kind in self._listed(key, winreg.EnumValue) or ():
                if isinstance(value, str):
                    value = value.partition("\0")[0]
                found[name.upper()] = Expandable(value) if kind == winreg.REG_EXPAND_SZ else value
        return found

    def variables(self) -> SavedVariables:
        """Return the variables that Windows gives a newly started program, not yet expanded."""
        return SavedVariables(self._texts(SYSTEM_VARIABLES), self._texts(USER_VARIABLES))

    @cached_property
    def first_variables(self) -> SavedVariables:
        """Return the variables as of the first scan. Only by these can a later one tell what has been removed."""
        return self.variables()

    def device_state(self, instance: str) -> DeviceState:
        """Return the state of a device below the key Enum, which also keeps those that were unplugged long ago."""
        if sys.platform == "win32" and self.root is None:
            manager = ctypes.WinDLL("cfgmgr32")
            node, status, problem = ctypes.c_ulong(), ctypes.c_ulong(), ctypes.c_ulong()
            result = manager.CM_Locate_DevNodeW(ctypes.byref(node), instance, 0)
            result = result or manager.CM_Get_DevNode_Status(ctypes.byref(status), ctypes.byref(problem), node, 0)
            if result == _CR_NO_SUCH_DEVNODE:
                return DeviceState(present=False)
            if result == 0 and status.value:
                return DeviceState(True, problem.value if status.value & _DN_HAS_PROBLEM else 0)
        return DeviceState()

    def _texts(self, key: str) -> dict[str, str]:
        return {name: value for name, value in self.values(key).items() if name and isinstance(value, str)}

    def _listed(self, key: str, entry_at: Callable[[Any, int], Any]) -> list[Any] | None:
        entries: list[Any] = []
        if sys.platform == "win32":
            hive, _, path = (key if self.root is None else rf"HKCU\{self.root}\{key}").partition("\\")
            handle = {"HKLM": winreg.HKEY_LOCAL_MACHINE, "HKCU": winreg.HKEY_CURRENT_USER}[hive]
            try:
                with winreg.OpenKey(handle, path, 0, winreg.KEY_READ | winreg.KEY_WOW64_64KEY) as opened:
                    for index in itertools.count():
                        entries.append(entry_at(opened, index))
            except OSError as error:
                if not isinstance(error, FileNotFoundError) and error.winerror != _NO_MORE_ITEMS:
                    return None
        return entries


class NoRegistry(Registry):
    """An empty registry, for a system's folders that come without one."""

    def _listed(self, key: str, entry_at: Callable[[Any, int], Any]) -> list[Any]:
        return []


@cache
def this_registry() -> Registry:
    return Registry()
