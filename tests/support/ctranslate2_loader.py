"""Asks real CTranslate2's own loader for its CUDA libraries, and remembers an environment too large to hash."""

import json
import os
from pathlib import Path

from tests.support.platforms import WINDOWS

_ITS_FILE = (
    'os.path.join(ctranslate2.__path__[0], "ctranslate2.dll")'
    if WINDOWS
    else 'next(line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "/libctranslate2" in line)'
)
# It exports the stubs through which it opens cuBLAS, and a stub throws if its library is not found.
OPENS_CUBLAS = f"""
import ctypes, os, ctranslate2
loader, handle = ctypes.CDLL({_ITS_FILE}), ctypes.c_void_p()
loader.cublasCreate_v2(ctypes.byref(handle))
"""
OPENS_CUDNN = OPENS_CUBLAS + "loader.cudnnCreate(ctypes.byref(handle))\n"
CUDA_FILES = """sorted({line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "/nvidia/" in line})"""


def answer(computer, environment, code, expression):
    """Run the code in the environment, and return the expression's value."""
    done = computer.run(
        [environment.python, "-B", "-c", f"{code}\nimport json; print(); print(json.dumps({expression}))"]
    )
    assert done.code == 0, done.err
    return json.loads(done.out.splitlines()[-1])


def failure_of(computer, environment, code):
    done = computer.run([environment.python, "-B", "-c", code])
    assert done.code != 0
    return done.out + done.err


def files_of(environment):
    """Every path with its mode, and a file's size and time. A repair writes into no file, so these tell its bytes."""
    found = {}
    for parent, folders, files in os.walk(environment.prefix):
        for path in (Path(parent, name) for name in folders + files):
            facts = path.lstat()
            found[path] = facts.st_mode if path.is_dir() else (facts.st_mode, facts.st_size, facts.st_mtime_ns)
    return found
