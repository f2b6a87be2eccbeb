"""The probability of an exceedance in a gap, against simulated gaps."""

import numpy as np
import pytest
from scipy import stats

from gapmend.results.triggers.probability import FREEDOM, between_readings, probabilities

CELLS, TRIALS = 30, 40_000


def test_one_cell_has_the_tail_of_its_interval():
    margins = np.array([-1.0, 0, 1, 2, 50])
    expected = stats.t.sf(margins * stats.t.ppf(0.95, FREEDOM), FREEDOM)
    found = probabilities(margins, np.ones(5), np.ones(5, dtype=int), 0.9)
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("level", "sign", "halfway"), [(0.3, 1, 0.35), (0.3, -1, 0.25), (0.38, 1, 0.35), (2, 1, 2.05)]
)
def test_a_coarse_sensor_passes_a_level_only_at_its_next_step(level, sign, halfway):
    assert between_readings(level, sign, np.arange(9) / 10) == pytest.approx(halfway)


def test_an_estimate_is_never_certain():
    assert 0.99 < probabilities(np.array([-5.0]), np.zeros(1), np.array([1]), 0.9) < 1


@pytest.mark.parametrize("walks", [False, True])
@pytest.mark.parametrize("margin", [0.5, 1, 2])
def test_it_agrees_with_noise_and_with_random_walks(walks, margin):
    rng = np.random.default_rng(1)
    errors = rng.standard_normal((TRIALS, CELLS + 1))
    if walks:
        errors = (errors - errors.mean(axis=1, keepdims=True)).cumsum(axis=1)
    errors = errors[:, :-1] / np.sqrt(rng.chisquare(FREEDOM, (TRIALS, 1)) / FREEDOM)
    half = np.quantile(np.abs(errors), 0.9, axis=0)
    found = probabilities(np.full(CELLS, margin * half.max()), half, np.array([CELLS]), 0.9)
    assert found == pytest.approx(np.mean(errors.max(axis=1) > margin * half.max()), abs=0.05)
