"""Stamps without an offset, in the hour that the clocks repeat each autumn."""

from collections.abc import Mapping
from datetime import datetime, tzinfo

from gapmend.io.formats.live_schema import EPOCH, MICROSECOND
from gapmend.record.clock import DAY, MINUTE

PROMPT = 5 * MINUTE  # a message that comes this near its time is no backlog

Readings = Mapping[int, float]  # by column


def tick_of(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND * 1000


class LocalTimes:
    """Tells the hour's two passes apart by the present time, or else by the order of arrival."""

    def __init__(self, zone: tzinfo, step: int) -> None:
        self._zone, self._step = zone, step
        self._last: dict[int, tuple[int, float, bool]] = {}  # tick, value, if in the second pass
        self._repeated: dict[tuple[int, int], float] = {}  # by tick and column

    def tick(self, stamp: datetime, readings: Readings, now: int) -> int:
        first, second = self._passes(stamp)
        tick = self._chosen(first, second, readings, now) if first < second else first
        self._keep(tick, first, second, readings)
        return tick

    def recall(self, tick: int, readings: Readings) -> None:
        """Take note of stored readings, oldest first."""
        stamp = (EPOCH + tick // 1000 * MICROSECOND).astimezone(self._zone)
        self._keep(tick, *self._passes(stamp), readings)

    def _passes(self, stamp: datetime) -> tuple[int, int]:
        first, second = (tick_of(stamp.replace(tzinfo=self._zone, fold=k)) for k in (0, 1))
        return first, second

    def _keep(self, tick: int, first: int, second: int, readings: Readings) -> None:
        if first >= second and self._repeated and tick > next(iter(self._repeated))[0] + 30 * DAY:
            self._repeated.clear()
        for column, value in readings.items():
            self._last[column] = tick, value, tick > first
            if first < second:
                self._repeated.setdefault((tick, column), value)

    def _chosen(self, first: int, second: int, readings: Readings, now: int) -> int:
        if second > now - PROMPT:
            return first if second > now + PROMPT else second
        for taken, other in ((first, second), (second, first)):
            if any(self._repeated.get((taken, k), value) != value for k, value in readings.items()):
                return other
        known = [self._last[k] for k in readings if k in self._last]
        if not known:
            return first
        last, _, in_second_pass = max(known)
        if not in_second_pass and all((first, k) in self._repeated for k in readings):
            at_rest = all(self._last[k][1] == value for k, value in readings.items())
            if last == first or not at_rest:  # the same message again
                return first
        return min((first, second), key=lambda tick: abs(tick - last - self._step))
