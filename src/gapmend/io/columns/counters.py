"""Columns that count rows, known by their values."""

from collections.abc import Sequence

import numpy as np

from gapmend.io.columns.roles import Roles
from gapmend.io.table import Table
from gapmend.support.arrays import Floats, Ints

FIRST_ROWS = 200  # a measurement shows itself within these
BY_ONE = 0.8  # of the steps; the rest are restarts and lost rows
BEYOND_CHANCE = 1000  # rows


def counters(table: Table, roles: Roles, ticks: Ints, series: Sequence[Ints]) -> list[int]:
    """The channels that number the table's rows, or those of each sensor or run in `series`."""
    orders: list[Ints | slice] = [slice(None), *([max(series, key=len)] if series else [])]
    found = [
        column
        for column, read in roles.channels.items()
        if not (read.unit or table.units.get(table.names[column]))
        and any(_counts(table, column, read.values[rows], ticks[rows]) for rows in orders)
    ]
    return found if len(found) < len(roles.channels) else [c for c in found if c == 0]


def _counts(table: Table, column: int, numbers: Floats, ticks: Ints) -> bool:
    """A steady rise is not enough: a measurement goes on rising while no rows are written."""
    if not _goes_by_one(numbers[:FIRST_ROWS]) or not _goes_by_one(numbers):
        return False
    if column == 0 and table.layout is not None:
        return True
    read = np.isfinite(numbers)
    by_one, intervals = np.abs(np.diff(numbers[read])) == 1, np.abs(np.diff(ticks[read]))
    pauses = intervals > 1.5 * np.median(intervals)
    if 2 * np.count_nonzero(by_one[pauses]) > np.count_nonzero(pauses):
        return True
    sample = table.samples[column]
    is_digits = bool(sample) and all(cell.isdecimal() for cell in sample)
    return (
        bool(read.all())
        and is_digits
        and (table.is_unnamed(column) or len(numbers) >= BEYOND_CHANCE)
    )


def _goes_by_one(numbers: Floats) -> bool:
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < 3 or (numbers % 1).any() or numbers.min() < 0:
        return False
    steps = np.diff(numbers)
    return bool(max(np.mean(steps == 1), np.mean(steps == -1)) > BY_ONE)
