"""Where Windows' loader looks for a DLL, in order."""

import os
from collections.abc import Iterator

from gpuenv_gui.host.system import Host
from gpuenv_gui.loader.pe import read_pe
from gpuenv_gui.loader.search import Chain, Order, Place, Search
from gpuenv_gui.model.snapshot import Environment, FoundBy


class WindowsSearch(Search):
    read = staticmethod(read_pe)
    built_in = ("api-ms-", "ext-ms-")
    retries_missing = True  # its next user may search in another order, or after adding a folder

    def __init__(self, host: Host, environment: Environment, machine: int | None) -> None:
        # A venv's python.exe only starts the real one.
        super().__init__(environment.markers.get("base_executable") or environment.python, machine)
        self._windows = host.windows_folder
        # The Microsoft Store's Python is a packaged app, and Windows searches no PATH for those.
        self.path_folders = [] if "\\windowsapps\\" in self.program.lower() else host.dll_path()
        self.added_folders = [conda_dll_folder(os.path.dirname(self.program))]  # conda's Python adds it as it starts
        self.python_order = "beside" if environment.markers["python_version"] in ("3.6", "3.7") else "safe"

    def candidates(self, name: str, chain: Chain, order: Order, beside: str | None) -> Iterator[Place]:
        return ((os.path.join(folder, name), found_by) for folder, found_by in self._folders(order, beside))

    def is_part_of_system(self, name: str, found_by: FoundBy | None) -> bool:
        # People also copy NVIDIA's DLLs, and the Visual C++ runtime installs, into System32.
        return found_by == "system" and not name.lower().startswith(("cu", "nv", "msvcp", "python"))

    def _folders(self, order: Order, beside: str | None) -> Iterator[Place]:
        system32 = str(self._windows / "System32")
        if beside and order != "plain":
            yield beside, "framework"
        if order != "beside" or not beside:
            yield os.path.dirname(self.program), "program"
        if order == "safe":
            yield from ((folder, "framework") for folder in self.added_folders)
            yield system32, "system"
            return
        # The working folder would come next, but that of the user's program is not known.
        yield from ((system32, "system"), (str(self._windows / "System"), "system"), (str(self._windows), "system"))
        yield from ((folder, "PATH") for folder in self.path_folders)


def conda_dll_folder(prefix: str) -> str:
    return os.path.join(prefix, "Library", "bin")
