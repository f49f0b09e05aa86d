"""TensorRT's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"tensorrt(-cu1\d)?(-bindings|-libs)?"
    import_name = "tensorrt"
