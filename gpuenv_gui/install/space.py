"""Whether the disks have room for what is to go on them."""

import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from gpuenv_gui.host.files import nearest_existing
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.text import msg, size_text

Needs = Iterable[tuple[Path, int]]  # bytes, for folders that need not exist yet


def first_shortage(needs: Needs) -> dict[str, str] | None:
    """The `path`, `free` and `needed` of a disk that is too full, for a message."""
    places = [(nearest_existing(folder), size) for folder, size in needs]
    by_disk: Counter[int] = Counter()
    for folder, size in places:
        by_disk[folder.stat().st_dev] += size
    for folder, _ in places:
        needed, free = by_disk[folder.stat().st_dev], shutil.disk_usage(folder).free
        if needed > free:
            return {"path": str(folder), "free": size_text(free), "needed": size_text(needed)}
    return None


def require_space(needs: Needs) -> None:
    if names := first_shortage(needs):
        raise Failure(
            msg("The disk that holds {path} has {free} free but needs about {needed}, so nothing was changed.", **names)
        )
