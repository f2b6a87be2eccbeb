"""Names that take several rows, where a group such as `Pier 1` stands over `x` and `y`."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from gapmend.io.columns.names import names_time
from gapmend.io.formats.workbook.survey import Span
from gapmend.io.text.row_shape import is_value
from gapmend.io.text.structure import Structure

Lines = list[list[str]]


def heading_lines(lines: Lines, merged: Sequence[Span], found: Structure) -> range:
    """The rows that the names are made of."""
    if found.names_line is None:
        return range(0)
    first = last = found.names_line
    while first > 0 and _has_groups(lines, first - 1, merged, found):
        first -= 1
    while last + 1 < found.start and _has_groups(lines, last, merged, found):
        last += 1
    return range(first, last + 1)


def names_in(lines: Lines, merged: Sequence[Span], found: Structure, heading: range) -> list[str]:
    if not heading:
        return [""] * len(lines[found.start])
    groups = [_spread(lines, row, merged, found) for row in heading[:-1]]
    parts = zip(*groups, lines[heading[-1]], strict=True)
    names = [" ".join(dict.fromkeys(filter(None, each))) for each in parts]
    # The time's heading is often merged down, or set a row higher or lower than the others.
    near = (line[found.shape.key] for line in lines[max(heading[0] - 1, 0) : found.start])
    if not names[found.shape.key]:
        names[found.shape.key] = next(filter(names_time, near), "")
    return names


def _across(row: int, merged: Sequence[Span]) -> list[range]:
    return [range(a[1], b[1] + 1) for a, b in merged if a[0] == row and b[1] > a[1]]


def _spread(lines: Lines, row: int, merged: Sequence[Span], found: Structure) -> list[str]:
    """A row of groups, with each one's name over all its columns."""
    cells = list(lines[row])
    if spans := _across(row, merged):
        for span in spans:
            for column in range(span.start, min(span.stop, len(cells))):
                cells[column] = cells[span.start]
        return cells
    after = found.shape.key + 1
    spread: Iterable[str] = accumulate(cells[after:], lambda left, own: own or left)
    below = zip(spread, cells[after:], lines[row + 1][after:], strict=True)
    return cells[:after] + [group if name else own for group, own, name in below]


def _has_groups(lines: Lines, row: int, merged: Sequence[Span], found: Structure) -> bool:
    """Whether a row groups the names in the next, and is no title."""
    key, spread = found.shape.key, _spread(lines, row, merged, found)
    columns = [column for column in found.shape.valued if column != key]
    upper, lower = ([line[c] for c in columns] for line in (spread, lines[row + 1]))
    if not any(lower) or any(key in span for span in _across(row, merged)):
        return False
    if 1 < len(set(upper)) < len(set(zip(upper, lower, strict=True))) > len(set(lower)):
        return not all(map(is_value, filter(None, lower)))  # neither row tells all columns apart
    if not any(set(span) & set(columns) for span in _across(row, merged)):
        return False
    label = lines[row][key]
    return row == found.names_line or names_time(label) or (not label and len(set(upper)) > 1)
