"""A workbook's sheets as rows of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gapmend.io.formats.workbook.survey import Place, Span, Survey, surveyed
from gapmend.support.errors import InputError

Rows = list[list[Any]]  # an empty cell is None, or ""

RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it."
_HIDING = ((SheetVisibleEnum.Hidden, "hidden"), (SheetVisibleEnum.VeryHidden, "very hidden"))


@dataclass(frozen=True)
class ErrorCell:
    """Such as #DIV/0!, as against text that reads the same."""

    text: str

    def __str__(self) -> str:
        return self.text


_error = cache(ErrorCell)


@dataclass(frozen=True)
class Sheet:
    rows: Rows
    hidden: str  # how, if it is
    merged: list[Span]
    formulas: dict[Place, str]  # those saved without a result, whose text is in `rows`


def load_sheets(path: Path) -> dict[str, Sheet | None]:
    """None stands for a chart or the like, which has no cells."""
    surveys = surveyed(path)
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        return {
            each.name: _sheet(book, each, surveys.get(each.name))
            if each.typ == SheetTypeEnum.WorkSheet
            else None
            for each in book.sheets_metadata
        }
    except PasswordError:
        raise InputError(f"{path.name} needs a password. Save a copy without one.") from None
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Rust's, which cannot be imported
            raise ValueError(error) from None
        raise


def _sheet(book: CalamineWorkbook, about: SheetMetadata, survey: Survey | None) -> Sheet:
    sheet = book.get_sheet_by_name(about.name, load_merged_cells=survey is None)
    survey = survey or Survey(sheet.merged_cell_ranges)
    rows: Rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    if survey.formulas:
        height, width = (max(each) + 1 for each in zip(*survey.formulas, strict=True))
        width = max(width, len(rows[0]) if rows else 0)
        rows += [[] for _ in range(height - len(rows))]
        for row in rows:
            row += [None] * (width - len(row))
        for (number, column), formula in survey.formulas.items():
            rows[number][column] = formula
    hidden = next((word for state, word in _HIDING if about.visible == state), "")
    return Sheet(rows, hidden, survey.merged, survey.formulas)


def is_blank(cells: Sequence[Any]) -> bool:
    return not any(cells) and cells.count(None) + cells.count("") == len(cells)


def text_of(cell: Any) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, timedelta) and cell >= timedelta(days=1):  # as in 24:00
        return f"{cell // timedelta(hours=1)}:{(datetime.min + cell).time().isoformat()[3:]}"
    return cell.value if isinstance(cell, CellError) else str(cell).strip()


def texts_of(cells: Sequence[Any]) -> list[str]:
    return list(map(text_of, cells))


def by_column(rows: Rows) -> list[list[Any]]:
    cells, width = list(chain.from_iterable(rows)), len(rows[0]) if rows else 0
    return [cells[column::width] for column in range(width)]


def value_of(cell: Any) -> Any:
    """A cell that can be sent to another process, which calamine's errors cannot."""
    return _error(cell.value) if type(cell) is CellError else cell


def kept(rows: Rows) -> Rows:
    """Rows that are only to be written back. Blank ones take no room."""
    blank: list[Any] = []
    if CellError in set(map(type, chain.from_iterable(rows))):
        rows = [blank if is_blank(row) else list(map(value_of, row)) for row in rows]
    return [blank if is_blank(row) else row for row in rows]
