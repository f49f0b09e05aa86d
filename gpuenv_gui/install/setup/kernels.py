"""Lists an environment among the user's Jupyter kernels."""

import itertools
import json
import os
import re
from pathlib import Path

from gpuenv_gui.host.durable import write_atomically
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.probe.discovery import jupyter
from gpuenv_gui.probe.discovery.prefixes import PROJECT_ENVIRONMENTS, identity
from gpuenv_gui.probe.settings_files import read_json, text_at


def registered(host: Host, environment: Environment) -> str | None:
    """Return the name that Jupyter shows for the environment, if it has a kernel."""
    for name, python in jupyter.kernels(host).items():
        if python and identity(str(python)) == identity(environment.python):
            return text_at(read_json(_folder(host) / name / "kernel.json"), "display_name") or name
    return None


def register(host: Host, environment: Environment) -> str:
    """Add a kernel, never in the place of another, and return the name that Jupyter shows."""
    prefix = Path(environment.prefix)
    label = prefix.parent.name if prefix.name in PROJECT_ENVIRONMENTS else prefix.name
    stem = "-".join(["gpuenv", *re.findall(r"[a-z0-9]+", label.lower())])
    taken = jupyter.kernels(host)
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    name = next(name for name in names if name not in taken and not os.path.lexists(_folder(host) / name))
    shown = f"{', '.join(framework.title for framework in environment.frameworks) or 'Python'} ({label})"
    command = [environment.python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": shown, "language": "python"}
    (_folder(host) / name).mkdir(parents=True)
    write_atomically(_folder(host) / name / "kernel.json", json.dumps(spec, indent=1).encode("ascii"))
    return shown


def _folder(host: Host) -> Path:
    roaming = host.folder("APPDATA") if host.system == "windows" else None
    return (host.folder("JUPYTER_DATA_DIR") or (roaming or host.data_home) / "jupyter") / "kernels"
