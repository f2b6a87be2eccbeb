from datetime import datetime, timedelta
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from logger_files import fill_file
from python_calamine import CalamineWorkbook, SheetVisibleEnum

import gapmend
from gapmend import InputError
from gapmend.io.formats.registry import read_table
from gapmend.io.options import ReadOptions

START = datetime(2024, 3, 13, 1)
STEPS = [k for k in range(30) if k != 10]
ROWS = [[START + timedelta(hours=k), 10.5 + k, 2.25 * k] for k in STEPS]
NAMES = ["time", "a", "b"]


def workbook(tmp_path, *rows, edit=lambda book, sheet: None):
    path = tmp_path / "site.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        put(sheet := book.add_worksheet("Log"), rows or [NAMES, *ROWS])
        edit(book, sheet)
    return path


def put(sheet, rows):
    for number, row in enumerate(rows):
        sheet.write_row(number, 0, row)
    return sheet


def rows_of(path, name="Log", **options):
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False, **options)


def findings_of(path, **options):
    return [(each.code, each.message) for each in read_table(path, ReadOptions(**options)).findings]


def ods(tmp_path, name, heading, after=""):
    cells = (
        f'<table:table-row><table:table-cell office:value-type="date" office:date-value="{t:%Y-%m-%dT%H:%M:%S}"/>'  # noqa: E501
        + "".join(f'<table:table-cell office:value-type="float" office:value="{v}"/>' for v in both)
        + "</table:table-row>"
        for t, *both in ROWS
    )
    with ZipFile(path := tmp_path / "site.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = f'<table:table table:name="{name}">{heading}{"".join(cells)}{after}</table:table>'
        file.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return path


def ods_row(*cells):
    return f"<table:table-row>{''.join(cells)}</table:table-row>"


def ods_text(text, more=""):
    kind = 'office:value-type="string"'
    return f"<table:table-cell {kind} {more}><text:p>{text}</text:p></table:table-cell>"


@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_zoned_times_come_back_as_the_same_instants(tmp_path, source):
    times = pd.date_range("2024-10-27", periods=12, freq="30min", tz="Europe/Zurich", name="time")
    frame = pd.DataFrame({"a": np.arange(12) * 1.5}, times).drop(times[2])
    getattr(frame, f"to_{source}")(path := tmp_path / f"site.{source}")
    filled = fill_file(path, "-o", tmp_path / "out.xlsx")
    assert list(gapmend.read(filled).index) == list(times)
    assert "2024-10-27 02:00:00+0100" in rows_of(filled, "data")[7]


@pytest.mark.parametrize("step", ["5ms", "250us"])
def test_times_within_a_second_come_back(tmp_path, step):
    times = pd.date_range("2024-03-13 10:00", periods=40, freq=step, name="time")
    frame = pd.DataFrame({"a": np.arange(40) * 1.5}, times).drop(times[9])
    frame.to_parquet(path := tmp_path / "site.parquet")
    assert list(gapmend.read(fill_file(path, "-o", tmp_path / "out.xlsx")).index) == list(times)


def test_a_sheet_name_that_xlsx_forbids_is_changed(tmp_path):
    heading = ods_row(*map(ods_text, NAMES))
    filled = fill_file(ods(tmp_path, "Piezometers: left bank, March 2024 export", heading))
    assert len(rows_of(filled, "Piezometers_ left bank, March 2")) == 31


@pytest.mark.parametrize("flags", [(), ("--flag-columns",)], ids=["plain", "flags"])
def test_merged_headings_are_part_of_the_names(tmp_path, flags):
    def merge(book, sheet):
        sheet.merge_range("A1:C1", "Left bank")
        sheet.merge_range("A2:A3", "Time")
        sheet.merge_range("B2:C2", "Pier 1")

    path = workbook(tmp_path, [], [], [None, "x", "y"], *ROWS, edit=merge)
    for each in (path, fill_file(path, *flags)):
        assert list(gapmend.read(each).select_dtypes("number")) == ["Pier 1 x", "Pier 1 y"]


def test_merged_headings_in_ods(tmp_path):
    group = ods_text("Pier 1", 'table:number-columns-spanned="2"') + "<table:covered-table-cell/>"
    heading = ods_row(ods_text("Time"), group) + ods_row(*map(ods_text, ["", "x", "y"]))
    assert list(gapmend.read(ods(tmp_path, "Log", heading))) == ["Pier 1 x", "Pier 1 y"]


def test_groups_need_not_be_merged(tmp_path):
    heading = [["Time", "P1", None, "P2"], [None, "x", "y", "x", "y"]]
    path = workbook(tmp_path, *heading, *([*row, *row[1:]] for row in ROWS))
    assert list(gapmend.read(path)) == ["P1 x", "P1 y", "P2 x", "P2 y"]


def test_a_time_merged_down_holds_for_all_its_rows(tmp_path):
    def merge(book, sheet):
        style = book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        for number, row in enumerate(ROWS):
            sheet.merge_range(1 + 2 * number, 0, 2 + 2 * number, 0, row[0], style)

    long = [[None, name, row[c]] for row in ROWS for name, c in (("P1", 1), ("P2", 2))]
    frame = gapmend.read(workbook(tmp_path, ["time", "sensor", "value"], *long, edit=merge))
    assert frame.to_numpy().tolist() == [row[1:] for row in ROWS]


def test_a_hidden_sheet_stays_hidden_and_is_not_chosen(tmp_path):
    def hidden(book, sheet):
        put(book.add_worksheet("Raw"), [["time", "u", "v"], *ROWS, *ROWS]).hide()
        put(secret := book.add_worksheet("Rates"), [["rate"]]).very_hidden()
        secret.write_formula("B1", "=1/0", None, "#DIV/0!")

    path = workbook(tmp_path, edit=hidden)
    assert list(gapmend.read(path)) == ["a", "b"]
    filled = fill_file(path)
    states = [each.visible for each in CalamineWorkbook.from_path(filled).sheets_metadata]
    assert states[:3] == [
        SheetVisibleEnum.Visible,
        SheetVisibleEnum.Hidden,
        SheetVisibleEnum.VeryHidden,
    ]
    assert rows_of(filled, "Rates", preserve_errors=True)[0][1].value == "#DIV/0!"


def test_readings_only_on_a_hidden_sheet_must_be_asked_for(tmp_path):
    def hidden(book, sheet):
        put(book.add_worksheet("Raw"), [NAMES, *ROWS]).hide()

    path = workbook(tmp_path, ["Serial", 1234], edit=hidden)
    with pytest.raises(InputError, match='--sheet "Raw"'):
        gapmend.read(path)
    assert len(gapmend.read(path, sheet="Raw")) == len(ROWS)


def test_readings_on_other_sheets_are_named(tmp_path):
    def more(book, sheet):
        put(book.add_worksheet("April"), [NAMES, *ROWS[:9]])
        put(book.add_worksheet("About"), [["Serial", 1234], ["Depth", 12.5]])

    path = workbook(tmp_path, edit=more)
    [(code, message)] = findings_of(path)
    assert (code, "'April'" in message, "About" in message) == ("left_out", True, False)
    assert [code for code, _ in findings_of(path, sheet="April")] == ["assumed"]


@pytest.mark.parametrize("result", ["", 0], ids=["none", "zero"])
def test_a_column_of_formulas_without_results_is_named_and_kept(tmp_path, result):
    def formulas(book, sheet):
        for row in range(2, len(ROWS) + 2):
            sheet.write_formula(f"C{row}", f"=B{row}*2", None, result)

    path = workbook(tmp_path, edit=formulas)
    assert list(gapmend.read(path).select_dtypes("number")) == ["a"]
    assert "C2, C3" in findings_of(path)[0][1]
    assert rows_of(fill_file(path))[1][2] == "=B2*2"


@pytest.mark.parametrize("cell", ["A31", "B7"])
def test_a_formula_without_a_result_is_no_gap(tmp_path, cell):
    path = workbook(tmp_path, edit=lambda _, sheet: sheet.write_formula(cell, "=Z1", None, ""))
    with pytest.raises(InputError, match=f"cell {cell} has a formula"):
        gapmend.read(path)


def test_a_formula_with_a_result_is_a_reading(tmp_path):
    def formulas(book, sheet):
        sheet.write_formula("B2", "=21/2", None, 10.5)
        sheet.write_formula("C2", "=1-1", None, 0)

    assert gapmend.read(workbook(tmp_path, edit=formulas)).iloc[0].tolist() == [10.5, 0]


def test_words_errors_and_mixed_remarks_come_back_as_they_were(tmp_path):
    def odd(book, sheet):
        sheet.write("B5", "DRY")
        sheet.write_formula("C2", "=NA()", None, "#N/A")
        sheet.write_formula("C6", "=NA()", None, "#N/A")
        sheet.write_column("D1", ["Remarks", "<r>a</r>", 12.5, START, "007"])

    rows = rows_of(fill_file(workbook(tmp_path, edit=odd)), preserve_errors=True)
    assert (rows[4][1], rows[1][2].value, rows[5][2]) == ("DRY", "#N/A", 9.0)
    assert [row[3] for row in rows[1:5]] == ["<r>a</r>", 12.5, START, "007"]


def test_numbers_typed_as_text_with_a_comma(tmp_path):
    def read(text, **options):
        path = workbook(tmp_path, edit=lambda _, sheet: sheet.write_string("C3", text))
        return gapmend.read(path, **options)["b"].iloc[:3].tolist()

    assert read("2,25") == read("2,250", decimal=",") == [0, 2.25, 4.5]
    with pytest.raises(InputError, match="cell C3: 2,250 is text among numbers"):
        read("2,250")


def test_sums_beside_the_table_are_no_channel_and_keep_their_place(tmp_path):
    def sums(book, sheet):
        sheet.write_row("E11", ["Mean", 24.5])
        sheet.write_row("E12", ["Most", 39.5])

    path = workbook(tmp_path, edit=sums)
    assert list(gapmend.read(path)) == ["a", "b"]
    assert rows_of(fill_file(path))[11] == [
        START + timedelta(hours=10),
        20.5,
        22.5,
        "",
        "Most",
        39.5,
    ]


def test_a_second_table_with_its_own_times_is_not_put_on_the_first_ones(tmp_path):
    rows = [[*row, None, row[0] + timedelta(days=9), 0.5] for row in ROWS]
    path = workbook(tmp_path, [*NAMES, None, "time", "c"], *rows)
    assert list(gapmend.read(path)) == ["a", "b"]
    assert "the times of c are in 'time (2)'" in gapmend.read(path).attrs["warnings"][0]


@pytest.mark.parametrize("cell", ["CL65536", "XFD900"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_stray_cell_that_would_take_all_memory_is_named(tmp_path, cell, elsewhere):
    def stray(book, sheet):
        (book.add_worksheet() if elsewhere else sheet).write(cell, "end")

    with pytest.raises(InputError, match=f"cell {cell} lies far"):
        gapmend.read(workbook(tmp_path, edit=stray))


def test_a_stray_cell_in_ods_is_named(tmp_path):
    gap = (
        '<table:table-row table:number-rows-repeated="999969"><table:table-cell/></table:table-row>'
    )
    stray = ods_row('<table:table-cell table:number-columns-repeated="25"/>', ods_text("end"))
    path = ods(tmp_path, "Log", ods_row(*map(ods_text, NAMES)), gap + stray)
    with pytest.raises(InputError, match="cell Z1000000 lies far"):
        gapmend.read(path)


def test_a_stray_cell_at_the_right_edge_is_kept(tmp_path):
    path = workbook(tmp_path, edit=lambda _, sheet: sheet.write("XFD5", "end"))
    assert list(gapmend.read(path)) == ["a", "b"]
    assert rows_of(fill_file(path))[4][-1] == "end"


def test_a_time_column_for_each_sensor_is_not_taken_for_one(tmp_path):
    rows = [[time, a, time + timedelta(days=9), b] for time, a, b in ROWS]
    path = workbook(tmp_path, ["Time 1", "a", "Time 2", "b"], *rows)
    assert list(gapmend.read(path)) == ["a"]
    assert "the times of b are in 'Time 2'" in gapmend.read(path).attrs["warnings"][0]


def test_north_and_east_under_a_group_are_no_units(tmp_path):
    heading = [["Date", "P1", None, "P2"], [None, *"NENE"], [None, *["mm"] * 4]]
    frame = gapmend.read(workbook(tmp_path, *heading, *([*row, *row[1:]] for row in ROWS)))
    assert frame.attrs["units"] == dict.fromkeys(["P1 N", "P1 E", "P2 N", "P2 E"], "mm")


@pytest.mark.parametrize("shown", ["hh:mm", "[h]:mm"])
def test_a_day_may_end_at_24_00(tmp_path, shown):
    def hours(book, sheet):
        cells = [(row[0].hour or 24) / 24 for row in ROWS]
        sheet.write_column("B2", cells, book.add_format({"num_format": shown}))

    rows = [[(time - timedelta(hours=1)).date(), None, a] for time, a, _ in ROWS]
    frame = gapmend.read(workbook(tmp_path, ["Date", "Time", "a"], *rows, edit=hours))
    assert list(frame.index) == [row[0] for row in ROWS]


def test_last_rows_without_a_time_are_named(tmp_path):
    [(code, message)] = findings_of(workbook(tmp_path, NAMES, *ROWS, [None, 1.5, 2.5]))
    assert (code, "rows 31 to 31" in message) == ("left_out", True)


def test_a_text_file_opened_in_one_column_is_refused(tmp_path):
    with pytest.raises(InputError, match="Text to Columns"):
        gapmend.read(workbook(tmp_path, ["time,a,b"], *([",".join(map(str, r))] for r in ROWS)))
