"""Recognises the start-up hook that ties an environment to a CUDA toolkit."""

import os

from gpuenv_gui.host.system import read_text
from gpuenv_gui.model.record import UnreadableRecord, decode
from gpuenv_gui.model.toolkit import Tie

PACKAGE = "_gpuenv_toolkit"
# Relative to site-packages.
STARTER, CODE, SETTINGS = f"{PACKAGE}.pth", f"{PACKAGE}/__init__.py", f"{PACKAGE}/settings.json"


def read_tie(site: str) -> Tie | None:
    starter, code, settings = (read_text(os.path.join(site, name)) for name in (STARTER, CODE, SETTINGS))
    try:
        return decode(settings.encode("utf-8", "replace"), Tie) if starter and code and settings else None
    except UnreadableRecord:
        return None
