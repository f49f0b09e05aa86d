"""PyTorch's entry, and which releases of its companions go with it."""

from collections.abc import Mapping, Sequence

from gpuenv_gui.knowledge.mirrors import PYTORCH
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.packages.entries import LogPatterns, Package

COMPANIONS = ("torchvision", "torchaudio")
# From these releases on, a companion is no longer tied to one release of torch.
_OPEN_ENDED = {"torchvision": "0.29", "torchaudio": "2.11"}


class Entry(Package):
    description = msg("Most new models and courses. Take it if you are unsure.")
    typed_names = r"(py)?torch(gpu|cuda)?"
    companions = COMPANIONS
    companions_left_out = msg("torchvision and torchaudio are left out: they have no wheels for this Python.")
    pinned_by_build = ("triton", "cuda-bindings")
    ecosystem = r"(py)?torch.*|triton|xformers"
    always_meant_for_gpu = True  # PyPI's build for Windows has no CUDA
    logs = LogPatterns(
        names=r"torch(?:vision|audio)|(?:py)?torch",
        aliases={"pytorch": "torch"},
        heading="PyTorch version:",
        signs={
            r"[\\/]torch(?:vision|audio)?[\\/]|aten[\\/]src|c10(?:[\\/:]|(?:_cuda)?\.dll)"
            r"|libtorch|torch\.[a-z_]{2}|TORCH_USE_CUDA_DSA": 5,
            r"(?<![a-z])(?:py)?torch": 2,
            r"xformers|flash[-_]attn|bitsandbytes|vllm|triton|deepspeed|comfyui|ultralytics|yolo|stable.diffusion"
            r"|mmcv": 1,
        },
        versions=(
            r"with CUDA \S{1,8} \(you have <VERSION>\)",
            r"you have torch <VERSION>",
            r"\(running <VERSION>",
            r"with torch \S{5,20}, yours is <VERSION>",
        ),
        versions_need_name=True,
        states_one_version=True,
        cuda=(
            r"CUDA used to build PyTorch:? <RELEASE>",
            r"torch\.version\.cuda\)?[\s:='\"]{0,4}<RELEASE>",
            r"compile PyTorch \(<RELEASE>",
            r"torch was compiled with <RELEASE>",
            r"PyTorch has CUDA Version[\s=]{0,2}<RELEASE>",
            r"py3\.\d{1,2}_cuda<RELEASE>",
            r"pytorch-cuda[\s=]{1,2}<RELEASE>",
        ),
        without_cuda=(
            r"CUDA used to build PyTorch:? None",
            r"torch\.version\.cuda\)?[\s:=]{0,3}None",
            r"py3\.\d{1,2}_cpu|cpuonly",
        ),
    )
    index_urls = {"pytorch": PYTORCH + "/{variant}"}
    windows_index = "pytorch"
    maker_url = PYTORCH
    maker_packages = (
        "torch",
        *COMPANIONS,
        "triton",
        "pytorch-triton",
        # Projects ask for these, and the index has a build of each for every CUDA.
        "fbgemm-gpu",
        "torch-tensorrt",
        "torchao",
        "torchcodec",
        "torchrec",
        "xformers",
    )
    one_build_address = r"torch_(stable|nightly)"
    one_build_per_cuda_minor = True
    variant_in_local_version = True
    carries_its_libraries = True
    finds_wheels_from = (0, 0)
    builds_extensions = True
    hook_trigger = "torch._utils"

    def prefers_older_wheels(self, cuda: str) -> bool:
        return major(cuda) >= 13

    def build_variables(self, architectures: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
        # Without the second, an extension's build quietly leaves its GPU code out wherever it sees no GPU.
        return {"TORCH_CUDA_ARCH_LIST": ";".join(architectures), "FORCE_CUDA": "1"}

    def has_cxx11_abi(self, version: str, cuda: str) -> bool:
        return release(version) >= (2, 7) or (release(version) == (2, 6) and release(cuda) >= (12, 6))

    def published_version(self, build: Build, distribution: str, version: str) -> str:
        one_for_every_cuda = distribution == "torchaudio" and release(version) < (0, 10)
        return version if one_for_every_cuda else f"{version}+{build.variant}"


def companion_versions(torch_version: str) -> dict[str, str]:
    """Return the series of torchvision and torchaudio that go with this torch, if the table reaches it."""
    build = known_build("torch", torch_version, None)
    found = {}
    for name, version in build.companions if build else ():
        open_ended = release(version) >= release(_OPEN_ENDED[name])
        found[name] = f">={_OPEN_ENDED[name]}" if open_ended else "=={}.{}.*".format(*release(version))
    return found
