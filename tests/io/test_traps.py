"""Files that could be misread without anything looking wrong."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from logger_files import RAMP, TIMES, fill_file, ramp_lines, run, save

import gapmend
from gapmend import InputError


@pytest.mark.parametrize("heading", ["Prism", "Location", "ID", "Messpunkt"])
def test_sensors_read_in_turn_are_told_apart_under_any_heading(tmp_path, heading):
    lines = [
        f"P{k},{time + pd.Timedelta(minutes=2 * k)},{100 * k + n / 100}"
        for n, time in enumerate(TIMES)
        for k in range(3)
    ]
    table = gapmend.read(save(tmp_path, [f"{heading},time,height", *lines]))
    assert table.iloc[-1].to_dict() == {"P0": 0.29, "P1": 100.29, "P2": 200.29}


def test_a_label_that_says_nothing_of_the_readings_splits_nothing(tmp_path):
    lines = [f"{line},{'AB'[n % 2]}" for n, line in enumerate(ramp_lines())]
    assert list(gapmend.read(save(tmp_path, ["time,level,temp,crew", *lines]))) == list(RAMP)


@pytest.mark.parametrize(
    "lines",
    [
        [
            "time,level,unit",
            *ramp_lines("{time},{level},m")[:20],
            *ramp_lines("{time},{level},ft")[20:],
        ],
        [
            "time,sensor,value,unit",
            *ramp_lines("{time},a,{temp},kPa"),
            *ramp_lines("{time},b,{level},m")[:20],
            *ramp_lines("{time},b,{level},ft")[20:],
        ],
        [
            *("time,level,temp", ",m,K", *ramp_lines()[:20]),
            *("time,level,temp", ",ft,K", *ramp_lines()[20:]),
        ],
    ],
    ids=["wide", "long", "two downloads"],
)
def test_a_unit_that_changes_is_refused(tmp_path, lines):
    line = next(number for number, text in enumerate(lines, 1) if ",ft" in text)
    with pytest.raises(InputError, match=f"line {line}: the unit changes from m to ft"):
        gapmend.read(save(tmp_path, lines))


@pytest.mark.parametrize("word", ["DRY", "OverRange", "<LOD", "trocken"])
def test_a_word_for_a_value_out_of_range_is_not_replaced_by_an_estimate(tmp_path, word):
    lines = ramp_lines(absent=(20,))
    lines[8] = lines[8].replace("1238.5", word)
    path = save(tmp_path, ["time,level,temp", *lines])
    assert fill_file(path).read_text().splitlines()[9] == lines[8]
    gaps = gapmend.fill(path, "linear").gaps.query("channel == 'level'")
    assert gaps["flag"].tolist() == ["missing", "filled"]
    assert word in gaps["reason"].iloc[0]
    assert gapmend.fill(path, "linear", missing=word).data["level"].iloc[8] == 1238.5


def test_only_the_dry_well_of_a_long_table_is_left(tmp_path):
    lines = ramp_lines("{time},a,{level}", absent=(8,)) + ramp_lines("{time},b,{temp}")
    lines[29 + 8] = f"{TIMES[8]},b,dry"
    flags = gapmend.fill(save(tmp_path, ["time,well,value", *lines]), "linear").flags
    assert flags.iloc[8].tolist() == ["filled", "missing"]


def test_a_mistyped_date_is_pointed_out(tmp_path):
    lines = ramp_lines()
    lines[20] = lines[20].replace("03-14", "03-12")
    (warning,) = gapmend.read(save(tmp_path, ["time,level,temp", *lines])).attrs["warnings"]
    assert "line 22 has the time 2024-03-12" in warning


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_only_came_late_are_sorted_without_a_word(tmp_path, seed):
    rng = np.random.default_rng(seed)
    lines = [f"{time},{rng.normal():.2f},{n}.5" for n, time in enumerate(TIMES)]
    late = [*lines[:5], *lines[8:], *lines[5:8]]
    for order in (late, lines[15:] + lines[:15], rng.permutation(lines).tolist()):
        assert not gapmend.read(save(tmp_path, ["time,a,b", *order])).attrs["warnings"]


@pytest.mark.parametrize("swapped", [True, False])
def test_a_workbook_with_some_dates_left_as_text(tmp_path, swapped):
    days = pd.date_range("2024-01-01", periods=90)
    with xlsxwriter.Workbook(tmp_path / "site.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "level"])
        for row, day in enumerate(days, 1):
            parts = (day.day, day.month) if swapped else (day.month, day.day)
            cell = f"{day:%d/%m/%Y}" if day.day > 12 else datetime(2024, *parts)
            sheet.write_row(row, 0, [cell, row / 10])
    if swapped:
        with pytest.raises(InputError, match="day and month swapped"):
            gapmend.read(tmp_path / "site.xlsx")
    else:
        assert gapmend.read(tmp_path / "site.xlsx").index.tolist() == days.tolist()


@pytest.mark.parametrize(
    ("heading", "seconds"),
    [
        ("Time (us)", 1e-6),
        ("Time [µs]", 1e-6),
        ("time_ns", 1e-9),
        ("Zeit [Tage]", 86400),
        ("Elapsed (weeks)", 7 * 86400),
        ("Time (years)", 365.25 * 86400),
    ],
)
def test_elapsed_time_is_read_in_the_unit_of_its_heading(tmp_path, heading, seconds):
    table = gapmend.read(save(tmp_path, [f"{heading},level", *ramp_lines("{n},{level}")]))
    np.testing.assert_allclose(table.index, np.arange(30) * seconds)


def test_stamps_headed_utc_are_not_taken_for_the_sites_clock(tmp_path):
    path = save(tmp_path, ["Time (UTC),level,temp", *ramp_lines()])
    assert gapmend.read(path, timezone="Europe/Zurich").index[0] == TIMES[0].tz_localize("UTC")


@pytest.mark.parametrize(("separator", "mark"), [(";", "."), ("\t", "."), (";", ",")])
def test_whole_numbers_that_pass_a_thousand(tmp_path, separator, mark):
    counts = range(990, 1020)
    cells = (f"{count:,}".replace(",", mark) for count in counts)
    lines = [
        f"time{separator}count",
        *map(separator.join, zip(map(str, TIMES), cells, strict=True)),
    ]
    assert gapmend.read(save(tmp_path, lines))["count"].tolist() == list(counts)


def test_whole_readings_under_a_name_like_a_code_are_a_channel(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        "Tilt SN": rng.integers(-5, 6, 300).cumsum(),
        "QC code": rng.integers(0, 64, 300),
        "Frame no": np.arange(300),
    }
    pd.DataFrame(columns).rename_axis("time").to_csv(tmp_path / "site.csv")
    result = gapmend.fill(tmp_path / "site.csv", "linear")
    assert list(result.data) == ["Tilt SN"]
    assert "QC code (a qualifier), Frame no (an identifier)" in result.summary()


def test_a_well_that_often_cannot_be_read_is_still_a_channel(tmp_path):
    lines = ramp_lines()
    for n in range(5, 25):
        lines[n] = f"{TIMES[n]},{['frozen', 'blocked', 'no access', 'locked'][n % 4]},1.5"
    assert gapmend.read(save(tmp_path, ["time,level,temp", *lines]))["level"].count() == 10


def test_a_report_from_an_earlier_run_is_named(tmp_path, capsys):
    path = save(tmp_path, ["time,level,temp", *ramp_lines(absent=(4,))])
    fill_file(path, "--report", "--draws", 1)
    assert "earlier run" not in capsys.readouterr().out
    fill_file(path, "--level", 0.8, "--overwrite")
    warning = capsys.readouterr().out.partition("from an earlier run")[2]
    assert "site.filled.report.html" in warning
    assert "site.filled.draw-1.csv" in warning


@pytest.mark.parametrize("name", ["out.json", "out.html", "out.pdf"])
def test_no_table_is_written_under_another_formats_name(tmp_path, name):
    path = save(tmp_path, ["time,level,temp", *ramp_lines(absent=(4,))])
    assert run("fill", path, "-o", tmp_path / name) == 2
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("output", ["site.filled.csv", "site.filled.estimates.csv"])
@pytest.mark.parametrize("form", ["unicode text", "parquet", "pandas"])
def test_flagged_estimates_are_known_however_they_were_saved_since(tmp_path, form, output):
    fill_file(save(tmp_path, ["time,level,temp", *ramp_lines(absent=(4, 5, 6))]), "--flag-columns")
    data = table = pd.read_csv(tmp_path / output)
    if form == "parquet":
        table.to_parquet(data := tmp_path / "copy.parquet")
    elif form == "unicode text":
        table.to_csv(data := tmp_path / "copy.txt", sep="\t", index=False, encoding="utf-16")
    with pytest.raises(InputError, match="would pass for measurements"):
        gapmend.fill(data)


def test_a_measured_time_lag_is_no_time():
    lags = np.random.default_rng(0).normal(3, 0.1, 30)
    table = RAMP.reset_index(drop=True).assign(**{"time lag": lags})
    pd.testing.assert_frame_equal(gapmend.fill(table, "linear").data, table)


def test_a_workbook_keeps_every_digit_of_a_measurement(tmp_path):
    table = RAMP * np.random.default_rng(0).normal(size=RAMP.shape) * [1, 1e-9]
    table.to_parquet(tmp_path / "site.parquet")
    assert run("fill", tmp_path / "site.parquet", "-o", tmp_path / "out.xlsx") == 0
    np.testing.assert_array_equal(gapmend.read(tmp_path / "out.xlsx"), table)
