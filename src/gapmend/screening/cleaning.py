"""Turn a record into what the methods should see, and remember how to turn it back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gapmend.record.codes import Code, Finding, Reason
from gapmend.record.gaps import Gaps
from gapmend.record.record import LARGEST_READING, Record
from gapmend.screening.changes import jumps_after, resolution
from gapmend.screening.flatlines import dropouts, held, seized
from gapmend.screening.level_shifts import find_resets, find_steps, step_offsets
from gapmend.screening.outliers import FEWEST_READINGS, screen, wild_rain
from gapmend.support.arrays import Bools, Floats, Ints, transposed

FEWEST_TO_MODEL = 4
EVENT_ROWS = 3
JUMPED = (
    "The level jumps. The jump stays in the data, and the estimates allow for it. If you know "
    "its cause, declare it as an event in the site file."
)

Cells = tuple[slice, int]


@dataclass(frozen=True, eq=False)
class Cleaned:
    """`record` + `offsets` gives back the trusted readings."""

    record: Record  # no suspect readings, angles unwrapped, steps taken out
    offsets: Floats
    verdicts: NDArray[np.int8]  # the `Reason` why each reading is suspect
    stepped: Bools  # the level jumps between this reading and the one before
    jumps: tuple[Finding, ...]  # those that are no declared event or reset
    resolutions: Floats

    @cached_property
    def modelled(self) -> Ints:
        """The channels that a method can learn from."""
        varies, known = np.less(*self.record.extremes), self.record.known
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


class _Series:
    """A record's readings, channel by channel."""

    def __init__(self, record: Record) -> None:
        self.record, self.values = record, record.series
        self._trusted: Bools | None = None
        self._found: list[tuple[Cells, Ints, Floats]] = []

    def among(self, trusted: Bools) -> list[tuple[Cells, Ints, Floats]]:
        """For each screened channel and segment: its cells, and its trusted rows and readings."""
        if self._trusted is None or not np.array_equal(trusted, self._trusted):
            self._trusted, self._found = trusted, list(self._among(transposed(trusted)))
        return self._found

    def _among(self, trusted: Bools) -> Iterator[tuple[Cells, Ints, Floats]]:
        for column, channel in enumerate(self.record.channels):
            for segment in self.record.segments if channel.kind not in ("rain", "status") else ():
                rows = np.flatnonzero(trusted[column, segment])
                readings = self.values[column, segment].take(rows)
                if channel.kind == "angle":
                    readings = np.unwrap(readings, period=channel.turn)
                if len(rows):
                    yield (segment, column), rows, readings


def _felt_elsewhere(series: _Series, trusted: Bools, resolutions: Floats) -> Bools:
    """The rows around which the trusted readings of enough channels jump too: a real event."""
    jumping = np.zeros_like(trusted)
    for cells, rows, readings in series.among(trusted):
        if len(rows) >= FEWEST_READINGS:
            at = rows[1:][jumps_after(rows, readings, resolutions[cells[1]]) & (np.diff(rows) < 3)]
            near = at[:, None] + np.arange(-EVENT_ROWS, EVENT_ROWS + 1)
            jumping[cells][np.clip(near, 0, rows[-1])] = True
    felt = jumping.sum(axis=1, keepdims=True) - jumping >= max(trusted.shape[1] / 4, 1)
    if not (own := series.record.own).all():  # calm covariates do not outvote the logger's own
        felt |= jumping[:, own].sum(axis=1, keepdims=True) - jumping >= max(own.sum() / 4, 1)
    return np.asarray(felt)


def _implausible(series: _Series) -> NDArray[np.int8]:
    """A `Reason` for each cell that is wrong whatever the readings around it."""
    record = series.record
    verdicts = np.zeros(record.values.shape, dtype=np.int8)
    for column, (channel, values) in enumerate(zip(record.channels, series.values, strict=True)):
        own, sizes = verdicts[:, column], np.abs(values)
        own[(values < channel.minimum) | (values > channel.maximum)] = Reason.OUT_OF_BOUNDS
        own[sizes >= LARGEST_READING] = Reason.WILD
        if channel.kind == "angle":  # unwrapping would turn an error code into an ordinary angle
            beyond = sizes > 2 * channel.turn
            own[beyond & (beyond.sum() < 0.5 * record.known[:, column].sum())] = Reason.WILD
        elif channel.kind == "rain":
            own[wild_rain(values)] = Reason.WILD
    return verdicts


def _judged(series: _Series, resolutions: Floats) -> NDArray[np.int8]:
    """A `Reason` for every cell, under the engineer's bounds and rulings."""
    record, verdicts = series.record, _implausible(series)
    excluded = ruled(record, "exclude") & record.known
    for cells, rows, readings in series.among(record.known & (verdicts == 0) & ~excluded):
        if len(rows) >= FEWEST_READINGS and (finest := resolutions[cells[1]]):
            as_read = series.values[cells[::-1]].take(rows)
            if (dropped := dropouts(as_read, finest, record.channels[cells[1]])).any():
                verdicts[cells][rows[dropped]] = Reason.WILD
                rows, readings = rows[~dropped], readings[~dropped]
            if (found := screen(rows, readings, finest)).any():
                verdicts[cells][rows] = found
    spikes = verdicts == Reason.SPIKE
    if spikes.any():
        trusted = record.known & (verdicts == 0) & ~excluded
        verdicts[spikes & _felt_elsewhere(series, trusted, resolutions)] = Reason.NONE
    trusted = record.known & (verdicts == 0) & ~excluded
    sound, outages = _only(record, trusted), Gaps.of(~record.known, record.bounds)
    for cells, rows, readings in series.among(trusted):
        still = seized(rows, readings, sound[cells[0]])
        if len(outages) and (finest := resolutions[cells[1]]):
            still |= held(rows + cells[0].start, readings, finest, outages)
        verdicts[cells][rows[still]] = Reason.STUCK
    verdicts[ruled(record, "confirm")] = Reason.NONE
    verdicts[excluded] = Reason.EXCLUDED
    return verdicts


def _only(record: Record, trusted: Bools) -> Floats:
    is_all = np.array_equal(trusted, record.known)
    return record.values if is_all else np.where(trusted, record.values, np.nan)


def _snapped(declared: Ints, found: Ints, rows: Ints) -> Ints:
    """A logbook's time is rough, so a declared step is the one found within a few rows of it."""
    if not len(found):
        return declared
    nearest = found[np.abs(declared[:, None] - found).argmin(axis=1)]
    return np.where(np.abs(rows[nearest] - rows[declared]) < EVENT_ROWS, nearest, declared)


def _settled(record: Record, cells: Cells) -> dict[int, float]:
    """The offsets of one channel's events and resets, by their rows in its segment."""
    own = (
        each for each in record.rulings if each.channel == cells[1] and each.action != "continues"
    )
    return {each.start - cells[0].start: each.offset for each in own if each.offset}


def clean(record: Record) -> Cleaned:
    """Screen the readings, then unwrap angles and take out the steps, found or declared."""
    if record in _cleaned:
        return _cleaned[record]
    series = _Series(record)
    resolutions = np.array(list(map(resolution, series.values)))
    verdicts, events = _judged(series, resolutions), ruled(record, "event")
    trusted = record.known & (verdicts == Reason.NONE)
    offsets, stepped = np.zeros(record.values.shape), np.zeros_like(trusted)
    jumps, has_events = [], {each.channel for each in record.rulings if each.action == "event"}
    for cells, rows, readings in series.among(trusted):
        finest, kind = resolutions[cells[1]], record.channels[cells[1]].kind
        found = find_steps(rows, readings, finest)
        if not (len(found) or cells[1] in has_events or kind in ("cumulative", "angle")):
            continue
        declared = np.searchsorted(rows, np.flatnonzero(events[cells])) - 1
        declared = _snapped(declared[(declared >= 0) & (declared < len(rows) - 1)], found, rows)
        resets = found[:0]
        if kind == "cumulative":
            resets = find_resets(readings, finest)
        steps = np.union1d(found, declared := np.union1d(declared, resets))
        stepped[cells][rows[steps + 1]] = True
        if len(steps):
            offsets[cells] = step_offsets(
                rows, readings, steps, resets, events[cells], _settled(record, cells)
            )
        for last in np.setdiff1d(steps, declared).astype(int):
            ends, name = rows[last : last + 2], record.channels[cells[1]].name
            size = float(np.diff(offsets[cells][ends])[0])
            jumps.append(Finding(Code.JUMP, JUMPED, size, name, *(ends + cells[0].start).tolist()))
        offsets[cells][rows] += record.values[cells][rows] - readings  # an angle's whole turns
    values = _only(record, trusted)
    values = values - offsets if offsets.any() else values
    cleaned = Cleaned(
        replace(record, values=values), offsets, verdicts, stepped, tuple(jumps), resolutions
    )
    _cleaned[record] = cleaned
    return cleaned
