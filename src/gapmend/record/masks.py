"""Choose known readings to hide, in gaps shaped like a record's real ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Ints

# Long gaps get more cells, because their errors come in few independent lumps.
KIND_SHARES = {GapKind.SHORT: 1.0, GapKind.BLOCK: 2.0, GapKind.BLACKOUT: 1.5}
MOST_TEMPLATES = 4000
MOST_OUTAGES = 1500  # more would teach little, and make rehearsal harder than the real thing
FEWEST_GAPS = 5  # of a kind, in one trial
MOST_CUTS = 60


@dataclass(frozen=True)
class Outages:
    """Templates for hiding: how long each lasts, and which channels fail together."""

    length: Ints
    channels: Bools  # outages × channels
    kind: Ints

    @classmethod
    def like(cls, record: Record, gaps: Gaps, most_alike: int = MOST_TEMPLATES) -> Self:
        """The outages behind `gaps`. Channels fail together if their gaps nearly coincide."""
        everything = Gaps.of(~record.known, record.bounds)
        kinds = gaps.kinds(record.known)
        chosen = _spread_sample(kinds * 64 + np.log2(gaps.length).astype(int), most_alike)
        gaps, kinds = gaps[chosen], kinds[chosen]
        owner = np.full(record.values.shape, -1, dtype=np.int32)
        owner[everything.cells] = everything.owner
        beside = owner[(gaps.start + gaps.stop) // 2]
        slack = (gaps.length // 4)[:, None]
        together = (
            (beside >= 0)
            & (np.abs(everything.start[beside] - gaps.start[:, None]) <= slack)
            & (np.abs(everything.stop[beside] - gaps.stop[:, None]) <= slack)
        )
        together[np.arange(len(gaps)), gaps.channel] = True
        together[kinds == GapKind.BLACKOUT] = True
        return cls(gaps.length, together, kinds)

    @classmethod
    def assorted(cls, columns: Ints, width: int, longest: int) -> Self:
        """Outages of each of `columns` alone and of every channel, up to `longest` steps."""
        lengths = np.unique(np.geomspace(1, longest, 12).round().astype(np.int64))
        members = np.vstack([np.eye(width, dtype=bool)[columns], np.ones(width, dtype=bool)])
        length, channels = np.repeat(lengths, len(members)), np.tile(members, (len(lengths), 1))
        return cls(length, channels, GapKind.of(length, channels.sum(axis=1) == width))

    @classmethod
    def joined(cls, parts: Sequence[Self], longest: int) -> Self:
        """All the outages in `parts`, cut to at most `longest` steps."""
        return cls(
            np.minimum(np.concatenate([part.length for part in parts]), longest),
            np.concatenate([part.channels for part in parts]),
            np.concatenate([part.kind for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.length)

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        return type(self)(self.length[chosen], self.channels[chosen], self.kind[chosen])

    def sample(self, cells: float, rng: np.random.Generator) -> Self:
        """Outages that cover about `cells` cells, and at least one. Rare lengths are favoured.

        Where that makes very few gaps, some of the shortest are added.
        """
        members = self.channels.sum(axis=1)
        octave = np.log2(self.length).astype(int)
        chance = 1 / members  # an outage of n channels was listed n times
        chance = chance / np.sqrt(np.bincount(octave, chance)[octave])
        chance /= chance.sum()
        most = max(MOST_OUTAGES, 40 * self.channels.shape[1])
        count = int(np.clip(round(cells / (chance @ (members * self.length))), 1, most))
        chosen = rng.choice(len(self), count, p=chance)
        brief = chance / self.length / np.sum(chance / self.length)
        room = cells / 2 / (brief @ (members * self.length))
        more = int(min(FEWEST_GAPS - members[chosen].sum(), room))
        if more > 0:
            chosen = rng.permutation(np.append(chosen, rng.choice(len(self), more, p=brief)))
        return self[chosen]


def _spread_sample(strata: Ints, most_each: int) -> Ints:
    """Evenly spaced members of each stratum, at most MOST_TEMPLATES in all."""
    labels = np.unique(strata)
    groups = [np.flatnonzero(strata == label) for label in labels]
    share = min(MOST_TEMPLATES // len(labels), most_each)
    return np.concatenate([group[:: -(-len(group) // share)] for group in groups])


def _covered(shape: tuple[int, ...], start: Ints, stop: Ints, channels: Bools) -> Bools:
    outage, column = np.nonzero(channels)
    changes = np.zeros((shape[0] + 1, shape[1]), dtype=np.int32)
    np.add.at(changes, (start[outage], column), 1)
    np.add.at(changes, (stop[outage], column), -1)
    return np.cumsum(changes[:-1], axis=0, dtype=np.int32) > 0


def _outermost_readings(record: Record) -> Bools:
    readings = Gaps.of(record.known, record.bounds)
    series = readings.channel * len(record.bounds) + np.searchsorted(
        record.bounds, readings.start, side="right"
    )
    first, last = np.diff(series, prepend=-1) != 0, np.diff(series, append=-1) != 0
    marked = np.zeros_like(record.known)
    marked[readings.start[first], readings.channel[first]] = True
    marked[readings.stop[last] - 1, readings.channel[last]] = True
    return marked


def inner_gaps(record: Record, outages: Outages, share: float, rng: np.random.Generator) -> Bools:
    """About `share` of the known cells, in inner gaps like `outages`, spread evenly over time."""
    hidden = np.zeros_like(record.known)
    kinds = {kind: part for kind, part in KIND_SHARES.items() if (outages.kind == kind).any()}
    for kind, part in kinds.items():
        pool = outages[outages.kind == kind]
        alone = outages.channels.sum(axis=1) == 1
        failing = np.flatnonzero(outages.channels[alone | (outages.kind == kind)].any(axis=0))
        rows = share * len(record) * part / sum(kinds.values())
        chosen = pool.sample(rows * len(failing), rng)
        channels = chosen.channels.copy()
        # One channel seldom has enough gaps of its own, so lone outages go round all that fail.
        lone = np.flatnonzero(channels.sum(axis=1) == 1)
        turns = rng.permuted(np.tile(failing, (len(lone) // len(failing) + 1, 1)), axis=1)
        channels[lone] = False
        channels[lone, turns.ravel()[: len(lone)]] = True
        # Channels that fail together must not take the share of all the others too.
        earlier = np.cumsum(channels * chosen.length[:, None], axis=0) - chosen.length[:, None]
        fair = (earlier * channels).max(axis=1) < 1.5 * rows
        chosen, channels = chosen[fair], channels[fair]
        place = (np.arange(len(chosen)) + rng.random(len(chosen))) / len(chosen)
        start = 1 + (place * np.maximum(len(record) - chosen.length - 1, 0)).astype(np.int64)
        stop = np.minimum(start + chosen.length, len(record))
        hidden |= _covered(hidden.shape, start, stop, channels)
    return hidden & record.known & ~_outermost_readings(record)


def edge_gaps(
    record: Record, outages: Outages, share: float, rng: np.random.Generator
) -> tuple[Record, Bools]:
    """The record cut into pieces, and known cells to hide at the ends that the cuts make."""
    count = int(np.clip(share * len(record) / outages.length.mean(), 1, MOST_CUTS))
    chosen = outages[rng.integers(len(outages), size=count)]
    place = (np.arange(count) + rng.uniform(0.25, 0.75, count)) / count
    cuts = np.clip((place * len(record)).astype(np.int64), 1, len(record) - 1)
    start = np.where(rng.random(count) < 0.5, cuts - chosen.length, cuts)
    start, stop = (np.clip(row, 0, len(record)) for row in (start, start + chosen.length))
    hidden = _covered(record.values.shape, start, stop, chosen.channels) & record.known
    return replace(record, bounds=np.union1d(record.bounds, cuts), runs=False), hidden
