"""The variables that this program was started with."""

import os
import sys

_BUNDLE_SEARCH_PATHS = ("PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH")


def user_environment() -> dict[str, str]:
    """The environment as the user set it, without what a frozen program's loader added."""
    environ = dict(os.environ)
    bundle = getattr(sys, "_MEIPASS", None)
    if bundle is None:
        return environ
    environ.pop("LD_LIBRARY_PATH", None)
    if (original := environ.pop("LD_LIBRARY_PATH_ORIG", None)) is not None:
        environ["LD_LIBRARY_PATH"] = original
    for name in _BUNDLE_SEARCH_PATHS:
        entries = environ.pop(name, "").split(os.pathsep)
        kept = os.pathsep.join(entry for entry in entries if not (entry + os.sep).startswith(bundle + os.sep))
        if kept:
            environ[name] = kept
    return {name: value for name, value in environ.items() if not name.startswith("_PYI_")}
