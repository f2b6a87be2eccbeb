"""Where the table is among the titles, calibration lines and footers of a file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from gapmend.io.columns.names import UNIT, names_time, words_of
from gapmend.io.columns.numerals import PLAIN, USUAL_MARK, is_numeral, read_numeral
from gapmend.io.text.date_headings import date_in, dated_columns
from gapmend.io.timestamps.stamps import match_stamp
from gapmend.support.errors import InputError

Cells = Sequence[str]  # one line's, without quotes and padding
Line = TypeVar("Line")

HEAD_LINES = 3000  # the table must begin within these
COMMENT = re.compile(r"(#+|[%*!](?=[\w ])|//) ?")
_PLAIN = re.compile(PLAIN)
_CELL_ERROR = re.compile(r"##+|#[^\W\d_][^a-z ]*[!?]|#N[/.]?[AVDB]", re.IGNORECASE)
_CALENDAR_WORD = re.compile(r"\b(m?jd|doy|yr|y{2,4}\w*|(dec\w*)?year|month|day|week)\b")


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

    def is_row(self, cells: Cells) -> bool:
        if len(cells) <= self.key:
            return False
        key = cells[self.key]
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


@dataclass(frozen=True)
class Structure:
    shape: RowShape
    start: int  # the first row's line, from 0
    names_line: int | None
    units_line: int | None


def find_structure(
    lines: Sequence[Cells], header_line: int | None, title: str, loose: bool = False
) -> Structure:
    """`loose` is for cells split at blanks, where any sentence has the look of a header."""
    if header_line is not None and header_line >= len(lines):
        raise InputError(f"{title} has no rows after line {header_line}. Check --header-line.")
    if header_line is None:
        header_line = _line_of_dates(lines)
    written = [cells for cells in lines[header_line or 0 :] if any(cells)]
    shape = _shape(probes([cells for cells in written if not is_comment(cells)] or written), title)
    rows = [n for n in range(header_line or 0, len(lines)) if shape.is_row(lines[n])]
    if not rows:
        raise _no_table(title)
    if header_line is None:
        start = _first_row(lines, rows, shape)
        headings = _headings(lines, start, shape, loose)
        keys = [lines[n][shape.key] for n in rows if n >= start][:20]
        headings = [n for n in headings if not _is_remark(lines[n], keys, shape)]
        names_line = max(headings, key=lambda n: _name_score(lines[n], shape), default=None)
    else:
        start, names_line = rows[0], header_line - 1 if header_line else None
    below_names = range(start if names_line is None else names_line + 1, start)
    units = {n: _unit_count(lines[n], shape) for n in below_names}
    likely = [n for n, count in units.items() if count and 4 * count >= len(shape.valued) - 1]
    return Structure(shape, start, names_line, max(likely, key=units.__getitem__, default=None))


def _line_of_dates(lines: Sequence[Cells]) -> int | None:
    """The line, from 1, of a header of dates. It looks like a row, but no other row has them."""
    for number, cells in enumerate(lines[:40], 1):
        if not any(map(date_in, cells[len(cells) // 2 :][:3])) or not (
            sets := dated_columns(cells)
        ):
            continue
        columns = list(sets[0])[:12]
        under = [
            [row[c] for c in columns if c < len(row) and row[c]] for row in lines[number:][-12:]
        ]
        readings = [cell for row in under for cell in row if is_value(cell)]
        is_header = 2 * len(readings) > sum(map(len, under)) and not any(map(date_in, readings))
        is_last = not any(dated_columns(each) for each in lines[number : number + 2])
        if is_header and is_last and not _has_times_down(lines[number:][-12:]):
            return number
    return None


def _has_times_down(rows: Sequence[Cells]) -> bool:
    """Then a line of dates above them rather tells when each sensor was set or calibrated."""
    return 2 * len({cells[0] for cells in rows if cells and is_stamp(cells[0])}) > len(rows)


def _no_table(title: str) -> InputError:
    return InputError(
        f"{title} has no rows of data: found no time and no numeric column. Check that it is a "
        "table of readings and was exported whole, or give --separator and --encoding."
    )


def _shape(sample: Sequence[Cells], title: str) -> RowShape:
    weights = weight_by_width(sample)
    if not weights:
        raise _no_table(title)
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
    return RowShape(width, valued, (stamps or numbers or full)[0], bool(stamps))


def _is_heading(cells: Cells, shape: RowShape) -> bool:
    """Whether a line that is no row could hold the names or units of the columns."""
    if shape.has_numbers(cells) and re.match(r"[-+#]?\d|n/a|nan|inf", cells[shape.key].lower()):
        return False  # a row whose time is garbled
    written = [cell for cell in cells if re.search(r"[^\W_]|[%°#]|^-$", cell)]
    return len(cells) >= min(shape.width, 2) and 2 * len(written) >= min(len(shape.valued), 4)


def _first_row(lines: Sequence[Cells], rows: list[int], shape: RowShape) -> int:
    """A few lines of a preamble may look like rows. A better header below gives them away."""
    start, earlier = rows[0], lines[: rows[0]]
    best = max((_name_score(cells, shape) for cells in earlier[-5:]), default=0)
    for row, following in pairwise(rows[: min(12, len(rows) // 2 + 1)]):
        between = [cells for cells in lines[row + 1 : following] if cells not in earlier]
        headings = [
            cells for cells in between if _is_heading(cells, shape) and not shape.has_numbers(cells)
        ]
        if any(
            len(cells) >= shape.width - 1 and _name_score(cells, shape) >= best
            for cells in headings
        ):
            start = following
    return start


def _headings(lines: Sequence[Cells], start: int, shape: RowShape, loose: bool) -> list[int]:
    """The lines that may hold the names, nearest to the rows first."""
    found: list[int] = []
    for number in range(start - 1, max(start - 9, -1), -1):
        cells = lines[number]
        if _is_heading(cells, shape):
            found.append(number)
        elif (loose or found) and any(map(str.isalnum, "".join(cells))):
            break
    return found


def _is_remark(cells: Cells, keys: list[str], shape: RowShape) -> bool:
    """Whether a comment line says something else than the names. `keys` are the first rows'."""
    if not is_comment(cells):
        return False
    key = "".join(cells[shape.key : shape.key + 1])
    if re.search(r"[:=]$", cells[0]) or {":", "="} & set(cells):
        return True
    if names_time(key) or _CALENDAR_WORD.search(words_of(key)):
        return False
    if any(map(is_value, cells)):
        return True
    # Over numbers that rise as times do, a header would say what time they are.
    numbers = [float(each) for each in keys if _PLAIN.fullmatch(each)]
    rises = len(numbers) > 2 and all(a < b for a, b in pairwise(numbers))
    return rises and not any(map(names_time, cells))


def _name_score(cells: Cells, shape: RowShape) -> float:
    """Names differ from each other, are words rather than units, and call the time by its name."""
    distinct = {cell for cell in cells[: shape.width] if cell}
    score = sum(0.4 if UNIT.fullmatch(cell) or is_value(cell) else 1.0 for cell in distinct)
    key = "".join(cells[shape.key : shape.key + 1])
    if names_time(key) and not re.search(r"^(ts|sec|seconds)$|:$", key.lower()):
        score += 1 + shape.width / 4
    misfit = max(shape.width - len(cells), 0) + sum(map(bool, cells[shape.width :]))
    return (score - misfit / 2) * (0.5 if is_comment(cells) else 1)


def _unit_count(cells: Cells, shape: RowShape) -> int:
    return sum(bool(UNIT.fullmatch(cell)) and cell != "-" for cell in cells[: shape.width])
