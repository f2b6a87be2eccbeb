"""Does a channel still move with its closest neighbour beside a gap, and could it in the gap?

The blend learns how they move together from the whole record. A gauge that was rewired or given a
new factor, or a clock put on summer time, spoils that for a while. So does a fault that loses one
channel and shifts another. These tests are cheap enough for every gap.
"""

import numpy as np

from gapmend.engine.blend_fill import BlendFill
from gapmend.methods.baselines import interpolate
from gapmend.methods.smoother.model import SLOW_STEP
from gapmend.record.gaps import Gaps
from gapmend.rehearsal.intervals import widening
from gapmend.screening.changes import CLEAR, HEALTHY, PLENTY
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import TINY, Bools, Floats, Ints

CLOSE = 0.7  # the correlation of two channels' changes
MOSTLY = 0.6  # of the changes beside a gap
SHIFT = 2.0  # times the usual kink
FEWEST_SHIFTS, SHIFTED_SHARE = 4, 0.25  # of a channel's gaps, which make it a habit


def lines_where_parted(
    cleaned: Cleaned, first: BlendFill, open_to_doubt: Bools, tried_nearby: Bools, level: float
) -> tuple[Ints, Floats]:
    """The numbers of the gaps that fail a test, and their cells' value, lower and upper.

    They get a straight line. The blend's departure from it shows how much may have happened.
    A gap that was `tried_nearby` has been fitted to how things stood beside it.
    """
    record, gaps = cleaned.record, first.gaps
    failed = np.zeros(len(gaps), dtype=bool)
    if (record.step or 0) >= SLOW_STEP and len(gaps) and len(cleaned.modelled) > 1:
        parted, shifted = _tested(cleaned, gaps)
        failed = (parted & ~tried_nearby) | shifted
    numbers = np.flatnonzero(failed & open_to_doubt & ~first.accelerating & ~first.shocked)
    if not len(numbers):
        return numbers, np.zeros((3, 0))
    part, cells = gaps[numbers], gaps.cells_of(numbers)
    line = interpolate(record)[part.cells]
    apart = part.largest(np.abs(first.value[cells] - line))[part.owner]
    half = first.half[cells] + apart * widening(level)
    return numbers, np.array([line, line - half, line + half])


def _tested(cleaned: Cleaned, gaps: Gaps) -> tuple[Bools, Bools]:
    """`_parted` and `_shifted`, for the gaps of each channel that has a close neighbour."""
    values, (parted, shifted) = cleaned.record.values, np.zeros((2, len(gaps)), dtype=bool)
    sample = np.arange(1, len(values), len(values) // (4 * PLENTY) + 1)
    changes = values[sample] - values[sample - 1]
    likeness = _likeness(changes, cleaned.modelled)
    for column, own in gaps.by_channel():
        pair = [column, int(likeness[column].round(9).argmax())]
        if likeness[*pair] > CLOSE:
            finest, part = cleaned.resolutions[pair], gaps[np.arange(own.start, own.stop)]
            parted[own] = _parted([values[:, k] for k in pair], changes[:, pair], finest, part)
            shifted[own] = _shifted(values[:, pair[1]], sample, finest[1], part)
    return parted, shifted


def _changes_at(series: Floats, rows: Ints) -> Floats:
    rows = rows.clip(1, len(series) - 1)
    return np.asarray(series[rows] - series[rows - 1])


def _parted(pair: list[Floats], changes: Floats, finest: Floats, gaps: Gaps) -> Bools:
    """The gaps beside which the neighbour mostly foretells the channel's changes wrongly."""
    slope, usual = _relation(changes)
    limit, reach = CLEAR * (usual + finest @ [1, abs(slope)] / 2), np.arange(1, HEALTHY + 1)
    rows = np.hstack([gaps.start[:, None] - reach, gaps.stop[:, None] + reach])
    moves, theirs = (_changes_at(series, rows) for series in pair)
    misses = np.abs(moves - slope * theirs)
    # In a lively spell the misses are large too, but small beside the movement. A well that has
    # run dry follows nothing, and that is no fault.
    wrong = (misses > np.maximum(limit, np.abs(moves) / CLEAR)) & (np.abs(moves) > limit / CLEAR)
    return np.asarray(wrong.sum(axis=1) > MOSTLY * np.isfinite(misses).sum(axis=1).clip(HEALTHY))


def _shifted(neighbour: Floats, sample: Ints, finest: float, gaps: Gaps) -> Bools:
    """The gaps at whose start the neighbour steps aside and at whose end it steps back, if that is
    its habit. An open input on a multiplexer, or a sagging supply, does that."""

    def kinks(rows: Ints, outward: int) -> Floats:
        return _changes_at(neighbour, rows) - _changes_at(neighbour, rows + outward)

    sizes = np.abs(kinks(sample, -1))
    limit = SHIFT * (np.median(sizes[np.isfinite(sizes)]) + finest) if any(sizes >= 0) else np.inf
    ends = np.array([kinks(gaps.start, -1), -kinks(gaps.stop, 1)])
    for signed in (ends.min(axis=0), -ends.max(axis=0)):
        fewest = max(FEWEST_SHIFTS, SHIFTED_SHARE * np.isfinite(signed).sum())
        if np.count_nonzero(signed > limit) >= fewest:
            return np.asarray(signed > 0)
    return np.zeros(len(gaps), dtype=bool)


def _likeness(changes: Floats, columns: Ints) -> Floats:
    """Channels × channels: how closely two of `columns` change together, from 0 to 1."""
    read = np.isfinite(changes) & np.isin(np.arange(changes.shape[1]), columns)
    changes, counted = np.where(read, changes, 0), read.astype(float)
    changes /= np.abs(changes).max(axis=0) + TINY
    powers = (changes**2).T @ counted  # over the rows that both have
    likeness = np.abs(changes.T @ changes) / np.sqrt(powers * powers.T + TINY)
    np.fill_diagonal(likeness, 0)
    return np.asarray(likeness * (counted.T @ counted >= 4 * HEALTHY))


def _relation(pair: Floats) -> tuple[float, float]:
    """The first column's slope on the second, and its median miss. A bad spell sways neither."""
    moves, theirs = pair[np.isfinite(pair).all(axis=1) & (pair[:, 1] != 0)].T
    slope = np.quantile(moves / theirs, 0.5, weights=np.abs(theirs), method="inverted_cdf")
    return float(slope), float(np.median(np.abs(moves - slope * theirs)))
