"""What a channel's values show that it is: rain, an angle, a status, or a level with a floor.

Names cannot be relied on for this. Each finding only narrows what may be estimated.
"""

from dataclasses import replace

import numpy as np

from gapmend.record.channel import Channel
from gapmend.record.record import DAY_SECONDS, LARGEST_READING, Record
from gapmend.support.arrays import Bools, Floats, Ints

MOST_ROWS, MOST_CELLS = 50_000, 2_000_000  # of a larger record, evenly spread rows are looked at
FEWEST_READINGS = 8
TURNS = (360.0, 400.0, 2 * np.pi)  # degrees, gon, radians
MOST_CODES = 12
STRAY_SHARE = 0.02  # of the readings may be error codes, which say nothing of the kind


def stride_for(rows: int, channels: int) -> int:
    return max(rows // MOST_ROWS, rows * channels // MOST_CELLS) + 1


def with_kinds(record: Record) -> Record:
    """The record, with what its values show of each channel. The site file's kinds stand."""
    rows = slice(None, None, stride_for(*record.values.shape))
    channels = kinds_shown(record.channels, record.values[rows], record.elapsed[rows])
    return record if channels == record.channels else replace(record, channels=channels)


def kinds_shown(
    channels: tuple[Channel, ...], values: Floats, elapsed: Floats
) -> tuple[Channel, ...]:
    """`values` are rows × channels, at these seconds."""
    found = []
    for channel, series in zip(channels, np.ascontiguousarray(values.T), strict=True):
        rows = np.flatnonzero(np.abs(series) < LARGEST_READING)
        is_enough = len(rows) >= FEWEST_READINGS
        found.append(_judged(channel, rows, series[rows], elapsed[rows]) if is_enough else channel)
    return tuple(found)


def _judged(channel: Channel, rows: Ints, readings: Floats, elapsed: Floats) -> Channel:
    levels, counts = np.unique(readings, return_counts=True)
    if len(levels) < 2:
        return channel
    if channel.kind_source != "site" and channel.kind in ("level", "angle"):
        if turn := _turn(rows, readings, levels):
            source = "values" if channel.kind == "level" else channel.kind_source
            return replace(channel, kind="angle", turn=turn, kind_source=source)
        if channel.kind == "level" and _is_rain(readings, elapsed):
            return replace(channel, kind="rain", kind_source="values")
        if channel.kind == "level" and _is_status(readings, levels, counts):
            return replace(channel, kind="status", kind_source="values")
    if channel.kind == "rain":
        return replace(channel, running_total=is_running_total(readings))
    if channel.kind == "level" and channel.minimum == -np.inf:
        return replace(channel, floor=_floor(readings, levels, counts, channel.floor))
    return channel


def is_running_total(readings: Floats) -> bool:
    """Rain per interval falls back as often as it rises. A gauge's total only does when reset."""
    changes = np.diff(readings[~np.isnan(readings)])
    return bool(np.sum(changes > 0) > 8 + 2 * np.sum(changes < 0))


def _turn(rows: Ints, readings: Floats, levels: Floats) -> float | None:
    """The full circle, if the readings cross from one of its ends to the other in ordinary steps.

    A level's changes get rarer as they near its range. An angle's get commoner again.
    """
    low, high = np.quantile(readings, [STRAY_SHARE, 1 - STRAY_SHARE])
    for turn in TURNS:
        start = -turn / 2 if low < 0 else 0.0
        slack = 1e-3 * turn  # 2π may be rounded up
        if low < start - slack or high > start + turn + slack or np.ptp(levels) < 0.8 * turn:
            continue
        # A dropout to zero from just under 360 is no crossing.
        sound = (np.abs(readings - start - turn / 2) <= turn / 2 + slack) & (readings != 0)
        changes, apart = np.abs(np.diff(readings[sound])), np.diff(rows[sound])
        crossing = changes > turn * 5 / 6
        if crossing.sum() <= np.sum((changes > turn / 2) & (changes <= turn * 2 / 3)):
            continue
        paces = np.minimum(changes, np.abs(turn - changes)) / apart
        if not crossing.all() and np.median(paces[crossing]) <= 3 * np.quantile(
            paces[~crossing], 0.9
        ):
            return turn
    return None


def _is_rain(readings: Floats, elapsed: Floats) -> bool:
    """Exact zeros, with bursts that keep to no time of day as sunshine does."""
    if np.mean(readings < 0) > STRAY_SHARE or (dry := np.mean(readings == 0)) < 0.3:
        return False
    readings, elapsed = readings[readings >= 0], elapsed[readings >= 0]
    wet = readings > 0
    if not wet.any() or _keeps_hours(wet, elapsed):
        return False
    changes = np.abs(np.diff(readings, prepend=0))[wet] / readings[wet]
    is_erratic = np.median(changes) > 0.3
    # A gauge that was zeroed and has since moved off, or one that died, does not come back.
    between_zeros = (
        wet & np.logical_or.accumulate(~wet) & np.logical_or.accumulate(~wet[::-1])[::-1]
    )
    return bool(is_erratic or (dry > 0.5 and 2 * between_zeros.sum() > wet.sum()))


def _keeps_hours(marked: Bools, elapsed: Floats) -> bool:
    """Whether the hour of the day mostly tells which readings are marked."""
    if np.ptp(elapsed) < 2 * DAY_SECONDS:
        return False
    hour = (elapsed % DAY_SECONDS // 3600).astype(np.int64)
    yes, no = (np.bincount(hour, each, 24) for each in (marked, ~marked))
    return bool(np.minimum(yes, no).sum() < 0.5 * min(yes.sum(), no.sum()))


def _is_status(readings: Floats, levels: Floats, counts: Ints) -> bool:
    """A few whole numbers that are not the neighbouring steps of a coarse sensor."""
    if len(levels) > min(MOST_CODES, len(readings) / 4) or (levels % 1).any():
        return False
    usual = levels[counts > max(1, STRAY_SHARE * len(readings))]
    if len(usual) < 2:  # a constant, with spikes or error codes to be screened
        return bool(levels[0] >= 0 and levels[-1] < 256 and counts.sum() - counts.max() > 1)
    spacing = np.diff(usual)
    if usual[0] in (0, 1) and len(usual) <= 4:
        return True
    if len(usual) == 2:
        return bool(spacing[0] > 1)
    moves = np.abs(np.diff(readings[np.isin(readings, usual)]))
    is_steady = np.mean(moves == 0) > 0.7
    skips = np.mean(moves[moves > 0] > spacing.min()) > 0.3
    return bool(spacing.max() > 3 * spacing.min() or (is_steady and skips))


def _floor(readings: Floats, levels: Floats, counts: Ints, otherwise: float) -> float:
    """The lowest level, if the channel comes down to it and stays, far more than at the next."""
    lowest = int(np.argmax(np.cumsum(counts) > STRAY_SHARE * len(readings)))
    floor, above = levels[lowest], counts[lowest + 1 : lowest + 4]
    if len(above) < 3 or counts[lowest] < max(5, 3 * above.max()):
        return otherwise
    middle = np.median(readings[readings > floor])
    # Only error codes lie below a floor. A dropout lies far below the readings, and is no floor.
    is_lowest = lowest == 0 or floor - levels[lowest - 1] > middle - floor
    is_reached = levels[lowest + 1] - floor < 0.5 * (middle - floor)
    return float(floor) if is_lowest and is_reached else otherwise
