"""Replaces what is private by markers. One thing gets one marker everywhere, and two things never share one."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from typing import TypeVar
from urllib.parse import quote

from msgspec.structs import asdict

from gpuenv_gui.model.machine import Gpu
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.report import HOME, USER, Identity
from gpuenv_gui.report.redaction import patterns
from gpuenv_gui.report.traversal import map_parts, walk

T = TypeVar("T")
_MAX_NAMES = 100  # that are looked for everywhere. Further ones are still replaced where their place gives them away
_MIN_UUID_LENGTH, _MIN_WRAPPED_LENGTH = 8, 5
_UUID = re.compile(
    r"(?<![0-9a-f])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=GPU-|MIG-)[0-9a-f][0-9a-f-]{0,35}(?![\w-]))", re.I
)
_SERIAL = re.compile(
    r"((?:serial(?:[ _]?(?:number|no\.?))?|GPU PDI|序列号|序號)[\"']?[ \t]{0,60}[:=][ \t]{0,9}[\"']?(?=[\w-]{0,40}\d)"
    r"|PCI\\{1,2}VEN_[\w&]{1,80}\\{1,2})([\w&-]{4,})",
    re.IGNORECASE,
)
_BARE_SERIAL = re.compile(r"()(?<![\w.])([01]\d{12})(?![\w.])")  # as in nvidia-smi's tables
_HOLDS_A_VERSION = re.compile("version|^(?:cuda|cudnn|visual_cpp|lacks|old)$")  # the name of a field or a parameter
# As a name they tell nothing, and as words they are needed. The markers' own words must be among them.
_COMMON_WORDS = """user users home host secret email serial uuid root admin administrator owner guest test dev data work
    server node master main login local pc desktop laptop computer workstation workgroup lab ai ml dl gpu cpu cuda cudnn
    cu sm nvidia geforce rtx gtx driver device kernel torch pytorch tensor tensorflow tf jax xla onnx onnxruntime cupy
    paddle python py pip conda anaconda miniconda base env envs venv lib bin so dll exe usr opt src tmp app site system
    windows win linux wsl ubuntu debian fedora centos arch docker jupyter runner build error no not in is on to of an
    the"""
_COMMON_NAMES = frozenset(_COMMON_WORDS.split()) | patterns.SHARED_NAMES


class Redactor:
    """A redactor learns further names from `source`. It replaces `exempt` ones only where their place shows them."""

    def __init__(self, identity: Identity, source: object, exempt: Collection[str] = ()) -> None:
        self._identity = identity
        self._on_windows = any("\\" in home for home in identity.homes)
        self._markers: dict[str, dict[str, str]] = defaultdict(dict)
        parts = list(walk(source))
        self._versions = set(_versions(parts))
        self._uuids = [part.uuid.lower()[4:] for part in parts if isinstance(part, Gpu) and part.uuid]
        whole_uuids = (uuid for uuid in self._uuids if len(uuid) >= _MIN_UUID_LENGTH)
        self._uuid_pattern = re.compile("|".join(map(_wrapped_pattern, whole_uuids)) or "(?!)", re.IGNORECASE)

        # The top of a disk is nobody's, although a service's account may have it as its home.
        homes = [home.rstrip("\\/") for home in identity.homes if re.search(r"[\\/][^\\/]", home)]
        self._home_pattern = re.compile(
            rf"(?:(?<![\w.>-])|(?<=-[IL])|(?<=\\n))(?:{_any_of(homes, _folder_pattern)})(?P<slash>/?)",
            re.IGNORECASE if self._on_windows else 0,
        )

        self._kinds: dict[str, str] = {}  # "user" or "host", by the name in lower case
        for kind, name in self._find_names(parts):
            self._kinds.setdefault(name.lower(), kind)
            if kind == "host" and not name[:1].isdigit():
                self._kinds.setdefault(name.lower().partition(".")[0], kind)
        rare = (name for name in self._kinds if name not in _COMMON_NAMES and name not in exempt)
        # The names that are replaced wherever they stand as a word.
        self.words = [name for name in rare if not re.fullmatch(r"[a-z]|[\W\d_]{0,4}|.*[<>].*", name)][:_MAX_NAMES]
        self._word_pattern = re.compile(_any_of(self.words, _word_pattern), re.IGNORECASE)

        # A proxy's login is often the account's name, which has a marker of its own.
        not_secret = {*self._kinds, *_COMMON_NAMES, *exempt}
        secrets = [
            form for secret in identity.secrets if secret.lower() not in not_secret for form in _spellings(secret)
        ]
        self._secret_pattern = re.compile(_any_of(secrets, _wrapped_pattern))

    def redact(self, value: T) -> T:
        return map_parts(value, str, cache(self._redact_text))

    def _find_names(self, parts: list[object]) -> Iterator[tuple[str, str]]:
        yield from (("user", name) for name in self._identity.users)
        yield from (("host", name) for name in self._identity.hosts)
        for text in dict.fromkeys(part for part in parts if isinstance(part, str)):
            text = self._home_pattern.sub(self._hide_home, text)
            for match in (match for place in patterns.NAME_PLACES for match in place.finditer(text)):
                yield from ((kind, name.rstrip(".")) for kind, name in match.groupdict().items())

    def _redact_text(self, text: str) -> str:
        text = self._secret_pattern.sub(lambda match: self._hide_secret(match[0]), text)
        text = patterns.replace_secrets(text, self._hide_secret)
        for pattern in (_SERIAL, _BARE_SERIAL) if "serial" in text.lower() else (_SERIAL,):
            text = pattern.sub(lambda match: match[1] + self._marker("serial", match[2].lower()), text)
        text = _UUID.sub(self._hide_uuid, self._uuid_pattern.sub(self._hide_uuid, text))
        text = self._home_pattern.sub(self._hide_home, text)
        text = patterns.EMAIL.sub(lambda match: self._marker("email", match[0]), text) if "@" in text else text
        for place in patterns.NAME_PLACES:
            text = place.sub(self._hide_names_in_place, text)
        text = patterns.replace_addresses(text, self._versions, partial(self._name_marker, "host"), self._hide_secret)
        return self._word_pattern.sub(self._hide_word, text)

    def _hide_secret(self, secret: str) -> str:
        return _keep_line_breaks(secret, self._marker("secret", secret))

    def _hide_uuid(self, match: re.Match[str]) -> str:
        # CUDA_VISIBLE_DEVICES may name a GPU by the start of its UUID.
        start = match[0].lower().replace("\n", "")
        known = next((uuid for uuid in self._uuids if uuid.startswith(start)), None)
        if known is None and len(start) < _MIN_UUID_LENGTH:
            return match[0]
        return _keep_line_breaks(match[0], self._marker("uuid", known or start))

    def _hide_home(self, match: re.Match[str]) -> str:
        # What follows a home folder on Windows is a backslash, which is how a log still shows its system.
        separator = "\\" if match["slash"] and self._on_windows else match["slash"]
        return _keep_line_breaks(match[0], HOME + separator)

    def _hide_names_in_place(self, match: re.Match[str]) -> str:
        text = match[0]
        for kind, name in reversed(match.groupdict().items()):
            if (name := name.rstrip(".")) and name.lower() not in patterns.SHARED_NAMES:
                start = match.start(kind) - match.start()
                text = text[:start] + self._name_marker(kind, name) + text[start + len(name) :]
        return text

    def _hide_word(self, match: re.Match[str]) -> str:
        name = match[0].replace("\n", "")
        return _keep_line_breaks(match[0], self._name_marker(self._kinds.get(name.lower(), "user"), name))

    def _name_marker(self, kind: str, name: str) -> str:
        normalise = str.lower if kind == "host" or self._on_windows else str
        own = self._identity.users if kind == "user" else self._identity.hosts
        if own and normalise(name) == normalise(own[0]):
            return USER if kind == "user" else "<host>"
        return self._marker(kind, normalise(name))

    def _marker(self, kind: str, key: str) -> str:
        markers = self._markers[kind]
        return markers.setdefault(key, f"<{kind}-{len(markers) + 1}>")


def _versions(parts: Iterable[object]) -> Iterator[str]:
    for part in parts:
        fields = asdict(part) if isinstance(part, Record) else part
        for name, value in fields.items() if isinstance(fields, dict) else ():
            if isinstance(value, str) and _HOLDS_A_VERSION.search(str(name)):
                yield value


def _keep_line_breaks(replaced: str, marker: str) -> str:
    """Add the replaced text's line breaks to its marker, so that later lines keep their numbers."""
    return marker + "\n" * replaced.count("\n")


def _any_of(texts: Iterable[str], pattern_for: Callable[[str], str]) -> str:
    """Return a pattern that tries the longest text first, and matches nothing if there is none."""
    return "|".join(map(pattern_for, sorted(texts, key=len, reverse=True))) or "(?!)"


def _spellings(name: str) -> Iterator[str]:
    """Yield the name, also as a URL, JSON or Python's bytes escape it, and as the wrong code page shows it."""
    yield name
    if not re.fullmatch(r"[\w.-]*", name, re.ASCII):
        data = name.encode("utf-8", "replace")
        yield from (quote(data, safe="/\\:"), quote(data, safe=""))
        if not name.isascii():
            yield name.encode("ascii", "backslashreplace").decode()
            yield data.decode("ascii", "backslashreplace")
            yield from (data.decode(page, "replace") for page in ("cp1252", "gbk"))


def _wrapped_pattern(text: str) -> str:
    """Return a pattern for the text that allows a line break anywhere, as a terminal makes them."""
    return ("\n?" if len(text) >= _MIN_WRAPPED_LENGTH else "").join(map(re.escape, text))


def _word_pattern(name: str) -> str:
    """Return a pattern for the name where it is not merely a part of a longer word."""
    if len(name) == 1:  # a word of its own in Chinese, and a part of many others
        return rf"(?<=[\\/]){re.escape(name)}(?![\w.-])"
    forms = "|".join(map(_wrapped_pattern, dict.fromkeys(_spellings(name))))
    if not name.isascii():
        return forms
    letters = "a-z" if len(name) > 3 else "a-z0-9"
    before = "0-9" if name[0].isdigit() else letters
    after = "0-9" if name[-1].isdigit() else before
    return rf"(?:(?<![{before}])|(?<=\\[nt])|(?<=%2F)|(?<=%5C))(?:{forms})(?![{after}])"


def _folder_pattern(folder: str) -> str:
    """Return a pattern for the whole folder, with either separator, single or doubled."""
    separator = r"\n?(?:\\{1,4}|/{1,2}|%2F|%5C)\n?"
    forms = (separator.join(map(_wrapped_pattern, re.split(r"[\\/]", form))) for form in _spellings(folder))
    either = "|".join(form.removeprefix(r"\n?") for form in forms)
    return rf"(?:{either})(?![\w~-]|\.\w| {patterns.NAME_CHAR}+\\)"
