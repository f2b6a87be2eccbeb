"""Sensors that depart from neighbours which they used to follow, and which of them it was."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapmend.engine.health.departures import (
    FEWEST_BINS,
    LENGTHS,
    ONSETS,
    Departure,
    Ramps,
    Regression,
    dated,
    departure_in,
    is_shared,
    suspects_of,
)
from gapmend.engine.health.followers import Followers
from gapmend.methods.smoother.model import SLOW_STEP
from gapmend.record.channel import Channel
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Bools
from gapmend.support.compute import one_blas_thread
from gapmend.support.text import listing

EVIDENCE = 4.0  # for up to ten channels; among more, chance has more tries
AS_LIKELY = 0.8  # of a channel's gain: a neighbour with as much may be the one that left
UNDECIDED = "That is either a fault or real movement: the data cannot tell which."


@dataclass(frozen=True)
class _Drift:
    departure: Departure
    sizes: dict[int, float]  # for the channel that left, or each that may have
    followed: list[int]


def drifting_sensors(
    record: Record, stride: int = 1, jumps: Sequence[Finding] = ()
) -> list[Finding]:
    """Of a large record, give every `stride`-th row, and the jumps that its chunks found."""
    is_vibration = record.runs or (record.step or np.inf) / stride < SLOW_STEP
    if is_vibration or len(record) < FEWEST_BINS or len((cleaned := clean(record)).modelled) < 2:
        return []
    names, stepped = [each.name for each in record.channels], cleaned.stepped.copy()
    for jump in (each for each in jumps if each.code == Code.JUMP):
        stepped[min(-(-jump.end // stride), len(record) - 1), names.index(jump.channel)] = True
    channels = [record.channels[column] for column in cleaned.modelled]
    with one_blas_thread():
        followers = Followers.of(cleaned, stepped)
        drifts = list(_drifts(followers, np.array([each.kind != "rain" for each in channels])))
    edges = np.append(followers.rows[:, 0], len(record)) * stride
    found = []
    for drift in drifts:
        rows = int(edges[drift.departure.first]), int(edges[drift.departure.last + 1]) - stride
        message = _message(drift, channels)
        found += [
            Finding(Code.DRIFT, message, float(size * followers.scales[k]), channels[k].name, *rows)
            for k, size in drift.sizes.items()
            if channels[k].kind != "covariate"
        ]
    return found


def _drifts(followers: Followers, judged: Bools) -> Iterator[_Drift]:
    """A drift shows in the neighbours' regressions too, but it explains most in the channel's own.

    So that one is taken first, and the rest are judged again without it.
    """
    ramps, sound = Ramps.of(followers.times, ONSETS, LENGTHS), np.ones(len(judged), dtype=bool)
    least = np.sqrt(EVIDENCE**2 + 4 * np.log(max(len(judged) / 10, 1)))
    found: dict[int, tuple[Regression, Departure]] = {}
    eligible = set(stale := np.flatnonzero(judged).tolist())
    while True:
        fits = (Regression.of(followers, k, followers.neighbours(k, sound)) for k in stale)
        found |= {fit.channel: (fit, _own_departure(fit, ramps, least)) for fit in fits if fit}
        if not (clear := [each for each in found.values() if each[1].evidence > least]):
            return
        fit, departure = max(clear, key=lambda each: each[1].gain)
        departure = dated(fit, departure)
        # Another channel's own neighbours may show that it has not moved.
        cleared = {k for k, (_, own) in found.items() if own.gain < AS_LIKELY * departure.gain}
        yield (drift := _attributed(fit, departure, eligible - cleared))
        sound[list(drift.sizes)] = False
        stale = [k for k, (own, _) in found.items() if sound[k] and not sound[own.neighbours].all()]
        found = {k: each for k, each in found.items() if sound[k] and k not in stale}


def _own_departure(fit: Regression, ramps: Ramps, least: float) -> Departure:
    """One that a close neighbour shared counts for nothing."""
    found = departure_in(fit, ramps)
    shared = found.evidence > least and is_shared(fit, found)
    return replace(found, gain=0, evidence=0) if shared else found


def _attributed(fit: Regression, departure: Departure, eligible: Container[int]) -> _Drift:
    suspects = {k: each for k, each in suspects_of(fit, departure).items() if k in eligible}
    most = max(gain for gain, _ in suspects.values())
    enough = min(most, AS_LIKELY * most)  # rounding may leave it below 0
    sizes = {k: size for k, (gain, size) in suspects.items() if gain >= enough}
    return _Drift(departure, sizes, [k for k in (fit.channel, *fit.neighbours) if k not in sizes])


def _message(drift: _Drift, channels: Sequence[Channel]) -> str:
    if len(drift.sizes) > 1:
        names = " and ".join(sorted(channels[k].name for k in drift.sizes))
        told = f"{names} used to follow each other and have parted, and either may have left."
        return f"{told} {UNDECIDED}"
    names = listing((channels[k].name for k in drift.followed), 3)
    return f"It departs from neighbours that it used to follow ({names}). {UNDECIDED}"
