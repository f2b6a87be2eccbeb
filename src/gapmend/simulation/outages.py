"""The ways in which a logger loses data."""

import numpy as np
import pandas as pd

from gapmend.support.errors import InputError


def with_outages(
    table: pd.DataFrame,
    *,
    lost: float = 0.02,
    sensor_outages: int = 6,
    logger_outages: int = 2,
    longest: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A copy of `table` as a real logger would have delivered it.

    A share `lost` of single readings is empty, one sensor at a time is empty for a stretch, and
    the rows of a logger outage are absent. An outage lasts from a quarter of `longest` steps to
    all of it (by default a fortieth of the table). The first and last rows stay whole.
    """
    steps, channels = table.shape
    longest = max(steps // 40, 1) if longest is None else longest
    if not 1 <= longest <= steps - 2:
        raise InputError(f"An outage of {longest} steps does not fit inside {steps} rows.")
    rng = np.random.default_rng(seed)

    def stretch() -> slice:
        length = rng.integers(max(longest // 4, 1), longest + 1)
        start = rng.integers(1, steps - length)
        return slice(start, start + length)

    empty = rng.random(table.shape) < lost
    empty[[0, -1]] = False
    for channel in np.resize(rng.permutation(channels), sensor_outages):
        empty[stretch(), channel] = True
    logged = np.ones(steps, dtype=bool)
    for _ in range(logger_outages):
        logged[stretch()] = False
    return table.mask(empty).loc[logged]
