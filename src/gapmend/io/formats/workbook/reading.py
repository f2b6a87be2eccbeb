"""The table of readings in a workbook, and an account of all else that it holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from gapmend.io.columns.names import names_time, units_in
from gapmend.io.formats.workbook.columns import Cells, columns_of
from gapmend.io.formats.workbook.headings import Lines, heading_lines, names_in
from gapmend.io.formats.workbook.sheets import (
    Sheet,
    by_column,
    is_blank,
    kept,
    load_sheets,
    texts_of,
    value_of,
)
from gapmend.io.formats.workbook.writing import legal_names
from gapmend.io.options import ReadOptions
from gapmend.io.table import SheetLayout, Table, check_width, unique_names
from gapmend.io.text.structure import HEAD_LINES, Structure, find_structure
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError
from gapmend.support.text import listing

FAR_COLUMNS = 20  # so many empty ones end a table
_RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it."


@dataclass(frozen=True)
class _Candidate:
    """A sheet that has a table."""

    name: str
    sheet: Sheet
    head: Lines
    found: Structure
    stop: int  # the row after its last

    @property
    def size(self) -> int:
        return (self.stop - self.found.start) * len(self.found.shape.valued) ** 2

    @property
    def holds_readings(self) -> bool:
        """As against a few settings or constants."""
        shape, header = self.found.shape, self.found.names_line
        timed = shape.stamped or (header is not None and names_time(self.head[header][shape.key]))
        rows, columns = self.stop - self.found.start, len(shape.valued)
        return columns > 1 and rows > 1 and (timed or max(rows, columns) >= 10)


def read_workbook(path: Path, options: ReadOptions) -> Table:
    every = load_sheets(path)
    sheets = {name: sheet for name, sheet in every.items() if sheet}
    data, others = _chosen(sheets, options, path.name)
    rows, start, stop = data.sheet.rows, data.found.start, data.stop
    where = f"{path.name}, sheet {data.name!r}"
    _fill_merged_labels(data)
    heading = heading_lines(data.head, data.sheet.merged, data.found)
    if options.header_line:  # the user has said which row it is
        heading = range(options.header_line - 1, options.header_line)
    given = names_in(data.head, data.sheet.merged, data.found, heading)
    cells = by_column(rows[start:stop])
    given += [""] * (len(cells) - len(given))
    width = _width(cells, given, data.found.shape.key)
    check_width(path.name, width)
    _check_formulas(data, cells[:width], where)
    names, units_line = unique_names(given[:width]), data.found.units_line
    read = columns_of(
        cells[:width],
        options.decimal,
        lambda row, column: f"{where}, cell {xl_rowcol_to_cell(start + row, column)}",
    )
    beside = {
        (row, column): value_of(cell)
        for column in range(width, len(cells))
        if not is_blank(cells[column])
        for row, cell in enumerate(cells[column], start)
        if cell not in (None, "")
    }
    layout = SheetLayout(
        {n: kept(rows[:start] if n == data.name else each.rows) for n, each in sheets.items()},
        data.name,
        data.found.names_line,
        kept(rows[stop:]),
        width,
        heading,
        beside,
        {name: each for name, each in zip(names, read.originals, strict=True) if each},
        {
            name: {start + 1 + row: error for row, error in each.items()}
            for name, each in zip(names, read.errors, strict=True)
            if each
        },
        {name: each.hidden for name, each in sheets.items() if each.hidden},
        {
            name: [span for span in each.merged if name != data.name or span[1][0] < start]
            for name, each in sheets.items()
        },
    )
    unfilled = "its readings were not filled, and only an .xlsx output has them"
    notes = {
        "error_cells": {name: len(each) for name, each in layout.errors.items()},
        "hidden_sheets": list(layout.hidden),
        "renamed_sheets": {old: new for old, new in legal_names(sheets).items() if old != new},
        "beside_the_table": beside and _columns_named(beside),
    }
    return Table.of(
        path.name,
        names,
        read.columns,
        np.arange(start, stop) + 1,
        units=units_in(names, [] if units_line is None else data.head[units_line]),
        layout=layout,
        notes={
            "sheet": data.name,
            "other_sheets": [each for each in every if each != data.name],
            "header_line": 0 if layout.names_line is None else layout.names_line + 1,
        }
        | {key: note for key, note in notes.items() if note},
        left_out={f"sheet {each.name}": unfilled for each in others}
        | {f"sheet {name}": "it is a chart or a macro" for name in every if name not in sheets},
        findings=(
            *_other_sheets(data, others, asked=options.sheet is not None),
            *_readings_beside(beside, where),
            *_formulas(sheets, path.name),
        ),
    )


def _candidate(name: str, sheet: Sheet, header_line: int | None, title: str) -> _Candidate:
    top = sheet.rows[: HEAD_LINES // 10]
    used = [c for c, cells in enumerate(by_column(top)) if not is_blank(cells)]
    width = next((a + 1 for a, b in pairwise(used) if b - a > 10 * FAR_COLUMNS), None)
    width = width or (used[-1] + 1 if used else 0)
    head = [texts_of(row[:width]) for row in top]
    for (row, column), (last, _) in sheet.merged:
        for line in head[row + 1 : last + 1] if column < width else ():
            line[column] = head[row][column]
    found = find_structure(head, header_line, title)
    stop = next(
        (
            number + 1
            for number in range(len(sheet.rows) - 1, found.start, -1)
            if not is_blank(sheet.rows[number])
            and found.shape.is_row(texts_of(sheet.rows[number][:width]))
        ),
        found.start + 1,
    )
    stop = max([stop, *(b[0] + 1 for a, b in sheet.merged if a == (stop - 1, found.shape.key))])
    return _Candidate(name, sheet, head, found, min(stop, len(sheet.rows)))


def _chosen(
    sheets: dict[str, Sheet], options: ReadOptions, title: str
) -> tuple[_Candidate, list[_Candidate]]:
    """The sheet that was asked for, or else the largest visible table; and others with readings."""
    if options.sheet is None:
        wanted = [name for name, sheet in sheets.items() if not sheet.hidden]
    else:
        wanted = [n for n in sheets if n.strip().casefold() == options.sheet.strip().casefold()]
    found = []
    for name, sheet in sheets.items():
        with suppress(InputError):
            header_line = options.header_line if name in wanted else None
            found.append(_candidate(name, sheet, header_line, title))
    eligible = [each for each in found if each.name in wanted]
    best = max(eligible, key=lambda each: (each.holds_readings, each.size), default=None)
    others = [each for each in found if each is not best and each.holds_readings]
    if options.sheet is None and others and not (best and best.holds_readings):
        raise InputError(
            f"{title} has readings only on hidden sheets: {listing(repr(o.name) for o in others)}. "
            f'To fill one, give --sheet "{others[0].name}".'
        )
    if best is None:
        if told := _formulas({name: sheets[name] for name in wanted}, title):
            raise InputError(told[0].message)
        asked = "no rows of data" if wanted else f"no sheet {options.sheet!r}"
        raise InputError(f"{title} has {asked}. Its sheets: {listing(map(repr, sheets))}.")
    return best, others


def _fill_merged_labels(data: _Candidate) -> None:
    """A date or a name that is merged down holds for all its rows. A reading was taken once."""
    rows = data.sheet.rows
    for (first, column), (last, _) in data.sheet.merged:
        if data.found.start <= first < data.stop and column < len(rows[first]):
            label = rows[first][column]
            if column <= data.found.shape.key or not isinstance(label, int | float):
                for row in rows[first + 1 : min(last + 1, data.stop)]:
                    row[column] = label


def _width(cells: Sequence[Cells], names: list[str], key: int) -> int:
    """Where the table ends. Past an empty column there may be sums, notes or another table."""
    used = [c for c in range(key, len(cells)) if names[c] or not is_blank(cells[c])]
    for position, (last, following) in enumerate(pairwise(used), 1):
        if following == last + 1 or last == key:
            continue
        numbers = {
            c: sum(isinstance(cell, int | float) for cell in cells[c]) for c in used[position:]
        }
        few = [not names[c] and 4 * count < len(cells[c]) for c, count in numbers.items() if count]
        is_far = following - last > FAR_COLUMNS and all(few)
        has_own_times = isinstance(cells[following][0], date) and cells[following] != cells[key]
        if is_far or (few and (all(few) or has_own_times)):
            return last + 1
    return used[-1] + 1


def _check_formulas(data: _Candidate, cells: Sequence[Cells], where: str) -> None:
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
                f"not saved. {_RECALCULATE}"
            )


def _formulas(sheets: dict[str, Sheet], title: str) -> list[Finding]:
    return [
        Finding(
            Code.LEFT_OUT,
            f"{title}, sheet {name!r}: formulas were saved without their results, in "
            f"{listing(xl_rowcol_to_cell(*place) for place in sheet.formulas)}. They count as "
            f"text. {_RECALCULATE}",
            len(sheet.formulas),
        )
        for name, sheet in sheets.items()
        if sheet.formulas
    ]


def _other_sheets(data: _Candidate, others: list[_Candidate], asked: bool) -> list[Finding]:
    if not others:
        return []
    names = (repr(each.name) + " (hidden)" * bool(each.sheet.hidden) for each in others)
    message = (
        f"Only sheet {data.name!r} was read. There are also readings on {listing(names)}, which "
        f'are not filled. To fill those, give --sheet "{others[0].name}" and another output name.'
    )
    rows = sum(each.stop - each.found.start for each in others)
    return [Finding(Code.ASSUMED if asked else Code.LEFT_OUT, message, rows)]


def _columns_named(beside: dict[tuple[int, int], Any]) -> list[str]:
    return [f"column {xl_col_to_name(c)}" for c in sorted({column for _, column in beside})]


def _readings_beside(beside: dict[tuple[int, int], Any], where: str) -> list[Finding]:
    rows = {row for (row, _), cell in beside.items() if isinstance(cell, int | float)}
    if len(rows) < 10 and not any(isinstance(cell, date) for cell in beside.values()):
        return []
    message = (
        f"{where} has another table, in {listing(_columns_named(beside))}, which is not filled. "
        "To fill it, move it to a sheet of its own."
    )
    return [Finding(Code.LEFT_OUT, message, len(rows))] if len(rows) > 1 else []
