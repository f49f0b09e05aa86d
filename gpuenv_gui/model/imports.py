"""What came of importing a package, and the refusal of a plan that would break some."""

from collections.abc import Iterable
from typing import Literal

from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text

# "partly": it imports, but its GPU code or a library that this opens later does not load.
# "untried": it has nothing to import, or its import wants the network or to write into the environment.
ImportStatus = Literal["loaded", "untried", "partly", "failed"]


class Imported(Record, frozen=True):
    name: str  # the distribution's
    status: ImportStatus
    cause: Text | None = None  # a clause, for any status but "loaded"
    modules: dict[str, ImportStatus] = {}  # noqa: RUF012 - each that was tried
    has_gpu_part: bool = False  # so that more than its import was tried

    @property
    def is_broken(self) -> bool:
        return self.status in ("partly", "failed")

    def is_worse_than(self, before: "Imported") -> bool:
        """Return whether something that loaded before, the package or one of its modules, no longer does."""
        pairs = [(before.modules[name], status) for name, status in self.modules.items() if name in before.modules]
        worse = [("loaded", "failed"), ("partly", "failed"), *([("loaded", "partly")] if before.has_gpu_part else [])]
        return any(pair in worse for pair in (*pairs, (before.status, self.status)))


class PlanRejected(Failure):
    """The repair would break `packages`, or leave them unfit, so nothing was changed. Another plan might do.

    `tried` are the plan's wheels, as NAME==VERSION.
    """

    def __init__(self, text: Text, packages: Iterable[str], tried: Iterable[str] = ()) -> None:
        super().__init__(text)
        self.packages = tuple(packages)
        self.tried = tuple(tried)
