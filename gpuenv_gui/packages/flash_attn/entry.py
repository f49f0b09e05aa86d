"""FlashAttention's entry."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.entries import Package


class Entry(Package):
    import_name = "flash_attn"
    gigabytes_per_job = 9  # as its own setup.py reckons

    def source_facts(self, facts: SourceFacts, version: str) -> SourceFacts:
        return replace(facts, minutes=300)

    def build_variables(self, architectures: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
        # It reads no other list, and knows one target of each family.
        return {"FLASH_ATTN_CUDA_ARCHS": ";".join(dict.fromkeys(f"{major(target)}0" for target in architectures))}

    def oldest_gpu(self, version: str) -> str | None:
        return "8.0" if major(version) >= 2 else "7.5"
