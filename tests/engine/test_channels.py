"""What a channel's kind, bounds and rulings mean for its fill."""

import numpy as np
import pandas as pd

import gapmend

STEPS = np.arange(800)


def filled(values, site=None, **settings):
    index = pd.date_range("2024-01-01", periods=len(values), freq="1h", name="time")
    site = {"channels": {"u": settings}, **(site or {})}
    return gapmend.fill(pd.DataFrame({"u": values}, index=index), site=site)


def with_gaps(truth, *gaps):
    values = truth.copy()
    for start, stop in gaps:
        values[start:stop] = np.nan
    return values


def test_an_angle_goes_the_short_way_round():
    truth = (STEPS * 1.7 + np.random.default_rng(0).normal(0, 0.3, 800)) % 360
    result = filled(with_gaps(truth, (205, 220), (420, 426)), kind="angle")
    fill = result.data["u"].to_numpy()
    assert np.abs((fill - truth + 180) % 360 - 180).max() < 2
    assert ((fill >= 0) & (fill < 360)).all()
    assert (result.upper - result.lower).max(axis=None) < 10


def test_a_cumulative_channel_runs_backwards_only_at_its_reset():
    rain = np.random.default_rng(0).exponential(3, 800) * (
        np.random.default_rng(1).random(800) < 0.2
    )
    truth = np.concatenate([rain[:400].cumsum(), rain[400:].cumsum()])
    result = filled(with_gaps(truth, (100, 140), (390, 410), (600, 630)), kind="cumulative")
    falls = np.flatnonzero(np.diff(result.data["u"]) < 0)
    assert ((falls >= 389) & (falls < 410)).all()
    assert result.lower["u"].iloc[100:140].min() >= truth[99]
    assert result.upper["u"].iloc[100:140].max() <= truth[140]
    assert list(result.gaps["warning"].str.contains("level jumps")) == [False, True, False]


def test_rain_and_status_are_neither_filled_nor_screened():
    values = with_gaps(np.random.default_rng(0).random(800).round(1), (100, 102))
    values[300] = 90
    for kind in ("rain", "status"):
        gaps = filled(values, kind=kind).gaps
        assert list(gaps["reason"]) == [f"this {kind} channel is not filled"]


def test_a_status_filled_on_request_takes_only_states_that_were_seen():
    result = filled(with_gaps(STEPS // 100 % 2 * 3.0, (95, 105)), kind="status", fill=True)
    assert set(result.data["u"]) == {0, 3}


def test_bounds_flag_readings_and_hold_estimates():
    truth = np.maximum(np.sin(STEPS / 20) + np.random.default_rng(0).normal(0, 0.02, 800), 0)
    values = with_gaps(truth, (60, 100))
    values[300] = 1.6
    result = filled(values, minimum=0, maximum=1.5)
    assert result.lower["u"].min() == 0
    assert result.gaps["reason"].iloc[-1] == "outside the channel's bounds"


def test_a_tolerance_and_a_veto_leave_whole_gaps_and_say_why():
    values = with_gaps(
        np.random.default_rng(0).normal(size=800).cumsum(), (100, 101), (300, 360), (500, 502)
    )
    veto = {"veto": [{"time": "2024-01-21 20:00", "reason": "crane on deck"}]}
    gaps = filled(values, veto, tolerance=3.0).gaps
    assert list(gaps["flag"]) == ["filled", "missing", "missing"]
    assert "tolerance of ±3" in gaps["reason"].iloc[1]
    assert gaps["reason"].iloc[2] == "vetoed: crane on deck"


def test_a_suspect_reading_is_replaced_only_on_request():
    truth = np.sin(STEPS / 40) + np.random.default_rng(0).normal(0, 0.01, 800)
    values = np.where(STEPS == 400, 9.0, truth)
    assert gapmend.fill(values).data[400] == 9
    result = gapmend.fill(values, replace_suspects=True)
    assert result.flags[400] == "filled"
    assert abs(result.data[400] - truth[400]) < 0.05
    assert result.gaps["reason"].iloc[0] == "replaces a suspect reading: a spike"
