"""DeepSpeed's entry."""

from msgspec.structs import replace

from gpuenv_gui.knowledge.tables import within
from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.packages.entries import Package


class Entry(Package):
    import_name = "deepspeed"

    def source_facts(self, facts: SourceFacts, version: str) -> SourceFacts:
        # It compiles its operations when they are first used. Some releases run nvcc as they are imported.
        runs_nvcc = within(version, ">=0.14.1 <0.20")
        return replace(facts, is_isolated=True, compiles=False, needs_toolkit=runs_nvcc, minutes=0)
