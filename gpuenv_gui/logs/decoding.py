"""Turns a log's bytes into text, a chunk at a time, and refuses what is no log."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from gpuenv_gui.model.encoding import detect
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg

_WIDE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Those of the languages that signatures are written in.
_CODE_PAGES = ("gb18030", "cp950", "cp932", "cp949", "cp1252", "cp850", "cp1251", "cp866", "cp1250", "cp1254")
_SAMPLE_SIZE = 4096
# chardet takes these for binary: colour codes, the backspaces of progress bars, bells, Ctrl+C and Ctrl+Z.
_TERMINAL_CONTROLS = b"\x1b\x0e\x0f\x08\x07\x03\x1a"
_UTF16_LINE_END = "\r\n".encode("utf-16-le")
# In a log that mixes UTF-8 with a double-byte code page, its third byte would swallow a message's first letter.
_UTF8_BEFORE_A_LETTER = re.compile(rb"[\xe0-\xef][\x80-\xbf]{2}(?=[A-Za-z]{2})")
_BINARY = msg("This is a binary file, and not the text of a log.")


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the log's text. The first chunk must be the whole input, or hold its first kilobytes."""
    rest = iter(chunks)
    first = next(rest, b"")
    _refuse_other_formats(first[:_SAMPLE_SIZE])
    encoding, _ = detect(first[:_SAMPLE_SIZE], ("utf-8", *_WIDE_ENCODINGS))
    if encoding in _WIDE_ENCODINGS:
        pieces = _decode_wide(chain([first], rest), encoding)
    else:
        # Without its zeros, the UTF-16 that PowerShell appended is ASCII. A crash or a rotation leaves zeros too.
        pieces = _decode_narrow(chunk.replace(b"\0", b"") for chunk in chain([first], rest))
    start = next(pieces, "")
    if _is_binary(start) and _UTF16_LINE_END not in first[:_SAMPLE_SIZE]:
        raise BadInput(_BINARY)
    yield start
    yield from pieces


def _refuse_other_formats(start: bytes) -> None:
    _, mime_type = detect(start, ["utf-8"])
    if mime_type.startswith("image/"):
        raise BadInput(msg("This is a picture, and only text can be read. Copy the error's text instead."))
    if re.search("zip|compressed|archive|document|xz|rar|tar|zstd", mime_type):
        raise BadInput(msg("This is a compressed file or an office document. Unpack it, or copy its text."))
    if not mime_type.startswith(("text/", "application/octet-stream")):  # a crash's zeros also give the latter
        raise BadInput(_BINARY)


def _decode_narrow(chunks: Iterator[bytes]) -> Iterator[str]:
    """Choose the encoding by the first text that is not ASCII. Windows' own message can follow megabytes that are."""
    for chunk in chunks:
        if chunk.isascii():
            yield chunk.decode("ascii")
        else:
            shortened = re.sub(rb"[\0-\x7f]{40,}", lambda run: run[0][:20] + run[0][-20:], chunk)
            sample = re.sub(rb"[\0-\x1f]", b" ", shortened[: 16 * _SAMPLE_SIZE])
            encoding = detect(sample, ("utf-8", *_CODE_PAGES))[0] or "utf-8"
            rest: Iterator[bytes] = chain([chunk], chunks)
            if encoding != "utf-8":
                rest = (_UTF8_BEFORE_A_LETTER.sub(rb"\g<0> ", data) for data in rest)
            yield from codecs.iterdecode(rest, encoding, "replace")


def _decode_wide(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    """Decode, and restore the ASCII that cmd's >> appended to PowerShell's file, which reads as ideographs."""

    def restored(run: re.Match[str]) -> str:
        data = run[0].encode("utf-16-be" if encoding == "utf-16-be" else "utf-16-le").replace(b"\0", b"")
        return data.decode("utf-8", "replace") if re.search(rb"[ -~]{8} [ -~]{8}", data) else run[0]

    for text in codecs.iterdecode(chunks, encoding, "replace"):
        yield text if text.isascii() else re.sub(r"[^\0-\xff]{9,}", restored, text)


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE_SIZE].encode("ascii", "replace").translate(None, _TERMINAL_CONTROLS)
    return detect(sample, ("ascii", "utf-8"))[0] is None
