"""Which hosts and folders a plan's files come from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote, urlsplit

from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg, nmsg, size_text

_MOST_NAMED = 6


class FileSource(Record, frozen=True):
    host: str | None  # None for a folder
    folder: str | None
    via: str | None  # the host that is asked, if it sends the request on
    packages: tuple[str, ...]
    download_bytes: int | None

    @property
    def place(self) -> str:
        return self.host or self.folder or ""


def host_of(url: str) -> str:
    """Return the host with its port, and without a name or password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def sources_of(files: Iterable[Wheel]) -> list[FileSource]:
    """Group the files by where they come from, with the largest files and groups first."""
    groups: dict[tuple[str | None, str | None, str | None], list[Wheel]] = {}
    for file in sorted(files, key=lambda file: -(file.size or 0)):
        groups.setdefault(_route(file), []).append(file)
    found = [
        FileSource(*route, tuple(dict.fromkeys(file.name for file in group)), _size(group))
        for route, group in groups.items()
    ]
    return sorted(found, key=lambda source: -(source.download_bytes or 0))


def places_of(files: Iterable[Wheel]) -> str:
    return ", ".join(dict.fromkeys(source.place for source in sources_of(files)))


def source_notes(files: Sequence[Wheel]) -> Iterator[Text]:
    """Say what comes from where, unless everything comes straight from one place."""
    sources = sources_of(files)
    if len(sources) == 1 and not sources[0].via:
        return
    for source in sources:
        place: Text | str = source.place
        if source.via:
            place = msg("{host} (by way of {other})", host=source.place, other=source.via)
        size = msg("size unknown") if source.download_bytes is None else size_text(source.download_bytes)
        yield msg("From {place}: {packages} ({size})", place=place, packages=some_of(source.packages), size=size)


def some_of(packages: Sequence[str]) -> Text | str:
    """Name the packages, or the first few of many."""
    if len(packages) <= _MOST_NAMED:
        return ", ".join(packages)
    named = _MOST_NAMED // 2
    more = len(packages) - named
    return nmsg("{names} and {count} more", "{names} and {count} more", more, names=", ".join(packages[:named]))


def _route(file: Wheel) -> tuple[str | None, str | None, str | None]:
    listed = host_of(file.url)
    if file.url.startswith("file:"):
        folder = unquote(urlsplit(file.url).path).rpartition("/")[0]
        return None, f"//{listed}{folder}" if listed else re.sub(r"^/(?=[A-Za-z]:)", "", folder), None
    if file.served_by in (None, listed):
        return listed, None, None
    return file.served_by, None, listed


def _size(files: Sequence[Wheel]) -> int | None:
    sizes = [file.size for file in files if file.size is not None]
    return sum(sizes) if len(sizes) == len(files) else None
