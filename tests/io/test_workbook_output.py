"""A filled workbook explains itself, and gapmend can read it again."""

import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from small_sites import waves

import gapmend
from gapmend.io.formats.workbook import writing

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # through pandas

NAME = "=HYPERLINK(1)"


def sheets_of(path):
    return pd.read_excel(path, sheet_name=None, engine="calamine")


def coloured(path, sheet):
    """The cells of each background colour, as Excel would show them."""
    with ZipFile(path) as book:
        styles, cells = (
            book.read(f"xl/{n}.xml").decode() for n in ("styles", f"worksheets/{sheet}")
        )
    fills = [re.findall(r'rgb="(\w+)"', each) for each in styles.split("<fill>")[1:]]
    formats = re.findall(r'fillId="(\d+)"', styles.split("<cellXfs")[1])
    found = {}
    for cell, style in re.findall(r'<c r="(\w+)" s="(\d+)"', cells):
        for colour in fills[int(formats[int(style)])][:1]:
            found.setdefault(colour, []).append(cell)
    return found


@pytest.fixture(scope="module")
def result():
    table = waves(200).rename(columns={"north": NAME})
    table.iloc[50:53, 0] = table.iloc[-2:, 2] = np.nan
    table.iloc[120, 1] = 500
    return gapmend.fill(table, "linear")


@pytest.fixture(scope="module")
def book(result, tmp_path_factory):
    result.save(path := tmp_path_factory.mktemp("book") / "site.xlsx", draws=1)
    return path


def test_the_legend_has_the_colours_of_the_estimates_and_the_suspects(book):
    data, key = coloured(book, "sheet1"), coloured(book, "sheet2")
    legend = pd.read_excel(book, "Legend", header=None, engine="calamine")[0]
    words = {legend[int(cell[1:]) - 1]: colour for colour, (cell,) in key.items()}
    assert {word: data[colour] for word, colour in words.items()} == {
        "filled": ["B52", "B53", "B54"],
        "suspect": ["C122"],
    }
    assert "Filled 1 gap (3 cells), with 90% intervals." in " ".join(legend.dropna())


def test_its_sheets_hold_the_estimates_and_the_findings(result, book):
    sheets = sheets_of(book)
    assert list(sheets) == ["data", "Legend", "Estimates", "Findings"]
    for name, table, columns in (
        ("Estimates", result.estimates, ["time", "channel", "value", "lower", "upper", "flag"]),
        ("Findings", result.findings, list(result.findings)),
    ):
        pd.testing.assert_frame_equal(sheets[name][columns], table[columns], check_dtype=False)
    with ZipFile(book) as parts:
        assert not any(b"<f>" in parts.read(name) for name in parts.namelist())


def test_a_draw_says_that_it_is_one(book):
    sheets = sheets_of(book.with_name("site.draw-1.xlsx"))
    assert list(sheets) == ["data", "Legend"]
    assert "one random completion" in sheets["Legend"].iloc[-1, 0]


def test_the_bytes_are_the_same_each_time(result, book, tmp_path):
    result.save(tmp_path / "again.xlsx")
    assert (tmp_path / "again.xlsx").read_bytes() == book.read_bytes()


def test_estimates_that_overflow_a_sheet_go_on_in_the_next(tmp_path, monkeypatch):
    table = waves(40)
    table.iloc[1:-1:2] = np.nan
    monkeypatch.setattr(writing, "MOST_ROWS", 41)
    (result := gapmend.fill(table, "linear")).save(path := tmp_path / "site.xlsx")
    sheets = sheets_of(path)
    assert [len(sheets[name]) for name in ("Estimates", "Estimates (2)")] == [40, 17]
    assert "Estimates (2)" in sheets["Legend"].iloc[:, 0].tolist()
    back = gapmend.read(path)  # though the estimates are the larger table
    assert np.array_equal(back, result.data)
    assert not back.attrs["warnings"]


def test_the_users_sheets_keep_their_names_and_the_filled_one_is_read_back(tmp_path):
    small = waves(40)
    small.iloc[20, 0] = np.nan
    with pd.ExcelWriter(source := tmp_path / "site.xlsx", engine="xlsxwriter") as file:
        waves(90).to_excel(file, sheet_name="legend")
        small.to_excel(file, sheet_name="Findings")
    (result := gapmend.fill(source, "linear", sheet="Findings")).save(out := tmp_path / "out.xlsx")
    assert list(sheets_of(out)) == ["legend", "Findings", "Legend (2)", "Estimates", "Findings (2)"]
    assert np.array_equal(gapmend.read(out), result.data)
    assert len(gapmend.read(out, sheet="legend")) == 90


def test_it_is_known_for_an_output_after_another_program_has_saved_it(book, tmp_path):
    with pd.ExcelWriter(copy := tmp_path / "readings.xlsx", engine="xlsxwriter") as file:
        for name, sheet in sheets_of(book).items():
            sheet.to_excel(file, sheet_name=name.replace("Legend", "Key"), index=False)
    with pytest.raises(gapmend.InputError, match="written by gapmend"):
        gapmend.fill(copy, "linear")
