"""The offset of a time that has no row, where the rows around it state theirs."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from gapmend.record.clock import Clock
from gapmend.support.arrays import Ints

# One zone for each rule by which clocks change, the most widely used first.
RULES = (
    "Europe/Berlin", "America/New_York", "Europe/London", "Europe/Athens", "America/Chicago",
    "America/Denver", "America/Los_Angeles", "Australia/Sydney", "Australia/Adelaide",
    "Pacific/Auckland", "America/Santiago", "America/Halifax", "America/Anchorage",
    "America/St_Johns", "Atlantic/Azores", "Asia/Jerusalem", "Asia/Beirut", "Africa/Cairo",
    "America/Mexico_City", "America/Sao_Paulo", "America/Asuncion", "America/Havana",
    "Asia/Tehran", "Africa/Casablanca", "Europe/Moscow",
)  # fmt: skip
CHECKED_ROWS = 200


def at_ticks(known: Clock, ticks: Ints, before: Ints | None = None) -> Clock:
    """Other times on the clock of `known`. `before` is the row of it that precedes each."""
    before = _before(known.ticks, ticks) if before is None else before
    clock = known[before].moved(ticks)
    if known.shift is None or clock.shift is None or not np.ptp(known.shift):
        return clock
    new = ticks != known.ticks[before]
    if not new.any() or (rule := rule_of(known)) is None:
        return clock
    zone, lag = rule
    shift = clock.shift.copy()
    shift[new] = _offsets(ticks[new] + lag, zone) + lag
    return replace(clock, shift=shift)


def at_wall(known: Clock, wall: Ints) -> Clock:
    """The same, for times as their stamps are written."""
    own = known.wall
    before = _before(own, wall)
    near = at_ticks(known, wall - (own - known.ticks)[before], before)
    return near.moved(near.ticks + wall - near.wall)


def rule_of(known: Clock) -> tuple[tzinfo, int] | None:
    """A zone whose clocks change when these do, and how far UTC is ahead of the ticks."""
    shift = known.wall - known.ticks
    changes = np.flatnonzero(np.diff(shift))[:CHECKED_ROWS]
    spread = np.linspace(0, len(known) - 1, CHECKED_ROWS).astype(np.int64)
    rows = np.unique(np.concatenate([spread, changes, changes + 1]))
    ticks, shift = known.ticks[rows], shift[rows]
    fitting: list[tuple[tzinfo, int]] = []
    for zone in likely_zones(known):
        offsets = _offsets(ticks, zone)
        # Stamps such as "02:00 EDT" give the changes, but not the offset itself.
        lag = int(shift.min() - offsets.min())
        if np.array_equal(_offsets(ticks + lag, zone) + lag, shift):
            if not lag:
                return zone, 0
            fitting.append((zone, lag))
    return fitting[0] if fitting else None


def likely_zones(clock: Clock) -> Iterator[tzinfo]:
    return filter(None, (clock.zone, *map(ZoneInfo, RULES)))


def _offsets(utc: Ints, zone: tzinfo) -> Ints:
    return Clock(utc, zone=zone).wall - utc


def _before(known: Ints, times: Ints) -> Ints:
    order = np.argsort(known, kind="stable")
    return order[np.maximum(np.searchsorted(known[order], times, "right") - 1, 0)]
