"""The rate at every row, over the time just before it."""

import numpy as np

from gapmend.record.clock import SECOND, stamps_of
from gapmend.record.record import DAY_SECONDS, Flag
from gapmend.results.continuous import stitched
from gapmend.results.figures.series import Points, Series, change_between
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Bools, Floats, Ints


def trailing_rate(filled: FilledRecord, column: int, seconds: float) -> tuple[Floats, Bools]:
    """The stitched series' change per day, since the last row that is at least `seconds` earlier.

    For each row on the grid: value, lower and upper (3 × rows), which are NaN where either end is
    missing or the record does not go back so far; and whether both ends were measured.
    A period or a part looks back beyond its own rows.
    """
    now = Series.of(filled := stitched(filled), column)
    stamps, (reach, slack) = _stamps(filled), np.rint(np.array([seconds, 0.05 * seconds]) * SECOND)
    slack = min(slack, 0.1 * (filled.prepared.record.step or 0) * SECOND)  # for jitter
    wanted, then = stamps - int(reach - slack), now
    if filled.first_row and filled.earlier:
        then = Series.of(filled.earlier(int(wanted.min()), int(wanted.max())), column)
    rows = np.full(len(stamps), -1)
    record = filled.prepared.record
    for run in record.segments if record.runs else [slice(0, len(stamps))]:
        own = run if record.runs else slice(0, len(then.value))
        found = np.maximum.accumulate(_stamps(then.filled)[own]).searchsorted(wanted[run], "right")
        rows[run] = np.where(found > 0, own.start + found - 1, -1)
    first, last = then.points(rows.clip(0)), now.points(np.arange(len(stamps)))
    if now.channel.kind == "angle" and then is not now:
        first = _in_step(first, last, then, now)
    days = np.where(rows >= 0, last.seconds - first.seconds, np.nan) / DAY_SECONDS
    numbers = change_between(first, last, now.correlation) / np.where(days > 0, days, np.nan)
    measured = (now.flags == Flag.MEASURED) & (then.flags[rows] == Flag.MEASURED) & (days > 0)
    return numbers, measured


def _stamps(filled: FilledRecord) -> Ints:
    return stamps_of(filled.prepared.grid.clock)[filled.prepared.grid.on_grid]


def _in_step(first: Points, last: Points, then: Series, now: Series) -> Points:
    """Two stretches of an angle count its turns apart. They agree where they come closest."""
    known = np.flatnonzero(~np.isnan(last.value))[:1], np.flatnonzero(~np.isnan(then.value))
    if not all(map(len, known)):
        return first
    row = last.row[known[0][0]] - then.filled.first_row
    apart = last.value[known[0][0]] - then.value[known[1][np.abs(known[1] - row).argmin()]]
    turn = now.channel.turn
    return first._replace(value=first.value + round(apart / turn) * turn)
