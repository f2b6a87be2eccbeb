"""Summer time: the hour that comes twice in autumn, and the one that spring skips."""

from collections.abc import Callable
from dataclasses import replace
from datetime import tzinfo

import numpy as np
import pandas as pd

from gapmend.io import questions
from gapmend.record.clock import HOUR, Clock, in_change_of_clocks, newest_first
from gapmend.support.arrays import Floats, Ints
from gapmend.support.errors import InputError


def steadied(
    clock: Clock,
    series: list[Ints],
    values: Floats,
    zone: tzinfo | None,
    place: Callable[[int], str],
) -> Clock:
    """A clock whose ticks run on when the stamps go back.

    `series` holds the rows of each sensor or run in the file's order, which alone tells the
    repeated hour's two passes apart.
    """
    if not clock.dated:
        return clock
    if clock.zone is not None:
        return replace(clock, zone=zone, shift=clock.wall - clock.ticks) if zone else clock
    if zone is None and clock.shift is not None:
        return clock
    wall = clock.wall
    if zone is None and _rising(wall):
        return clock
    forward = [rows[::-1] if newest_first(wall[rows]) else rows for rows in series]
    if zone is not None:
        return Clock(_in_zone(wall, forward, zone, place), zone=zone)
    # One sensor's repeated hour moves every sensor, including those that were silent during it.
    turns = [
        (rows, _turns_back(wall[rows], values, rows)) for rows in forward if not _rising(wall[rows])
    ]
    hours = np.unique([wall[rows[at]] // HOUR * HOUR for rows, found in turns for at in found])
    if not hours.size:
        return clock
    shift = -HOUR * np.searchsorted(hours + HOUR, wall, side="right")
    for rows, found in turns:
        for at in found:
            later = rows[at:]
            shift[later[wall[later] // HOUR == wall[rows[at]] // HOUR]] -= HOUR
    return Clock(wall - shift, shift=shift)


def _rising(ticks: Ints) -> bool:
    return bool((ticks[1:] > ticks[:-1]).all())


def _turns_back(wall: Ints, values: Floats, rows: Ints) -> list[int]:
    """Where each second pass begins: back within an hour of such a night, with new readings."""
    steps = np.diff(wall)
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
    back = np.flatnonzero((steps <= 0) & (steps + HOUR <= 3.5 * usual) & (usual <= 1.1 * HOUR)) + 1
    found: dict[int, int] = {}
    for at in back[in_change_of_clocks(wall[back])].tolist():
        hour = wall[at] // HOUR
        earlier = np.flatnonzero(wall[:at] == wall[at])[-1:]
        again = earlier.size and np.array_equal(values[rows[at]], values[rows[earlier[0]]], True)
        if again and wall[at] < wall[at - 1]:  # a steady sensor repeats itself too: see the rest
            length = min(at - earlier[0], len(rows) - at)
            first, second = (values[rows[s : s + length]] for s in (earlier[0], at))
            again = np.array_equal(first, second, True)
        if hour == wall[at - 1] // HOUR and not again:
            found.setdefault(hour, at)
    return list(found.values())


def _in_zone(wall: Ints, series: list[Ints], zone: tzinfo, place: Callable[[int], str]) -> Ints:
    stamps = pd.DatetimeIndex(wall.view("M8[ns]"))
    early, late = (
        stamps.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    if (skipped := np.flatnonzero(early.isna())).size:
        raise InputError(
            f"{place(skipped[0])}: {stamps[skipped[0]]} does not exist in {zone}, whose clocks "
            "skipped that hour. If the logger keeps one time all year, give its offset, such as "
            "--timezone +01:00, or no zone.",
            questions.skipped_hour(stamps[skipped[0]], zone),
        )
    both = np.sort([each.tz_convert(None).to_numpy().view(np.int64) for each in (early, late)], 0)
    ticks: Ints = both[0]
    for rows in series:
        twice = rows[both[0, rows] != both[1, rows]]
        for night in np.split(twice, np.flatnonzero(np.diff(wall[twice]) > 2 * HOUR) + 1):
            second_pass = night[1:][np.cumsum(np.diff(wall[night]) <= 0) > 0]
            ticks[second_pass] = both[1, second_pass]
    return ticks
