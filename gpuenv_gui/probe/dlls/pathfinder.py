"""Follows cuda-pathfinder as it loads NVIDIA's DLLs into a process."""

import os
from collections.abc import Iterable

from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import component_of_library, wheel_libraries
from gpuenv_gui.loader.windows import Process
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.probe import pathfinder

# These open companions by name, so pathfinder adds their folders to those that are searched.
_WITH_COMPANIONS = ("nvrtc", "cudnn")


def preload(
    host: Host, environment: Environment, framework: Framework, process: Process, imported: Iterable[str] = ()
) -> None:
    """Load CUDA's libraries, then those among the `imported` names that our tables lack, such as CUPTI's."""
    if not pathfinder.is_installed(environment):
        return
    known = wheel_libraries(framework.cuda or "", None, "windows").values()
    for name in dict.fromkeys([*(os.path.basename(path) for paths in known for path in paths), *imported]):
        component = component_of_library(name)
        place = pathfinder.find(host, environment, framework, name, process.copies(name, "plain"))
        if component is None or place is None:
            continue
        path, found_by = place
        process.preload(path, found_by, "safe" if found_by == "framework" else "plain")
        if found_by == "framework" and component.name in _WITH_COMPANIONS:
            process.added.append(os.path.dirname(path))
            process.path.append(os.path.dirname(path))
