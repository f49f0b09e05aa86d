"""The libraries that a text says were loaded or not found, and the CUDA release that their names tell."""

import re
from typing import NamedTuple

from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.logs.catalogue import LibraryKind, library_kinds
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import overlaps
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.logs.normalize import letters_and_digits
from gpuenv_gui.model.explanation import Span
from gpuenv_gui.model.versions import major

_ENDING = re.compile(r"(?i)\.so(?:\.\d{1,2}(?!\d)){0,4}|\.dll|\.dylib")
_FAILED_BEFORE = re.compile(
    r"""(?:(?:couldnot|couldnt|cannot|cant|unableto|failedto|failed|didnot)(?:find|load|locate|open|dlopen|loading)
        (?:the|any|anyof|a)?(?:dynamic|shared|cuda|cudnn|required)?(?:library|libraries|module|dll|file|object|dso)?
      |couldnotfindthedlls?|thirdpartydynamiclibrary|dependson|missing(?:library|dll)?|cannotproceedbecause
      |找不到|缺少|丢失|遺失|无法加载|無法載入|未找到)$""",
    re.VERBOSE,
)
_FAILED_AFTER = re.compile(
    r"""cannotopensharedobject|(?:is|was)?notfound|(?:is|whichis)missing|doesnotexist|nosuchfile|neededby
      |couldnotbe(?:found|loaded)|cannotbe(?:found|loaded)|dlerror|无法打开共享|無法開啟共用|找不到|未找到|丢失""",
    re.VERBOSE,
)
_LOADED_BEFORE = re.compile(
    r"successfullyopened(?:dynamic|cuda)library$|(?<!not)(?:found|foundat|loadedfrom|locatedat)$"
)
_OF_TENSORFLOW = re.compile(r"(?:loaddynamiclibrary|couldnotdlopenlibrary|importerror(?:couldnotfind)?)$")
_REACH, _DIALOG_REACH = 200, 30


class Mention(NamedTuple):
    kind: LibraryKind
    name: str
    span: Span
    missing: bool
    asked_by_tensorflow: bool = False

    @property
    def cudas(self) -> list[str]:
        """The releases of CUDA that have a file of this name."""
        found = re.search(r"(?:\.so\.|64_|Link_)(\d+)(\.\d+)?", self.name)
        if not found or self.kind.name not in table("sonames")[0]:
            return []
        number, padded = found[1] + (found[2] or ""), self.kind.name in ("nvrtc", "nvjitlink")
        versions = {row["cuda"]: row[self.kind.name] for row in table("sonames")}
        return [
            cuda
            for cuda, version in versions.items()
            if version and (number in (version, version.replace(".", "")) or (padded and number == f"{version}0"))
        ]

    @property
    def cuda(self) -> str | None:
        """The CUDA release of this file, or its major release alone where the name tells no more."""
        majors = {major(cuda) for cuda in self.cudas}
        if len(majors) != 1:
            return None
        return self.cudas[0] if len(self.cudas) == 1 and major(self.cudas[0]) < 11 else str(majors.pop())


def library_mentions(excerpt: Excerpt, hits: list[Hit]) -> list[Mention]:
    """Return the libraries that the text says were loaded or missing.

    It is read with no spaces at all, since a wrapped name may have gained one. So names are known by the table.
    """
    kinds = [(kind, re.compile(rf"(?i)(?:lib)?(?:{kind.pattern})$")) for kind in library_kinds()]
    dialogs = [span for hit in hits if "winerror-126" in hit.signature.tags for span in hit.spans[:20]]
    mentions = []
    for found in _endings(excerpt):
        text, (start, end) = excerpt.spaceless.text, found
        stem = text[max(start - 60, 0) : start]
        kind, name = next(((kind, name) for kind, pattern in kinds if (name := pattern.search(stem))), (None, None))
        if not (kind and name):
            continue
        start, end = start - len(name[0]), _end_of_version(excerpt, start, end)
        before = text[max(start - _REACH, 0) : start]
        folderless = re.sub(r"(?:[A-Za-z]:\\|/)[^'\"():;,]*$", "", before)
        leads = letters_and_digits(folderless)[-48:]
        missing = bool(_FAILED_BEFORE.search(leads))
        missing = missing or bool(_FAILED_AFTER.match(letters_and_digits(text[end : end + 60])))
        span = excerpt.spaceless.span(start, end)
        # Windows' own dialog, in any language. Python's message names the DLL that needs the missing one.
        in_dialog = overlaps((span[0] - _DIALOG_REACH, span[1] + _DIALOG_REACH), dialogs)
        missing = missing or (in_dialog and folderless == before and not leads.endswith("errorloading"))
        if missing or _LOADED_BEFORE.search(leads):
            mentions.append(Mention(kind, text[start:end], span, missing, bool(_OF_TENSORFLOW.search(leads))))
    return mentions


def missing_hits(mentions: list[Mention]) -> list[Hit]:
    """Return a hit for each kind of missing library. One that then loaded under another name is not missing."""
    loaded = {mention.name.lower() for mention in mentions if not mention.missing}
    loaded_kinds = {mention.kind.name for mention in mentions if not mention.missing}
    missing = [
        mention
        for mention in mentions
        if mention.missing
        and mention.name.lower() not in loaded
        and not (mention.kind.name in loaded_kinds and mention.name.endswith(".so"))
    ]
    return [
        Hit(kind.signature, spans)
        for kind in library_kinds()
        if (spans := tuple(mention.span for mention in missing if mention.kind is kind))
    ]


def _end_of_version(excerpt: Excerpt, start: int, end: int) -> int:
    """Return where a library's version ends. Without spaces, the next line's date runs on from its last number."""
    position = excerpt.spaceless.span(start, end)[0]
    as_written = _ENDING.match(excerpt.tidy, position)
    return max(end, start + len(as_written[0]) if as_written else 0)


def _endings(excerpt: Excerpt) -> list[Span]:
    text = excerpt.spaceless.text
    by_company: dict[str, list[Span]] = {}
    for match in _ENDING.finditer(text):
        spans = by_company.setdefault(text[max(match.start() - 40, 0) : match.end()], [])
        if len(spans) < 20 and len(by_company) <= 2000:
            spans.append(match.span())
    return sorted(span for spans in by_company.values() for span in spans)
