"""Files as they come from other countries and programs: each is filled to what it should be."""

import subprocess
import sys

import pandas as pd
import pytest
from logger_files import fill_file, save

import gapmend

HOURS = pd.date_range("2020-12-30 03:00", periods=70, freq="h")
DAYS = pd.date_range("2020-12-10", periods=60)
MONTHS = pd.date_range("2009-01-01", periods=60, freq="MS")
MIDNIGHTS = pd.date_range("2021-03-07", periods=60, tz="Europe/Berlin")
GERMAN = {12: "Dezember", 1: "Januar", 2: "Februar"}


def in_utc(time):
    return f"{time.tz_convert('UTC'):%Y-%m-%dT%H:%M:%SZ}"


def korean(time):
    return f"{'오전' if time.hour < 12 else '오후'} {int(f'{time:%I}')}:{time:%M:%S}"


STAMPS = {
    "ordinal": ("date", DAYS, lambda t: f"{t:%Y-%j}"),
    "ordinal time": ("date", HOURS, lambda t: f"{t:%Y-%jT%H:%M:%S}"),
    "ordinal digits": ("date", DAYS, lambda t: f"{t:%Y%j}"),
    "French": ("an,mois,jour,heure", HOURS, lambda t: f"{t.year},{t.month},{t.day},{t.hour}"),
    "Korean": ("일시", HOURS, lambda t: f"{t.date()} {korean(t)}"),
    "Korean apart": ("날짜,시간", HOURS, lambda t: f"{t.year}년 {t.month}월 {t.day}일,{korean(t)}"),
    "Japanese": ("日時", HOURS, lambda t: f"{t.year}年{t.month}月{t.day}日 {t.hour}時00分"),
    "yymmdd": ("date", DAYS, lambda t: f"{t:%y%m%d}"),
    "yyyymm": ("Datum", MONTHS, lambda t: f"{t:%Y%m}"),
    "month first": ("month", MONTHS, lambda t: f"{t:%m/%Y}"),
    "padded name": ("filter,date", DAYS, lambda t: f"001,{t.date()}"),
    "German": ("Datum", DAYS, lambda t: f"{t.day}. {GERMAN[t.month]} {t.year}"),
    "UTC": ("time", MIDNIGHTS, in_utc),
    "UTC first": ("utc,local", MIDNIGHTS, lambda t: f"{in_utc(t)},{t.tz_localize(None)}"),
    "bare UTC": ("utc,local", MIDNIGHTS, lambda t: f"{in_utc(t)[:-1]},{t.isoformat()}"),
}


@pytest.mark.parametrize("kind", STAMPS)
def test_restored_rows_get_their_own_stamps_back(tmp_path, kind):
    heading, times, stamp = STAMPS[kind]
    lines = [f"{heading},level", *(f"{stamp(t)},{n * 0.3:.1f}" for n, t in enumerate(times))]
    output = fill_file(save(tmp_path, lines[:21] + lines[25:]))
    assert output.read_text(encoding="utf-8").splitlines() == lines
    assert len(gapmend.read(output)) == len(times)


def test_seven_digits_of_elapsed_time_are_no_date(tmp_path):
    path = save(tmp_path, ["time (ms),a", *(f"{2_021_001 + n},{n % 7}.5" for n in range(30))])
    assert gapmend.read(path).index[0] == pytest.approx(2021.001)


def test_six_digits_with_the_day_first_are_not_taken_for_seconds(tmp_path):
    path = save(tmp_path, ["date,a", *(f"{t:%d%m%y},{t.day}.5" for t in DAYS[:20])])
    with pytest.raises(gapmend.InputError, match="cannot tell the year, month and day"):
        gapmend.read(path)


def two_parts(between, count):
    rows = [f"{t},{n % 7}.5,{n % 5}.25" for n, t in enumerate(pd.date_range("2000", periods=count))]
    return ["Date,P1,P2", *rows[:-30], *between, *rows[-30:]]


@pytest.mark.parametrize("count", [60, 3000])
@pytest.mark.parametrize("between", [["Zeit,T1,T2"], ["", "Air", ",T1,T2"]], ids=["time", "apart"])
def test_a_second_table_is_never_read_under_the_names_of_the_first(tmp_path, between, count):
    with pytest.raises(gapmend.InputError, match=r"with other columns: .*T1, T2"):
        gapmend.read(save(tmp_path, two_parts(between, count)))


@pytest.mark.parametrize(
    "between",
    [["Note,cable mended,by Ann"], ["", "Logger changed,,"], ["", "Date,P1,P2", "TS,mm,kPa"]],
    ids=["note", "title", "header again"],
)
def test_words_amid_the_rows_need_be_no_second_table(tmp_path, between):
    assert gapmend.read(save(tmp_path, two_parts(between, 3000))).shape == (3000, 2)


def test_a_total_across_the_dates_is_carried_and_not_filled(tmp_path):
    def row(name, rate, hole=None):
        return ",".join([name, *("" if n == hole else f"{rate * n:.1f}" for n in range(30))])

    header, total = ",".join(["Point", *DAYS[:30].strftime("%Y-%m-%d")]), row("Total", 0.5, 9)
    path = save(tmp_path, [header, row("P1", 0.2, 9), row("P2", 0.3), total])
    assert gapmend.read(path).attrs["reading"]["carried"] == {
        "Total": "a summary of the other rows"
    }
    written = fill_file(path).read_text(encoding="utf-8").splitlines()
    assert written == [header, row("P1", 0.2), row("P2", 0.3), total]


def test_reading_text_loads_none_of_the_slow_libraries(tmp_path):
    path = save(tmp_path, two_parts([], 60))
    script = "import sys, gapmend; gapmend.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert {"numba", "scipy", "chardet"} & set(loaded) == set()
