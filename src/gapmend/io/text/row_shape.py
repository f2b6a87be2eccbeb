"""What the cells and the rows of a table look like."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from gapmend.io.columns.numerals import PLAIN, USUAL_MARK, is_numeral, read_numeral
from gapmend.io.timestamps.notations.stamps import match_stamp
from gapmend.support.errors import InputError

Cells = Sequence[str]  # one line's, without quotes and padding
Line = TypeVar("Line")

COMMENT = re.compile(r"(#+|[%*!](?=[\w ])|//) ?")
_PLAIN = re.compile(PLAIN)
_CELL_ERROR = re.compile(r"##+|#[^\W\d_][^a-z ]*[!?]|#N[/.]?[AVDB]", re.IGNORECASE)


def is_stamp(cell: str) -> bool:
    return not cell.isdecimal() and match_stamp(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a time, rather than a word."""
    if _PLAIN.fullmatch(cell) or is_stamp(cell):
        return True
    return bool(read_numeral(cell, ".") or read_numeral(cell, ","))


def is_comment(cells: Cells) -> bool:
    """A lone "#" is rather the heading of a counter."""
    return bool(cells and len(cells[0]) > 1 and COMMENT.match(cells[0]))


def probes(lines: Sequence[Line]) -> list[Line]:
    """A few lines from all over, and more from the end, where the table surely is."""
    return [*lines[:: max(len(lines) // 24, 1)], *lines[-16:]]


def weight_by_width(lines: Sequence[Cells]) -> Counter[int]:
    """The digits that lie in well-formed values, for the lines of each width."""
    weights: Counter[int] = Counter()
    for cells in lines:
        values = [cell for cell in (*cells[:30], *cells[30:][-5:]) if cell and is_value(cell)]
        weights[len(cells)] += sum(map(str.isdigit, "".join(values)))
    return +weights


@dataclass(frozen=True)
class RowShape:
    """What the table's rows look like."""

    width: int
    valued: tuple[int, ...]  # the columns of numbers and times
    key: int  # the column that every row has a value in
    stamped: bool  # the key is a date or a time of day
    other_stamps: tuple[int, ...] = ()  # a sensor with times of its own may outlast the first

    def is_row(self, cells: Cells) -> bool:
        if len(cells) <= self.key:
            return False
        key = cells[self.key]
        if self.stamped and not key and self.has_numbers(cells):
            return any(is_stamp(cells[column]) for column in self.other_stamps)
        if self.stamped:
            return is_stamp(key)
        others = [cells[c] for c in self.valued[1:20] if c < len(cells) and cells[c]]
        words = [cell for cell in others if not (is_value(cell) or USUAL_MARK.fullmatch(cell))]
        if 2 * len(words) > len(others) + is_numeral(key) or 2 * len(cells) <= self.width:
            return False
        if not key:
            return any(map(is_value, others))
        if is_numeral(key):
            return True
        if key[:2] == "--" or (is_comment(cells) and not _CELL_ERROR.fullmatch(key)):
            return False
        is_units = words and not any(map(is_value, others))  # with a dash for each that has none
        return bool(USUAL_MARK.fullmatch(key)) and not is_units

    def has_numbers(self, cells: Cells) -> bool:
        return len(cells) == self.width > 1 and any(
            is_numeral(cells[column]) for column in self.valued if column != self.key
        )


def no_table(title: str) -> InputError:
    return InputError(
        f"{title} has no rows of data: found no time and no numeric column. Check that it is a "
        "table of readings and was exported whole, or give --separator and --encoding."
    )


def shape_of(sample: Sequence[Cells], title: str) -> RowShape:
    weights = weight_by_width(sample)
    if not weights:
        raise no_table(title)
    width = weights.most_common(1)[0][0]
    rows = [cells for cells in sample if len(cells) == width and any(map(is_value, cells))]
    columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]
    counts = [sum(map(is_value, column[-12:])) for column in columns]
    valued = tuple(
        c for c, count in enumerate(counts) if count and 2 * count >= len(columns[c][-12:])
    )
    valued = valued or (counts.index(max(counts)),)
    full = [column for column in valued if 2 * len(columns[column]) >= len(rows)] or list(valued)
    stamps = [c for c in full if 2 * sum(map(is_stamp, columns[c][-12:])) > len(columns[c][-12:])]
    numbers = [column for column in full if any(map(is_numeral, columns[column][-12:]))]
    return RowShape(width, valued, (stamps or numbers or full)[0], bool(stamps), tuple(stamps[1:]))
