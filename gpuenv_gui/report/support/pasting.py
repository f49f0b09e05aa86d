"""Makes what the rules said about a report safe to pass on. Their commands and words can hold its text."""

import re
import shlex
from collections.abc import Iterable

from msgspec.structs import replace

from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.model.actions import Action, AddCode, ExportFolder, Run, RunPython, Subcommand
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.report import HOME, MARKER
from gpuenv_gui.model.text import Text, msg, paragraph, printable
from gpuenv_gui.report.support.shells import Shell, path_word, python_word, shells_of, started

# What a value from a report may be once it is quoted.
_BASH_WORD = re.compile(r"[A-Za-z0-9_+=:./-]+|'[^']+'")
_WINDOWS_WORD = re.compile(r'[A-Za-z0-9_+=:./\\-]+|"[A-Za-z0-9_<>=.,-]+"')
_PIP_WORD = r'(?:[A-Za-z0-9_+=:./-]+|"[A-Za-z0-9_+<>=~*.,\[\]-]+")'
_PIP_WORDS = re.compile(rf"{_PIP_WORD}(?: {_PIP_WORD})*")
_LONGEST_VALUE = 300


def pasteable(findings: Iterable[Finding], system: System) -> tuple[Finding, ...]:
    """Return a report's findings with their actions written out for its shell, since someone will copy them."""
    return tuple(_for_shell(finding, shells_of(system)[0]) for finding in findings)


def commands_of(finding: Finding, shell: Shell, python: str | None, program: str = "gpuenv") -> tuple[str, ...] | None:
    """Return the finding's actions as lines for the shell, or None if any is unsafe, since they belong together.

    `python` and `program` are the words for the finding's environment and for this program on that computer.
    """
    # Advice about a GPU package can be built from any of its names and facts.
    arguments = (action.arguments for action in finding.actions if isinstance(action, RunPython))
    if finding.package and not all(_PIP_WORDS.fullmatch(words) and not MARKER.search(words) for words in arguments):
        return None
    written = [_written(action, shell, python, program) for action in finding.actions]
    return None if None in written else tuple(filter(None, written))


def withheld() -> Text:
    return msg("The command is left out, because it needs something from the report that is hidden or unsafe to paste.")


def inert(text: Text, shell: Shell) -> Text:
    """Return the text with each value short, on one line, and without characters that would start a command."""
    home = "~" if shell == "bash" else "%USERPROFILE%"

    def plain(value: str) -> str:
        line = re.sub(r"[$`;|&\u2028\u2029]", "?", printable(value.replace(HOME, home)))
        return line if len(line) <= _LONGEST_VALUE else f"{line[:_LONGEST_VALUE]}…"

    params = {
        name: inert(value, shell) if isinstance(value, Text) else plain(value) for name, value in text.params.items()
    }
    # A snapshot holds messages too, such as why a framework was not checked.
    wording = text.id if is_our_message(text.id) else plain(text.id)
    return replace(text, id=wording, plural_id=text.plural_id and plain(text.plural_id), params=params)


def _for_shell(finding: Finding, shell: Shell) -> Finding:
    commands = commands_of(finding, shell, python_word(finding.python or "", shell))
    if commands is None:
        return replace(finding, actions=(), advice=paragraph([finding.advice, withheld()]))
    return replace(finding, actions=commands)


def _written(action: Action | str, shell: Shell, python: str | None, program: str) -> str | None:
    match action:
        case Subcommand():
            words = [command_line([word], windows=shell != "bash") for word in action.arguments]
            if not _are_safe(words, shell):
                return None
            if action.python is None:
                return " ".join([program, *words])
            return " ".join([program, *words, "--python", python]) if python else None
        case Run():
            suits_shell = action.on_windows in (None, shell != "bash")
            return str(action) if suits_shell and _are_safe(map(shlex.quote, action.values), shell) else None
        case RunPython():
            return f"{started(python, shell)} {action.arguments}" if python else str(action)
        case ExportFolder():
            folder = path_word(action.folder, shell) if shell == "bash" else None
            return f"export {action.variable}={folder}" if folder else None
        case AddCode():
            return action.line
    return None  # plain text, which anyone may have saved


def _are_safe(quoted_words: Iterable[str], shell: Shell) -> bool:
    safe = _BASH_WORD if shell == "bash" else _WINDOWS_WORD
    return all(word.isprintable() and safe.fullmatch(word) and not MARKER.search(word) for word in quoted_words)
