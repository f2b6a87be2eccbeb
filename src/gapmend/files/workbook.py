"""Workbooks: reading any that calamine can, and writing xlsx."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gapmend.errors import InputError
from gapmend.files.options import ReadOptions, listing
from gapmend.files.own_outputs import SIGNATURE
from gapmend.files.restoring import Filled, flag_name
from gapmend.files.structure import HEAD_LINES, Structure, find_structure, units_in
from gapmend.files.table import Column, SheetLayout, Table, column_of, unique_names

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
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    name, structure = _data_sheet(sheets, options, path.name)
    rows, start = sheets[name], structure.start
    stop = next(
        n for n in range(len(rows), start, -1) if structure.shape.is_row(_texts(rows[n - 1]))
    )
    header = structure.names_line
    names = unique_names([""] * len(rows[start]) if header is None else _texts(rows[header]))
    return Table.of(
        path.name,
        names,
        [_column(cells) for cells in zip(*rows[start:stop], strict=True)],
        np.arange(start, stop) + 1,
        units={}
        if structure.units_line is None
        else units_in(names, _texts(rows[structure.units_line])),
        layout=SheetLayout(sheets | {name: rows[:start]}, name, header, rows[stop:]),
        notes={
            "sheet": name,
            "other_sheets": [each for each in sheets if each != name],
            "header_line": 0 if header is None else header + 1,
        },
    )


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


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and this record "
            f"needs {rows:,} and {columns:,}. Write Parquet or CSV instead."
        )


def write_workbook(path: Path, filled: Filled) -> None:
    """Values only, with changed cells coloured. Text never becomes a formula or a link."""
    import xlsxwriter

    own = filled.rows.origin.table.layout
    table, changed = filled.typed(own_times=isinstance(own, SheetLayout))
    layout = (
        own
        if isinstance(own, SheetLayout)
        else SheetLayout({"data": [table.column_names]}, "data", None, [])
    )
    above = _with_flag_names(layout, filled)
    check_size(len(above) + len(table) + len(layout.below), table.num_columns)
    plain = {f"strings_to_{what}": False for what in ("formulas", "urls", "numbers")}
    with (
        path.open("wb") as file,
        xlsxwriter.Workbook(
            file,
            plain | {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True},
        ) as book,
    ):
        book.set_properties({"comments": SIGNATURE.decode(), "created": datetime(2000, 1, 1)})
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
        coloured = book.add_format({"bg_color": FILLED_COLOUR})
        for name, rows in layout.sheets.items():
            sheet = book.add_worksheet(name)
            marks = set()
            if name == layout.name:
                sheet.set_column(0, table.num_columns - 1, 19)
                marks = {
                    (len(above) + row, c)
                    for c, cells in changed.items()
                    for row in np.flatnonzero(cells).tolist()
                }
                rows = [
                    *above,
                    *map(list, zip(*(c.to_pylist() for c in table.columns), strict=True)),
                    *layout.below,
                ]
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    _write_cell(
                        sheet, row, column, cell, coloured if (row, column) in marks else formats
                    )


def _write_cell(sheet: Any, row: int, column: int, cell: Any, style: Any) -> None:
    if isinstance(style, dict):
        style = next((each for kind, each in style.items() if isinstance(cell, kind)), None)
    if cell is None or isinstance(cell, int | float | date | time | timedelta):
        sheet.write(row, column, cell, style)
    elif cell != "":
        sheet.write_string(row, column, str(cell), style)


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
