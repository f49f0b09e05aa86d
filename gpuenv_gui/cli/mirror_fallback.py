"""Offers a mirror, or a way without the proxy, while a download is slow or once it has failed."""

from collections.abc import Callable
from typing import TypeVar

from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.download.indexes import checked_index
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import with_address
from gpuenv_gui.model.download import Detour
from gpuenv_gui.model.errors import BadInput, IndexFailure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import OnProgress, Origin, Progress
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.downloads import detours

T = TypeVar("T")


class _Turned(Exception):
    """Ends the download, which keeps what has arrived."""


class Route:
    """Holds the options in use, which the user's choices change. `asking` is false under --yes."""

    def __init__(
        self, host: Host, terminal: Terminal, options: IndexOptions, *, asking: bool, prefix: str = ""
    ) -> None:
        self.options = options
        self._host, self._terminal, self._asking, self._prefix = host, terminal, asking, prefix
        self._offered: tuple[Origin, list[Detour]] | None = None

    def run(self, work: Callable[[IndexOptions, OnProgress], T]) -> T:
        """The work is started again after each choice."""
        while True:
            self._offered = None
            try:
                return work(self.options, self._on_progress)
            except _Turned:
                continue
            except IndexFailure as failure:
                if not self._ask_after(failure):
                    raise

    def _ask_after(self, failure: IndexFailure) -> bool:
        terminal, ways = self._terminal, detours(self._host, self.options, failure.origin, self._prefix)
        if self.options.offline:
            return False
        if not (self._asking and terminal.can_ask):
            terminal.after_failure = _as_options(ways)
            return False
        terminal.fail(failure.text)
        ways = [Detour(msg("Try again"), self.options), *ways]
        self._list(ways)
        question = tr("Type a number, or press Enter to stop:")
        if failure.origin != "other":
            question = tr("Type a number or a mirror's address, or press Enter to stop:")
        while answer := terminal.ask(question, self._host.cancel):
            if self._choose(answer, failure.origin, ways):
                return True
        return False

    def _on_progress(self, progress: Progress) -> None:
        terminal = self._terminal
        terminal.progress(progress)
        if progress.slow and not self._offered:
            ways = detours(self._host, self.options, progress.slow, self._prefix)
            self._offered = progress.slow, ways
            if ways and terminal.can_ask:
                terminal.typed()  # what was typed before the offer is no answer to it
                terminal.note(tr("The download is slow. You can wait, or type a number and press Enter:"))
                self._list(ways)
            elif ways:
                for line in (tr("The download is slow."), *_as_options(ways)):
                    terminal.say(line)
        answer = terminal.typed() if self._offered and progress.phase == "download" and terminal.can_ask else ""
        if self._offered and answer and self._choose(answer, *self._offered):
            raise _Turned

    def _choose(self, answer: str, origin: Origin, ways: list[Detour]) -> bool:
        numbered = {str(number): way for number, way in enumerate(ways, 1)}
        try:
            if answer in numbered:
                self._terminal.note(numbered[answer].title)
                self.options = numbered[answer].options
            elif origin != "other" and "/" in answer:
                self.options = with_address(self.options, origin, checked_index(answer))
            else:
                raise BadInput(msg("That is not one of the choices."))
        except BadInput as bad:
            self._terminal.note(bad.text)
            return False
        return True

    def _list(self, ways: list[Detour]) -> None:
        for number, way in enumerate(ways, 1):
            self._terminal.note(f"  {number}. {way.title}")
        self._terminal.note(tr("What has been downloaded is kept."))


def _as_options(ways: list[Detour]) -> list[str]:
    lead = tr("What has been downloaded is kept. To go on by another way, run the command again with:")
    return [lead, *(f"  {way.flag:<20}  {way.title}" for way in ways)] if ways else []
