"""How one column's times follow from the rows' own: later by a step, in UTC, or in local time."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gapmend.io.table import Column
from gapmend.io.timestamps.notations.serials import periods, starts
from gapmend.io.timestamps.time_parts import Writer
from gapmend.record.clock import DAY, HOUR, Clock
from gapmend.record.summer_time import at_ticks, at_wall
from gapmend.support.arrays import Ints

AGREEING = 0.98  # of the rows, so that a mistyped cell does not turn a date into a channel
FURTHEST = 32 * DAY  # from the row's time, as the end of a month is from its start

Reckoning = Callable[[Clock], Clock]


def itself(clock: Clock) -> Clock:
    return clock


def in_utc(clock: Clock) -> Clock:
    return Clock(clock.ticks)


def through(reckoning: Reckoning, write: Writer, clock: Clock) -> Column:
    return write(reckoning(clock))


def later(lag: int, clock: Clock) -> Clock:
    return Clock(clock.wall + lag)


def lagging(base: Reckoning, lag: int, clock: Clock) -> Clock:
    return later(lag, base(clock))


def _next_month(clock: Clock) -> Ints:
    return starts(periods(clock.wall, "M") + 1, "M")


def _steady(lags: Ints) -> int | None:
    """The lag of nearly all rows, if they have one."""
    usual = int(np.sort(lags)[len(lags) // 2])
    return usual if np.mean(lags == usual) >= AGREEING else None


def on_local_clock(clock: Clock, own: Clock, reckonings: list[Reckoning]) -> Reckoning | None:
    """Stamps without offsets that keep a lag on a clock that changes, as an interval's end does."""
    for base in reckonings if own.zone is None and own.shift is None else ():
        local = base(clock)
        lag = int(np.sort(own.wall - local.wall)[len(own) // 2])
        if not changes_by_an_hour(local):
            continue
        by_ticks, by_wall = partial(_ticking, local, base, lag), partial(lagging, base, lag)
        for reckoning in (by_ticks, by_wall) if abs(lag) < DAY else (by_wall,):
            if (reckoning(clock).wall == own.wall).all():
                return reckoning
    return None


def _ticking(local: Clock, base: Reckoning, lag: int, clock: Clock) -> Clock:
    return at_ticks(local, base(clock).ticks + lag)


def reckoning_of(clock: Clock, own: Clock) -> Reckoning | None:
    """How the times in `own` follow from the rows' times, if they do."""
    if len(np.unique(own.ticks)) < 2 or np.abs(np.median(own.wall - clock.wall)) > 12 * FURTHEST:
        return None
    by_ticks, by_wall = _steady(own.ticks - clock.ticks), _steady(own.wall - clock.wall)
    if by_ticks is not None and (clock.zone or clock.shift is not None or by_wall is None):
        return lambda new: at_ticks(own, new.ticks + by_ticks)
    if by_wall is not None:
        return lambda new: at_wall(own, new.wall + by_wall)
    if (to_end := _steady(own.wall - _next_month(clock))) is not None:
        return lambda new: at_wall(own, _next_month(new) + to_end)
    local = Clock(clock.ticks, shift=own.wall - clock.ticks)
    if changes_by_an_hour(local):
        return lambda new: at_ticks(local, new.ticks)
    return None


def changes_by_an_hour(clock: Clock) -> bool:
    """As summer time does: by just that, and seldom."""
    shift = (clock.wall - clock.ticks)[np.argsort(clock.ticks, kind="stable")]
    most = 2 + 2 * np.ptp(clock.ticks) // (365 * DAY)
    is_hour = np.ptp(shift) == HOUR and len(np.unique(shift)) == 2
    return bool(is_hour and np.count_nonzero(np.diff(shift)) <= most)
