import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend.engine.chunked import chunk_sizes, coarse_trend
from gapmend.methods import Smoother

STEPS = 16_000  # in chunks of 1,000 rows, and thinned to one row in 32
GAP = np.s_[5300:6800, 0]
QUICK = Smoother(order=4, brief=True)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(STEPS, 3))


def shaking():
    """One vibration, which every channel reads to a twentieth of its size."""
    return noise(1)[:, :1] * [1, 2, -1] + noise() / 20


@pytest.fixture
def filled(small_chunks):
    def fill(truth, *gaps, method=QUICK, **options):
        gappy = truth.copy()
        for gap in gaps or [GAP]:
            gappy[gap] = np.nan
        small_chunks()
        return gapmend.fill(pd.DataFrame(gappy, np.arange(STEPS) / 100), method, **options)

    return fill


def scores(result, truth, cells=GAP):
    """The mean error, the mean half-width, and the coverage."""
    value, lower, upper = (x.to_numpy()[cells] for x in (result.data, result.lower, result.upper))
    inside = (lower <= truth[cells]) & (truth[cells] <= upper)
    return np.abs(value - truth[cells]).mean(), (upper - lower).mean() / 2, inside.mean()


@pytest.mark.parametrize("gap", [GAP, np.s_[5300:10_600, 0]], ids=["a tenth", "a third"])
def test_a_lost_channel_is_as_sure_as_the_others_make_it(filled, gap):
    deviation = np.sqrt(1 + 1 / 5) / 20  # of the best fill's error
    error, half_width, coverage = scores(filled(shaking(), gap, max_gap=6000), shaking(), gap)
    assert error < 1.1 * 0.798 * deviation
    assert half_width < 1.6 * 1.645 * deviation
    assert coverage > 0.85


def test_drift_under_the_vibration_widens_the_interval_and_leaves_no_seam(filled):
    drift = noise(2).cumsum(axis=0) / 100
    result = filled(shaking() + drift)
    errors = (result.data.to_numpy() - shaking() - drift)[5299:6801, 0]
    assert np.abs(np.diff(errors)).max() < 0.5  # the readings move by 1.4 a step
    _, half_width, coverage = scores(result, shaking() + drift)
    assert 0.15 < half_width < 1
    assert coverage > 0.8


def test_the_interval_widens_where_the_other_channels_drop_out_too(filled):
    dropouts = [np.s_[start : start + 20] for start in range(5315, 6700, 160)]
    result = filled(shaking(), GAP, *dropouts)
    assert scores(result, shaking(), (np.r_[*dropouts], 0))[2] > 0.8


def test_a_blackout_allows_for_a_cycle_that_the_thinned_rows_cannot_show(filled):
    truth = np.cos(2 * np.pi * np.arange(STEPS) / 32)[:, None] + noise() / 20
    assert scores(filled(truth, np.s_[5300:6800]), truth)[2] > 0.85


@pytest.mark.parametrize("wild", [9e5, 1.7e308])
def test_the_fill_does_not_start_from_a_wild_reading(filled, wild):
    readings = shaking()
    readings[[3200, 5299], 0] = wild
    result = filled(readings)
    assert result.flags.iloc[5299, 0] == "suspect"
    assert scores(result, readings)[0] < 0.06


def test_a_fill_that_strays_adds_no_detail_and_is_told_of(filled, monkeypatch):
    monkeypatch.setattr(coarse_trend, "STRAY", 0.01)
    result = filled(shaking())
    assert any("only the slow trend was filled" in warning for warning in result.warnings)
    assert scores(result, shaking())[2] > 0.8


def test_a_saved_model_is_not_trusted_with_a_sensor_that_was_turned_round(small_chunks):
    model = gapmend.fit(pd.DataFrame(shaking()[:3000], np.arange(3000) / 100), QUICK)
    truth = shaking() * [-1, 1, 1]
    gappy = pd.DataFrame(truth.copy(), np.arange(STEPS) / 100)
    gappy.iloc[GAP] = gappy.iloc[9000:15_000:9, 0] = np.nan
    small_chunks()
    result = model.fill(gappy)
    assert scores(result, truth)[2] > 0.8
    assert scores(result, truth, np.s_[9000:15_000:9, 0])[2] > 0.8
    assert "0" in set(result.findings.query("code == 'model_misfit'")["channel"])


def test_each_kind_of_channel_keeps_to_what_it_can_read(filled):
    turning = np.arange(STEPS) / 17 + noise()[:, 0]  # through north in the gap
    truth = np.column_stack([turning % 360, np.abs(noise()[:, 1]).cumsum(), turning // 170 % 2])
    kinds = [{"kind": "angle"}, {"kind": "cumulative"}, {"kind": "status", "fill": True}]
    site = {"channels": {str(column): kind for column, kind in enumerate(kinds)}}
    angle, total, state = filled(truth, np.s_[5300:6800], method="linear", site=site).data.T.values
    assert ((angle >= 0) & (angle < 360)).all()
    assert np.abs((angle - turning + 180) % 360 - 180).max() < 10
    assert np.diff(total).min() >= 0
    assert set(state) == {0, 1}


def test_a_trigger_and_a_tolerance_hold_between_the_thinned_rows(filled):
    truth = shaking()
    truth[6001] = [4.5, 9, -4.5]
    site = {"channels": {"0": {"triggers": [4.5]}}}
    gap = filled(truth, site=site).gaps.query("steps == 1500").iloc[0]
    assert "crosses the trigger level" in gap["warning"]
    result = filled(truth, GAP, np.s_[6001:6020], site={"channels": {"0": {"tolerance": 0.8}}})
    assert "wider than the tolerance" in result.gaps.query("steps == 1500").iloc[0]["reason"]
    assert result.data.iloc[GAP].isna().all()


@pytest.mark.parametrize("gap", [GAP, np.s_[5300:6800]], ids=["one channel", "a blackout"])
def test_draws_are_as_rough_as_the_readings_and_wander_as_far_as_the_interval(filled, gap):
    result = filled(noise().cumsum(axis=0), gap)
    draws = np.array([each.to_numpy()[GAP] for each in result.draws(12)])
    assert 0.8 < np.diff(draws).std() < 1.25
    assert 0.5 < draws[:, 750].std() / np.sqrt(750 / 2) < 1.6


def test_a_blackout_that_would_take_much_memory_is_filled_on_the_thinned_record(
    filled, monkeypatch
):
    monkeypatch.setattr(chunk_sizes, "BLACKOUT_PAIRS", 100)
    blackout = np.s_[5300:5500]
    result = filled(shaking(), blackout, np.s_[9300:9500, 0])
    thinned = result.gaps["reason"].str.contains("one reading in")
    assert thinned.tolist() == [True, False, True, True]
    error, half_width, coverage = scores(result, shaking(), blackout)
    assert coverage > 0.85
    assert half_width < 4 * error  # twice would be ideal, but it spans only six thinned rows
