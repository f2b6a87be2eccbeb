"""Which sheet holds the readings, and in which rows."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from gapmend.io import questions
from gapmend.io.columns.names import names_time
from gapmend.io.formats.workbook.headings import Lines
from gapmend.io.formats.workbook.own_sheets import filled_sheet, is_own
from gapmend.io.formats.workbook.sheets import (
    RECALCULATE,
    Sheet,
    by_column,
    is_blank,
    text_of,
    texts_of,
)
from gapmend.io.options import ReadOptions
from gapmend.io.text.structure import HEAD_LINES, Structure, find_structure
from gapmend.support.errors import InputError
from gapmend.support.text import listing

_FAR_COLUMNS = 200  # what lies past so many empty ones is not searched for the table


@dataclass(frozen=True)
class SheetTable:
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


def _table_on(name: str, sheet: Sheet, header_line: int | None, title: str) -> SheetTable:
    top = sheet.rows[: HEAD_LINES // 10]
    used = [c for c, cells in enumerate(by_column(top)) if not is_blank(cells)]
    width = next((a + 1 for a, b in pairwise(used) if b - a > _FAR_COLUMNS), None)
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
    return SheetTable(name, sheet, head, found, min(stop, len(sheet.rows)))


def chosen(
    sheets: dict[str, Sheet], options: ReadOptions, title: str
) -> tuple[SheetTable, list[SheetTable]]:
    """The sheet that was asked for, or else the largest visible table; and others with readings.

    In gapmend's own workbook it is the one that was filled, and the added sheets hold no readings.
    """
    own = {name for name, sheet in sheets.items() if is_own(sheet)}
    if options.sheet is None and (filled := filled_sheet(sheets)) in sheets:
        wanted = [str(filled)]
    elif options.sheet is None:
        wanted = [name for name, sheet in sheets.items() if not sheet.hidden]
        wanted = [name for name in wanted if name not in own] or wanted
    else:
        wanted = [n for n in sheets if n.strip().casefold() == options.sheet.strip().casefold()]
    found = []
    for name in (name for name in sheets if name in wanted or name not in own):
        with suppress(InputError):
            header_line = options.header_line if name in wanted else None
            found.append(_table_on(name, sheets[name], header_line, title))
    eligible = [each for each in found if each.name in wanted]
    best = max(eligible, key=lambda each: (each.holds_readings, each.size), default=None)
    others = [each for each in found if each is not best and each.holds_readings]
    if options.sheet is None and others and not (best and best.holds_readings):
        raise InputError(
            f"{title} has readings only on hidden sheets: {listing(repr(o.name) for o in others)}. "
            f'To fill one, give --sheet "{others[0].name}".',
            questions.sheet(each.name for each in others),
        )
    if best is None:
        if any(sheets[name].formulas for name in wanted):
            raise InputError(f"{title} has formulas whose results were not saved. {RECALCULATE}")
        if wanted and any(_is_unsplit(sheets[name]) for name in wanted):
            raise InputError(
                f"{title} has each line's cells together in one cell. Fill the text file that it "
                "was made from, or split them with the spreadsheet's Text to Columns."
            )
        asked = "no rows of data" if wanted else f"no sheet {options.sheet!r}"
        question = questions.sheet(each.name for each in others) if others else None
        raise InputError(
            f"{title} has {asked}. Its sheets: {listing(map(repr, sheets))}.", question
        )
    return best, others


def _is_unsplit(sheet: Sheet) -> bool:
    """Whether this is a text file that was opened with the wrong separator."""
    lines = [text_of(row[0]) for row in sheet.rows[:100] if row]
    return sum(bool(re.search(r"\d[,;\t] ?-?\d", line)) for line in lines) > max(len(lines) / 2, 2)
