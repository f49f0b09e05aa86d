"""The rules that are one package's own. Its optional `rules.py` defines the subclass `Rules`."""

from collections.abc import Iterable
from functools import lru_cache

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import GpuPackage, Library
from gpuenv_gui.model.text import Text
from gpuenv_gui.packages.entries import entry_of


class PackageRules:
    """The `check` methods have their places in FRAMEWORK_RULES. The shared rules ask the others."""

    def check_parts(self, subject: Subject) -> Iterable[Finding]:
        """Judge whether the distributions that it consists of fit each other."""
        return ()

    def check_libraries(self, subject: Subject) -> Iterable[Finding]:
        """Judge the CUDA libraries that it will load."""
        return ()

    def check_companions(self, subject: Subject) -> Iterable[Finding]:
        """Judge the packages that are compiled against it."""
        return ()

    def unfit_companions(self, subject: Subject) -> Iterable[str]:
        """Return those that `check_companions` finds fault with, of which the general rules then say no more."""
        return ()

    def check_add_on(self, subject: Subject, package: GpuPackage) -> Iterable[Finding]:
        """Judge what an add-on's binaries don't tell, usually from the `facts` that its probe has noted."""
        return ()

    def reviewed(self, subject: Subject, package: GpuPackage, finding: Finding) -> Finding:
        """Return a finding of the general rules about an add-on, with what its entry knows better."""
        return finding

    def refusal_of(self, subject: Subject, library: Library) -> Text | None:
        """Return a finding's title if the package refuses to start with this library."""
        return None

    def finding_for_missing(self, subject: Subject, missing: list[Library]) -> Finding | None:
        """Return a finding that takes the place of the usual ones for these missing libraries."""
        return None

    def way_on_windows(self, machine: Machine) -> tuple[Text, list[Action]] | None:
        """Return advice and steps that give a GPU build on native Windows, where the installed release has none."""
        return None


@lru_cache
def rules_of(name: str) -> PackageRules:
    module = entry_of(name).module("rules")
    rules: PackageRules = module.Rules() if module else PackageRules()
    return rules
