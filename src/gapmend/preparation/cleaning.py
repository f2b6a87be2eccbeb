"""Turn a record into what the methods should see, and remember how to turn it back."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gapmend.preparation.screening import Verdict, resolution, screen
from gapmend.preparation.steps import find_steps, step_offsets
from gapmend.record import Bools, Floats, Ints, Record

FEWEST_TO_MODEL = 4


@dataclass(frozen=True, eq=False)
class Cleaned:
    """`record` + `offsets` gives back the trusted readings."""

    record: Record  # no suspect readings, angles unwrapped, steps taken out
    offsets: Floats
    verdicts: NDArray[np.int8]
    stepped: Bools  # the level jumps between this reading and the one before
    resolutions: Floats

    @cached_property
    def modelled(self) -> Ints:
        """The channels that a method can learn from."""
        values, known = self.record.values, self.record.known
        varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
        numeric = np.array([channel.kind != "status" for channel in self.record.channels])
        return np.flatnonzero(varies & numeric & (known.sum(axis=0) >= FEWEST_TO_MODEL))


# Fitting and filling usually get the same record, and screening it once is enough.
_cleaned: WeakKeyDictionary[Record, Cleaned] = WeakKeyDictionary()


def ruled(record: Record, action: str) -> Bools:
    """The cells that the engineer's rulings of one kind cover."""
    cells = np.zeros(record.values.shape, dtype=bool)
    for ruling in record.rulings:
        if ruling.action == action:
            stop = ruling.start + 1 if action == "event" else ruling.stop
            cells[ruling.start : stop, ruling.channel] = True
    return cells


def _unwrapped(readings: Floats, turn: float, trusted: Bools) -> Floats:
    """Angles without their wrap, following only the trusted readings."""
    course = np.unwrap(readings[trusted], period=turn)
    nearest = course[np.maximum(np.cumsum(trusted) - 1, 0)]
    return np.asarray(readings + turn * np.round((nearest - readings) / turn))


def clean(record: Record) -> Cleaned:
    """Screen each channel, segment by segment, under the engineer's bounds and rulings."""
    if record in _cleaned:
        return _cleaned[record]
    limits = np.array([(channel.minimum, channel.maximum) for channel in record.channels]).T
    verdicts = np.zeros(record.values.shape, dtype=np.int8)
    confirmed, events = ruled(record, "confirm"), ruled(record, "event")
    outside = (record.values < limits[0]) | (record.values > limits[1])
    verdicts[outside & ~confirmed] = Verdict.OUT_OF_BOUNDS
    verdicts[ruled(record, "exclude") & record.known] = Verdict.EXCLUDED
    offsets, stepped = np.zeros_like(record.values), np.zeros_like(record.known)
    resolutions = np.zeros(len(record.channels))
    for column, channel in enumerate(record.channels):
        series = record.values[:, column]
        resolutions[column] = finest = resolution(series[record.known[:, column]])
        for segment in record.segments if channel.kind not in ("rain", "status") else ():
            cells = (segment, column)
            rows = np.flatnonzero(record.known[cells] & (verdicts[cells] == Verdict.SOUND))
            if not len(rows):
                continue
            raw = readings = series[segment][rows]
            if channel.kind == "angle":
                readings = np.unwrap(raw, period=channel.turn)
            found = screen(rows, readings) * ~confirmed[cells][rows]
            verdicts[cells][rows] = found
            trusted = found == Verdict.SOUND
            if channel.kind == "angle":
                readings = _unwrapped(raw, channel.turn, trusted)
            rows, turns, readings = rows[trusted], (raw - readings)[trusted], readings[trusted]
            declared = np.searchsorted(rows, np.flatnonzero(events[cells])) - 1
            steps = np.union1d(
                find_steps(rows, readings, finest),
                declared[(declared >= 0) & (declared < len(rows) - 1)],
            )
            if channel.kind == "cumulative":
                drops = -np.diff(readings) > np.maximum(0.5 * np.abs(readings[:-1]), 3 * finest)
                steps = np.union1d(steps, np.flatnonzero(drops))
            stepped[cells][rows[steps + 1]] = True
            if len(steps):
                offsets[cells] = step_offsets(rows, readings, steps, segment.stop - segment.start)
            offsets[cells][rows] += turns
    values = np.where(verdicts == Verdict.SOUND, record.values - offsets, np.nan)
    _cleaned[record] = cleaned = Cleaned(
        replace(record, values=values), offsets, verdicts, stepped, resolutions
    )
    return cleaned
