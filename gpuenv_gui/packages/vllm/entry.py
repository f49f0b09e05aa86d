"""vLLM's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    import_name = "vllm"
