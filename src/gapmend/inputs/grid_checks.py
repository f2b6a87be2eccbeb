"""Where a time grid cannot be trusted: stray times, endless pauses and hidden outages."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gapmend.inputs.schedule import EvenRows
from gapmend.io import questions
from gapmend.io.readings import Readings
from gapmend.record.clock import HOUR, SECOND, Clock, duration_text, in_change_of_clocks
from gapmend.record.codes import Code, Finding
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError

MOST_RESTORED_CELLS = 100_000_000
Place = Callable[[int], str]


def refuse_stray(found: list[EvenRows], readings: Readings, rows: Ints, place: Place) -> None:
    ticks = readings.clock.ticks[rows]
    if len(ticks) > 3:
        intervals = np.diff(ticks).astype(np.float64)
        few = min(max(3, len(ticks) // 100), len(ticks) // 4)
        core = ticks[few : len(ticks) - few]
        far = max(20.0 * float(core[-1] - core[0]), 1000 * max(each.step for each in found))
        early, late = np.argmax(intervals[:few]), len(intervals) - few + np.argmax(intervals[-few:])
        for at, stray in ((early, early), (late, late + 1)):
            if intervals[at] > far:
                row = int(rows[stray])
                raise InputError(
                    f"{place(row)}: the time {readings.clock.label(row)} lies "
                    f"{duration_text(intervals[at] / SECOND)} from the other rows, which would "
                    f"add {intervals[at] / found[0].step:,.0f} empty rows. The logger's "
                    "clock was probably reset: correct or remove this stray timestamp."
                )


def refuse_runaway(found: list[EvenRows], readings: Readings, rows: Ints, place: Place) -> None:
    absent = sum(stretch.size - len(stretch.rows) for stretch in found)
    if absent * len(readings.channels) > MOST_RESTORED_CELLS:
        row = int(rows[np.argmax(np.diff(readings.clock.ticks[rows])) + 1])
        raise InputError(
            f"Restoring {absent:,} absent rows would pass the limit of {MOST_RESTORED_CELLS:,} "
            f"cells. The longest pause ends at {place(row)}: split the data there."
        )


def grid_findings(
    runs: list[list[EvenRows]], step: float | None, clock: Clock, unused: Ints, place: Place
) -> Iterator[Finding]:
    """Wherever the grid may hide an outage, or show one that is none."""

    def finding(code: Code, message: str, size: int, first: int, last: int) -> Finding:
        return Finding(code, message, size, start=clock.time(first), end=clock.time(last))

    breaks = [
        (int(old.rows[-1]), int(new.rows[0]))
        for run in runs
        for old, new in pairwise(run)
        if not new.scheduled
        and clock.ticks[new.rows[0]] - clock.ticks[old.rows[-1]] > 2 * max(old.step, new.step)
    ]
    if breaks:
        message = (
            f"No rows were restored from {clock.label(breaks[0][0])} to {clock.label(breaks[0][1])}"
            + (f", nor in {len(breaks) - 1} more pauses" if len(breaks) > 1 else "")
            + ": the logging interval changes there, or the pause is far longer than "
            "the record."
        )
        yield finding(Code.ROWS_NOT_RESTORED, message, len(breaks), *breaks[0])
    if unused.size:
        message = (
            f"{len(unused)} rows fall between the scheduled logging times, the first at "
            f"{place(unused[0])}. They are kept as measured, but no estimate uses them."
        )
        yield finding(Code.ROWS_BETWEEN_STEPS, message, len(unused), unused[0], unused[-1])
    intervals = np.diff(clock.ticks)
    if (
        step is None
        and 3 * np.median(intervals) < intervals.max()
        and np.median(intervals) < 6 * HOUR
    ):
        pause = int(intervals.argmax())
        longest, after = duration_text(intervals[pause] / SECOND), clock.label(pause)
        message = (
            "The times keep to no schedule, so absent rows are not restored. "
            f"The longest pause is {longest}, after {after}."
        )
        yield finding(Code.ROWS_NOT_RESTORED, message, 1, pause, pause + 1)
    if clock.dated and clock.zone is None and step and step <= 3600:
        skips = np.flatnonzero(intervals == HOUR + round(step * SECOND))
        if (skips := skips[in_change_of_clocks(clock[skips].wall)]).size:
            message = (
                f"The hour after {clock.label(skips[0])} is treated as a gap. If the clocks went "
                "forward then, give --timezone."
            )
            found = finding(Code.CLOCK_CHANGE, message, len(skips), skips[0], skips[0] + 1)
            yield replace(found, question=questions.summer_time(clock.label(skips[0])))
