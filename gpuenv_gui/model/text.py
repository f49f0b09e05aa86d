"""Messages held as a gettext identifier and parameters, and put into words only when shown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce

from gpuenv_gui.i18n.translations import current_catalogue
from gpuenv_gui.model.record import Record

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Text(Record, frozen=True):
    id: str
    params: dict[str, str | Text] = {}  # noqa: RUF012 - msgspec copies mutable defaults
    plural_id: str | None = None
    count: int = 1

    def __str__(self) -> str:
        """Translate and fill in. str.format would obey the attributes and widths in a stranger's report."""
        params = self.params
        if self.plural_id is None:
            wording = self.id and current_catalogue().gettext(self.id)  # an empty one would give the catalogue's header
        else:
            wording = current_catalogue().ngettext(self.id, self.plural_id, self.count)
            params = {**params, "count": str(self.count)}
        return PLACEHOLDER.sub(lambda found: str(params.get(found[1], found[0])), wording)


def msg(message: str, /, **params: object) -> Text:
    return Text(message, _as_text(params))


def nmsg(singular: str, plural: str, count: int, /, **params: object) -> Text:
    """Return a message with plural forms; `{count}` is filled in."""
    return Text(singular, _as_text(params), plural, count)


def tr(message: str, /, **params: object) -> str:
    """Return a message in the current language, for a view that shows it straight away."""
    return str(msg(message, **params))


def verbatim(value: object) -> Text:
    """Wrap a path, a version or another program's output, which no language changes."""
    return Text("{value}", {"value": str(value)})


def paragraph(sentences: Sequence[Text]) -> Text:
    return reduce(lambda first, second: msg("{first} {second}", first=first, second=second), sentences)


def size_text(size: float) -> str:
    for unit, scale, digits in (("GB", 1e9, 1), ("MB", 1e6, 0)):
        if size >= scale:
            return f"{size / scale:.{digits}f} {unit}"
    return f"{size / 1e3:.0f} kB"


def printable(text: str) -> str:
    """Escape control characters, direction overrides and undecodable bytes, so that they are shown and not obeyed."""
    return _UNPRINTABLE.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


def _as_text(params: dict[str, object]) -> dict[str, str | Text]:
    return {name: value if isinstance(value, Text) else str(value) for name, value in params.items()}
