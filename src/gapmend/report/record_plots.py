"""The report's plots of the record: movement over its drivers, velocity, and each sensor."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapmend.plots.budgets import MOST_THINNED, most_points, most_warned
from gapmend.plots.channel_plot import ChannelPlot
from gapmend.plots.marks import Mark
from gapmend.record.channel import Trigger
from gapmend.record.clock import duration_text
from gapmend.record.codes import Code
from gapmend.report.findings import MOST_ROWS, Findings, Row
from gapmend.report.movement import inverse
from gapmend.report.overview import Overview
from gapmend.report.page import Link, Plot, cut_note, some_links
from gapmend.report.tables import sensor_key
from gapmend.results.plotted import marks_of, trigger_lines
from gapmend.results.report_data import ReportData
from gapmend.results.series_points import Series, event_times, rate_seconds

MOST_COVARIATES = 24
MOST_LINKS = 20
DRIVER_HEIGHT = 150  # pixels
KEYS = {"value": "driver", "stitched": "movement", "rate": "velocity", "covariate": "covariate"}
SOUND = {"rate": "from readings", "covariate": "from its readings"}


@dataclass(frozen=True)
class Stack:
    plots: list[Plot]
    cut: str = ""

    @property
    def notes(self) -> list[str]:
        """Those of every plot, which are given once."""
        every = [plot.figure["notes"] for plot in self.plots]
        return [note for note in every[0] if all(note in own for own in every)]


@dataclass(frozen=True, eq=False)
class ReportPlots:
    data: ReportData
    overview: Overview

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.data, self._finding_plot)

    def sensors(self) -> Stack:
        """Every channel, and then the covariates that are not drawn among the drivers."""
        count = len(self.data.recorded)
        most = most_points(self.data.summary.totals.steps, count)
        plots = [
            replace(self._plot(sensor_key(k), Series(k), most), column=k) for k in range(count)
        ]
        others = [each for each in self.data.covariates if each not in self.overview.drivers]
        drawn = [self._plot(_key(each), each, most) for each in others[:MOST_COVARIATES]]
        cut = cut_note(len(drawn), len(others), "", "channels of other files")
        return Stack(plots + drawn, cut)

    def movement(self) -> Stack:
        moving, total = self.overview.movement, len(self.overview.trends)
        plots = [self._plot(_key(each), each) for each in moving + self.overview.drivers]
        rest = "Every sensor has its own plot further on."
        return Stack(plots, cut_note(len(moving), total, rest, "sensors that move"))

    def velocities(self) -> Stack:
        plots = []
        for series in self.overview.rates:
            drawn = self._channel_plot(key := _key(series), series)
            plots.append(velocity := self._plot(key, series, drawn=drawn))
            window = series.seconds * (1000 if self.data.time_axis.dated else 1)
            inverted = inverse(drawn.points, self.overview.trends[series.column], window)
            if np.isfinite(inverted.value).sum() > 1:
                unit = f"days per {self.data.channel(series).unit or 'unit'}"
                drawn = replace(drawn, points=inverted, unit=unit, triggers={}, marks=())
                figure, remark = drawn.figure(None, MOST_THINNED), f"inverse {velocity.remark}"
                plots.append(Plot(f"inverse-{key}", velocity.title, figure, remark))
        return Stack(plots)

    def trigger_plot(self, column: int, trigger: Trigger) -> str:
        """The key of the plot that has its level."""
        seconds = rate_seconds(
            trigger, self.data.record_of(self.data.summary.channels[column].name)
        )
        return (
            sensor_key(column)
            if trigger.on == "value"
            else _key(Series(column, trigger.on, seconds))
        )

    def _finding_plot(self, column: int, row: Row) -> str:
        if row["code"] == Code.TRIGGER:
            label = self.data.summary.triggers.label_of(row["channel"], row["message"])
            for each in self.data.summary.channels[column].triggers:
                if each.label == label:
                    return self.trigger_plot(column, each)
        return sensor_key(column)

    def _plot(
        self, key: str, series: Series, most: int = MOST_THINNED, drawn: ChannelPlot | None = None
    ) -> Plot:
        drawn = drawn or self._channel_plot(key, series)
        remarks = {
            "stitched": "with the offsets at its events taken out" * self._has_offsets(series),
            "rate": f"velocity over {duration_text(series.seconds)}",
            "covariate": "from another file",
        }
        links = [
            Link(each.label, f"finding-{each.key}") if int(each.key) <= MOST_ROWS else each.label
            for each in drawn.marks
            if each.label
        ]
        figure, name = drawn.figure(None, most, self._most_warned), self.data.channel(series).name
        return Plot(key, name, figure, remarks.get(series.view, ""), some_links(links, MOST_LINKS))

    def _channel_plot(self, key: str, series: Series) -> ChannelPlot:
        data, (column, view, _) = self.data, series
        channel, points = data.channel(series), data.points(series) or data.recorded[column]
        unit = f"{channel.unit} a day".strip() if view == "rate" else channel.unit
        plot = ChannelPlot(points, data.time_axis, unit, data.summary.request.policy.level)
        plot = replace(plot, sound=SOUND.get(view, plot.sound), fits_band=view != "rate")
        if view == "covariate" or key == _key(Series(column)):
            return replace(plot, height=DRIVER_HEIGHT)
        as_recorded = view != "rate" and not self._has_offsets(series)
        triggers = (
            each
            for each in channel.triggers
            if self.trigger_plot(column, each) == key or (as_recorded and each.on == "value")
        )
        return replace(
            plot,
            triggers=trigger_lines(triggers),
            marks=self._marks_on(key, series),
            events=event_times(data.summary.offsets, column),
        )

    def _has_offsets(self, series: Series) -> bool:
        return series.view == "stitched" and self.data.points(series) is not None

    def _marks_on(self, key: str, series: Series) -> list[Mark]:
        """Notes are on a sensor's own plot alone, and a velocity has those that lead to it."""
        column, rows = series.column, self.findings.rows
        marks = [each for each in self._marks[column] if each.label or key == sensor_key(column)]
        if series.view != "rate":
            return marks
        return [m for m in marks if key == self._finding_plot(column, rows[int(m.key) - 1])]

    @cached_property
    def _marks(self) -> list[list[Mark]]:
        return marks_of(self.findings.for_plots(), self.data.summary.channels, self.data.time_axis)

    @cached_property
    def _most_warned(self) -> int:
        return most_warned(self.data.recorded)


def _key(series: Series) -> str:
    milliseconds = f"-{round(1000 * series.seconds)}" * bool(series.seconds)
    return f"{KEYS[series.view]}-{series.column + 1}{milliseconds}"
