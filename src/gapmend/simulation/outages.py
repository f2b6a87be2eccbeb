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
    """Lose readings from a table, as a real logger would. The first and last rows stay whole.

    Args:
        table: A column for each sensor.
        lost: The share of single readings that are made empty.
        sensor_outages: The number of stretches in which one sensor is empty.
        logger_outages: The number of stretches whose rows are absent.
        longest: The most steps in an outage; the least is a quarter of it. None takes a fortieth
            of the table.
        seed: The same seed gives the same losses.

    Returns:
        A copy of the table, with gaps.

    Examples:
        >>> table = pd.DataFrame({"tilt": np.arange(100.0)})
        >>> len(with_outages(table, logger_outages=1, longest=1))
        99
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
