"""One pass over a large record, for what no single chunk can know."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import (
    ChunkSizes,
    Opener,
    excerpt,
    without_ruled_out,
)
from gapmend.engine.policy import Policy, allowed
from gapmend.record.gaps import Gaps
from gapmend.record.masks import Outages
from gapmend.record.record import LARGEST_READING, Record
from gapmend.rehearsal.sampling import Landmarks
from gapmend.support.arrays import Floats, Ints
from gapmend.support.workers import Workers

STRETCHES = 16  # in a chunk, over each of which volatility is taken
OUTAGES_PER_OCTAVE = 40  # in a chunk
UNKNOWN_WEIGHT = 3  # an unknown cell takes about this much more memory than a reading


@dataclass(frozen=True)
class _ChunkScan:
    """What is seen of some rows. Rows are counted in the whole record."""

    cuts: Ints  # the first row of each chunk that they make
    changes: Floats  # stretches × channels: the mean absolute change
    extremes: Floats  # channels × 2: minus the lowest reading, and the highest
    extreme_rows: Ints
    first_read: Ints  # for each channel; the record's length if there is none
    long: Gaps  # that start here, cut short if they go on beyond the next chunk's first rows
    outages: Outages
    thinned: Floats
    elapsed: Floats  # of `thinned`


@dataclass(frozen=True)
class Scan:
    cuts: Ints  # the first row of each chunk, then the number of steps
    long: Gaps  # too long for one chunk; excluded readings and those out of bounds count as lost
    outages: Outages  # like the gaps that the chunks will fill
    thinned: Record  # every `stride`-th row
    stride: int
    centres: Ints  # of short stretches
    volatility: Floats  # of each
    extreme_rows: Ints

    @classmethod
    def of(cls, source: Opener, policy: Policy, sizes: ChunkSizes, workers: Workers) -> Self:
        whole = source()
        steps, stride = len(whole), sizes.stride(len(whole))
        edges = np.linspace(0, steps, -(-steps // sizes.rows) + 1).astype(np.int64)
        look = partial(_look, source, policy, sizes)
        seen = list(workers.map(look, pairwise(edges.tolist()), "Scanning", len(edges) - 1))
        changes = np.concatenate([each.changes for each in seen])
        furthest = np.argmax([each.extremes for each in seen], axis=0)
        thinned = replace(
            whole,
            values=np.concatenate([each.thinned for each in seen]),
            elapsed=np.concatenate([each.elapsed for each in seen]),
            bounds=np.unique(-(-whole.bounds // stride)),
            step=whole.step and whole.step * stride,
            channels=tuple(replace(channel, max_gap=None) for channel in whole.channels),
            rulings=tuple(
                replace(each, start=-(-each.start // stride), stop=each.stop // stride + 1)
                for each in whole.rulings
                if each.action in ("confirm", "event")
            ),
        )
        rows = np.array([each.extreme_rows for each in seen])
        return cls(
            cuts=np.concatenate([*(each.cuts for each in seen), [steps]]),
            long=_followed_to_their_ends(whole, seen, edges),
            outages=Outages.joined([each.outages for each in seen], sizes.reach),
            thinned=thinned,
            stride=stride,
            centres=((np.arange(len(changes)) + 0.5) * steps / len(changes)).astype(np.int64),
            volatility=(changes / (changes.mean(axis=0) + 1e-300)).sum(axis=1).round(6),
            extreme_rows=np.take_along_axis(rows, furthest[None], axis=0)[0],
        )

    def landmarks(self, start: int, stop: int) -> Landmarks:
        """Those of rows `start` to `stop`, counted from `start`."""
        inside = (self.centres >= start) & (self.centres < stop)
        most_volatile = self.centres[np.where(inside, self.volatility, -1).argmax()]
        return Landmarks(
            int(most_volatile) - start, np.clip(self.extreme_rows, start, stop) - start
        )


def _look(source: Opener, policy: Policy, sizes: ChunkSizes, rows: tuple[int, int]) -> _ChunkScan:
    whole, (start, stop) = source(), rows
    first = max(start - 1, 0)
    window = without_ruled_out(excerpt(whole, first, stop + sizes.reach + 1))
    found = Gaps.of(~window.known, window.bounds)
    found = found[(found.start >= start - first) & (found.start < stop - first)]
    gaps = Gaps.at(found.channel, found.start + first, found.stop + first, whole.bounds)
    wanted = replace(gaps, start=found.start, stop=found.stop)[allowed(whole, gaps, policy)]
    own = window.window(start - first, stop - first)
    series, stride = np.ascontiguousarray(own.values.T), sizes.stride(len(whole))
    series = np.where(np.abs(series) < LARGEST_READING, series, np.nan)
    extremes = np.fmax([-series, series], -np.inf)  # fmax passes over NaN
    changes = np.fmax(np.abs(np.diff(series)), 0)
    chunks = round(1 + UNKNOWN_WEIGHT * (1 - float(own.known.mean())))
    kept = slice(-start % stride, None, stride)
    return _ChunkScan(
        cuts=np.linspace(start, stop, chunks, endpoint=False).astype(np.int64),
        changes=np.array([each.mean(axis=1) for each in np.array_split(changes, STRETCHES, 1)]),
        extremes=extremes.max(axis=2).T,
        extreme_rows=start + extremes.argmax(axis=2).T,
        first_read=np.where(own.known.any(axis=0), start + own.known.argmax(axis=0), len(whole)),
        long=gaps[sizes.is_long(gaps.length, found.kinds(window.known), whole)],
        outages=_outages(window, wanted, sizes, whole),
        thinned=own.values[kept].copy(),
        elapsed=own.elapsed[kept].copy(),
    )


def _outages(window: Record, gaps: Gaps, sizes: ChunkSizes, whole: Record) -> Outages:
    """A few of each length. Of a long gap, the chunks fill only the detail."""
    if not len(gaps):
        return Outages(gaps.length, np.zeros((0, len(window.channels)), bool), gaps.length)
    found = Outages.like(window, gaps[np.lexsort((gaps.stop, gaps.start))], OUTAGES_PER_OCTAVE)
    long = sizes.is_long(found.length, found.kind, whole)
    spacing = max(sizes.spacing, sizes.stride(len(whole)))
    return replace(found, length=np.where(long, spacing, found.length))


def _followed_to_their_ends(whole: Record, seen: list[_ChunkScan], edges: Ints) -> Gaps:
    first_read = np.array([each.first_read for each in seen] + [seen[0].first_read * 0 + edges[-1]])
    next_read = np.minimum.accumulate(first_read[::-1])[::-1]
    channel, start, stop = (
        np.concatenate([getattr(each.long, name) for each in seen])
        for name in ("channel", "start", "stop")
    )
    following = np.searchsorted(edges, start, side="right")
    segment_end = whole.bounds[np.searchsorted(whole.bounds, start, side="right")]
    goes_on = stop > edges[following]
    stop = np.where(goes_on, np.minimum(next_read[following, channel], segment_end), stop)
    order = np.lexsort((start, channel))
    return Gaps.at(channel[order], start[order], stop[order], whole.bounds)
