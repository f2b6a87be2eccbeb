import numpy as np
import pandas as pd
import pytest
from logger_files import RAMP, assert_is_ramp, fill_file, ramp_lines, run, save

import gapmend
from gapmend import InputError


def by_sensor(absent=()):
    return [
        *ramp_lines("{time},level,{level},mm", absent=absent),
        *ramp_lines("{time},temp,{temp},K"),
    ]


def by_time(absent=()):
    return sorted(by_sensor(absent))


@pytest.mark.parametrize("rows", [by_sensor, by_time])
def test_a_long_table_is_read_wide_and_written_long(tmp_path, rows):
    filled = fill_file(save(tmp_path, ["time,what,value,unit", *rows(absent=(4, 5))]))
    assert filled.read_text().splitlines()[1:] == rows()
    assert_is_ramp(gapmend.read(filled))
    assert gapmend.read(filled).attrs["units"] == {"level": "mm", "temp": "K"}


def test_sensors_stamped_moments_apart_share_a_row(tmp_path):
    rows = ramp_lines("{time},level,{level}") + ramp_lines(
        "{time},temp,{temp}", "%Y-%m-%d %H:%M:07"
    )
    assert_is_ramp(gapmend.read(save(tmp_path, ["time,sensor,value", *sorted(rows)])))


def test_numbered_sensors_with_several_columns(tmp_path):
    rows = ramp_lines("{time},1,{level},{temp}") + ramp_lines("{time},2,{temp},{level}")
    frame = gapmend.read(save(tmp_path, ["time,sensor_id,x,y", *rows]))
    assert list(frame.columns) == ["1 x", "1 y", "2 x", "2 y"]
    assert_is_ramp(frame[["2 y", "2 x"]])


def test_annotated_influx_export(tmp_path):
    annotations = [
        "#group,false,false,true,true,false,false,true,true",
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string",
        "#default,_result,,,,,,,",
        ",result,table,_start,_stop,_time,_value,_field,_measurement",
    ]

    def block(number, field, absent=()):
        row = (
            f",,{number},2024-01-01T00:00:00Z,2024-06-01T00:00:00Z,{{time}},{{{field}}},{field},dam"
        )
        return ramp_lines(row, "%Y-%m-%dT%H:%M:%SZ", absent)

    path = save(
        tmp_path, [*annotations, *block(0, "level", (3,)), "", *annotations, *block(1, "temp")]
    )
    filled = fill_file(path)
    whole = [*annotations, *block(0, "level"), "", *annotations, *block(1, "temp")]
    assert filled.read_text().splitlines() == whole
    assert list(gapmend.read(filled).columns) == ["level", "temp"]


def test_a_long_dataframe_comes_back_long():
    whole = RAMP.reset_index().melt("time", var_name="sensor")
    pd.testing.assert_frame_equal(gapmend.fill(whole.drop(7), "linear").data, whole)


def test_no_gap_reaches_from_one_run_into_the_next(tmp_path):
    rows = [
        f"{name},{n / 10},{'' if (name, n) in [('a', 19), ('b', 5)] else n}"
        for name in "ab"
        for n in range(20)
    ]
    result = gapmend.fill(save(tmp_path, ["shot,t,x", *rows]), "linear", runs="shot")
    assert result.gaps[["run", "start", "flag"]].to_numpy().tolist() == [
        ["a", 1.9, "missing"],
        ["b", 0.5, "filled"],
    ]
    assert list(result.data["shot"]) == ["a"] * 20 + ["b"] * 20


def test_joined_downloads_may_overlap_and_complete_each_other(tmp_path):
    rows = ramp_lines()
    late = save(tmp_path, ["time,level,temp", *rows[10:20], *rows[22:]], "a.csv")
    early = save(tmp_path, ["time,level,temp", *rows[:12], rows[12].replace("1242.5", "")], "b.csv")
    assert run("fill", early, late, "--join", "--method", "linear") == 0
    assert (tmp_path / "b.joined.filled.csv").read_text().splitlines()[1:] == rows
    assert len(gapmend.read([late, early]).attrs["set_aside"]) == 3


def test_files_in_different_units_are_not_joined(tmp_path):
    paths = [
        save(tmp_path, ["time,level,temp", f",{u},K", *ramp_lines()], f"{u}.csv")
        for u in ("m", "mm")
    ]
    with pytest.raises(InputError, match="units for level differ"):
        gapmend.read(paths)


def test_runs_in_files_of_unequal_length_and_order(tmp_path):
    save(tmp_path, ["t,a,b", *(f"{n},{n},{-n}" for n in range(40) if n != 9)], "one.csv")
    save(tmp_path, ["t,b,a", *(f"{n},{'' if n == 4 else -n},{n}" for n in range(25))], "two.csv")
    assert run("fill", tmp_path, "--as-runs", "--method", "linear") == 0
    for name, length in (("one", 40), ("two", 25)):
        np.testing.assert_array_equal(
            gapmend.read(tmp_path / f"{name}.filled.csv")["b"], -np.arange(length)
        )
    assert list(pd.read_csv(tmp_path / "two.filled.estimates.csv")["channel"]) == ["b"]
