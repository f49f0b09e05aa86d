"""Asks a mount whether it answers, in a child process: a thread that waits for a dead FUSE mount can't be ended."""

import errno
import faulthandler
import os
import sys

ASKING, ALIVE = "asking", "alive"
_GONE = (errno.ENOTCONN, errno.ESTALE, errno.EIO, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ETIMEDOUT, errno.ENODEV)


def answers(folder: str) -> bool:
    """Return whether the folder's file system replies, if only with a refusal. This may never return."""
    try:
        if sys.platform != "win32":
            os.statvfs(folder)  # unlike a file's attributes, this is never served from a cache
        with os.scandir(folder) as entries:
            next(entries, None)
    except PermissionError:
        return True
    except OSError as error:
        # Windows has a dozen codes for a share that is away, and Python reads some of them as “not found”.
        is_windows_drive = sys.platform == "win32" and os.path.dirname(folder) == folder
        return not is_windows_drive and error.errno not in _GONE
    return True


def main(folder: str, seconds: str) -> None:
    faulthandler.dump_traceback_later(float(seconds), exit=True, file=2)  # in case the parent has left by then
    os.write(1, f"{ASKING}\n".encode())
    if answers(folder):
        os.write(1, f"{ALIVE}\n".encode())
