"""Replaces what is private by markers. One thing gets one marker everywhere, and two things never share one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from msgspec.structs import asdict

from gpuenv_gui.model.machine import Gpu
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.report import HOME, USER, Identity
from gpuenv_gui.report import names
from gpuenv_gui.report.addresses import without_addresses
from gpuenv_gui.report.secrets import without_secrets
from gpuenv_gui.report.walking import with_strings, within

T = TypeVar("T")
_MOST_NAMES = 100  # that are looked for everywhere. Further ones are still replaced where their place gives them away
_UUID = re.compile(
    r"(?<![0-9a-f])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=GPU-|MIG-)[0-9a-f][0-9a-f-]{0,35}(?![\w-]))", re.I
)
_SERIAL = re.compile(
    r"((?:serial(?:[ _]?(?:number|no\.?))?|GPU PDI|序列号|序號)[\"']?[ \t]{0,60}[:=][ \t]{0,9}[\"']?(?=[\w-]{0,40}\d)"
    r"|PCI\\{1,2}VEN_[\w&]{1,80}\\{1,2})([\w&-]{4,})",
    re.IGNORECASE,
)
_BARE_SERIAL = re.compile(r"()(?<![\w.])([01]\d{12})(?![\w.])")  # as in nvidia-smi's tables
_SHORTEST_UNKNOWN_UUID = 8
_HOLDS_A_VERSION = re.compile("version|^(?:cuda|cudnn|visual_cpp|lacks|old)$")  # the name of a field or a parameter


class Redactor:
    """Learns further names from `source`. Names in `spared` are replaced only where their place gives them away."""

    def __init__(self, identity: Identity, source: object, spared: Collection[str] = ()) -> None:
        self._identity, self._spared = identity, spared
        self._markers: dict[str, dict[str, str]] = defaultdict(dict)
        self._done: dict[str, str] = {}
        self._kinds: dict[str, str] = {}  # of each name, in lower case
        parts = list(within(source))
        self._uuids = [part.uuid.lower()[4:] for part in parts if isinstance(part, Gpu) and part.uuid]
        self._versions = set(_versions(parts))
        for name in identity.users:
            self._learn("user", name)
        for name in identity.hosts:
            self._learn("host", name)
        for text in dict.fromkeys(part for part in parts if isinstance(part, str)):
            text = self._homes.sub(self._home, text)
            for found in (found for place in names.PLACES for found in place.finditer(text)):
                for kind, name in found.groupdict().items():
                    self._learn(kind, name.rstrip("."))

    @property
    def words(self) -> list[str]:
        """The names that are replaced wherever they stand as a word."""
        telling = (name for name in self._kinds if name not in names.COMMON and name not in self._spared)
        return [name for name in telling if not re.fullmatch(r"[a-z]|[\W\d_]{1,4}|.*[<>].*", name)][:_MOST_NAMES]

    def redacted(self, value: T) -> T:
        return with_strings(value, self._text)

    def _learn(self, kind: str, name: str) -> None:
        self._kinds.setdefault(name.lower(), kind)
        if kind == "host" and not name[:1].isdigit():
            self._kinds.setdefault(name.lower().partition(".")[0], kind)

    def _text(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = self._without_names(self._without_numbers(self._without_secrets(text)))
        return self._done[text]

    def _without_secrets(self, text: str) -> str:
        return without_secrets(self._secrets.sub(lambda found: self._secret(found[0]), text), self._secret)

    def _secret(self, text: str) -> str:
        return _in_place_of(text, self._marker("secret", text))

    def _without_numbers(self, text: str) -> str:
        for pattern in (_SERIAL, _BARE_SERIAL) if "serial" in text.lower() else (_SERIAL,):
            text = pattern.sub(lambda found: found[1] + self._marker("serial", found[2].lower()), text)
        return _UUID.sub(self._uuid, self._known_uuids.sub(self._uuid, text))

    def _without_names(self, text: str) -> str:
        text = self._homes.sub(self._home, text)
        text = names.EMAIL.sub(lambda found: self._marker("email", found[0]), text) if "@" in text else text
        for place in names.PLACES:
            text = place.sub(self._placed, text)
        text = without_addresses(text, self._versions, lambda host: self._name("host", host), self._secret)
        return self._words.sub(self._word, text)

    def _uuid(self, found: re.Match[str]) -> str:
        """CUDA_VISIBLE_DEVICES may name a GPU by the start of its UUID."""
        start = found[0].lower().replace("\n", "")
        known = next((each for each in self._uuids if each.startswith(start)), None)
        if known is None and len(start) < _SHORTEST_UNKNOWN_UUID:
            return found[0]
        return _in_place_of(found[0], self._marker("uuid", known or start))

    def _home(self, found: re.Match[str]) -> str:
        """What follows a home folder on Windows is a backslash, which is how a log still shows its system."""
        after = "\\" if found["slash"] and self._on_windows else found["slash"]
        return _in_place_of(found[0], HOME + after)

    def _placed(self, found: re.Match[str]) -> str:
        text = found[0]
        for kind, name in reversed(found.groupdict().items()):
            if (name := name.rstrip(".")) and name.lower() not in names.SHARED:
                start = found.start(kind) - found.start()
                text = text[:start] + self._name(kind, name) + text[start + len(name) :]
        return text

    def _word(self, found: re.Match[str]) -> str:
        name = found[0].replace("\n", "")
        return _in_place_of(found[0], self._name(self._kinds.get(name.lower(), "user"), name))

    def _name(self, kind: str, name: str) -> str:
        key = str.lower if kind == "host" or self._on_windows else str
        own = self._identity.users if kind == "user" else self._identity.hosts
        if own and key(name) == key(own[0]):
            return USER if kind == "user" else "<host>"
        return self._marker(kind, key(name))

    def _marker(self, kind: str, key: str) -> str:
        given = self._markers[kind]
        return given.setdefault(key, f"<{kind}-{len(given) + 1}>")

    @cached_property
    def _on_windows(self) -> bool:
        return any("\\" in home for home in self._identity.homes)

    @cached_property
    def _homes(self) -> re.Pattern[str]:
        # The top of a disk is nobody's, although a service's account may have it as its home.
        homes = [home.rstrip("\\/") for home in self._identity.homes if re.search(r"[\\/][^\\/]", home)]
        either = _either(map(names.folder_pattern, sorted(homes, key=len, reverse=True)))
        start = r"(?:(?<![\w.>-])|(?<=-[IL])|(?<=\\n))"
        return re.compile(f"{start}(?:{either})(?P<slash>/?)", re.IGNORECASE if self._on_windows else 0)

    @cached_property
    def _words(self) -> re.Pattern[str]:
        return re.compile(_either(map(names.as_a_word, sorted(self.words, key=len, reverse=True))), re.IGNORECASE)

    @cached_property
    def _secrets(self) -> re.Pattern[str]:
        # A proxy's login is often the account's name, which has a marker of its own.
        secrets = [secret for secret in self._identity.secrets if secret.lower() not in (*self._kinds, *names.COMMON)]
        forms = (form for secret in secrets if secret.lower() not in self._spared for form in names.spellings(secret))
        return re.compile(_either(map(names.even_if_wrapped, sorted(forms, key=len, reverse=True))))

    @cached_property
    def _known_uuids(self) -> re.Pattern[str]:
        whole = (each for each in self._uuids if len(each) >= _SHORTEST_UNKNOWN_UUID)
        return re.compile(_either(map(names.even_if_wrapped, whole)), re.IGNORECASE)


def _versions(parts: Iterable[object]) -> Iterator[str]:
    for part in parts:
        values = asdict(part) if isinstance(part, Record) else part
        if isinstance(values, dict):
            yield from (
                value for name, value in values.items() if isinstance(value, str) and _HOLDS_A_VERSION.search(str(name))
            )


def _either(patterns: Iterable[str]) -> str:
    return "|".join(patterns) or "(?!)"


def _in_place_of(text: str, marker: str) -> str:
    """Later lines keep their numbers."""
    return marker + "\n" * text.count("\n")
