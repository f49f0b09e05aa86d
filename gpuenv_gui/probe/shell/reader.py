"""Follows a script's flow. Where a condition can't be decided, every branch is followed and the outcomes are joined."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.probe.shell import tree
from gpuenv_gui.probe.shell.expansion import Expander
from gpuenv_gui.probe.shell.fish import FishParser
from gpuenv_gui.probe.shell.parser import Parser
from gpuenv_gui.probe.shell.tree import Node, Script, Word
from gpuenv_gui.probe.shell.variables import (
    UNKNOWN,
    Place,
    Variables,
    any_of,
    as_os_text,
    is_known,
    join_branches,
    matches,
    negated,
)

LARGEST_FILE = 1 << 19
_DEEPEST = 10
_MOST_FILES = 300
_MOST_COMMANDS = 30_000
_JUMPS = ("return", "break", "continue")


class Jump(Exception):
    """Raised by `return`, and in a loop by `break` or `continue`."""


class Reader(ABC):
    def __init__(self, host: Host, variables: Variables) -> None:
        self.host, self.variables = host, variables
        self.place: Place = ("", 0)
        self.files: list[str] = []  # all that have been read
        self.functions: dict[str, str] = {}
        self._open: list[str] = []
        self._jumped: list[tuple[str, Variables, Place]] = []
        self._commands = 0

    @abstractmethod
    def command(self, words: Sequence[Word]) -> bool | None:
        """Follow one command, and return whether it succeeds, if that is known."""

    @property
    def expand(self) -> Expander:
        return Expander(self.host, self.variables, self.locate)

    def locate(self, path: str) -> str:
        if path.startswith("/etc/"):
            return str(self.host.system_path(path))
        return path and os.path.join(self.host.home, path)

    def read(self, path: str) -> None:
        """Follow a file. One that is there but can't be followed leaves the library path unknown."""
        if not disk.isfile(path) or not disk.access(path, os.R_OK) or disk.realpath(path) in self._open:
            return
        caller, self.place = self.place, (path, 1)
        source = self.variables.values.get("BASH_SOURCE", "")
        self.variables.assign("BASH_SOURCE", path)
        self._open.append(disk.realpath(path))
        self.files.append(self._open[-1])
        try:
            if len(self._open) > _DEEPEST or len(self.files) > _MOST_FILES or disk.getsize(path) > LARGEST_FILE:
                raise OverflowError(path)
            parser = FishParser if path.endswith(".fish") else Parser
            with self._catching(*_JUMPS):
                self.run(parser(as_os_text(read_text(path) or "")).commands())
        except (OSError, ValueError, OverflowError, RecursionError):
            self.variables.mark_unknown(["LD_LIBRARY_PATH"], self.place)
        finally:
            self._open.pop()
            self.variables.assign("BASH_SOURCE", source)
            self.place = caller

    def run(self, script: Iterable[Node]) -> bool | None:
        succeeded: bool | None = True
        for node in script:
            self._commands += 1
            if self._commands > _MOST_COMMANDS:
                raise OverflowError(self.place)
            succeeded = self._node(node)
            self.variables.assign("?", {True: "0", False: "1", None: UNKNOWN}[succeeded])
        return succeeded

    def _node(self, node: Node) -> bool | None:
        match node:
            case tree.Command(words) if words:
                return self.command(words)
            case tree.Pipeline([*feeding, tree.Command([tree.Word(source="source")])]):
                return self.evaluate(self.expand.output((tree.Pipeline(tuple(feeding)),)))
            case tree.Not(inner):
                return negated(self._node(inner))
            case tree.Chain(raised, needs, right):
                first = self._node(raised)
                second = self._branch(first if needs else negated(first), (right,), ())
                if first is None:
                    return None if second == needs else second
                return second if first == needs else first
            case tree.If(condition, then, otherwise):
                decided = self.run(condition)
                succeeded = self._branch(decided, then, otherwise)
                return None if decided is None else succeeded
            case tree.Case(subject, [(patterns, body), *rest]):
                text = self.expand.text(subject.parts)
                fits = any_of([matches(text, self.expand.pattern(pattern.parts)) for pattern in patterns])
                self._branch(fits, body, (tree.Case(subject, tuple(rest)),))
            case tree.For():
                self._loop(node)
            case tree.Group(body):
                return self.run(body)
            case tree.Subshell(body):
                return self._subshell(body)
            case tree.Function(name, source):
                self.functions[name] = source
            case tree.Unparsed():
                self._jumped.append(("return", self.variables.copy(), self.place))
        return None

    def evaluate(self, text: str) -> bool | None:
        if not is_known(text):
            self.variables.incomplete = True
            return None
        line = self.place[1]
        return self.run(Parser("\n" * (line - 1) + text.replace("\n", ";")).commands())

    def _branch(self, decided: bool | None, then: Script, otherwise: Script) -> bool | None:
        """Follow one branch, or both if that is not `decided`. The result is then that of `then`."""
        if decided is not None:
            return self.run(then if decided else otherwise)
        before, outcomes, answers, raised = self.variables, [], [], []
        for script in (then, otherwise):
            self.variables = before.copy()
            try:
                answers.append(self.run(script))
                outcomes.append(self.variables)
            except Jump as jump:
                answers.append(None)
                raised.append(jump)
                self._jumped.append((jump.args[0], self.variables.copy(), self.place))
        if not outcomes:
            raise raised[-1]
        self.variables = join_branches(outcomes, self.place)
        return answers[0]

    def _subshell(self, script: Script) -> bool | None:
        outer, self.variables = self.variables, self.variables.copy()
        self.variables.origins = {}
        succeeded = None
        try:
            with self._catching(*_JUMPS):
                succeeded = self.run(script)
        finally:
            self.variables = outer
        return succeeded

    def _loop(self, loop: tree.For) -> None:
        with self._catching("break"):
            for item in self.expand.fields(loop.items):
                self.variables.assign(loop.name, item)
                with self._catching("continue"):
                    self.run(loop.body)

    @contextlib.contextmanager
    def _catching(self, *jumps: str) -> Iterator[None]:
        """Catch these jumps, and join in again the branches that took one of them."""
        mark = len(self._jumped)
        try:
            yield
        except Jump as jump:
            if jump.args[0] not in jumps:
                raise
        finally:
            early = self._jumped[mark:]
            self._jumped[mark:] = [branch for branch in early if branch[0] not in jumps]
            for how, variables, place in early:
                if how in jumps:
                    self.variables = join_branches([self.variables, variables], place)
