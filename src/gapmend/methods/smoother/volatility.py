"""How volatile each row is: the weight 1/σₜ² of its equation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel

WINDOWS = (256, 64, 16, 4)  # each local level is pulled towards the one before it
PRIOR_ROWS = 4.0
QUIETEST = 0.01  # σₜ never falls below this share of its mean


@kernel
def moving_sum(values: NDArray[Any], width: int) -> NDArray[Any]:
    """Sums over a centred window of `width` rows (made odd)."""
    half, steps = width // 2, len(values)
    before = np.empty(steps + 2 * half + 1, values.dtype)  # [t]: the sum before row t − half
    for t in range(half + 1):
        before[t] = 0
    total = before[0]
    for t in range(steps):
        total += values[t]
        before[np.uint64(t + half + 1)] = total
    for t in range(steps + half + 1, len(before)):
        before[t] = total
    sums, through = np.empty(steps, values.dtype), before[2 * half + 1 :]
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
    pairs = np.empty(steps, np.complex128)  # two running sums then take the time of one
    size_sum = evidence_sum = freedom = 0.0
    for t in range(steps):
        size = np.sqrt(max(sizes[t] * evidence[t], 0.0)) / (5 * width)
        pairs[t] = complex(size, evidence[t] / (5 * width))
        size_sum += size
        evidence_sum += evidence[t] / (5 * width)
        freedom += readings[t]
    if not size_sum > 0:
        return np.full(steps, 1.0)
    overall = size_sum / evidence_sum
    level = np.full(steps, overall)
    for rows in WINDOWS:
        sums, prior = moving_sum(moving_sum(pairs, rows), rows), PRIOR_ROWS * rows
        for t in range(steps):
            level[t] = (sums[t].real + prior * level[t]) / (sums[t].imag + prior)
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
