"""Numba's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"numba(-cuda)?"
    import_name = "numba"
