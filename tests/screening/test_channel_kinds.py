"""What a channel's values show of its kind, under names that say nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gapmend
from gapmend.inputs.prepared import prepare

HOURS = np.arange(720)


def wander(rng, size=1.0, memory=0.97):
    return lfilter([size], [1, -memory], rng.normal(size=len(HOURS)))


def showers(rng, share=0.1):
    return (wander(rng, memory=0.7) > 1.4 * {0.1: 1.28, 0.6: -0.25}[share]) * (
        0.2 * np.ceil(rng.exponential(6, len(HOURS)))
    )


def sunshine(rng, night=0.0):
    return np.maximum(-np.cos(2 * np.pi * HOURS / 24) - night, 0) * rng.uniform(300, 800, 720)


def with_cells(series, rows, value):
    series = series.astype(float)
    series[rows] = value
    return series


KINDS = {
    "showers": (showers, "rain"),
    "a wet climate": (lambda rng: showers(rng, 0.6), "rain"),
    "showers and an error code": (lambda rng: with_cells(showers(rng), [5, 6], -9999), "rain"),
    "one shower in a day": (lambda rng: with_cells(np.zeros(24), [9, 10], [0.4, 2.2]), "rain"),
    "a shower at the end": (lambda rng: with_cells(np.zeros(20), [18, 19], [1.4, 0.2]), "rain"),
    "wind": (lambda rng: (340 + wander(rng, 25, 0.9)).round() % 360, "angle"),
    "a heading": (lambda rng: (HOURS / 9 + 140 + wander(rng, 0.2) + 180) % 360 - 180, "angle"),
    "a sight in gon": (lambda rng: rng.normal(0, 3e-4, 720) % 400, "angle"),
    "a phase": (lambda rng: (HOURS / 7 + wander(rng, 0.05)) % (2 * np.pi), "angle"),
    "quality": (lambda rng: np.where(wander(rng) > 2, 200, 40), "status"),
    "a switch": (lambda rng: (wander(rng) > 0) * 1 + 1, "status"),
    "error flags": (lambda rng: rng.choice([1, 2, 4, 16, 64], 72).repeat(10), "status"),
    "a level with dropouts": (lambda rng: with_cells(355 + wander(rng, 0.2), [9, 99], 0), "level"),
    "a level from 0 to 360": (lambda rng: rng.uniform(0, 360, 720), "level"),
    "whole degrees": (lambda rng: (12 + 2 * np.sin(HOURS / 30)).round(), "level"),
    "a slope that sets off": (lambda rng: np.maximum(HOURS - 500, 0) ** 1.5 / 100, "level"),
    "a sensor that died": (lambda rng: (5 + wander(rng, 0.1)) * (HOURS < 300), "level"),
    "winter sunshine": (lambda rng: sunshine(rng, 0.5), "level"),
}


def table_of(series):
    return pd.DataFrame({"x": series}, pd.date_range("2024-05-01", periods=len(series), freq="h"))


@pytest.mark.parametrize("name", KINDS)
def test_the_values_show_the_kind(name):
    make, kind = KINDS[name]
    for seed in range(5):
        (channel,) = prepare(table_of(make(np.random.default_rng(seed)))).record.channels
        assert channel.kind == kind


def test_rain_is_left_missing_and_the_summary_says_why_until_the_site_file_overrides():
    table = table_of(with_cells(showers(np.random.default_rng(0)), [300, 301, 500], np.nan))
    table.iloc[40] = 9999
    result = gapmend.fill(table, "linear")
    assert result.gaps["code"].tolist() == ["wild", "not_for_filling", "not_for_filling"]
    assert "x: From its values, it is taken for rain" in result.summary()
    overridden = gapmend.fill(table, "linear", site={"channels": {"x": {"kind": "level"}}})
    assert overridden.data.notna().all(axis=None)


@pytest.mark.parametrize("turn", [360, 400])
def test_a_fill_passes_through_north_though_the_crossing_is_in_the_gap(turn):
    truth = (HOURS[:60] - 30.5) * 0.3 % turn
    filled = gapmend.fill(table_of(with_cells(truth, np.s_[28:34], np.nan)), "linear").data
    np.testing.assert_allclose(filled["x"], truth, atol=1e-9)


def test_nights_are_filled_with_the_floor_and_no_bound_lies_below_it():
    truth = sunshine(np.random.default_rng(0)).round()
    result = gapmend.fill(table_of(with_cells(truth, np.s_[280:320], np.nan)))
    assert result.lower.min(axis=None) == 0
    night = np.flatnonzero(np.cos(2 * np.pi * HOURS[280:320] / 24) > 0.1) + 280
    assert (result.data["x"].iloc[night] == 0).all()
    assert result.data["x"].iloc[300] > 300


def test_a_saved_floor_gives_way_to_lower_readings():
    rng = np.random.default_rng(0)
    model = gapmend.fit(table_of(np.maximum(wander(rng), -1)), "linear")
    lower = with_cells(wander(rng) - 30, [100], np.nan)
    assert model.fill(table_of(lower)).data["x"].iloc[100] == pytest.approx(lower[[99, 101]].mean())


def test_a_hole_among_stuck_readings_names_them():
    series = with_cells(np.random.default_rng(0).normal(size=200), np.s_[80:120], 0.5)
    gaps = gapmend.fill(table_of(with_cells(series, [100], np.nan)), "linear").gaps
    assert "stuck at one value" in gaps.query("flag == 'missing'")["reason"].item()


def test_a_stream_stops_estimating_what_proves_to_be_rain():
    rng, stream = np.random.default_rng(0), gapmend.Stream(step="1h", refit=False)
    for hour, readings in enumerate(zip(showers(rng), wander(rng), strict=True)):
        stream.push(hour * 3600, readings)
    assert stream.push(720 * 3600, {}).flags == {"0": "missing", "1": "provisional"}
