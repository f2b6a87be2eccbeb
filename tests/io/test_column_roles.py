import pytest
from logger_files import assert_is_ramp, fill_file, ramp_lines, save

import gapmend
from gapmend.io.columns.names import words_of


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
