"""A name for each column, from a header that may have more or fewer cells than the rows."""

import re

from gapmend.io.columns.names import names_time
from gapmend.io.table import TextLayout
from gapmend.io.text.preambles import listed_channels
from gapmend.io.text.row_shape import is_stamp
from gapmend.io.text.splitting import BLANKS, bare_cells
from gapmend.io.text.structure import Structure


def column_names(lines: list[list[str]], structure: Structure, layout: TextLayout) -> list[str]:
    width = structure.shape.width
    stamps = [column for column, cell in enumerate(lines[structure.start]) if is_stamp(cell)]
    if structure.names_line is None:
        times = ["date", "time"][-len(stamps) :] if stamps in ([0], [0, 1]) else []
        listed = times + listed_channels(layout.above)
        return listed if len(listed) == width else [""] * width
    if layout.separator == BLANKS:
        return _spaced_names(layout.above[structure.names_line], width, stamps)
    names = [" ".join(re.split(r"\s*\n\s*", name)) for name in lines[structure.names_line]]
    names[0] = re.sub(r"^(#+|% ) ?(?=\w)", "", names[0])
    while len(names) > width and not names[-1]:
        names.pop()
    rows = [cells for cells in lines[structure.start :][:100] if len(cells) == width]
    if len(names) < width and 2 * sum(any(row[len(names) :]) for row in rows) > len(rows):
        is_placed = not may_split_numbers(rows, layout.separator)
        return _placed(names, width, stamps or [structure.shape.key]) if is_placed else names
    return names


def may_split_numbers(rows: list[list[str]], separator: str) -> bool:
    """Whether these rows could have more cells than names because numbers hold the separator."""
    lines = [separator.join(row) for row in rows]
    has_points = any(re.fullmatch(r"[-+]?\d*\.\d+", cell) for row in rows for cell in row)
    grouped = sum(bool(re.search(r"(^|,)-?[1-9]\d{0,2},\d{3}(\.\d|,|$)", x)) for x in lines)
    return separator == "," and (not has_points or 2 * grouped > len(rows))


def _placed(names: list[str], width: int, times: list[int]) -> list[str]:
    """With blanks for the columns that have no name, if the time's name shows which those are."""
    first, spare = times[0], width - len(names)
    if first < len(names) and names_time(names[first]):
        is_split = times[1:2] == [first + 1] and not names_time("".join(names[first + 1 :][:1]))
        names = [*names[: first + 1], *[""] * is_split, *names[first + 1 :]]
        return (names + [""] * spare)[:width]
    if 0 <= first - spare < len(names) and names_time(names[first - spare]):
        return [""] * spare + names  # as R leaves out the heading of its row numbers
    return names


def _spaced_names(line: str, width: int, stamps: list[int]) -> list[str]:
    """Names may hold single blanks, and one name may stand over a date and a time."""
    line = line.strip().lstrip("#%*!/ ")
    with_units = re.split(r"\s+(?![\s(\[])", line)
    for names in (re.split(r"\s{2,}|\t", line), bare_cells(line, BLANKS), with_units):
        if len(names) == width - 1 and len(stamps) > 1:
            names.insert(stamps[1], "")
        if len(names) == width:
            return names
    return [""] * width
