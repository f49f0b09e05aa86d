"""Makes what the rules said about a report safe to pass on. Their commands and words can hold its text."""

import re
import shlex
from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.logs.catalogue import meanings
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import System
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.report import HOME, MARKER
from gpuenv_gui.model.text import Text, msg, paragraph, printable
from gpuenv_gui.report.support.shells import Shell, path_word, python_word, shells_of

_PLAIN = r"[A-Za-z0-9_+=:./-]+"
# Beside plain words, the few forms that our own commands use.
_BASH_WORD = rf"{_PLAIN}(\$\(uname -r\))?|'[^']+'|\||\"\$USER\""
_WINDOWS_WORD = r'[A-Za-z0-9_+=:./\\-]+|"[A-Za-z0-9_<>=.,-]+"'
_EXPORT = re.compile(r"(export [A-Z_]+=)(.+)")
_LONGEST_VALUE = 300


def pasteable(findings: Iterable[Finding], system: System) -> tuple[Finding, ...]:
    """For showing a report's findings, whose commands someone will copy."""
    return tuple(_for_shell(finding, shells_of(system)[0]) for finding in findings)


def commands_of(finding: Finding, shell: Shell, python: str | None) -> tuple[str, ...] | None:
    """`python` is the word for its environment. None if any can't be written safely, since they belong together."""
    written = [_rewritten(command, finding, shell, python) for command in finding.commands]
    if None in written:
        return finding.commands if finding.commands in _of_logs() else None
    return tuple(filter(None, written))


def is_python_code(commands: Iterable[str]) -> bool:
    """A log's workaround is a few lines for the user's own program."""
    lines = tuple(commands)
    return lines in _of_logs() and any(re.match(r"import |.*\w\(", line) for line in lines)


def withheld() -> Text:
    return msg("The command is left out, because it needs something from the report that is hidden or unsafe to paste.")


def inert(text: Text, shell: Shell) -> Text:
    """Each value stays short, on one line, and without the characters that would start a command of its own."""
    home = "~" if shell == "bash" else "%USERPROFILE%"

    def plain(value: str) -> str:
        line = re.sub(r"[$`;|&\u2028\u2029]", "?", printable(value.replace(HOME, home)))
        return line if len(line) <= _LONGEST_VALUE else f"{line[:_LONGEST_VALUE]}…"

    params = {name: inert(each, shell) if isinstance(each, Text) else plain(each) for name, each in text.params.items()}
    # A snapshot holds messages too, such as why a framework was not checked.
    wording = text.id if is_our_message(text.id) else plain(text.id)
    return replace(text, id=wording, plural_id=text.plural_id and plain(text.plural_id), params=params)


def _for_shell(finding: Finding, shell: Shell) -> Finding:
    commands = commands_of(finding, shell, python_word(finding.python or "", shell))
    if commands is None:
        return replace(finding, commands=(), advice=paragraph([finding.advice, withheld()]))
    return replace(finding, commands=commands)


def _rewritten(command: str, finding: Finding, shell: Shell, python: str | None) -> str | None:
    named = " " + command_line(["--python", finding.python or ""], windows=shell != "bash")
    if command.endswith(named):
        start = command.removesuffix(named)
        return f"{start} --python {python}" if python and _is_plain(start, shell) else None
    if shell == "bash" and (found := _EXPORT.fullmatch(command)):
        folder = path_word(shlex.split(found[2])[0], shell)
        return found[1] + folder if folder else None
    return command if _is_plain(command, shell) else None


def _is_plain(command: str, shell: Shell) -> bool:
    word = _BASH_WORD if shell == "bash" else _WINDOWS_WORD
    return command.isprintable() and not MARKER.search(command) and bool(re.fullmatch(f"(({word}) )+", f"{command} "))


@cache
def _of_logs() -> frozenset[tuple[str, ...]]:
    """These are the same for every log."""
    return frozenset(commands for meaning in meanings().values() for commands in meaning.commands.values())
