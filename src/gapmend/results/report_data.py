"""What a report is drawn from. It stays small for any record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gapmend.plots.thinning import FLAGS, Points
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.channel import Channel
from gapmend.record.clock import stamps_of
from gapmend.record.record import Record
from gapmend.results.filled_record import FilledRecord
from gapmend.results.series_points import Series, SeriesPoints, covariate_series
from gapmend.results.summary import Summary
from gapmend.support.arrays import Ints

MOST_STRETCHES = 4000
MOST_CELLS = 500_000  # stretches × channels


@dataclass(frozen=True, eq=False)
class Tally:
    """The count of each flag in short stretches of rows, for the availability map."""

    rows: Ints  # the first of each stretch
    stamps: Ints  # of those rows
    counts: Ints  # stretches × channels × the flags of plots

    @classmethod
    def of(cls, series: SeriesPoints, first: int, total: int) -> Self:
        """Of a part that begins with row `first`, among `total` rows in all."""
        grid, width = series.filled.prepared.grid, len(series.filled.channels)
        steps, length = len(grid.on_grid), max(total // min(MOST_STRETCHES, MOST_CELLS // width), 1)
        starts = np.union1d(np.arange(0, steps, length), [steps - 1])
        cells = np.repeat(np.arange(len(starts)) * FLAGS, np.diff(starts, append=steps))
        counts = [
            np.bincount(cells + series.flags(column)[grid.on_grid], minlength=len(starts) * FLAGS)
            for column in range(width)
        ]
        stamps = stamps_of(grid.clock[grid.on_grid[starts]])
        return cls(first + starts, stamps, np.reshape(counts, (width, -1, FLAGS)).swapaxes(0, 1))

    def __add__(self, later: Self) -> Self:
        return type(self)(
            *map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class ReportData:
    summary: Summary
    time_axis: TimeAxis
    points: Callable[[Series], Points | None]  # thinned, if the record is large
    tally: Tally
    gaps: pd.DataFrame  # of a large record, only the longest of each kind
    unthinned: tuple[Record, np.ndarray]  # some unbroken stretches as filled, and their flags

    @classmethod
    def of(cls, filled: FilledRecord, summary: Summary) -> Self:
        series = SeriesPoints.of(filled)
        tally = Tally.of(series, 0, len(filled.prepared.record))
        unthinned = filled.prepared.record.with_values(filled.arrays.values), filled.arrays.flags
        return cls(summary, series.time_axis, series, tally, filled.gaps, unthinned)

    @cached_property
    def recorded(self) -> list[Points]:
        """Of each channel."""
        return list(
            filter(None, (self.points(Series(k)) for k in range(len(self.summary.channels))))
        )

    @property
    def covariates(self) -> list[Series]:
        return covariate_series(self.summary.prepared)

    def channel(self, series: Series) -> Channel:
        others = self.summary.prepared.covariates
        own = (
            others.record.channels
            if others and series.view == "covariate"
            else self.summary.channels
        )
        return own[series.column]
