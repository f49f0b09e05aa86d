"""Turns errors of the file system into sentences. On a file that the user has named, they are bad input."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator

from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.text import Text, msg


@contextlib.contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and error.filename is not None:
            names = {"path": os.fsdecode(error.filename), "cause": cause}
            text = msg("The disk that holds {path} is full ({cause}): make room there, and try again.", **names)
            raise Failure(text) from error
        if error.filename is None:
            raise Failure(msg("The system refused a file operation ({cause}).", cause=cause)) from error
        raise Failure(
            msg("{path} could not be used ({cause}).", path=os.fsdecode(error.filename), cause=cause)
        ) from error


def reading(path: str) -> contextlib.AbstractContextManager[None]:
    return _as_bad_input(lambda cause: not_read(path, cause))


def making(path: str) -> contextlib.AbstractContextManager[None]:
    return _as_bad_input(lambda cause: msg("{path} could not be made ({cause}).", path=path, cause=cause))


def not_read(path: str, cause: object) -> Text:
    return msg("{path} could not be read ({cause}).", path=path, cause=cause)


@contextlib.contextmanager
def _as_bad_input(sentence: Callable[[object], Text]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # the second for a NUL in the path
        raise BadInput(sentence(getattr(error, "strerror", None) or error)) from error
