"""Parses fish's commands into the same tree as sh's."""

import re

from gpuenv_gui.probe.shell import tree
from gpuenv_gui.probe.shell.parser import BLANKS, Parser, Unparsable, keyword
from gpuenv_gui.probe.shell.tree import Node, Part, Script, Word

_END = keyword("end")


class FishParser(Parser):
    def chain(self) -> Node:
        node = super().chain()
        while joint := self.accept(rf"(?:{BLANKS}[;\n])+[ \t]*{keyword('and', 'or')}"):
            node = tree.Chain(node, joint.endswith("and"), super().chain())
        return node

    def compound(self) -> Node | None:
        start = self.at
        if self.accept(keyword("not")):
            return tree.Not(super().chain())
        if self.accept(keyword("if")):
            return self._if()
        if self.accept(keyword("begin")):
            return tree.Group(self._block())
        if self.accept(keyword("while")):
            return tree.If((tree.Opaque(),), self._block())
        opener = self.accept(keyword("for", "switch", "function"))
        if opener is None:
            return None
        if not (heading := self.words()):
            raise Unparsable(opener)
        if opener == "switch":
            return tree.Case(heading[0], self._arms())
        body = self._block()
        if opener == "for":
            return tree.For(heading[0].source, heading[2:], body)
        return tree.Function(heading[0].source, self.text[start : self.at])

    def parenthesised(self, before: str) -> Part | None:
        return self.substitution(quoted=False) if self.accept(r"\(") else None

    def single_quoted(self) -> str:
        return re.sub(r"\\(['\\])", r"\1", self.expect(r"'(?:\\[\s\S]|[^'\\])*'")[1:-1])

    def _block(self) -> Script:
        body = self.script(_END)
        self.expect(_END)
        return body

    def _if(self) -> Node:
        condition = (self.chain(),)
        then = self.script(_END, keyword("else"))
        if self.accept(rf"else[ \t]+{keyword('if')}"):
            return tree.If(condition, then, (self._if(),))
        self.accept(keyword("else"))
        return tree.If(condition, then, self._block())

    def _arms(self) -> tuple[tuple[tuple[Word, ...], Script], ...]:
        arms = []
        self.script(keyword("case"), _END)
        while self.accept(keyword("case")):
            # fish's wildcards work inside quotes too.
            patterns = tuple(
                Word((tree.Literal(word.source.strip("'\""), False),), word.source, word.line) for word in self.words()
            )
            arms.append((patterns, self.script(keyword("case"), _END)))
        self.expect(_END)
        return tuple(arms)
