"""Schedules that follow the calendar: months, fixed hours of the site's day, and working days."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gapmend.record.clock import DAY, HOUR, MINUTE, MONTH, Clock
from gapmend.record.summer_time import at_wall, likely_zones
from gapmend.support.arrays import Ints

# The days that are worked, from Monday on.
WORKING_WEEKS = {
    "Monday to Friday": "1111100",
    "Sunday to Thursday": "1111001",
    "Monday to Saturday": "1111110",
    "Saturday to Thursday": "1111011",
}
BY_CHANCE = 1e-3  # the most that lost rows may account for the days off
OVERTIME = 0.1  # of the days off may have a daily reading all the same


@dataclass(frozen=True)
class Pace:
    """Times on a scale where the schedule is even, and the way back from that scale."""

    times: Ints
    to_ticks: Callable[[Ints], Ints] = np.asarray
    working_days: str = ""


def pace_of(clock: Clock) -> Pace:
    if not clock.dated or len(clock) < 3 or (least := np.diff(clock.ticks).min()) < 10 * MINUTE:
        return Pace(clock.ticks)
    wall = clock.wall

    def from_wall(times: Ints) -> Ints:
        return at_wall(clock, times).ticks

    def from_months(into: int, paced: Ints) -> Ints:
        return from_wall((paced // MONTH).astype("M8[M]").astype("M8[ns]").view(np.int64) + into)

    def from_working_days(week: str, paced: Ints) -> Ints:
        days = np.busday_offset("1970-01-01", paced // DAY, "forward", week).view(np.int64)
        return from_wall(days * DAY + paced % DAY)

    for lead in (0, DAY):  # a day's lead turns the ends of months into beginnings
        months = (wall + lead).view("M8[ns]").astype("M8[M]")
        into = wall - months.astype("M8[ns]").view(np.int64)
        if not np.ptp(into):
            return Pace(months.view(np.int64) * MONTH, partial(from_months, int(into[0])))
    for name, week in WORKING_WEEKS.items():
        if _keeps_to(week, wall) and (np.diff(paced := _working_time(week, wall)) > 0).all():
            return Pace(paced, partial(from_working_days, week), name)
    if least >= 2 * HOUR and np.gcd.reduce(np.diff(wall)) > np.gcd.reduce(np.diff(clock.ticks)):
        return Pace(wall, from_wall)
    if least >= 2 * HOUR and (local := _in_local_time(clock)):
        return Pace(local.wall, lambda times: at_wall(local, times).ticks)
    return Pace(clock.ticks)


def _in_local_time(clock: Clock) -> Clock | None:
    """Stamps in UTC move by an hour when the site's clocks change. In its zone they are even."""
    steps = np.diff(clock.ticks)
    if np.gcd.reduce(steps) != HOUR or np.ptp(clock.wall - clock.ticks):
        return None
    for zone in likely_zones(clock):
        wall = Clock(clock.ticks, zone=zone).wall
        if np.gcd.reduce(np.diff(wall)) >= max(steps.min() - HOUR, 2 * HOUR):
            return Clock(clock.ticks, zone=zone, shift=wall - clock.ticks)
    return None


def _keeps_to(week: str, wall: Ints) -> bool:
    """Whether the days off lack rows far more often than the loss of rows would explain."""
    days = np.arange(wall.min() // DAY, wall.max() // DAY + 1)
    read, worked = np.isin(days, wall // DAY), np.is_busday(days.view("M8[D]"), week)
    days_off, overtime = np.count_nonzero(~worked), np.count_nonzero(read & ~worked)
    is_daily = np.count_nonzero(read) == len(wall)
    if days_off < 3 or overtime > OVERTIME * days_off * is_daily:
        return False
    # Only days off amid days with readings tell: an outage takes both kinds alike.
    around = np.convolve(read & worked, np.ones(5), "same") >= 2
    lost = (np.count_nonzero(~read & worked & around) + 1) / (np.count_nonzero(worked & around) + 2)
    every_day = len(np.unique(days[read & worked] % 7)) == week.count("1")
    return bool(every_day and lost ** np.count_nonzero(~read & ~worked & around) < BY_CHANCE)


def _working_time(week: str, wall: Ints) -> Ints:
    """A reading on a day off falls between the steps."""
    days = (wall // DAY).view("M8[D]")
    ahead = (np.busday_offset(days, 0, "forward", week) - days).view(np.int64)
    early = np.where(ahead > 0, (1 + ahead) * DAY // 5, 0)
    return np.asarray(np.busday_count("1970-01-01", days, week) * DAY + wall % DAY - early)
