"""Turns Poetry's and conda's version constraints into pip's. Each function raises ValueError for a malformed one."""

import re
from collections.abc import Sequence

from packaging.specifiers import Specifier
from packaging.version import Version

_CLAUSE = r"(\^|~=?|[<>!=]=*)?\s*v?([\w*][\w.*+!-]*)"
_LOWEST, _HIGHEST = Version("0"), Version("9999!0")
_WIDEST_GAP = 20
_Range = list[Specifier]


def from_poetry(constraint: str) -> str:
    return _union(_alternatives(constraint, bare="=="))


def from_conda(constraint: str) -> str:
    """A version without an operator, or after a single equals sign, stands for its whole series."""
    return _union(_alternatives(constraint, bare="="))


def python_marker(constraint: str) -> str:
    """Return the marker for Poetry's `python = "..."` on a dependency."""

    def test(limit: Specifier) -> str:
        is_series = limit.version.count(".") < 2
        return f'python{"" if is_series else "_full"}_version {limit.operator} "{limit.version}"'

    ranges = _alternatives(constraint, bare="==")
    return " or ".join(" and ".join(map(test, limits)) for limits in ranges) if all(ranges) else ""


def _alternatives(constraint: str, bare: str) -> list[_Range]:
    ranges = []
    for alternative in re.split(r"\|\|?", constraint):
        if re.sub(_CLAUSE, "", alternative).strip(", "):
            raise ValueError(constraint)
        clauses = [(operator or bare, version) for operator, version in re.findall(_CLAUSE, alternative)]
        exact = [("==" if operator == "=" and bare == "==" else operator, version) for operator, version in clauses]
        ranges.append([Specifier(limit) for clause in exact for limit in _limits(*clause)])
    return ranges


def _limits(operator: str, version: str) -> list[str]:
    version, wildcards = re.subn(r"(\.?\*|\.[xX])+$", "", version)
    if not version:
        return []
    parsed = Version(version)
    numbers = parsed.release
    if operator in ("^", "~"):
        first_nonzero = next((index for index, number in enumerate(numbers[:3]) if number), len(numbers[:3]) - 1)
        kept = first_nonzero if operator == "^" else min(1, len(numbers) - 1)
        return [f">={parsed.public}", f"<{_next(numbers[: kept + 1])}"]
    if operator == "=" or (wildcards and operator in ("==", "!=")):
        series = ".*" if str(parsed) == parsed.base_version else ""
        return [f"{'!=' if operator == '!=' else '=='}{parsed}{series}"]
    return [operator + (str(parsed) if operator in ("==", "===", "!=") else parsed.public)]


def _union(ranges: Sequence[_Range]) -> str:
    """Join alternatives, which pip can't express. Where the gap between two can't be ruled out, the newer counts."""
    joined, *older = sorted(ranges, key=lambda limits: _bounds(limits)[::-1], reverse=True)
    for limits in older:
        gap = _gap(limits, joined)
        if gap is None:
            break
        lower = min(_bounds(limits)[0], _bounds(joined)[0])
        upper = [limit for limit in joined if limit.operator in ("<", "<=")]
        if not upper and (highest := _bounds(joined)[1]) != _HIGHEST:
            upper = [Specifier(f"<={highest}" if _has(joined, highest) else f"<{highest}")]
        excluded = [limit for limit in (*joined, *limits) if limit.operator == "!="]
        start = [] if lower == _LOWEST else [f">={lower}" if _has(limits, lower) else f">{lower}"]
        joined = [*map(Specifier, start), *upper, *excluded, *map(Specifier, gap)]
    return ",".join(map(str, joined))


def _gap(older: _Range, newer: _Range) -> list[str] | None:
    """Return the exclusions of all that lies between two ranges, or None if there are no such."""
    end, start = _bounds(older)[1], _bounds(newer)[0]
    if end >= start:
        return [f"!={end}"] if end == start and not (_has(older, end) or _has(newer, end)) else []
    width = max(len(end.release), len(start.release))
    (*series, first), (*other, last) = ((*bound.release, *[0] * width)[:width] for bound in (end, start))
    if series != other or last - first > _WIDEST_GAP or not _has(newer, start):
        return None
    numbers = range(first + _has(older, end), last)
    if _has(older, end) and width < 3:  # 1.2.1 would lie between 1.2 and the next series
        return None
    return [f"!={'.'.join(map(str, (*series, number)))}.*" for number in numbers]


def _bounds(limits: _Range) -> tuple[Version, Version]:
    lower, upper = [_LOWEST], [_HIGHEST]
    for limit in limits:
        version = Version(limit.version.removesuffix(".*"))
        if limit.operator in (">", ">=", "==", "===", "~="):
            lower.append(version)
        if limit.operator == "~=":
            upper.append(Version(_next(version.release[:-1])))
        elif limit.operator in ("<", "<=", "==", "==="):
            upper.append(Version(_next(version.release)) if limit.version.endswith(".*") else version)
    return max(lower), min(upper)


def _has(limits: _Range, version: Version) -> bool:
    return all(limit.contains(version, prereleases=True) for limit in limits)


def _next(numbers: Sequence[int]) -> str:
    return ".".join(map(str, (*numbers[:-1], numbers[-1] + 1)))
