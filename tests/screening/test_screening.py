import numpy as np
import pytest

from gapmend.record.codes import Reason
from gapmend.screening.changes import resolution
from gapmend.screening.level_shifts import find_steps
from gapmend.screening.outliers import screen
from gapmend.simulation import bridge, slope

STEPS = np.arange(2000)


def verdicts_of(values):
    rows = np.flatnonzero(~np.isnan(values))
    verdicts = np.zeros(len(values), dtype=int)
    verdicts[rows] = screen(rows, values[rows], resolution(values))
    return verdicts


def noisy(course, seed=0, noise=0.05):
    return course + np.random.default_rng(seed).normal(0, noise, len(course))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("failure", [False, True])
def test_a_slopes_spikes_are_found_and_nothing_else(seed, failure):
    site = slope(spikes=8, failure=failure, seed=seed)
    found = site.readings.drop(columns="rain_mm").apply(
        lambda series: verdicts_of(series.to_numpy()) > 0
    )
    assert not (found & ~site.spikes[found.columns]).any(axis=None)
    assert found.to_numpy().sum() >= 7


@pytest.mark.parametrize("seed", range(3))
def test_earthquakes_and_traffic_are_not_spikes(seed):
    readings = bridge(seed=seed).readings
    readings[np.random.default_rng(seed).random(readings.shape) < 0.1 * seed] = np.nan
    assert not any(verdicts_of(series).any() for series in readings.reshape(len(readings), -1).T)


REAL_EVENTS = {
    "flood": 40 * np.exp(-np.maximum(STEPS - 900, 0) / 3) * (STEPS >= 900),
    "floods, one of them brief": sum(
        40
        * np.exp(-np.maximum(STEPS - start, 0) / (30 if start != 950 else 0.7))
        * (start <= STEPS)
        for start in range(50, 2000, 300)
    ),
    "hammer blow": 50 * np.exp(-np.abs(STEPS - 900) / 8) * np.cos(STEPS * 2.1) * (STEPS >= 900),
    "onset of failure": np.maximum(STEPS - 1994, 0) ** 3.0,
    "slide and re-zeroing": np.clip(STEPS - 900, 0, 30) * 5.0 * (STEPS < 1050),
    "step": 30.0 * (STEPS > 1200),
}


@pytest.mark.parametrize("name", REAL_EVENTS)
def test_real_extremes_survive(name):
    assert not verdicts_of(noisy(REAL_EVENTS[name])).any()


def test_a_slide_whose_start_lies_in_a_gap_survives():
    values = noisy(REAL_EVENTS["slide and re-zeroing"])
    values[895:935] = np.nan
    assert not verdicts_of(values).any()


@pytest.mark.parametrize("length", [1, 3, 30, 400])
@pytest.mark.parametrize("start", [0, 700, None])
def test_an_error_code_is_found_however_long_and_wherever(length, start):
    values = noisy(np.sin(STEPS / 50))
    start = len(values) - length if start is None else start
    values[start : start + length] = -7999
    np.testing.assert_array_equal(verdicts_of(values) > 0, values == -7999)


@pytest.mark.parametrize("length", [5, 20, 120])
def test_a_burst_of_noise_is_found(length):
    rng = np.random.default_rng(length)
    values = noisy(np.sin(STEPS / 50))
    values[700 : 700 + length] += rng.uniform(100, 900, length) * rng.choice([-1, 1], length)
    np.testing.assert_array_equal(np.flatnonzero(verdicts_of(values)), np.arange(700, 700 + length))


def test_a_stuck_sensor_is_found_but_a_dry_well_and_a_coarse_gauge_are_not():
    values = noisy(np.sin(STEPS / 50))
    values[700:760] = values[700]
    np.testing.assert_array_equal(
        np.flatnonzero(verdicts_of(values) == Reason.STUCK), np.arange(701, 760)
    )
    assert not verdicts_of(np.maximum(noisy(np.sin(STEPS / 50)), 0)).any()
    assert not verdicts_of(noisy(np.sin(STEPS / 300), noise=0.01).round(1)).any()


def test_a_flicker_of_one_digit_is_not_a_spike():
    values = np.full(500, 12.3)
    values[[100, 300]] = 12.4
    assert resolution(values) == pytest.approx(0.1)
    assert not verdicts_of(values).any()


def test_steps_are_found_but_not_floods_or_shaking():
    def steps(values):
        return find_steps(STEPS, noisy(values), 0.0).tolist()

    assert steps(REAL_EVENTS["step"]) == [1200]
    assert steps(REAL_EVENTS["flood"]) == steps(REAL_EVENTS["hammer blow"]) == []
