"""Whether a repair can give a Python the headers and import libraries that one of its packages compiles with."""

import re
from pathlib import PureWindowsPath

from gpuenv_gui.model.snapshot import Environment

FACTS = ("python_header", "python_library")  # in which a package's probe notes the missing files


def nuget_package(environment: Environment) -> tuple[str, str] | None:
    """Return the name and version of the package that has them, for a Windows Python that is its own environment."""
    markers, version = environment.markers, environment.python_version or ""
    is_lacking = any(fact in package.facts for package in environment.packages for fact in FACTS)
    is_usual = markers.get("implementation_name") == "cpython" and markers.get("platform_machine") == "AMD64"
    home = PureWindowsPath(markers.get("base_executable") or environment.python).parent
    is_own = environment.kind == "standalone" and home == PureWindowsPath(environment.prefix)
    if not (is_lacking and environment.on_windows and is_usual and is_own and re.fullmatch(r"3\.\d+\.\d+", version)):
        return None
    return "python-freethreaded" if "free_threaded" in markers else "python", version
