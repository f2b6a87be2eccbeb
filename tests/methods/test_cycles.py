import numpy as np
import pytest

from gapmend.methods.cycles import dominant_period
from gapmend.record.record import Record
from gapmend.simulation import slope, with_outages


def drifting(period, steps=3000, seed=0):
    rng = np.random.default_rng(seed)
    values = np.cumsum(0.1 * rng.standard_normal((steps, 3)), axis=0)
    if period:
        values += 4 * np.sin(2 * np.pi * np.arange(steps) / period)[:, None]
    return np.where(rng.random(values.shape) < 0.3, np.nan, values)


@pytest.mark.parametrize(("step", "seconds", "period"), [("1h", 3600, 24), ("15min", 900, 96)])
def test_the_day_is_found_through_gaps_and_spikes(step, seconds, period):
    table = with_outages(slope(step=step).readings, lost=0.2).asfreq(step)
    assert dominant_period(Record.of(table, seconds)) == period


def test_a_year_is_given_exactly():
    assert dominant_period(Record.of(drifting(365.25), 86_400)) == 365.25


def test_a_cycle_off_the_calendar_is_found_in_any_unit():
    values = drifting(37.3)
    period = dominant_period(Record.of(values))
    assert period == pytest.approx(37.3, abs=0.05)
    assert dominant_period(Record.of(values * [1e-6, 1, 1e4] + 50)) == period


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_has_no_cycle(seed):
    assert dominant_period(Record.of(drifting(None, seed=seed), 3600)) is None


@pytest.mark.parametrize("steps", [3, 10, 500])
def test_a_straight_line_has_no_cycle(steps):
    assert dominant_period(Record.of(0.1 * np.arange(steps))) is None
