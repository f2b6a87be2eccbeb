import numpy as np
import pandas as pd
import pytest
from logger_files import fill_file, save

import gapmend
from gapmend import InputError

START = pd.Timestamp("2024-03-13 10:00")
TOP = ["LabVIEW Measurement\t", "Separator\tTab", "Date\t2020/01/01", "***End_of_Header***\t"]


def segment(rows, names="a", **told):
    told = {"Date": "2024/03/13", "Time": "10:00:00", "X0": 0, "Delta_X": 1} | told
    header = [f"{key}\t{entry}\t" for key, entry in ({"Channels": 1} | told).items()]
    return ["\t", *header, "***End_of_Header***\t\t", f"X_Value\t{names}\tComment", *rows]


def lvm(folder, *segments, **form):
    return save(folder, [*TOP, *(line for each in segments for line in each)], "a.lvm", **form)


def seconds(frame):
    return list((frame.index - START).total_seconds())


def test_x_values_are_the_times(tmp_path):
    rows = [f"{n * 1.05:.6f}\t{n}" for n in range(200) if n not in (99, 100)]
    result = gapmend.fill(lvm(tmp_path, segment(rows)), "linear")
    np.testing.assert_allclose(seconds(result.data), np.arange(200) * 1.05)
    np.testing.assert_allclose(result.data["a"], np.arange(200))


@pytest.mark.parametrize("gap", ["\t\t", "\t"], ids=["spaced", "packed"])
def test_a_column_of_times_for_each_channel(tmp_path, gap):
    told = {"Time": f"10:00:00{gap}10:00:05", "Y_Unit_Label": f"µm{gap}°C", "Delta_X": f"1{gap}1"}
    rows = [f"{n}\t{n}\t{n}\t{-n}" for n in range(20)] + ["\t\t20\t-20"]
    frame = gapmend.read(lvm(tmp_path, segment(rows, "a\tX_Value\tb", **told), encoding="cp1252"))
    assert frame.attrs["units"] == {"a": "µm", "b": "°C"}
    assert seconds(frame["a"].dropna()) == list(range(20))
    assert seconds(frame["b"].dropna()) == list(range(5, 26))


@pytest.mark.parametrize(
    ("time", "x"), [("10:00:12", 0), ("10:00:00", 12), ("10:00:12", 12)], ids=["time", "x", "both"]
)
@pytest.mark.parametrize("has_x", [True, False])
def test_a_later_segment_starts_where_its_header_says(tmp_path, time, x, has_x):
    first, later = ([f"{x0 + n if has_x else ''}\t{n}" for n in range(10)] for x0 in (0, x))
    path = lvm(tmp_path, segment(first), segment(later, Time=time, X0=x))
    assert seconds(gapmend.read(path)) == [*range(10), *range(12, 22)]


def test_a_header_for_each_sample(tmp_path):
    path = lvm(tmp_path, *(segment([f"\t{n}"], Time=f"10:00:{n / 2:04.1f}") for n in range(9)))
    assert seconds(gapmend.read(path)) == [n / 2 for n in range(9)]


def test_decimal_commas_units_of_time_and_special_blocks(tmp_path):
    rows = [f"{n * 250},0\t{n},5" for n in range(8)]
    rows[4:4] = ["***Start_Special***", "7\t7", "***End_Special***"]
    frame = gapmend.read(lvm(tmp_path, segment(rows, X_Unit_Label="ms"), newline="\r\n"))
    assert (seconds(frame), frame["a"].iloc[-1]) == ([n / 4 for n in range(8)], 7.5)


def test_commas_as_separators_and_comments(tmp_path):
    rows = [f"{n}\t{n}" + "\tloaded\\2C twice" * (n == 5) for n in range(9)]
    path = save(tmp_path, [line.replace("\t", ",") for line in TOP + segment(rows)], "a.lvm")
    assert pd.read_parquet(fill_file(path))["Comment"].dropna().to_dict() == {5: "loaded, twice"}


def test_a_last_line_that_is_cut_in_a_number_is_set_aside(tmp_path):
    path = lvm(tmp_path, segment([f"{n}\t{n}.125000" for n in range(9)]))
    path.write_bytes(path.read_bytes()[:-6])
    frame = gapmend.read(path)
    assert (len(frame), frame.attrs["set_aside"][0]["cells"]) == (8, "8\t8.1")


def test_a_spectrum_and_a_stray_word_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="against frequency"):
        gapmend.read(lvm(tmp_path, segment(["0\t1", "1\t2"], X_Dimension="Frequency")))
    with pytest.raises(InputError, match="line 14: 'high' is not a number"):
        gapmend.read(lvm(tmp_path, segment(["0\t1", "1\thigh"])))


def test_a_pickle_beside_the_file_is_not_opened(tmp_path):
    path = lvm(tmp_path, segment([f"{n}\t{n}" for n in range(9)]))
    path.with_suffix(".lvm.pkl").write_bytes(b"no pickle")
    assert list(gapmend.read(path)["a"]) == list(range(9))


def test_without_headers_it_is_plain_text(tmp_path):
    path = save(tmp_path, [f"{n / 2:.1f}\t{n}.5" for n in range(30) if n != 9], "a.lvm")
    assert list(gapmend.read(fill_file(path)).iloc[:, 0]) == [n + 0.5 for n in range(30)]
