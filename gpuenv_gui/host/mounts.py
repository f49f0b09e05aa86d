"""The mounts that depend on a server or a daemon, and whether they still answer."""

import ctypes
import os
import re
import sys
import threading

from gpuenv_gui.host import mount_worker, process
from gpuenv_gui.host.worker import worker_command

TIMEOUT = 5.0  # seconds
_SECONDS_TO_START = 15
_DRIVE_REMOTE = 4
_REMOTE_KINDS = r"nfs4?|cifs|smb\w*|fuse(\..+)?|autofs|ceph|lustre|gpfs|beegfs|afs|glusterfs|panfs|wekafs|davfs|coda"
# Each entry of these is a share of its own, which can die while the folder around it answers.
_HOLDERS_OF_SHARES = r"fuse\.(gvfsd|kio)-fuse .*|autofs .*\bindirect\b.*"


def remote_mounts() -> dict[str, bool]:
    """Return Linux's remote mount points, each with whether its entries are separate shares."""
    try:
        with open("/proc/self/mountinfo" if sys.platform == "linux" else os.devnull, "rb") as table:
            return parse_mounts(table.read())
    except OSError:
        return {}


def parse_mounts(mountinfo: bytes) -> dict[str, bool]:
    kinds = {}
    for escaped, kind in re.findall(rb"^(?:\S+ ){4}(\S+) .*? - (.*)", mountinfo, re.MULTILINE):
        folder = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), escaped)
        kinds[os.fsdecode(folder)] = os.fsdecode(kind)  # a later mount covers an earlier one
    return {
        folder: bool(re.fullmatch(_HOLDERS_OF_SHARES, kind))
        for folder, kind in kinds.items()
        if re.fullmatch(_REMOTE_KINDS, kind.partition(" ")[0]) and not re.match(r"/$|/(proc|sys)/", folder)
    }


def is_network_drive(top: str) -> bool:
    r"""Return whether the top of a path, such as Z:\ or \\server\share\, is on the network. Nothing is sent."""
    if sys.platform == "win32":
        drive = top.rstrip("\\")
        if drive.endswith(":"):
            return bool(ctypes.WinDLL("kernel32").GetDriveTypeW(f"{drive[-2:]}\\") == _DRIVE_REMOTE)
        return bool(re.match(r"\\\\(?![?.]\\)", drive))
    return False


class Probe:
    """Asks one mount in the background whether it answers."""

    def __init__(self, folder: str) -> None:
        self._done = threading.Event()
        self._alive = True
        threading.Thread(target=self._ask, args=(folder,), daemon=True).start()

    @property
    def pending(self) -> bool:
        return not self._done.is_set()

    def is_alive(self) -> bool:
        """Wait for the verdict, and return it."""
        self._done.wait()
        return self._alive

    def _ask(self, folder: str) -> None:
        deadline = process.Deadline(_SECONDS_TO_START)
        try:
            lines = process.run(
                worker_command("mount", folder, str(2 * TIMEOUT)),
                environ=process.user_environment(),
                timeout=deadline,
                on_line=lambda _: deadline.renew(TIMEOUT),
                seconds_to_die=0.1,
            ).stdout.split()
            # A child that did not get as far as asking says nothing against the mount.
            self._alive = mount_worker.ALIVE in lines or mount_worker.ASKING not in lines
        finally:
            self._done.set()
