"""Names that come from a manifest or an archive, and that may be used as paths on any system."""

import re

_LONGEST = 1000
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"|?*\\\ud800-\udfff]|[. ]$')
# Windows opens these as devices in every folder, whatever their extension.
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)

Parts = tuple[str, ...]


def safe_parts(name: str) -> Parts | None:
    """None unless it is a relative path that stays below its folder."""
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    unsafe = any(_FORBIDDEN.search(part) or _DEVICE.fullmatch(part) for part in parts)  # ".." ends in a dot
    return None if unsafe or name.startswith("/") or len(name) > _LONGEST else parts


def link_stays_inside(link: Parts, target: str) -> bool:
    """A link may climb only at its start, through real folders. After another link, ".." could lead anywhere."""
    rest, climbs = target.removeprefix("./"), 0
    while rest.startswith("../"):
        rest, climbs = rest[3:], climbs + 1
    return climbs < len(link) and bool(safe_parts(rest))
