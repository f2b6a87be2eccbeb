"""How large a chunk is, and how one is cut from a record that may lie on disk."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.record.gaps import GapKind
from gapmend.record.record import Record
from gapmend.screening.cleaning import Cleaned, clean, ruled
from gapmend.support.arrays import Bools, Ints

CHUNK_CELLS = 1_000_000
FEWEST_ROWS = 4000  # however many channels there are, or the overlaps would dominate
FEWEST_CHUNKS = 3
BLACKOUT_PAIRS = 1_000_000  # rows × channels², with which the smoother's memory grows

# Gives the whole record. Its arrays may be mapped from disk, and then hold memory only where they
# are touched and until they are dropped: so nothing may scan them, and nothing may keep them.
Opener = Callable[[], Record]


@dataclass(frozen=True)
class ChunkSizes:
    """Lengths in rows."""

    rows: int  # of a chunk

    @classmethod
    def of(cls, channels: int) -> Self:
        return cls(max(CHUNK_CELLS // channels, FEWEST_ROWS))

    @property
    def reach(self) -> int:
        """The longest gap that one chunk fills by itself."""
        return self.rows // 4

    def is_long(self, length: Ints, kind: Ints, whole: Record) -> Bools:
        """Which gaps of the record are filled on its thinned copy.

        A blackout takes a chunk far more memory than other gaps, and has no detail to find.
        """
        affordable = BLACKOUT_PAIRS // len(whole.channels) ** 2
        blackout = min(max(affordable, self.reach // 4, 4 * self.stride(len(whole))), self.reach)
        return length > np.where(kind == GapKind.BLACKOUT, blackout, self.reach)

    @property
    def spacing(self) -> int:
        """Within this many rows, a longer gap takes its detail from its chunk."""
        return self.reach // 16

    def stride(self, steps: int) -> int:
        """Between the rows that are kept when a record is thinned to half a chunk."""
        return min(-(-2 * steps // self.rows), self.reach // 4)


def is_large(steps: int, channels: int) -> bool:
    return steps > FEWEST_CHUNKS * ChunkSizes.of(channels).rows


def excerpt(whole: Record, start: int, stop: int) -> Record:
    """A copy of some rows, with their rulings."""
    stop = min(stop, len(whole))
    part = whole.window(start, stop)
    rulings = whole.rulings_on(np.arange(start, stop))
    return replace(part, values=part.values.copy(), elapsed=part.elapsed.copy(), rulings=rulings)


def without_ruled_out(record: Record) -> Record:
    """Less the readings that are excluded or out of bounds, which takes no screening to know."""
    lowest, highest = np.array([(each.minimum, each.maximum) for each in record.channels]).T
    beyond = ((record.values < lowest) | (record.values > highest)) & ~ruled(record, "confirm")
    return record.without(beyond | ruled(record, "exclude"))


def screened(whole: Record, column: int, start: int, stop: int) -> Cleaned:
    """Some rows of one channel."""
    part = excerpt(whole, start, stop)
    rulings = tuple(replace(each, channel=0) for each in part.rulings if each.channel == column)
    return clean(replace(part.select(np.array([column])), rulings=rulings))
