"""Calendars in columns, GNSS series, midnights, working days, and what only looks like a time."""

import numpy as np
import pandas as pd
import pytest
from logger_files import fill_file, save

import gapmend
from gapmend.record.durations import span_of

NOONS = pd.date_range("2020-12-10 12:00", periods=40, freq="D")
ABSENT = (20, 21, 22, 23)


def gnss_cells(t, n):
    mjd = (t - pd.Timestamp("1858-11-17")) / pd.Timedelta(days=1)
    week, day = divmod(int(mjd) - 44244, 7)
    return {
        "t": t, "date": f"{t:%y%b%d}".upper(), "mjd": mjd, "day": int(mjd), "gps": f"{week} {day}",
        "year": 2000 + (mjd - 51544.5) / 365.25, "j2000": round((mjd - 51544.5) * 86400),
        "share": t.year + (t.day_of_year - 0.5) / (365 + t.is_leap_year),
        "xyz": f"{0.1 + n / 1e3:.4f} {0.7 - n / 2e3:.4f} {0.3 + n / 1e4:.4f}",
    }  # fmt: skip


GNSS = {
    "a.tenv": ([], "ABCD {date} {year:.4f} {day} {gps} {xyz}"),
    "a.txyz2": ([], "ABCD {date} {year:.4f} {xyz}"),
    "a.tenv3": (
        ["site YYMMMDD yyyy.yyyy __MJD week d e(m) n(m) u(m)"],
        "ABCD {date} {year:.4f} {day} {gps} {xyz}",
    ),
    "a.mom": (["# sampling period 1.0"], "{mjd:.6f} {xyz}"),
    "pbo.pos": (
        ["End Field Description", "*YYYYMMDD HHMMSS JJJJJ.JJJJ dN dE dU"],
        "{t:%Y%m%d %H%M%S} {mjd:.4f} {xyz}",
    ),
    "gsi.pos": (["+DATA", "*yyyy mm dd HH:MM:SS X Y Z"], "{t:%Y %m %d %H:%M:%S} {xyz}"),
    "a.series": ([], "{year:.8f} {xyz} {j2000}.00 {t:%Y %m %d %H %M %S}"),
    "a.neu": ([], "{share:.4f} {t:%Y %j} {xyz}"),
    "bare.pos": ([], "{t:%Y%m%d %H%M%S} {mjd:.4f} {xyz}"),
    "a.lat": ([], "{year:.4f} {xyz}"),
    "a.kenv": (
        ["site sec-J2000 __MJD year mm dd doy s-day e(m) n(m) v(m)"],
        "ABCD {j2000} {day} {t:%Y %m %d %j} 43200 {xyz}",
    ),
}


@pytest.mark.parametrize("name", GNSS)
def test_gnss_series_come_back_in_their_own_shape(tmp_path, name):
    above, row = GNSS[name]
    rows = [row.format(**gnss_cells(t, n)) for n, t in enumerate(NOONS)]
    path = save(tmp_path, above + [row for n, row in enumerate(rows) if n not in ABSENT], name)
    read = gapmend.read(path)
    assert read.shape == (36, 3)
    assert list(read.index.normalize()) == list(NOONS.delete(list(ABSENT)).normalize())
    lines = fill_file(path).read_text(encoding="utf-8").splitlines()
    skip = row.startswith("ABCD")
    assert [line.split()[skip:] for line in lines[len(above) :]] == [r.split()[skip:] for r in rows]


@pytest.mark.parametrize(
    "row", ["{t.year},{t.day_of_year},{hhmm},0", "101,{t.year},{t.day_of_year},{hhmm}",
            "{t.day},{t.month},{t.year},{t.hour}", "{t:%Y,%m,%d,%H:%M}"],
)  # fmt: skip
def test_a_calendar_without_names(tmp_path, row):
    times = pd.date_range("2022-02-27", periods=80, freq="h")
    lines = [f"{row.format(t=t, hhmm=t.hour * 100)},12,{n / 4}" for n, t in enumerate(times)]
    read = gapmend.read(save(tmp_path, lines))
    assert list(read.index) == list(times)
    assert read.iloc[-1, -2:].tolist() == [12, 19.75]


def test_the_most_exact_form_is_the_time(tmp_path):
    rows = [f"2021-02-{1 + n // 4:02},{59246 + n / 4:.2f},{n / 3:.2f}" for n in range(20)]
    read = gapmend.read(save(tmp_path, ["date,MJD,level", *rows]))
    assert list(read.index) == list(pd.date_range("2021-02-01", periods=20, freq="6h"))


def test_constants_and_ramps_that_happen_to_match_the_calendar_stay_channels():
    times = pd.date_range("2021-06-01", periods=20, freq="D")
    data = pd.DataFrame({"a": 2021.0, "b": 0.0, "c": np.arange(1.0, 21), "e": 6.0}, times)
    assert gapmend.fill(data.drop(times[7]), method="linear").flags.iloc[7].eq("filled").all()


def test_other_forms_in_a_pandas_table_are_restored():
    times = pd.date_range("2021-06-01", periods=60, freq="h", tz="Europe/Zurich")
    data = pd.DataFrame({"h": times.hour, "end": times + times.freq, "x": np.arange(60) / 2}, times)
    filled = gapmend.fill(data.drop(times[22:26]), method="linear").data
    pd.testing.assert_frame_equal(filled, data, check_freq=False)


@pytest.mark.parametrize(
    ("years", "first", "last"),
    [
        ("2021.0 2021.5 2022.0 2022.5", "2021-01-01", "2022-07-01"),
        ("2021.0 2021.083 2021.167 2021.25", "2021-01-01", "2021-04-01"),
        ("2020.9945 2020.9973 2021.0 2021.0027", "2020-12-30", "2021-01-02"),
    ],
)
def test_decimal_years_begin_on_new_years_day(tmp_path, years, first, last):
    read = gapmend.read(save(tmp_path, ["decimal_year,x", *(f"{y},1.5" for y in years.split())]))
    assert list(read.index[[0, -1]]) == [pd.Timestamp(first), pd.Timestamp(last)]


@pytest.mark.parametrize("hour", ["00", "24"])
@pytest.mark.parametrize("row", ["{day:%Y-%m-%d} {hour}:00", "{day:%Y,%j},{hour}00"])
@pytest.mark.parametrize("direction", [1, -1])
def test_midnight_under_the_date_that_it_ends(tmp_path, hour, row, direction):
    times = pd.date_range("2023-05-01 01:00", periods=96, freq="h")
    rows = [
        row.format(day=t - times.freq, hour=f"{t:%H}" if t.hour else hour) + f",{n / 2}"
        for n, t in enumerate(times)
    ][::direction]
    header = "year,doy,hhmm,x" if "," in row else "time,x"
    output = fill_file(save(tmp_path, [header, *rows[:46], *rows[50:]]))
    assert output.read_text(encoding="utf-8").splitlines()[1:] == rows
    assert list(gapmend.read(output).index) == list(times)


@pytest.mark.parametrize("week", ["1111100", "1111110", "1111001"])
def test_days_off_are_no_gaps(week):
    days = pd.bdate_range("2023-01-02", periods=40, freq="C", weekmask=week)
    data = pd.Series(np.arange(40) / 4, days)
    assert list(gapmend.fill(data.drop(days[9:11]), method="linear").data.index) == list(days)


def test_one_lost_weekend_is_a_gap():
    data = pd.Series(np.arange(30) / 4, pd.date_range("2023-01-02", periods=30))
    assert len(gapmend.fill(data.drop(data.index[5:7]), method="linear").data) == 30


def test_dates_may_name_runs():
    runs = np.repeat(["2018-01-04", "2021-04-26"], 50)
    data = pd.DataFrame(
        {"run": runs, "time": np.tile(np.arange(50) / 200, 2), "x": np.arange(100.0)}
    )
    filled = gapmend.fill(data.drop(70), method="linear").data
    assert filled.iloc[70].tolist() == ["2021-04-26", 0.1, 70]


def test_a_gap_limit_in_months():
    data = pd.Series(np.arange(60) / 4, pd.date_range("2018-01-01", periods=60, freq="MS"))
    data.iloc[[6, 7, 8, 20, 21, 22, 23]] = np.nan
    assert gapmend.fill(data, method="linear", max_gap="3mo").data.isna().sum() == 4
    assert span_of("1y") == span_of("12 months")


def test_a_dry_rain_gauge_beside_the_hour_is_not_the_minute(tmp_path):
    times = pd.date_range("2022-02-27", periods=80, freq="h")
    for header, row in (
        ("rok,miesiac,dzien,godzina", "{t:%Y,%m,%d,%H}"),
        ("time,hour", "{t},{t.hour}"),
    ):
        lines = [f"{row.format(t=t)},0,{n / 4}" for n, t in enumerate(times)]
        read = gapmend.read(save(tmp_path, [f"{header},opad,x", *lines]))
        assert list(read.columns) == ["opad", "x"]


def test_a_day_of_the_year_without_the_year_runs_on_past_new_year(tmp_path):
    times = pd.date_range("2021-12-30", periods=96, freq="h")
    rows = [f"{t.day_of_year},{t.hour},{n / 2}" for n, t in enumerate(times)]
    output = fill_file(save(tmp_path, ["DOY,Hour,x", *rows[:46], *rows[50:]]))
    assert output.read_text(encoding="utf-8").splitlines()[1:] == rows


def test_other_forms_survive_a_change_of_format(tmp_path):
    rows = [f"{t},{t.day_of_year},{n / 2}" for n, t in enumerate(NOONS) if n not in ABSENT]
    fill_file(save(tmp_path, ["date,doy,x", *rows]), "-o", tmp_path / "out.parquet")
    assert list(pd.read_parquet(tmp_path / "out.parquet")["doy"]) == list(NOONS.day_of_year)


def test_a_month_under_any_name_is_known_by_when_it_changes():
    times = pd.date_range("2021-01-20", periods=60)
    data = pd.DataFrame({"m": times.month, "x": np.arange(60) / 2}, times)
    filled = gapmend.fill(data.drop(times[10:14]), method="linear").data
    assert list(filled["m"]) == list(times.month)
