"""Tables with a row for each point and a column for each date."""

import numpy as np
import pandas as pd
import pytest
from logger_files import fill_file, save

import gapmend
from gapmend.io.across.turning import MOST_POINTS

DATES = pd.date_range("2020-01-05", periods=20, freq="12D")
POINTS = pd.DataFrame(
    10.5 + np.outer([1, -2, 3, 0.5], np.arange(20)), ["P1", "P2", "1aQc", "T"], DATES
)


def lines(form="%Y%m%d", attributes=True, empty=(), absent=(), separator=",", dates=DATES):
    dates = [date for n, date in enumerate(dates) if n not in absent]
    header = ["pid", *["easting", "velocity"] * attributes, *(f"{d:{form}}" for d in dates)]
    rows = [
        [point, *[f"41000{n}0", "-1.50"] * attributes]
        + ["" if (n, DATES.get_loc(d)) in empty else f"{values[d]:.1f}" for d in dates]
        for n, (point, values) in enumerate(POINTS.iterrows())
    ]
    return [separator.join(cells) for cells in (header, *rows)]


def text(lines):
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("attributes", [True, False])
@pytest.mark.parametrize("form", ["%Y%m%d", "D%Y%m%d", "D_%Y%m%d", "%Y-%m-%d", '"%d.%m.%Y"'])
def test_cells_and_dates_are_restored_the_same_way_round(tmp_path, form, attributes):
    path = save(tmp_path, lines(form, attributes, empty=[(0, 3), (3, 12)], absent=[7]))
    read = gapmend.read(path)
    assert (list(read.columns), len(read)) == (list(POINTS.index), 19)
    assert fill_file(path).read_text(encoding="utf-8") == text(lines(form, attributes))


def test_newest_first_under_a_title(tmp_path):
    def content(**gaps):
        return ["Settlement survey", "", *lines(separator=";", dates=DATES[::-1], **gaps)]

    path = save(tmp_path, content(empty=[(1, 4)], absent=[9]))
    assert fill_file(path).read_text(encoding="utf-8") == text(content())


def test_flags_and_draws_have_dates_across_too(tmp_path):
    path = save(tmp_path, lines(empty=[(1, 4)], absent=[7]))
    filled = pd.read_csv(fill_file(path, "--flag-columns", "--draws", "1"), index_col=0)
    assert list(filled[f"{DATES[4]:%Y%m%d}_flag"]) == ["measured", "filled", "measured", "measured"]
    assert set(filled[f"{DATES[7]:%Y%m%d}_flag"]) == {"filled"}
    draw = gapmend.read(save(tmp_path, lines(), "whole.csv"))
    drawn = pd.read_csv(tmp_path / "site.filled.draw-1.csv", index_col=0)
    np.testing.assert_array_equal(drawn[f"{DATES[3]:%Y%m%d}"], draw.iloc[3])
    assert drawn[f"{DATES[7]:%Y%m%d}"].notna().all()


def test_parquet_keeps_its_columns_and_types(tmp_path):
    whole = pd.read_csv(save(tmp_path, lines("D%Y%m%d")))
    gapped = pd.read_csv(save(tmp_path, lines("D%Y%m%d", empty=[(2, 5)], absent=[11])))
    gapped.to_parquet(path := tmp_path / "site.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(fill_file(path)), whole)


def test_a_workbook_gets_a_real_date_as_its_new_heading(tmp_path):
    gapped = POINTS.drop(columns=DATES[8]).rename_axis("point")
    gapped.iloc[1, 3] = np.nan
    gapped.to_excel(path := tmp_path / "site.xlsx", engine="xlsxwriter")
    filled = pd.read_excel(fill_file(path), index_col=0, engine="calamine")
    assert list(filled.columns) == list(DATES)
    np.testing.assert_allclose(filled, POINTS)


def test_points_are_named_by_as_many_columns_as_it_takes(tmp_path):
    rows = [f"{p},{axis},mm,1.5,2.5,3.5,4.5" for p in ("A", "B") for axis in ("east", "up")]
    header = "prism,axis,unit," + ",".join(DATES[:4].strftime("%Y-%m-%d"))
    read = gapmend.read(save(tmp_path, [header, *rows]))
    assert read.attrs["units"] == dict.fromkeys(["A east", "A up", "B east", "B up"], "mm")


def test_serial_numbers_over_a_column_of_times_are_no_dates(tmp_path):
    rows = [f"{date:%Y-%m-%d},1.5,2.5,3.5" for date in DATES]
    read = gapmend.read(save(tmp_path, ["time,20231101,20231102,20231103", *rows]))
    assert list(read.columns) == ["20231101", "20231102", "20231103"]


def test_too_many_points_are_refused(tmp_path):
    rows = [f"P{n},1.5,2.5,3.5" for n in range(MOST_POINTS + 1)]
    with pytest.raises(gapmend.InputError, match="more than 2,000 points"):
        gapmend.read(save(tmp_path, ["pid,20200105,20200117,20200129", *rows]))


def test_a_spoilt_date_does_not_pass_for_an_attribute(tmp_path):
    header, *rows = lines()
    with pytest.raises(gapmend.InputError, match=r"'2\.02E\+07' is no date"):
        gapmend.read(save(tmp_path, [header.replace("20200105", "2.02E+07"), *rows]))
