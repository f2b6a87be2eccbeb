import numpy as np
import pytest

import gapmend
from gapmend.simulation import bridge


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.slow
def test_modes_and_fatigue_survive_lost_packets(together):
    from modal import relative_errors  # needs optional packages

    site = bridge(20_000, 3, 1)
    errors = relative_errors(
        site.readings[:, :, 0],
        site.rate,
        site.frequencies,
        6,
        together,
        range(3),
        ("linear", "draws"),
    )
    frequency, damping, damage = (np.abs(each).max() for each in errors["draws"])
    assert frequency < 0.002
    assert damping < 0.05
    assert damage < 0.03
    assert errors["linear"][2].max() < -0.05


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_draws_are_seeded_keep_the_readings_and_spread_like_the_intervals(method):
    values = np.random.default_rng(0).normal(size=12_000).cumsum()
    values[np.arange(12_000) % 200 > 189] = np.nan
    result = gapmend.fill(values, method)
    draws = np.array(result.draws(60))
    np.testing.assert_array_equal(draws, gapmend.fill(values, method).draws(60))
    filled = result.flags == "filled"
    np.testing.assert_array_equal(draws[:, ~filled], np.tile(values[~filled], (60, 1)))
    inside = (result.lower <= draws) & (draws <= result.upper)
    assert inside[:, filled].mean() == pytest.approx(0.9, abs=0.06)
