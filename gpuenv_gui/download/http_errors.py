"""Says what went wrong with a request, and tries it again where that is worth while."""

import contextlib
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime
from typing import TypeVar

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.model.text import Text, msg, nmsg, verbatim

T = TypeVar("T")
_RETRIES = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30
_LONGEST_ASKED_PAUSE = 120


class RequestFailed(Exception):
    """`cause` is a clause. `transient` means that the same request may work in a while."""

    def __init__(self, cause: Text, *, transient: bool, status: int | None = None, pause: float = 0) -> None:
        super().__init__(cause)
        self.cause, self.transient, self.status, self.pause = cause, transient, status, pause


def retry(
    attempt: Callable[[], T],
    sources: Sources,
    cancel: Cancel,
    reached: Callable[[], int] = lambda: 0,
    on_pause: Callable[[RequestFailed, float, int], None] = lambda *_: None,
) -> T:
    """Try again after a transient error. An attempt that has `reached` further than any before is not counted."""
    failures, furthest = 0, reached()
    while True:
        try:
            return attempt()
        except RequestFailed as failed:
            cancel.check()
            failures = 0 if reached() > furthest else failures + 1
            furthest = max(furthest, reached())
            if not failed.transient or failures > (_RETRIES if sources.retries is None else sources.retries):
                raise
            pause = max(failed.pause, min(_FIRST_PAUSE * 2 ** min(failures - 1, 10), _LONGEST_PAUSE))
            on_pause(failed, pause, failures)
            cancel.wait(pause)
            cancel.check()


def meaning_of(status: int) -> Text:
    meanings = {
        401: msg("HTTP 401: the server wants a user name and password, or other ones"),
        403: msg("HTTP 403: the server, or a proxy on the way, refuses access"),
        404: msg("HTTP 404: the server does not have it, as happens when a mirror is behind"),
        407: msg("HTTP 407: the proxy wants a user name and password, or other ones"),
        429: msg("HTTP 429: the server has had too many requests from this network"),
        503: msg("HTTP 503: the server is overloaded or being serviced"),
    }
    if status not in meanings and status >= 500:
        return msg("HTTP {status}: the server, or a proxy on the way, has a fault of its own", status=status)
    return meanings.get(status, verbatim(f"HTTP {status}"))


def status_error(status: int, headers: Mapping[str, str]) -> RequestFailed:
    transient = status in (408, 429) or status >= 500
    pause = _asked_pause(headers) if transient else 0
    if pause > _LONGEST_ASKED_PAUSE:
        cause = nmsg(
            "{cause}, and asks to be left alone for {count} minute",
            "{cause}, and asks to be left alone for {count} minutes",
            round(pause / 60),
            cause=meaning_of(status),
        )
        return RequestFailed(cause, transient=False, status=status)
    return RequestFailed(meaning_of(status), transient=transient, status=status, pause=pause)


def _asked_pause(headers: Mapping[str, str]) -> float:
    """Return the seconds that Retry-After asks for. It may hold a date, which is by the server's clock."""
    asked = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,9}", asked):
        return int(asked)
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        now = parsedate_to_datetime(headers["Date"]) if "Date" in headers else datetime.now(timezone.utc)
        return max((parsedate_to_datetime(asked) - now).total_seconds(), 0)
    return 0
