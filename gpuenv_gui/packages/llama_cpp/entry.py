"""llama-cpp-python's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"llama-cpp-python"
    import_name = "llama_cpp"
