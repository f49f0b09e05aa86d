"""Turns file: addresses into paths."""

import os
import re
import sys
from urllib.parse import unquote, urlsplit


def local_path(address: str) -> str | None:
    """Return the path that an address or a plain path names, or None for an address on the network."""
    if address.startswith("file:"):
        parts = urlsplit(address)
        if sys.platform == "win32":
            # file://server/share is a network folder, and people also write file://C:/wheels and file:///C:\wheels.
            server = "" if parts.netloc == "localhost" else parts.netloc
            path = unquote(f"//{server}{parts.path}" if server else parts.path)
            return os.path.normpath(re.sub(r"^/+(?=[A-Za-z]:)", "", path))
        return unquote(parts.path)
    return None if "://" in address else address
