"""A site's fill on one clock: its channels, their plots, and all its findings in one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapmend.plots.channel_plot import ChannelPlot
from gapmend.plots.time_axis import Span, TimeAxis
from gapmend.record.channel import Channel, Watched
from gapmend.record.clock import duration_text
from gapmend.record.codes import Code
from gapmend.record.record import DAY_SECONDS, Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.results.findings import COLUMNS, SEVERITIES
from gapmend.results.plotted import RecordPlots, trigger_lines
from gapmend.results.series_points import Series, SeriesPoints, rate_series
from gapmend.review.logger import Logger
from gapmend.support.errors import InputError
from gapmend.support.text import counted

PLACE = ["code", "channel", "start", "end"]
MOST_POINTS = 1000  # in a plot: about one for each pixel. Painting more is what slows a zoom
MOST_MARKED_NOTES = 30  # on one channel's plot
SUGGESTED = 50  # a stretch that is offered is one part in this many of the record


@dataclass(frozen=True, eq=False)
class Sensor:
    logger: Logger
    plots: RecordPlots
    column: int
    _made: dict[Watched, tuple[ChannelPlot, str]] = field(default_factory=dict)

    @property
    def channel(self) -> Channel:
        return self.logger.filled.channels[self.column]

    @property
    def key(self) -> str:
        return f"{self.logger.title}/{self.channel.name}"

    @cached_property
    def on_own_clock(self) -> tuple[FilledRecord, int]:
        """Its record and column. A table may hold the channels of several clocks."""
        for own in self.logger.filled.clocks:
            if self.channel.name in (names := [each.name for each in own.channels]):
                return own, names.index(self.channel.name)
        return self.logger.filled, self.column

    def change(self, span: Span) -> str:
        """From the first sound reading in a span to the last, as a period's net change is taken."""
        filled, rows = self.logger.filled, self.plots.time_axis.rows(span)
        sound = rows.start + np.flatnonzero(filled.flags[rows, self.column] == Flag.MEASURED)
        has_change = self.channel.has_level and self.channel.kind != "angle"
        if len(sound) < 2 or not has_change or filled.prepared.record.runs:
            return ""
        (first, last), values = filled.times[sound[[0, -1]]], filled.values[:, self.column]
        own = [o for o in filled.offsets if o.channel == self.column and first < o.time <= last]
        taken = [each for each in own if each.basis != "undeclared" and each.continues is None]
        change = values[sound[-1]] - values[sound[0]] - sum(each.size for each in taken)
        reach, jumps = (
            np.hypot.reduce([0, *(each.reach for each in taken)]),
            sum(o.basis == "undeclared" for o in own),
        )
        amount = f"{change:+.4g}" + f" ± {reach:.2g}" * bool(reach) + f" {self.channel.unit}"
        notes = [
            f"with {counted(len(taken), 'reset')} taken out" * bool(taken),
            f"counting {counted(jumps, 'jump')} as movement" * bool(jumps),
        ]
        return ", ".join(filter(None, [f"Change in view: {amount.strip()}", *notes])) + "."

    def plot(self, view: Watched) -> tuple[ChannelPlot, str]:
        """With a remark on what it shows. A channel that lacks the `view` shows its readings."""
        if view not in self._made:
            self._made[view] = self._plot(view)
        return self._made[view]

    def _plot(self, view: Watched) -> tuple[ChannelPlot, str]:
        plot, record = self.plots.plot(self.column), self.logger.filled.whole.prepared.record
        series, remark = Series(self.column, view), "Total movement."
        if view == "rate":
            is_level = self.channel.kind not in ("rain", "status")
            if not (rates := rate_series(record, self.column, len(record)) * is_level):
                return plot, "It has no rate, so these are its readings."
            series, remark = rates[0], f"The rate over {duration_text(rates[0].seconds)}."
            plot = replace(plot, unit=f"{plot.unit} a day".strip(), sound="from readings")
        points = None if view == "value" else self.plots.series(series)
        on = {view} if points else {"value", view}
        lines = trigger_lines(each for each in self.channel.triggers if each.on in on)
        return replace(plot, points=points or plot.points, triggers=lines), remark * bool(points)


@dataclass(frozen=True, eq=False)
class SiteView:
    loggers: Sequence[Logger] = ()

    @cached_property
    def zone(self) -> tzinfo | None:
        """The first logger's, in which every time is shown."""
        return self.loggers[0].filled.prepared.grid.clock.zone if self.loggers else None

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Ranked. The index is made from what each is about, so it outlasts a new fill."""
        tables = [self._findings_of(number) for number in range(len(self.loggers))]
        empty = pd.DataFrame(columns=[*COLUMNS, "count", "logger", "shelf"])
        table = pd.concat([each for each in tables if len(each)] or [empty])
        grades = table["severity"].map(SEVERITIES.index)
        return table.iloc[np.lexsort((table["code"] != Code.TRIGGER, grades))]

    def _findings_of(self, number: int) -> pd.DataFrame:
        table = self.loggers[number].findings
        if self.zone:
            table = table.assign(**{k: table[k].dt.tz_convert(self.zone) for k in ("start", "end")})
        about = table[[*PLACE, "severity", "trigger"]].assign(file=self.loggers[number].title)
        about["twin"] = about.groupby(list(about), dropna=False).cumcount()
        ids = pd.util.hash_pandas_object(about, index=False).to_numpy() >> 12  # as JavaScript holds
        shelf = np.select(
            [table["settled"], table["severity"] != "note", table["code"] == Code.SUSPECT],
            ["settled", "open", "suspect"],
            "notes",
        )
        return table.assign(logger=number, shelf=shelf).set_axis(pd.Index(ids.astype(np.int64)))

    @cached_property
    def plots(self) -> list[RecordPlots]:
        """For each logger."""
        return [self._plots_of(number) for number in range(len(self.loggers))]

    def _plots_of(self, number: int) -> RecordPlots:
        filled, table = self.loggers[number].filled, self.findings
        prepared, table = filled.prepared, table[table["logger"] == number]
        if prepared.grid.clock.zone != self.zone:
            clock = replace(prepared.grid.clock, zone=self.zone, shift=None)
            prepared = replace(prepared, grid=replace(prepared.grid, clock=clock))
        is_note = table["severity"] == "note"
        largest = table[is_note].groupby("channel")["size"].rank(method="first", ascending=False)
        marked = table[~table.index.isin(largest.index[largest > MOST_MARKED_NOTES])]
        return RecordPlots(SeriesPoints(filled, TimeAxis.of(prepared)), marked)

    @cached_property
    def sensors(self) -> dict[str, Sensor]:
        every = (
            Sensor(logger, plots, column)
            for logger, plots in zip(self.loggers, self.plots, strict=True)
            for column in range(len(logger.names))
        )
        return {each.key: each for each in every}

    @cached_property
    def extent(self) -> Span:
        """Of the loggers that are filled."""
        own = [
            p.time_axis.whole for p, e in zip(self.plots, self.loggers, strict=True) if not e.helps
        ]
        return min((each[0] for each in own), default=0), max((each[1] for each in own), default=0)

    @property
    def usual_period(self) -> str:
        """For figures."""
        dated = all(each.time_axis.dated for each in self.plots)
        seconds = (self.extent[1] - self.extent[0]) / (1000 if dated else 1)
        if dated and seconds > 5 * DAY_SECONDS:
            return "month" if seconds > 400 * DAY_SECONDS else "day"
        return "1h" if seconds > 5 * 3600 else "1min" if seconds > 300 else "1s"

    def sensor(self, key: str) -> Sensor:
        if key not in self.sensors:
            raise InputError(f"There is no channel {key} on the page any more.")
        return self.sensors[key]

    def chosen(self, ids: Sequence[int]) -> pd.DataFrame:
        if not ids or not pd.Index(ids).isin(self.findings.index).all():
            raise InputError(
                "That finding has changed, or was settled meanwhile. Look at it again."
            )
        return self.findings.loc[list(ids)]

    def names_in(self, finding: Any) -> list[str]:
        columns = self.plots[finding.logger].columns_of(finding.channel)
        return [self.loggers[finding.logger].filled.channels[column].name for column in columns]

    def stretch(self, sensor: Sensor, span: Span | None, suggest: bool) -> tuple[Any, Any, int]:
        """The times of the first and last row in a span, or of the nearest; and their run.

        To `suggest` is to pick some rows in it, near its middle, that were all measured.
        """
        axis, filled = sensor.plots.time_axis, sensor.logger.filled
        span = span or axis.whole
        rows = np.arange(len(axis.places))[axis.rows(span)]
        if not len(rows):
            rows = np.abs(axis.places - np.mean(span)).argmin(0, keepdims=True)
        if suggest:
            length = max(min(len(rows) // 5, len(axis.places) // SUGGESTED), 1)
            lost = np.append(0, np.cumsum(filled.flags[rows, sensor.column] != Flag.MEASURED))
            lost = lost[length:] - lost[:-length]
            first = np.lexsort((np.abs(np.arange(len(lost)) - len(lost) // 2), lost))[0]
            rows = rows[first : first + length]
        run = int(axis.bounds.searchsorted(rows[len(rows) // 2], side="right")) - 1
        if filled.prepared.record.runs:
            rows = rows.clip(axis.bounds[run], axis.bounds[run + 1] - 1)
        times = filled.prepared.cell_clock(rows[[0, -1]], np.full(2, sensor.column))
        start, end = (replace(times, zone=self.zone) if self.zone else times).index()
        return start, end, run
