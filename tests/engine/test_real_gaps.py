"""Faults that real gaps bring and hidden readings do not, each with a known answer."""

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend.simulation import bridge, slope, with_outages


def hourly(values, name="u"):
    index = pd.date_range("2024-01-01", periods=len(values), freq="1h", name="time")
    return pd.DataFrame({name: values}, index=index)


def holds(result, truth, rows):
    return np.mean(
        (result.lower.iloc[rows, 0] <= truth[rows]) & (truth[rows] <= result.upper.iloc[rows, 0])
    )


def warnings_of(result):
    return "; ".join(result.gaps["warning"])


@pytest.mark.parametrize("seed", range(4))
def test_wild_readings_between_short_gaps_do_not_reach_the_fill(seed):
    rng = np.random.default_rng(seed)
    values = (2600 + rng.normal(0, 2, 900)).round()
    wild = 400 + np.array([0, 1, 4, 5, 6, 11, 12, 16, 20, 21, 22, 27])
    values[396:432] = np.nan
    values[wild] = rng.uniform(17_000, 23_000, 12).round()
    result = gapmend.fill(values)
    assert (result.flags[wild] == "suspect").all()
    filled = result.data[result.flags == "filled"]
    assert len(filled) == 24
    assert np.abs(filled - 2600).max() < 10


@pytest.mark.parametrize("method", ["auto", "smoother"])
def test_the_last_readings_of_a_failing_slope_are_not_spikes(method):
    seconds = np.arange(6000.0)
    truth = 60 + 5000 / (6003 - seconds) ** 0.9 + seconds / 100
    values = truth + np.random.default_rng(0).normal(0, 0.05, 6000)
    values[-300:-10] = np.nan
    result = gapmend.fill(hourly(values), method)
    assert (result.flags.iloc[-10:, 0] == "measured").all()
    fill = result.data.iloc[-300:-10, 0].to_numpy()
    assert fill.min() > values[-301] - 1
    assert fill.max() <= values[-10]
    assert "rate differs" in warnings_of(result)


@pytest.mark.parametrize("method", ["auto", "smoother"])
def test_a_leading_gap_stays_among_the_readings(method):
    table = slope(1500, spikes=0).readings.iloc[:, :-1].copy()
    column = table.columns[-1]
    truth = table[column].copy()
    table.iloc[:120, -1] = np.nan
    fill = gapmend.fill(table, method, edges=True).data[column].iloc[:120]
    assert fill.between(truth.min() - 3, truth.max() + 3).all()


@pytest.mark.parametrize("method", ["auto", "smoother"])
def test_an_early_gap_in_exponential_growth_is_filled_at_its_own_scale(method):
    truth = np.exp(np.arange(1200) / 100)
    values = truth * np.random.default_rng(0).normal(1, 0.01, 1200)
    values[300:400] = np.nan  # the truth runs from 20 to 54
    result = gapmend.fill(values, method)
    assert np.abs(result.data - truth)[300:400].max() < 6
    assert (result.upper - result.lower)[300:400].max() < 100


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("seed", range(2))
def test_acceleration_is_not_hidden(noise, seed):
    days = np.arange(29 * 24 + 1) / 24
    truth = -100 * np.log(1 - days / 30)
    gap = np.flatnonzero((days >= 22) & (days < 28))
    values = truth + np.random.default_rng(seed).normal(0, noise, len(days))
    values[gap] = np.nan
    table = hourly(values)
    result = gapmend.fill(table, max_gap="7d")
    errors = [
        np.abs(each["u"].to_numpy() - truth)[gap].mean()
        for each in (result.data, table.interpolate())
    ]
    assert errors[0] < errors[1] / 4
    assert holds(result, truth, gap) == 1
    assert "rate differs" in warnings_of(result)
    assert "rate differs" in result.summary()


def test_a_gap_before_suspect_last_readings_is_not_forecast():
    values = 10 + np.random.default_rng(0).normal(0, 0.1, 500)
    values[470:498], values[498:] = np.nan, -7999
    result = gapmend.fill(values)
    assert list(result.flags[497:]) == ["missing", "suspect", "suspect"]
    assert "forecast" in result.gaps["reason"].iloc[0]


def test_a_gap_that_may_hide_the_rest_of_a_peak_is_left_and_a_ruling_settles_it():
    rng = np.random.default_rng(0)
    values = 3 * np.sin(np.arange(1500) / 200) + rng.normal(0, 0.05, 1500)
    values[700] += 4
    values[701:730] = np.nan
    table = hourly(values)
    result = gapmend.fill(table)
    assert list(result.gaps["flag"]) == ["suspect", "missing"]
    assert "confirm or exclude" in result.gaps["reason"].iloc[1]
    for ruling, first in (("exclude", "suspect"), ("confirm", "measured")):
        site = {ruling: [{"time": str(table.index[700]), "reason": "checked on site"}]}
        assert list(gapmend.fill(table, site=site).flags["u"].iloc[700:702]) == [first, "filled"]


@pytest.fixture(scope="module")
def site():
    truth = slope(2000, spikes=0, seed=3).readings.iloc[:, :-1]
    gappy = with_outages(truth, sensor_outages=40, logger_outages=0, longest=20, seed=1)
    return truth, gappy, errors_of(truth, gappy)


def errors_of(truth, gappy):
    filled = gapmend.fill(gappy).data[truth.columns]
    return (filled - truth).abs()[gappy[truth.columns].isna()].mean()


def test_a_rezeroing_neither_spoils_its_channel_nor_leaks_into_others(site):
    truth, gappy, errors = site
    row = 900 + np.argmax(gappy.iloc[899:, 0].notna().rolling(2).sum().iloc[1:] == 2)
    jump = np.zeros(truth.shape)
    jump[row:, 0] = -40
    assert (errors_of(truth + jump, gappy + jump) < 1.2 * errors).all()


def test_a_wild_channel_does_not_spoil_the_others(site):
    truth, gappy, errors = site
    rng = np.random.default_rng(0)
    wild = rng.standard_cauchy(len(truth)) * 10.0 ** rng.integers(0, 6, len(truth))
    assert (errors_of(truth, gappy.assign(wild=wild)) < 1.2 * errors).all()


@pytest.mark.parametrize("declared", [False, True])
def test_a_step_inside_a_gap_is_warned_of_and_spanned(declared):
    size = 0.8 if declared else 25
    rng = np.random.default_rng(0)
    truth = np.sin(np.arange(1500) / 90) + size * (np.arange(1500) >= 705)
    table = hourly(truth + rng.normal(0, 0.02, 1500))
    table.iloc[700:740] = np.nan
    events = [{"time": str(table.index[720]), "reason": "re-zeroed"}] * declared
    result = gapmend.fill(table, site={"event": events})
    assert ("level jumps" in warnings_of(result)) != declared
    assert any("level jumps" in warning for warning in result.warnings) != declared
    assert holds(result, truth, np.arange(700, 740)) == 1


def test_a_gap_over_a_peak_is_warned_of():
    table = bridge(4000, 4, 3).table(run=2)
    column = table.columns[0]
    peak = int(np.argmax(table[column]))
    limit = table[column].iloc[peak - 1] + 1e-9
    over_range = table.assign(**{column: table[column].where(table[column].abs() <= limit)})
    gaps = gapmend.fill(over_range).gaps
    at_peak = gaps[gaps["start"] == table.index[peak]]
    assert "near the channel's extreme" in at_peak["warning"].item()


def test_a_fill_that_loses_the_cycle_is_warned_of_and_the_default_keeps_it():
    hours = np.arange(2400)
    table = hourly(np.sin(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(0, 0.1, 2400))
    table.iloc[1000:1200] = np.nan
    straight = warnings_of(gapmend.fill(table, "linear"))
    assert "spans most of the channel's range" in straight
    assert "no better than the channel's mean" in straight
    assert warnings_of(gapmend.fill(table)) == ""


def test_an_interval_that_crosses_a_trigger_level_is_warned_of():
    table = hourly(np.arange(600) / 10 + np.random.default_rng(0).normal(0, 0.1, 600))
    table.iloc[100:110] = table.iloc[295:305] = np.nan
    gaps = gapmend.fill(table, site={"channels": {"u": {"triggers": [30]}}}).gaps
    assert list(gaps["warning"]) == ["", "the interval crosses the trigger level 30"]


def test_ordinary_gaps_raise_few_warnings():
    table = with_outages(bridge(4000, 4, 1).table(), longest=20)
    assert (gapmend.fill(table).gaps["warning"] != "").mean() < 0.03


def test_a_collapse_neither_rings_on_nor_gets_a_narrow_interval():
    steps = np.arange(6000)
    truth = np.where(steps < 5000, 0.06 + 1 / (5000.2 - np.minimum(steps, 4999)) ** 2, 1.6)
    values = (truth + np.random.default_rng(0).normal(0, 2e-4, 6000)).round(4)
    values[[*range(100, 4900, 40), 4999, 5015]] = np.nan
    result = gapmend.fill(values)
    assert result.data[5015] == pytest.approx(1.6, abs=0.003)
    assert result.upper[4999] - result.lower[4999] > 0.5
    assert "could not be checked" in result.gaps["warning"].iloc[-2]


@pytest.mark.parametrize("method", ["auto", "smoother"])
def test_a_saved_model_is_not_misled_by_a_sensor_rezeroed_since(method):
    truth = bridge(5000, 4, 1).table()
    model = gapmend.fit(truth.iloc[:3000], method)
    truth = truth.iloc[3000:]
    gappy = with_outages(truth, sensor_outages=12, logger_outages=0)
    shift = truth.std() * [0, 3, 0, 0]
    before, after = (
        (model.fill(gappy + offset).data - truth - offset).abs().sum() for offset in (0, shift)
    )
    assert (after < 1.15 * before).all()
