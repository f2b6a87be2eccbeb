"""The recent rows of a stream, and which of their cells still await a final estimate."""

import numpy as np

from gapmend.engine.model import Model
from gapmend.engine.policy import Policy
from gapmend.live.stream.history import History
from gapmend.live.stream.timeline import Timeline
from gapmend.record.channel import Channel, Span
from gapmend.record.record import Record
from gapmend.screening.channel_kinds import kinds_shown
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel
from gapmend.support.errors import InputError

LEAST_MARGIN = 256  # rows before a gap, so that screening knows what is usual
FIRST_LOOK = 16  # rows, at the channels' kinds
MOST_CELLS = 50_000_000

UNTOLD, PENDING, SETTLED = np.int8(0), np.int8(1), np.int8(2)  # what was said of an unknown cell


class Window:
    def __init__(
        self, channels: tuple[Channel, ...], step: float, policy: Policy, lag: int, history: int
    ) -> None:
        self.channels, self.step, self.policy = channels, step, policy
        spans = [channel.max_gap or policy.max_gap or Span(0) for channel in channels]
        limits = [span.steps(step) for span in spans]
        size = max(history, max(limits) + 2 * lag + LEAST_MARGIN)
        if size * len(channels) > MOST_CELLS:
            raise InputError(
                f"The stream would hold {size:,} rows of {len(channels):,} channels. Shorten "
                f"history, max_gap or lag, to {MOST_CELLS:,} cells in all."
            )
        self._declared, self._rows_seen, self._next_look = channels, 0, FIRST_LOOK
        self.timeline = Timeline(step, dated=False, zone=None)
        self.limits: Ints = np.array(limits)  # each channel's longest gap
        self.fillable: Bools = np.array([channel.fillable for channel in channels])
        self.readings = History(size, len(channels))
        self.told = History(size, len(channels), UNTOLD)
        self.last = np.full(len(channels), np.nan)  # each channel's latest reading
        self.last_rows: Ints = np.zeros(len(channels), dtype=np.int64)  # and its row

    @property
    def stop(self) -> int:
        return self.readings.stop

    @property
    def newest(self) -> int:
        return self.readings.stop - 1

    @property
    def depths(self) -> Ints:
        """The rows since each channel's last reading."""
        return self.newest - self.last_rows

    @property
    def silent(self) -> Bools:
        return self.depths > self.limits

    @property
    def wanted(self) -> Bools:
        """The cells of the newest row that may have an estimate."""
        return _wanted(self.newest, self.last_rows, self.limits, self.fillable, self.last)

    def begin(self, row: int) -> None:
        """Start afresh. The next row is `row`."""
        self.last_rows[np.isnan(self.last) & (len(self.readings) == 0)] = row - 1
        self.readings.restart(row)
        self.told.restart(row)

    def advance(self) -> None:
        self.readings.append()
        self.told.append()

    def learns_kinds(self) -> bool:
        """Now and then, see what the readings show of each channel. True if that has changed."""
        self._rows_seen += 1
        if max(self._rows_seen, len(self.readings)) < self._next_look:
            return False
        self._rows_seen = max(self._rows_seen, len(self.readings))
        self._next_look = self._rows_seen + min(self._rows_seen // 2, self.readings.size // 2)
        record, before = self.record(self.readings.start), self.channels
        self.channels = kinds_shown(self._declared, record.values, record.elapsed)
        self.fillable = np.array([channel.fillable for channel in self.channels])
        return self.channels != before

    def put(self, row: int, readings: Floats) -> Floats:
        """Keep the readings for cells that have none yet, and give those."""
        return _put(row, readings, self.readings[row], self.told[row], self.last, self.last_rows)

    def margin(self, model: Model) -> int:
        """The rows that a fill should have before a gap."""
        return min(max(model.blend.context, LEAST_MARGIN), self.readings.size)

    def record(self, start: int) -> Record:
        """A copy of the rows from `start` on, or from the oldest."""
        values = self.readings.since(start).copy()
        elapsed = np.arange(len(values), dtype=np.float64) * self.step
        origin = self.timeline.wall_seconds(self.stop - len(values))
        return Record(values, elapsed, np.array([0, len(values)]), self.channels, self.step, origin)

    def recent(self, column: int) -> Floats:
        """A channel's readings in the rows that lead up to its last."""
        series = self.readings.since(self.last_rows[column] - 4 * LEAST_MARGIN)[:, column]
        return np.asarray(series[~np.isnan(series)])


@kernel
def _wanted(newest: int, last_rows: Ints, limits: Ints, fillable: Bools, last: Floats) -> Bools:
    return (last_rows < newest) & (newest - last_rows <= limits) & fillable & ~np.isnan(last)


@kernel
def _put(
    row: int, readings: Floats, cells: Floats, told: np.ndarray, last: Floats, last_rows: Ints
) -> Floats:
    fresh = np.full(len(readings), np.nan)
    for i in range(len(readings)):
        if np.isnan(cells[i]) and not np.isnan(readings[i]):
            fresh[i] = cells[i] = readings[i]
            told[i] = UNTOLD
            if row > last_rows[i] or np.isnan(last[i]):
                last[i], last_rows[i] = readings[i], row
    return fresh
