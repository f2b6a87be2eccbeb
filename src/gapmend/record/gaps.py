"""Where a record's gaps are, and of which kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from gapmend.support.arrays import Bools, Floats, Ints

LONGEST_SHORT_GAP = 3
BLACKOUT_SHARE = 0.75


class GapKind(IntEnum):
    """Gaps of one kind are best filled in the same way."""

    SHORT = 0
    BLOCK = 1  # long, while other channels go on
    BLACKOUT = 2  # long, and mostly with every channel out
    EDGE = 3  # readings on one side only

    @classmethod
    def of(cls, length: Ints, silent: Bools) -> Ints:
        """The kind of each inner gap, where `silent` marks those with every channel out."""
        long_kind = np.where(silent, cls.BLACKOUT, cls.BLOCK)
        return np.where(length <= LONGEST_SHORT_GAP, cls.SHORT, long_kind)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Runs of marked cells, ordered by channel and then by time. None crosses a segment bound."""

    channel: Ints
    start: Ints
    stop: Ints  # exclusive
    leading: Bools  # starts its segment
    trailing: Bools  # ends its segment

    @classmethod
    def of(cls, marked: Bools, bounds: Ints) -> Self:
        """The runs in `marked` (steps × channels)."""
        steps = len(marked)
        is_bound = np.zeros(steps + 1, dtype=bool)
        is_bound[bounds] = True
        series = np.ascontiguousarray(marked.T)
        joined = series[:, 1:] & series[:, :-1] & ~is_bound[1:-1]
        opens, closes = series.copy(), series.copy()
        opens[:, 1:] &= ~joined
        closes[:, :-1] &= ~joined
        first, last = np.flatnonzero(opens), np.flatnonzero(closes)
        channel = first // max(steps, 1)
        start, stop = first - channel * steps, last - channel * steps + 1
        return cls(channel, start, stop, is_bound[start], is_bound[stop])

    @classmethod
    def at(cls, channel: Ints, start: Ints, stop: Ints, bounds: Ints) -> Self:
        return cls(channel, start, stop, np.isin(start, bounds), np.isin(stop, bounds))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        columns = (self.channel, self.start, self.stop, self.leading, self.trailing)
        return type(self)(*(column[chosen] for column in columns))  # type: ignore[arg-type]

    def among(self, columns: Ints) -> Self:
        """The gaps in `columns`, as they would be found in `Record.select(columns)`."""
        chosen = self[self.order_in(columns)]
        return replace(chosen, channel=places_in(columns, chosen.channel))

    def order_in(self, columns: Ints) -> Ints:
        """The numbers of the gaps in `columns`, column after column."""
        place = places_in(columns, self.channel)
        return np.argsort(place, kind="stable")[np.count_nonzero(place < 0) :]

    def by_channel(self) -> Iterator[tuple[int, slice]]:
        """Each channel that has gaps, and where they lie among these."""
        firsts = np.flatnonzero(np.diff(self.channel, prepend=-1)).tolist()
        for first, stop in pairwise([*firsts, len(self)]):
            yield int(self.channel[first]), slice(first, stop)

    def cells_of(self, chosen: Ints) -> Ints:
        """Where the cells of some of the gaps lie among `cells`."""
        length = self.length[chosen]
        shift = np.cumsum(self.length)[chosen] - np.cumsum(length)
        return np.arange(length.sum()) + np.repeat(shift, length)

    @cached_property
    def length(self) -> Ints:
        return self.stop - self.start

    @property
    def inner(self) -> Bools:
        return ~(self.leading | self.trailing)

    @cached_property
    def owner(self) -> Ints:
        """The gap that each of `cells` belongs to."""
        return np.repeat(np.arange(len(self)), self.length)

    @cached_property
    def cells(self) -> tuple[Ints, Ints]:
        """Rows and columns of every cell, gap after gap."""
        shift = self.stop - np.cumsum(self.length)
        return np.arange(len(self.owner)) + shift[self.owner], self.channel[self.owner]

    def segment_limits(self, bounds: Ints) -> tuple[Ints, Ints]:
        """The first row of each gap's segment, and the row after its last."""
        segment = np.searchsorted(bounds, self.start, side="right")
        return bounds[segment - 1], bounds[segment]

    def mask(self, shape: tuple[int, ...]) -> Bools:
        marked = np.zeros(shape, dtype=bool)
        marked[self.cells] = True
        return marked

    def total(self, per_cell: Floats | Bools) -> Floats:
        """The sum, for each gap, of an amount given for each of `cells`."""
        return np.bincount(self.owner, per_cell, len(self)).astype(np.float64)

    def largest(self, per_cell: Floats) -> Floats:
        """The maximum, for each gap, of an amount given for each of `cells`."""
        if not len(self):
            return per_cell
        return np.maximum.reduceat(per_cell, np.cumsum(self.length) - self.length)

    def kinds(self, known: Bools) -> Ints:
        """The `GapKind` of each gap, in a record whose readings are `known`."""
        silent_rows = np.concatenate([[0], np.cumsum(~known.any(axis=1))])
        silent = silent_rows[self.stop] - silent_rows[self.start] >= BLACKOUT_SHARE * self.length
        return np.where(self.inner, GapKind.of(self.length, silent), GapKind.EDGE)


def places_in(columns: Ints, channel: Ints) -> Ints:
    """Where each of `channel` is among `columns`, or −1."""
    place = np.full(max(columns.max(initial=0), channel.max(initial=0)) + 1, -1)
    place[columns] = np.arange(len(columns))
    return place[channel]


def runs_in(marked: Bools) -> list[tuple[int, int]]:
    """The start and stop (exclusive) of each run in one series."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
