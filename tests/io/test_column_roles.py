import math

import numpy as np
import pandas as pd
import pytest
from logger_files import TIMES, assert_is_ramp, fill_file, ramp_lines, save

import gapmend
from gapmend.io.columns.names import channel_named, words_of


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("DoY", "doy"),
        ("decimalDoY", "decimal doy"),
        ("HhMm", "hhmm"),
        ("UTCTime", "utc time"),
        ("ＴＩＭＥ", "time"),
        ("airTemp_Avg(°C)", "air temp avg c"),
        ("NoOfSamples", "no of samples"),
    ],
)
def test_names_are_split_into_their_words(name, words):
    assert words_of(name) == words


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_that_counts_rows_through_an_outage_is_not_filled(tmp_path, order):
    rows = [f"{row},{n}" for n, row in enumerate(ramp_lines(absent=(7, 8)), 250)]
    filled = fill_file(save(tmp_path, ["time,level,temp,zaehler", *rows[::order]]))
    assert filled.read_text().splitlines()[1:][::order][7] == ramp_lines()[7] + ","
    assert_is_ramp(gapmend.read(filled))


def test_a_measurement_that_rises_through_an_outage_is_filled(tmp_path):
    row = "{time},{level},{n}"
    filled = fill_file(save(tmp_path, ["time,level,creep", *ramp_lines(row, absent=(7, 8))]))
    assert filled.read_text().splitlines()[1:] == ramp_lines(row)


@pytest.mark.parametrize(
    ("name", "cell", "restored"),
    [
        ("name", "well_7", "well_7"),
        ("Ort", "Damm Nord", "Damm Nord"),
        ("unit", "m", "m"),
        ("remark", "by hand", ""),
        ("Status", "running", ""),
        ("Bewertung", "gut", ""),
        ("q", "A", ""),
    ],
)
def test_constant_text_is_repeated_unless_it_vouches_for_a_reading(tmp_path, name, cell, restored):
    rows = [f"{row},{cell}" for row in ramp_lines(absent=(7,))]
    filled = fill_file(save(tmp_path, [f"time,level,temp,{name}", *rows]))
    assert filled.read_text("utf-8").splitlines()[8] == f"{ramp_lines()[7]},{restored}"


@pytest.mark.parametrize(
    "spelling", ["piezo north", "Piezo North\x01", "Piezo\u00a0North", "Ｐiezo  North\u200b"]
)
def test_another_spelling_is_the_same_sensor(tmp_path, spelling):
    rows = sorted(ramp_lines("{time},Piezo North,{level}") + ramp_lines("{time},South,{temp}"))
    rows[-2] = rows[-2].replace("Piezo North", spelling)
    path = save(tmp_path, ["time,sensor,value", *rows[:10], *rows[11:]])
    assert fill_file(path).read_text("utf-8").splitlines()[1:] == rows
    assert list(gapmend.read(path)) == ["Piezo North", "South"]


def test_a_name_that_may_be_mistyped_is_warned_of(tmp_path):
    rows = sorted(ramp_lines("{time},North,{level}") + ramp_lines("{time},South,{temp}"))
    rows[10] = rows[10].replace("North", "Norht")
    result = gapmend.fill(save(tmp_path, ["time,sensor,value", *rows]), "linear")
    assert any("'Norht'" in each and "'North'" in each for each in result.warnings)


@pytest.mark.parametrize("second", ["00", "07"])
def test_spellings_that_are_read_side_by_side_are_two_sensors(tmp_path, second):
    rows = ramp_lines("{time},t,{level}") + ramp_lines(
        "{time},T,{temp}", f"%Y-%m-%d %H:%M:{second}"
    )
    assert_is_ramp(gapmend.read(save(tmp_path, ["time,sensor,value", *rows])))


@pytest.mark.parametrize(
    ("digits", "lost"),
    [
        ([8030, 8004, 7999, 7975, 7950], []),
        ([8001, 8000, 7999, 7999, 7999, 7998], []),
        ([10.1, 10.2, 7999, 10.3, -7999, 10.2], [2, 4]),
        ([7950, 7998, 7999, 7999, 7999, 7990], [2, 3, 4]),
        ([8030, 8020, 7999, 7999, 7999, 8025], [2, 3, 4]),
    ],
)
def test_an_overflow_code_is_a_reading_only_among_its_like(tmp_path, digits, lost):
    head = ['"TOA5","a","CR6"', '"TIMESTAMP","RECORD","VW"', '"TS","RN","Digits"', '"","","Smp"']
    rows = [f'"{TIMES[n]}",{n},{value}' for n, value in enumerate(digits)]
    read = gapmend.read(save(tmp_path, head + rows))["VW"].tolist()
    np.testing.assert_array_equal(read, [np.nan if n in lost else x for n, x in enumerate(digits)])


@pytest.mark.parametrize(
    ("labels", "restored"), [([0, 1, 2, 3, 4, 6, 7, 8, 9], 5), (list(range(10, 19)), 19)]
)
def test_a_left_over_index_stays_whole_and_distinct(tmp_path, labels, restored):
    table = pd.DataFrame({"time": TIMES[:10].delete(5), "level": np.sin(labels)}, labels)
    table.to_parquet(tmp_path / "site.parquet", index=True)
    filled = pd.read_parquet(fill_file(tmp_path / "site.parquet"))
    assert filled.index.tolist() == [*labels[:5], restored, *labels[5:]]
    assert list(filled) == ["time", "level"]


@pytest.mark.parametrize(
    ("name", "kind", "turn"),
    [
        ("Pioggia", "rain", 360),
        ("日降雨量", "rain", 360),
        ("PPT", "rain", 360),
        ("PPT3 [kPa]", "level", 360),
        ("Salinity (ppt)", "level", 360),
        ("State of value", "status", 360),
        ("Windrichtung [Grad]", "angle", 360),
        ("Azimuth [grad]", "angle", 400),
        ("Hz [gon]", "angle", 400),
        ("heading (rad)", "angle", 2 * math.pi),
        ("WindDir_SD", "level", 360),
    ],
)
def test_a_name_shows_a_channels_kind(name, kind, turn):
    assert (channel_named(name).kind, channel_named(name).turn) == (kind, turn)
