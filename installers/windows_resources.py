"""The icon, the set-up program's picture and the version details of the Windows programs."""

import struct
from pathlib import Path

from gpuenv_gui import __version__
from installers.contents import PROJECT

_SIZES = (16, 24, 32, 48, 64, 256)


def version_numbers() -> tuple[int, ...]:
    return (*map(int, __version__.split(".")[:3]), 0)


def for_program(name: str, work: Path) -> dict[str, object]:
    """Return the program's icon and version details, as PyInstaller's EXE takes them."""
    from PyInstaller.utils.win32 import versioninfo as info

    details = {
        "FileDescription": "GPU Env Assistant",
        "FileVersion": __version__,
        "LegalCopyright": "MIT licence",
        "OriginalFilename": f"{name}.exe",
        "ProductName": "GPU Env Assistant",
        "ProductVersion": __version__,
    }
    in_english = info.StringTable("040904B0", [info.StringStruct(*detail) for detail in details.items()])
    version = info.VSVersionInfo(
        info.FixedFileInfo(version_numbers(), version_numbers()),
        [info.StringFileInfo([in_english]), info.VarFileInfo([info.VarStruct("Translation", [0x409, 1200])])],
    )
    return {"version": version, "icon": str(write_icon(work / "gpuenv.ico"))}


def write_icon(path: Path) -> Path:
    # An .ico is a list of pictures, one for each size. Qt writes only single ones.
    pictures = [_png(size) for size in _SIZES]
    entries, offset = b"", 6 + 16 * len(pictures)
    for size, picture in zip(_SIZES, pictures, strict=True):
        entries += struct.pack("<BBxxHHII", size % 256, size % 256, 1, 32, len(picture), offset)
        offset += len(picture)
    path.write_bytes(struct.pack("<xxHH", 1, len(pictures)) + entries + b"".join(pictures))
    return path


def _png(size: int) -> bytes:
    return _drawn(b"png", (size, size), "transparent", (0, 0, size, size))


def write_side_picture(path: Path) -> Path:
    """Write the set-up program's side picture.

    It is twice the 164 by 314 that it is shown at, for screens that are scaled.
    """
    path.write_bytes(_drawn(b"bmp", (328, 628), "#e9edf3", (64, 120, 200, 200)))
    return path


def _drawn(form: bytes, size: tuple[int, int], background: str, icon_at: tuple[int, int, int, int]) -> bytes:
    from PySide6.QtCore import QBuffer, QRectF
    from PySide6.QtGui import QColor, QImage, QImageWriter, QPainter
    from PySide6.QtSvg import QSvgRenderer

    image = QImage(*size, QImage.Format.Format_ARGB32)
    image.fill(QColor(background))
    with QPainter(image) as painter:
        QSvgRenderer(str(PROJECT / "resources/icons/gpuenv.svg")).render(painter, QRectF(*icon_at))
    buffer = QBuffer()
    QImageWriter(buffer, form).write(image)
    return bytes(buffer.data().data())
