"""Which build of a framework a text shows: with CUDA or without, and for which release."""

import re

from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import Claim, first, shown
from gpuenv_gui.logs.libraries import Mention
from gpuenv_gui.model.versions import parts

_CUDA_OF = {
    "torch": (
        r"CUDA used to build PyTorch:? <RELEASE>",
        r"torch\.version\.cuda\)?[\s:='\"]{0,4}<RELEASE>",
        r"compile PyTorch \(<RELEASE>",
        r"torch was compiled with <RELEASE>",
        r"PyTorch has CUDA Version[\s=]{0,2}<RELEASE>",
        r"py3\.\d{1,2}_cuda<RELEASE>",
        r"pytorch-cuda[\s=]{1,2}<RELEASE>",
    ),
    "paddle": (r"Runtime API Version:? <RELEASE>",),
    "tensorflow": (r"'?cuda_version'?[,:] '?<RELEASE>", r"; Runtime:? <RELEASE>"),
    "jax": (r"; Runtime:? <RELEASE>", r"jax[-_]cuda(1\d)[-_]p", r"jax\[cuda(1\d)"),
    "cupy": (r"cupy[-_]cuda(1\d)x",),
}
_WITHOUT_CUDA = {
    "torch": (
        r"CUDA used to build PyTorch:? None",
        r"torch\.version\.cuda\)?[\s:=]{0,3}None",
        r"py3\.\d{1,2}_cpu|cpuonly",
    ),
    "tensorflow": (r"is_built_with_cuda\(\)\)?[\s:=>-]{0,4}False", r"tensorflow(?:-base)? [\d.]+ (?:mkl|eigen|cpu)_py"),
    "paddle": (r"is_compiled_with_cuda\(\)\)?[\s:=>-]{0,4}False",),
}
_CPU_PACKAGES = ("tensorflow-cpu", "onnxruntime", "paddlepaddle")


def build_cuda(excerpt: Excerpt, framework: str, versions: list[Claim], libraries: list[Mention]) -> Claim | None:
    """It may be a major release alone."""
    tagged = [claim._replace(value=cuda) for claim in versions[:2] if (cuda := cuda_of_version(claim.value))]
    loaded = cuda_of_libraries(framework, libraries)
    stated = [*shown(excerpt, *_CUDA_OF.get(framework, ())), *tagged]
    return first(stated) or loaded


def cuda_of_version(version: str) -> str | None:
    """+cu118 is 11.8, +cu92 is 9.2, +cuda12 is 12, and Paddle 2's .post117 is 11.7."""
    found = re.search(r"(?:\+cu(?:da)?|^2\.[\d.]+post(?=1\d\d))(\d{2,3})", version)
    if not found:
        return None
    return found[1] if len(found[1]) == 2 and found[1][0] == "1" else f"{found[1][:-1]}.{found[1][-1]}"


def cuda_of_libraries(framework: str, libraries: list[Mention]) -> Claim | None:
    """TensorFlow logs each library that it asks for. Other missing ones may be an extension's, or cuDNN's."""
    own = [
        Claim(library.cuda, library.span, True)
        for library in libraries
        if library.cuda and (not library.missing or (framework == "tensorflow" and library.asked_by_tensorflow))
    ]
    return max(own, key=lambda claim: len(parts(claim.value)), default=None)


def without_cuda(excerpt: Excerpt, framework: str, own: dict[str, list[Claim]]) -> Claim | None:
    """`own` holds the framework's distributions."""
    has_gpu_variant = any(name.endswith("-gpu") for name in own)
    for name, claims in own.items():
        if claims[0].value.endswith("+cpu") or (name in _CPU_PACKAGES and not has_gpu_variant):
            return claims[0]
    return first(shown(excerpt, *_WITHOUT_CUDA.get(framework, ())))
