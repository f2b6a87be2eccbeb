"""A large record as it lies on disk."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import ChunkSizes, screened
from gapmend.inputs.covariates.lined_up import Covariates
from gapmend.inputs.covariates.timed_record import Stored
from gapmend.inputs.grid import Grid
from gapmend.inputs.in_memory import ArraySource
from gapmend.inputs.prepared import Prepared
from gapmend.io.readings import Readings
from gapmend.record.clock import SECOND, Clock
from gapmend.record.record import Record
from gapmend.results.filled_record import rows_holding_time
from gapmend.results.period import Period
from gapmend.results.summary import NO_READING
from gapmend.support.arrays import Ints

SPREAD_ROWS = 4096


@dataclass(frozen=True)
class MappedRecord:
    """Opens the record without reading it. Small enough to send with every chunk of work."""

    folder: Path
    outline: Record  # all but its values and elapsed times
    zone: Any
    time_type: np.dtype[Any]
    covariates: Covariates | None = None  # without their values
    widened: Stored | None = None  # the record's values, and then theirs

    def __call__(self) -> Record:
        values = self._mapped("values", np.float64).reshape(-1, len(self.outline.channels))
        return replace(self.outline, values=values, elapsed=self._mapped("elapsed", np.float64))

    def with_covariates(self) -> Record:
        """What the engine sees."""
        if not (self.covariates and self.widened):
            return self()
        channels = self.outline.channels + self.covariates.record.channels
        return replace(self(), values=self.widened(), channels=channels)

    def covariates_at(self, rows: Ints, record: Record) -> Covariates | None:
        """For a `record` of these rows."""
        if not (self.covariates and self.widened):
            return None
        return self.covariates.on(record, self.widened()[rows, len(self.outline.channels) :])

    def clock(self, rows: Ints) -> Clock:
        times = self._mapped("times", self.time_type)[rows]
        if times.dtype.kind == "M":
            return Clock(times.view(np.int64), zone=self.zone)
        return Clock(np.rint(times * SECOND).astype(np.int64), dated=False, seconds=times)

    def times(self, rows: Ints) -> "pd.Index[Any]":
        return self.clock(rows).index()

    def rows_in(self, period: Period) -> tuple[int, int]:
        """The period's first row, and the one after its last; equal if it has none."""
        steps, length = int(self.outline.bounds[-1]), ChunkSizes.of(1).rows
        held: list[int] = []
        for start in range(0, steps, length):
            rows = np.arange(start, min(start + length, steps))
            rows = rows[period.holds(self.clock(rows).ticks)]
            held += [*rows[:1].tolist(), *(rows[-1:] + 1).tolist()]
        return (held[0], held[-1]) if held else (0, 0)

    def rows_holding(self, first: int, last: int) -> tuple[int, int]:
        """See `rows_holding_time`."""
        times = self._mapped("times", self.time_type)
        if times.dtype.kind == "M":
            return rows_holding_time(times.view(np.int64), first, last)
        return rows_holding_time(times, (first + 0.5) / SECOND, (last + 0.5) / SECOND)

    def schedule(self, notes: dict[str, Any], row: int = 0) -> Prepared:
        return self.at(self.schedule_rows(row), notes)

    def schedule_rows(self, row: int = 0) -> Ints:
        """Enough rows to show where the record starts, pauses and ends, its rulings, and `row`."""
        bounds = self.outline.bounds
        spread = np.linspace(0, bounds[-1], SPREAD_ROWS).astype(np.int64)
        ruled = [end for each in self.outline.rulings for end in (each.start, each.stop - 1)]
        rows = np.concatenate([(bounds[:, None] + np.arange(-2, 2)).ravel(), spread, [row, *ruled]])
        return np.unique(rows.clip(0, bounds[-1] - 1))

    def at(self, rows: Ints, notes: dict[str, Any]) -> Prepared:
        """The times of these rows (rising), with no readings."""
        clock, outline, places = self.clock(rows), self.outline, np.arange(len(rows))
        values = np.broadcast_to(np.nan, (len(rows), len(outline.channels)))
        bounds, elapsed = np.unique(rows.searchsorted(outline.bounds)), clock.ticks / SECOND
        rulings = outline.rulings_on(rows)
        record = replace(outline, values=values, elapsed=elapsed, bounds=bounds, rulings=rulings)
        source = ArraySource(Readings(clock, values, record.channels), values.shape, values.dtype)
        grid = Grid(clock, places, places < 0, places, record, notes, ())
        return Prepared(source, grid, record, covariates=self.covariates_at(rows, record))

    def last_reading(self, before: int, column: int) -> tuple[float, Any]:
        """A channel's last sound reading before a row, and its time."""
        length = ChunkSizes.of(len(self.outline.channels)).rows
        for stop in range(before, 0, -length):
            whole, start = self(), max(stop - length, 0)
            if len(
                read := start + np.flatnonzero(screened(whole, column, start, stop).record.known)
            ):
                return whole.values[read[-1], column], self.times(read)[-1]
        return NO_READING

    def _mapped(self, name: str, kind: Any) -> np.ndarray:
        return np.asarray(np.memmap(self.folder / name, kind, "r"))
