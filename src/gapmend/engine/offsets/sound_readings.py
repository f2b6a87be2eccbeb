"""One channel's sound readings, screened a block at a time, since the record may lie on disk."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from gapmend.engine.chunked.chunk_sizes import Opener, screened
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints

BLOCK_ROWS = 1 << 16
MARGIN = 1024


class SoundReadings:
    def __init__(self, source: Opener, column: int) -> None:
        self.source, self.column = source, column
        self.channel, self.steps = source().channels[column], len(source())
        self.resolution = 0.0  # of the block that was screened last
        self._block = lru_cache(maxsize=4)(self._screened)

    def at(self, rows: Ints) -> Floats:
        """NaN where there is none."""
        values = np.empty(len(rows))
        for number in np.unique(blocks := rows // BLOCK_ROWS).tolist():
            values[blocks == number] = self._block(number)[0][rows[blocks == number] % BLOCK_ROWS]
        return values

    def jumps(self, rows: Ints) -> Bools:
        """Whether the level plainly jumps between each of these readings and the one before."""
        pairs = (divmod(row, BLOCK_ROWS) for row in rows.tolist())
        return np.array([self._block(number)[1][row] for number, row in pairs], dtype=bool)

    def rows_from(self, start: int, stop: int, count: int) -> Ints:
        """The first `count` readings met in going from row `start` to `stop` (exclusive)."""
        found, way = np.zeros(0, dtype=np.int64), 1 if stop > start else -1
        while len(found) < count and start != stop:
            rows = np.arange(start, start + way * min(abs(stop - start), count + MARGIN), way)
            found, start = np.append(found, rows[~np.isnan(self.at(rows))]), rows[-1] + way
        return found[:count]

    def jump_rows(self) -> Ints:
        starts = range(0, self.steps, BLOCK_ROWS)
        return np.concatenate([k + np.flatnonzero(self._block(k // BLOCK_ROWS)[1]) for k in starts])

    def limits(self, row: int) -> tuple[int, int]:
        """The rows of the run that holds this one; of the record, if it has no runs."""
        whole = self.source()
        if not whole.runs:
            return 0, self.steps
        after = int(whole.bounds.searchsorted(row, "right"))
        return int(whole.bounds[after - 1]), int(whole.bounds[after])

    def _screened(self, number: int) -> tuple[Floats, Bools]:
        start = max(number * BLOCK_ROWS - MARGIN, 0)
        stop = (number + 1) * BLOCK_ROWS + MARGIN
        whole = _unruled(self.source())
        cleaned = screened(whole, self.column, start, stop)
        own = slice(number * BLOCK_ROWS - start, (number + 1) * BLOCK_ROWS - start)
        self.resolution = float(cleaned.resolutions[0])
        values = np.where(cleaned.record.known[:, 0], whole.values[start:stop, self.column], np.nan)
        return values[own], cleaned.stepped[own, 0]


def _unruled(whole: Record) -> Record:
    """Without events or resets, so that the only steps are those that the readings show."""
    channels = (
        replace(each, kind="level") if each.kind == "cumulative" else each
        for each in whole.channels
    )
    rulings = (each for each in whole.rulings if each.action != "event")
    return replace(whole, channels=tuple(channels), rulings=tuple(rulings))
