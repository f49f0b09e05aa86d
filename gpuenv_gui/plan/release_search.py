"""Finds the nearest release that fits with few looks, since each look is a download."""

from collections.abc import Callable, Sequence

from packaging.version import Version

from gpuenv_gui.plan.candidates import Direction
from gpuenv_gui.plan.package_releases import Misfit

_MOST_LOOKS, _MOST_UNRESOLVABLE = 12, 30
_MOST_WITHOUT_DIRECTION = 6


def series_of(version: Version) -> str:
    """Return 2.7 for 2.7.1, and 0.0.29 for 0.0.29.post3."""
    numbers = (*version.release, 0, 0)
    return ".".join(map(str, numbers[: 3 if numbers[:2] == (0, 0) else 2]))


def in_order_of_nearness(versions: Sequence[Version], installed: Version, direction: Direction) -> list[Version]:
    """Order them from the installed one outwards. Without a direction, only each series' last release counts."""
    if direction != "either":
        return sorted(versions, reverse=direction == "older")
    last = {series_of(version): version for version in sorted(versions)}
    ordered = sorted({installed, *last.values()})
    distance = {version: abs(index - ordered.index(installed)) for index, version in enumerate(ordered)}
    return sorted((version for version in reversed(ordered) if version in versions), key=distance.__getitem__)


def nearest_fitting(
    versions: Sequence[Version], direction: Direction, judge: Callable[[Version], Misfit | None]
) -> Version | None:
    """Return the first of the versions that fits. `judge` raises LookupError for one that can't be installed.

    A fault such as lacking code for a GPU holds up to some release, so the steps double and are then halved.
    """
    left, found = list(versions), None
    step, has_passed, looks, unresolvable = 1, False, 0, 0
    most = _MOST_WITHOUT_DIRECTION if direction == "either" else _MOST_LOOKS
    while left and looks < most and unresolvable < _MOST_UNRESOLVABLE:
        index = len(left) // 2 if has_passed else min(step, len(left)) - 1
        try:
            misfit = judge(left[index])
        except LookupError:
            del left[index]
            unresolvable += 1
            continue
        looks += 1
        if misfit is None:
            found, left, has_passed = left[index], left[:index], True
        elif direction == "either":
            del left[index]
        elif misfit.direction == direction or index == 0:
            left, step = left[index + 1 :], step * 2
        else:  # it has gone too far, and met another fault
            left, has_passed = left[:index], True
    return found
