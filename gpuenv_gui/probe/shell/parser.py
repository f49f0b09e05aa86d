"""Parses the words and commands of sh, bash and zsh."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from gpuenv_gui.probe.shell import tree
from gpuenv_gui.probe.shell.tree import Node, Part, Script, Word

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
BLANKS = r"(?:[ \t]|\\\n)*(?:#.*(?!.))?"
_WORD_END = " \t\n;&|<>()"
_OPERATOR = r":?[-+=?]|##?|%%?|//?"
_MOST_ERRORS = 50
_REDIRECTION = r"(?:\d*(?:<<<|>>|[<>]&|>\||<>|[<>](?!\())|&>>?)"
_FUNCTION = r"function[ \t]+[^\s(){};]+[ \t]*(?:\([ \t]*\))?|[^\s(){};&|<>=$\"'`]*[ \t]*\([ \t]*\)"


def keyword(*names: str) -> str:
    return rf"(?:{'|'.join(map(re.escape, names))})(?![^\s;&|()<>])"


_CLOSERS = keyword("then", "elif", "else", "fi", "do", "done", "esac", "}")


class Unparsable(ValueError):
    pass


class Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self._breaks = [found.start() for found in re.finditer("\n", text)]
        self._documents: list[str] = []  # what ends each here-document that starts on the next line

    def accept(self, pattern: str) -> str | None:
        found = re.compile(pattern).match(self.text, self.at)
        if found is None:
            return None
        self.at = found.end()
        return found.group()

    def peek(self, pattern: str) -> bool:
        return re.compile(pattern).match(self.text, self.at) is not None

    def expect(self, pattern: str) -> str:
        if (taken := self.accept(pattern)) is None:
            raise Unparsable(pattern)
        return taken

    def word(self) -> Word | None:
        self.accept(BLANKS)
        start = self.at
        parts = self.parts(_WORD_END)
        while more := self.parenthesised(self.text[start : self.at]):
            parts += (more, *self.parts(_WORD_END))
        return self.word_from(start, parts) if parts else None

    def word_from(self, start: int, parts: tuple[Part, ...]) -> Word:
        return Word(parts, self.text[start : self.at], bisect_left(self._breaks, start) + 1)

    def parenthesised(self, before: str) -> Part | None:
        """Parse an array, a process substitution or an extended pattern, if one comes next."""
        if re.fullmatch(rf"{NAME}\+?=", before) and self.accept(r"\("):
            items = []
            while not self.accept(rf"(?:{BLANKS}\n)*[ \t]*\)"):
                self.accept(rf"(?:{BLANKS}\n)*")
                if (item := self.word()) is None:
                    raise Unparsable(before)
                items.append(item)
            return tree.Array(tuple(items))
        if self.peek(r"[<>]\(") or (before and self.peek(r"\((?![ \t]*\))")):
            self.accept("[<>]")
            self.skip_balanced("(", ")")
            return tree.Opaque()
        return None

    def parts(self, stops: str, quoted: bool = False) -> tuple[Part, ...]:
        parts: list[Part] = []
        plain = f'[^{re.escape(stops)}$`\\\\"{"" if quoted else chr(39)}]+'
        while self.at < len(self.text) and self.text[self.at] not in stops:
            if text := self.accept(plain):
                parts.append(tree.Literal(text, quoted))
            elif escape := self.accept(r"\\[\s\S]?"):
                if escape != "\\\n":
                    parts.append(tree.Literal(escape if quoted and escape[1:] not in '$`"\\' else escape[1:], True))
            elif self.accept('"'):
                parts += self.parts('"', quoted=True) or [tree.Literal("", True)]
                self.expect('"')
            elif self.peek("'"):
                parts.append(tree.Literal(self.single_quoted(), True))
            elif self.peek("`"):
                inner = re.sub(r"\\([$`\\])", r"\1", self.expect(r"`(?:\\[\s\S]|[^`\\])*`")[1:-1])
                parts.append(tree.Substitution(type(self)(inner).script(r"\Z"), quoted))
            else:
                parts.append(self._after_dollar(quoted))
        return tuple(parts)

    def single_quoted(self) -> str:
        return self.expect("'[^']*'")[1:-1]

    def substitution(self, quoted: bool) -> tree.Substitution:
        body = self.script(r"\)")
        self.expect(r"\)")
        return tree.Substitution(body, quoted)

    def skip_balanced(self, opening: str, closing: str) -> None:
        depth = 0
        while True:
            piece = self.expect(r"""\\[\s\S]|'[^'\n]*'|"(?:\\.|[^"\\\n])*"|[\s\S]""")
            depth += (piece == opening) - (piece == closing)
            if depth <= 0:
                return

    def _after_dollar(self, quoted: bool) -> Part:
        self.expect(r"\$")
        if name := self.accept(rf"{NAME}|[-0-9?@*#$!]"):
            return tree.Parameter(name, quoted)
        if self.peek(r"\(\("):
            self.skip_balanced("(", ")")
            return tree.Opaque()
        if self.accept(r"\("):
            return self.substitution(quoted)
        if self.peek(r"\{"):
            return self._in_braces(quoted)
        if not quoted and (text := self.accept(r"'(?:\\[\s\S]|[^'\\])*'")):
            return tree.Opaque() if "\\" in text else tree.Literal(text[1:-1], True)
        return tree.Literal("$", quoted)

    def _in_braces(self, quoted: bool) -> Part:
        opening = self.accept(rf"\{{(?:{NAME}(?:\[0\])?|[-0-9?@*])(?=\}}|{_OPERATOR})")
        if opening is None:
            self.skip_balanced("{", "}")
            return tree.Opaque()
        operator = self.accept(_OPERATOR) or ""
        # A pattern keeps its wildcards inside double quotes.
        operand = self.parts("}", quoted and not operator.startswith(("#", "%", "/")))
        self.expect(r"\}")
        return tree.Parameter(opening[1:].removesuffix("[0]"), quoted, operator, operand)

    def commands(self) -> Iterator[Node]:
        """Yield a file's commands as they are asked for. After a line that can't be parsed, the next is tried."""
        errors = 0
        while self._next_command():
            start = self.at
            try:
                yield self.chain()
            except (Unparsable, RecursionError):
                if errors == _MOST_ERRORS:
                    raise
                errors, self.at, self._documents = errors + 1, start, []
                self.accept(".*")
                yield tree.Unparsed()

    def script(self, *closers: str) -> Script:
        """Parse the commands up to one of `closers`, which is left unread."""
        nodes = []
        while self._next_command() and not any(map(self.peek, closers)):
            nodes.append(self.chain())
        return tuple(nodes)

    def chain(self) -> Node:
        node = self._pipeline()
        while operator := self.accept(r"&&|\|\|"):
            self.skip_lines()
            node = tree.Chain(node, operator == "&&", self._pipeline())
        # What runs in the background has variables of its own.
        return tree.Opaque() if self.accept(r"&[|!]?") else node

    def compound(self) -> Node | None:
        if self.accept(keyword("if")):
            return self._if()
        if self.accept(keyword("for", "select")):
            return self._for()
        if self.accept(keyword("while", "until")):
            self._script_until("do")
            return tree.If((tree.Opaque(),), self._script_until("done"))
        if self.accept(keyword("case")):
            return self._case()
        if self.accept(keyword("{")):
            return tree.Group(self._script_until("}"))
        if self.peek(keyword("[[")):
            return self._test()
        if heading := self.accept(_FUNCTION):
            start = self.at
            self.skip_lines()
            self._command()
            name = heading.replace("(", " ").rstrip(") \t").rpartition(" ")[2]
            return tree.Function(name, self.text[start : self.at])
        if self.peek(r"\(\("):
            self.skip_balanced("(", ")")
            return tree.Opaque()
        if self.accept(r"\("):
            return tree.Subshell(self.substitution(quoted=False).body)
        if self.peek(_CLOSERS):
            raise Unparsable(_CLOSERS)
        return None

    def words(self) -> tuple[Word, ...]:
        """Parse the words to the end of a command, without its redirections."""
        found = []
        while True:
            self.accept(BLANKS)
            if self.accept(r"\d*<<(?!<)-?"):
                self._documents.append(re.sub(r"""["'\\]""", "", self._required_word().source))
            elif self.accept(_REDIRECTION):
                self._required_word()
            elif not self.peek(keyword("}")) and (word := self.word()):
                found.append(word)
            else:
                return tuple(found)

    def skip_lines(self) -> None:
        while self.accept(BLANKS) is not None and self.accept("\n"):
            while self._documents:
                self.accept(rf"(?:.*\n)*?\t*{re.escape(self._documents.pop(0))}(?:\n|\Z)|[\s\S]*")

    def _next_command(self) -> bool:
        self.skip_lines()
        while self.accept(";(?![;&|])"):
            self.skip_lines()
        return self.at < len(self.text)

    def _pipeline(self) -> Node:
        self.accept(BLANKS)
        if self.accept(keyword("!")):
            return tree.Not(self._pipeline())
        stages = [self._command()]
        while self.accept(r"\|(?!\|)&?"):
            self.skip_lines()
            stages.append(self._command())
        return stages[0] if len(stages) == 1 else tree.Pipeline(tuple(stages))

    def _command(self) -> Node:
        start = self.at
        if node := self.compound():
            if not isinstance(node, tree.Function) and not self.peek(BLANKS + _CLOSERS):
                self.words()
            self.accept(BLANKS)
            return node
        words = self.words()
        if self.at == start:
            raise Unparsable(self.text[start : start + 1])
        return tree.Command(words)

    def _script_until(self, closer: str) -> Script:
        body = self.script(keyword(closer))
        self.expect(keyword(closer))
        return body

    def _required_word(self) -> Word:
        if (word := self.word()) is None:
            raise Unparsable(self.text[self.at : self.at + 1])
        return word

    def _if(self) -> Node:
        condition = self._script_until("then")
        then = self.script(keyword("elif", "else", "fi"))
        closer = self.expect(keyword("elif", "else", "fi"))
        if closer == "elif":
            return tree.If(condition, then, (self._if(),))
        return tree.If(condition, then, self._script_until("fi") if closer == "else" else ())

    def _for(self) -> Node:
        name = self.accept(rf"[ \t]+{NAME}")
        listed = self.accept(r"\s+in\b")
        if self.accept(r"[ \t]*(?=\(\()") is not None:
            self.skip_balanced("(", ")")
        items = () if self.peek(BLANKS + keyword("do")) else self.words()
        self._script_until("do")
        body = self._script_until("done")
        return tree.For(name.strip(), items, body) if name and listed else tree.If((tree.Opaque(),), body)

    def _case(self) -> Node:
        subject, arms = self._required_word(), []
        self.skip_lines()
        self.expect(keyword("in"))
        while self._next_command() and not self.peek(keyword("esac")):
            self.accept(r"\(")
            patterns = [self._required_word()]
            while self.accept(r"[ \t]*\|"):
                patterns.append(self._required_word())
            self.expect(r"[ \t]*\)")
            arms.append((tuple(patterns), self.script(";[;&|]", keyword("esac"))))
            self.accept(";;&?|;[&|]")
        self.expect(keyword("esac"))
        return tree.Case(subject, tuple(arms))

    def _test(self) -> Node:
        """Parse from [[ to ]], between which operators are ordinary words."""
        words: list[Word] = []
        while not words or words[-1].source != "]]":
            self.skip_lines()
            start = self.at
            operator = self.accept(r"&&|\|\||[()<>|]|!(?=\()")
            words.append(self.word_from(start, (tree.Literal(operator, True),)) if operator else self._required_word())
        return tree.Command(tuple(words))
