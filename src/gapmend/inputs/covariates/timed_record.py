"""A record with its rows' times, in memory or on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.record.channel import Channel
from gapmend.record.clock import DAY, SECOND, Clock, stamps_of
from gapmend.record.record import Record
from gapmend.support.arrays import Ints

SAMPLED_ROWS = 4000
PAUSE = 3.0  # usual intervals: irregular readings further apart have a gap between them

Stored = Callable[[], np.ndarray]  # gives an array, which may be mapped from disk
Store = Callable[[Iterable[np.ndarray]], Stored]  # keeps blocks of rows as one array


def in_memory(blocks: Iterable[np.ndarray]) -> Stored:
    return np.concatenate(list(blocks)).view


@dataclass(frozen=True)
class Periods:
    """Each of some rows' time, and the interval that ends there, in nanoseconds."""

    stamps: Ints
    lengths: Ints
    are_dates: bool  # then each stands for the day that it begins


@dataclass(frozen=True, eq=False)
class TimedRecord:
    record: Callable[[], Record]
    clock: Callable[[Ints], Clock]  # of some rows
    store: Store = in_memory  # for arrays as long as the record

    @classmethod
    def of(cls, record: Record, clock: Clock) -> Self:
        return cls(lambda: record, clock.__getitem__)

    @cached_property
    def channels(self) -> tuple[Channel, ...]:
        return self.record().channels

    @cached_property
    def sample(self) -> Ints:
        """Evenly spread rows, with the first and the last."""
        return spread(0, len(self.record()) - 1)

    @cached_property
    def span(self) -> Clock:
        """The earliest time and the latest."""
        stamps = self.stamps(self.sample)
        return self.clock(self.sample[[stamps.argmin(), stamps.argmax()]])

    @cached_property
    def step(self) -> int:
        """The usual interval, in nanoseconds."""
        if step := self.record().step:
            return max(round(step * SECOND), 1)
        rows = self.sample[1:]
        return max(int(np.median(self.stamps(rows) - self.stamps(rows - 1))), 1)

    @cached_property
    def has_dates(self) -> bool:
        """Whether its times are whole days."""
        clock = self.clock(self.sample)
        return clock.dated and not (clock.wall % DAY).any()

    def stamps(self, rows: Ints) -> Ints:
        return stamps_of(self.clock(rows))

    def blocks(self, width: int = 0) -> Iterator[Ints]:
        """All its rows, as many at a time as suits its channels and `width` more."""
        steps, length = len(self.record()), ChunkSizes.of(len(self.channels) + width).rows
        return (np.arange(start, min(start + length, steps)) for start in range(0, steps, length))

    def periods(self, rows: Ints) -> Periods:
        """A row that comes first, or after a pause, stands for one step."""
        record, stamps = self.record(), self.stamps(rows)
        lengths = stamps - self.stamps(np.maximum(rows - 1, 0))
        on_schedule = ~np.isin(rows, record.bounds) & bool(record.step)
        soon = lengths <= self.step * (1.5 if record.step else PAUSE)
        follows = (lengths > 0) & (on_schedule | soon)
        return Periods(stamps, np.where(follows, lengths, self.step), self.has_dates)


def spread(first: int, last: int) -> Ints:
    count = min(last - first + 1, SAMPLED_ROWS)
    return np.linspace(first, last, count).round().astype(np.int64)
