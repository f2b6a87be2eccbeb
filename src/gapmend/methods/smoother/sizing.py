"""Keep the smoother's work and memory in proportion to the record."""

from itertools import pairwise

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.methods.smoother.volatility import WINDOWS, moving_sum
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints

LONGEST_ORDER = 96
SHORTEST_SKIP = 16
MOST_TERMS = 900  # in one equation
WORK_PER_CELL = 25e3  # operations in one factorisation
ERRATIC = 20.0  # root mean square change over its upper quartile
WIDEST_GROUP = 80
NARROW_GROUP = 24  # when there are too many channels for one group
BAND_ENTRIES = 2e7  # in memory at once
SHARED_WORK, FEWEST_SHARED_ROWS = 3e8, 4000


def band_heights(unknown: Floats, order: int) -> Floats:
    """About how many unknown cells each row's cells meet, given the unknown cells per row."""
    return moving_sum(unknown, order + 1)


def band_work(unknown: Floats, order: int) -> float:
    """About how many operations a factorisation takes."""
    return float(unknown @ band_heights(unknown, order) ** 2)


def unknown_per_row(known: Bools) -> Floats:
    return ~known @ np.ones(known.shape[1])


def affordable_order(known: Bools, brief: bool) -> int:
    """The longest memory that a group's readings can support and the work allows."""
    width, readings = known.shape[1], np.count_nonzero(known)
    terms = min(1.6 * np.sqrt(readings), readings / width / 3, MOST_TERMS)
    longest, work = LONGEST_ORDER, WORK_PER_CELL * known.size
    if brief:
        longest, work = (32, work / 128) if width == 1 else (10, work / 16)
    order = int(np.clip(terms / width, 1, longest))
    unknown = unknown_per_row(known)
    while order > 1 and band_work(unknown, order) > work:
        order = order * 7 // 8
    return order


def informative_rows(known: Bools, bounds: Ints, order: int) -> tuple[Ints, Ints]:
    """The rows worth fitting on, and their segment bounds.

    A silence longer than the model's memory teaches it nothing and is the costliest part to solve.
    """
    silences = Gaps.of(known.sum(axis=1, keepdims=True) == 0, bounds)
    silences = silences[silences.length > max(order, SHORTEST_SKIP)]
    rows = np.flatnonzero(~silences.mask((len(known), 1)))
    kept_bounds = np.unique(np.searchsorted(rows, np.union1d(bounds, silences.start)))
    if np.maximum(np.diff(kept_bounds) - order, 0).sum() <= 0.8 * len(rows) or len(rows) < 100:
        return np.arange(len(known)), bounds  # too little would keep a full past
    return rows, kept_bounds


def _worth_sharing(unknown: Floats, order: int) -> bool:
    """Between two cores. The answer must not depend on the machine, or results would."""
    return (
        len(unknown) > FEWEST_SHARED_ROWS + 20 * order and band_work(unknown, order) > SHARED_WORK
    )


def halves(known: Bools, bounds: Ints, order: int) -> list[tuple[slice, Ints]]:
    """The rows and segment bounds of two stretches to fit side by side, or of one if that is quick.

    The second starts `order` rows early, so that no equation is lost.
    """
    unknown, steps = unknown_per_row(known), len(known)
    if _worth_sharing(unknown, order):
        load = np.cumsum(unknown * band_heights(unknown, order))
        cut = int(np.clip(np.searchsorted(load, load[-1] / 2), steps // 4, 3 * steps // 4))
        ranges = (0, cut), (cut - order, steps)
        stretches = [(slice(*ends), np.unique(bounds.clip(*ends)) - ends[0]) for ends in ranges]
        if all(np.diff(own).max() > 2 * order for _, own in stretches):
            return stretches
    return [(slice(0, steps), bounds)]


def related_groups(record: Record) -> list[Ints]:
    """All the channels together if they are few, else groups of those that change together.

    An erratic channel that has nothing to do with any other stands alone, where it does no harm.
    """
    width = len(record.channels)
    changes = np.nan_to_num(np.diff(interpolate(record), axis=0))
    changes = changes[:: max(len(changes) // 8000, 1)]
    usual = np.array(
        [np.quantile(each[each > 0], 0.75) if each.any() else 1.0 for each in np.abs(changes.T)]
    )
    erratic = np.sqrt(np.mean(changes**2, axis=0)) > ERRATIC * usual
    changes = np.tanh(changes / usual)
    changes -= changes.mean(axis=0)
    changes /= np.linalg.norm(changes, axis=0) + 1e-300
    likeness = (changes.T @ changes) ** 2
    alone = erratic & ((likeness - np.eye(width)).max(axis=0) < 16 / len(changes))
    left, groups = np.flatnonzero(~alone), list(np.flatnonzero(alone)[:, None])
    if len(left) <= min(WIDEST_GROUP, max(len(record) // 12, NARROW_GROUP)):
        return [left] * bool(len(left)) + groups
    for size in map(len, np.array_split(left, -(-len(left) // NARROW_GROUP))):
        among = likeness[np.ix_(left, left)].round(9)
        centre = np.sort(among, axis=1)[:, -size:].sum(axis=1).argmax()
        chosen = np.argsort(-among[centre], kind="stable")[:size]
        groups.append(np.sort(left[chosen]))
        left = np.delete(left, chosen)
    return groups


def pieces(known: Bools, order: int) -> list[tuple[slice, slice]]:
    """Overlapping ranges of rows whose bands fit in memory, each with the part that it supplies.

    A range reaches past every gap that it cuts, and then far enough for the model to forget.
    """
    steps, width = known.shape
    unknown = unknown_per_row(known)
    load = np.cumsum(unknown * band_heights(unknown, order) + 10 * width)
    count = int(load[-1] // BAND_ENTRIES) + 1
    if _worth_sharing(unknown, order):
        count += count % 2
    cuts = np.unique([0, *np.searchsorted(load, load[-1] * np.arange(1, count) / count), steps])
    margin = 4 * order + 2 * WINDOWS[0]

    def reach(rows: Bools) -> int:
        """Rows until every channel that is read again has been."""
        return margin + (int(rows[: steps // 4].argmax(axis=0).max()) if len(rows) else 0)

    if count == 1:
        return [(slice(0, steps), slice(0, steps))]
    found: list[tuple[slice, slice]] = []
    for start, stop in pairwise(cuts.tolist()):
        first = max(start - reach(known[:start][::-1]), 0)
        last = min(stop + reach(known[stop:]), steps)
        # Ranges that reach past one long gap would each solve all of it.
        if found and load[last - 1] - load[found[-1][0].stop - 1] < load[-1] / count / 4:
            first, start = (rows.start for rows in found.pop())
        found.append((slice(first, last), slice(start, stop)))
    return found
