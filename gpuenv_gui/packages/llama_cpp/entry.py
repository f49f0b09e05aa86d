"""llama-cpp-python's entry."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.packages.entries import Package

_WITH_CUDA = "-DGGML_CUDA=on"  # left alone, it builds for the CPU


class Entry(Package):
    distributions = r"llama-cpp-python"
    import_name = "llama_cpp"
    gigabytes_per_job = 2

    def source_facts(self, facts: SourceFacts, version: str) -> SourceFacts:
        options = ("--config-settings", f"cmake.args={_WITH_CUDA}")
        return replace(facts, compiles=True, needs_toolkit=True, minutes=90, pip_options=options)

    def build_variables(self, architectures: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
        # The user's own arguments come last, and so win.
        return {"CMAKE_ARGS": f"{_WITH_CUDA} {environ.get('CMAKE_ARGS', '')}".strip()}
