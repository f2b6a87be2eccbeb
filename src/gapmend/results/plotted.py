"""A fill's channels as plots, with their trigger levels and findings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import pandas as pd

from gapmend.plots.channel_plot import WINDOW_POINTS, ChannelPlot
from gapmend.plots.figures import Figure
from gapmend.plots.marks import Mark
from gapmend.plots.time_axis import Span, TimeAxis
from gapmend.record.channel import Channel, Trigger
from gapmend.results.filled_record import FilledRecord
from gapmend.results.series_points import SeriesPoints, column_numbers, event_times

MOST_COMMAS = 8  # in one name


@dataclass(frozen=True, eq=False)
class RecordPlots:
    """Each plot is made when it is first asked for, and kept. See `marks_of` for `findings`."""

    series: SeriesPoints
    findings: pd.DataFrame
    _made: dict[int, ChannelPlot] = field(default_factory=dict)

    @classmethod
    def of(cls, filled: FilledRecord, findings: pd.DataFrame) -> Self:
        return cls(SeriesPoints.of(filled), findings)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.series.filled.channels

    @property
    def time_axis(self) -> TimeAxis:
        return self.series.time_axis

    def figure(self, column: int, span: Span | None = None, most: int = WINDOW_POINTS) -> Figure:
        """See `ChannelPlot.figure`."""
        return self.plot(column).figure(span, most)

    def plot(self, column: int) -> ChannelPlot:
        if column not in self._made:
            channel, level = self.channels[column], self.series.filled.request.policy.level
            lines = trigger_lines(each for each in channel.triggers if each.on == "value")
            points, marks = self.series.recorded(column), self.marks[column]
            self._made[column] = ChannelPlot(
                points,
                self.time_axis,
                channel.unit,
                level,
                lines,
                marks,
                events=event_times(self.series.filled.offsets, column),
            )
        return self._made[column]

    def columns_of(self, names: str) -> list[int]:
        return columns_named(names, column_numbers(self.channels))

    @cached_property
    def marks(self) -> list[list[Mark]]:
        return marks_of(self.findings, self.channels, self.time_axis)


def trigger_lines(triggers: Iterable[Trigger]) -> dict[str, float]:
    return {
        f"trigger {each.name}: {each.level:.10g}"
        if each.name
        else f"trigger {each.level:.10g}": each.level
        for each in triggers
    }


def columns_named(names: str, columns: Mapping[str, int]) -> list[int]:
    """The channels that a finding names, in its order. A name may itself hold a comma."""
    found, pieces = [], names.split(", ")
    while pieces:
        counts = range(min(len(pieces), MOST_COMMAS + 1), 0, -1)
        count = next((k for k in counts if ", ".join(pieces[:k]) in columns), 1)
        found.append(columns.get(", ".join(pieces[:count])))
        del pieces[:count]
    return [column for column in found if column is not None]


def marks_of(
    findings: pd.DataFrame, channels: Sequence[Channel], time_axis: TimeAxis
) -> list[list[Mark]]:
    """For each channel, from a table like `Result.findings`. One of no channel is on every plot.

    A row's index is its key, and its `label`, if there is such a column, is written beside it.
    """
    marks, columns = [list[Mark]() for _ in channels], column_numbers(channels)
    grades = findings["severity"].mask(findings["acknowledged"].astype(bool), "acknowledged")
    labels = findings["label"] if "label" in findings else [""] * len(findings)
    spans = map(tuple, time_axis.spans(findings).tolist())
    found = map(Mark, findings.index.tolist(), spans, grades, findings["message"], labels)
    named = {names: columns_named(names, columns) for names in findings["channel"].unique()}
    for names, mark in zip(findings["channel"], found, strict=True):
        for column in named[names] or range(len(marks)):
            marks[column].append(mark)
    return marks
