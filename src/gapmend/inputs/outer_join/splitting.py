"""A table's readings as a record for each clock, and the grid of all their rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from gapmend.engine.saved_model import pace_text
from gapmend.inputs.grid import Grid, lay_grid
from gapmend.inputs.grid_checks import Place
from gapmend.inputs.in_memory import ArraySource
from gapmend.inputs.outer_join.recognition import cells_read, clocks_in
from gapmend.inputs.pace import pace_of
from gapmend.inputs.schedule import SNAP
from gapmend.inputs.sources import Source
from gapmend.io.options import ReadOptions
from gapmend.io.readings import Readings
from gapmend.record.clock import SECOND
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Record
from gapmend.record.summer_time import at_ticks
from gapmend.support.arrays import Bools, Ints
from gapmend.support.errors import InputError
from gapmend.support.text import listing


def on_each_clock(source: Source, options: ReadOptions) -> list[tuple[Readings, Grid]]:
    """The readings themselves, unless they are on several clocks. A bare array has no times."""
    has_times = not isinstance(source, ArraySource)
    if has_times and not options.clocks and (groups := clocks_in(source.readings)):
        return split(source.readings, groups, source.place)
    return [(source.readings, lay_grid(source.readings, source.place))]


def split(
    readings: Readings, groups: Sequence[Sequence[int]], place: Place
) -> list[tuple[Readings, Grid]]:
    """For each group of columns. An absent row that the table has, for another clock, is that."""
    read, ticks = cells_read(readings), readings.clock.ticks
    found, known = [], ticks
    for columns in groups:
        rows = np.flatnonzero(read[:, columns].any(axis=1))
        if not len(rows):
            names = listing(readings.channels[column].name for column in columns)
            raise InputError(f"There is no reading of {names}, which have a clock of their own.")
        own, grid = _laid(readings, rows, columns, place)
        if grid.record.step and "bursts" not in grid.notes:
            slack = _slack(grid, ticks)
            if len(due := _due_beyond(own, grid, ticks, slack)):
                own, grid = _laid(readings, np.union1d(rows, due), columns, place)
            nearest, is_near = _nearest(known, grid.clock.ticks, slack)
            moved = np.where(is_near & grid.restored, known[nearest], grid.clock.ticks)
            grid = replace(grid, clock=grid.clock.moved(moved))
        found.append((own, grid))
        known = np.union1d(known, grid.clock.ticks)
    return found


def joint_grid(readings: Readings, grids: Sequence[Grid]) -> Grid:
    """The table's own rows, and those that any clock lacks. Its record has no step."""
    own = readings.clock.ticks
    ticks = np.unique(np.concatenate([own, *(grid.clock.ticks for grid in grids)]))
    before = own.searchsorted(ticks, "right") - 1
    restored, clock = own[before] != ticks, at_ticks(readings.clock, ticks, before)
    values = np.where(restored[:, None], np.nan, readings.values[before])
    origin = float(clock[:1].wall[0] / SECOND) if clock.dated else None
    elapsed, bounds = (ticks - ticks[0]) / SECOND, np.array([0, len(ticks)])
    record = Record(values, elapsed, bounds, readings.channels, None, origin)
    notes = {
        "step_seconds": None,
        "clocks": {
            str(number): {"channels": [each.name for each in grid.record.channels]} | grid.notes
            for number, grid in enumerate(grids, 1)
        },
        "absent_rows": int(restored.sum()),
        "off_grid_rows": sum(grid.notes["off_grid_rows"] for grid in grids),
        "segments": 1,
        "largest_jitter_seconds": max(grid.notes["largest_jitter_seconds"] for grid in grids),
    }
    paces = (
        f"{listing((each.name for each in own.channels), 4)} {pace_text(own.step)}"
        for own in (grid.record for grid in grids)
    )
    message = (
        f"The channels are on {len(grids)} clocks: {'; '.join(paces)}. Each is filled on its own "
        "clock with the others' help, and its empty cells at other times are no gaps. If every "
        "channel is due in every row, give --clocks one."
    )
    findings = (Finding(Code.ASSUMED, message, 0), *chain(*(grid.findings for grid in grids)))
    return Grid(clock, before, restored, np.arange(len(ticks)), record, notes, findings)


def _laid(
    readings: Readings, rows: Ints, columns: Sequence[int], place: Place
) -> tuple[Readings, Grid]:
    marks = tuple(
        (columns.index(column), word, rows.searchsorted(marked))
        for column, word, marked in readings.out_of_range
        if column in columns
    )
    channels = tuple(readings.channels[column] for column in columns)
    own = Readings(readings.clock[rows], readings.values[np.ix_(rows, np.array(columns))], channels)
    turns = readings.turns and readings.turns.of_cells(rows, np.array(columns))
    own = replace(own, out_of_range=marks, turns=turns)
    return own, lay_grid(own, lambda row: place(int(rows[row])))


def _slack(grid: Grid, ticks: Ints) -> float:
    """How far a row may lie from the time at which a clock was due, and still be that row."""
    jitter = 2 * grid.notes["largest_jitter_seconds"] * SECOND + 2
    return float(min(jitter, SNAP * np.median(np.diff(ticks))))


def _nearest(ticks: Ints, times: Ints, slack: float) -> tuple[Ints, Bools]:
    rows = (ticks[:-1] + np.diff(ticks) // 2).searchsorted(times)
    return rows, np.abs(ticks[rows] - times) <= slack


def _due_beyond(own: Readings, grid: Grid, ticks: Ints, slack: float) -> Ints:
    """The table's rows at which a clock was due before its first reading and after its last.

    The table must have most of them, or rows would be made up for a logger that was not there.
    """
    pace, rows = pace_of(grid.clock[grid.on_grid]), []
    for end, beside, limit in ((0, 1, ticks[0]), (-1, -2, ticks[-1])):
        step = np.sign(pace.times[end] - pace.times[beside]) * np.median(np.diff(pace.times))
        count = min(int(abs(limit - own.clock.ticks[end]) / abs(step)) + 1, len(ticks))
        times = pace.times[end] + np.rint(np.arange(1, count + 1) * step).astype(np.int64)
        nearest, is_near = _nearest(ticks, pace.to_ticks(times), slack)
        is_dense = np.cumsum(is_near) > np.arange(count) / 2
        rows.append(nearest[is_near & is_dense])
    return np.concatenate(rows)
