"""Failures that the user is told about in a sentence."""

from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import Text, msg


class Failure(Exception):
    """The work could not be done."""

    def __init__(self, text: Text) -> None:
        super().__init__(text)
        self.text = text


class BadInput(Failure):
    """The request itself is wrong: an option, a path, or consent that can't be asked for."""


class AmbiguousGpu(BadInput):
    """The name fits GPUs that need different builds."""

    def __init__(self, name: str, choices: tuple[str, ...]) -> None:
        text = msg("“{name}” could be any of these GPUs: {models}; which is it?", name=name, models=", ".join(choices))
        super().__init__(text)
        self.choices = choices


class IndexFailure(Failure):
    """The package index could not supply the packages; another might."""

    def __init__(self, text: Text, origin: Origin = "pypi") -> None:
        super().__init__(text)
        self.origin = origin


class Unsatisfiable(IndexFailure):
    """The sources answered, and have no fitting set of packages. `without_wheels` exist only as source code."""

    def __init__(self, text: Text, origin: Origin = "pypi", without_wheels: tuple[str, ...] = ()) -> None:
        super().__init__(text, origin)
        self.without_wheels = without_wheels


class Contradiction(Unsatisfiable):
    """The packages are there, and rule each other out. A mirror would say the same."""


class DownloadFailure(IndexFailure):
    """A file could not be fetched. `status` is the server's, if it answered with an error."""

    def __init__(self, text: Text, origin: Origin, status: int | None = None) -> None:
        super().__init__(text, origin)
        self.status = status


class CpuBuildFailure(Failure):
    """The requirements can be met only by a build of PyTorch that has no CUDA."""

    def __init__(self, text: Text, version: str) -> None:
        super().__init__(text)
        self.version = version


class Cancelled(Failure):
    def __init__(self) -> None:
        super().__init__(msg("Stopped. Nothing was changed."))
