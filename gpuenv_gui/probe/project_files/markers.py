"""Combines environment markers. They are text here, and the empty one always holds."""

import re
from collections.abc import Collection
from functools import lru_cache

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.utils import canonicalize_name

Platform = tuple[str, str]  # the system and the processor
_ALWAYS, _NEVER = 'python_version >= "0"', 'python_version < "0"'
# Each "or" becomes a bracketed "and", so that the operators keep their precedence.
_OPPOSITES = {"or": ") and (", "and": "or", "(": "((", ")": "))", "in": "not in", "not in": "in", "===": "!="}
_OPPOSITES |= {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "~=": "<"}


def both(*markers: str) -> str:
    given = list(dict.fromkeys(filter(None, markers)))
    return " and ".join(f"({marker})" for marker in given) if given[1:] else "".join(given)


def negated(marker: str) -> str:
    tokens = r"\"[^\"]*\"|\b(?:not in|in|and|or)\b|[<>=!~]=*|[()]"
    return "(" + re.sub(tokens, lambda found: _OPPOSITES.get(found[0], found[0]), str(Marker(marker or _ALWAYS))) + ")"


def with_extras(marker: str, extras: Collection[str]) -> str:
    """Replace each test of `extra` by its result, because the resolver is not told which are chosen."""

    def result(test: re.Match[str]) -> str:
        return _ALWAYS if (canonicalize_name(test[2]) in extras) == (test[1] == "==") else _NEVER

    return re.sub(r"\bextra\s*([=!]=)\s*[\"']([^\"']*)[\"']", result, marker)


def environments(platform: Platform) -> list[dict[str, str]]:
    """Return the markers' values on this kind of computer for each Python, newest first, since that is chosen later."""
    windows, arm = platform[0] == "windows", platform[1].lower() in ("aarch64", "arm64")
    facts = {
        "os_name": "nt" if windows else "posix",
        "sys_platform": "win32" if windows else "linux",
        "platform_system": "Windows" if windows else "Linux",
        "platform_machine": (("x86_64", "aarch64"), ("AMD64", "ARM64"))[windows][arm],
    }
    return [
        {**facts, "python_version": f"3.{minor}", "python_full_version": f"3.{minor}.99"} for minor in range(15, 5, -1)
    ]


@lru_cache(maxsize=4096)
def can_hold(marker: str, platform: Platform) -> bool:
    """Tell whether the marker holds on this kind of computer for any Python."""
    try:
        parsed = Marker(marker or _ALWAYS)
        first_releases = (
            {**facts, "python_full_version": facts["python_version"] + ".0"} for facts in environments(platform)
        )
        return any(parsed.evaluate({**facts, "extra": ""}) for facts in (*environments(platform), *first_releases))
    except (UndefinedComparison, UndefinedEnvironmentName, ValueError):
        return True
