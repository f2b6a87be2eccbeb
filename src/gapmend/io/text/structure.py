"""Where the table is among the titles, calibration lines and footers of a file or a sheet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from gapmend.io.columns.names import UNIT, names_time, words_of
from gapmend.io.columns.numerals import PLAIN
from gapmend.io.text.date_headings import date_in, dated_columns
from gapmend.io.text.row_shape import (
    Cells,
    RowShape,
    is_comment,
    is_stamp,
    is_value,
    no_table,
    probes,
    shape_of,
)
from gapmend.support.errors import InputError
from gapmend.support.text import listing

HEAD_LINES = 3000  # the table must begin within these
_CALENDAR_WORD = re.compile(r"\b(m?jd|doy|yr|y{2,4}\w*|(dec\w*)?year|month|day|week)\b")


@dataclass(frozen=True)
class Structure:
    shape: RowShape
    start: int  # the first row's line, from 0
    names_line: int | None
    units_line: int | None
    other_tables: tuple[range, ...] = ()  # the lines of each one above, from its header on


def find_structure(
    lines: Sequence[Cells], header_line: int | None, title: str, loose: bool = False
) -> Structure:
    """`loose` is for cells split at blanks, where any sentence has the look of a header."""
    if header_line is not None and header_line >= len(lines):
        raise InputError(f"{title} has no rows after line {header_line}. Check --header-line.")
    dates_line = _line_of_dates(lines) if header_line is None else None
    header_line = dates_line or header_line
    written = [cells for cells in lines[header_line or 0 :] if any(cells)]
    plain = [cells for cells in written if not is_comment(cells)]
    shape = shape_of(probes(plain or written), title)
    if dates_line and shape.key == 0 and len(shape.valued) > 1:  # points' names need be no numbers
        shape = replace(shape, valued=shape.valued[1:], key=shape.valued[1])
    rows = [n for n in range(header_line or 0, len(lines)) if shape.is_row(lines[n])]
    if not rows:
        raise no_table(title)
    if header_line is None:
        start = _first_row(lines, _past_other_tables(lines, rows, shape, title), shape)
        headings = _headings(lines, start, shape, loose)
        keys = [lines[n][shape.key] for n in rows if n >= start][:20]
        headings = [n for n in headings if not _is_remark(lines[n], keys, shape)]
        names_line = max(headings, key=lambda n: _name_score(lines[n], shape), default=None)
        names_line = names_line if loose else _far_names(lines, start, names_line, shape)
    else:
        start, names_line = rows[0], header_line - 1 if header_line else None
    below_names = range(start if names_line is None else names_line + 1, start)
    units = {n: _unit_count(lines[n], shape) for n in below_names}
    likely = [n for n, count in units.items() if count and 4 * count >= len(shape.valued) - 1]
    units_line = max(likely, key=units.__getitem__, default=None)
    others = () if loose else tuple(_tables_in(lines[: names_line or 0]))
    return Structure(shape, start, names_line, units_line, others)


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


def _is_heading(cells: Cells, shape: RowShape) -> bool:
    """Whether a line that is no row could hold the names or units of the columns."""
    if shape.has_numbers(cells) and re.match(r"[-+#]?\d|n/a|nan|inf", cells[shape.key].lower()):
        return False  # a row whose time is garbled
    written = [cell for cell in cells if re.search(r"[^\W_]|[%°#]|^-$", cell)]
    return len(cells) >= min(shape.width, 2) and 2 * len(written) >= min(len(shape.valued), 4)


def _is_names(cells: Cells, columns: Sequence[int]) -> bool:
    """Whether a line has a word of its own, and no unit, for nearly each of these columns."""
    own = [cells[column] for column in columns if column < len(cells)]
    words = {cell for cell in own if cell and not (is_value(cell) or UNIT.fullmatch(cell))}
    is_worded = len(words) >= max(2, 0.7 * len(columns))
    return is_worded and not is_comment(cells) and not any(map(is_value, filter(None, own)))


def _past_other_tables(
    lines: Sequence[Cells], rows: list[int], shape: RowShape, title: str
) -> list[int]:
    """Without the rows of a smaller table above the readings, such as a list of the sensors."""
    above = [cells for cells in lines[: rows[0]] if _is_names(cells, shape.valued)]
    for count, (row, following) in enumerate(pairwise(rows) if above else (), 1):
        between = lines[row + 1 : following]
        header = next((cells for cells in between if _is_names(cells, shape.valued)), None)
        if not header or any(cells in above for cells in between):
            continue
        if header[shape.key : shape.key + 1] == above[-1][shape.key : shape.key + 1]:
            continue  # the same times, so readings too; their columns are compared later
        if 2 * count < len(rows) and (count < 12 or not all(map(any, between))):
            return _past_other_tables(lines, rows[count:], shape, title)
        if not all(map(any, between)):
            raise InputError(
                f"{title} has a second table from line {lines.index(header) + 1} on, with other "
                f"columns: {listing(list(filter(None, header)))}. Split the file there."
            )
    return rows


def _tables_in(lines: Sequence[Cells]) -> Iterator[range]:
    """A header of three or more names, and under it lines as wide that hold values."""
    for number, header in enumerate(lines):
        columns = [column for column, cell in enumerate(header) if cell]
        if len(columns) > 2 and _is_names(header, columns):
            stop = number + 1
            while stop < len(lines) and len(lines[stop]) > columns[-1]:
                if not any(map(is_value, filter(None, lines[stop]))):
                    break
                stop += 1
            if stop > number + 1:
                yield range(number, stop)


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
            if loose and _calls_time(cells, shape) and not _unit_count(cells, shape):
                break
        elif (loose or found) and any(map(str.isalnum, "".join(cells))):
            break
        elif not any(cells) and any(_is_names(lines[n], shape.valued) for n in found):
            break  # what lies further up belongs to another table
    return found


def _far_names(lines: Sequence[Cells], start: int, near: int | None, shape: RowShape) -> int | None:
    """Some loggers put a block of calibration lines between the names and the rows."""
    if near is not None and _is_names(lines[near], shape.valued):
        return near
    for number in range(start - 1, max(start - 40, -1), -1):
        cells = lines[number]
        if not any(cells) or shape.is_row(cells):
            break
        is_full = len(cells) >= shape.width > 2 and 2 * sum(map(bool, cells)) > shape.width
        if is_full and names_time(cells[shape.key]) and not any(map(is_value, cells)):
            better = near is None or _name_score(cells, shape) > _name_score(lines[near], shape)
            if better:
                return number
    return near


def _calls_time(cells: Cells, shape: RowShape) -> bool:
    key = "".join(cells[shape.key : shape.key + 1])
    return names_time(key) or _CALENDAR_WORD.search(words_of(key)) is not None


def _is_remark(cells: Cells, keys: list[str], shape: RowShape) -> bool:
    """Whether a comment line says something else than the names. `keys` are the first rows'."""
    if not is_comment(cells):
        return False
    if re.search(r"[:=]$", cells[0]) or {":", "="} & set(cells):
        return True
    if _calls_time(cells, shape):
        return False
    if any(map(is_value, cells)):
        return True
    # Over numbers that rise as times do, a header would say what time they are.
    numbers = [float(each) for each in keys if re.fullmatch(PLAIN, each)]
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
    return (score - misfit / 2) * (0.5 if is_comment(cells) and cells[0][0] == "#" else 1)


def _unit_count(cells: Cells, shape: RowShape) -> int:
    return sum(bool(UNIT.fullmatch(cell)) and cell != "-" for cell in cells[: shape.width])
