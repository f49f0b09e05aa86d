"""Triton's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"triton(-windows|-nightly)?|pytorch-triton"
    import_name = "triton"
