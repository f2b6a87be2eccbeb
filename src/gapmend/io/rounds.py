"""Which round each row of a long table belongs to, where its sensors are read in turn.

Rows come sorted by sensor and then by time. A round's time is that of its first sensor's turn.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapmend.record.clock import DAY, MINUTE, SECOND, Clock
from gapmend.support.arrays import Bools, Ints

PAUSE = 0.25  # of the interval: a longer silence ends a round
LONGEST_ROUND = 0.75  # of the interval, once each sensor's usual lag is taken off
MOST_SHOTS = 8  # of one sensor in a usual round
# What people set a schedule to: seconds that divide a minute, and minutes that divide a day.
USUAL_STEPS = np.array(
    [n * SECOND for n in range(1, 60) if 60 % n == 0]
    + [n * MINUTE for n in range(1, 1440) if 1440 % n == 0]
    + [n * DAY for n in range(1, 8)]
)


def round_ticks(ticks: Ints, sensor: Ints, is_survey: bool) -> Ints:
    """The time of each row's round. Where there are no rounds, that is the row's own time."""
    if not len(intervals := _intervals(ticks, sensor)):
        return ticks
    step = _middle(intervals)
    if not (is_survey or read_in_turn(ticks, sensor)):
        rounds = _first_of(ticks, _clusters(ticks, PAUSE * step))
        are_rounds = (ticks - rounds).max() < step and not _again(rounds, sensor).any()
        return rounds if are_rounds else ticks
    if (scheduled := _on_schedule(ticks, sensor)) is not None:
        return scheduled
    sets_step = _step_between_sets(ticks, sensor, intervals)
    step = sets_step or _quickest_step(ticks, sensor, step)
    lags, drifts = _lags(ticks, sensor, step)
    if drifts and (counted := _counted(ticks, sensor, step, lags)) is not None:
        return counted
    return _rounds(ticks, sensor, step, lags, in_sets=bool(sets_step))


def read_in_turn(ticks: Ints, sensor: Ints) -> bool:
    """Whether the sensors have stamps of their own, and not one for all."""
    return bool(len(pd.unique(ticks)) > 1.25 * np.bincount(sensor).max())


def _middle(amounts: Ints) -> int:
    """The median, but always one of the amounts."""
    return int(np.partition(amounts, half := (len(amounts) - 1) // 2)[half])


def _intervals(ticks: Ints, sensor: Ints) -> Ints:
    steps = np.diff(ticks)
    return np.asarray(steps[(np.diff(sensor) == 0) & (steps > 0)])


def _again(rounds: Ints, sensor: Ints) -> Bools:
    """The rows whose sensor was already read in their round."""
    return np.append(False, (np.diff(rounds) == 0) & (np.diff(sensor) == 0))


def _by_sensor(amounts: Ints, sensor: Ints) -> list[Ints]:
    return np.split(amounts, np.flatnonzero(np.diff(sensor)) + 1)


def _clusters(ticks: Ints, pause: float) -> Ints:
    moments, which = np.unique(ticks, return_inverse=True)
    return np.cumsum(np.append(False, np.diff(moments) > pause))[which]


def _first_of(ticks: Ints, cluster: Ints) -> Ints:
    return np.asarray(pd.Series(ticks).groupby(cluster).transform("min"), dtype=np.int64)


def _on_schedule(ticks: Ints, sensor: Ints) -> Ints | None:
    """Rounds that start by the clock, in whatever order and at whatever pace they then go."""
    for shots in (1, 2, 4, 6, MOST_SHOTS):
        spans = (ticks[shots:] - ticks[:-shots])[sensor[shots:] == sensor[:-shots]]
        if not len(spans) or not (span := _middle(spans)):
            continue
        near = sorted(
            USUAL_STEPS[np.abs(USUAL_STEPS - span) < span / 5], key=lambda s: abs(s - span)
        )
        for step in dict.fromkeys([*near, span]):
            if (rounds := _between_rests(ticks, int(step))) is not None:
                counts = np.bincount(np.cumsum(~_again(rounds, sensor)))[1:]
                is_full = 4 * len(counts) > (np.ptp(rounds) // step + 1) * (sensor[-1] + 1)
                if is_full and np.mean(counts == shots) > 0.8 and counts.max() <= 3 * shots:
                    return rounds
    return None


def _between_rests(ticks: Ints, step: int) -> Ints | None:
    """The rounds, if there is one part of every step in which nothing is ever read."""
    phases = np.sort(pd.unique(ticks % step))
    rests = np.diff(phases, prepend=phases[-1] - step)
    if len(rests) < 2 or rests.max() < max(2 * np.sort(rests)[-2], step / 15):
        return None
    number, into = np.divmod(ticks - phases[rests.argmax()], step)
    starts = np.asarray(pd.Series(into).groupby(number).min())
    # At a step that is slightly wrong, the rounds start ever earlier or ever later.
    early, late = (np.quantile(half, 0.25) for half in np.array_split(np.repeat(starts, 2), 2))
    if abs(early - late) > step / 20:
        return None
    return np.asarray(ticks - into + np.quantile(starts, 0.25, method="lower"))


def _step_between_sets(ticks: Ints, sensor: Ints, intervals: Ints) -> int:
    """The interval, if sensors are usually read several times a round, as in two faces; else 0."""
    long = np.quantile(intervals, 0.9, method="lower")
    opens = np.append(True, (np.diff(ticks) > PAUSE * long) | (np.diff(sensor) != 0))
    shots = np.bincount(np.cumsum(opens))[1:]
    if not len(between := _intervals(ticks[opens], sensor[opens])):
        return 0
    step, is_set = _middle(between), (shots > 1) & (shots <= MOST_SHOTS)
    spans = ticks[np.append(opens[1:], True)] - ticks[opens]
    alike = np.mean(shots[is_set] == _middle(shots[is_set])) if is_set.any() else 0
    are_sets = is_set.mean() > 0.3 and alike > 0.7 and 2 * spans.max() < step
    return step if are_sets else 0


def _quickest_step(ticks: Ints, sensor: Ints, step: int) -> int:
    """A sensor that is steadily read more often than the others sets the interval."""
    for own in map(np.diff, _by_sensor(ticks, sensor)):
        is_quicker = len(own) > 10 and 0 < (usual := _middle(own)) < LONGEST_ROUND * step
        if is_quicker and np.mean(np.abs(own - usual) < usual / 10) > 0.8:
            step = usual
    return step


def _lags(ticks: Ints, sensor: Ints, step: int) -> tuple[Ints, bool]:
    """How long after the start of a round each row's sensor is due, and whether that wanders."""
    series = _by_sensor(ticks, sensor)
    series = [own[np.append(True, np.diff(own) > PAUSE * step)] for own in series]
    fullest, phases, drifts = max(series, key=len), [], False
    for own in series:
        after = own - fullest[np.searchsorted(fullest[:-1] + np.diff(fullest) // 2, own)]
        after = after[near] if (near := np.abs(after) <= 0.6 * step).any() else after
        rough = round(np.angle(np.exp(2j * np.pi * after / step).sum()) / (2 * np.pi) * step)
        after = (after - rough + step // 2) % step - step // 2 + rough
        phases.append((usual := _middle(after)) % step)
        drifts |= bool(np.count_nonzero(np.abs(after - usual) > step / 8) > 2 + len(after) / 50)
    lags = (np.array(phases) - _opening(np.array(phases), sensor[ticks.argmin()], step)) % step
    return lags[sensor], drifts


def _opening(phases: Ints, earliest: int, step: int) -> int:
    """A round opens after the one long pause; where there is none, with the earliest row."""
    rising = np.sort(phases)
    pauses = np.diff(rising, prepend=rising[-1] - step)
    is_clear = len(pauses) > 1 and pauses.max() > 2 * np.sort(pauses)[-2]
    return int(rising[pauses.argmax()] if is_clear else phases[earliest])


def _counted(ticks: Ints, sensor: Ints, step: int, lags: Ints) -> Ints | None:
    """Rounds for nodes that each keep their own time, by counting each node's intervals."""
    same = np.diff(sensor) == 0
    steps = np.diff(ticks) / step
    whole = np.rint(steps).astype(np.int64)
    if np.mean((np.abs(steps - whole) < 0.1)[same] & (whole[same] > 0)) < 0.9:
        return None
    exact = np.diff(ticks)[same & (whole == 1)].mean() if (whole[same] == 1).any() else step
    units = [
        unit for unit in (MINUTE, SECOND) if abs(exact - round(exact / unit) * unit) < exact / 500
    ]
    step = round(exact / units[0]) * units[0] if units else step
    start = int(ticks.min())
    due = np.rint((ticks - lags - start) / step).astype(np.int64)
    slots = np.cumsum(np.append(0, np.where(same, whole, 0)))
    slots += np.asarray(pd.Series(due - slots).groupby(sensor).transform("median").round(), int)
    return np.asarray(start + slots * step)


def _rounds(ticks: Ints, sensor: Ints, step: int, lags: Ints, in_sets: bool) -> Ints:
    """Rounds as the silences between them show, each sensor's lag being taken off."""
    due = ticks - lags
    cluster = _with_stragglers(_clusters(due, PAUSE * step), ticks, due, sensor, step)
    again = _again(cluster, sensor)
    firsts = pd.Series(due[~again]).groupby(cluster[~again])
    usual, first = firsts.quantile(0.5, "lower"), firsts.first()
    rounds = np.array(first.where((first - usual).abs() < step / 50, usual)[cluster], np.int64)
    # Where all are read again and again, rounds came quicker for a while, as after an alarm.
    later = np.bincount(cluster, again & (np.diff(ticks, prepend=0) > 0))
    sensors = np.bincount(cluster, ~again)
    usual_later = np.median(later) if in_sets else 0
    is_hurried = later - usual_later >= np.maximum(sensors, 2)
    if (rows := is_hurried[cluster]).any():
        own = _intervals(ticks[rows], cluster[rows] * len(sensor) + sensor[rows])
        sets_step = _step_between_sets(ticks[rows], sensor[rows], own) if in_sets else 0
        quicker = min(sets_step or _middle(own), step // 2)
        rounds[rows] = _rounds(ticks[rows], sensor[rows], quicker, lags[rows], bool(sets_step))
    return rounds


def _with_stragglers(cluster: Ints, ticks: Ints, due: Ints, sensor: Ints, step: int) -> Ints:
    """A few rows far from their turn, as of a prism tried again, join the round then under way."""
    start = np.asarray(pd.Series(due).groupby(cluster).min())
    size = np.bincount(cluster, ~_again(cluster, sensor))
    close = np.diff(start) < LONGEST_ROUND * step
    is_late = np.append(False, close & (size[1:] <= size[:-1]))
    is_early = np.append(close & (size[:-1] < size[1:]), False)
    strays = (is_late | is_early) & (2 * size <= size.max())
    if not (rows := strays[cluster]).any():
        return cluster
    kept = np.flatnonzero(~strays)
    under_way = kept[np.maximum(np.searchsorted(start[kept], ticks[rows] + step // 20) - 1, 0)]
    following = kept[np.minimum(np.searchsorted(kept, cluster[rows]), len(kept) - 1)]
    joined = np.where(ticks[rows] - start[under_way] < step, under_way, following)
    is_near = np.abs(due[rows] - start[joined]) < step
    cluster = cluster.copy()
    cluster[rows] = np.where(is_near, joined, cluster[rows])
    return cluster


@dataclass(frozen=True, eq=False)
class Turns:
    """When each sensor was read, or was due. The arrays are rounds × sensors."""

    lags: Ints  # behind the round's time
    usual: Ints  # the same about then, whatever happened in this round
    was_read: Bools
    resolution: int  # of the stamps
    width: int  # the channels of each sensor

    @classmethod
    def of(cls, rounds: Ints, ticks: Ints, rows: Ints, width: int) -> Self | None:
        """`rows` holds a place in `ticks`, or -1. None if all sensors have their round's time."""
        was_read = rows >= 0
        lags = np.where(was_read, ticks[rows] - rounds[:, None], 0)
        if not lags.any():
            return None
        usual, elapsed = np.zeros_like(lags), rounds - rounds[0]
        for sensor, read in enumerate(was_read.T):
            own = np.pad(lags[read, sensor], 2, mode="reflect")
            steady = np.sort(np.lib.stride_tricks.sliding_window_view(own, 5))[:, 2]
            usual[:, sensor] = np.interp(elapsed, elapsed[read], steady)
        return cls(lags, usual, was_read, int(np.gcd.reduce(ticks, initial=MINUTE)), width)

    def of_cells(self, rows: Ints, channels: Ints) -> Self:
        """For some of the rounds and channels."""
        cells = np.ix_(rows, channels // self.width)
        lags, usual = self.lags[cells], self.usual[cells]
        return type(self)(lags, usual, self.was_read[cells], self.resolution, 1)

    def of_channels(self, clock: Clock, reading: Ints, restored: Bools, channel: Ints) -> Clock:
        """As `times`, for channels."""
        return self.times(clock, reading, restored, channel // self.width)

    def times(self, clock: Clock, reading: Ints, restored: Bools, sensor: Ints) -> Clock:
        """Each sensor's own time in some rounds. A restored round follows round `reading`."""
        due = clock.ticks + self.usual[reading, sensor] + self.resolution // 2
        read = clock.ticks + self.lags[reading, sensor]
        was_read = self.was_read[reading, sensor] & ~restored
        return clock.moved(np.where(was_read, read, due - due % self.resolution))
