"""What one local package declares, in the same shape whichever tool's format it came in."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe.project_files.documents import Node

MOST_PARTS, _DEEPEST_GROUP = 300, 20


@dataclass(frozen=True)
class Dependency:
    node: Node  # where it is written
    name: str = ""  # normalised
    extras: tuple[str, ...] = ()
    specifier: str = ""
    marker: str = ""
    url: str = ""  # of a repository or a file on the web
    path: Path | None = None  # of a local folder or file
    is_package: bool | None = None  # whether that folder is itself installed, if the dependency says
    index: str = ""  # the only one that may supply it
    listing: Path | None = None  # a requirements file, in place of all the above

    @property
    def line(self) -> str:
        """Return it in pip's format."""
        name = self.name + (f"[{','.join(self.extras)}]" if self.extras else "")
        address = self.path.as_uri() if self.path else self.url
        requirement = f"{name} @ {address}" if address else name + self.specifier
        return f"{requirement} ; {self.marker}" if self.marker else requirement


@dataclass
class Manifest:
    path: Path
    name: str = ""
    tool: str = ""  # uv or Poetry, if one of them keeps its environment in step with it
    python: str = ""
    is_package: bool | None = None  # whether it is itself installed; None if it says nothing of that
    dependencies: list[Dependency] | None = None  # None if it has none, or only its code can tell
    is_dynamic: bool = False
    extras: dict[str, list[Dependency]] = field(default_factory=dict)
    groups: dict[str, list[Dependency]] = field(default_factory=dict)
    default_groups: list[str] = field(default_factory=list)
    conflicts: list[set[tuple[str, str]]] = field(default_factory=list)  # of ("extra" or "group", name)
    overrides: list[Dependency] = field(default_factory=list)
    constraints: list[Dependency] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    indexes: list[tuple[str, str]] = field(default_factory=list)  # pip's option, and an address
    flat_indexes: set[str] = field(default_factory=set)
    first_index: bool = False  # as in Project
    logins: dict[str, str] = field(default_factory=dict)  # by an index's address, how its variables' names begin
    root: Path | None = None  # of its workspace
    notes: list[Text] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.path.parent


def dependency_in(node: Node, text: str | None = None) -> Dependency:
    """Parse a requirement in the standard's format. `text` takes the place of the node's own."""
    text = node.text() if text is None else text
    # Hatch and PDM write the project's folder like this.
    text = re.sub(r"\{root:uri\}|file:///\$\{PROJECT_ROOT\}", node.path.absolute().parent.as_uri(), text)
    try:
        parsed = Requirement(text)
        url = parsed.url or ""
        place = local_path(url) if url.startswith("file:") or not re.match(r"[\w+]{2,}:", url) else None
    except (ValueError, RecursionError):
        raise node.error(msg("“{text}” is not a requirement such as numpy==2.1", text=node.shown)) from None
    return Dependency(
        node,
        canonicalize_name(parsed.name),
        names(sorted(parsed.extras)),
        str(parsed.specifier),
        str(parsed.marker or ""),
        "" if place else url,
        path_from(node, place) if place else None,
    )


def too_many_parts(path: Path) -> BadInput:
    return BadInput(msg("{path} leads to more than {limit} local packages and extras.", path=path, limit=MOST_PARTS))


def variable_name(*words: str) -> str:
    return re.sub("[^A-Z0-9]", "_", "_".join(words).upper())


def names(written: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(canonicalize_name(name.strip()) for name in written if name.strip()))


def path_from(node: Node, relative: str | None = None) -> Path:
    """Return the path that a node gives, which is relative to its file."""
    return Path(os.path.abspath(node.path.parent / (relative or node.required_text()).replace("\\", "/")))


def marker_in(node: Node) -> str:
    try:
        return node.text() and str(Marker(node.text()))
    except (ValueError, RecursionError):
        raise node.error(msg("“{text}” is not a marker such as sys_platform == 'linux'", text=node.shown)) from None


def specifier_in(node: Node, translate: Callable[[str], object] = SpecifierSet) -> str:
    try:
        return str(translate(node.text()))
    except ValueError:
        raise node.error(msg("“{text}” is not a version constraint such as >=2.1", text=node.shown)) from None


def repository_url(address: str, revision: str, subdirectory: str) -> str:
    """Return a git repository's address as pip takes it."""
    address = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", address.removeprefix("git+"))
    return f"git+{address}" + (revision and f"@{revision}") + (subdirectory and f"#subdirectory={subdirectory}")


def expanded_groups(groups: dict[str, list[Dependency | Node]]) -> dict[str, list[Dependency]]:
    """Replace each node, which names another group, by that group's dependencies."""

    def members(group: str, seen: set[str], parents: tuple[str, ...]) -> Iterable[Dependency]:
        seen.add(group)
        for entry in groups[group]:
            if isinstance(entry, Dependency):
                yield entry
            elif (other := canonicalize_name(entry.required_text())) not in groups:
                raise entry.error(msg("there is no group “{name}”", name=entry.shown))
            elif other in (*parents, group):
                raise entry.error(msg("the group “{name}” includes itself", name=entry.shown))
            elif len(parents) >= _DEEPEST_GROUP:
                raise entry.error(msg("groups can be nested {limit} deep at most", limit=_DEEPEST_GROUP))
            elif other not in seen:
                yield from members(other, seen, (*parents, group))

    return {group: list(members(group, set(), ())) for group in groups}
