"""Answers the conditions of signatures. docs/signatures.md lists them."""

import re
from collections.abc import Iterable

from gpuenv_gui.knowledge.cuda import cudnn_supports, release_fit
from gpuenv_gui.knowledge.tables import within
from gpuenv_gui.logs.facts.gathered import Facts, value
from gpuenv_gui.logs.facts.packages import framework_of
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.model.versions import major, release
from gpuenv_gui.packages.entries import entry_of

VERSIONED = re.compile(r"([a-z][\w.]*?)([<>=]=?\d[\d.*]*)")
_FIRST_OF_THE_NEW = (7, 5)


class Conditions:
    """The named conditions that hold in one log, and the versions that others are compared with."""

    def __init__(self, facts: Facts, hits: list[Hit], gpu_fits: bool) -> None:
        self.flags = {name for name, holds in {**_from_facts(facts), "gpu-fits": gpu_fits}.items() if holds}
        self.flags |= {hit.signature.name for hit in hits}
        self.flags |= {"any-error" for hit in hits if hit.signature.is_an_error}
        self.add(hit for hit in hits if not hit.signature.when)
        self.flags |= {facts.os or "", facts.framework or "", *(f"has:{tool}" for tool in facts.tools)}
        self.flags.update(facts.conditions)
        self._versions = {
            **{name: value(claims) for name, claims in facts.packages.items() if not framework_of(name)},
            facts.framework or "": facts.version,
            "capability": _capability(facts),
            "toolkit": facts.installed_cuda,
            "cuda": facts.cuda_in_use,
            "driver": value(facts.drivers),
            "python": value(facts.pythons),
        }

    def add(self, held: Iterable[Hit]) -> None:
        self.flags |= {flag for hit in held for flag in (hit.signature.name, *hit.signature.tags)}

    def holds(self, condition: str) -> bool:
        if condition.startswith("!"):
            return not self.holds(condition[1:])
        return any(self._is_so(name) for name in condition.split("|"))

    def all_hold(self, conditions: Iterable[str]) -> bool:
        return all(map(self.holds, conditions))

    def _is_so(self, name: str) -> bool:
        if compared := VERSIONED.fullmatch(name):
            version = self._versions.get(compared[1])
            return version is not None and within(version.partition("+")[0], compared[2])
        return name in self.flags


def _capability(facts: Facts) -> str | None:
    """Return the GPUs' capability, or None for an old card beside a new one, since neither can stand for both."""
    are_new = {release(gpu.capability) >= _FIRST_OF_THE_NEW for gpu in facts.present_gpus if gpu.capability}
    return facts.capability if len(are_new) == 1 else None


def _has_files_of(toolkit: str, cuda: str) -> bool:
    """Return whether the toolkit has that CUDA's libraries. Before CUDA 11, each minor release renamed them."""
    return major(toolkit) == major(cuda) and (
        major(cuda) >= 11 or "." not in toolkit or release(toolkit) == release(cuda)
    )


def _variants_overwrite(facts: Facts, variants: list[str]) -> bool:
    """Return whether two packages of the framework overwrite each other."""
    entry = entry_of(facts.framework or "")
    if not entry.renamed_at:
        return entry.distributions != re.escape(entry.name)
    # People use one name for either package, so only pip's list counts. From the change of name the two are alike.
    listed = {name for name in variants if facts.packages[name][0].shown}
    return any(
        listed >= {entry.gpu_distribution, former} and release(facts.version or "") < release(renamed)
        for former, renamed in entry.renamed_at.items()
    )


def _from_facts(facts: Facts) -> dict[str, bool]:
    supported, cuda, toolkit = facts.driver_cuda, facts.cuda_in_use, value(facts.toolkits)
    wanted = [version for version in (cuda, toolkit) if version]
    behind = bool(supported) and any(release(supported or "") < release(version) for version in wanted)
    missing = [library.cudas for library in facts.libraries if library.missing and library.cudas]
    module, library = value([claim for claim in facts.drivers if claim.shown]), value(facts.driver_libraries)
    believed = cuda or facts.installed_cuda
    capability, cudnn = _capability(facts), value(facts.cudnns)
    installed = [claim.value for claim in (*facts.toolkits, *facts.cudas_said)]
    variants = [name for name in facts.packages if framework_of(name) == facts.framework and name[-1] != "?"]
    return {
        "nvidia-gpu": bool(facts.gpus or facts.capabilities),
        "other-gpu": bool(facts.other_gpus or facts.os == "macos") and not (facts.gpus or facts.drivers),
        "gpu-before-pascal": any(gpu.is_before_pascal for gpu in facts.present_gpus),
        "gpu-after-cuda": bool(believed and capability and release_fit(believed, capability) == "ptx-only"),
        "gpu-before-cudnn": bool(cudnn and capability and not cudnn_supports(cudnn, capability)),
        "toolkit-lacks-libraries": bool(cuda and installed)
        and not any(_has_files_of(version, cuda or "") for version in installed),
        "two-cuda-numbers": bool(facts.driver_cudas)
        and any(release(version) != release(supported or "") for version in installed),
        "driver-works": any(claim.shown for claim in facts.driver_cudas),
        "driver-behind": behind,
        "driver-fits": bool(supported and cuda and not behind),
        "toolkit-differs": bool(toolkit and cuda and major(toolkit) != major(cuda)),
        "driver-parts-differ": bool(module and library and release(module) != release(library)),
        "missing-other-cuda": any(believed and major(believed) not in map(major, cudas) for cudas in missing),
        "two-variants": len(variants) > 1 and _variants_overwrite(facts, variants),
        "two-environments": len({prefix.value.lower().replace("\\", "/") for prefix in facts.prefixes}) > 1,
    }
