"""A fill's channels as plots, with their trigger levels and findings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.gap_table import PLACE
from gapmend.plots.channel_plot import WINDOW_POINTS, ChannelPlot
from gapmend.plots.figures import Figure
from gapmend.plots.marks import Mark
from gapmend.plots.thinning import WARNED, Points
from gapmend.plots.time_axis import Span, TimeAxis
from gapmend.record.channel import Channel
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord


@dataclass(frozen=True, eq=False)
class RecordPlots:
    """Each plot is made when it is first asked for, and kept.

    `findings` is like `Result.findings`. A row's index is its key on the plot, and its `label`, if
    there is such a column, is written beside its mark.
    """

    channels: Sequence[Channel]
    time_axis: TimeAxis
    points: Callable[[int], Points]  # of a column
    level: float
    findings: pd.DataFrame
    _made: dict[int, ChannelPlot] = field(default_factory=dict)

    @classmethod
    def of(cls, filled: FilledRecord, findings: pd.DataFrame) -> Self:
        time_axis, level = TimeAxis.of(filled.prepared), filled.request.policy.level
        return cls(filled.channels, time_axis, points_of(filled, time_axis), level, findings)

    def figure(self, column: int, span: Span | None = None, most: int = WINDOW_POINTS) -> Figure:
        """See `ChannelPlot.figure`."""
        return self.plot(column).figure(span, most)

    def plot(self, column: int) -> ChannelPlot:
        if column not in self._made:
            channel = self.channels[column]
            on_value = (each for each in channel.triggers if each.on == "value")
            triggers = {f"trigger {each.label}": each.level for each in on_value}
            self._made[column] = ChannelPlot(
                self.points(column),
                self.time_axis,
                channel.unit,
                self.level,
                triggers,
                self.marks[column],
            )
        return self._made[column]

    def columns_of(self, names: str) -> list[int]:
        """The channels that a finding names, in its order. A name may itself hold a comma."""
        columns, pieces = [], names.split(", ")
        while pieces:
            count = len(pieces) if names in self._columns else 1
            while count < len(pieces) and ", ".join(pieces[:count]) not in self._columns:
                count += 1
            columns.append(self._columns.get(", ".join(pieces[:count])))
            del pieces[:count]
        return [column for column in columns if column is not None]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {channel.name: column for column, channel in enumerate(self.channels)}

    @cached_property
    def marks(self) -> list[list[Mark]]:
        """For each channel. A finding about the whole record is on every plot."""
        table, marks = self.findings, [list[Mark]() for _ in self.channels]
        grades = table["severity"].mask(table["acknowledged"].astype(bool), "acknowledged")
        labels = table["label"] if "label" in table else [""] * len(table)
        spans = map(tuple, self.time_axis.spans(table).tolist())
        found = map(Mark, table.index.tolist(), spans, grades, table["message"], labels)
        for names, mark in zip(table["channel"], found, strict=True):
            for column in self.columns_of(names) or range(len(marks)):
                marks[column].append(mark)
        return marks


def points_of(filled: FilledRecord, time_axis: TimeAxis) -> Callable[[int], Points]:
    """What gives all the points of a column. Only their flags are copied."""
    table = filled.arrays.gap_table
    warned = table.loc[(table["flag"] == Flag.FILLED) & (table["checks"] != 0), PLACE].to_numpy(int)
    return partial(_points, filled, filled.bounds, time_axis, warned)


def _points(
    filled: FilledRecord,
    bounds: Sequence[np.ndarray],
    time_axis: TimeAxis,
    warned: np.ndarray,
    column: int,
) -> Points:
    flags, (_, start, stop) = filled.flags[:, column].copy(), warned[warned[:, 0] == column].T
    lengths = stop - start
    steps = np.arange(lengths.sum()) + np.repeat(stop - lengths.cumsum(), lengths)
    flags[filled.prepared.grid.on_grid[steps]] = WARNED
    numbers = [each[:, column] for each in (filled.values, *bounds)]
    return Points.of(time_axis.places, numbers, flags, time_axis.bounds[1:-1])
