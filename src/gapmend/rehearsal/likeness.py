"""How alike the errors within a rehearsed gap are, which decides how sure a mean over it is."""

import numpy as np

from gapmend.rehearsal.predictions import Predictions
from gapmend.support.arrays import Floats, Ints

# Errors are compared at lags of (length / 3) ** power. Two cells lie a third apart on average.
LAG_POWERS = {"unlike_near": 0.0, "unlike_mid": 0.5, "unlike_far": 1.0}
LIKENESS = ("rank_square", *LAG_POWERS)


def far_lag(length: Floats | Ints) -> Floats:
    return np.maximum(length / 3, 1)


def likeness(cells: Predictions, signed_ranks: Floats) -> list[Floats]:
    """For each cell, the amounts whose means are `LIKENESS`.

    With z for an error's signed rank, they are z², and (z − z′)² / 2 for a cell z′ at each lag.
    The ratio of the means is 1 − the rank correlation.
    """
    ranks, place = np.nan_to_num(signed_ranks), np.arange(len(cells))
    count = np.bincount(cells.gap)
    stop, far = np.cumsum(count)[cells.gap], far_lag(count)
    amounts = [ranks**2]
    for power in LAG_POWERS.values():
        lag = (np.rint(far**power).astype(np.int64) * (count > 1))[cells.gap]
        other = np.where(place + lag < stop, place + lag, place - lag)
        amounts.append((ranks - ranks[other]) ** 2 / 2)
    return amounts
