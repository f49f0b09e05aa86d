"""Measures how fast a download is going now, and whether it is slow enough to offer a mirror."""

from collections import deque

_SECONDS_AVERAGED = 15
_SLOW_BYTES_PER_SECOND = 1_000_000
_LONG_SECONDS = 300


class SpeedMeter:
    def __init__(self, now: float) -> None:
        self._samples = deque([(now, 0)])
        self._online_since = now

    def record(self, now: float, fetched: int, *, online: bool) -> None:
        self._samples.append((now, fetched))
        while now - self._samples[1][0] >= _SECONDS_AVERAGED:
            self._samples.popleft()
        if not online:
            self._online_since = now

    @property
    def speed(self) -> float:
        (start, before), (now, fetched) = self._samples[0], self._samples[-1]
        return (fetched - before) / max(now - start, 0.1)

    def is_slow(self, bytes_left: int | None) -> bool:
        if self._samples[-1][0] - self._online_since < _SECONDS_AVERAGED or self.speed >= _SLOW_BYTES_PER_SECOND:
            return False
        return bytes_left is None or bytes_left > self.speed * _LONG_SECONDS
