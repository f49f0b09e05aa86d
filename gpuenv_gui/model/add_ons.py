"""How a set-up gets the packages of which the index has no wheel: prebuilt from a publisher, or built from source."""

from gpuenv_gui.model.plan import Step, Wheel
from gpuenv_gui.model.prebuilt import Prebuilt
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text
from gpuenv_gui.model.third_party import ThirdPartyOffer
from gpuenv_gui.model.toolkit import ToolkitPlan


class SourceFacts(Record, frozen=True):
    """What a source archive shows without any of its code being run."""

    requires: tuple[str, ...] = ()  # as far as its metadata tells
    build_requires: tuple[str, ...] = ()
    needs_framework: bool = False  # its build imports the framework that extensions are compiled against
    is_isolated: bool = True  # it declares all that its build needs, and nothing must be the environment's own
    compiles: bool = False  # C or C++, at least
    needs_toolkit: bool = False
    minutes: int = 0  # for one job at a time, roughly
    switches: tuple[str, ...] = ()  # variables that keep its build from fetching a wheel by itself
    pip_options: tuple[str, ...] = ()  # without which a build by hand would not be for the GPU


class AddOn(Record, frozen=True):
    name: str
    extras: tuple[str, ...] = ()
    prebuilt: Prebuilt | None = None
    archive: Wheel | None = None  # to build
    folder: str | None = None  # to install in editable mode; with none of these three, it is left out
    facts: SourceFacts = SourceFacts()
    obstacle: Text | None = None  # why its build is not expected to work, or why it is left out


class AddOnPlan(Record, frozen=True):
    add_ons: tuple[AddOn, ...] = ()
    toolkit: ToolkitPlan | None = None  # that the builds use
    steps: tuple[Step, ...] = ()
    warnings: tuple[Text, ...] = ()
    notes: tuple[Text, ...] = ()
    offers: tuple[ThirdPartyOffer, ...] = ()
    licence: str | None = None  # the toolkit's

    @property
    def wheels(self) -> list[Wheel]:
        return [add_on.prebuilt.wheel for add_on in self.add_ons if add_on.prebuilt]

    @property
    def archives(self) -> list[Wheel]:
        return [add_on.archive for add_on in self.add_ons if add_on.archive]
