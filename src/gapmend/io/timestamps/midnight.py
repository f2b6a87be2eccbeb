"""Midnight written as the end of the day before: as 24:00, or as 00:00 under that day's date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.table import Column
from gapmend.io.timestamps.time_parts import Writer
from gapmend.record.clock import DAY, Clock, newest_first
from gapmend.support.arrays import Bools, Ints


def late_midnights(wall: Ints, valid: Bools) -> Ints:
    """The rows at 00:00 that close their date instead of opening it."""
    if (wall[1:] >= wall[:-1]).all():
        return np.zeros(0, dtype=np.int64)
    rows = np.flatnonzero(valid)
    rows = rows[::-1] if newest_first(wall[rows]) else rows
    begins = np.diff(wall[rows], prepend=-1) != 0  # a long table has several rows at each time
    times = wall[rows][begins]
    if len(times) < 3:
        return rows[:0]
    after_last = np.append(0, times[:-1] - times[1:])
    until_next = np.append(np.diff(times), 2 * DAY)
    midnight = times % DAY == 0
    opens = midnight & (until_next > 0) & (until_next < DAY)
    closes = midnight & (after_last > 0) & (after_last < DAY) & (until_next > DAY)
    # Among midnights that open their day, or in rows of no order, it is just a row out of place.
    is_habit = closes.any() and not opens[1:].any()
    late = midnight & ~opens & is_habit
    if np.mean(np.diff(times + late * DAY) > 0) < 0.9:
        return rows[:0]
    return np.asarray(rows[late[np.cumsum(begins) - 1]])


def closing_the_day(write: Writer, write_day_end: Writer | None, clock: Clock) -> Column:
    """New cells in such a file's own way."""
    midnight = clock.wall % DAY == 0
    ticks = clock.ticks - midnight * DAY
    day_before = Clock(ticks, clock.dated, shift=clock.wall - clock.ticks)
    cells = write(day_before)
    return (
        pc.if_else(pa.array(midnight), write_day_end(day_before), cells) if write_day_end else cells
    )
