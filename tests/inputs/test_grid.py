import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend import InputError
from gapmend.inputs.prepared import prepare

START = pd.Timestamp("2024-01-01")


def series(seconds, dated=True):
    seconds = np.asarray(seconds)
    index = START + pd.to_timedelta(seconds, "s") if dated else pd.Index(seconds.astype(float))
    return pd.Series(seconds.astype(float), index, name="a")


def restored(data):
    grid = prepare(data).grid
    times = grid.clock[grid.restored].index()
    return list((times - START).total_seconds() if grid.clock.dated else times)


def test_jitter_is_snapped_and_the_stamps_are_kept():
    jitter = np.random.default_rng(0).integers(-20, 21, 300)
    data = series(np.delete(np.arange(300) * 600 + jitter, [50, 51, 200]))
    prepared = prepare(data)
    assert prepared.record.step == 600
    assert (
        15 <= prepared.notes["largest_jitter_seconds"] <= prepared.notes["snap_tolerance_seconds"]
    )
    assert restored(data) == [30_000, 30_600, 120_000]
    assert data.index.isin(gapmend.fill(data, "linear").data.index).all()


@pytest.mark.parametrize(("rate", "places"), [(50_000, 6), (30, 9), (30, 3), (256, 3), (1024, 6)])
def test_rounded_stamps_give_the_exact_rate(rate, places):
    steps = np.delete(np.arange(5000), np.arange(700, 760))
    record = prepare(series(np.round(steps / rate, places), dated=False)).record
    assert len(record) == 5000
    assert record.step == pytest.approx(1 / rate, rel=1e-9)


@pytest.mark.parametrize("lost", [0.3, 0.6, 0.9])
def test_the_step_survives_the_loss_of_most_rows(lost):
    steps = np.flatnonzero(np.random.default_rng(1).random(3000) > lost)
    record = prepare(series(steps * 60)).record
    assert (record.step, len(record), len(record.segments)) == (60, np.ptp(steps) + 1, 1)


@pytest.mark.parametrize("steps", [(600, 3600), (3600, 600), (600, 900)])
def test_a_change_of_interval_is_no_gap(steps):
    times = np.cumsum([0] + [steps[0]] * 60 + [steps[1]] * 50)
    data = series(np.delete(times, [20, 90]))
    assert restored(data) == [times[20], times[90]]
    assert len(prepare(data).record.segments) == 2


def test_an_outage_is_restored_though_the_logger_restarts_in_another_phase():
    times = np.append(np.arange(40) * 600, np.arange(43, 90) * 600 + 250)
    assert restored(series(np.delete(times, 60))) == [24_000, 24_600, 25_200, times[60]]


def test_event_rows_are_kept_and_are_no_gaps():
    data = series(np.arange(60) * 600).drop(START + pd.Timedelta(seconds=6000))
    events = series([2, 6100, 20_111, 35_700]) * [np.nan, np.nan, 1, np.nan]
    result = gapmend.fill(pd.concat([data, events]), "linear")
    assert list(result.gaps["start"]) == [START + pd.Timedelta(seconds=6000)]
    assert list(result.flags[events.index]) == ["missing", "missing", "measured", "missing"]
    assert (result.estimates["reason"].str.contains("not a gap")).sum() == 3


def test_events_may_outnumber_the_readings():
    tips = np.unique(np.random.default_rng(2).integers(0, 36_000, 200)) + 0.5
    data = pd.concat([series(np.delete(np.arange(60) * 600, 30)), series(tips) * np.nan])
    assert restored(data) == [18_000]


def test_pauses_between_scheduled_bursts_are_no_gaps():
    times = (np.arange(6)[:, None] * 3600 + np.arange(50)).ravel()
    data = series(np.delete(times, [70, 71]))
    assert restored(data) == [3620, 3621]
    assert prepare(data).notes["bursts"] == 6


def test_short_outages_that_recur_are_gaps():
    assert len(restored(series([n * 60 for n in range(400) if n % 50 not in (20, 21, 22)]))) == 24


@pytest.mark.parametrize("days", [(1, 15), (6, 9), (25, 36)])
def test_readings_taken_by_hand_get_no_grid(days):
    times = np.cumsum(np.random.default_rng(3).integers(*days, 40)) * 86_400
    whole = series(times)
    result = gapmend.fill(whole.mask(np.arange(40) == 11), "linear")
    assert prepare(whole).record.step is None
    pd.testing.assert_series_equal(result.data, whole)


@pytest.mark.parametrize(("step", "zone"), [("MS", None), ("ME", None), ("D", "Europe/Zurich")])
def test_calendar_steps(step, zone):
    times = pd.date_range("2024-03-01", periods=60, freq=step, tz=zone)
    data = pd.Series(np.arange(60.0), times).drop(times[[11, 30, 31]])
    assert list(gapmend.fill(data, "linear").data.index) == list(times)


@pytest.mark.parametrize("stray", [-54 * 365 * 86_400, 30 * 365 * 86_400])
@pytest.mark.parametrize("step", [1, 3600])
def test_a_stray_timestamp_is_refused(step, stray):
    with pytest.raises(InputError, match=r"row 100: .*stray timestamp"):
        prepare(series([*np.arange(100) * step, stray]))


def test_an_outage_among_erratic_times_is_pointed_out():
    times = np.cumsum(np.random.default_rng(4).uniform(30, 90, 200))
    prepared = prepare(series(np.delete(times, range(50, 70))))
    assert "longest pause" in prepared.findings[0].message


def test_campaigns_far_apart_are_separate_segments():
    prepared = prepare(series([*range(100), *range(10**7, 10**7 + 100)]))
    assert list(prepared.record.bounds) == [0, 100, 200]
    assert "No rows were restored" in prepared.findings[0].message
