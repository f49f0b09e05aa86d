"""MMCV's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"mmcv(-full|-lite)?"
    import_name = "mmcv"
