"""MMCV's entry."""

from msgspec.structs import replace

from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.packages.entries import Package


class Entry(Package):
    distributions = r"mmcv(-full|-lite)?"
    import_name = "mmcv"

    def source_facts(self, facts: SourceFacts, version: str) -> SourceFacts:
        return replace(facts, minutes=min(facts.minutes, 90))  # most of its files are for other makers' devices
