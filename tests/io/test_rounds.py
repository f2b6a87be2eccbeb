"""Long tables whose sensors are read in turn: total stations, multiplexers and radio nodes."""

import numpy as np
import pandas as pd
import pytest
from logger_files import fill_file, save

import gapmend
from gapmend import InputError

START = pd.Timestamp("2024-05-14")
SURVEY = "Point ID,Time,Hz [dms],Type,Status,Easting [m]"
NODES = "node,time,angle,type,status,level"
LOST = {(8, 1), (9, 1), (14, 0), (14, 1), (14, 2), (20, 0)}


def shot(number, prism, minute, error=0.0):
    time = START + pd.Timedelta(minutes=minute)
    east = 100 * (prism + 1) + number / 4 + error
    angle = f"{prism}° 10' {number:02}.5"
    return f"P{prism},{time:%Y-%m-%d %H:%M},{angle},kind {'abc'[prism]},OK,{east:.2f}"


def restored(line):
    name, time, _, kind, _, east = line.split(",")
    return f"{name},{time},,{kind},,{east}"


def survey(lags, starts=range(0, 3600, 120)):
    return {
        (number, prism): [shot(number, prism, start + lag)]
        for number, start in enumerate(starts)
        for prism, lag in enumerate(lags)
    }


def assert_restored(folder, shots, lost=LOST, header=SURVEY, order=lambda line: line.split(",")[1]):
    own = [line for key, lines in shots.items() if key not in lost for line in lines]
    filled = fill_file(save(folder, [header, *sorted(own, key=order)]))
    whole = own + [restored(shots[key][0]) for key in lost]
    assert filled.read_text("utf-8").splitlines()[1:] == sorted(whole, key=order)


@pytest.mark.parametrize("lags", [(5, 8, 11), (5, 30, 55), (0, 40, 80), (0, 60, 110)])
@pytest.mark.parametrize("header", [SURVEY, NODES])
def test_each_row_is_restored_at_its_own_sensors_time(tmp_path, lags, header):
    assert_restored(tmp_path, survey(lags), header=header)


@pytest.mark.parametrize("delay", [0, 2, 45, 80])
def test_a_prism_that_is_shot_again_keeps_both_rows(tmp_path, delay):
    shots = survey((5, 8, 11))
    shots[4, 2].append(shot(4, 2, 491 + delay, 0.03))
    assert_restored(tmp_path, shots)


@pytest.mark.parametrize(("prism", "minute"), [(0, 50), (0, 85), (2, 12)])
def test_a_prism_shot_out_of_turn_gets_no_estimate(tmp_path, prism, minute):
    shots = survey((5, 30, 55))
    shots[4, prism] = [shot(4, prism, 480 + minute)]
    assert_restored(tmp_path, shots)


@pytest.mark.parametrize("second", [(5, 8, 11), (6, 9, 12), (20, 17, 14)])
def test_two_faces_are_one_round(tmp_path, second):
    shots = survey((5, 8, 11))
    for (number, prism), lines in shots.items():
        lines.append(shot(number, prism, 120 * number + second[prism], 0.01))
    assert_restored(tmp_path, shots)


def test_a_slow_round_there_and_back_is_one_round(tmp_path):
    shots = survey((5, 20, 35))
    for (number, prism), lines in shots.items():
        lines.append(shot(number, prism, 120 * number + 80 - 15 * prism, 0.01))
    assert_restored(tmp_path, shots)


def test_the_export_of_a_single_prism_may_repeat_a_shot(tmp_path):
    shots = survey((5,))
    shots[4, 0].append(shot(4, 0, 485, 0.03))
    assert_restored(tmp_path, shots, lost={(14, 0)})
    assert list(gapmend.read(tmp_path / "site.csv")) == ["Easting [m]"]


def test_a_table_in_order_of_prism_stays_so(tmp_path):
    shots = survey((5, 30, 55))
    shots[4, 1].append(shot(4, 1, 512, 0.03))
    assert_restored(tmp_path, shots, order=lambda line: line.split(",")[:2])


def test_quicker_rounds_after_an_alarm_are_rounds_of_their_own(tmp_path):
    starts = [*range(0, 3600, 120), *range(3600, 3840, 20)]
    lines = [line for (line,) in survey((5, 8, 11), starts).values()]
    assert gapmend.read(save(tmp_path, [SURVEY, *lines])).shape == (len(starts), 3)


def test_a_failed_shot_gets_no_estimate_if_the_next_succeeds():
    times = START + pd.to_timedelta([120 * n + lag for n in range(20) for lag in (0, 9)], "min")
    table = pd.DataFrame({"time": times, "prism": ["a", "b"] * 20, "x": np.arange(40.0)})
    table.loc[40] = times[11] + pd.Timedelta("2min"), "b", 11.0
    table.loc[11, "x"] = np.nan
    table = table.sort_values("time", ignore_index=True)
    result = gapmend.fill(table, "linear")
    pd.testing.assert_frame_equal(result.data, table)
    assert result.flags["x"].tolist()[11:13] == ["missing", "measured"]


def test_nodes_whose_clocks_drift_apart_are_filled_on_their_own_times():
    nodes = {"a": (0, 600), "b": (200, 603), "c": (450, 598)}
    whole = pd.DataFrame(
        (START + pd.Timedelta(seconds=first + n * step), node, first + n / 4)
        for node, (first, step) in nodes.items()
        for n in range(300)
    ).set_axis(["time", "node", "level"], axis=1)
    kept = whole.drop([50, 420, 421, 800])
    result = gapmend.fill(kept.sort_values("time", ignore_index=True), "linear")
    pd.testing.assert_frame_equal(
        result.data.sort_values(["node", "time"], ignore_index=True), whole
    )


@pytest.mark.parametrize("header", ["time,borehole,depth,tilt", "time,point,depth,easting"])
def test_a_column_that_tells_rows_apart_is_not_mistaken_for_repeated_shots(tmp_path, header):
    rows = [
        f"2024-05-{day} 10:{hole}0,B{hole},{depth},{depth * day / 9:.2f}"
        for day in range(13, 25)
        for hole in (1, 2)
        for depth in (0.5, 1.5)
    ]
    with pytest.raises(InputError, match="same time"):
        gapmend.read(save(tmp_path, [header, *rows]))


def test_a_prisms_axes_on_rows_of_their_own_are_channels(tmp_path):
    rows = [
        f"2024-05-{day} 10:{prism}0,P{prism},{axis},{prism * 100 + day / 8 + ord(axis)}"
        for day in range(13, 25)
        for prism in (1, 2)
        for axis in "xy"
    ]
    frame = gapmend.read(save(tmp_path, ["time,prism,axis,value", *rows]))
    assert (list(frame), len(frame)) == (["P1 x", "P1 y", "P2 x", "P2 y"], 12)


def test_estimates_have_their_own_sensors_times_and_a_later_run_keeps_them(tmp_path):
    lines = [line for key, own in survey((0, 40, 80)).items() if key != (8, 1) for line in own]
    fill_file(save(tmp_path, [SURVEY, *lines[:59]]))
    issued = pd.read_csv(next(tmp_path.glob("*.estimates.csv")), parse_dates=["time"])
    assert issued[["time", "value"]].to_numpy().tolist() == [[START + pd.Timedelta("1000min"), 202]]
    (later := tmp_path / "later").mkdir()
    fill_file(save(later, [SURVEY, *lines]), "--previous", next(tmp_path.glob("*.run.json")))
    again = pd.read_csv(next(later.glob("*.estimates.csv")), parse_dates=["time"])
    pd.testing.assert_frame_equal(again, issued.assign(reason="kept as issued"))
    assert pd.read_csv(next(later.glob("*.changes.csv"))).empty
