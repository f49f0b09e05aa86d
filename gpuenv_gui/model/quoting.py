"""Commands written out for a person to paste into a terminal."""

import re
import shlex
from collections.abc import Iterable


def command_line(words: Iterable[str], windows: bool) -> str:
    return " ".join(map(_for_windows, words)) if windows else shlex.join(words)


def for_powershell(word: str) -> str:
    """Put the word in single quotes for PowerShell, which ends a string at a curly quote too."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def _for_windows(word: str) -> str:
    """Quote the word with double quotes, which both cmd and PowerShell read, and no Windows path can contain."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Within them PowerShell would still fill in $name and run $(code).
    return for_powershell(word) if re.search("[`\u201c-\u201e]|\\$[\\w({?:^$]", word) else f'"{word}"'
