"""Workbooks: reading any that calamine can, and writing xlsx."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gapmend.io.columns.names import units_in
from gapmend.io.options import ReadOptions
from gapmend.io.own_outputs import SIGNATURE
from gapmend.io.restoring import Filled, flag_name
from gapmend.io.table import Column, SheetLayout, Table, column_of, unique_names
from gapmend.io.text.structure import HEAD_LINES, Structure, find_structure
from gapmend.support.errors import InputError
from gapmend.support.text import listing

Rows = list[list[Any]]

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
FILLED_COLOUR = "#FFE699"
_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def read_workbook(path: Path, options: ReadOptions) -> Table:
    sheets = _sheets(path)
    name, structure = _data_sheet(sheets, options, path.name)
    rows, start, header = sheets[name], structure.start, structure.names_line
    stop = next(
        n for n in range(len(rows), start, -1) if structure.shape.is_row(_texts(rows[n - 1]))
    )
    names = unique_names([""] * len(rows[start]) if header is None else _texts(rows[header]))
    units = [] if structure.units_line is None else _texts(rows[structure.units_line])
    return Table.of(
        path.name,
        names,
        [_column(cells) for cells in zip(*rows[start:stop], strict=True)],
        np.arange(start, stop) + 1,
        units=units_in(names, units),
        layout=SheetLayout(sheets | {name: rows[:start]}, name, header, rows[stop:]),
        notes={
            "sheet": name,
            "other_sheets": [each for each in sheets if each != name],
            "header_line": 0 if header is None else header + 1,
        },
    )


def _sheets(path: Path) -> dict[str, Rows]:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        )
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}


def _data_sheet(sheets: dict[str, Rows], options: ReadOptions, title: str) -> tuple[str, Structure]:
    """The sheet that was asked for, or else the one with the largest table."""
    wanted = [
        n
        for n in sheets
        if options.sheet is None or n.strip().casefold() == options.sheet.strip().casefold()
    ]
    found = {}
    for name in wanted:
        with suppress(InputError):
            head = [_texts(row) for row in sheets[name][: HEAD_LINES // 10]]
            found[name] = find_structure(head, options.header_line, title)
    if not found:
        asked = f"no sheet {options.sheet!r}" if not wanted else "no rows of data"
        raise InputError(f"{title} has {asked}. Its sheets: {listing(map(repr, sheets))}.")
    name = max(
        found, key=lambda n: (len(sheets[n]) - found[n].start) * len(found[n].shape.valued) ** 2
    )
    return name, found[name]


def _texts(row: Sequence[Any]) -> list[str]:
    return [
        str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
        for cell in row
    ]


def _column(cells: Sequence[Any]) -> Column:
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {date, datetime}:  # midnight comes as a bare date
        values = [datetime.combine(each, time()) if type(each) is date else each for each in values]
    elif len(kinds) > 1:
        return pa.array([text or None for text in _texts(cells)], pa.string())
    return column_of(values)


def write_workbook(path: Path, filled: Filled) -> None:
    """Values only, with changed cells coloured. Text never becomes a formula or a link."""
    import xlsxwriter

    layout = filled.rows.origin.table.layout
    table, changed = filled.typed(own_times=isinstance(layout, SheetLayout))
    if not isinstance(layout, SheetLayout):
        layout = SheetLayout({"data": [table.column_names]}, "data", None, [])
    above = _with_flag_names(layout, filled)
    if len(above) + len(table) + len(layout.below) > MOST_ROWS or table.num_columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, too few for this "
            "record. Write Parquet or CSV instead."
        )
    body = zip(*(column.to_pylist() for column in table.columns), strict=True)
    marked = {
        (len(above) + row, c) for c, cells in changed.items() for row in np.flatnonzero(cells)
    }
    settings = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, settings) as book:
        # A fixed date keeps the bytes the same from run to run.
        book.set_properties({"comments": SIGNATURE.decode(), "created": datetime(2000, 1, 1)})
        for name, rows in layout.sheets.items():
            if name == layout.name:
                _write_sheet(book, name, chain(above, body, layout.below), marked)
            else:
                _write_sheet(book, name, rows, set())


class _AllDigits(float):
    """XlsxWriter asks for 16 digits, and a measurement may need 17 to come back the same."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


def _write_sheet(book: Any, name: str, rows: Iterable[Sequence[Any]], marked: set[Any]) -> None:
    sheet, coloured = book.add_worksheet(name), book.add_format({"bg_color": FILLED_COLOUR})
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
    sheet.set_column(0, 50, 19)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if isinstance(cell, date | time | timedelta):
                style = next(each for kind, each in formats.items() if isinstance(cell, kind))
                sheet.write_datetime(row, column, cell, style)
            elif cell is None or isinstance(cell, int | float):
                exact = _AllDigits(cell) if isinstance(cell, float) else cell
                sheet.write(row, column, exact, coloured if (row, column) in marked else None)
            elif cell != "":
                sheet.write_string(row, column, str(cell))


def _with_flag_names(layout: SheetLayout, filled: Filled) -> Rows:
    above, origin = [list(row) for row in layout.sheets[layout.name]], filled.rows.origin
    if filled.flags is not None and layout.names_line is not None:
        for number in range(layout.names_line, len(above)):
            for column in reversed(origin.columns):
                is_names = number == layout.names_line
                above[number].insert(
                    column + 1, flag_name(origin.table.names[column]) if is_names else ""
                )
    return above
