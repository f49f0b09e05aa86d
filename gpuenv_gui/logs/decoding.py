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
_LONGEST_HELD_LINE = 1 << 16
# chardet takes these for binary: colour codes, progress bars' backspaces, prompts' marks, bells, Ctrl+C and Ctrl+Z.
_TERMINAL_CONTROLS = b"\x1b\x0e\x0f\x08\x01\x02\x07\x03\x1a"
# Half an emoji, or GBK that cmd appended, can be a lone surrogate, for which chardet disregards the byte-order mark.
_WITHOUT_SURROGATES = bytes.maketrans(bytes(range(0xD8, 0xE0)), b"N" * 8)
_UTF16_LINE_END = "\r\n".encode("utf-16-le")
# Text that is not ASCII, with the plain letters in and just after it. One may be the second half of a character.
_PHRASE = re.compile(rb"((?:[\x80-\xff]+[ -~]{0,16})+)")
_CONTROLS = re.compile(rb"[\0-\x1f]")
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_BINARY = msg("This is a binary file, and not the text of a log.")


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield the log's text. The first chunk must be the whole input, or hold its first kilobytes."""
    rest = iter(chunks)
    first = next(rest, b"")
    _refuse_other_formats(first[:_SAMPLE_SIZE])
    encoding, _ = detect(first[:_SAMPLE_SIZE].translate(_WITHOUT_SURROGATES), ("utf-8", *_WIDE_ENCODINGS))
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
    """Decode up to each chunk's last line end, so that no character is split."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > _LONGEST_HELD_LINE:
            end = len(data)
        held = data[end:]
        if end:
            yield _decode_lines(data[:end])
    yield _decode_lines(held)


def _decode_lines(data: bytes) -> str:
    """Give chardet each phrase by itself, since one cut or stray byte makes it rule an encoding out for all of them.

    A name is too short to tell code pages apart, so that question is asked once, about the most varied phrase.
    """
    if data.isascii() or _is_utf8(data):
        return data.decode("utf-8", "replace")
    parts = _PHRASE.split(data)
    shapes = [part.translate(_DIGITS_AS_ZEROS) for part in parts]  # one question then serves a line that repeats
    legacy = dict.fromkeys(shape for shape in dict.fromkeys(shapes[1::2]) if not _is_utf8(shape))
    most_varied = max(legacy, key=lambda shape: len(set(shape).difference(range(128))), default=shapes[1])
    code_page = detect(_in_context(parts, shapes.index(most_varied)), ("utf-8", *_CODE_PAGES))[0] or "utf-8"
    return "".join(
        part.decode(code_page if shape in legacy else "utf-8", "replace")
        for part, shape in zip(parts, shapes, strict=True)
    )


def _in_context(parts: list[bytes], position: int) -> bytes:
    """Return a phrase with the plain words around it, which tell the language of a single accented letter."""
    before, phrase, after = parts[position - 1 : position + 2]
    # The sample ends with the line, since chardet accepts a cut character only at the very end.
    return (_CONTROLS.split(before[-32:])[-1] + phrase + _CONTROLS.split(after[:16])[0])[:_SAMPLE_SIZE]


def _is_utf8(data: bytes) -> bool:
    return detect(data, ["utf-8"])[0] is not None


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
