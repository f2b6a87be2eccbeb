import numpy as np
import pandas as pd
import pytest

from gapmend.simulation import slope


def test_readings_leave_the_truth_only_at_the_listed_spikes():
    site = slope(spikes=7)
    assert site.spikes.to_numpy().sum() == 7
    assert ((site.readings - site.truth).abs() > 0.2).equals(site.spikes)


def test_the_slope_creeps_faster_after_rain():
    daily = slope().truth.resample("D").mean()
    speed = daily["extensometer_1_mm"].diff()
    assert speed.mean() > 0.04
    assert speed.corr(daily["pore_pressure_kpa"]) > 0.6
    assert daily["pore_pressure_kpa"].diff().corr(daily["rain_mm"].shift()) > 0.6


@pytest.mark.parametrize("step", ["1h", "15min"])
def test_the_crack_closes_in_the_afternoon_heat(step):
    truth = slope(step=step).truth
    swing = truth - truth.rolling("1D", center=True).mean()
    by_hour = swing.groupby(truth.index.hour).mean()
    assert by_hour["air_temp_c"].idxmax() in (14, 15)
    assert by_hour["crackmeter_mm"].idxmin() in (16, 17)


def test_inverse_velocity_points_to_the_failure():
    site = slope(failure=True)
    last = site.truth["extensometer_1_mm"].iloc[-40:]
    hours = (last.index[1:] - site.failure) / pd.Timedelta(hours=1)
    gradient, intercept = np.polyfit(hours, 1 / np.diff(last), 1)
    assert -intercept / gradient == pytest.approx(0, abs=4)
    assert slope().failure is None


def test_a_seed_fixes_the_readings():
    first, again, other = (slope(10, 5, spikes=0, seed=seed).readings for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert first.shape == (10, 9)
