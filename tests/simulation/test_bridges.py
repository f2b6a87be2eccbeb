import numpy as np
import pytest

from gapmend import InputError
from gapmend.simulation import bridge


def test_the_truth_has_the_stated_frequencies_and_damping():
    site = bridge(100_000, runs=1, frequencies=(3.0, 11.0), damping=(0.01, 0.04))
    modal = site.truth[:, :, 0] @ np.linalg.pinv(site.shapes).T
    for mode, series in enumerate(modal.T):
        # A mode's autocovariance decays like its free vibration.
        covariance = np.array([series[lag:] @ series[: len(series) - lag] for lag in range(30)])
        earlier = np.column_stack([covariance[1:-1], covariance[:-2]])
        weights = np.linalg.lstsq(earlier, covariance[2:])[0]
        pole = np.log(np.roots([1, *-weights])[0]) * site.rate
        assert abs(pole) / (2 * np.pi) == pytest.approx(site.frequencies[mode], rel=0.01)
        assert -pole.real / abs(pole) == pytest.approx(site.damping[mode], rel=0.2)


def test_noise_is_as_stated_and_load_cases_differ():
    site = bridge(noise=0.1)
    assert np.std(site.readings - site.truth) == pytest.approx(0.002, rel=0.02)
    assert site.load_cases == ("wind", "traffic", "earthquake")
    assert site.truth[:, :, 2].std() > 2 * site.truth[:, :, 0].std()


def test_a_seed_fixes_the_table():
    first, again, other = (bridge(50, 4, 2, seed=seed).table(1) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert first.shape == (50, 4)
    assert first.index[10] == 0.1


def test_a_mode_above_half_the_rate_is_refused():
    with pytest.raises(InputError, match="10 Hz"):
        bridge(rate=20)
