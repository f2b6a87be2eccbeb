"""A large record's result, made small enough to report on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.plots.budgets import MOST_WARNED_OF_ONE, most_points, most_warned
from gapmend.plots.thinning import NEW_SEGMENT, Points
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.record import Record
from gapmend.results.filled_record import FilledRecord
from gapmend.results.report_data import ReportData, Tally
from gapmend.results.series_points import Series, SeriesPoints, every_series
from gapmend.results.summary import Summary
from gapmend.support.arrays import Floats, Ints

MOST_GAPS = 1000  # for each flag, with and without a warning
UNTHINNED = 6  # runs of rows that are kept as they are; together they are as long as a chunk


@dataclass(frozen=True)
class Cells:
    """Some unbroken rows of a fill."""

    rows: Ints
    values: Floats
    flags: np.ndarray

    @classmethod
    def of(cls, arrays: FilledArrays, first: int, rows: tuple[int, int]) -> list[Self]:
        """The part's share of a few stretches that are spread over the record's `rows`."""
        (start, stop), (steps, width) = rows, arrays.values.shape
        length = ChunkSizes.of(width).rows // UNTHINNED
        marks = np.linspace(start, stop, UNTHINNED, endpoint=False).astype(int) - first
        ranges = [np.arange(max(mark, 0), min(mark + length, steps)) for mark in marks.tolist()]
        if stop - start < UNTHINNED * length:
            ranges = [np.arange(steps)]
        return [
            cls(first + own, arrays.values[own], arrays.flags[own]) for own in ranges if len(own)
        ]


@dataclass(frozen=True)
class Excerpt:
    """What the report needs of one or more parts, besides their summary."""

    points: dict[Series, Points]
    most: int  # of each series, for the whole record
    tally: Tally
    unthinned: list[Cells]
    gaps: pd.DataFrame  # the longest

    @classmethod
    def of(cls, part: FilledRecord, record: Record, rows: tuple[int, int]) -> Self:
        """Of a part among those `rows` of the record that are reported on."""
        series, first, total = SeriesPoints.of(part), part.first_row, rows[1] - rows[0]
        most, points = most_points(total, len(part.channels)), {}
        share = -(-most * len(part.arrays.values) // total)
        for each in every_series(part, record, total):
            if own := series(each):
                own.skipped[0] = NEW_SEGMENT * (first in record.bounds)
                points[each] = own.thinned(share, MOST_WARNED_OF_ONE)
        return cls(
            points,
            most,
            Tally.of(series, first, total),
            Cells.of(part.arrays, first, rows),
            part.gaps,
        )

    def __add__(self, later: Self) -> Self:
        gaps = pd.concat([self.gaps, later.gaps], ignore_index=True)
        gaps = gaps.sort_values("steps", ascending=False, kind="stable")
        longest = gaps.groupby(["flag", "code", gaps["warning"] == ""], observed=True).head(
            MOST_GAPS
        )
        points = {key: Points.joined([own, later.points[key]]) for key, own in self.points.items()}
        warned = most_warned(own for key, own in points.items() if key.view == "value")
        for key, own in points.items():
            if own.warned_gaps > warned:
                points[key] = own.thinned(self.most, warned)
        return type(self)(
            points, self.most, self.tally + later.tally, self.unthinned + later.unthinned, longest
        )

    def report_data(self, mapped: MappedRecord, summary: Summary) -> ReportData:
        time_axis = TimeAxis.of(mapped.at(self.tally.rows, summary.prepared.notes))
        rows, values, flags = map(
            np.concatenate, zip(*(vars(each).values() for each in self.unthinned), strict=True)
        )
        prepared = mapped.at(rows, summary.prepared.notes)
        bounds = np.union1d(prepared.record.bounds, np.flatnonzero(np.diff(rows) > 1) + 1)
        unthinned = replace(prepared.record, values=values, bounds=bounds)
        return ReportData(
            summary, time_axis, self.points.get, self.tally, self.gaps, (unthinned, flags)
        )
