"""A filled table with its dates across again, in the form that every writer takes."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from gapmend.io.readings import Origin
from gapmend.io.restoring import Filled, Placement
from gapmend.io.table import Across, Layout, SheetLayout, Table, array_of
from gapmend.io.text.date_headings import date_in
from gapmend.io.text.splitting import split_line
from gapmend.record.record import Flag
from gapmend.support.arrays import Floats


@dataclass(frozen=True)
class _OutputColumn:
    """One of the output's."""

    source: int  # for a restored date, the column of the date before it
    row: int | None = None  # of the turned table as filled, if this is a date that was read
    stamp: str = ""  # a restored date, written as the others are
    time: Any = None


def turned_back(filled: Filled) -> Filled:
    """Any table that was not turned is given back as it is."""
    rows, origin = filled.rows, filled.rows.origin
    if (across := origin.table.across) is None:
        return filled
    columns = _columns(rows, across)
    dated = {n: each for n, each in enumerate(columns) if each.row is not None}
    order = np.array([each.row for each in dated.values()])
    table, points = _widened(across, columns), len(across.source)

    def turn(cells: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Points × dates, with `others` for the rows of the source that are no channels."""
        for column in origin.columns:
            others[column - 1] = rows.cells(cells, column)[order]
        return others

    restored = np.tile([bool(each.stamp) for each in dated.values()], (points, 1))
    own = np.where(restored, np.nan, _numbers(table, list(dated), origin.decimal))
    flags = np.where(np.isnan(own), Flag.MISSING, Flag.MEASURED)
    each = np.arange(points)
    suffixes = ("",) * len(dated)
    back = Origin(table, each[:, None], tuple(dated), {}, None, origin.decimal, suffixes, False)
    return replace(
        filled,
        rows=Placement(back, each, np.zeros(points, dtype=bool), each, 0, rows.clock[each * 0]),
        values=turn(filled.values, own),
        changed=turn(filled.changed, restored.copy()) | restored,
        suspect=turn(filled.suspect, np.zeros_like(restored)),
        flags=None if filled.flags is None else turn(filled.flags, flags),
    )


def _columns(rows: Placement, across: Across) -> list[_OutputColumn]:
    """The source's columns in their order, with each restored date after its neighbour."""
    place = (rows.origin.table.line[rows.model] - 1).tolist()
    columns = [[_OutputColumn(source)] for source in range(len(across.source.names))]
    stamps = iter(rows.new_times(0).to_pylist() if rows.new.any() else [])
    times, last = rows.clock.index(), place[int(rows.new.argmin())]
    for row, new in enumerate(rows.new.tolist()):
        if new:
            columns[last].append(_OutputColumn(last, row, next(stamps), times[row]))
        else:
            last = place[row]
            columns[last][0] = _OutputColumn(last, row)
    return [column for group in columns for column in group]


def _numbers(table: Table, columns: list[int], decimal: str) -> Floats:
    texts = np.column_stack([array_of(table.text(column).fill_null("")) for column in columns])
    numbers = pd.to_numeric(pd.Series(texts.ravel()).str.replace(decimal, "."), errors="coerce")
    return numbers.to_numpy(dtype=np.float64).reshape(texts.shape)


def _widened(across: Across, columns: list[_OutputColumn]) -> Table:
    """The source with a column for each restored date, which begins as a copy of its neighbour."""
    source = across.source
    return replace(
        source,
        names=tuple(_heading(source.names[each.source], each) for each in columns),
        columns=tuple(source.columns[each.source] for each in columns),
        layout=_layout(source, columns),
        sampled=[
            across.sample if each.source in across.dates else source.samples[each.source]
            for each in columns
        ],
    )


def _heading(beside: Any, column: _OutputColumn) -> Any:
    """A restored date's heading, in the form and the type of the one `beside` it."""
    if not column.stamp:
        return beside
    if isinstance(beside, date):
        time = column.time.tz_localize(None).to_pydatetime()
        return time.date() if type(beside) is date else time
    if not isinstance(beside, str):
        return type(beside)(column.stamp)
    own = date_in(beside.strip(" \t\"'"))
    return beside.replace(own, column.stamp) if own else column.stamp


def _layout(source: Table, columns: list[_OutputColumn]) -> Layout:
    layout, added = source.layout, len(columns) - len(source.names)
    if layout is None or layout.names_line is None or not added:
        return layout

    def widened(cells: list[Any], is_names: bool, blank: Any = "") -> list[Any]:
        if is_names:
            return [_heading(cells[c.source], c) for c in columns] + cells[len(source.names) :]
        kept = [blank if c.stamp else cells[c.source] for c in columns if c.source < len(cells)]
        return kept + cells[len(source.names) :] if len(cells) > 1 else cells

    if isinstance(layout, SheetLayout):
        rows = [
            widened(r, n == layout.names_line) for n, r in enumerate(layout.sheets[layout.name])
        ]
        below = [widened(row, False) for row in layout.below]
        return replace(layout, sheets=layout.sheets | {layout.name: rows}, below=below)
    above, separator = list(layout.above), layout.separator
    for number in range(layout.names_line, len(above)):
        cells = split_line(above[number], separator)
        if not separator and len(cells) > len(source.names):  # a comment's mark stands alone
            cells[:2] = [cells[0] + cells[1]]
        cells = widened(cells, number == layout.names_line, "" if separator else " -")
        above[number] = separator.join(cells)
    return replace(layout, above=tuple(above), width=layout.width + added)
