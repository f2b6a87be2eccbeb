"""What a report is drawn from. It stays small for any record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from gapmend.plots.thinning import FLAGS, Points
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.channel import Channel
from gapmend.record.clock import stamps_of
from gapmend.record.record import Record
from gapmend.results.figures.figure import Figure
from gapmend.results.figures.table import figure_table
from gapmend.results.filled_record import FilledRecord
from gapmend.results.series_points import (
    Series,
    SeriesPoints,
    column_numbers,
    covariates_of,
    rate_series,
)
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
        due = series.filled.due if series.filled.clocks else None
        counts = [
            np.bincount(own if due is None else own[due[:, column]], minlength=len(starts) * FLAGS)
            for column in range(width)
            for own in [cells + series.flags(column)[grid.on_grid]]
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
    figures: Callable[[Figure], pd.DataFrame] | None = None  # of a record that is in memory

    @classmethod
    def of(cls, filled: FilledRecord, summary: Summary) -> Self:
        series = SeriesPoints.of(filled)
        tally = Tally.of(series, 0, len(filled.prepared.record))
        unthinned = filled.prepared.record.with_values(filled.arrays.values), filled.arrays.flags
        return cls(
            summary,
            series.time_axis,
            series,
            tally,
            filled.gaps,
            unthinned,
            partial(figure_table, filled),
        )

    @cached_property
    def recorded(self) -> list[Points]:
        """Of each channel."""
        return list(
            filter(None, (self.points(Series(k)) for k in range(len(self.summary.channels))))
        )

    @property
    def covariates(self) -> list[Series]:
        return [Series(k, "covariate") for k in range(len(covariates_of(self.summary.prepared)))]

    def channel(self, series: Series) -> Channel:
        is_own = series.view != "covariate"
        return (self.summary.channels if is_own else covariates_of(self.summary.prepared))[
            series.column
        ]

    def record_of(self, name: str) -> Record:
        """That of a channel's own clock."""
        records = (each.record for each in self.summary.prepared.clocks)
        own = (each for each in records if name in column_numbers(each.channels))
        return next(own, self.summary.prepared.record)

    def rates(self, column: int) -> list[Series]:
        record = self.record_of(name := self.summary.channels[column].name)
        steps = self.summary.totals.steps * len(record) // len(self.summary.prepared.record)
        own = rate_series(record, column_numbers(record.channels)[name], max(steps, 1))
        return [each._replace(column=column) for each in own]
