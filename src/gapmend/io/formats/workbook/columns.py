"""A sheet's cells as columns. A sheet, unlike a column, may mix numbers, dates and text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import compress, count, islice, repeat
from operator import is_
from typing import Any

import pyarrow as pa
from python_calamine import CellError

from gapmend.io import questions
from gapmend.io.columns.numerals import decimal_evidence
from gapmend.io.formats.workbook.sheets import text_of, value_of
from gapmend.io.table import SAMPLE_ROWS, Column, column_of
from gapmend.support.errors import InputError

Cells = Sequence[Any]


@dataclass(frozen=True)
class Columns:
    columns: list[Column]
    originals: list[dict[str, Any]]  # where kinds are mixed, and so text: the cell behind each
    errors: list[dict[int, Any]]  # by row. They are empty in `columns`


def columns_of(
    given: Sequence[Cells], decimal: str | None, place: Callable[[int, int], str]
) -> Columns:
    cells, kinds, errors = zip(*map(_without_errors, given), strict=True)
    columns = list(map(_of_one_kind, cells, kinds))
    mixed = [number for number, column in enumerate(columns) if column is None]
    originals: list[dict[str, Any]] = [{} for _ in columns]
    mark = (decimal or _typed_decimal(cells, mixed, place)) if mixed else "."
    for number in mixed:
        texts = {cell: text_of(cell) for cell in cells[number] if type(cell) is float}
        if mark == ",":
            texts = {cell: text.replace(".", ",") for cell, text in texts.items()}
        written = [texts[c] if type(c) is float else text_of(c) or None for c in cells[number]]
        columns[number] = pa.array(written, pa.string())
        pairs = zip(written, cells[number], strict=True)
        originals[number] = {text: cell for text, cell in pairs if text}
    return Columns(columns, originals, list(errors))


def _without_errors(cells: Cells) -> tuple[Cells, set[type], dict[int, Any]]:
    """The cells, with None for errors and empty text; the kinds among them; and the errors."""
    types = list(map(type, cells))
    kinds, errors = set(types), {}
    if CellError in kinds:
        rows = compress(count(), map(is_, types, repeat(CellError)))
        errors, cells = {row: value_of(cells[row]) for row in rows}, list(cells)
        for row in errors:
            cells[row] = None
    if time in kinds and kinds & {date, datetime}:
        cells = list(map(_past_midnight, cells))
    if str in kinds and "" in cells:
        cells = [None if cell == "" else cell for cell in cells]
        kinds = set(map(type, cells))
    return cells, kinds - {CellError, type(None)}, errors


def _past_midnight(cell: Any) -> Any:
    """Among times of day, 24:00 comes as the first day of the sheet's calendar."""
    if isinstance(cell, date) and cell.toordinal() == date(1900, 1, 1).toordinal():
        return timedelta(days=1) + (datetime.fromisoformat(str(cell)) - datetime(1900, 1, 1))
    return cell


def _of_one_kind(cells: Cells, kinds: set[type]) -> Column | None:
    if kinds in ({datetime}, {date, datetime}):  # midnight comes as a bare date
        times = [datetime.combine(each, time()) if type(each) is date else each for each in cells]
        return pa.array(times, pa.timestamp("us"))
    if kinds in ({float}, {int, float}):
        return pa.array(cells, pa.float64())
    return column_of(cells) if len(kinds) <= 1 else None


def _typed_decimal(
    cells: Sequence[Cells], mixed: list[int], place: Callable[[int, int], str]
) -> str:
    """The decimal mark of the numbers that were typed as text, which the others must then share."""
    typed = [list(islice((c for c in each if type(c) is str and c), SAMPLE_ROWS)) for each in cells]
    votes = sum(map(decimal_evidence, typed), Counter[str]())
    if votes["."] or votes[","]:
        return "," if votes[","] > votes["."] else "."
    for number in mixed:
        for text in typed[number]:
            if decimal_evidence([text])["?,"]:
                raise InputError(
                    f"{place(cells[number].index(text), number)}: {text} is text among numbers, "
                    "and its comma could mark decimals or thousands. Give the decimal mark: "
                    "--decimal , or --decimal .",
                    questions.decimal_comma(text),
                )
    return "."
