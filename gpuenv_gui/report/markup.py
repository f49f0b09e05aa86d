"""HTML in which text is escaped unless it was built here."""

from collections.abc import Iterable, Sequence
from html import escape

from gpuenv_gui.model.text import printable

_BLOCKS = {"header", "section", "article", "details", "table", "tr", "ul", "li", "p", "pre", "h1", "h2", "h3", "div"}


class Html(str):
    """Made only by `tag`."""


def tag(name: str, *children: object, kind: str = "") -> Html:
    """`name` and `kind`, its class, are ours. There is no other attribute, so nothing can link or load."""
    inner = "".join(
        child if isinstance(child, Html) else _escaped(child, name) for child in children if child is not None
    )
    opening = f'{name} class="{escape(kind)}"' if kind else name
    return Html(f"<{opening}>{inner}</{name}>" + "\n" * (name in _BLOCKS))


def table(rows: Iterable[Sequence[object]]) -> Html:
    """Each row starts with its heading."""
    return tag("table", *(tag("tr", tag("th", first), *(tag("td", each) for each in rest)) for first, *rest in rows))


def bullets(items: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", each) for each in items))


def folded(title: object, *content: object) -> Html:
    return tag("details", tag("summary", title), *content)


def _escaped(value: object, within: str) -> str:
    lines = str(value).expandtabs(4).split("\n") if within in ("pre", "mark") else [str(value)]
    return escape("\n".join(map(printable, lines)))
