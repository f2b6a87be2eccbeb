"""The rows around one long gap, cut into blocks that each hold a trial gap of the same length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import DAY_SECONDS, YEAR_SECONDS, Record
from gapmend.screening.changes import CALM, CLEAR
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints

BLOCKS = 10  # on each side
SHORTEST_BLOCK = 48  # rows, where the record allows
LONGEST_SIDE = 100_000  # rows, which bounds the memory
MOST_NEIGHBOURS = 8
# Seconds, and harmonics.
CYCLES = ((DAY_SECONDS, 3), (7 * DAY_SECONDS, 2), (YEAR_SECONDS, 2))


@dataclass(frozen=True, eq=False)
class DriverChannels:
    """A screened record, as its channels serve to drive one another."""

    record: Record
    resolutions: Floats
    stepped: Bools  # a jump before this reading was taken out
    alive: Bools  # read, or in a gap so short that a line will do

    @classmethod
    def of(cls, cleaned: Cleaned) -> Self:
        record = cleaned.record
        gaps = Gaps.of(~record.known, record.bounds)
        alive = ~gaps[gaps.length > LONGEST_SHORT_GAP].mask(record.values.shape)
        # Two states, such as a pump's on and off, are as good as a number. More codes are not.
        switches = [
            each.kind == "status" and len(np.unique(record.values[record.known[:, k], k])) == 2
            for k, each in enumerate(record.channels)
        ]
        alive &= np.isin(np.arange(len(record.channels)), cleaned.modelled) | switches
        return cls(record, cleaned.resolutions, cleaned.stepped, alive)

    @cached_property
    def lines(self) -> Floats:
        return np.nan_to_num(interpolate(self.record))


@dataclass(frozen=True, eq=False)
class GapWindow:
    """Arrays are blocks × rows of a block. Each block has its gap at the rows `inside`."""

    channels: DriverChannels
    column: int
    rows: Ints
    exists: Bools  # the row lies in the gap's segment
    own: int  # the block of the real gap
    inside: slice
    sides: tuple[bool, bool]  # there are readings before the gap, and after it
    step: float = 0.0  # to take out of the readings after the gap

    @classmethod
    def of(cls, channels: DriverChannels, gap: Gaps) -> Self:
        start, length = int(gap.start[0]), int(gap.length[0])
        first, last = (int(each[0]) for each in gap.segment_limits(channels.record.bounds))
        size = max(length + 2 * (length // 8 + 1), min(SHORTEST_BLOCK, (last - first) // 12))
        lead, sides = (size - length) // 2, (not gap.leading[0], not gap.trailing[0])
        reach = min(BLOCKS, LONGEST_SIDE // size) * (1 if all(sides) else 2)
        starts = start - lead + size * np.arange(-reach, reach + 1)
        starts = starts[(starts + size > first) & (starts < last)]
        rows = starts[:, None] + np.arange(size)
        own, inside = int(np.searchsorted(starts, start - lead)), slice(lead, lead + length)
        exists = (rows >= first) & (rows < last)
        return cls(
            channels, int(gap.channel[0]), rows.clip(first, last - 1), exists, own, inside, sides
        )

    @property
    def length(self) -> int:
        return int(self.inside.stop - self.inside.start)

    @property
    def lag(self) -> int:
        """Changes over this many rows show how the channels move across such a gap."""
        return max(self.length // 4, 1)

    @property
    def spans(self) -> Ints:
        """One, a few and many readings, whose means give the level beside a gap."""
        return np.array([1, max(self.length // 8, 3), self.length])

    @cached_property
    def known(self) -> Bools:
        return np.asarray(self.channels.record.known[self.rows, self.column] & self.exists)

    @cached_property
    def target(self) -> Floats:
        after = self.rows >= self.rows[self.own, self.inside.stop]
        return np.asarray(self.channels.lines[self.rows, self.column] - self.step * after)

    @property
    def progress(self) -> Floats:
        """How far through the gap each of its rows is."""
        return np.arange(1, self.length + 1) / (self.length + 1)

    def is_under_way(self, rise: float) -> bool:
        """Whether the readings on both sides move as `rise` does: far faster than they usually
        move, and fast enough to make a fair part of it in the gap."""
        line, known = self.target.ravel(), self.known.ravel()
        first = self.own * self.rows.shape[1]
        ends = first + np.array([self.inside.start - 1 - CALM, self.inside.stop])
        paces = np.sign(rise) * np.diff(line.take([ends, ends + CALM], mode="clip"), axis=0) / CALM
        changes = np.abs(np.diff(line))[known[1:] & known[:-1]]
        least = max(
            CLEAR * np.mean(changes) if len(changes) else np.inf, abs(rise) / self.length / 4
        )
        return bool(paces.min() > 0 and paces.mean() > least)

    def trial_cells(self, blocks: Ints) -> tuple[Ints, int]:
        return self.rows[blocks, self.inside].ravel(), self.column

    def usable(self, columns: Ints) -> Bools:
        """The rows in which these channels are all alive."""
        return np.asarray(self.channels.alive[self.rows[..., None], columns].all(2) & self.exists)

    @cached_property
    def likeness(self) -> Floats:
        """How like this one each channel moves, or 0 unless it goes on through the gap."""
        rows, alive = self.rows[self.own, self.inside], self.channels.alive
        sample = self.rows[self.known][:: max(self.lag // 2, 1)]
        likeness = np.zeros(alive.shape[1])
        if len(sample) < 3:
            return likeness
        goes_on = (alive[rows].mean(axis=0) > 0.7) & (alive[sample].mean(axis=0) > 0.6)
        columns = np.flatnonzero(goes_on & (np.arange(len(goes_on)) != self.column))
        changes = np.diff(self.channels.lines[sample[:, None], [self.column, *columns]], axis=0)
        likeness[columns] = likeness_to(changes[:, 0], changes[:, 1:])
        return likeness

    @cached_property
    def neighbours(self) -> Ints:
        """The channels that go on through the gap, and move most like this one, closest first."""
        order = np.argsort(-self.likeness.round(9), kind="stable")[:MOST_NEIGHBOURS]
        return order[self.likeness[order] > 0]

    @cached_property
    def calendar(self) -> Floats:
        """Blocks × rows × terms: the time, then the cycles that the window spans and resolves."""
        record = self.channels.record
        elapsed = record.elapsed[self.rows] - record.elapsed[self.rows[self.own, 0]]
        terms, span = [elapsed], np.ptp(elapsed)
        if record.origin is not None and record.step:
            clock = record.origin + record.elapsed[self.rows]
            for period, harmonics in CYCLES:
                for number in range(1, harmonics + 1):
                    if 4 * record.step <= period / number and period < span:
                        angle = 2 * np.pi * number * (clock % period) / period
                        terms += [np.cos(angle), np.sin(angle)]
            if record.step <= DAY_SECONDS / 8 and span > 14 * DAY_SECONDS:
                weekend = (clock // DAY_SECONDS + 3) % 7 >= 5  # 1970 began on a Thursday
                day = 2 * np.pi * (clock % DAY_SECONDS) / DAY_SECONDS
                shapes = (wave(number * day) for number in (1, 2) for wave in (np.cos, np.sin))
                terms += [weekend * 1.0, *(weekend * each for each in shapes)]
        return np.stack(terms, axis=2)


def likeness_to(series: Floats, others: Floats) -> Floats:
    """The size of each column's correlation with a series; 0 for one that is constant."""
    series, others = series - series.mean(), others - others.mean(axis=0)
    sizes = np.sqrt(series @ series) * np.sqrt(np.einsum("tk,tk->k", others, others))
    return np.asarray(np.abs(series @ others) / np.where(sizes > 0, sizes, np.inf))
