"""Writing xlsx: values only, with a legend for its colours. Text never becomes a formula."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.exceptions import OverlappingRange

from gapmend.io.formats.plain_cells import readable, with_offsets
from gapmend.io.formats.workbook.own_sheets import LEGEND, LOOKS, Marks, legend, pages_of
from gapmend.io.formats.workbook.sheets import ErrorCell, Rows
from gapmend.io.own_outputs import SIGNATURE, Annex
from gapmend.io.restoring import Filled, flag_name
from gapmend.io.table import Column, SheetLayout
from gapmend.support.errors import InputError

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS, LONGEST_NAME = 1_048_576, 16_384, 32_767, 31
FIRST_DATE = datetime(1900, 3, 1)  # spreadsheets disagree on the days before
_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def legal_names(names: Iterable[str]) -> dict[str, str]:
    """Each sheet's name as xlsx allows it, which is stricter than other formats."""
    cleaned = {n: re.sub(r"[\[\]:*?/\\]", "_", n)[:LONGEST_NAME].strip("'") or "_" for n in names}
    legal: dict[str, str] = {}
    for name in sorted(cleaned, key=lambda each: cleaned[each] != each):
        legal[name] = _unused(cleaned[name], legal.values())
    return legal


def _unused(name: str, taken: Iterable[str]) -> str:
    new, count, used = name, 1, set(map(str.lower, taken))
    while new.lower() in used:
        count += 1
        new = f"{name[: LONGEST_NAME - len(f' ({count})')]} ({count})"
    return new


def write_workbook(path: Path, filled: Filled, annex: Annex) -> None:
    layout = filled.rows.origin.table.layout
    table, changed = filled.typed(own_times=isinstance(layout, SheetLayout))
    columns = [_cells(_as_stamped(column, filled)) for column in table.columns]
    if isinstance(layout, SheetLayout):
        _put_back_originals(columns, list(changed), filled, layout)
        above, below = _around(layout, filled)
    else:
        layout = SheetLayout({"data": []}, "data", None, [], table.num_columns)
        above, below = [table.column_names], []
    if len(above) + len(table) + len(below) > MOST_ROWS:
        below = list(filter(None, below))
    if len(above) + len(table) + len(below) > MOST_ROWS or table.num_columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, too few for this "
            "record. Write Parquet or CSV instead."
        )
    marks = _marks(filled, list(changed), len(above))
    added = table.num_columns - layout.width
    data = _with_cells_beside(chain(above, zip(*columns, strict=True), below), layout, added)
    names, settings = (
        legal_names(layout.sheets),
        {"constant_memory": True, "nan_inf_to_errors": True},
    )
    with path.open("wb") as file, xlsxwriter.Workbook(file, settings) as book:
        # A fixed date keeps the bytes the same from run to run.
        book.set_properties({"comments": SIGNATURE.decode(), "created": datetime(2000, 1, 1)})
        for name, rows in layout.sheets.items():
            sheet, is_data = book.add_worksheet(names[name]), name == layout.name
            for first, last in () if is_data and added else layout.merged.get(name, ()):
                _merge(sheet, first, last)
            _write_sheet(book, sheet, data if is_data else rows, marks if is_data else {})
        _add_own_sheets(book, names[layout.name], annex)
        _hide(book, layout, names)


def _marks(filled: Filled, positions: list[int], top: int) -> Marks:
    """`positions` are those of the channels' columns in the sheet."""
    looks = {"suspect": filled.suspect, "filled": filled.changed & ~np.isnan(filled.values)}
    return {
        (top + row, position): look
        for position, column in zip(positions, sorted(filled.rows.origin.columns), strict=True)
        for look, cells in looks.items()
        for row in np.flatnonzero(filled.rows.cells(cells, column)).tolist()
    }


def _add_own_sheets(book: Any, filled_sheet: str, annex: Annex) -> None:
    """After the user's, which keep their names."""

    def added(title: str) -> Any:
        return book.add_worksheet(_unused(title, (each.name for each in book.worksheets())))

    key, names = added(LEGEND), {title: list[str]() for title in annex.tables}
    for title, table in annex.tables.items():
        heading = {(0, column): "heading" for column in range(table.num_columns)}
        for page in pages_of(table, MOST_ROWS):
            names[title].append((sheet := added(title)).name)
            rows = zip(*(map(_plain, _cells(column)) for column in page.columns), strict=True)
            _write_sheet(book, sheet, chain([page.column_names], rows), heading)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(page), page.num_columns - 1)
    _write_sheet(book, key, *legend(filled_sheet, list(map(_plain, annex.remarks)), names))


def _plain(cell: Any) -> Any:
    """One of gapmend's own cells. Infinity would become a formula, and long text an error."""
    if isinstance(cell, float) and math.isinf(cell):
        return str(cell)
    is_long = isinstance(cell, str) and len(cell) > MOST_CHARACTERS
    return cell[: MOST_CHARACTERS - 1] + "…" if is_long else cell


def _as_stamped(column: Column, filled: Filled) -> Column:
    """Times that were read from text with changing offsets get those back, rather than UTC."""
    if not (filled.rows.origin.table.is_text and getattr(column.type, "tz", None)):
        return column
    clock = filled.rows.clock
    if clock.shift is None:
        return column
    return with_offsets(readable(pa.array(clock.wall.view("M8[ns]"))), clock.shift.view("m8[ns]"))


def _cells(column: Column) -> list[Any]:
    """A sheet's dates have no zone and count milliseconds from 1900. Other times go as text."""
    column = readable(column)
    if pa.types.is_timestamp(column.type):
        too_fine = column.type.unit in ("us", "ns")
        if too_fine or (pc.min(column).as_py() or FIRST_DATE) < FIRST_DATE:
            column = column.cast(pa.string())
    cells: list[Any] = column.to_pylist()
    return cells


def _put_back_originals(
    columns: list[list[Any]], channels: list[int], filled: Filled, layout: SheetLayout
) -> None:
    """Unfilled errors and words such as DRY, and cells that reading turned into text."""
    rows, table = filled.rows, filled.rows.origin.table
    flags = [each + 1 for each in channels] if filled.flags is not None else []
    own = (cells for position, cells in enumerate(columns) if position not in flags)
    for column, cells in enumerate(own):
        originals = layout.originals.get(table.names[column], {})
        if column in rows.origin.columns:
            left = np.isnan(rows.cells(filled.values, column)) & ~rows.cells(filled.changed, column)
            left = np.flatnonzero(left & ~rows.new)
            marks = table.columns[column].take(rows.model[left]).to_pylist()
            for row, mark in zip(left.tolist(), marks, strict=True):
                cells[row] = originals.get(mark, mark)
        elif originals:
            cells[:] = [originals.get(cell, cell) for cell in cells]
        if (errors := layout.errors.get(table.names[column])) and len(table.files) == 1:
            lines = np.where(rows.new, 0, table.line[rows.model]).tolist()
            cells[:] = [
                errors.get(line) if cell is None else cell
                for line, cell in zip(lines, cells, strict=True)
            ]


def _around(layout: SheetLayout, filled: Filled) -> tuple[Rows, Rows]:
    """The rows above and below the data. With flags, each column's whole name is in one cell."""
    above, origin = list(layout.sheets[layout.name]), filled.rows.origin
    if filled.flags is None:
        return above, layout.below

    def spaced(row: Sequence[Any], named: bool = False) -> list[Any]:
        cells = list(row)
        for column in reversed(origin.columns) if cells else ():
            cells.insert(column + 1, flag_name(origin.table.names[column]) if named else "")
        return cells

    if layout.names_line is not None:
        if len(layout.heading) > 1:
            for number in layout.heading:
                above[number] = []
            above[layout.names_line] = list(origin.table.names)
        for number in range(layout.names_line, len(above)):
            above[number] = spaced(above[number], number == layout.names_line)
    return above, list(map(spaced, layout.below))


def _with_cells_beside(
    rows: Iterable[Sequence[Any]], layout: SheetLayout, added: int
) -> Iterator[Iterable[Any]]:
    """They keep their rows, and move right by the columns that were added."""
    beside: dict[int, dict[int, Any]] = {}
    for (row, column), cell in layout.beside.items():
        beside.setdefault(row, {})[min(column + added, MOST_COLUMNS - 1)] = cell
    for number, (cells, _) in enumerate(zip_longest(rows, range(max(beside, default=-1) + 1))):
        cells = cells or ()
        if extra := beside.get(number):
            cells = [extra.get(c, own) for c, own in zip_longest(range(max(extra) + 1), cells)]
        yield cells


def _merge(sheet: Any, first: tuple[int, int], last: tuple[int, int]) -> None:
    # XlsxWriter visits every cell of a range, and refuses ranges that overlap.
    if 1 < (last[0] - first[0] + 1) * (last[1] - first[1] + 1) <= MOST_COLUMNS:
        with suppress(OverlappingRange):
            sheet.merge_range(*first, *last, None)


def _hide(book: Any, layout: SheetLayout, names: dict[str, str]) -> None:
    """The sheet that a workbook opens on cannot be hidden."""
    shown = next((name for name in layout.sheets if name not in layout.hidden), layout.name)
    book.get_worksheet_by_name(names[shown]).activate()
    for name, how in layout.hidden.items():
        sheet = book.get_worksheet_by_name(names[name])
        if name != shown:
            (sheet.hide if how == "hidden" else sheet.very_hidden)()


class _AllDigits(float):
    """XlsxWriter asks for 16 digits, and a measurement may need 17 to come back the same."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


def _write_sheet(book: Any, sheet: Any, rows: Iterable[Iterable[Any]], marks: Marks) -> None:
    looks = {name: book.add_format(look) for name, look in LOOKS.items()}
    formats = {
        (kind, fine): book.add_format({"num_format": code + ".000" * fine})
        for kind, code in _FORMATS.items()
        for fine in (False, True)
    }
    sheet.set_column(0, 50, 22)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            look = looks.get(marks.get((row, column), ""))
            if cell is None or _is_number(cell):
                exact = _AllDigits(cell) if isinstance(cell, float | Decimal) else cell
                sheet.write(row, column, exact, look)
            elif isinstance(cell, date | time | timedelta):
                kind = next(kind for kind in _FORMATS if isinstance(cell, kind))
                fine = bool(getattr(cell, "microsecond", 0) or getattr(cell, "microseconds", 0))
                sheet.write_datetime(row, column, cell, formats[kind, fine])
            elif isinstance(cell, ErrorCell) and cell.text in _ERRORS:
                sheet.write_formula(row, column, cell.text, None, cell.text)
            elif cell != "":
                _write_text(sheet, row, column, str(cell), look)


def _is_number(cell: Any) -> bool:
    """Long identifiers and decimals, which a sheet would round, are not."""
    if isinstance(cell, Decimal):
        return Decimal(repr(float(cell))) == cell
    return isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15)


def _write_text(sheet: Any, row: int, column: int, text: str, look: Any) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"A cell holds {MOST_CHARACTERS:,} characters, too few for the text in row {row + 1}. "
            "Write Parquet or CSV instead."
        )
    if text.startswith("<r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, look)
