"""An account of what a workbook holds besides the table that is filled."""

from dataclasses import replace
from datetime import date
from typing import Any

from xlsxwriter.utility import xl_col_to_name, xl_rowcol_to_cell

from gapmend.io import questions
from gapmend.io.formats.workbook.choice import SheetTable
from gapmend.io.formats.workbook.sheets import (
    RECALCULATE,
    Sheet,
    text_of,
)
from gapmend.io.formats.workbook.survey import Place
from gapmend.io.formats.workbook.writing import legal_names
from gapmend.io.table import SheetLayout, Table
from gapmend.record.codes import Code, Finding
from gapmend.support.text import listing

MANY_ROWS = 10  # fewer may be sums or constants


def accounted(
    table: Table,
    layout: SheetLayout,
    every: dict[str, Sheet | None],
    data: SheetTable,
    others: list[SheetTable],
    asked: bool,
) -> Table:
    """`others` hold readings too. With `asked`, the user named the sheet."""
    sheets = {name: sheet for name, sheet in every.items() if sheet}
    where = f"{table.title}, sheet {data.name!r}"
    notes = {
        "error_cells": {name: len(each) for name, each in layout.errors.items()},
        "hidden_sheets": list(layout.hidden),
        "renamed_sheets": {old: new for old, new in legal_names(sheets).items() if old != new},
        "beside_the_table": _columns_named(layout.beside),
    }
    unfilled = "its readings were not filled, and only an .xlsx output has them"
    return replace(
        table,
        notes={
            "sheet": data.name,
            "other_sheets": [each for each in every if each != data.name],
            "header_line": 0 if layout.names_line is None else layout.names_line + 1,
        }
        | {key: note for key, note in notes.items() if note},
        left_out={f"sheet {each.name}": unfilled for each in others}
        | {f"sheet {name}": "it is a chart or a macro" for name in every if name not in sheets},
        findings=(
            *_other_sheets(data, others, asked),
            *_readings_beside(layout.beside, where),
            *_rows_around(data, where),
            *_formulas(sheets, table.title),
        ),
    )


def _rows_around(data: SheetTable, where: str) -> list[Finding]:
    """Other tables above or below, and last rows that have readings but no time."""
    rows, key = data.sheet.rows, data.found.shape.key
    below = [
        number
        for number in range(data.stop, len(rows))
        if any(rows[number]) and any(isinstance(cell, int | float) for cell in rows[number])
    ]
    untimed = below[:1] == [data.stop] and not text_of(rows[data.stop][key])
    stretches = [*data.found.other_tables, *[below] * (untimed or len(below) > MANY_ROWS)]
    return [
        Finding(
            Code.LEFT_OUT if each is below or len(each) > MANY_ROWS else Code.ASSUMED,
            f"{where}: rows {each[0] + 1} to {each[-1] + 1} hold numbers outside the table of "
            "readings. They are not filled, and only an .xlsx output keeps them.",
            len(each),
        )
        for each in stretches
    ]


def _formulas(sheets: dict[str, Sheet], title: str) -> list[Finding]:
    return [
        Finding(
            Code.LEFT_OUT,
            f"{title}, sheet {name!r}: formulas were saved without their results, in "
            f"{listing(xl_rowcol_to_cell(*place) for place in sheet.formulas)}. They count as "
            f"text. {RECALCULATE}",
            len(sheet.formulas),
        )
        for name, sheet in sheets.items()
        if sheet.formulas
    ]


def _other_sheets(data: SheetTable, others: list[SheetTable], asked: bool) -> list[Finding]:
    if not others:
        return []
    names = (repr(each.name) + " (hidden)" * bool(each.sheet.hidden) for each in others)
    message = (
        f"Only sheet {data.name!r} was read. There are also readings on {listing(names)}, which "
        f'are not filled. To fill those, give --sheet "{others[0].name}" and another output name.'
    )
    rows = sum(each.stop - each.found.start for each in others)
    question = questions.sheet(each.name for each in (data, *others))
    return [Finding(Code.ASSUMED if asked else Code.LEFT_OUT, message, rows, question=question)]


def _columns_named(beside: dict[Place, Any]) -> list[str]:
    return [f"column {xl_col_to_name(c)}" for c in sorted({column for _, column in beside})]


def _readings_beside(beside: dict[Place, Any], where: str) -> list[Finding]:
    rows = {row for (row, _), cell in beside.items() if isinstance(cell, int | float)}
    if len(rows) < MANY_ROWS and not any(isinstance(cell, date) for cell in beside.values()):
        return []
    message = (
        f"{where} has another table, in {listing(_columns_named(beside))}, which is not filled. "
        "To fill it, move it to a sheet of its own."
    )
    return [Finding(Code.LEFT_OUT, message, len(rows))] if len(rows) > 1 else []
