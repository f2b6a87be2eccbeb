"""Sensors whose readings have stopped while others go on, or have stopped changing."""

from collections.abc import Callable

import numpy as np

from gapmend.methods.smoother.model import SLOW_STEP
from gapmend.record.codes import Code, Finding
from gapmend.record.gaps import LONGEST_SHORT_GAP
from gapmend.record.record import Record
from gapmend.screening.changes import BLOCK, CALM, CLEAR
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Ints

BLOCK_CELLS = 100_000
HABIT_ROWS = 20_000  # before a sensor's last reading, that show how it used to read
RARE_PAUSE = 0.002  # of its readings are followed by a pause so long; or two, if that is more
SILENT = (
    "The sensor has gone silent, while others go on. Nothing shows what happened there after the "
    "last reading."
)
FROZEN = (
    "The readings have stopped changing, as they never did before. The sensor may be stuck, dry "
    "or at the end of its range, so this is no evidence of rest."
)


def silent_sensors(source: Callable[[], Record]) -> list[Finding]:
    """Each runs from the row after the sensor's last reading to the end of the record.

    `source` opens the record, which may lie on disk.
    """
    if source().runs:
        return []
    steps, last = len(source()), _last_read(source)
    stopped = np.flatnonzero((last >= 0) & (last.max() - last > LONGEST_SHORT_GAP))
    found = []
    for column in stopped.tolist():
        whole, stop = source(), int(last[column]) + 1
        before = whole.window(max(stop - HABIT_ROWS, 0), stop).select(np.array([column]))
        pauses = np.diff(np.flatnonzero(before.known))
        is_habit = np.count_nonzero(pauses > steps - stop) > max(RARE_PAUSE * len(pauses), 2)
        if _is_watched(whole, column) and not is_habit:
            size = _usual_change(clean(before).record) * (steps - stop) ** 0.5
            name = whole.channels[column].name
            found.append(Finding(Code.SILENT, SILENT, size, name, stop, steps - 1))
    return found + _frozen_sensors(source, np.setdiff1d(np.flatnonzero(last >= 0), stopped), last)


def _frozen_sensors(source: Callable[[], Record], columns: Ints, last: Ints) -> list[Finding]:
    """Those that repeat one value to the end, though they used to change all the time."""
    whole, found = source(), []
    if 0 < (whole.step or 0) < SLOW_STEP:  # a record of vibration may be padded with zeros
        return []
    for column in columns.tolist():
        channel, series = whole.channels[column], whole.values[: last[column] + 1, column]
        value, tail = series[-1], series[-2 * CALM :]
        if (tail[~np.isnan(tail)] != value).any() or value == channel.floor == 0:
            continue
        rows = np.flatnonzero(~np.isnan(series))
        moved = np.flatnonzero(np.diff(series[rows]))[-HABIT_ROWS:]
        if len(moved) < BLOCK or channel.kind == "rain" or not _is_watched(whole, column):
            continue
        first, pauses = int(rows[moved[-1] + 1]), np.diff(moved)
        repeats = len(rows) - moved[-1] - 1
        is_new = repeats >= max(2 * CALM, CLEAR * pauses.max()) and pauses[-BLOCK:].mean() < 1.5
        if is_new and not _rulings_at_end(whole, column):
            before = whole.window(max(first - HABIT_ROWS, 0), first).select(np.array([column]))
            size = _usual_change(clean(before).record) * (len(whole) - first) ** 0.5
            found.append(Finding(Code.SILENT, FROZEN, size, channel.name, first, len(whole) - 1))
    return found


def _last_read(source: Callable[[], Record]) -> Ints:
    """The row of each channel's last reading, or −1. Few rows are read, as they may be on disk."""
    steps, width = source().values.shape
    last, length = np.full(width, -1), BLOCK_CELLS // width + 1
    for stop in range(steps, 0, -length):
        wanted = np.flatnonzero(last < 0)
        read = ~np.isnan(source().values[max(stop - length, 0) : stop, wanted])
        last[wanted] = np.where(read.any(axis=0), stop - 1 - read[::-1].argmax(axis=0), -1)
        if (last >= 0).all():
            break
    return last


def _is_watched(whole: Record, column: int) -> bool:
    """Whether readings are expected at the end. A veto there may be the logger's own DRY."""
    accounted_for = _rulings_at_end(whole, column) - {"confirm"}
    return not accounted_for and whole.channels[column].kind not in ("status", "covariate")


def _rulings_at_end(whole: Record, column: int) -> set[str]:
    own = (each for each in whole.rulings if (each.channel, each.stop) == (column, len(whole)))
    return {each.action for each in own if each.action != "event"}


def _usual_change(channel: Record) -> float:
    changes = np.abs(np.diff(channel.values[channel.known]))
    return float(changes.mean()) if len(changes) else 0.0
