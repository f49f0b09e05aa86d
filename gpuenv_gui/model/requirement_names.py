"""The package that a requirement names, for where parsing every line would take too long."""

import re

from packaging.utils import canonicalize_name

_NAME = re.compile(r"[\w.-]*")


def name_in(line: str) -> str:
    """Return the normalised name of the package that a requirement asks for."""
    found = _NAME.match(line)
    return canonicalize_name(found[0] if found else "")
