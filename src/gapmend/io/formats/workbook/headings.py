"""Names that take several rows, where a group such as `Pier 1` stands over `x` and `y`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from gapmend.io.columns.names import UNIT, names_time
from gapmend.io.formats.workbook.survey import Span
from gapmend.io.text.row_shape import is_value
from gapmend.io.text.structure import Structure

Lines = list[list[str]]


@dataclass(frozen=True)
class Heading:
    lines: Lines
    merged: Sequence[Span]
    found: Structure
    stated: bool  # the user has said which one row has the names

    @cached_property
    def rows(self) -> range:
        """Those that the names are made of."""
        if self.found.names_line is None:
            return range(0)
        first = last = self.found.names_line
        while not self.stated and first > 0 and self._has_groups(first - 1):
            first -= 1
        while not self.stated and last + 1 < self.found.start and self._has_groups(last):
            last += 1
        return range(first, last + 1)

    def names(self) -> list[str]:
        if not self.rows:
            return [""] * len(self.lines[self.found.start])
        parts = zip(*map(self._spread, self.rows[:-1]), self.lines[self.rows[-1]], strict=True)
        names = [" ".join(dict.fromkeys(filter(None, each))) for each in parts]
        # The time's heading is often set a row higher or lower than the others.
        key, near = self.found.shape.key, self.lines[max(self.rows[0] - 1, 0) : self.found.start]
        if len(self.rows) > 1:
            labels = [line[key] for line in near]
            names[key] = next(filter(names_time, reversed(labels)), names[key])
        return names

    def units(self) -> list[str]:
        row = self.found.units_line
        if row in self.rows:  # `N` and `E` under a group look like units too
            below = range(self.rows.stop, self.found.start)
            row = next((n for n in below if any(map(UNIT.fullmatch, self.lines[n]))), None)
        if row is None:
            return []
        return self._spread(row) if self._across(row) else self.lines[row]

    def _across(self, row: int) -> list[range]:
        return [range(a[1], b[1] + 1) for a, b in self.merged if a[0] == row and b[1] > a[1]]

    def _spread(self, row: int) -> list[str]:
        """A row of groups, with each one's name over all its columns."""
        cells = list(self.lines[row])
        if spans := self._across(row):
            for span in spans:
                for column in range(span.start, min(span.stop, len(cells))):
                    cells[column] = cells[span.start]
            return cells
        after = self.found.shape.key + 1
        spread: Iterable[str] = accumulate(cells[after:], lambda left, own: own or left)
        below = zip(spread, cells[after:], self.lines[row + 1][after:], strict=True)
        return cells[:after] + [group if name else own for group, own, name in below]

    def _has_groups(self, row: int) -> bool:
        """Whether a row groups the names in the next, and is no title."""
        key, spans = self.found.shape.key, self._across(row)
        columns = [column for column in self.found.shape.valued if column != key]
        upper, lower = (
            [line[c] for c in columns] for line in (self._spread(row), self.lines[row + 1])
        )
        if not any(lower) or any(key in span for span in spans):
            return False
        if 1 < len(set(upper)) < len(set(zip(upper, lower, strict=True))) > len(set(lower)):
            return not all(map(is_value, filter(None, lower)))  # neither tells all columns apart
        if not any(set(span) & set(columns) for span in spans):
            return False
        label, under = self.lines[row][key], self.lines[row + 1][key]
        heads_time = names_time(label) and (under == label or not names_time(under))
        return row == self.found.names_line or heads_time or (not label and len(set(upper)) > 1)
