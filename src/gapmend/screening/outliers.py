"""Find the readings that should not be believed: spikes, wild bursts, error codes, stuck values.

A fault leaves the channel's course abruptly and comes back abruptly. An earthquake, a flood or a
failing slope builds up or dies away, so the readings beside it are not calm.
"""

import numpy as np
from numpy.typing import NDArray

from gapmend.record.codes import Reason
from gapmend.record.gaps import LONGEST_SHORT_GAP, runs_in
from gapmend.screening.changes import (
    BLOCK,
    CALM,
    CLEAR,
    HEALTHY,
    JUMP,
    PLENTY,
    TAIL,
    TYPICAL,
    beside,
    blocks_of,
    jumps_and_thresholds,
    middle_of_three,
    typical,
)
from gapmend.screening.flatlines import stuck
from gapmend.support.arrays import Bools, Floats, Ints

FEWEST_READINGS = 8
GROSS = 10.0  # times the spread of the channel's middle 80%
FASTEST_ONSET = 1000.0  # times the rate before it
CLOUDBURST = 300.0  # times a heavy shower


def _is_abrupt(rows: Ints, readings: Floats, off: Ints, before: Ints, after: Ints) -> bool:
    """Whether the readings `off` leave and rejoin the healthy ones as no real event would."""
    sides = [(side, edge) for side, edge in ((before[::-1], off[0]), (after, off[-1])) if len(side)]
    if not sides:
        return False
    leap = min(abs(readings[edge] - readings[side[0]]) for side, edge in sides)
    for side, edge in sides:
        # A gap may hide a real event's flank, so then more of the surroundings must be calm.
        hidden = abs(rows[edge] - rows[side[0]]) > LONGEST_SHORT_GAP + 1
        if np.ptp(readings[side if hidden else side[:CALM]]) > leap / CLEAR:
            return False
        changes = np.abs(np.diff(readings[side]))
        if len(changes) > CALM and changes[0] > max(leap / GROSS, GROSS * typical(changes)):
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
    if len(rows) < 4 or rows[-1] - rows[0] >= len(rows) or size.min() > TYPICAL * size.max():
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
    if len(off) > 1 and np.mean(np.diff(course[off]) > 0) > TYPICAL:
        return True
    rate = (course[before[-1]] - course[before[0]]) / max(rows[before[-1]] - rows[before[0]], 1)
    steady = course[before[-1]] - course[before[0]] > 0.5 * np.abs(np.diff(course[before])).sum()
    leap = (course[off[0]] - course[before[-1]]) / (rows[off[0]] - rows[before[-1]])
    return bool(steady and leap < FASTEST_ONSET * rate)


def _remoteness(readings: Floats, finest: float) -> Floats:
    """How far each reading is from the median, in spreads of the middle 80%."""
    usual = readings
    for extreme in (readings.min(), readings.max()):
        # An error code can fill much of a record, and must not pass for its range.
        if TAIL / 2 < np.count_nonzero(usual == extreme) / len(usual) < 1 - 2 * TAIL:
            usual = usual[usual != extreme]
    low, middle, high = np.sort(usual)[
        np.rint(np.multiply([TAIL, 0.5, 1 - TAIL], len(usual) - 1)).astype(int)
    ]
    return np.asarray(np.abs(readings - middle) / max(high - low, finest))


def _wild(rows: Ints, readings: Floats, gross: Bools) -> Bools:
    """Stretches that lie far outside everything else, and do not behave like the channel."""
    wild = np.zeros_like(gross)
    if not gross.any():
        return wild
    healthy, far = np.flatnonzero(~gross), np.flatnonzero(gross)
    for off in np.split(far, np.flatnonzero(np.diff(far) > CALM) + 1):
        before, after = beside(healthy, off[0], off[-1] + 1)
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
    jumps, thresholds = jumps_and_thresholds(rows, readings, finest)
    sizes = np.diff(np.flatnonzero(jumps), prepend=-1, append=len(jumps))
    troubled = np.repeat(sizes < min(HEALTHY, max(sizes.max(), 3)), sizes)
    spikes = np.zeros_like(troubled)
    healthy = np.flatnonzero(~troubled if troubled.any() else ())
    for start, stop in runs_in(troubled) if len(healthy) else ():
        before, after = beside(healthy, start, stop)
        anchors = np.concatenate([before[-1:], after[:1]])
        away = np.abs(rows[start:stop, None] - rows[anchors]).min(axis=1)
        margin = thresholds[min(start, len(jumps) - 1) // BLOCK] * np.sqrt(away)
        low, high = readings[anchors].min() - margin, readings[anchors].max() + margin
        off = start + np.flatnonzero((readings[start:stop] < low) | (readings[start:stop] > high))
        if len(off):
            before = np.arange(max(off[0] - BLOCK, 0), off[0])
            after = np.arange(off[-1] + 1, min(off[-1] + 1 + BLOCK, len(readings)))
            spikes[off] = _is_abrupt(rows, readings, off, before[~spikes[before]], after)
    kept = _without(spikes)
    spikes[kept] = _off_course(rows[kept], readings[kept], finest)
    return _beyond_habit(readings, spikes)


def _off_course(rows: Ints, readings: Floats, finest: float) -> Bools:
    """Brief departures from a smooth course, such as a daily swing, whose changes hide them."""
    off = np.zeros(len(readings), dtype=bool)
    if len(readings) <= BLOCK:
        return off
    apart = np.diff(rows)
    rates = np.diff(readings) / apart
    bends = np.append(0.0, np.abs(np.diff(rates)))
    usual = max(typical(bends[:: len(bends) // PLENTY + 1]), finest)
    if bends.max() <= JUMP * usual:
        return off
    leaps = (rates - middle_of_three(np.pad(rates, 1, mode="edge"))) * apart
    at = np.flatnonzero(np.abs(leaps) > CLEAR * usual)
    out, back = at[:-1], at[1:]
    sizes = np.minimum(np.abs(leaps[out]), np.abs(leaps[back]))
    undone = np.abs(leaps[out] + leaps[back]) < sizes / CLEAR
    brief = (rows[back + 1] - rows[out] <= CLEAR) & (out > 1) & (back < len(rates) - 2)
    chosen = undone & brief & (sizes > JUMP * usual)
    for first, last, size in zip(out[chosen], back[chosen], sizes[chosen], strict=True):
        before = bends[max(first - HEALTHY, 0) : first]
        after = bends[last + 2 : last + 2 + HEALTHY]
        sides = np.concatenate([before, after])
        near = max(typical(sides), usual)
        # A real event builds up or dies away, and so bends the course next to it.
        is_clean = max(before[-1], after[0]) < CLEAR * near and CLEAR * sides.max() < size
        off[first + 1 : last + 1] = is_clean and size > JUMP * near
    return off


def _beyond_habit(readings: Floats, spikes: Bools) -> Bools:
    """The spikes that are sharper than the channel's real events.

    Those are either common, or abrupt in one direction only, as floods are. A few other faults
    are neither, so they excuse nothing.
    """
    if not spikes.any():
        return spikes
    kept, found = np.flatnonzero(~spikes), np.flatnonzero(spikes)
    excursions = readings[found] - np.interp(found, kept, readings[kept])
    halves, changes = np.abs(excursions) / 2, np.diff(readings[kept])
    kinks = blocks_of(np.abs(np.diff(changes)), HEALTHY).max(axis=1)
    common = np.quantile(kinks, 1 - TAIL) if len(kinks) else 0.0
    leaps = changes[1:-1] - middle_of_three(changes)
    large = np.sort(leaps[np.abs(leaps) >= halves.min()])
    rises, falls = len(large) - large.searchsorted(halves), large.searchsorted(-halves, "right")
    out, back = np.where(excursions > 0, (rises, falls), (falls, rises))
    one_way = out > np.maximum(CLEAR * np.maximum(back, 1), len(kept) / PLENTY)
    sharper = spikes.copy()
    sharper[found] = (halves > common) & ~one_way
    return sharper


def wild_rain(readings: Floats) -> Bools:
    """Error codes among showers, which no test for spikes could tell apart."""
    amounts = np.unique(readings[readings > 0])
    heavy = np.quantile(amounts, TYPICAL, method="lower") if len(amounts) else np.inf
    return np.asarray((readings > CLOUDBURST * heavy) | (readings < -GROSS * heavy))


def screen(rows: Ints, readings: Floats, finest: float) -> NDArray[np.int8]:
    """A `Reason` for each of one channel's readings, taken at `rows` of one segment."""
    verdicts = np.zeros(len(readings), dtype=np.int8)
    if len(readings) < FEWEST_READINGS or np.ptp(readings) == 0:
        return verdicts
    remoteness = _remoteness(readings, finest)
    wild = _wild(rows, readings, remoteness > GROSS)
    left = _without(wild)
    faulty = wild.copy()
    if len(readings) - np.count_nonzero(wild) >= FEWEST_READINGS:
        faulty[left] = _spikes(rows[left], readings[left], finest)
        left = _without(faulty)
        verdicts[left] = stuck(readings[left], finest) * np.int8(Reason.STUCK)
    if faulty.any():
        repeated = np.append(np.diff(readings) == 0, False)
        repeated |= np.roll(repeated, 1)
        certain = (remoteness > CLEAR * GROSS) | ((remoteness > GROSS) & repeated)
        verdicts[faulty] = np.where(certain[faulty], Reason.WILD, Reason.SPIKE)
    return verdicts


def _without(marked: Bools) -> Bools | slice:
    """An index for the other readings. Most channels have none marked, and need no copy."""
    return ~marked if marked.any() else slice(None)
