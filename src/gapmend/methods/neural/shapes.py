"""Compiled loops that describe the shape of a record around each cell."""

import numpy as np

from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel


@kernel
def nearest_readings(known: Bools, bounds: Ints) -> tuple[Ints, Ints]:
    """The offsets from each unknown cell to the reading before it and after it; 0 for none."""
    left, right = np.zeros(known.shape, np.int64), np.zeros(known.shape, np.int64)
    for segment in range(len(bounds) - 1):
        first, last = bounds[segment], bounds[segment + 1] - 1
        for step in range(1, last - first + 1):
            on, back = first + step, last - step
            for c in range(known.shape[1]):
                if not known[on, c] and (known[on - 1, c] or left[on - 1, c]):
                    left[on, c] = left[on - 1, c] - 1
                if not known[back, c] and (known[back + 1, c] or right[back + 1, c]):
                    right[back, c] = right[back + 1, c] + 1
    return left, right


@kernel
def right_shares(elapsed: Floats, left: Ints, right: Ints) -> Floats:
    """The later reading's share in a straight line across each gap. An edge holds its reading."""
    shares = np.zeros(left.shape)
    for row in range(len(left)):
        for c in range(left.shape[1]):
            if right[row, c]:
                start, end = elapsed[row + left[row, c]], elapsed[row + right[row, c]]
                shares[row, c] = (elapsed[row] - start) / (end - start) if left[row, c] else 1.0
    return shares


@kernel
def join(values: Floats, left: Ints, right: Ints, shares: Floats) -> Floats:
    """`values`, with straight lines across the gaps."""
    joined = values.copy()
    for row in range(len(values)):
        for c in range(values.shape[1]):
            if left[row, c] or right[row, c]:
                start = values[row + (left[row, c] or right[row, c]), c]
                end = values[row + (right[row, c] or left[row, c]), c]
                joined[row, c] = start + shares[row, c] * (end - start)
    return joined


@kernel
def offsets(joined: Floats, known: Bools, bounds: Ints, widths: Ints) -> Floats:
    """steps × channels × widths: each cell less the mean of the w rows on each side of it.

    A width shrinks near the outermost readings, so that a trend still cancels.
    """
    found = np.zeros((joined.shape[0], joined.shape[1], len(widths)))
    total = np.zeros(len(joined) + 1)
    for segment in range(len(bounds) - 1):
        for c in range(joined.shape[1]):
            rows = bounds[segment] + np.flatnonzero(known[bounds[segment] : bounds[segment + 1], c])
            if len(rows) < 3:
                continue
            first, last = rows[0], rows[-1]
            level, total[first] = joined[first, c], 0.0
            for row in range(first, last + 1):
                total[row + 1] = total[row] + (joined[row, c] - level)
            for row in range(first + 1, last):
                own = joined[row, c] - level
                for index, widest in enumerate(widths):
                    width = min(widest, row - first, last - row)
                    around = total[row + width + 1] - total[row - width] - own
                    found[row, c, index] = own - around / (2 * width)
    return found


@kernel
def local_means(amounts: Floats, known: Bools, bounds: Ints, reach: int) -> Floats:
    """At each reading, the mean of `amounts` over the readings within `reach` rows; else NaN."""
    means = np.full(amounts.shape, np.nan)
    total, count = np.zeros(len(amounts) + 1), np.zeros(len(amounts) + 1)
    for segment in range(len(bounds) - 1):
        first, stop = bounds[segment], bounds[segment + 1]
        for c in range(amounts.shape[1]):
            total[first] = count[first] = 0.0
            for row in range(first, stop):
                total[row + 1] = total[row] + (amounts[row, c] if known[row, c] else 0.0)
                count[row + 1] = count[row] + known[row, c]
            for row in range(first, stop):
                if known[row, c]:
                    low, high = max(row - reach, first), min(row + reach + 1, stop)
                    means[row, c] = (total[high] - total[low]) / (count[high] - count[low])
    return means
