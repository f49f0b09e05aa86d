"""A variable's value, and the line of a start-up file or the list in Windows that sets it."""

import ntpath
import posixpath
from collections.abc import Iterable

from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg

# The two lists in Windows' window "Environment Variables". They stand in for a file, with line 0.
SYSTEM_VARIABLES = "System variables"
USER_VARIABLES = "User variables"


class Setting(Record, frozen=True):
    variable: str
    value: str  # one entry, for a list such as LD_LIBRARY_PATH
    file: str
    line: int
    understood: bool = True  # if not, it was left out: the line may not apply, or `value` has … for an unknown part
    inherited: bool = False  # this program was started with it; otherwise it applies only in a terminal

    @property
    def in_registry(self) -> bool:
        """Return whether Windows saves the value, so that every new program has it, and not only a terminal."""
        return self.line == 0 and self.file in (SYSTEM_VARIABLES, USER_VARIABLES)


def windows_folder(entry: str) -> str:
    """Return an entry of PATH without its quotes and its last backslash."""
    bare = entry.replace('"', "").rstrip()
    return ntpath.normpath(bare) if bare else ""


def windows_key(entry: str) -> str:
    """Return a key that is the same for every spelling of one folder."""
    return windows_folder(entry).lower()


def setting_of(settings: Iterable[Setting], variable: str, value: str) -> Setting | None:
    """Return the last line that sets this value; None if it came from somewhere that was not read."""
    for setting in reversed(list(settings)):
        key = windows_key if setting.in_registry else posixpath.normpath
        if setting.understood and setting.variable == variable and key(setting.value) == key(value):
            return setting
    return None


def where_set(variable: str, setting: Setting | None) -> Text:
    """Return a noun phrase that names the variable and where it is set."""
    if setting is None:
        return msg("the setting {variable}", variable=variable)
    if setting.in_registry:
        place = _in_windows(setting)
        return place if setting.inherited else msg("{setting} (for newly started programs only)", setting=place)
    return msg(
        "the setting {variable} (line {line} of {file})", variable=variable, line=setting.line, file=setting.file
    )


def how_to_edit(setting: Setting | None) -> list[Text]:
    """Return a sentence on where Windows keeps the setting, or none for a setting from anywhere else."""
    if setting is None or not setting.in_registry:
        return []
    if setting.file == SYSTEM_VARIABLES:
        return [msg("Search the Start menu for “Edit the system environment variables”, which takes an administrator.")]
    return [msg("Search the Start menu for “Edit environment variables for your account”.")]


def _in_windows(setting: Setting) -> Text:
    for_everyone = setting.file == SYSTEM_VARIABLES
    if setting.variable == "PATH":
        return msg("the system PATH") if for_everyone else msg("your user PATH")
    if for_everyone:
        return msg("the system variable {variable}", variable=setting.variable)
    return msg("your user variable {variable}", variable=setting.variable)
