"""The sheets that gapmend adds to a workbook: what they hold, and knowing them again."""

from typing import Any

import pyarrow as pa

from gapmend.io.formats.workbook.sheets import Rows, Sheet, text_of
from gapmend.io.own_outputs import SIGNATURE, has_own_heading

LEGEND = "Legend"
FILLED_SHEET = "Filled sheet"
# Suspect readings are in italics too, for a printer without colour.
LOOKS: dict[str, dict[str, Any]] = {
    "filled": {"bg_color": "#FFE699"},
    "suspect": {"bg_color": "#F4B6C2", "italic": True},
    "heading": {"bold": True},
}
MEANINGS = {
    "measured": "A reading, as it came.",
    "filled": "An estimate, not a reading.",
    "suspect": "A reading that may be wrong. It is as it came, and no estimate rests on it.",
    "missing": "An empty cell, or the logger's own word: no reading, and no estimate.",
}
CONTENTS = {
    "Estimates": "Each cell that is not a plain reading, with its interval, method and reason.",
    "Findings": "What a person should look at, the gravest first.",
}

Marks = dict[tuple[int, int], str]  # a cell's row and column, and its name in `LOOKS`


def legend(sheet: str, remarks: list[str], sheets: dict[str, list[str]]) -> tuple[Rows, Marks]:
    """`sheets` are those that hold each of `CONTENTS`."""
    rows: Rows = [[SIGNATURE.decode()], [FILLED_SHEET, sheet], []]
    marks = {(0, 0): "heading"} | {(len(rows) + k, 0): flag for k, flag in enumerate(MEANINGS)}
    rows += [*map(list, MEANINGS.items()), []]
    for title, (first, *rest) in sheets.items():
        rows.append([first, CONTENTS[title]])
        rows += [[name, "The same, continued: the sheet before it is full."] for name in rest]
    return [*rows, *[[]] * bool(sheets), *([line] for line in remarks)], marks


def pages_of(table: pa.Table, most_rows: int) -> list[pa.Table]:
    """As many as it takes, with room for each one's heading."""
    return [table.slice(row, most_rows - 1) for row in range(0, len(table) or 1, most_rows - 1)]


def is_own(sheet: Sheet) -> bool:
    """By what it holds, since a user may have a sheet of the same name, or rename this one."""
    return _is_legend(sheet) or has_own_heading(",".join(_row(sheet, 0)).encode())


def filled_sheet(sheets: dict[str, Sheet]) -> str | None:
    """In gapmend's own workbook, the name that its legend gives."""
    rows = (_row(sheet, 1) for sheet in sheets.values() if _is_legend(sheet))
    return next((row[1] for row in rows if len(row) > 1 and row[0] == FILLED_SHEET), None)


def _is_legend(sheet: Sheet) -> bool:
    return _row(sheet, 0)[:1] == [SIGNATURE.decode()]


def _row(sheet: Sheet, number: int) -> list[str]:
    return [text_of(cell) for row in sheet.rows[number : number + 1] for cell in row[:12]]
