"""Cut a record into batches, with readings hidden for the network to find."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from gapmend.methods.neural.batches import TrainingBatch
from gapmend.methods.neural.framing import Framing, tensor
from gapmend.record.gaps import Gaps
from gapmend.record.masks import Outages, inner_gaps
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Ints

GAP_SHARE = 0.2
ASSORTED_SHARE = 0.04
EDGE_CHANCE = 0.2
CELLS_AT_ONCE = 200_000


class Masking(Protocol):
    def draw(self, excerpts: Record, rng: np.random.Generator) -> Bools:
        """Known cells to hide, in a record whose segments are equally long excerpts."""


@dataclass(frozen=True)
class PointMasking:
    """Each excerpt draws one of `shares`, and loses each reading with that chance."""

    shares: tuple[float, ...]

    def draw(self, excerpts: Record, rng: np.random.Generator) -> Bools:
        lengths = np.diff(excerpts.bounds)
        chance = np.repeat(rng.choice(self.shares, len(lengths)), lengths)
        return excerpts.known & (rng.random(excerpts.values.shape) < chance[:, None])


@dataclass(frozen=True)
class GapMasking:
    """Mostly gaps like the record's own; also other inner gaps, and a few at the edges."""

    own: Outages
    assorted: Outages

    @classmethod
    def like(cls, record: Record, longest: int) -> Self:
        width = len(record.channels)
        assorted = Outages.assorted(np.arange(width), width, longest)
        gaps = Gaps.of(~record.known, record.bounds)
        gaps = gaps[gaps.inner & (gaps.length <= longest)]
        return cls(Outages.like(record, gaps) if len(gaps) else assorted, assorted)

    def draw(self, excerpts: Record, rng: np.random.Generator) -> Bools:
        hidden = inner_gaps(excerpts, self.own, GAP_SHARE, rng)
        hidden |= inner_gaps(excerpts, self.assorted, ASSORTED_SHARE, rng)
        for rows in excerpts.segments:
            if rng.random() < EDGE_CHANCE:
                outage = rng.integers(len(self.assorted))
                from_edge = hidden[rows][:: rng.choice([-1, 1])]
                from_edge[: self.assorted.length[outage]] |= self.assorted.channels[outage]
        return hidden & excerpts.known


def excerpt_rows(bounds: Ints, starts: Ints, length: int) -> Ints:
    """len(starts) × length: the rows from each start on, and −1 past the end of its segment."""
    rows = starts[:, None] + np.arange(length)
    stops = bounds[np.searchsorted(bounds, starts, side="right")]
    return np.where(rows < stops[:, None], rows, -1)


def covering_starts(bounds: Ints, length: int, stride: int) -> Ints:
    """Starts of excerpts that cover each segment; the last ends where its segment does."""
    lasts = np.maximum(bounds[1:] - length, bounds[:-1])
    return np.concatenate(
        [[*range(first, last, stride), last] for first, last in np.c_[bounds[:-1], lasts]]
    )


@dataclass(frozen=True)
class TrainingBatches:
    """Batches from one scaled record. A batch has `count` stretches, each a few windows long."""

    scaled: Record
    framing: Framing
    window: int
    stretch: int
    count: int

    def random(
        self, total: int, masking: Masking, rng: np.random.Generator
    ) -> Iterator[TrainingBatch]:
        """Batches of `total` stretches in all, around readings that are chosen at random."""
        bounds, occupied = self.scaled.bounds, np.flatnonzero(self.scaled.known.any(axis=1))
        cells = self.count * self.stretch * self.scaled.values.shape[1]
        at_once = max(1, CELLS_AT_ONCE // cells) * self.count
        for done in range(0, total, at_once):
            middles = rng.choice(occupied, min(at_once, total - done))
            segment = np.searchsorted(bounds, middles, side="right")
            starts = np.minimum(middles - self.stretch // 2, bounds[segment] - self.stretch)
            rows = excerpt_rows(bounds, np.maximum(starts, bounds[segment - 1]), self.stretch)
            excerpts = self._excerpts(rows)
            yield from self._batches(excerpts, masking.draw(excerpts, rng))

    def fixed(self, hidden: Bools, most: int) -> list[TrainingBatch]:
        """At most `most` batches that ask for the cells `hidden`, spread over the record."""
        bounds = self.scaled.bounds
        starts = covering_starts(bounds, self.stretch, self.stretch)
        rows = excerpt_rows(bounds, starts, self.stretch)
        rows = rows[((hidden.sum(axis=1)[rows] > 0) & (rows >= 0)).any(axis=1)]
        rows = rows[:: -(-len(rows) // (most * self.count))]
        excerpts = self._excerpts(rows)
        return list(self._batches(excerpts, hidden[rows.ravel()] & excerpts.known))

    def _excerpts(self, rows: Ints) -> Record:
        flat = rows.ravel()
        return replace(
            self.scaled,
            values=np.where(flat[:, None] >= 0, self.scaled.values[flat], np.nan),
            elapsed=self.scaled.elapsed[flat],
            bounds=np.arange(len(rows) + 1) * self.stretch,
        )

    def _batches(self, excerpts: Record, hidden: Bools) -> Iterator[TrainingBatch]:
        encoding = self.framing.encode(excerpts.without(hidden))
        answers = (excerpts.values - encoding.base) / encoding.reach
        asked = hidden & ~np.isnan(answers)
        truth, weight = (
            tensor(np.where(asked, answers, 0)),
            tensor(np.where(asked, encoding.weight, 0)),
        )
        for start in range(0, len(excerpts), self.count * self.stretch):
            rows = slice(start, start + self.count * self.stretch)

            def windows(whole: Tensor, rows: slice = rows) -> Tensor:
                return torch.unflatten(whole[rows], 0, (-1, self.window))

            def stretches(whole: Tensor, rows: slice = rows) -> Tensor:
                return torch.unflatten(whole[rows], 0, (-1, self.stretch))

            anchors = encoding.anchors.map(stretches) if encoding.anchors else None
            yield TrainingBatch(
                encoding.inputs.map(windows), windows(truth), windows(weight), anchors
            )
