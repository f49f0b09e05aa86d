"""Triton's entry."""

from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"triton(-windows|-nightly)?|pytorch-triton"
    import_name = "triton"
    # These run its kernels in ordinary use. Other packages that require it, such as Whisper, can do without.
    model_libraries = r"vllm|sglang|unsloth|sageattention|liger-kernel|mamba-ssm|fla-core"
