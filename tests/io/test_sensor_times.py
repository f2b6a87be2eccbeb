"""Tables in which each sensor has a time column of its own."""

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend import InputError

ROWS = 40
FAST = pd.date_range("2024-03-13", periods=ROWS, freq="10min")
SLOW = pd.date_range("2024-03-13", periods=ROWS, freq="25min")
A, B = np.sin(np.arange(ROWS)).round(3), np.cos(np.arange(ROWS)).round(3)
SECONDS = np.arange(ROWS) * 0.5
NOTHING = [None] * ROWS
LAYOUTS = {
    "suffixes": ("time_a,a,time_b,b", FAST, A, SLOW, B),
    "one heading": ("Zeit,a,Zeit,b", FAST, A, SLOW, B),
    "shifted": ("time,a,time,b", FAST, A, FAST + pd.Timedelta("1h"), B),
    "shorter": ("time,a,time,b", FAST, A, SLOW[:9], B[:9]),
    "spacer": ("time,a,,logged,b", FAST, A, NOTHING, SLOW, B),
    "times last": ("a,a time,b,b time", A, FAST, B, SLOW),
    "times first": ("time_a,time_b,a,b", FAST, SLOW, A, B),
    "date and time": ("date,time,a,date,time,b", FAST.date, FAST.time, A, SLOW.date, SLOW.time, B),
    "shared date": ("date,time_a,a,time_b,b", FAST.date, FAST.time, A, SLOW.time, B),
    "seconds": ("Time (s),a,Time (s),b", SECONDS, A, 3 * SECONDS, B),
    "seconds named": ("time_a,a,time_b,b", SECONDS, A, 3 * SECONDS, B),
}
ONE_TIME = {
    "same": ("time_a,a,time_b,b", FAST, A, FAST, B),
    "scanned": ("time_a,a,time_b,b", FAST, A, FAST + pd.to_timedelta(np.arange(ROWS) % 7, "s"), B),
    "time of peak": ("time,a,time of max,b", FAST, A, FAST - pd.Timedelta("7min"), B),
    "utc": ("time,a,time_utc,b", FAST, A, FAST - pd.Timedelta("2h"), B),
    "constant": ("time,a,install date,b", FAST, A, ["2020-01-01"] * ROWS, B),
    "last column": ("time,a,b,logger time", FAST, A, B, SLOW),
}


def saved(folder, header, *columns):
    table = pd.concat(map(pd.Series, columns), axis=1)
    table.to_csv(path := folder / "site.csv", index=False, header=header.split(","))
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_readings_are_never_put_on_another_sensors_times(tmp_path, layout):
    assert gapmend.read(saved(tmp_path, *LAYOUTS[layout])).to_dict("list") == {"a": list(A)}


@pytest.mark.parametrize("layout", ONE_TIME)
def test_a_further_time_that_is_no_sensors_own_changes_nothing(tmp_path, layout):
    read = gapmend.read(saved(tmp_path, *ONE_TIME[layout]))
    assert read.to_dict("list") == {"a": list(A), "b": list(B)}


def test_the_other_sensor_is_read_on_its_own_times_when_asked(tmp_path):
    path = saved(tmp_path, *LAYOUTS["suffixes"])
    read = gapmend.read(path, time="time_b")
    assert (list(read.index), read.to_dict("list")) == (list(SLOW), {"b": list(B)})
    assert list(gapmend.read(path, time="time_a", channels=["a", "b"])) == ["a", "b"]
    with pytest.raises(InputError, match='give --time "time_b"'):
        gapmend.read(path, channels=["b"])


def test_a_fill_keeps_the_other_sensors_readings_with_their_times_and_says_so(tmp_path):
    table = pd.DataFrame({"time_a": FAST, "a": A, "time_b": SLOW, "b": B}).drop(index=5)
    result = gapmend.fill(table, method="linear")
    assert result.estimates[["time", "channel"]].to_numpy().tolist() == [[FAST[5], "a"]]
    assert result.data[["time_b", "b"]].dropna().to_numpy().tolist() == [
        [time, b] for time, b in zip(table["time_b"], table["b"], strict=True)
    ]
    assert result.findings.query("code == 'left_out'")["size"].tolist() == [ROWS - 1]


def test_rows_that_only_the_other_sensor_has_are_not_dropped(tmp_path):
    path = saved(tmp_path, "time_a,a,time_b,b", FAST[:38], A[:38], SLOW, B)
    with pytest.raises(InputError, match='Give --time "time_b"'):
        gapmend.read(path)
    assert gapmend.read(path, time="time_b")["b"].tolist() == list(B)
