"""A file that the user has named and that the system refuses is bad input."""

import contextlib
from collections.abc import Callable, Iterator

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import Text, msg


def reading(path: str) -> contextlib.AbstractContextManager[None]:
    return _refusing(lambda cause: not_read(path, cause))


def making(path: str) -> contextlib.AbstractContextManager[None]:
    return _refusing(lambda cause: msg("{path} could not be made ({cause}).", path=path, cause=cause))


def not_read(path: str, cause: object) -> Text:
    return msg("{path} could not be read ({cause}).", path=path, cause=cause)


@contextlib.contextmanager
def _refusing(sentence: Callable[[object], Text]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # the second for a NUL in the path
        raise BadInput(sentence(getattr(error, "strerror", None) or error)) from error
