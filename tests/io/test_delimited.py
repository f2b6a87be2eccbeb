import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logger_files import RAMP, assert_is_ramp, fill_file, ramp_lines, run, save

import gapmend
from gapmend import InputError

HEADER = "time,level,temp"


def commas(line):
    return line.replace(".", ",")


# name: (lines above, row, stamp, how each row is changed, lines below)
LAYOUTS = {
    "plain": ([HEADER], "{time},{level},{temp}", "%Y-%m-%d %H:%M:%S", str, []),
    "tabs": (["time\tlevel\ttemp"], "{time}\t{level}\t{temp}", "%Y-%m-%dT%H:%MZ", str, []),
    "bars": (["time|level|temp"], "{time}|{level}|{temp}", "%d %b %Y %H:%M", str, []),
    "decimal commas": (["time;level;temp"], "{time};{level};{temp}", "%d/%m/%Y %H:%M", commas, []),
    "quoted decimal commas": (
        ['"time","level","temp"'],
        '"{time}"|"{level}"|"{temp}"',
        "%Y/%m/%d %H:%M:%S +01:00",
        lambda line: commas(line).replace("|", ","),
        [],
    ),
    "padded": (["time, level, temp"], "{time}, {level}, {temp}", "%m/%d/%y %I:%M %p", str, []),
    "blanks": (
        ["date time level temp"],
        "{time} {level:9.2f} {temp:7.2f}",
        "%Y/%m/%d %H:%M:%S.0",
        str,
        ["END"],
    ),
    "one name over two fields": (
        ["time  level  temp"],
        "{time} {level} {temp}",
        "%Y-%m-%d %H:%M",
        str,
        [],
    ),
    "title, calibration and footer": (
        ["Dam, left bank", "Exported,2024-04-01 10:00", "Gain,1.5,2.5", "", HEADER, ",mm,°C"],
        "{time},{level},{temp}",
        "%d.%m.%Y %H:%M",
        str,
        ["", "Mean,1245,4", "end of file"],
    ),
    "a stamp in the preamble": (
        ["2024-04-01 10:00,export,1", HEADER],
        "{time},{level},{temp}",
        "%Y-%m-%d %H:%M",
        str,
        [],
    ),
    "groups above names": (
        [",Piezometer,", HEADER],
        "{time},{level},{temp}",
        "%Y%m%d%H%M",
        str,
        [],
    ),
    "comments": (["# a, b, c", "# " + HEADER], "{time},{level},{temp}", "%b %d %Y %Hh%M", str, []),
    "trailing separator": (
        [HEADER + ","],
        "{time},{level},{temp},",
        "%y-%m-%d %H:%M",
        str,
        [",,,"],
    ),
    "date and time": (
        ["Date,Time,level,temp"],
        "{time},{level},{temp}",
        "%d/%m/%Y,%H:%M:%S",
        str,
        [],
    ),
    "calendar columns": (
        ["Year,Month,Day,Hour,level,temp"],
        "{time},{level},{temp}",
        "%Y,%-m,%-d,%-H",
        str,
        [],
    ),
    "day of year": (
        ["Year,DOY,HHMM,level,temp"],
        "{time},{level},{temp}",
        "%Y,%-j,%-H00",
        lambda s: s.replace(",000,", ",0,"),
        [],
    ),
    "zero-padded calendar": (
        ["#YY MM DD hh mm level temp", "#yr mo dy hr mn m K"],
        "{time} {level} {temp}",
        "%Y %m %d %H %M",
        str,
        [],
    ),
    "date and hhmmss": (
        ["Date,Time,level,temp"],
        "{time},{level},{temp}",
        "%Y%m%d,%H%M%S",
        str,
        [],
    ),
    "dotted time of day": (
        ["Data;Ora;level;temp"],
        "{time};{level};{temp}",
        "%d/%m/%Y;%H.%M.%S",
        str,
        [],
    ),
    "weekdays": ([HEADER], '"{time}",{level},{temp}', "%a, %d %b %Y %H:%M:%S GMT", str, []),
    "year last": ([HEADER], "{time},{level},{temp}", "%a %b %d %H:%M:%S %Y", str, []),
    "time last": (["level,temp,time"], "{level},{temp},{time}", "%Y-%m-%d %H:%M", str, []),
    "units in cells": ([HEADER], "{time},{level} mm,{temp}°C", "%Y-%m-%d %H:%M", str, []),
    "exponents": ([HEADER], "{time},{level:.7E},{temp:.7E}", "%Y-%m-%d %H:%M", str, []),
    "site number": (
        ["site_no,time,level,temp"],
        "0042,{time},{level},{temp}",
        "%Y-%m-%d %H:%M",
        str,
        [],
    ),
}


def laid_out(name, absent=()):
    above, row, stamp, change, below = LAYOUTS[name]
    return [*above, *map(change, ramp_lines(row, stamp, absent)), *below]


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_reads_alike(tmp_path, name):
    frame = gapmend.read(save(tmp_path, laid_out(name)))
    assert list(frame.columns) == ["level", "temp"]
    assert_is_ramp(frame)


@pytest.mark.parametrize("name", LAYOUTS)
def test_absent_rows_come_back_as_the_logger_would_have_written_them(tmp_path, name):
    filled = fill_file(save(tmp_path, laid_out(name, absent=(13, 14, 15))))
    assert filled.read_text("utf-8").splitlines() == laid_out(name)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encoding_and_line_ends_are_kept(tmp_path, encoding, newline):
    def lines(absent):
        return ["time,Höhe [µm],T [°C]", *ramp_lines(absent=absent)]

    path = save(tmp_path, lines((4,)), newline=newline, encoding=encoding)
    assert gapmend.read(path).attrs["units"] == {"Höhe [µm]": "µm", "T [°C]": "°C"}
    whole = save(tmp_path, lines(()), "whole.csv", newline, encoding)
    assert fill_file(path).read_bytes() == whole.read_bytes()


def test_a_stated_encoding_is_used(tmp_path):
    path = save(tmp_path, ["time,位移,温度", *ramp_lines()], encoding="gb18030")
    assert list(gapmend.read(path, encoding="gb18030").columns) == ["位移", "温度"]


def test_gzip_comes_back_as_gzip(tmp_path):
    path = tmp_path / "site.csv.gz"
    path.write_bytes(gzip.compress("\n".join(laid_out("plain", (3,))).encode()))
    filled = fill_file(path)
    assert filled.name == "site.filled.csv.gz"
    assert gzip.decompress(filled.read_bytes()).decode() == "\n".join(laid_out("plain"))


def test_campbell_codes_spare_the_record_counter(tmp_path):
    rows = [f'"2024-03-13 10:{n:02}:00",{7995 + n},{n}.5' for n in range(20) if n != 12]
    rows[2], rows[6], rows[9] = (
        re.sub(r"[^,]*$", mark, rows[n], count=1)
        for n, mark in ((2, '"NAN"'), (6, "-7999"), (9, '"INF"'))
    )
    above = [
        '"TOA5","st","CR1000"',
        '"TIMESTAMP","RECORD","Tilt"',
        '"TS","RN","mrad"',
        '"","","Smp"',
    ]
    path = save(tmp_path, above + rows, "site.dat")
    frame = gapmend.read(path)
    assert frame.attrs["units"] == {"Tilt": "mrad"}
    assert frame.attrs["reading"]["missing_marks"] == {"Tilt": {"NAN": 1, "INF": 1, "-7999": 1}}
    lines = fill_file(path).read_text("utf-8").splitlines()[4:]
    assert lines[4] == '"2024-03-13 10:04:00",7999,4.5'
    assert lines[6] == '"2024-03-13 10:06:00",8001,6.5'
    assert lines[12] == '"2024-03-13 10:12:00",,12.5'


def test_names_and_units_come_from_a_preamble_of_settings(tmp_path):
    blocks = [
        "[Channel 1]",
        "  Identification  =PRESSURE",
        "  Reference level =400.0   cm",
        "[Channel 2]",
        "  Identification  =TEMPERATURE",
        "  Reference level =-20.0   °C",
        "[Data]",
    ]
    path = save(
        tmp_path, [*blocks, "29", *ramp_lines("{time}  {level}  {temp}", absent=(3,))], "a.MON"
    )
    assert gapmend.read(path).attrs["units"] == {"PRESSURE": "cm", "TEMPERATURE": "°C"}
    assert fill_file(path).read_text("utf-8").splitlines()[len(blocks)] == "30"


def test_qualifiers_and_remarks_are_carried_but_never_copied_to_an_estimate(tmp_path):
    rows = ramp_lines('{n},{time},{level},{temp},A,"wet, windy"', absent=(5,))
    rows[1] = rows[1].replace("wet, windy", 'two\nlines, ""quoted""')
    path = save(tmp_path, ["#,time,level,temp,level_cd,remark", *rows])
    text = fill_file(path).read_text("utf-8")
    assert all(row in text for row in rows)
    assert "\n,2024-03-13 15:00:00,1235.5,-0.75,,\n" in text


def test_a_remark_may_hold_the_separator_unquoted(tmp_path):
    rows = ramp_lines()
    rows[3] += ",wet, windy, 3 visitors"
    path = save(tmp_path, [HEADER + ",remark", *rows])
    assert_is_ramp(gapmend.read(path))
    assert fill_file(path).read_bytes() == path.read_bytes()


def test_a_name_may_be_typed_over_two_lines(tmp_path):
    path = save(tmp_path, ['time,"level', '(m)","temp', '(K)"', *ramp_lines()], newline="\r\n")
    assert gapmend.read(path).attrs["units"] == {"level (m)": "m", "temp (K)": "K"}
    assert fill_file(path).read_bytes() == path.read_bytes()


def test_repeated_and_empty_names_stay_apart(tmp_path):
    path = save(tmp_path, ["time,a,a,", *ramp_lines("{time},{level},{temp},{temp}")])
    assert list(gapmend.read(path).columns) == ["a", "a (2)", "column 4"]


def test_metadata_on_the_first_row_is_no_channel(tmp_path):
    rows = ramp_lines("{time},{level},{temp},")
    assert_is_ramp(
        gapmend.read(save(tmp_path, [HEADER + ",latitude", rows[0] + "46.5", *rows[1:]]))
    )


def test_counters_and_other_forms_of_the_time_are_no_channels(tmp_path):
    rows = ramp_lines("{n},{time},{n}.5,2024,{level},{temp}")
    frame = gapmend.read(save(tmp_path, ["Logger,time,Elapsed (h),Year,level,temp", *rows]))
    assert_is_ramp(frame)
    assert list(frame.attrs["reading"]["carried"]) == ["Logger", "Elapsed (h)", "Year"]


def test_a_calendar_without_names_is_given_by_position(tmp_path):
    path = save(tmp_path, ramp_lines("101,{time},{level},{temp}", "%Y,%j,%H%M"))
    assert_is_ramp(gapmend.read(path, time=[2, 3, 4], carry=1))


def test_every_row_is_kept_or_listed(tmp_path):
    rows = ramp_lines()
    damaged = [
        HEADER,
        *rows[:9],
        "",
        "2024-03-1@ 19:00:00,1239.5,1.25",
        "logger restarted",
        HEADER,
        *rows[10:20],
        rows[19],
        rows[20] + ",7,8",
        *rows[21:29],
    ]
    path = tmp_path / "site.csv"
    path.write_text("\n".join([*damaged, rows[29][:23]]))
    frame = gapmend.read(path)
    listed = {row["place"].split()[-1]: row["reason"] for row in frame.attrs["set_aside"]}
    assert listed == {
        "12": "it has no readable time",
        "13": "it is a heading or a note",
        "14": "it is a heading or a note",
        "25": "it repeats another row",
        "26": "it has 5 cells for 3 columns",
        "35": "it is cut short",
    }
    assert len(frame) == 27
    assert frame.attrs["reading"]["rows_read"] == 27 + 6


def test_rows_without_times_are_counted_at_the_given_rate(tmp_path):
    frame = gapmend.read(save(tmp_path, ["a,b", "1,2", "", "3,4", ",", "5,6"]), rate=50_000)
    np.testing.assert_array_equal(frame.index, [0, 2e-5, 4e-5, 6e-5])
    np.testing.assert_array_equal(frame["a"], [1, 3, np.nan, 5])


def test_in_a_single_column_a_blank_line_is_a_lost_reading(tmp_path):
    path = save(tmp_path, ["level", "1,5", "2,5", "", "4,5", "5,5"])
    assert fill_file(path, "--rate", 10).read_text("utf-8").split() == [
        "level",
        "1,5",
        "2,5",
        "3,5",
        "4,5",
        "5,5",
    ]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("Not av.", np.nan),
        ("N.C.", np.nan),
        ("#DIV/0!", np.nan),
        ("-", np.nan),
        ("0", 0),
        ("−2.5", -2.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ('"1,234.5"', 1234.5),
        ("1 234.5", 1234.5),
        ("１２", 12),
        ("-9999.0", np.nan),
    ],
)
def test_cells_as_people_type_them(tmp_path, cell, value):
    rows = ramp_lines()
    rows[7] = rows[7].replace("1237.5", cell)
    frame = gapmend.read(save(tmp_path, [HEADER, *rows]), missing=-9999)
    np.testing.assert_array_equal(frame["level"].iloc[6:9], [1236.5, value, 1238.5])


def test_a_likely_missing_code_is_pointed_out_but_not_assumed(tmp_path):
    frame = gapmend.read(save(tmp_path, [HEADER, *ramp_lines(), "2024-03-14 16:00:00,-9999,1"]))
    assert frame["level"].iloc[-1] == -9999
    assert "--missing=-9999" in frame.attrs["warnings"][0]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER], "no rows of data"),
        (["a,b", "1,2", "3,4"], "no time column.*--rate"),
        (["time,who", *ramp_lines("{time},me")], "no numeric column"),
        (
            [HEADER, *ramp_lines(), "2024-03-14 16:00:00,inf,1"],
            "line 32, column 'level'.*--missing inf",
        ),
        ([HEADER, *ramp_lines(), "2024-03-14 16:00:00,about 12,1"], "line 32.*'about 12'"),
        ([HEADER, *ramp_lines(), "2024-03-14 16:00:00,12 ft,1"], "'12 ft'"),
        (
            [HEADER, *ramp_lines(), "2024-03-13 12:00:00,1,1"],
            "line 4 and .*line 32.*disagree on 'level'",
        ),
        ([HEADER, *map(commas, ramp_lines())], "5 cells for 3 column names"),
        (["time,a", *ramp_lines('{time},"1,2{n:02}"')], "ambiguous.*--decimal"),
        (
            [HEADER, *ramp_lines(stamp="02/01/2024 %H:%d")],
            "ambiguous.*--date-order dmy or --date-order mdy",
        ),
        (
            [HEADER, *ramp_lines()[:20], "time,temp,level", *ramp_lines()[20:]],
            "line 22.*other columns",
        ),
        (["x" * 2_000_000], "line of more than"),
    ],
)
def test_bad_input_is_named(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        gapmend.read(save(tmp_path, lines))


def test_guesses_can_be_overridden(tmp_path):
    path = save(tmp_path, ["a:b:c", "when:x:id", "1.2.2024:1,234:5", "2.2.2024:1,235:6"])
    frame = gapmend.read(
        path,
        separator=":",
        header_line=2,
        decimal=",",
        date_order="dmy",
        time="when",
        channels=["x", "id"],
    )
    assert frame.to_numpy().tolist() == [[1.234, 5], [1.235, 6]]
    assert list(frame.index.day) == [1, 2]


SCRAPS = [
    '"',
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\r",
    "\0",
    "\x1f",
    "é",
    "-",
    ".",
    ":",
    "e9",
    "9999",
    "inf",
    "time",
    "24:00",
    "+01:00",
    "#",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 300), st.sampled_from(["", *SCRAPS])), max_size=5
)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(LAYOUTS)), EDITS)
@pytest.mark.slow
def test_a_damaged_file_is_filled_or_refused(tmp_path_factory, name, edits):
    text = "\n".join(laid_out(name, absent=(7,)))
    for at, length, scrap in edits:
        text = text[:at] + scrap + text[at + length * (not scrap) :]
    path = save(tmp_path_factory.mktemp("damaged"), [text])
    status = run("fill", path, "--method", "linear")
    assert (status, len(list(path.parent.iterdir()))) in [(0, 4), (2, 1)]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.binary(max_size=200)
    | st.lists(st.sampled_from([*SCRAPS, "1", "2024-03-13", "\n2"])).map(
        lambda s: "".join(s).encode()
    )
)
def test_any_bytes_give_readings_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes(content)
    try:
        frame = gapmend.read(path)
    except InputError:
        return
    assert set(frame.dtypes) == {RAMP["level"].dtype}
