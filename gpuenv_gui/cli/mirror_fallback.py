"""Offers a mirror, or a way without the proxy, while a download is slow or once it has failed."""

from collections.abc import Callable
from typing import TypeVar

from gpuenv_gui.cli.terminal import Terminal
from gpuenv_gui.download.indexes import checked_index
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.mirrors import with_address
from gpuenv_gui.model.download import MirrorChoice
from gpuenv_gui.model.errors import BadInput, Contradiction, IndexFailure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import OnProgress, Origin, Progress
from gpuenv_gui.model.text import msg, tr
from gpuenv_gui.operations.downloads import fallbacks

T = TypeVar("T")


class _SourceChanged(Exception):
    """Ends the download, which keeps what has arrived."""


class MirrorFallback:
    """Holds the options in use, which the user's choices change. `asking` is false under --yes."""

    def __init__(self, host: Host, terminal: Terminal, options: IndexOptions, *, asking: bool) -> None:
        self.options = options
        self._host, self._terminal, self._asking = host, terminal, asking
        self._prefix = ""
        self._offered: tuple[Origin, list[MirrorChoice]] | None = None

    def run(self, work: Callable[[IndexOptions, OnProgress], T], prefix: str) -> T:
        """Do the work, and start it again after each choice. The environment at `prefix` may configure pip."""
        self._prefix = prefix
        while True:
            self._offered = None
            try:
                return work(self.options, self._on_progress)
            except _SourceChanged:
                continue
            except IndexFailure as failure:
                if not self._ask_after(failure):
                    raise

    def _ask_after(self, failure: IndexFailure) -> bool:
        terminal, choices = self._terminal, fallbacks(self._host, self.options, failure.origin, self._prefix)
        if self.options.offline or isinstance(failure, Contradiction):
            return False
        if not (self._asking and terminal.can_ask):
            terminal.after_failure = _as_options(choices)
            return False
        terminal.fail(failure.text)
        choices = [MirrorChoice(msg("Try again"), self.options), *choices]
        self._list(choices)
        question = tr("Type a number, or press Enter to stop:")
        if failure.origin != "other":
            question = tr("Type a number or a mirror's address, or press Enter to stop:")
        while answer := terminal.ask(question, self._host.cancel):
            if self._choose(answer, failure.origin, choices):
                return True
        return False

    def _on_progress(self, progress: Progress) -> None:
        terminal = self._terminal
        terminal.progress(progress)
        if progress.slow and not self._offered:
            choices = fallbacks(self._host, self.options, progress.slow, self._prefix)
            self._offered = progress.slow, choices
            if choices and terminal.can_ask:
                terminal.typed()  # what was typed before the offer is no answer to it
                terminal.note(tr("The download is slow. You can wait, or type a number and press Enter:"))
                self._list(choices)
            elif choices:
                for line in (tr("The download is slow."), *_as_options(choices)):
                    terminal.say(line)
        answer = terminal.typed() if self._offered and progress.phase == "download" and terminal.can_ask else ""
        if self._offered and answer and self._choose(answer, *self._offered):
            raise _SourceChanged

    def _choose(self, answer: str, origin: Origin, choices: list[MirrorChoice]) -> bool:
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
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

    def _list(self, choices: list[MirrorChoice]) -> None:
        for number, choice in enumerate(choices, 1):
            self._terminal.note(f"  {number}. {choice.title}")
        self._terminal.note(tr("What has been downloaded is kept."))


def _as_options(choices: list[MirrorChoice]) -> list[str]:
    lead = tr("What has been downloaded is kept. To continue by another way, run the command again with:")
    return [lead, *(f"  {choice.flag:<20}  {choice.title}" for choice in choices)] if choices else []
