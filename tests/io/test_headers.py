"""Headers among comments, other tables and calibration lines, and files of several tables."""

import pandas as pd
import pytest
from logger_files import RAMP, TIMES, assert_is_ramp, fill_file, ramp_lines, save

import gapmend
from gapmend.io.formats.registry import read_table
from gapmend.io.options import ReadOptions
from gapmend.record.codes import Code


def table_of(folder, lines):
    return read_table(save(folder, lines), ReadOptions())


def assert_restores(folder, content, *options):
    """`content` gives a file's lines without the rows it is told."""
    filled = fill_file(save(folder, content((4, 11))), *options)
    assert filled.read_text(encoding="utf-8").splitlines() == content(())


@pytest.mark.parametrize(
    ("above", "names"),
    [
        (["# sampling period 1.0", "# offset 59270.0 1"], None),
        (["# station north pier"], None),
        (["# units: mm mm"], None),
        (["# made today", "# MJD east up"], ("MJD", "east", "up")),
        (["First Epoch : 20210304 115900", "End of text", "*MJD  dN  dU"], ("MJD", "dN", "dU")),
        (["*MJD X (m) Y (m)", "*----+----+----"], ("MJD", "X (m)", "Y (m)")),
    ],
    ids=range(6),
)
def test_a_comment_is_a_header_only_if_it_names_the_columns(tmp_path, above, names):
    table = table_of(tmp_path, [*above, *(f"{59246.5 + n} 0.{n % 3} 1.5" for n in range(20))])
    assert (table.names, len(table)) == (names or ("column 1", "column 2", "column 3"), 20)
    assert not table.set_aside


def test_a_line_of_units_with_dashes_stays(tmp_path):
    def content(absent):
        rows = [f"2021\t6\t{n + 1}\t{n}.5" for n in range(25) if n not in absent]
        return ["Year\tMonth\tDay\ttemp", "-\t-\t-\tdegC", *rows]

    assert_restores(tmp_path, content)


def test_restored_rows_line_up_with_their_neighbours(tmp_path):
    def content(absent):
        rows = ramp_lines("{time}{level:10.2f}{temp:8.2f}", absent=absent)
        return ["date       time         level    temp", *rows]

    assert_restores(tmp_path, content)


@pytest.mark.parametrize("sensors", [2, 13])
def test_the_header_is_the_last_one_above_the_readings(tmp_path, sensors):
    def content(absent):
        wells = [f"W{n},2015-01-01 00:00:00,150000,420000" for n in range(sensors)]
        rows = ramp_lines("W1,{time},{level},{temp}", absent=absent)
        return ["well,surveyed,easting,northing", *wells, "", "well,read,level,temp", *rows]

    table = table_of(tmp_path, content(()))
    assert table.names == ("well", "read", "level", "temp")
    assert [finding.size for finding in table.findings] == [sensors]
    assert_restores(tmp_path, content)


def test_a_second_table_of_like_size_is_refused(tmp_path):
    lines = ["time,level,temp", *ramp_lines()[:18], "", "read,flow,head", *ramp_lines()[18:]]
    with pytest.raises(gapmend.InputError, match="second table from line 21"):
        table_of(tmp_path, lines)


def test_names_above_a_block_of_calibration_lines(tmp_path):
    block = [f",Cal {letter} =, " for letter in "ABCDEFGHIJK"]
    lines = ["Model,X", "", "TIMESTAMP,level,temp", *block, "UNITS,m", *ramp_lines()]
    assert_is_ramp(read := gapmend.read(save(tmp_path, lines)))
    assert list(read.columns) == ["level", "temp"]


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("time,level", "{time},{level},{temp}", ["level", "column 3"]),
        ("time,level,temp", "{n},{time},{level},{temp}", ["level", "temp"]),
        ("time,level,temp", "{time},{level},{temp}", ["level", "temp"]),
    ],
    ids=["last", "row numbers", "date and time"],
)
def test_rows_with_more_cells_than_names(tmp_path, request, header, row, names):
    stamp = "%Y-%m-%d,%H:%M" if "date" in request.node.name else "%Y-%m-%d %H:%M"
    path = save(tmp_path, [header, *ramp_lines(row, stamp)])
    assert_is_ramp(read := gapmend.read(path))
    assert list(read.columns) == names
    first = fill_file(path, "--flag-columns").read_text(encoding="utf-8").splitlines()[0]
    assert first.startswith("time,level,level_flag,")


def test_unquoted_thousands_are_not_taken_for_further_columns(tmp_path):
    with pytest.raises(gapmend.InputError, match="commas in numbers"):
        table_of(tmp_path, ["time,level,temp", *ramp_lines("{time},{level:,},{temp}")])


def influx(number, field, kind, values, absent=(), tags=()):
    rows = [
        f",,{number},{time:%Y-%m-%dT%H:%M:%SZ},{value},{field}" + ",x" * len(tags)
        for n, (time, value) in enumerate(zip(TIMES, values, strict=True))
        if n not in absent
    ]
    return [
        "#group,false,false,false,false,true" + ",true" * len(tags),
        f"#datatype,string,long,dateTime:RFC3339,{kind},string" + ",string" * len(tags),
        "#default,_result,,,," + "," * len(tags),
        ",".join([",result,table,_time,_value,_field", *tags]),
        *rows,
        "",
    ]


ERROR = ["#datatype,string,long", ",error,reference", ",out of memory,576"]


def test_each_influx_table_comes_back_under_its_own_header(tmp_path):
    def content(absent):
        return [
            *influx(0, "firmware", "string", ["v1.2"] * 30),
            *influx(1, "level", "double", RAMP["level"], absent),
            *influx(2, "ok", "boolean", ["true"] * 30),
            *influx(3, "temp", "double", RAMP["temp"], absent, tags=["site"]),
            *ERROR,
        ]

    codes = [finding.code for finding in table_of(tmp_path, content(())).findings]
    assert codes == [Code.ASSUMED, Code.ASSUMED, Code.INCOMPLETE_FILE]
    assert_is_ramp(gapmend.read(tmp_path / "site.csv"))
    assert_restores(tmp_path, content)


def test_influx_annotations_follow_estimates_and_flags(tmp_path):
    lines = influx(0, "rssi", "long", range(30), (4,)) + influx(1, "fw", "string", "a" * 30)
    path = save(tmp_path, lines)
    assert "rssi" in gapmend.read(path)
    head = pd.read_csv(fill_file(path, "--flag-columns"), header=None, nrows=9)
    assert list(head[4][:4].fillna("")) == ["false", "double", "", "_value"]
    assert list(head[5][[0, 1, 3, 8]]) == ["false", "string", "rssi_flag", "filled"]


def test_an_influx_export_that_only_failed(tmp_path):
    with pytest.raises(gapmend.InputError, match="out of memory"):
        table_of(tmp_path, ERROR)
