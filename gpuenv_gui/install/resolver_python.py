"""The interpreter that uv starts while it chooses packages.

That happens before the user has agreed to anything, and starting an environment's own Python would run whatever its
folder holds. Any other Python of the same kind serves as well, once uv is told which version to choose for.
"""

import sys
import sysconfig

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import parts
from gpuenv_gui.probe.base_pythons import base_pythons
from gpuenv_gui.probe.programs import is_script


def resolver_python(host: Host, environment: Environment) -> tuple[str, list[str]]:
    """Return the interpreter, and uv's options that make it stand for the environment's."""
    markers = environment.markers
    is_usual = markers.get("implementation_name") == "cpython" and markers.get("pointer_bits") == "64"
    if is_usual and "free_threaded" not in markers and (other := _usual_python(host)):
        return other, [f"--python-version={markers['implementation_version']}"]
    # The installation's own interpreter reads none of a venv's start-up files.
    base = markers.get("base_executable")
    if base and is_script(base):
        raise Failure(msg("Choosing packages needs a Python of any version on this computer, and none was found."))
    return base or environment.python, []


def _usual_python(host: Host) -> str | None:
    if not getattr(sys, "frozen", False) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
        return sys.executable
    newest = max(base_pythons(host), key=lambda python: parts(python.version), default=None)
    return newest.path if newest else None
