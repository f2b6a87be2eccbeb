import numpy as np
import pytest

from gapmend.plots.figures import packed, unpacked

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("seconds", "single"),
    [(np.arange(0, 600, 0.05), True), (np.cumsum(RNG.random(900)), False), ([7.0], False)],
    ids=["even", "irregular", "one"],
)
def test_times_come_back_exactly(seconds, single):
    times = np.append(seconds, np.nan)
    assert packed(times, exact=True)["single"] == single
    np.testing.assert_allclose(unpacked(packed(times, exact=True)), times, rtol=0, atol=1e-9)


def test_dates_come_back_to_the_millisecond():
    times = np.datetime64("2025-01-01T00:00:00.005") + 600_000 * RNG.permutation(500_000)[:900]
    stored = packed(times.astype(np.int64), dated=True)
    assert stored["single"]
    assert (unpacked(stored) == times).all()


@pytest.mark.parametrize("offset", [0, 4e6, -1e-12])
def test_a_small_movement_of_a_large_value_is_kept(offset):
    values = offset + 1e-4 * (abs(offset) or 1) * RNG.standard_normal((50, 2))
    np.testing.assert_allclose(unpacked(packed(values)), values, rtol=0, atol=1e-7 * np.ptp(values))
