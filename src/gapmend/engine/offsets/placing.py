"""Between which two readings an event's offset lies. A logbook's time is rough, or only a date."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapmend.engine.offsets.sizing import shortest
from gapmend.engine.offsets.sound_readings import BLOCK_ROWS, SoundReadings
from gapmend.record.record import Ruling
from gapmend.screening.changes import BLOCK, CLEAR, typical
from gapmend.screening.level_shifts import SHARPNESS
from gapmend.support.arrays import Floats, Ints

EVENT_LEEWAY = 2  # steps by which a declared time may miss its jump
OUTSTANDING = 5.0  # times a typical surprise
SPELL = 3  # readings; outstanding changes no further apart belong to one visit


@dataclass(frozen=True)
class Place:
    ends: tuple[int, int]  # the rows of the sound readings on each side
    row: int  # the first at the new level
    doubt: float = 0.0  # a change nearby that may be the offset instead, or a part of it
    timed: bool = True  # otherwise it may lie anywhere between the readings


def places_of(readings: SoundReadings, event: Ruling) -> list[Place]:
    """Every plain jump within the event's leeway, or else its one likeliest place.

    There is none if the channel was read on only one side of the event.
    """
    rows = _around(readings, event.start, event.stop)
    before, after = rows[:-1], rows[1:]
    near = (after >= event.start - EVENT_LEEWAY) & (before < event.stop + EVENT_LEEWAY - 1)
    inside = (after >= event.start) & (before < event.stop - (event.stop == event.start + 1))
    if not near.any():
        return []
    surprise, doubt = _surprises(readings, rows, 7), 0.0
    if not len(chosen := np.flatnonzero(near)[readings.jumps(after[near])]):
        per_step = np.abs(surprise) / (after - before)
        best = int(np.where(near, per_step, -1).argmax())
        usual = max(typical(per_step), readings.resolution)
        rival = np.delete(per_step * near, best).max(initial=0)
        if per_step[best] <= max(OUTSTANDING * usual, CLEAR / 2 * rival):
            if not inside.any():
                return []
            toward = surprise * np.sign(event.offset) if event.offset else np.abs(surprise)
            best = int(np.where(inside, toward, -np.inf).argmax())
            doubt = float(np.ptp(np.append(surprise[inside], 0))) * (inside.sum() > 1)
        chosen = np.array([best])
    places = []
    for first, last, beside in _spells(readings, rows, chosen):
        ends = int(before[first]), int(after[last])
        row = _first_new_row(readings, ends, event)
        places.append(Place(ends, row, doubt * (first == last) + beside))
    return places


def _spells(readings: SoundReadings, rows: Ints, chosen: Ints) -> Iterator[tuple[int, int, float]]:
    """The first and last change of each offset, and its doubt.

    A gauge that is being handled goes to and fro, and the offset is taken across all of that.
    Outstanding changes that all go one way may be real movement, so they only add doubt.
    """
    surprise = _surprises(readings, rows, 2 * BLOCK)
    per_step = np.abs(surprise) / np.diff(rows)
    usual = max(typical(per_step), readings.resolution)
    outstanding = np.union1d(np.flatnonzero(per_step > OUTSTANDING * usual), chosen)
    for spell in np.split(outstanding, np.flatnonzero(np.diff(outstanding) > SPELL) + 1):
        own, others = np.intersect1d(spell, chosen).tolist(), np.setdiff1d(spell, chosen)
        turns = np.count_nonzero(np.diff(np.sign(surprise[spell])))
        if own and turns > 1 and spell[-1] - spell[0] < BLOCK // 2:
            yield int(spell[0]), int(spell[-1]), 0.0
        else:
            yield from ((k, k, abs(float(surprise[others].sum())) * (k == own[0])) for k in own)


def handover_place(old: SoundReadings, new: SoundReadings, event: Ruling) -> Place | None:
    first, stop = old.limits(event.start)
    after = new.rows_from(event.start, stop, 1)
    row = int(min([event.stop - 1, *after]))
    before = old.rows_from(row - 1, first - 1, 1)
    return Place((int(before[0]), int(after[0])), row) if len(before) and len(after) else None


def resets_of(readings: SoundReadings) -> list[Place]:
    """Where a total that has grown away from zero plainly starts again from near it."""
    found, least = [], np.inf  # the nearest that it has been to zero
    for start in range(0, readings.steps, BLOCK_ROWS):
        rows = np.arange(start, min(start + BLOCK_ROWS, readings.steps))
        rows = np.append(readings.rows_from(start - 1, -1, 1), rows[~np.isnan(readings.at(rows))])
        if len(values := readings.at(rows)) < 2:
            continue
        sizes, back = np.abs(values), -np.sign(values[:-1]) * np.diff(values)
        nearest = np.minimum.accumulate(np.minimum(sizes, least))
        falls, least = sizes[1:] < sizes[:-1] / 2, nearest[-1]
        finest = readings.resolution * (readings.channel.kind != "rain")  # a gauge never flickers
        noise = max(np.quantile(np.append(back[~falls], 0), 0.95), finest)
        plain = falls & (back > SHARPNESS * noise) & (sizes > nearest)[:-1]
        for before, after in zip(rows[:-1][plain].tolist(), rows[1:][plain].tolist(), strict=True):
            if readings.limits(before) == readings.limits(after):
                found.append(Place((before, after), after, timed=False))
    return found


def _around(readings: SoundReadings, start: int, stop: int) -> Ints:
    """The rows of the sound readings from `start` to `stop`, and of a few on each side."""
    first, last = readings.limits(start)
    inside = np.arange(start, stop := min(stop, last))
    earlier = readings.rows_from(start - 1, first - 1, BLOCK)[::-1]
    inside = inside[~np.isnan(readings.at(inside))]
    return np.concatenate([earlier, inside, readings.rows_from(stop, last, BLOCK)])


def _surprises(readings: SoundReadings, rows: Ints, width: int) -> Floats:
    """Each change, less what the rate of the `width` around it would have brought."""
    changes, steps = shortest(readings.channel, np.diff(readings.at(rows))), np.diff(rows)
    rate = pd.Series(changes / steps).rolling(width, min_periods=1, center=True).median()
    return np.asarray(changes - rate.to_numpy() * steps)


def _first_new_row(readings: SoundReadings, ends: tuple[int, int], event: Ruling) -> int:
    """The declared row, as far as the readings allow. Suspect ones keep to the nearer level."""
    row = int(np.clip((event.start + event.stop - 1) // 2, ends[0] + 1, ends[1]))
    rows = np.arange(max(row - BLOCK, ends[0] + 1), min(row + BLOCK, ends[1]))
    suspects = readings.source().values[rows, readings.column]
    old, new = np.abs(suspects - readings.at(np.array(ends))[:, None])
    earliest = rows[CLEAR * old < new].max(initial=ends[0]) + 1
    return int(min(max(row, earliest), rows[CLEAR * new < old].min(initial=ends[1])))
