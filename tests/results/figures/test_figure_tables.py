"""Figures by period, against pandas on whole records and against the truth over gaps."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend

pytestmark = pytest.mark.filterwarnings("ignore::gapmend.FindingsWarning")
NUMBERS = ["value", "lower", "upper"]


def walk(steps=480, freq="h", start="2024-03-01", **more):
    times = pd.date_range(start, periods=steps, freq=freq, name="time", **more)
    return pd.Series(np.random.default_rng(0).normal(size=steps).cumsum(), times, name="tilt")


def figure(readings, period, how, **options):
    return gapmend.fill(readings, "linear", **options).aggregate(period, how).set_index("time")


@pytest.fixture(scope="module")
def zoned():
    readings = walk(3000, "6h", "2023-02-11 06:00", tz="Europe/Zurich")
    return readings, gapmend.fill(readings, "linear")


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        ("1D", ["1D", "day", "daily", "D", timedelta(days=1), pd.offsets.Day()]),
        ("12h", ["12h", "720min", "12H", 2]),
        ("MS", ["1MS", "1ME", "1M", "month", "Monthly", pd.offsets.MonthEnd()]),
        ("QS", ["QE", "quarter"]),
        ("YS", ["YS", "1Y", "YE", "A", "year"]),
        ("YS-OCT", ["YS-OCT", "YE-SEP"]),
        ("W-MON", ["W", "week", "W-SUN"]),
    ],
)
def test_periods_are_those_of_the_local_calendar(zoned, rule, names):
    readings, result = zoned
    expected = readings.resample(rule, closed="left", label="left").mean()
    for name in names:
        table = result.aggregate(name)
        assert table["time"].tolist() == expected.index.tolist()
        assert table[NUMBERS].to_numpy() == pytest.approx(np.tile(expected, (3, 1)).T)
        assert (table["measured"][1:-1] == 1).all()


@pytest.mark.parametrize("how", ["sum", "min", "max"])
def test_whole_periods_are_as_in_pandas(zoned, how):
    readings, result = zoned
    expected = readings.resample("MS").agg(how)[1:-1]
    assert (
        pytest.approx(np.tile(expected, (3, 1)))
        == result.aggregate("1MS", how)[NUMBERS][1:-1].to_numpy().T
    )


def test_changes_add_up_also_between_reports(zoned):
    readings, result = zoned
    changes = result.aggregate("month", "change").set_index("time")["value"]
    assert changes.sum() == pytest.approx(readings.iloc[-1] - readings.iloc[0])
    march = result.between("2024-03", "2024-03")
    assert march.aggregate("month", "change")["value"].item() == changes["2024-03"].item()
    assert march.aggregate("1D", "change")["value"].sum() == pytest.approx(
        changes["2024-03"].item()
    )
    assert march.rate("1MS")["value"].item() == pytest.approx(changes["2024-03"].item() / 31)
    assert march.rate("1MS")[["measured", "note"]].to_numpy().tolist() == [[1, ""]]


def test_part_of_a_period_says_so_and_its_total_is_open(zoned):
    _, result = zoned
    first, cut = result.aggregate("1MS", "sum"), result.between("2024-06-01", "2024-06-15")
    assert (first["measured"][0], first["upper"][0]) == (71 / 112, np.inf)
    assert cut.aggregate("1MS")["measured"].item() == 0.5
    assert "only part" in cut.aggregate("1MS")["note"].item()


def test_a_period_with_missing_cells_says_so_and_has_no_total():
    readings = walk()
    readings["2024-03-05 18:00":"2024-03-07 05:00"] = readings[
        "2024-03-10 03:00":"2024-03-10 08:00"
    ] = np.nan
    result = gapmend.fill(readings, "linear", max_gap=2)
    sums, means, peaks, changes = (
        result.aggregate("1D", how).set_index("time") for how in ("sum", "mean", "max", "change")
    )
    assert sums.index[sums["value"].isna()].day.tolist() == [5, 6, 7, 10]
    assert means.loc["2024-03-05", "lower":].tolist() == [
        -np.inf,
        np.inf,
        0.75,
        0.25,
        "cells are left missing",
    ]
    assert peaks.loc["2024-03-05", "lower":"upper"].tolist() == [
        readings["2024-03-05"].max(),
        np.inf,
    ]
    assert changes.index[changes["value"].isna()].day.tolist() == [5, 6, 7]


def test_a_dead_logger_has_no_total_and_no_change():
    result = gapmend.fill(walk(), "linear").between("2024-03-15", "2024-04-04")
    for how in ("sum", "change"):
        table = result.aggregate("4D", how)
        assert table["missing"].tolist() == pytest.approx([0, 0.5, 1, 1, 1, 0.25], abs=0.01)
        assert table["value"].notna().tolist() == [True, *[False] * 5]


def test_a_pause_with_no_rows_is_missing_too():
    readings = pd.concat([walk(240), walk(240, start="2025-03-01")])
    table = figure(readings, "QS", "change")
    assert table["missing"].tolist()[1:4] == [1, 1, 1]
    assert table["value"].isna().all()


def test_a_spike_is_left_out_but_may_be_real():
    readings = walk()
    truth = readings["2024-03-08"].copy()
    readings["2024-03-08 10:00"] += 40
    result = gapmend.fill(readings, "linear")
    mean, peak = (result.aggregate("1D", how).iloc[7] for how in ("mean", "max"))
    assert mean["value"] == pytest.approx(truth.mean(), abs=0.1)
    assert mean["upper"] > readings["2024-03-08"].mean()
    assert peak["value"] < truth.max() + 1 < readings.max() <= peak["upper"]
    assert (mean["measured"], mean["note"]) == (23 / 24, "suspect readings are left out")


def test_angles_are_averaged_round_the_circle_and_rain_only_summed():
    hours = np.arange(480)
    table = pd.DataFrame(
        {"azimuth": (348.5 + hours) % 360, "rain": hours % 7 // 6 * 1.0}, walk().index
    )
    result = gapmend.fill(table, "linear")
    means, rates = (result.aggregate("1D", how)["value"] for how in ("mean", "rate"))
    assert means[[0, 2]].tolist() == pytest.approx([0, 24])
    assert rates[::2].to_numpy() == pytest.approx(24)
    assert rates[1::2].isna().all()
    assert result.aggregate("7D", "sum")["value"][:2].tolist() == pytest.approx(
        [np.nan, 24], nan_ok=True
    )


def test_a_mean_is_over_time_where_the_logging_rate_changes():
    slow, fast = walk(252, "1h") / 1e4, walk(1512, "10min", "2024-03-11 12:00") / 1e4 + 1
    table = figure(pd.concat([slow, fast]), "1D", "mean")
    assert table["value"]["2024-03-11"] == pytest.approx(0.5, abs=0.03)
    assert table["missing"].tolist() == [0] * 21


def test_a_change_over_sparse_readings_says_where_it_spans_more_than_its_period():
    days = np.cumsum([0, 20, 33, 9, 70, 14, 25, 41, 17])
    readings = pd.Series(days / 10, pd.Timestamp("2024-01-05") + pd.to_timedelta(days, "D"))
    changes, rates = (figure(readings, "month", how) for how in ("change", "rate"))
    assert changes["value"].sum() == pytest.approx(22.9)
    assert changes.index[changes["note"].str.contains("before the previous")].month.tolist() == [
        5,
        8,
    ]
    assert rates["value"].to_numpy() == pytest.approx(0.1)


def test_a_peak_between_steps_counts():
    readings = pd.concat(
        [walk(), pd.Series(50.0, pd.to_datetime(["2024-03-03 10:25"]), name="tilt")]
    )
    assert figure(readings.sort_index(), "1D", "max")["value"]["2024-03-03"] == 50


def test_a_record_timed_in_seconds():
    result = gapmend.fill(np.arange(1200.0) ** 1.01, "linear", rate=10)
    table = result.aggregate("30s", "min")
    assert table["time"].tolist() == [0, 30, 60, 90]
    assert table["value"].tolist() == pytest.approx((table["time"] * 10) ** 1.01)
    assert result.rate("1min")["value"].to_numpy() == pytest.approx(10.7 * 86400, rel=0.02)
    with pytest.raises(gapmend.InputError, match="timed in seconds"):
        result.aggregate("month")


@pytest.mark.parametrize("noise", [0, 20], ids=["a walk", "mostly noise"])
def test_intervals_hold_means_and_rates_nine_times_in_ten(noise):
    truth = walk(24_000) + noise * np.random.default_rng(1).normal(size=24_000)
    hours = np.arange(len(truth))
    result = gapmend.fill(truth.mask((hours % 96 >= 30) & (hours % 96 < 60)), "smoother")
    last = truth.resample("12h").last().diff() * 2
    for table, true in (
        (result.aggregate("2D"), truth.resample("2D").mean()),
        (result.rate("12h"), last),
    ):
        own = table.assign(true=true.to_numpy()).query("upper > lower")
        assert len(own) > 400
        assert 0.85 < own["true"].between(own["lower"], own["upper"]).mean() < 0.95


@pytest.mark.parametrize(
    ("period", "how", "fault"),
    [
        ("fortnight", "mean", "no period"),
        ("0D", "mean", "no period"),
        ("YS-XYZ", "mean", "no period"),
        (None, "mean", "no period"),
        ("1m", "mean", "shorter than the record's step"),
        ("1D", "median", "no figure 'median'"),
    ],
)
def test_what_makes_no_sense_is_refused(zoned, period, how, fault):
    with pytest.raises(gapmend.InputError, match=fault):
        zoned[1].aggregate(period, how)


def test_the_command_writes_the_same_tables_and_leaves_them_out_of_a_folder(tmp_path, capsys):
    readings = walk().round(2)
    readings["2024-03-20 12:00":] = np.nan
    readings.to_csv(path := tmp_path / "site.csv")
    options = "--method", "linear", "--aggregate", "1D:mean,max", "--rate-over", "week"
    assert run("fill", path, *options) == 0
    result = gapmend.fill(path, "linear")
    for name, table in {
        "max-1D": result.aggregate("1D", "max"),
        "rate-week": result.rate("W"),
    }.items():
        written = pd.read_csv(tmp_path / f"site.filled.{name}.csv")[NUMBERS]
        pd.testing.assert_frame_equal(written, table[NUMBERS].replace(np.inf, np.nan))
    assert run("fill", tmp_path, *options) == 0
    assert "Skipped as already filled" in capsys.readouterr().out
    assert run("fill", path, "--method", "linear", "--overwrite") == 0
    assert "site.filled.mean-1D.csv" in capsys.readouterr().out.split("not replaced")[1]


@pytest.mark.parametrize(
    ("name", "total"),
    [("rain_mm", 48), ("rain_mm_per_h", np.nan), ("Rain (mm/h)", np.nan), ("RainRate", np.nan)],
)
def test_an_intensity_of_rain_is_not_summed(name, total):
    times = pd.date_range("2024-03-01 00:10", periods=140, freq="10min")
    rain = pd.Series(6.0 * (np.arange(140) % 17 == 5), times, name=name)
    day = figure(rain, "1D", "sum").iloc[0]
    assert day["value"] == pytest.approx(total, nan_ok=True)
    assert ("intensity" in day["note"]) == np.isnan(total)


def test_a_change_with_no_start_says_why():
    times = pd.date_range("2024-03-01", periods=72, freq="h")
    readings = pd.Series(np.sin(np.arange(72.0)), times).mask(times.floor("12h") == times[12])
    change = gapmend.fill(readings, "linear", max_gap=2).aggregate("1D", "change")
    assert change["value"].isna().tolist() == [True, True, False]
    assert change["note"].iloc[1:].tolist() == ["the period before ends without a sound value", ""]
