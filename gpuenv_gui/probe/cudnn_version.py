"""What a cuDNN would answer if asked for its version, read from its binaries without loading them.

From cuDNN 8 the main file only passes the question on to its first part, so the answers are in that one.
"""

import os
import re
from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.knowledge.components import cudnn_parts_of
from gpuenv_gui.loader.exports import exported_bytes
from gpuenv_gui.model.versions import cuda_from_number, cudnn_from_number

_CONSTANTS = ("cudnn_graph_version", "cudnn_ops_infer_version")
_LONGEST_FUNCTION = 2048
_CUDA_NUMBERS = range(7000, 30000, 10)
# Putting a constant in the register that holds a function's result: mov eax on x86-64, mov w0 or x0 on Arm.
_X86_RESULT = re.compile(rb"\xb8(?=(...\0))", re.DOTALL)
_ARM_RESULT_MASK, _ARM_RESULT = 0x7FE0001F, 0x52800000


def version_in_binary(path: str) -> str | None:
    for name in _CONSTANTS:
        stamp = exported_bytes(path, name, 3)  # 9.3.0 is the number 0x090300
        if len(stamp) == 3 and stamp[2] >= 8:
            return ".".join(map(str, reversed(stamp)))
    number = _returned(path, "cudnnGetVersion", _version_numbers(path))
    return cudnn_from_number(number) if number else None


def cuda_in_binary(path: str) -> str | None:
    """Return the CUDA release that it was built with."""
    number = _returned(path, "cudnnGetCudartVersion", _CUDA_NUMBERS)
    return cuda_from_number(number) if number else None


def version_of_copy(main: str) -> str | None:
    """Read the version of the main file's own first part, whichever one a program would load."""
    first = cudnn_parts_of(os.path.basename(main))[:1]
    return version_in_binary(os.path.join(os.path.dirname(main), *first) if first else main)


def header_version(include: str | Path) -> str | None:
    """Return the version that the headers in this folder define."""
    for name in ("cudnn_version.h", "cudnn.h"):
        header = read_text(Path(include, name)) or ""
        numbers = re.findall(r"#define\s+CUDNN_(?:MAJOR|MINOR|PATCHLEVEL)\s+(\d+)", header)
        if len(numbers) == 3:
            return ".".join(numbers)
    return None


def _version_numbers(path: str) -> range:
    """Return the numbers that fit the major version in the file's name. Without one, any from cuDNN 7 and 8 does."""
    named = re.search(r"(?:\.so\.|64_)(\d{1,2})\b", os.path.basename(disk.realpath(path)))
    if named is None:
        return range(7000, 9000)
    major = int(named[1])
    step = 1000 if major < 9 else 10000
    return range(major * step, (major + 1) * step)


def _returned(path: str, function: str, plausible: range) -> int | None:
    """Find the constant that a function returns. It logs the call first, which uses other constants."""
    code = exported_bytes(path, function, _LONGEST_FUNCTION)
    numbers = [int.from_bytes(found[1], "little") for found in _X86_RESULT.finditer(code)]
    words = memoryview(code[: len(code) // 4 * 4]).cast("I")
    numbers += (word >> 5 & 0xFFFF for word in words if word & _ARM_RESULT_MASK == _ARM_RESULT)
    return next((number for number in numbers if number in plausible), None)
