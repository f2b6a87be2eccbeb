import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gapmend
from gapmend.engine.chunked import refit_windows
from gapmend.methods import Smoother

STEPS = 8000  # eight chunks, whose longest own gap is 250 rows
PLACE = ["channel", "start", "end", "steps", "flag"]
QUICK = Smoother(order=4, brief=True)


def walks(seed=0):
    return np.random.default_rng(seed).normal(size=(STEPS, 3)).cumsum(axis=0)


def with_loss(values, share=0.1):
    lost = np.random.default_rng(1).random(values.shape) < share
    lost[[0, -1]] = False
    return np.where(lost, np.nan, values)


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_chunks_give_the_whole_records_lines_flags_and_gaps(small_chunks, share):
    gappy = with_loss(walks(), share)
    gappy[950:1100, 0] = gappy[2990:3010] = np.nan
    whole = gapmend.fill(gappy, "linear")
    small_chunks()
    pieced = gapmend.fill(gappy, "linear")
    np.testing.assert_allclose(pieced.data, whole.data, atol=1e-9)
    np.testing.assert_array_equal(pieced.flags, whole.flags)
    pd.testing.assert_frame_equal(pieced.gaps[[*PLACE, "kind"]], whole.gaps[[*PLACE, "kind"]])


def test_the_error_is_no_larger_where_chunks_meet(small_chunks):
    truth = gapmend.simulation.bridge(STEPS, 3, 1).readings[:, :, 0]
    gappy = with_loss(truth)
    seams = np.arange(1000, STEPS, 1000)[:, None] + np.arange(-5, 5)
    gappy[seams.ravel(), 0] = np.nan
    whole = np.abs(gapmend.fill(gappy, QUICK).data - truth)
    small_chunks()
    result = gapmend.fill(gappy, QUICK)
    pieced = np.abs(result.data - truth)
    assert pieced.mean() < 1.03 * whole.mean()
    assert pieced[seams, 0].mean() < 1.05 * whole[seams, 0].mean()
    inside = (result.lower <= truth) & (truth <= result.upper)
    assert 0.86 < inside[np.isnan(gappy)].mean() < 0.95


@pytest.mark.parametrize(
    ("options", "filled"),
    [
        ({}, [True, False, False]),
        ({"max_gap": 600}, [False, False, False]),
        ({"max_gap": "2500s", "edges": True}, [True, True, True]),
        ({"site": {"channels": {"0": {"tolerance": 5}}}}, [False, False, False]),
        ({"site": {"veto": [{"time": 1399, "reason": "works"}]}}, [False, False, False]),
    ],
)
def test_a_gap_across_chunks_is_decided_and_listed_once(small_chunks, options, filled):
    gappy = walks()
    gaps = [(700, 1400, 0), (2900, 5100, 1), (6500, STEPS, 2)]
    for start, stop, column in gaps:
        gappy[start:stop, column] = np.nan
    small_chunks()
    result = gapmend.fill(gappy, "linear", **options)
    assert result.gaps["steps"].tolist() == [700, 2200, 1500]
    assert (result.gaps["flag"] == "filled").tolist() == filled
    for (start, stop, column), is_filled in zip(gaps, filled, strict=True):
        assert set(result.flags[start:stop, column]) == {"filled" if is_filled else "missing"}
        assert set(np.isfinite(result.upper[start:stop, column])) == {is_filled}


def test_a_long_gap_has_no_seam_and_an_interval_for_its_whole_length(small_chunks):
    gappy = walks()
    gappy[2700:3450, 0] = np.nan
    whole = gapmend.fill(gappy, "linear")
    small_chunks()
    pieced = gapmend.fill(gappy, "linear")
    np.testing.assert_allclose(pieced.data, whole.data, atol=1e-9)
    assert 0.7 < (pieced.upper - pieced.data)[3075, 0] / (1.645 * np.sqrt(750 / 4)) < 1.7


def test_a_slow_channel_is_filled_between_its_rare_readings(small_chunks):
    gappy = walks()
    gappy[:, 2] = np.nan
    gappy[3::301, 2] = np.arange(3, STEPS, 301) / 100
    small_chunks()
    result = gapmend.fill(gappy, "linear")
    np.testing.assert_allclose(result.data[3:7830, 2], np.arange(3, 7830) / 100, atol=0.04)


def test_suspect_readings_across_chunks_are_listed_once(small_chunks):
    readings = np.random.default_rng(0).normal(size=(STEPS, 3))
    readings[1980:2020, 0] = readings[3500:6500, 1] = 0.5
    readings[5000:5005, 1] = np.nan
    small_chunks()
    result = gapmend.fill(readings, "linear")
    short = result.gaps[result.gaps["channel"] == "0"]
    assert short[["start", "steps", "flag"]].to_numpy().tolist() == [[1981, 39, "suspect"]]
    assert set(result.flags[3520:5000, 1]) | set(result.flags[5005:6480, 1]) == {"suspect"}
    assert np.isnan(result.data[5000:5005, 1]).all()


EXCLUDED = {"exclude": [{"channels": "0", "start": 2700, "end": 3300, "reason": "loose"}]}


@pytest.mark.parametrize("replace_suspects", [False, True])
@pytest.mark.parametrize(
    ("rows", "value", "site"),
    [
        (np.s_[:0], 0, EXCLUDED),
        (np.s_[3200:3700], np.nan, EXCLUDED),
        (np.s_[2700:3300], -9999, None),
        (np.s_[2700:3300], -9999, {"channels": {"0": {"minimum": -500}}}),
    ],
    ids=["excluded", "too long with the gap beside it", "an error code", "out of bounds"],
)
@pytest.mark.slow
def test_a_long_run_of_wrong_readings_is_judged_whole(
    small_chunks, rows, value, site, replace_suspects
):
    gappy = with_loss(walks(), 0.02)
    gappy[rows, 0] = value
    whole = gapmend.fill(gappy, "linear", site=site, replace_suspects=replace_suspects)
    small_chunks()
    pieced = gapmend.fill(gappy, "linear", site=site, replace_suspects=replace_suspects)
    np.testing.assert_allclose(pieced.data, whole.data, atol=1e-9)
    np.testing.assert_array_equal(pieced.flags, whole.flags)
    pd.testing.assert_frame_equal(pieced.gaps[[*PLACE, "kind"]], whole.gaps[[*PLACE, "kind"]])
    reasons = pieced.gaps["reason"].str.replace(r"being very long.*", "", regex=True)
    assert reasons.tolist() == whole.gaps["reason"].tolist()


def test_a_long_gap_beside_a_spike_stays_missing(small_chunks):
    gappy = np.random.default_rng(0).normal(size=(STEPS, 3))
    gappy[2699, 0], gappy[2700:3300, 0] = 25, np.nan
    small_chunks()
    gap = gapmend.fill(gappy, "linear").gaps.iloc[-1]
    assert (gap["steps"], gap["flag"]) == (600, "missing")
    assert "confirm or exclude" in gap["reason"]


def test_a_step_in_a_long_gap(small_chunks):
    truth = np.random.default_rng(0).normal(size=(STEPS, 3)).cumsum(axis=0) / 10
    truth[2705:, 0] += 500
    gappy = truth.copy()
    gappy[2700:3300, 0] = np.nan
    small_chunks()
    unknown = gapmend.fill(gappy, "linear")
    assert (unknown.upper[2700:3300, 0] > 490).all()
    declared = gapmend.fill(gappy, "linear", site={"event": [{"time": 2705, "reason": "zeroed"}]})
    assert np.abs(declared.data - truth)[:, 0].max() < 10


def test_slow_change_is_followed(small_chunks, monkeypatch):
    noise = np.random.default_rng(0).normal(size=(2, STEPS // 2, 3))
    poles = ([1, -1.8, 0.9], [1, 0.5, 0.9])
    truth = np.vstack([lfilter([1], *each, axis=0) for each in zip(poles, noise, strict=True)])
    small_chunks()
    followed = np.abs(gapmend.fill(with_loss(truth), QUICK).data - truth).mean()
    monkeypatch.setattr(refit_windows.RefittableModel, "followers", [])
    assert followed < 0.7 * np.abs(gapmend.fill(with_loss(truth), QUICK).data - truth).mean()


def test_draws_differ_in_every_gap_and_nowhere_else(small_chunks):
    gappy = with_loss(walks())
    small_chunks()
    first, second = gapmend.fill(gappy, "linear").draws(2)
    np.testing.assert_array_equal(first != second, np.isnan(gappy))


def test_a_method_that_cannot_carry_over_is_fitted_to_each_chunk(small_chunks):
    truth = np.outer(np.random.default_rng(0).normal(size=STEPS), [1, 2, -1])
    gappy = truth.copy()
    gappy[5:-5:7, 1] = np.nan
    small_chunks()
    method = gapmend.methods.ALS(preset="paper", rank=2, epochs=20)
    result = gapmend.fill(gappy, method, seed=5)  # from most starts, the published ALS stalls
    assert np.abs(result.data - truth)[np.isnan(gappy)].mean() < 0.5  # a line's error is 2
