"""How far the readings jump between two rows, less what the channel really moved meanwhile."""

import numpy as np

from gapmend.engine.offsets.sound_readings import SoundReadings
from gapmend.record.channel import Channel
from gapmend.record.record import DAY_SECONDS
from gapmend.rehearsal.intervals import LEAST_HALF_WIDTH
from gapmend.screening.level_shifts import direction
from gapmend.screening.step_size import step_size
from gapmend.support.arrays import Floats, Ints

LONGEST_SPAN = 48  # steps; around a longer gap the readings are thinned
LONGEST_DAY = 1500  # steps; with more, the daily cycle is a mere trend
SIDE_STEPS, SIDE_SPANS, SIDE_DAYS = 200, 12, 6  # the longest of these is looked at on each side
BRIEF_SIDE = 4  # steps, for a total that is reset so often that a close look would be slow
OVERLAP = 30  # pairs of readings that tie a new sensor to an old one


def shortest(channel: Channel, change: Floats) -> Floats:
    """An angle's change is taken the shorter way round."""
    turn = channel.turn
    return (change + turn / 2) % turn - turn / 2 if channel.kind == "angle" else change


def offset_across(
    old: SoundReadings,
    new: SoundReadings,
    ends: tuple[int, int],
    row: int | None,
    level: float,
    briefly: bool = False,
) -> tuple[float, float]:
    """The offset between the readings at rows `ends`, and its reach. It came at `row`, if known."""
    elapsed, limits = old.source().elapsed, old.limits(ends[1])
    near = np.diff(elapsed[max(ends[0] - 20, limits[0]) : min(ends[1] + 21, limits[1])][:100])
    seconds = float(elapsed[ends[1]] - elapsed[ends[0]])
    span = int(np.clip(round(seconds / max(float(np.median(near)), 1e-12)), 1, LONGEST_SPAN))
    step = seconds / span
    day = round(DAY_SECONDS / step) if 3 <= DAY_SECONDS / max(step, 1e-12) <= LONGEST_DAY else 0
    side = BRIEF_SIDE if briefly else max(SIDE_STEPS, SIDE_SPANS * span, SIDE_DAYS * day)
    away = np.arange(side, dtype=np.float64) * step
    before = _sampled(old, ends[0], -away, limits)[::-1]
    after = _sampled(new, ends[1], away, limits)
    size, reach = step_size(before, after, span, day, level)
    if old.channel.accumulates:
        share = (np.array(ends if row is None else [row - 1, row]) - ends[0]) / (ends[1] - ends[0])
        size = _of_total(before, after, size, span, share, old.channel if old is new else None)
    finest = max(old.resolution, new.resolution) * LEAST_HALF_WIDTH
    return float(shortest(new.channel, np.array(size))), max(reach, finest)


def offset_in_overlap(
    old: SoundReadings, new: SoundReadings, row: int, level: float
) -> tuple[float, float] | None:
    """From the rows nearest to `row` in which both sensors were read, if there are several."""
    first, stop = old.limits(row)
    rows = np.append(new.rows_from(row - 1, first - 1, OVERLAP), old.rows_from(row, stop, OVERLAP))
    rows = rows[np.argsort(np.abs(rows - row), kind="stable")]
    apart = new.at(rows) - old.at(rows)
    if len(apart := apart[~np.isnan(apart)][:OVERLAP]) < 3:
        return None
    apart = apart[0] + shortest(new.channel, apart - apart[0])
    size = np.median(apart)
    reach = max(np.quantile(np.abs(apart - size), level), new.resolution * LEAST_HALF_WIDTH)
    return float(shortest(new.channel, np.array(size))), float(reach)


def _sampled(readings: SoundReadings, row: int, away: Floats, limits: tuple[int, int]) -> Floats:
    """The readings at these seconds from a row's, less their jumps, as far as any are found."""
    elapsed = readings.source().elapsed[slice(*limits)]
    times = elapsed[row - limits[0]] + away
    later = elapsed.searchsorted(times).clip(1, len(elapsed) - 1)
    rows: Ints = later - (times - elapsed[later - 1] < elapsed[later] - times)
    rows[0] = row - limits[0]
    values = readings.at(rows + limits[0])
    values[np.abs(elapsed[rows] - times) > 0.51 * abs(away[1])] = np.nan
    read = np.flatnonzero(~np.isnan(values))
    changes = shortest(readings.channel, np.diff(values[read]))
    changes[readings.jumps(np.maximum(rows[read[1:]], rows[read[:-1]]) + limits[0])] = 0
    if readings.channel.accumulates:  # nor are its other resets movement
        sizes = np.abs(values[read])
        earlier, later = (sizes[:-1], sizes[1:])[:: int(np.sign(away[1]))]
        changes[later < earlier / 2] = 0
    values[read[1:]] = values[0] + np.cumsum(changes)
    return values[: read[-1] + 1]


def _of_total(
    before: Floats, after: Floats, size: float, span: int, share: Floats, sensor: Channel | None
) -> float:
    """A total runs one way. If it was set to zero, its next reading is what it has gained since.

    The event came between the two parts `share` of the way from one reading to the next.
    `sensor` is None if it was replaced.
    """
    sides = [each[~np.isnan(each)] for each in (before, after)]
    course = np.concatenate([sides[0], sides[1] - sides[1][0] + sides[0][-1]])
    to_zero, rise = sensor and abs(after[0]) < abs(before[-1]) / 2, after[0] - before[-1]
    sign = np.sign(before[-1]) if to_zero else direction(course)
    moved, gained = max(sign * (rise - size), 0.0), sign * after[0]
    lag = min(span, len(course) - 1)
    most = np.abs(course[lag:] - course[:-lag]).max()
    is_rain = sensor is not None and sensor.kind == "rain"  # a gauge knows no other start
    if to_zero and is_rain and span == 1:
        moved = gained
    elif to_zero and (is_rain or 0 <= gained <= most):
        unseen = np.clip(moved * (1 - share[0]) - gained, 0, moved * (share[1] - share[0]))
        moved = moved * share[0] + unseen + gained
    return float(rise - sign * moved)
