import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator

from gapmend.methods.baselines import interpolate, monotone_cubics
from gapmend.record.record import Record


def scipys_cubics(times, read, readings):
    if len(read) == 1:
        return readings
    return PchipInterpolator(read, readings)(times.clip(read[0], read[-1]))


@pytest.mark.parametrize("loss", [0.0, 0.3, 0.6, 0.95])
@pytest.mark.parametrize(
    ("curves", "reference"), [(interpolate, np.interp), (monotone_cubics, scipys_cubics)]
)
def test_curves_follow_elapsed_time_and_stay_inside_their_segment(loss, curves, reference):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((90, 40)) < loss, np.nan, rng.normal(size=(90, 40)))
    values[:, ::2] = values[:, ::2].round()  # with level stretches
    elapsed, bounds = rng.uniform(0.1, 3, 90).cumsum(), np.array([0, 1, 30, 34, 90])
    record = Record(values, elapsed, bounds, Record.of(values).channels, None)
    expected = np.full_like(values, np.nan)
    for rows in record.segments:
        for column, known in enumerate(record.known[rows].T):
            if known.any():
                times, readings = elapsed[rows], values[rows, column]
                expected[rows, column] = reference(times, times[known], readings[known])
    np.testing.assert_allclose(curves(record), expected, atol=1e-12)
