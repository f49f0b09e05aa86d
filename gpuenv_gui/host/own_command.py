"""How this program's command line is started on this computer, where `gpuenv` may not be on PATH."""

import os
import sys
import sysconfig
from pathlib import Path


def own_command() -> tuple[str, ...]:
    """Return the command by its full path, since a new terminal may not have this process's PATH."""
    ending = ".exe" if sys.platform == "win32" else ""
    running = Path(sys.executable)
    if getattr(sys, "frozen", False):
        return (str(running.with_name(f"gpuenv{ending}")),)
    script = os.path.join(sysconfig.get_path("scripts"), f"gpuenv{ending}")
    if os.path.isfile(script):
        return (script,)
    # pythonw has no console to write to.
    return str(running.with_name(running.name.replace("pythonw", "python"))), "-m", "gpuenv_gui"
