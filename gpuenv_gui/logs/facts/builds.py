"""Which build of a framework a text shows: with CUDA or without, and for which release."""

import re

from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import Claim, first, shown
from gpuenv_gui.logs.libraries import Mention
from gpuenv_gui.model.versions import parts
from gpuenv_gui.packages.entries import entry_of


def build_cuda(excerpt: Excerpt, framework: str, versions: list[Claim], libraries: list[Mention]) -> Claim | None:
    """Return the CUDA that the framework was built for, which may be a major release alone."""
    tagged = [claim._replace(value=cuda) for claim in versions[:2] if (cuda := cuda_of_version(claim.value))]
    loaded = cuda_of_libraries(framework, libraries)
    stated = [*shown(excerpt, *entry_of(framework).logs.cuda), *tagged]
    return first(stated) or loaded


def cuda_of_version(version: str) -> str | None:
    """Return the CUDA in a version: +cu118 is 11.8, +cu92 is 9.2, +cuda12 is 12, and 2.4.2.post117 is 11.7."""
    found = re.search(r"(?:\+cu(?:da)?|^2\.[\d.]+post(?=1\d\d))(\d{2,3})", version)
    if not found:
        return None
    return found[1] if len(found[1]) == 2 and found[1][0] == "1" else f"{found[1][:-1]}.{found[1][-1]}"


def cuda_of_libraries(framework: str, libraries: list[Mention]) -> Claim | None:
    """Return the CUDA of the libraries that a text names.

    A missing one may be an extension's or cuDNN's, so it counts only if the framework itself logs that it asked for it.
    """
    lists_its_libraries = entry_of(framework).logs.lists_its_libraries
    own = [
        Claim(library.cuda, library.span, True)
        for library in libraries
        if library.cuda and (not library.missing or (lists_its_libraries and library.asked_by_tensorflow))
    ]
    return max(own, key=lambda claim: len(parts(claim.value)), default=None)


def without_cuda(excerpt: Excerpt, framework: str, own: dict[str, list[Claim]]) -> Claim | None:
    """Return what shows that the build has no CUDA. `own` holds the framework's distributions."""
    entry = entry_of(framework)
    has_gpu_variant = any(name.endswith("-gpu") for name in own)
    for name, claims in own.items():
        if claims[0].value.endswith("+cpu") or (name == entry.cpu_distribution and not has_gpu_variant):
            return claims[0]
    return first(shown(excerpt, *entry.logs.without_cuda))
