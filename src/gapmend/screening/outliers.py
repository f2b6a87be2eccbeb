"""Find the readings that should not be believed: spikes, wild bursts, error codes, stuck values.

A fault leaves the channel's course abruptly and comes back abruptly. An earthquake, a flood or a
failing slope builds up or dies away, so the readings beside it are not calm.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gapmend.record.codes import Reason
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps, runs_in
from gapmend.record.record import LARGEST_READING
from gapmend.support.arrays import Bools, Floats, Ints

FEWEST_READINGS = 8
BLOCK = 24  # readings over which a typical change is taken
JUMP = 6.0  # times the upper quartile of changes: about ten standard deviations of white noise
GROSS = 10.0  # times the spread of the channel's middle 80%
HEALTHY = 12  # readings in a row without a jump
CALM = 5  # readings on each side that must stay within a third of the excursion
FASTEST_ONSET = 1000.0  # times the rate before it
STUCK = 10  # identical readings in a row
CLOUDBURST = 300.0  # times a heavy shower


def resolution(readings: Floats) -> float:
    """The smallest difference between readings; 0 if there are too few levels to tell."""
    levels = np.unique(readings[np.abs(readings) < LARGEST_READING])
    if len(levels) < 2:
        return 0.0
    # Rounding noise is judged without the outer levels: an overload code may be 9.9e37.
    outer = -(-len(levels) // 10) if len(levels) > 3 else 0
    differences = np.diff(levels)
    return float(differences[differences > 1e-12 * (levels[-1 - outer] - levels[outer])].min())


def jump_thresholds(rows: Ints, readings: Floats, finest: float) -> Floats:
    """The largest believable change over one step, after each reading but the last."""
    changes = np.abs(np.diff(readings)) / np.sqrt(np.diff(rows))
    blocks = np.pad(changes, (0, -len(changes) % BLOCK), mode="symmetric").reshape(-1, BLOCK)
    typical = np.sort(blocks, axis=1)[:, 3 * BLOCK // 4 - 1]
    around = np.sort(sliding_window_view(np.pad(typical, 2, mode="reflect"), 3), axis=1)[:, 1]
    local = np.maximum(around[:-2], around[2:])  # the more volatile side judges an onset
    moved = changes[changes > 0]
    usual = np.quantile(moved, 0.75) if len(moved) > len(changes) / 5 else finest
    return np.asarray(
        JUMP * np.maximum(np.repeat(local, BLOCK)[: len(changes)], max(usual, finest))
    )


def jumps_after(rows: Ints, readings: Floats, finest: float) -> Bools:
    """Whether the change after each reading but the last is beyond belief."""
    limits = jump_thresholds(rows, readings, finest) * np.sqrt(np.diff(rows))
    return np.asarray(np.abs(np.diff(readings)) > limits)


def _is_abrupt(rows: Ints, readings: Floats, off: Ints, before: Ints, after: Ints) -> bool:
    """Whether the readings `off` leave and rejoin the healthy ones as no real event would."""
    sides = [(side, edge) for side, edge in ((before[::-1], off[0]), (after, off[-1])) if len(side)]
    if not sides:
        return False
    leap = min(abs(readings[edge] - readings[side[0]]) for side, edge in sides)
    for side, edge in sides:
        # A gap may hide a real event's flank, so then more of the surroundings must be calm.
        hidden = abs(rows[edge] - rows[side[0]]) > LONGEST_SHORT_GAP + 1
        if np.ptp(readings[side if hidden else side[:CALM]]) > leap / 3:
            return False
        changes = np.abs(np.diff(readings[side]))
        if len(changes) > CALM and changes[0] > max(leap / 10, GROSS * np.quantile(changes, 0.75)):
            return False  # it was already building up, or still dying away
    cut_off = any(abs(rows[edge] - rows[side[0]]) > 1 for side, edge in sides)
    whole = slice(off[0], off[-1] + 1)
    if cut_off and _has_shape(rows[whole], readings[whole] - readings[sides[0][0][0]]):
        return False
    if len(sides) == 2:
        return bool(abs(readings[before[-1]] - readings[after[0]]) < leap / 2)
    return len(after) > 0 or not _may_be_failing(rows, readings, off, before)


def _has_shape(rows: Ints, excursion: Floats) -> bool:
    """Whether unbroken readings rise and fall, or ring, as a fault's do not."""
    size = np.abs(excursion)
    if len(rows) < 4 or rows[-1] - rows[0] >= len(rows) or size.min() > 0.7 * size.max():
        return False
    peak, growth = size.argmax(), np.diff(size)
    if (growth[:peak] > 0).all() and (growth[peak:] < 0).all():
        return True
    past = np.column_stack([excursion[1:-1], excursion[:-2]])
    unexplained = excursion[2:] - past @ np.linalg.lstsq(past, excursion[2:])[0]
    return bool(len(rows) >= 6 and unexplained.std() < 0.2 * excursion.std())


def _may_be_failing(rows: Ints, readings: Floats, off: Ints, before: Ints) -> bool:
    """Whether a channel's last readings carry on a movement, or start one."""
    course = readings * np.sign(readings[off[0]] - readings[before[-1]])
    if len(off) > 1 and np.mean(np.diff(course[off]) > 0) > 0.75:
        return True
    rate = (course[before[-1]] - course[before[0]]) / max(rows[before[-1]] - rows[before[0]], 1)
    steady = course[before[-1]] - course[before[0]] > 0.5 * np.abs(np.diff(course[before])).sum()
    leap = (course[off[0]] - course[before[-1]]) / (rows[off[0]] - rows[before[-1]])
    return bool(steady and leap < FASTEST_ONSET * rate)


def _beside(healthy: Ints, start: int, stop: int) -> tuple[Ints, Ints]:
    first, last = np.searchsorted(healthy, [start, stop])
    return healthy[max(first - BLOCK, 0) : first], healthy[last : last + BLOCK]


def _remoteness(readings: Floats, finest: float) -> Floats:
    """How far each reading is from the median, in spreads of the middle 80%."""
    usual = readings
    for extreme in (readings.min(), readings.max()):
        # An error code can fill much of a record, and must not pass for its range.
        if 0.05 < np.mean(usual == extreme) < 0.8:
            usual = usual[usual != extreme]
    low, middle, high = np.quantile(usual, [0.1, 0.5, 0.9])
    return np.asarray(np.abs(readings - middle) / max(high - low, finest))


def _wild(rows: Ints, readings: Floats, gross: Bools) -> Bools:
    """Stretches that lie far outside everything else, and do not behave like the channel."""
    wild = np.zeros_like(gross)
    healthy, far = np.flatnonzero(~gross), np.flatnonzero(gross)
    for off in np.split(far, np.flatnonzero(np.diff(far) > CALM) + 1) if len(far) else ():
        before, after = _beside(healthy, off[0], off[-1] + 1)
        frozen = len(off) > 1 and np.ptp(readings[off]) == 0
        # A long stretch that moves smoothly, or one that ends the record, is a new level.
        if frozen or not (len(before) and len(after)):
            faulty = frozen
        else:
            sound = np.ptp(readings[np.concatenate([before, after])])
            faulty = (
                len(off) <= 2 * BLOCK
                or np.median(np.abs(np.diff(readings[off], 2))) > GROSS * sound
            )
        wild[off] = faulty and _is_abrupt(rows, readings, off, before, after)
    return wild


def _spikes(rows: Ints, readings: Floats, finest: float) -> Bools:
    """Readings between jumps, judged against the nearest healthy stretch on each side."""
    thresholds = jump_thresholds(rows, readings, finest)
    stretch = np.concatenate([[0], np.cumsum(jumps_after(rows, readings, finest))])
    sizes = np.bincount(stretch)
    troubled = sizes[stretch] < min(HEALTHY, max(sizes.max(), 3))
    spikes = np.zeros_like(troubled)
    healthy = np.flatnonzero(~troubled)
    for start, stop in runs_in(troubled) if len(healthy) else ():
        before, after = _beside(healthy, start, stop)
        anchors = np.concatenate([before[-1:], after[:1]])
        away = np.abs(rows[start:stop, None] - rows[anchors]).min(axis=1)
        margin = thresholds[min(start, len(thresholds) - 1)] * np.sqrt(away)
        low, high = readings[anchors].min() - margin, readings[anchors].max() + margin
        off = start + np.flatnonzero((readings[start:stop] < low) | (readings[start:stop] > high))
        if len(off):
            before = np.arange(max(off[0] - BLOCK, 0), off[0])
            after = np.arange(off[-1] + 1, min(off[-1] + 1 + BLOCK, len(readings)))
            spikes[off] = _is_abrupt(rows, readings, off, before[~spikes[before]], after)
    return _beyond_habit(readings, spikes) if spikes.any() else spikes


def _beyond_habit(readings: Floats, spikes: Bools) -> Bools:
    """The spikes that are sharper than the channel's real events, such as its floods."""
    kept, found = np.flatnonzero(~spikes), np.flatnonzero(spikes)
    kinks = np.sort(np.abs(np.diff(readings[kept], 2)))
    habit = kinks[-max(len(kinks) // 200, 8) :][0] if len(kinks) else 0.0
    sharper = spikes.copy()
    sharper[found] = np.abs(readings[found] - np.interp(found, kept, readings[kept])) > 2 * habit
    return sharper


def _stuck(readings: Floats, finest: float) -> Bools:
    """Repeats of one value in a channel that is restless just before and just after."""
    changes = np.diff(readings)
    stuck = np.zeros(len(readings), dtype=bool)
    repeats = Gaps.of(changes[:, None] == 0, np.array([0, len(changes)]))
    repeats = repeats[repeats.length >= STUCK - 1]
    # A dry well or a still river rests near its lowest level, and that is a reading.
    resting = readings.min() + 0.1 * np.ptp(readings)
    for start, stop in zip(repeats.start, repeats.stop, strict=True):
        sides = [changes[max(start - HEALTHY, 0) : start], changes[stop : stop + HEALTHY]]
        restless = [
            np.mean(np.abs(side) > 1.5 * finest) > 0.6 and side.min() < 0 < side.max()
            for side in sides
            if len(side) >= CALM
        ]
        if restless and all(restless) and readings[start] > resting:
            stuck[start + 1 : stop + 1] = True
    return stuck


def wild_rain(readings: Floats) -> Bools:
    """Error codes among showers, which no test for spikes could tell apart."""
    amounts = np.unique(readings[readings > 0])
    heavy = np.quantile(amounts, 0.75, method="lower") if len(amounts) else np.inf
    return np.asarray((readings > CLOUDBURST * heavy) | (readings < -GROSS * heavy))


def screen(rows: Ints, readings: Floats) -> NDArray[np.int8]:
    """A `Reason` for each of one channel's readings, taken at `rows` of one segment."""
    verdicts = np.zeros(len(readings), dtype=np.int8)
    if len(readings) < FEWEST_READINGS or np.ptp(readings) == 0:
        return verdicts
    finest = resolution(readings)
    remoteness = _remoteness(readings, finest)
    repeated = np.append(np.diff(readings) == 0, False)
    certain = (remoteness > 3 * GROSS) | ((remoteness > GROSS) & (repeated | np.roll(repeated, 1)))
    kinds = np.where(certain, Reason.WILD, Reason.SPIKE)
    wild = _wild(rows, readings, remoteness > GROSS)
    verdicts[wild] = kinds[wild]
    left = np.flatnonzero(verdicts == Reason.NONE)
    if len(left) >= FEWEST_READINGS:
        spikes = left[_spikes(rows[left], readings[left], finest)]
        verdicts[spikes] = kinds[spikes]
        left = np.flatnonzero(verdicts == Reason.NONE)
        verdicts[left[_stuck(readings[left], finest)]] = Reason.STUCK
    return verdicts
