"""Keeps the catalogues in step with the messages: `python -m tools.translations`. See docs/languages.md."""

import ast
import io
import re
import sys
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple

from babel.messages.catalog import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from gpuenv_gui.bundled import PACKAGE
from gpuenv_gui.i18n.translations import TRANSLATED, catalogue_file
from gpuenv_gui.knowledge.mirrors import mirrors
from gpuenv_gui.logs import catalogue as logs

_FORMS = {"msg": 1, "tr": 1, "nmsg": 2}
_OPTION = re.compile(r"(?<![a-z0-9-])--[a-z][a-z-]*[a-z]")
_HEADER = """# Model-made translations. `python -m tools.translations` adds and removes entries: see docs/languages.md.
msgid ""
msgstr ""
"Language: {language}\\n"
"Plural-Forms: {plural_forms}\\n"
"Content-Type: text/plain; charset=utf-8\\n"

"""


class Source(NamedTuple):
    """A message in English."""

    singular: str
    plural: str | None = None


def sources() -> list[Source]:
    return list(dict.fromkeys((*_in_code(), *map(Source, _in_data()))))


def _in_code() -> Iterator[Source]:
    # Not Babel's extractor, which before Python 3.12 misses a call inside an f-string.
    for path in sorted(PACKAGE.rglob("*.py")):
        calls = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda node: node.lineno):
            forms = call.args[: _FORMS.get(getattr(call.func, "id", ""), 0)]
            if literals := [str(form.value) for form in forms if isinstance(form, ast.Constant)]:
                yield Source(*literals)


def _in_data() -> Iterator[str]:
    for meaning in logs.meanings().values():
        yield from filter(None, (meaning.title, meaning.advice, meaning.ask))
    signatures = (*logs.signatures(), *(kind.signature for kind in logs.library_kinds()))
    yield from filter(None, (signature.noise for signature in signatures))
    yield from (mirror.title for mirror in mirrors())


def read(language: str) -> Catalog:
    path = catalogue_file(language)
    if not path.exists():
        return Catalog(language)
    return read_po(io.StringIO(path.read_text(encoding="utf-8")), abort_invalid=True)


def write(language: str, catalogue: Catalog) -> None:
    """Save the .po file and compile it. Neither holds places or the date, so they change only where a message does."""
    for message in catalogue:
        message.flags &= {"fuzzy"}
    entries = io.BytesIO()
    write_po(entries, catalogue, width=0, omit_header=True, sort_output=True, ignore_obsolete=True)
    header = _HEADER.format(language=language, plural_forms=catalogue.plural_forms)
    catalogue_file(language).write_bytes(header.encode() + entries.getvalue().rstrip() + b"\n")
    catalogue.creation_date = catalogue.revision_date = datetime(2000, 1, 1, tzinfo=timezone.utc)
    with catalogue_file(language, ".mo").open("wb") as file:
        write_mo(file, catalogue)


def update(catalogue: Catalog, english: list[Source]) -> None:
    """Add and remove entries. A message that was reworded keeps its old translation as a draft, marked fuzzy."""
    template = Catalog()
    for source in english:
        template.add((source.singular, source.plural) if source.plural else source.singular)
    catalogue.update(template)


def faults(catalogue: Catalog, english: list[Source]) -> Iterator[str]:
    entries = {_source_of(message): message for message in catalogue if message.id}
    yield from (f"obsolete: {source.singular}" for source in sorted(entries.keys() - set(english), key=str))
    for source in english:
        if fault := _fault(source, entries.get(source)):
            yield f"{fault}: {source.singular}"


def _source_of(message: Message) -> Source:
    return Source(message.id) if isinstance(message.id, str) else Source(*message.id)


def _fault(source: Source, message: Message | None) -> str | None:
    if message is None or not message.string:
        return "missing"
    forms = [message.string] if isinstance(message.string, str) else message.string
    if not all(forms):
        return "missing"
    if message.fuzzy:
        return "fuzzy"
    english = source.plural or source.singular
    if any(_placeholders(form) != _placeholders(english) for form in forms):
        return "placeholders differ"
    if any(set(_OPTION.findall(form)) != set(_OPTION.findall(english)) for form in forms):
        return "options differ"
    return None


def _placeholders(text: str) -> set[str]:
    """Return the placeholders, and any stray brace, which is one that was mistyped."""
    return set(re.findall(r"\{\w+\}|[{}]", text))


def main() -> int:
    english, left = sources(), 0
    for language in TRANSLATED:
        catalogue = read(language)
        update(catalogue, english)
        write(language, catalogue)
        for fault in faults(catalogue, english):
            print(f"{language}: {fault}")
            left += 1
    print(f"{len(english)} messages; {left} left to translate or correct.")
    return int(left > 0)


if __name__ == "__main__":
    sys.exit(main())
