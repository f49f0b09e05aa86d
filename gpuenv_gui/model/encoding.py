"""Turns bytes of an unknown encoding into text. chardet decides the encoding."""

import sys
from collections.abc import Iterable

_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
_SYSTEM_ENCODING = "mbcs" if sys.platform == "win32" else "utf-8-sig"


def detect(sample: bytes, candidates: Iterable[str]) -> tuple[str | None, str]:
    """Return the sample's encoding, or None if it is binary or fits no candidate, and its MIME type."""
    import chardet  # with its models it takes 0.1 s to load, and most checks read nothing but ASCII

    found = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=candidates, no_match_encoding=None, compat_names=False
    )
    return found["encoding"], found["mime_type"] or ""


def decode_text(data: bytes, errors: str = "surrogateescape") -> str:
    """Decode what a person or a program saved on this computer, in Unicode or in the system's own encoding.

    No other code page is considered: a user's name in a path is too short to tell them apart.
    `errors` applies to UTF-8. By default a path in another encoding keeps its bytes, as in `os.fsdecode`.
    """
    if data.isascii():
        return data.decode("ascii")
    # Without the line ends, chardet would take a last "é" for a UTF-8 character that was cut in half.
    encoding = detect(data + b"\n\n", _UNICODE)[0] or _SYSTEM_ENCODING
    return data.decode(encoding, errors if encoding.startswith("utf-8") else "replace")
