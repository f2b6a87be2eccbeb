import numpy as np
import pandas as pd
import pytest
from logger_files import RAMP, TIMES, assert_is_ramp, fill_file, ramp_lines, save

import gapmend
from gapmend import InputError

EPOCH = TIMES.as_unit("s").astype(np.int64)


@pytest.mark.parametrize(
    "numbers",
    [
        EPOCH,
        EPOCH * 1000,
        EPOCH * 10**9,
        np.round(EPOCH / 86400 + 25569, 6),
        EPOCH / 86400 + 719529,
    ],
    ids=["epoch", "epoch-ms", "epoch-ns", "excel", "matlab"],
)
def test_numbers_that_are_dates(tmp_path, numbers):
    path = tmp_path / "site.csv"
    RAMP.set_axis(numbers).drop(numbers[5]).to_csv(path)
    assert_is_ramp(gapmend.read(fill_file(path)))


@pytest.mark.parametrize(("name", "seconds"), [("t", 1), ("Time (ms)", 1e-3), ("elapsed_min", 60)])
def test_elapsed_time_is_given_in_seconds(tmp_path, name, seconds):
    frame = gapmend.read(save(tmp_path, [f"{name},a", "0,1", "0.5,2", "1,3"]))
    np.testing.assert_allclose(frame.index, np.array([0, 0.5, 1]) * seconds)


def test_whole_numbers_the_size_of_serial_dates_are_ambiguous(tmp_path):
    path = save(tmp_path, ["time,a", "45000,1", "45001,2", "45002,3"])
    with pytest.raises(InputError, match="--time-unit"):
        gapmend.read(path)
    assert gapmend.read(path, time_unit="excel").index[0] == pd.Timestamp("2023-03-15")


def test_milliseconds_in_a_column_of_their_own(tmp_path):
    rows = [f"2024/03/13,10:00:0{n // 4},{n % 4 * 250},{n}" for n in range(20)]
    path = save(tmp_path, ["Date,Time,ms,a", *rows[:7], *rows[8:]])
    assert fill_file(path).read_text().splitlines()[1:] == rows


def test_times_of_day_run_on_past_midnight(tmp_path):
    frame = gapmend.read(save(tmp_path, ["time,a", "23:59:58,1", "23:59:59,2", "00:00:00,3"]))
    assert list(frame.index) == [86398, 86399, 86400]


def test_midnight_as_24_and_as_a_bare_date(tmp_path):
    for midnight in ("13/03/2024 24:00", "14/03/2024"):
        path = save(
            tmp_path, ["time,a", "13/03/2024 23:00,1", f"{midnight},2", "14/03/2024 01:00,3"]
        )
        assert gapmend.read(path).index[1] == pd.Timestamp("2024-03-14")


@pytest.mark.parametrize(
    ("step", "stamp"),
    [("D", "%y/%m/%d"), ("D", "%d/%m/%y"), ("h", "%d-%m-%y %H:%M"), ("ME", "%d/%m/%y")],
)
def test_two_digit_years_are_placed_by_the_run_of_the_dates(tmp_path, step, stamp):
    times = pd.date_range("2013-03-14", periods=40, freq=step)
    frame = gapmend.read(save(tmp_path, ["date,a", *(f"{time:{stamp}},1" for time in times)]))
    assert list(frame.index) == list(times)


def test_the_first_of_each_month_is_ambiguous(tmp_path):
    rows = [f"{time:%d/%m/%y},1" for time in pd.date_range("2020-01", periods=40, freq="MS")]
    with pytest.raises(InputError, match="--date-order dmy or --date-order mdy"):
        gapmend.read(save(tmp_path, ["date,a", *rows]))


def test_times_centuries_apart_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2 and .* years apart"):
        gapmend.read(save(tmp_path, ["time,level,temp", "1701-01-01 00:00:00,1,1", *ramp_lines()]))


def test_an_offset_in_the_heading_gives_the_zone(tmp_path):
    frame = gapmend.read(save(tmp_path, ['"Date Time, GMT-05:00",level,temp', *ramp_lines()]))
    assert frame.index[0] == pd.Timestamp("2024-03-13 15:00Z")


def test_newest_first_is_read_in_time_order_and_written_as_it_came(tmp_path):
    path = save(tmp_path, ["time,level,temp", *ramp_lines(absent=(4,))[::-1]])
    assert gapmend.read(path).index.is_monotonic_increasing
    assert fill_file(path).read_text().splitlines()[1:] == ramp_lines()[::-1]


def through(night, step, stamp="%Y-%m-%d %H:%M"):
    times = pd.date_range(night, periods=40, freq=step, tz="Europe/Zurich")
    return [f"{time:{stamp}},{n}" for n, time in enumerate(times)]


@pytest.mark.parametrize("zone", [[], ["--timezone", "Europe/Zurich"]])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("step", ["1h", "15min"])
def test_the_repeated_autumn_hour_loses_no_reading(tmp_path, step, direction, zone):
    rows = through("2023-10-28 23:00", step)
    path = save(tmp_path, ["time,a", *(rows[:30] + rows[31:])[::direction]])
    assert fill_file(path, *zone).read_text().splitlines()[1:] == rows[::direction]


@pytest.mark.parametrize("stamp", ["%Y-%m-%dT%H:%M%z", "%Y-%m-%d %H:%M %Z", "%Y-%m-%d %H:%M,%Z"])
def test_stamps_that_state_their_zone_need_no_help_in_spring(tmp_path, stamp):
    header = "time,tz_cd,a" if "," in stamp else "time,a"
    result = gapmend.fill(
        save(tmp_path, [header, *through("2024-03-30 22:00", "1h", stamp)]), "linear"
    )
    assert list(result.data["a"]) == list(range(40))


def test_the_spring_hour_is_a_gap_only_without_a_zone(tmp_path):
    path = save(tmp_path, ["time,a", *through("2024-03-30 22:00", "1h")])
    assert gapmend.fill(path, "linear", timezone="Europe/Zurich").gaps.empty
    unzoned = gapmend.fill(path, "linear")
    assert len(unzoned.gaps) == 1
    assert any("--timezone" in warning for warning in unzoned.warnings)


def test_a_time_that_the_zone_skips_is_refused(tmp_path):
    path = save(tmp_path, ["time,a", *(f"2024-03-31 0{hour}:00,1" for hour in range(5))])
    with pytest.raises(InputError, match=r"line 4.*does not exist"):
        gapmend.read(path, timezone="Europe/Zurich")


def test_a_rate_refines_rounded_stamps_but_never_hides_absent_rows(tmp_path):
    rows = [f"2024-03-13 10:00:{n // 4:02},{n}" for n in range(200)]
    assert gapmend.read(save(tmp_path, ["time,a", *rows]), rate=4).index[3].microsecond == 750_000
    with pytest.raises(InputError, match="do not agree"):
        gapmend.read(save(tmp_path, ["time,a", *rows[:50], *rows[70:]]), rate=4)
