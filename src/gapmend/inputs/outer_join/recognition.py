"""Which channels of a table share a clock.

Lost readings leave a channel on the table's own step, and so do not make it a clock. A channel is
on a clock of its own if it keeps to another step, and is hardly ever read sooner.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.inputs.schedule import SNAP, STEADY, stretches
from gapmend.io.readings import Readings
from gapmend.record.channel import Channel
from gapmend.support.arrays import Bools, Ints
from gapmend.support.errors import InputError
from gapmend.support.text import listing

FEWEST_STEPS = 8  # that show a clock
LONE_SHARE = 0.05  # of a channel's readings must have other channels' rows on both sides
STRAY_SHARE = 0.02  # of its readings may be off its clock


@dataclass(frozen=True, eq=False)
class Cadence:
    """A channel's regular readings."""

    ticks: Ints
    step: float
    steps_over: int  # how many of its single steps pass over another channel's row

    @classmethod
    def of(cls, ticks: Ints, read: Bools) -> Self | None:
        rows = np.flatnonzero(read)
        if len(intervals := np.diff(ticks[rows])) < FEWEST_STEPS:
            return None
        step = float(np.quantile(intervals, 0.3, method="lower"))
        single = np.abs(intervals - step) <= STEADY * step
        is_regular = single.sum() >= max(FEWEST_STEPS, 0.5 * len(intervals))
        if not is_regular or np.mean(intervals < (1 - 2 * SNAP + STEADY) * step) > STRAY_SHARE:
            return None
        steps_over = np.count_nonzero(single & (np.diff(rows) > 1))
        return cls(ticks[rows], float(intervals[single].mean()), int(steps_over))

    def holds(self, ticks: Ints) -> bool:
        """Whether these times are its own, or ones at which it was due."""
        after = self.ticks.searchsorted(ticks)
        near = self.ticks[np.clip([after - 1, after], 0, len(self.ticks) - 1)]
        steps = np.abs(ticks - near).min(axis=0) / self.step
        is_due = (steps == 0) | ((steps > 0.5) & (np.abs(steps - np.rint(steps)) <= SNAP))
        return bool(np.count_nonzero(~is_due) <= STRAY_SHARE * len(ticks))

    def is_like(self, other: Self) -> bool:
        return abs(self.step - other.step) <= STEADY * self.step and self.holds(other.ticks)


def cells_read(readings: Readings) -> Bools:
    """Those with a reading, or a word such as DRY in its place."""
    read = ~np.isnan(readings.values)
    for column, _, rows in readings.out_of_range:
        read[rows, column] = True
    return read


def clocks_in(readings: Readings) -> list[list[int]]:
    """The columns on each clock, in the table's order; nothing if there is only one clock."""
    if readings.run is not None or len(readings.channels) < 2:
        return []
    read = cells_read(readings)
    if read.all():
        return []
    used = read.any(axis=1)
    read, ticks = read if used.all() else read[used], readings.clock.ticks[used]
    lone = np.count_nonzero(read[1:-1] & ~(read[:-2] | read[2:]), axis=0)
    candidates = lone >= np.maximum(FEWEST_STEPS - 1, LONE_SHARE * np.count_nonzero(read, axis=0))
    cadences = (Cadence.of(ticks, read[:, column]) for column in np.flatnonzero(candidates))
    if not any(each and each.steps_over >= FEWEST_STEPS for each in cadences):
        return []
    groups = _grouped(ticks, read)
    return sorted(map(sorted, groups)) if len(groups) > 1 else []


def clocks_as_fitted(readings: Readings, fitted: Sequence[Sequence[Channel]]) -> list[list[int]]:
    """Those of a model, which has some channels for each. One that it lacks is put on the first."""
    homes = {each.name: k for k, own in enumerate(fitted) for each in own if not each.aligned}
    clock = np.array([homes.get(each.name, 0) for each in readings.channels])
    if absent := sorted(homes.keys() - {each.name for each in readings.channels}):
        raise InputError(f"The model needs the channels {listing(absent)}, which the data lack.")
    return [np.flatnonzero(clock == number).tolist() for number in range(len(fitted))]


def _grouped(ticks: Ints, read: Bools) -> list[list[int]]:
    clocks: dict[Cadence, list[int]] = {}
    irregular, rest = [], list[int]()
    for column in np.argsort(-np.count_nonzero(read, axis=0), kind="stable").tolist():
        if own := Cadence.of(ticks, read[:, column]):
            alike = next((each for each in clocks if each.is_like(own)), own)
            clocks.setdefault(alike, []).append(column)
        else:
            irregular.append(column)
    slowest_first = sorted(clocks, key=lambda each: -each.step)
    for column in irregular:  # so gappy that only the times that it has show its clock
        home = next((each for each in slowest_first if each.holds(ticks[read[:, column]])), None)
        (clocks[home] if home else rest).append(column)
    # Beside one clock, what keeps no schedule is events between its readings.
    own_rows = ticks[read[:, rest].any(axis=1)]
    is_scheduled = len(own_rows) > FEWEST_STEPS and stretches(own_rows, own_rows == own_rows)
    return [*clocks.values(), *[rest] * bool(rest and (len(clocks) > 1 or is_scheduled))]
