"""The packages that each framework's maker builds, as opposed to those that its index merely passes on."""

import re

from gpuenv_gui.knowledge.mirrors import mirrors
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries

# By the start of the index's address.
OWN_PACKAGES = {entry.maker_url: entry.maker_packages for entry in entries() if entry.maker_url}
_VARIANT_FOLDER = r"/(cpu|cu\d{2,3}|rocm[\d.]*|xpu)(/|$)"


def own_packages(index_url: str) -> tuple[str, ...]:
    return next((names for start, names in OWN_PACKAGES.items() if index_url.startswith(start)), ())


def is_of_one_build(address: str) -> bool:
    """Tell whether this is a maker's server, or a mirror of one, that holds a single build."""
    patterns = [_VARIANT_FOLDER, *(entry.one_build_address for entry in entries())]
    return any(re.search(pattern, address) for pattern in patterns if pattern)


def is_makers_index(address: str) -> bool:
    makers_mirrors = (mirror.url for mirror in mirrors() if mirror.origin in FRAMEWORK_TITLES)
    return is_of_one_build(address) or address.startswith((*OWN_PACKAGES, *makers_mirrors))
