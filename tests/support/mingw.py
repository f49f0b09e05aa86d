"""Small Windows DLLs and programs, made by MinGW: Windows' own, or Linux's cross compiler."""

import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support import linux_side

CROSS = "x86_64-w64-mingw32-"
_RESOURCE = """1 VERSIONINFO FILEVERSION {numbers} PRODUCTVERSION {numbers} BEGIN
BLOCK "StringFileInfo" BEGIN BLOCK "040904b0" BEGIN
VALUE "FileVersion", "{version}" VALUE "ProductName", "{product}"
END END
BLOCK "VarFileInfo" BEGIN VALUE "Translation", 0x409, 1200 END
END
"""


def tool(name, *arguments, cwd):
    """Arguments name files relative to `cwd`."""
    if linux_side.BENCH:
        return linux_side.check_output([CROSS + name, *arguments], cwd)
    program = name if sys.platform == "win32" else CROSS + name
    return subprocess.check_output([program, *arguments], cwd=cwd, text=True)


def dll(name, source="", *, exports=(), imports=(), version=None, product="", linker=None):
    """A DLL's bytes. It exports all that `source` defines, and a function that returns 0 for each of `exports`.

    An import is "other.dll", for one made here under that name, or "other.dll:function".
    `version`, such as "8.9.5.29", and `product` go in its version resource. `linker` is a pair such as (14, 29).
    """
    source += "".join(f"\nint {function}(void) {{ return 0; }}" for function in (*exports, _marker(name)))
    data = bytearray(_build(name, source, ("-shared", "-Wl,--export-all-symbols"), tuple(imports), version, product))
    if linker:
        at = int.from_bytes(data[0x3C:0x40], "little") + 26
        data[at : at + 2] = linker
    return bytes(data)


def program(source, *, imports=(), version=None, product=""):
    return _build("program.exe", source, (), tuple(imports), version, product)


def printing(text, err="", code=0):
    """A program that prints, and ends with this exit code."""
    out, err = ("".join(f"\\{byte:03o}" for byte in as_bytes(stream)) for stream in (text, err))
    body = f'fputs("{out}", stdout); fputs("{err}", stderr); return (int){code}u;'
    return program(f"#include <stdio.h>\nint main(void) {{ {body} }}")


def as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


@cache
def _build(name, source, flags, imports, version, product):
    with tempfile.TemporaryDirectory() as temporary:
        folder, inputs = Path(temporary), ["source.c"]
        for number, each in enumerate(imports):
            library, _, function = each.partition(":")
            function = function or _marker(library)
            (folder / f"{number}.def").write_text(f'LIBRARY "{library}"\nEXPORTS\n{function}\n')
            tool("dlltool", "-d", f"{number}.def", "-l", f"{number}.a", cwd=folder)
            inputs += [f"-Wl,--undefined={function}", f"{number}.a"]
        if version:
            numbers = ",".join([*version.split("."), "0", "0", "0"][:4])
            (folder / "version.rc").write_text(_RESOURCE.format(numbers=numbers, version=version, product=product))
            tool("windres", "version.rc", "version.o", cwd=folder)
            inputs.append("version.o")
        (folder / "source.c").write_text(source + "\n", encoding="utf-8")
        tool("gcc", "-s", "-static", "-Wl,--no-insert-timestamp", *flags, *inputs, "-o", name, cwd=folder)
        return (folder / name).read_bytes()


def _marker(name):
    return "is_" + re.sub(r"\W", "_", name.lower())
