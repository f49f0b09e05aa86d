"""What a project has to say of a package, and how that changes the places where the project lists it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, Protocol

from gpuenv_gui.install.managers.project.scopes import Scope, both
from gpuenv_gui.model.record import Record


class Index(Record, frozen=True):
    """A public place that has a build which PyPI lacks."""

    name: str
    url: str
    kind: Literal["index", "page", "file"] = "index"


class Edit(Record, frozen=True):
    name: str
    version: str | None  # None if it must not be installed
    extras: tuple[str, ...] = ()
    index: Index | None = None
    leaves_source: bool = False  # the project takes it from a place that has another build
    usual_index: Index = Index("pypi", "https://pypi.org/simple")  # then it comes from here, without an `index`
    is_shared: bool = False  # every computer moves to this version
    pin: bool = False  # the version is written even where the project's range allows it
    declare: bool = False  # it is added if the project does not list it; or kept out although a package requires it
    hold: bool = False  # the lock is made to have this version, although the project may allow others
    limits: str = ""  # what such packages ask of it, which still holds for the other computers
    beside: tuple[str, ...] = ()  # then it goes where the first of these packages is listed


class Table(Record, frozen=True):
    """One list of requirements in a pyproject.toml."""

    kind: Literal["main", "extra", "group", "constraint", "override"]
    name: str = ""


class Line(Record, frozen=True):
    """A requirement to write. What it leaves open stays as it is in the requirement that it is made from."""

    marker: str | None
    version: str | None = None
    extras: tuple[str, ...] = ()
    source: Edit | None = None  # says where it comes from, if that changes


class Declaration(Protocol):
    """A requirement as it stands in a pyproject.toml."""

    name: str
    table: Table
    marker: str | None  # what `replace` overwrites
    condition: str | None  # that, and whatever else limits where it applies

    def allows(self, version: str) -> bool: ...

    def replace(self, lines: Sequence[Line]) -> None: ...

    def add_beside(self, name: str, line: Line) -> None: ...


class Tables(Protocol):
    """The lists of requirements of a project, with those of its workspace's members."""

    sources_are_inline: bool  # each requirement names its own

    def declarations(self) -> Iterator[Declaration]: ...

    def add(self, name: str, line: Line) -> None:
        """Add a requirement to the table that every sync installs."""


class Usage(Record, frozen=True):
    is_used: Callable[[Table], bool]  # this environment is synced with it
    is_rival: Callable[[Table], bool]  # it can't be installed together with one that is used


def apply(tables: Tables, edits: Sequence[Edit], scope: Scope, usage: Usage) -> None:
    def listing(name: str) -> list[Declaration]:
        named = (found for found in tables.declarations() if found.name == name)
        return [found for found in named if scope.applies_here(found.condition) and not usage.is_rival(found.table)]

    def installing(name: str) -> list[Declaration]:
        in_use = (found for found in listing(name) if usage.is_used(found.table))
        return [found for found in in_use if found.table.kind not in ("constraint", "override")]

    # A package that goes is edited last, so that its successor can be put beside it.
    for edit in sorted(edits, key=lambda edit: edit.version is None):
        is_listed = bool(installing(edit.name))
        # From the end, so that the places of the others stay as they are.
        for found in reversed(listing(edit.name)):
            _rewrite(found, edit, scope, usage.is_used(found.table), tables.sources_are_inline)
        if edit.version and edit.declare and not is_listed:
            line = Line(None if edit.is_shared else scope.here, edit.version, edit.extras, edit)
            anchors = next(filter(None, map(installing, edit.beside)), [])
            for anchor in reversed(anchors):
                anchor.add_beside(edit.name, line)
            if not anchors:
                tables.add(edit.name, line)


def _rewrite(found: Declaration, edit: Edit, scope: Scope, is_used: bool, inline_sources: bool) -> None:
    others = [Line(both(found.marker, scope.elsewhere))] if scope.applies_elsewhere(found.condition) else []
    if edit.version is None:
        if is_used:
            found.replace(others)
        return
    version = edit.version if (edit.pin and is_used) or not found.allows(edit.version) else None
    extras = edit.extras if is_used else ()
    source = edit if inline_sources and (edit.index or edit.leaves_source) else None
    if not (version or extras or source):
        return
    if edit.is_shared or not others:
        found.replace([Line(found.marker, version, extras, source)])
    else:
        found.replace([*others, Line(both(found.marker, scope.here), version, extras, source)])


def public(version: str) -> str:
    """Return the version without a label such as +cu126, which the index decides."""
    return version.partition("+")[0]
