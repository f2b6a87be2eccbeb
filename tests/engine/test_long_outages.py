"""Long gaps with causes: each is filled from its drivers, and checked on its own evidence."""

import numpy as np
import pandas as pd
import pytest
from long_outages import GAP, HOUR, ROWS, cracks, outcome, smoothed, table

from gapmend.engine.local.regression import _nested_ridges, _running_averages

pytestmark = pytest.mark.filterwarnings("ignore::gapmend.FindingsWarning")


def test_a_calm_gap_is_filled_closely_and_draws_no_finding():
    error, covered, gap, _ = outcome(cracks())
    assert error < 0.1
    assert covered > 0.75
    assert gap.warning == ""


def test_a_dead_sensor_on_a_moving_slope_goes_on_moving():
    rng = np.random.default_rng(1)
    air = 5 * np.sin(HOUR * np.pi / 12) + 20 * smoothed(rng.normal(size=ROWS), 30)
    truth = table(rng, a=0.01 * HOUR + 0.2 * smoothed(air, 8), air=air)
    error, covered, gap, _ = outcome(truth, rows=slice(-80, None), edges=True)
    assert error < 0.15
    assert covered > 0.75
    assert gap.method.startswith("drivers")
    assert "could not be checked" not in gap.warning


@pytest.mark.parametrize("method", ["auto", "smoother"])
@pytest.mark.parametrize("at", [704, 740])
def test_the_interval_spans_both_levels_of_a_step_too_small_for_screening(at, method):
    truth = cracks()
    truth["a"] += 0.5 * (at <= HOUR)
    _, covered, gap, result = outcome(truth, method=method)
    assert covered > 0.8
    assert "the level jumps" in gap.warning
    assert "jump" not in set(result.findings.code)


@pytest.mark.parametrize("fault", ["drift", "step"])
def test_a_faulty_neighbour_is_left_out(fault):
    truth = cracks(4)
    seen, since = truth.copy(), np.clip(HOUR - 710, 0, None)
    seen["b"] += np.minimum(since / 10, 1) if fault == "step" else since * (since < 25) / 25
    error, covered, gap, _ = outcome(truth, seen)
    assert error < 0.1
    assert covered > 0.75
    assert gap.reason.startswith("b was left out")


def test_a_lone_neighbour_that_strays_and_comes_back_is_doubted():
    truth = cracks()
    seen, ends = truth.copy(), np.linspace(GAP.start, GAP.stop, 6)[1:-1]
    seen["b"] += 4 * truth["b"].std() * np.interp(HOUR, ends, [0, 1, 1, 0])
    _, covered, gap, result = outcome(truth, seen)
    assert "neighbour_unusual" in set(result.findings["code"])
    assert covered > 0.75
    assert not gap.reason  # it may as well be real, so it is not left out


def test_an_average_that_skips_the_lost_channel_is_left_out():
    rng = np.random.default_rng(2)
    truth = cracks(3) + np.column_stack([smoothed(rng.normal(size=ROWS), 9) for _ in range(3)])
    seen = truth.copy()
    seen.iloc[GAP, 0] = np.nan
    _, covered, gap, _ = outcome(truth, seen.assign(average=seen.mean(axis=1)))
    assert covered > 0.6
    assert gap.reason.startswith("average was left out")


def test_a_weekend_is_filled_as_a_weekend():
    load = np.where(HOUR // 24 % 7 < 5, 9, 2) * (1 - np.cos(HOUR * np.pi / 12))
    truth = table(np.random.default_rng(3), a=load + np.random.default_rng(4).normal(size=ROWS) / 5)
    error, covered, _, _ = outcome(truth, rows=slice(24 * 26, 24 * 28))
    assert error < 0.3
    assert covered > 0.75


def test_a_long_blackout_is_one_finding():
    *_, result = outcome(cracks(3), lost="abc")
    (finding,) = result.findings.query("severity != 'note'").itertuples()
    assert finding.code == "long_blackout"
    assert sorted(finding.channel.split(", ")) == list("abc")


def test_an_interval_widens_smoothly():
    *_, result = outcome(cracks(), lost="ab")
    widths = (result.upper - result.lower)["a"].iloc[GAP].to_numpy()[2:-2]
    assert np.abs(np.diff(np.log(widths))).max() < np.log(1.4)


def test_the_fill_does_not_depend_on_units():
    truth = cracks(3)
    plain, scaled = (outcome(each)[-1].data["a"] for each in (truth, truth * [1e-6, -3e4, 1] + 1))
    assert np.allclose(plain, (scaled - 1) * 1e6, atol=1e-3)


def test_a_total_never_runs_backwards_in_a_gap_that_hides_its_reset():
    rain = np.random.default_rng(5).exponential(1, ROWS) * (HOUR % 50 < 6)
    total = rain.cumsum() - rain[:720].sum() * (HOUR >= 720)
    truth = cracks().assign(a=total.round(1))
    _, covered, gap, result = outcome(truth, site={"channels": {"a": {"kind": "cumulative"}}})
    assert result.data["a"].iloc[GAP.start - 1 : GAP.stop].is_monotonic_increasing
    assert covered > 0.8
    assert result.lower["a"].min() >= 0
    assert "the level jumps" in gap.warning


def test_rain_filled_on_request_keeps_its_total():
    rng = np.random.default_rng(6)
    truth = cracks().assign(a=(rng.exponential(2, ROWS) * (rng.random(ROWS) < 0.2)).round(1))
    rows = np.flatnonzero(HOUR % 40 // 10 == 1)
    *_, result = outcome(truth, rows=rows, site={"channels": {"a": {"kind": "rain", "fill": True}}})
    assert result.data["a"].iloc[rows].mean() == pytest.approx(0.4, rel=0.2)


def test_draws_have_the_spread_of_the_interval():
    truth = cracks()
    truth["a"] += 0.5 * (HOUR >= 720)
    *_, result = outcome(truth)
    band = np.quantile([draw["a"].iloc[GAP] for draw in result.draws(200)], [0.05, 0.95], axis=0)
    width = (result.upper - result.lower)["a"].iloc[GAP].mean()
    assert np.ptp(band, axis=0).mean() == pytest.approx(width, rel=0.15)


def test_running_averages_match_pandas():
    series = np.vstack([np.zeros(2), np.random.default_rng(7).normal(size=(30, 2))])
    expected = [smoothed(column, steps) for column in series.T for steps in (2, 5)]
    assert np.allclose(_running_averages(series, np.array([1 / 2, 1 / 5])).T, expected)


def test_nested_ridges_match_dense_solves():
    rng = np.random.default_rng(8)
    rows, scales = rng.normal(size=(2, 3, 40, 6)), rng.uniform(1, 2, (2, 4))
    moments, ridges, counts = rows.mT @ rows, np.array([0.1, 3.0]), np.array([0, 1, 4])
    slopes = _nested_ridges(moments, scales, ridges, counts).reshape(2, 4, 3, 2, 3)
    for block, memory, ridge, nested in np.ndindex(2, 3, 2, 3):
        size, own = counts[nested], moments[block, memory]
        gram = own[:size, :size] + ridges[ridge] * np.diag(scales[block, :size])
        expected = np.append(np.linalg.solve(gram, own[4, :size]), np.zeros(4 - size))
        assert np.allclose(slopes[block, :, memory, ridge, nested], expected)


def test_a_tolerance_says_what_is_at_stake_in_a_channel_of_wide_range():
    truth = cracks(3)
    truth["a"] += HOUR / 5
    for settings, warned in (({}, False), ({"tolerance": 1.0}, True)):
        *_, gap, _ = outcome(truth, lost="abc", site={"channels": {"a": settings}})
        assert ("every channel was out" in gap.warning) == warned


def test_a_surge_that_is_under_way_on_both_sides_is_no_step():
    rng = np.random.default_rng(3)
    surge = 20 * np.cumsum(np.exp(-(((HOUR - 724) / 28) ** 2))) / 50
    truth = table(rng, a=surge, air=np.sin(HOUR * np.pi / 12))
    error, covered, gap, _ = outcome(truth)
    assert error < 1.5
    assert covered > 0.9
    assert "jumps" not in gap.warning


def test_the_interval_of_a_mostly_flat_channel_keeps_to_its_range():
    truth = cracks()
    truth["a"] = truth["a"].where(HOUR % 6 == 0).ffill()  # a slow sensor, held between readings
    rows = (np.arange(100, 1100, 97)[:, None] + np.arange(12)).ravel()
    *_, result = outcome(truth, rows=rows)
    assert (result.upper - result.lower)["a"].max() < 3 * np.ptp(truth["a"])


@pytest.mark.parametrize("witness", [False, True])
def test_the_interval_takes_in_the_snowmelt_of_other_years_unless_a_neighbour_shows_none(witness):
    rng, days, rows = np.random.default_rng(1), np.arange(2200), slice(1170, 1250)
    peaks = np.exp(-(((days % 365 - 110) / 10) ** 2)) * rng.uniform(0.5, 2, 7)[days // 365]
    level = peaks * ~(witness & (days // 365 == 3)) + smoothed(rng.normal(0, 0.4, len(days)), 30)
    truth = pd.DataFrame({"a": level, "b": level * witness}, pd.date_range("2015", periods=2200))
    truth += rng.normal(0, 0.02, truth.shape)
    _, covered, _, result = outcome(truth, rows=rows)
    assert covered > 0.75
    assert ((result.upper - result.lower)["a"].max() < 0.3) == witness
