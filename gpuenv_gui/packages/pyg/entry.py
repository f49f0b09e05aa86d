"""PyG's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"torch-(scatter|sparse|cluster|spline-conv)|pyg-lib"
