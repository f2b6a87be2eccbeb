"""Few enough points to draw, with every peak kept and no line across a gap."""

from collections.abc import Sequence

import numpy as np

from gapmend.support.arrays import Bools, Floats, Ints

BREAK = -1  # among rows to draw: lift the pen


def peak_rows(rows: Ints, series: Sequence[Floats], most: int) -> Ints:
    """All of `rows` or, of more than `most`, those where a series is highest or lowest in a bin."""
    if len(rows) <= most:
        return rows
    size = -(-len(rows) * 2 * len(series) // most)
    bins = np.pad(rows, (0, -len(rows) % size), mode="edge").reshape(-1, size)
    picks = [rows[[0, -1]]]
    for values in series:
        binned = values[bins]
        picks += [bins[np.arange(len(bins)), at] for at in (binned.argmin(1), binned.argmax(1))]
    return np.unique(np.concatenate(picks))


def stretch_numbers(shown: Bools, bounds: Ints, bridged: int = 0) -> tuple[Ints, Ints]:
    """The shown rows, and a rising number for each unbroken stretch of them.

    A hole of up to `bridged` rows does not break a stretch.
    """
    rows = np.flatnonzero(shown)
    segment = np.searchsorted(bounds, rows, side="right")
    breaks = (np.diff(rows, prepend=rows[:1]) > bridged + 1) | (np.diff(segment, prepend=0) != 0)
    return rows, np.cumsum(breaks)


def thinned(
    shown: Bools, bounds: Ints, series: Sequence[Floats], most: int, bridge: bool = False
) -> tuple[Ints, Ints]:
    """The rows to draw, and their stretches. `bridge` closes holes too narrow to see."""
    narrow = 2 * len(shown) // most if bridge and shown.sum() > most else 0
    rows, stretch = stretch_numbers(shown, bounds, narrow)
    kept = peak_rows(rows, series, most)
    opens = np.flatnonzero(np.diff(stretch, prepend=0))
    if 0 < len(opens) <= most // 4:
        kept = np.union1d(kept, rows[np.concatenate([opens, opens - 1])])
    return kept, stretch[np.searchsorted(rows, kept)]


def with_breaks(rows: Ints, stretch: Ints) -> Ints:
    return np.insert(rows, np.flatnonzero(np.diff(stretch)) + 1, BREAK)


def outlines(rows: Ints, stretch: Ints) -> tuple[Ints, Bools]:
    """For each stretch, its rows forwards and then backwards; and which are on the way back."""
    both, back = np.tile(rows, 2), np.repeat([False, True], len(rows))
    order = np.lexsort((np.where(back, -both, both), back, np.tile(stretch, 2)))
    cuts = np.flatnonzero(np.diff(np.tile(stretch, 2)[order])) + 1
    return np.insert(both[order], cuts, BREAK), np.insert(back[order], cuts, False)


def at(values: Floats, rows: Ints) -> Floats:
    return np.where(rows == BREAK, np.nan, values[rows])
