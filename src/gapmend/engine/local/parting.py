"""Does a channel still move with its closest neighbour beside a gap?

The blend learns how they move together from the whole record. A gauge that was rewired or given a
new factor, or a clock put on summer time, spoils that for a while. Long gaps are tried again near
their own time; this is the cheap test for the many others.
"""

import numpy as np

from gapmend.engine.blend_fill import BlendFill
from gapmend.methods.baselines import interpolate
from gapmend.methods.smoother.model import SLOW_STEP
from gapmend.record.gaps import Gaps
from gapmend.rehearsal.intervals import widening
from gapmend.screening.changes import HEALTHY, PLENTY
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints

CLOSE = 0.7  # the correlation of two channels' changes
FAR_OFF = 3.0  # times the usual miss
MOSTLY = 0.6  # of the changes beside a gap


def lines_where_parted(
    cleaned: Cleaned, first: BlendFill, numbers: Ints, level: float
) -> tuple[Ints, Floats]:
    """Those of the gaps `numbers` that fail the test, and their cells' value, lower and upper.

    They get a straight line. The blend's departure from it shows how much may have happened.
    """
    record, gaps = cleaned.record, first.gaps
    if record.step is None or record.step < SLOW_STEP:
        return numbers[:0], np.zeros((3, 0))
    numbers = numbers[(gaps.inner & ~first.accelerating & ~first.shocked)[numbers]]
    numbers = numbers[_parted(cleaned, gaps[numbers])]
    part, cells = gaps[numbers], gaps.cells_of(numbers)
    if not len(part):
        return numbers, np.zeros((3, 0))
    line = interpolate(record)[part.cells]
    apart = part.largest(np.abs(first.value[cells] - line))[part.owner]
    half = first.half[cells] + apart * widening(level)
    return numbers, np.array([line, line - half, line + half])


def _parted(cleaned: Cleaned, gaps: Gaps) -> Bools:
    """The gaps beside which the closest neighbour mostly foretells the changes wrongly."""
    values, found = cleaned.record.values, np.zeros(len(gaps), dtype=bool)
    if not len(gaps) or len(cleaned.modelled) < 2:
        return found
    sample = np.arange(1, len(values), len(values) // (4 * PLENTY) + 1)
    changes = values[sample] - values[sample - 1]
    likeness, reach = _likeness(changes, cleaned.modelled), np.arange(1, HEALTHY + 1)
    for column, own in gaps.by_channel():
        other = int(likeness[column].round(9).argmax())
        if likeness[column, other] < CLOSE:
            continue
        slope, usual = _relation(changes[:, [column, other]])
        limit = FAR_OFF * (usual + cleaned.resolutions[[column, other]] @ [1, abs(slope)] / 2)
        rows = np.hstack([gaps.start[own, None] - reach, gaps.stop[own, None] + reach])
        rows = rows.clip(1, len(values) - 1)
        moves, theirs = (values[rows, k] - values[rows - 1, k] for k in (column, other))
        misses = np.abs(moves - slope * theirs)
        # In a lively spell the misses are large too, but small beside the movement.
        wrong = np.count_nonzero(misses > np.maximum(limit, np.abs(moves) / 3), axis=1)
        found[own] = wrong > MOSTLY * np.maximum(np.isfinite(misses).sum(axis=1), HEALTHY)
    return found


def _likeness(changes: Floats, columns: Ints) -> Floats:
    """Channels × channels: how closely two of `columns` change together, from 0 to 1."""
    chosen = np.isfinite(changes) & np.isin(np.arange(changes.shape[1]), columns)
    changes = np.where(chosen, changes, 0)
    changes /= np.maximum(np.abs(changes).max(axis=0), np.finfo(float).tiny)
    powers = (changes**2).T @ chosen  # over the rows that both have
    likeness = np.abs(changes.T @ changes) / np.sqrt(
        np.where(powers * powers.T, powers * powers.T, 1)
    )
    np.fill_diagonal(likeness, 0)
    return np.asarray(likeness * (chosen.T @ chosen.astype(float) >= 4 * HEALTHY))


def _relation(pair: Floats) -> tuple[float, float]:
    """The first column's slope on the second, and its median miss. A bad spell sways neither."""
    moves, theirs = pair[np.isfinite(pair).all(axis=1) & (pair[:, 1] != 0)].T
    slope = np.quantile(moves / theirs, 0.5, weights=np.abs(theirs), method="inverted_cdf")
    return float(slope), float(np.median(np.abs(moves - slope * theirs)))
