"""Added by GPU Env Assistant; `gpuenv undo` removes it.

When this Python starts to build something, this points the build at the CUDA toolkit named in settings.json.
"""

import os
import sys

# Python imports this at every start, so it must be cheap, and it must never raise.
_FOLDER = os.path.dirname(os.path.abspath(__file__))
# Other programs are left alone, or a Jupyter server would pass the toolkit on to other environments' kernels.
# pip is here because its isolated builds inherit its variables.
_BUILDERS = (
    "torch.utils.cpp_extension",
    "flashinfer",
    "pip._internal",
    "setuptools.build_meta",
    "scikit_build_core",
    "mesonpy",
)


class _Watcher:
    def __init__(self) -> None:
        self._waiting = True

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self._waiting and name in _BUILDERS:
            self._waiting = False
            try:  # noqa: SIM105 - contextlib is not worth importing
                use()
            except Exception:
                pass


def use() -> bool:
    """Set this process's variables, and return whether that was done."""
    import json

    # A virtual environment can be made to see the packages of the Python that it came from.
    is_own = _key(_FOLDER).startswith(os.path.join(_key(sys.prefix), ""))
    if os.environ.get("GPUENV_NO_TOOLKIT") or not is_own:
        return False
    with open(os.path.join(_FOLDER, "settings.json"), "rb") as file:
        root = _short_path(json.loads(file.read())["root"])
    programs = os.path.join(root, "bin")
    if not os.path.isfile(os.path.join(programs, "nvcc.exe" if os.name == "nt" else "nvcc")):
        return False
    os.environ["CUDA_HOME"] = root
    if not os.path.exists(os.path.join(programs, "python3")):  # /usr/bin would hide this environment's Python
        others = [entry for entry in os.environ.get("PATH", os.defpath).split(os.pathsep) if entry != programs]
        os.environ["PATH"] = os.pathsep.join([programs, *others])
    return True


def _key(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


def _short_path(folder: str) -> str:
    """Return the folder's 8.3 name where it is needed: on Windows nvcc reads paths in the system's code page."""
    if sys.platform == "win32" and any(letter > "~" for letter in folder):
        import ctypes

        short = ctypes.create_unicode_buffer(1024)
        if 0 < ctypes.windll.kernel32.GetShortPathNameW(folder, short, len(short)) < len(short):
            return str(short.value)
    return folder


sys.meta_path.insert(0, _Watcher())
