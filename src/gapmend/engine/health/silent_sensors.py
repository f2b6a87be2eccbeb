"""Sensors whose readings have stopped while others go on."""

from collections.abc import Callable

import numpy as np

from gapmend.record.codes import Code, Finding
from gapmend.record.gaps import LONGEST_SHORT_GAP
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Ints

BLOCK_CELLS = 100_000
HABIT_ROWS = 20_000  # before a sensor's last reading, that show how it used to read
RARE_PAUSE = 0.002  # of its readings are followed by a pause so long; or two, if that is more
SILENT = (
    "The sensor has gone silent, while others go on. Nothing shows what happened there after the "
    "last reading."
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
    accounted_for = any(
        (each.channel, each.stop) == (column, len(whole))
        and each.action not in ("event", "confirm")
        for each in whole.rulings
    )
    return not accounted_for and whole.channels[column].kind not in ("status", "covariate")


def _usual_change(channel: Record) -> float:
    changes = np.abs(np.diff(channel.values[channel.known]))
    return float(changes.mean()) if len(changes) else 0.0
