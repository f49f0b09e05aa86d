"""What a prebuilt wheel of an add-on has to fit, and what a search for one finds."""

from gpuenv_gui.model.download import Target
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text
from gpuenv_gui.model.third_party import ThirdPartyOffer


class WheelNeeds(Record, frozen=True):
    machine: Machine
    target: Target
    framework: str | None = None  # the version of the one that extensions are compiled against, if it is there
    cuda: str | None = None  # that framework's, or else the one whose libraries the environment has
    cxx11_abi: bool | None = None  # None if the framework is its maker's own build


class Prebuilt(Record, frozen=True):
    wheel: Wheel
    publisher: str
    cuda: str  # what it was built for, which may be a major release alone
    is_third_party: bool = False

    @property
    def requirement(self) -> str:
        wheel = self.wheel
        return f"{wheel.name} @ {wheel.url}" + (f"#sha256={wheel.sha256}" if wheel.sha256 else "")


class PrebuiltSearch(Record, frozen=True):
    found: Prebuilt | None = None  # the makers', or that of a third party whom the user trusts
    offers: tuple[ThirdPartyOffer, ...] = ()  # only if none was found
    notes: tuple[Text, ...] = ()  # on publishers that could not be asked
