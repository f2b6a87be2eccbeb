"""Find where a sensor stops measuring: it logs zeros, repeats a value, or shows only its noise.

Each is told from true rest by the readings around it, which never rest.
"""

import numpy as np

from gapmend.record.channel import Channel
from gapmend.record.gaps import Gaps, runs_in
from gapmend.screening.changes import (
    BLOCK,
    CALM,
    CLEAR,
    HEALTHY,
    JUMP,
    PLENTY,
    TAIL,
    beside,
    blocks_of,
    typical,
)
from gapmend.support.arrays import Bools, Floats, Ints

RESTLESS = 0.6  # the share of readings that move


def _is_restless(side: Floats, finest: float, share: float = RESTLESS) -> bool:
    """Whether this share of the readings differ from the last by more than a flicker."""
    moves = np.rint(np.abs(np.diff(side)) / finest) > 1
    return bool(len(side) > CALM and np.count_nonzero(moves) >= share * len(moves))


def _lies_low(level: float, readings: Floats) -> bool:
    """A dry well or a still river rests near its lowest level, and that is a reading."""
    return bool(level <= readings.min() + TAIL * np.ptp(readings))


def dropouts(readings: Floats, finest: float, channel: Channel) -> Bools:
    """Runs of exact zeros that the channel did not reach by its own movement."""
    zero = readings == 0
    found = np.zeros(len(zero), dtype=bool)
    if channel.floor == 0 or zero.all() or not zero.any():
        return found
    runs, live = runs_in(zero), np.flatnonzero(~zero)
    if len(runs) > CALM and zero.mean() > 1 / CLEAR:
        return found  # switched on and off, as a pump is
    low, high = np.quantile(readings[live[:: len(live) // PLENTY + 1]], [TAIL, 1 - TAIL])
    is_remote = np.abs(readings[live]).min() > high - low
    for start, stop in runs:
        before, after = beside(live, start, stop)
        sides = [readings[side] for side in (before[::-1], after) if len(side)]
        edges = np.array([side[0] for side in sides])
        if np.rint(np.abs(edges).min() / finest) <= JUMP:
            continue
        lasts = stop - start >= CALM and all(_is_restless(side, finest) for side in sides)
        leaps = [is_remote or _leaps_to_zero(side, finest, lasts) for side in sides]
        # A gauge that is zeroed, or a total that starts again, does not come back to its level.
        returns = len(sides) == 2 and np.ptp(edges) < np.abs(edges).min()
        ends = not len(after) and stop - start > 1 and channel.kind != "cumulative"
        found[start:stop] = (all(leaps) and (returns or ends or lasts)) or (
            any(leaps) and returns and lasts
        )
    return found


def _leaps_to_zero(side: Floats, finest: float, lasts: bool) -> bool:
    """Whether zero is out of reach of these readings, of which the first is next to it.

    Zeros that last, in a restless channel, are unlikely in themselves, so less will do.
    """
    changes = np.abs(np.diff(side))
    pace = typical(changes[changes > 0]) if changes.any() else finest
    return bool(abs(side[0]) > (CLEAR if lasts else JUMP) * pace and np.abs(side).min() > pace)


def _repeats(readings: Floats) -> Gaps:
    """The runs of readings that equal the one before."""
    same = np.append(False, readings[1:] == readings[:-1])
    return Gaps.of(same[:, None], np.array([0, len(same)]))


def _sides(readings: Floats, start: int, stop: int) -> list[Floats]:
    sides = readings[max(start - 1 - HEALTHY, 0) : start], readings[stop - 1 : stop + HEALTHY]
    return [side for side in sides if len(side) > CALM]


def stuck(readings: Floats, finest: float) -> Bools:
    """Repeats of one value in a channel that is restless just before and just after."""
    found, repeats = np.zeros(len(readings), dtype=bool), _repeats(readings)
    repeats = repeats[repeats.length + 1 >= 2 * CALM]
    for start, stop in zip(repeats.start, repeats.stop, strict=True):
        sides, level = _sides(readings, start, stop), readings[start]
        if sides and all(
            _is_restless(side, finest) and np.diff(side).min() < 0 < np.diff(side).max()
            for side in sides
        ):
            sinks = any(side.min() < level and _is_restless(side, finest, 1) for side in sides)
            found[start:stop] = sinks or not _lies_low(level, readings)
    return found


def held(rows: Ints, readings: Floats, finest: float, outages: Gaps) -> Bools:
    """Repeats that last exactly as long as another channel's gap: a copy keeps its last value."""
    found, repeats = np.zeros(len(readings), dtype=bool), _repeats(readings)
    repeats = repeats[repeats.length > 1]
    spans = rows[repeats.start] + 1j * (rows[repeats.stop - 1] + 1)
    repeats = repeats[np.isin(spans, outages.start + 1j * outages.stop)] if len(spans) else repeats
    for start, stop in zip(repeats.start, repeats.stop, strict=True):
        sides = _sides(readings, start, stop)
        found[start:stop] = bool(sides) and all(_is_restless(side, finest, 1) for side in sides)
    return found


def seized(rows: Ints, readings: Floats, others: Floats) -> Bools:
    """Stretches of mere noise, in a channel that always swings or whose companion moves on.

    `others` holds all the channels' trusted readings, of which this one's are at `rows`.
    """
    still = _stills(readings)
    found, runs = np.zeros_like(still), runs_in(still) if still.any() else []
    for start, stop in runs if len(runs) <= CALM else ():  # more are a habit
        level, noise = readings[start:stop].mean(), np.ptp(readings[start:stop])
        span = max(min(stop - start, (~still).sum() // HEALTHY), HEALTHY)
        if start < span or _lies_low(level, readings) or _lies_low(-level, -readings):
            continue
        past = np.flatnonzero(~still[:start])[-PLENTY:]
        if len(past) < BLOCK or _is_noise(readings[past]) or np.ptp(readings[past]) < JUMP * noise:
            continue  # it was no different before, or it is a vibration that has died down
        lately = _swings(readings[start - span : start], span)[0]
        swings = _swings(readings[~still], span)
        always = (
            len(swings) > CALM
            and np.quantile(swings, TAIL) > JUMP * noise
            and lately > np.median(swings) / CLEAR
        )
        found[start:stop] = always or _is_left_behind(
            readings[past], others[rows[past]], others[rows[start:stop]], noise
        )
    return found


def _is_noise(readings: Floats) -> bool:
    """Whether the mean foretells a reading better than the last one does."""
    return bool(readings.var() < np.diff(readings).var())


def _swings(readings: Floats, span: int) -> Floats:
    """How far each `span` readings move both up and down. Creep alone is no swing."""
    blocks = blocks_of(readings, span)
    falls = (np.maximum.accumulate(blocks, axis=1) - blocks).max(axis=1)
    rises = (blocks - np.minimum.accumulate(blocks, axis=1)).max(axis=1)
    return np.asarray(np.minimum(falls, rises))


def _stills(readings: Floats) -> Bools:
    """Stretches of uncorrelated noise, far narrower than the channel's usual range in that time."""
    still, seen = np.zeros(len(readings), dtype=bool), np.zeros(len(readings), dtype=bool)
    blocks = np.ascontiguousarray(blocks_of(readings, BLOCK).T)
    lows, highs, span = blocks.min(axis=0), blocks.max(axis=0), BLOCK
    while len(lows) >= CALM:
        ranges = highs - lows
        narrow = np.flatnonzero((ranges > 0) & (ranges < np.sort(ranges)[len(ranges) // 2] / JUMP))
        for first in narrow[np.argsort(ranges[narrow], kind="stable")[:CALM]] * span:
            if not seen[first : first + span].all():
                stretch = _level_stretch(readings, first, first + span)
                seen[stretch], own = True, readings[stretch]
                flickers = len(np.unique(own)) <= CLEAR  # a coarse gauge may hide any movement
                still[stretch] |= len(own) >= BLOCK + HEALTHY and _is_noise(own) and not flickers
        lows, highs = np.minimum(*blocks_of(lows, 2).T), np.maximum(*blocks_of(highs, 2).T)
        span *= 2
    return np.asarray(still)


def _level_stretch(readings: Floats, start: int, stop: int) -> slice:
    """The readings from `start` to `stop`, and those on each side that keep to their level."""
    own, reach = readings[start:stop], BLOCK * (stop - start)
    level, scatter = own.mean(), JUMP * own.std()
    earlier, later = (
        np.append(np.abs(side[:reach] - level) > scatter, True).argmax()
        for side in (readings[:start][::-1], readings[stop:])
    )
    return slice(start - earlier, stop + later)


def _is_left_behind(past: Floats, others_past: Floats, others: Floats, noise: float) -> bool:
    """Whether a channel that this one has followed closely moves on while this one is still."""
    # Changes, because any two creeping channels are alike in level.
    own, theirs = (each[CALM:] - each[:-CALM] for each in (past, others_past))
    own = own - own.mean()
    both = ~np.isnan(theirs)
    theirs = np.nan_to_num(theirs - np.nansum(theirs, axis=0) / np.maximum(both.sum(axis=0), 1))
    shared, powers = own @ theirs, np.einsum("ij,ij->j", theirs, theirs)
    follows = shared**2 > (1 - TAIL) * powers * (own**2 @ both)
    for column in np.flatnonzero(follows & (both.sum(axis=0) >= BLOCK)):
        now = others[~np.isnan(others[:, column]), column]
        moved = np.ptp(np.quantile(now, [TAIL, 1 - TAIL])) if len(now) >= BLOCK else 0.0
        if abs(shared[column] / powers[column]) * moved > JUMP * noise:
            return True
    return False
