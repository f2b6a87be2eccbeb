"""Few enough points to draw, each of which knows what was left out before it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gapmend.record.record import Flag
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

# Flags for plots alone: filled, in a gap that has a finding; the same, where many gaps of the
# channel share that finding; and no gap, but nothing to draw.
WARNED, OFTEN_WARNED, BLANK = range(len(Flag), len(Flag) + 3)
FLAGS = BLANK + 1
WARNINGS = (WARNED, OFTEN_WARNED)
FILLS = (Flag.FILLED, *WARNINGS)
NEW_SEGMENT = 1 << FLAGS  # among the bits of `Points.skipped`
MOST_WARNED = 300  # gaps of one window that are drawn singly


@dataclass(frozen=True, eq=False)
class Points:
    """Some or all of one channel's rows, in order. Thinned points can be joined and thinned again.

    `skipped` has bit k set where a row of flag k was left out since the point before.
    """

    x: Floats
    value: Floats
    lower: Floats
    upper: Floats
    flags: NDArray[np.int8]
    skipped: NDArray[np.uint8]

    @classmethod
    def of(
        cls, x: Floats, numbers: Sequence[Floats], flags: np.ndarray, starts: Ints | None = None
    ) -> Self:
        """Every row. `numbers` are the value and its bounds, and segments begin at `starts`."""
        skipped = np.zeros(len(x), dtype=np.uint8)
        if starts is not None:
            skipped[starts] = NEW_SEGMENT
        value, lower, upper = numbers
        return cls(x, value, lower, upper, np.ascontiguousarray(flags, dtype=np.int8), skipped)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    @property
    def is_thinned(self) -> bool:
        return bool((self.skipped % NEW_SEGMENT).any())

    @property
    def warned_gaps(self) -> int:
        warned = (self.flags == WARNED) | (self.flags == OFTEN_WARNED)
        return int(np.count_nonzero(np.diff(warned, prepend=False, append=False)) // 2)

    @property
    def merges_warned(self) -> bool:
        """Whether there were too many gaps with a finding for each to be kept."""
        return any((has(self.skipped, flag) & ~only(self.skipped, flag)).any() for flag in WARNINGS)

    def thinned(self, most: int, most_warned: int = MOST_WARNED) -> Self:
        """About `most` points: each stretch's peaks, and the ends and peaks of the gaps.

        Where the gaps are too many for that, only the long ones and those with a finding keep
        their ends. Of more than `most_warned` of those, the rarer findings' gaps are kept.
        """
        if len(self) <= most:
            return self
        ends, width = self._ends_kept(most, most_warned)
        cuts = np.union1d(np.append(np.arange(0, len(self), width), len(self)), ends)
        kept = np.zeros(len(self), dtype=bool)
        kept[[0, -1]] = kept[ends[ends < len(self)]] = kept[ends[ends > 0] - 1] = True
        rows, skipped = kept_rows(self.lower, self.upper, self.flags, self.skipped, cuts, kept)
        chosen = self[rows]
        chosen.skipped[:] = skipped
        return chosen

    def _ends_kept(self, most: int, most_warned: int) -> tuple[Ints, int]:
        """The rows where some gaps and segments start or stop, and the rows in a stretch."""
        edges = np.concatenate(
            [[0], np.flatnonzero(self.flags[1:] != self.flags[:-1]) + 1, [len(self)]]
        )
        gaps = np.flatnonzero(self.flags[edges[:-1]])
        start, stop = edges[gaps], edges[gaps + 1]
        few = len(gaps) <= most // 6
        # Among many gaps, each stretch has the peaks of its estimates to draw too.
        width = -(-len(self) // max(most // (3 if few else 5), 1))
        if not few:
            lengths = self.x[stop - 1] - self.x[start]
            kept = lengths >= (self.x[-1] - self.x[0]) * (width - 1.5) / len(self)
            warned = np.flatnonzero(np.isin(self.flags[start], WARNINGS))
            if len(warned) > most_warned:
                warned = warned[self.flags[start[warned]] == WARNED]
            kept[warned[np.argsort(-lengths[warned], kind="stable")[:most_warned]]] = True
            start, stop = start[kept], stop[kept]
        segments = np.flatnonzero(self.skipped >= NEW_SEGMENT)
        return np.concatenate([start, stop, segments[: most // 6]]), width


@kernel
def kept_rows(
    lower: Floats,
    upper: Floats,
    flags: NDArray[np.int8],
    skipped: NDArray[np.uint8],
    cuts: Ints,
    kept: Bools,
) -> tuple[Ints, NDArray[np.uint8]]:
    """The `kept` rows, with each flag's lowest and highest between cuts; and their `skipped`."""
    peaks, extremes = np.empty((FLAGS, 2), np.int64), np.empty((FLAGS, 2))
    for cut in range(len(cuts) - 1):
        peaks[:] = -1
        for row in range(cuts[cut], cuts[cut + 1]):
            flag, low, high = flags[row], lower[row], upper[row]
            first = peaks[flag, 0] < 0
            if first or low < extremes[flag, 0]:
                peaks[flag, 0], extremes[flag, 0] = row, low
            if first or high > extremes[flag, 1]:
                peaks[flag, 1], extremes[flag, 1] = row, high
        for peak in peaks.ravel():
            if peak >= 0:
                kept[peak] = True
    count = np.count_nonzero(kept)
    rows, before = np.empty(count, np.int64), np.empty(count, np.uint8)
    place, bits = 0, 0
    for row in range(len(flags)):
        bits |= skipped[row]
        if kept[row]:
            rows[place], before[place] = row, bits
            place, bits = place + 1, 0
        else:
            bits |= 1 << flags[row]
    return rows, before


def has(skipped: np.ndarray, flag: int) -> Bools:
    return np.asarray(skipped >> flag & 1 == 1)


def only(skipped: np.ndarray, *flags: int) -> Bools:
    """Where nothing was left out but rows of these flags, and no segment began."""
    allowed = sum(1 << flag for flag in flags)
    return np.asarray(skipped | allowed == allowed)
