"""Holds ctypes signatures and constants against NVIDIA's headers, by having the C compiler compare them."""

import ctypes
import importlib
import re
import subprocess
import sys

from gpuenv_gui.bundled import resource
from tests.support import mingw
from tests.support.platforms import WINDOWS


def script(name):
    sys.path.insert(0, str(resource("scripts")))
    try:
        return importlib.import_module(f"gpu_checks.{name}")
    finally:
        sys.path.pop(0)


def constants(module, prefixes):
    return {name: value for name, value in vars(module).items() if name.startswith(prefixes) and type(value) is int}


def assert_declared(folder, header, signatures, numbers, include=()):
    """Each parameter must be as wide as the header's, and so must what a typed pointer points to."""
    text = header.read_text("utf-8")
    text += "".join(
        (header.parent / included).read_text("utf-8") for included in re.findall(r'#include "(cudnn_\w+\.h)"', text)
    )
    text = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text)
    lines = ["#define CUBLASAPI", f'#include "{header.name}"']
    lines += [f'_Static_assert({name} == {value}, "{name}");' for name, value in numbers.items()]
    for function, kinds in signatures.items():
        plain = function.removesuffix("_v2")
        declared = re.search(rf"API\s+(?:{function}|{plain})\s*\(([^)]*)\);", text)[1]
        types = [
            re.sub(r"\w+$", "", parameter.strip()) for parameter in declared.split(",") if parameter.strip() != "void"
        ]
        assert len(types) == len(kinds), function
        for theirs, ours in zip(types, kinds, strict=True):
            lines.append(f'_Static_assert(sizeof({theirs}) == {ctypes.sizeof(ours)}, "{function}");')
            if issubclass(ours, ctypes._Pointer):
                lines.append(f'_Static_assert(sizeof(*({theirs})0) == {ctypes.sizeof(ours._type_)}, "{function}");')
    (folder / "declared.c").write_text("\n".join(lines) + "\n")
    if WINDOWS:
        (folder / header.name).write_bytes(header.read_bytes())
        mingw.tool("gcc", "-fsyntax-only", "declared.c", cwd=folder)
    else:
        folders = [f"-I{place}" for place in (header.parent, *include)]
        subprocess.run(["gcc", "-fsyntax-only", *folders, "declared.c"], cwd=folder, check=True)
