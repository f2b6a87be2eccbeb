"""How volatile each row is: the weight 1/σₜ² of its equation."""

import numpy as np

from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel

WINDOWS = (256, 64, 16, 4)  # each local level is pulled towards the one before it
PRIOR_ROWS = 4.0
QUIETEST = 0.01  # σₜ never falls below this share of its mean


@kernel
def moving_sum(values: Floats, width: int) -> Floats:
    """Sums over a centred window of `width` rows (made odd)."""
    half, steps = width // 2, len(values)
    before, total = np.zeros(steps + 2 * half + 1), 0.0  # [t]: the sum before row t − half
    for t in range(steps):
        total += values[t]
        before[np.uint64(t + half + 1)] = total
    for t in range(steps + half + 1, len(before)):
        before[t] = total
    sums, through = np.empty(steps), before[2 * half + 1 :]
    for t in range(steps):
        sums[t] = through[t] - before[t]
    return sums


@kernel
def row_weights(squares: Floats, readings: Floats, width: int, tails: float) -> Floats:
    """Weights from each row's squared whitened error under the best fill.

    Those errors have as many degrees of freedom as there are `readings`, not cells. The local
    level averages their root, which an outlier moves less. A Student-t step then discounts each
    row's own innovation.
    """
    steps = len(squares)
    sizes, evidence = moving_sum(squares, 5), moving_sum(readings, 5)
    size_sum = evidence_sum = freedom = 0.0
    for t in range(steps):
        sizes[t] = np.sqrt(max(sizes[t] * evidence[t], 0.0)) / (5 * width)
        evidence[t] /= 5 * width
        size_sum += sizes[t]
        evidence_sum += evidence[t]
        freedom += readings[t]
    if not size_sum > 0:
        return np.full(steps, 1.0)
    overall = size_sum / evidence_sum
    level = np.full(steps, overall)
    for rows in WINDOWS:
        total = moving_sum(moving_sum(sizes, rows), rows)
        count = moving_sum(moving_sum(evidence, rows), rows)
        for t in range(steps):
            level[t] = (total[t] + PRIOR_ROWS * rows * level[t]) / (count[t] + PRIOR_ROWS * rows)
    weights, scale, fit = np.empty(steps), 0.0, 0.0
    for t in range(steps):
        level[t] = level[t] ** 2 + (QUIETEST * overall) ** 2  # now a variance, up to `scale`
        scale += squares[t] / level[t] / freedom
    for t in range(steps):
        degrees = tails + width
        weights[t] = degrees / ((degrees - readings[t]) * scale * level[t] + squares[t])
        fit += weights[t] * squares[t] / freedom
    # The step shrinks the mean of w·e² below 1. Unread cells never took it, so need no amends.
    for t in range(steps):
        weights[t] /= 1 + (fit - 1) * readings[t] / width
    return weights
