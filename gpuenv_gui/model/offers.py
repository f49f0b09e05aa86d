"""Ways round what a repair must not touch."""

from collections.abc import Iterable

from gpuenv_gui.model.actions import Subcommand
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES


class NewEnvironment(Record, frozen=True):
    """A set-up that would get round what can't be repaired. It carries the old environment's packages over."""

    framework: str  # or another GPU package's distribution
    version: str | None = None  # None for the newest that fits
    options: tuple[str, ...] = ()  # those that describe the machine
    on_windows: bool = False
    carry_from: str | None = None

    @property
    def wanted(self) -> str:
        return f"{self.framework}=={self.version}" if self.version else self.framework

    @property
    def title(self) -> str:
        return " ".join(filter(None, (FRAMEWORK_TITLES.get(self.framework, self.framework), self.version)))

    @property
    def action(self) -> Subcommand:
        carry = ("--carry-from", self.carry_from) if self.carry_from else ()
        options = (f"{self.framework}-env", *carry, *self.options)
        return Subcommand("setup", self.wanted, options, on_windows=self.on_windows)

    @property
    def command(self) -> str:
        return str(self.action)


class RepairBlocked(Failure):
    """Something that is not ours to change. `commands` are for the user to run, before repairing again."""

    def __init__(self, text: Text, commands: Iterable[str] = (), instead: Iterable[NewEnvironment] = ()) -> None:
        super().__init__(text)
        self.commands = tuple(commands)
        self.instead = tuple(instead)
