"""The table of readings in a workbook."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from xlsxwriter.utility import xl_rowcol_to_cell

from gapmend.io.columns.names import units_in
from gapmend.io.formats.workbook.account import accounted
from gapmend.io.formats.workbook.choice import SheetTable, chosen
from gapmend.io.formats.workbook.columns import Cells, columns_of
from gapmend.io.formats.workbook.headings import Heading
from gapmend.io.formats.workbook.own_sheets import filled_sheet
from gapmend.io.formats.workbook.sheets import (
    RECALCULATE,
    Sheet,
    by_column,
    is_blank,
    kept,
    load_sheets,
    value_of,
)
from gapmend.io.options import ReadOptions
from gapmend.io.table import SheetLayout, Table, check_width, unique_names
from gapmend.support.errors import InputError

FAR_COLUMNS = 20  # so many empty ones end a table


def read_workbook(path: Path, options: ReadOptions) -> Table:
    every = load_sheets(path)
    sheets = {name: sheet for name, sheet in every.items() if sheet}
    data, others = chosen(sheets, options, path.name)
    where, start = f"{path.name}, sheet {data.name!r}", data.found.start
    _fill_merged_labels(data)
    heading = Heading(data.head, data.sheet.merged, data.found, stated=bool(options.header_line))
    cells = by_column(data.sheet.rows[start : data.stop])
    given = heading.names()
    given += [""] * (len(cells) - len(given))
    width = _width(cells, given, data.found.shape.key)
    check_width(path.name, width)
    _check_formulas(data, cells[:width], where)
    names = unique_names(given[:width])
    read = columns_of(
        cells[:width],
        options.decimal,
        lambda row, column: f"{where}, cell {xl_rowcol_to_cell(start + row, column)}",
    )
    layout = replace(
        _layout(sheets, data, width),
        heading=heading.rows,
        has_legend=filled_sheet(sheets) is not None,
        originals={name: each for name, each in zip(names, read.originals, strict=True) if each},
        errors={
            name: {start + 1 + row: error for row, error in each.items()}
            for name, each in zip(names, read.errors, strict=True)
            if each
        },
    )
    lines, units = np.arange(start, data.stop) + 1, units_in(names, heading.units())
    table = Table.of(path.name, names, read.columns, lines, units=units, layout=layout)
    return accounted(table, layout, every, data, others, asked=options.sheet is not None)


def _layout(sheets: dict[str, Sheet], data: SheetTable, width: int) -> SheetLayout:
    rows, start = data.sheet.rows, data.found.start
    return SheetLayout(
        {n: kept(rows[:start] if n == data.name else each.rows) for n, each in sheets.items()},
        data.name,
        data.found.names_line,
        kept(rows[data.stop :]),
        width,
        beside={
            (row, column): value_of(cell)
            for row in range(start, data.stop if len(rows[start]) > width else start)
            if not is_blank(rows[row][width:])
            for column, cell in enumerate(rows[row][width:], width)
            if cell not in (None, "")
        },
        hidden={name: each.hidden for name, each in sheets.items() if each.hidden},
        merged={
            name: [span for span in each.merged if name != data.name or span[1][0] < start]
            for name, each in sheets.items()
        },
    )


def _fill_merged_labels(data: SheetTable) -> None:
    """A date or a name that is merged down holds for all its rows. A reading was taken once."""
    rows = data.sheet.rows
    for (first, column), (last, _) in data.sheet.merged:
        if data.found.start <= first < data.stop and column < len(rows[first]):
            label = rows[first][column]
            if column <= data.found.shape.key or not isinstance(label, int | float):
                for row in rows[first + 1 : min(last + 1, data.stop)]:
                    row[column] = label


def _width(cells: Sequence[Cells], names: list[str], key: int) -> int:
    """Where the table ends. Further right there may be sums or notes."""
    used = [c for c in range(key, len(cells)) if names[c] or not is_blank(cells[c])]
    for position, (last, following) in enumerate(pairwise(used[1:]), 2):
        if following == last + 1:
            continue
        counts = {c: sum(isinstance(x, int | float) for x in cells[c]) for c in used[position:]}
        few = [not names[c] and 4 * count < len(cells[c]) for c, count in counts.items() if count]
        if all(few) and (few or following - last > FAR_COLUMNS):
            return last + 1
    return used[-1] + 1


def _check_formulas(data: SheetTable, cells: Sequence[Cells], where: str) -> None:
    """A formula without a result, among times or readings, would pass for a gap."""
    formulas, shape = data.sheet.formulas, data.found.shape
    among_values = {
        column
        for column in {column for _, column in formulas if column < len(cells)}
        if len(shape.valued) == 1 or not all(isinstance(cell, str | None) for cell in cells[column])
    }
    for row, column in formulas:
        if column in among_values and data.found.start <= row < data.stop + (column == shape.key):
            raise InputError(
                f"{where}: cell {xl_rowcol_to_cell(row, column)} has a formula whose result was "
                f"not saved. {RECALCULATE}"
            )
