import numpy as np
import pytest

from gapmend.methods.baselines import interpolate
from gapmend.record.record import Record


@pytest.mark.parametrize("loss", [0.0, 0.3, 0.95])
def test_lines_follow_elapsed_time_and_stay_inside_their_segment(loss):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((90, 5)) < loss, np.nan, rng.normal(size=(90, 5)))
    elapsed, bounds = rng.uniform(0.1, 3, 90).cumsum(), np.array([0, 1, 30, 34, 90])
    record = Record(values, elapsed, bounds, Record.of(values).channels, None)
    expected = np.full_like(values, np.nan)
    for rows in record.segments:
        for column, known in enumerate(record.known[rows].T):
            if known.any():
                times, readings = elapsed[rows], values[rows, column]
                expected[rows, column] = np.interp(times, times[known], readings[known])
    np.testing.assert_allclose(interpolate(record), expected, atol=1e-12)
