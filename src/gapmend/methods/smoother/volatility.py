"""How lively each row is: the weight 1/σₜ² of its equation."""

import numpy as np

from gapmend.compute import kernel
from gapmend.record import Floats

WINDOWS = (256, 64, 16, 4)  # each local level is pulled towards the one before it
PRIOR_ROWS = 4.0
QUIETEST = 0.01  # σₜ never falls below this share of its mean


@kernel
def moving_sum(values: Floats, width: int) -> Floats:
    """Sums over a centred window of `width` rows (made odd)."""
    half, steps = width // 2, len(values)
    before = np.zeros(steps + 1)
    for t in range(steps):
        before[t + 1] = before[t] + values[t]
    sums = np.empty(steps)
    for t in range(steps):
        sums[t] = before[min(t + half + 1, steps)] - before[max(t - half, 0)]
    return sums


def row_weights(squares: Floats, readings: Floats, width: int, tails: float) -> Floats:
    """Weights from each row's squared whitened error under the best fill.

    Those errors have as many degrees of freedom as there are `readings`, not cells. The local
    level averages their root, which an outlier moves less. A Student-t step then discounts each
    row's own surprise.
    """
    if not squares @ (readings > 0) > 0:
        return np.ones(len(squares))
    nearby = moving_sum(readings, 5)
    evidence = nearby / (5 * width)
    sizes = np.sqrt(moving_sum(squares, 5) / np.maximum(nearby, 1e-9)) * evidence
    overall = sizes.sum() / evidence.sum()
    level = np.full(len(squares), overall)
    for rows in WINDOWS:
        total, count = (moving_sum(moving_sum(each, rows), rows) for each in (sizes, evidence))
        level = (total + PRIOR_ROWS * rows * level) / (count + PRIOR_ROWS * rows)
    variance = level**2 + (QUIETEST * overall) ** 2
    variance *= (squares / variance).sum() / readings.sum()
    weights = (tails + width) / ((tails + width - readings) * variance + squares)
    # The step shrinks the mean of w·e² below 1. Unread cells never took it, so need no amends.
    return np.asarray(weights * (readings.sum() / (weights @ squares)) ** (readings / width))
