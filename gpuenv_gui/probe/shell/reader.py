"""Follows a script's flow. Where a condition can't be decided, every branch is followed and the outcomes are joined."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.probe.shell import tree
from gpuenv_gui.probe.shell.conditions import any_of, matches, negated
from gpuenv_gui.probe.shell.expansion import Expander
from gpuenv_gui.probe.shell.fish import FishParser
from gpuenv_gui.probe.shell.outputs import filtered, output_of
from gpuenv_gui.probe.shell.syntax import Parser
from gpuenv_gui.probe.shell.tree import Node, Script, Word
from gpuenv_gui.probe.shell.variables import UNKNOWN, Place, Variables, either, is_known, native

LARGEST_FILE = 1 << 19
_DEEPEST = 10
_MOST_FILES = 300
_MOST_COMMANDS = 30_000
_EXITS = ("return", "break", "continue")


class Leave(Exception):
    """`return`, or in a loop `break` or `continue`."""


class Reader(ABC):
    def __init__(self, host: Host, variables: Variables) -> None:
        self.host, self.variables = host, variables
        self.place: Place = ("", 0)
        self.files: list[str] = []  # all that have been read
        self.functions: dict[str, str] = {}
        self._open: list[str] = []
        self._left_early: list[tuple[str, Variables, Place]] = []
        self._commands = 0

    @abstractmethod
    def command(self, words: Sequence[Word]) -> bool | None:
        """Whether it succeeds, if that is known."""

    @property
    def expand(self) -> Expander:
        return Expander(self.variables, self._output, self.locate)

    def locate(self, path: str) -> str:
        if path.startswith("/etc/"):
            return str(self.host.system_path(path))
        return path and os.path.join(self.host.home, path)

    def read(self, path: str) -> None:
        """A file that is there but can't be followed leaves the library path in doubt."""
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
            with self._until(*_EXITS):
                self.run(parser(native(read_text(path) or "")).commands())
        except (OSError, ValueError, OverflowError, RecursionError):
            self.variables.doubt(["LD_LIBRARY_PATH"], self.place)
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
            self.variables.assign("?", UNKNOWN if succeeded is None else "0" if succeeded else "1")
        return succeeded

    def _node(self, node: Node) -> bool | None:
        match node:
            case tree.Command(words) if words:
                return self.command(words)
            case tree.Pipeline([*feeding, tree.Command([tree.Word(source="source")])]):
                return self.evaluate(self._output((tree.Pipeline(tuple(feeding)),)))
            case tree.Not(inner):
                return negated(self._node(inner))
            case tree.Chain(left, needs, right):
                first = self._node(left)
                second = self._branch(first if needs else negated(first), (right,), ())
                return first if first == (not needs) else second if first == needs or second != needs else None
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
                return self._apart(body)
            case tree.Function(name, source):
                self.functions[name] = source
            case tree.Unparsed():
                self._left_early.append(("return", self.variables.copy(), self.place))
        return None

    def evaluate(self, text: str) -> bool | None:
        if not is_known(text):
            self.variables.incomplete = True
            return None
        line = self.place[1]
        return self.run(Parser("\n" * (line - 1) + text.replace("\n", ";")).commands())

    def _branch(self, decided: bool | None, then: Script, otherwise: Script) -> bool | None:
        """If it is not `decided`, the answer is that of `then`."""
        if decided is not None:
            return self.run(then if decided else otherwise)
        before, outcomes, answers, left = self.variables, [], [], []
        for script in (then, otherwise):
            self.variables = before.copy()
            try:
                answers.append(self.run(script))
                outcomes.append(self.variables)
            except Leave as leave:
                answers.append(None)
                left.append(leave)
                self._left_early.append((leave.args[0], self.variables.copy(), self.place))
        if not outcomes:
            raise left[-1]
        self.variables = either(outcomes, self.place)
        return answers[0]

    def _apart(self, script: Script) -> bool | None:
        outer, self.variables = self.variables, self.variables.copy()
        self.variables.origins = {}
        succeeded = None
        try:
            with self._until(*_EXITS):
                succeeded = self.run(script)
        finally:
            self.variables = outer
        return succeeded

    def _loop(self, loop: tree.For) -> None:
        with self._until("break"):
            for item in self.expand.fields(loop.items):
                self.variables.assign(loop.name, item)
                with self._until("continue"):
                    self.run(loop.body)

    @contextlib.contextmanager
    def _until(self, *exits: str) -> Iterator[None]:
        """Where `exits` lead: the branches that took one of them join in again."""
        mark = len(self._left_early)
        try:
            yield
        except Leave as leave:
            if leave.args[0] not in exits:
                raise
        finally:
            early = self._left_early[mark:]
            self._left_early[mark:] = [each for each in early if each[0] not in exits]
            for how, variables, place in early:
                if how in exits:
                    self.variables = either([self.variables, variables], place)

    def _output(self, script: Script) -> str:
        match script:
            case [tree.Command(words)]:
                arguments = self.expand.fields(word for word in words if not word.source.startswith("SHELL="))
                text = output_of(self.host, self.variables, arguments[arguments[:1] == ["eval"] :])
            case [tree.Pipeline([first, *filters])]:
                text = self._output((first,))
                for each in filters:
                    text = filtered(text, self.expand.fields(each.words)) if isinstance(each, tree.Command) else UNKNOWN
            case [
                tree.Chain(
                    tree.Command([tree.Word(source="cd"), folder]), True, tree.Command([tree.Word(source="pwd")])
                )
            ]:
                text = self.expand.text(folder.parts)
                text = os.path.normpath(text) if is_known(text) and text.startswith("/") else UNKNOWN
            case _:
                text = UNKNOWN
        return text
