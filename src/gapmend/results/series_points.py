"""The series of a fill that can be plotted, as points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from gapmend.engine.gap_table import gaps_in
from gapmend.engine.offsets.events import Offset
from gapmend.inputs.prepared import Prepared
from gapmend.plots.thinning import BLANK, OFTEN_WARNED, WARNED, Points
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.channel import Channel, Trigger, Watched
from gapmend.record.codes import Reason
from gapmend.record.gaps import Gaps
from gapmend.record.record import DAY_SECONDS, Flag, Record
from gapmend.results.continuous import stitched
from gapmend.results.figures.trailing import trailing_rate
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Floats

RATE_WINDOWS = (10, 60, 600, 3600, *(DAY_SECONDS * days for days in (0.25, 1, 7, 30, 90, 365)))
OFTEN = 20  # gaps of one channel with the same findings
WINDOWS_IN_SPAN = 600  # at most


class Series(NamedTuple):
    column: int  # among the channels or, for a covariate, among those
    view: Watched | Literal["covariate"] = "value"
    seconds: float = 0.0  # over which a rate is taken


def rate_seconds(trigger: Trigger, record: Record) -> float:
    """The time over which it takes the rate, if it does."""
    if trigger.on != "rate" or not trigger.over:
        return 0.0
    return trigger.over.amount * (1 if trigger.over.unit == "seconds" else record.step or 1)


def rate_series(record: Record, column: int, steps: int) -> list[Series]:
    """Over the times of the channel's rate triggers, or else over one that suits `steps` rows.

    Vibration and separate runs have none, unless a trigger asks for it.
    """
    windows = list(
        filter(None, (rate_seconds(each, record) for each in record.channels[column].triggers))
    )
    if not windows and not record.runs and (step := record.step or _mean_step(record, steps)) >= 1:
        span = step * steps
        # A shorter time than a day would show the daily cycle, and not the movement.
        least = max(2 * step, span / WINDOWS_IN_SPAN, DAY_SECONDS * (span > 10 * DAY_SECONDS))
        windows = [each for each in RATE_WINDOWS if least <= each < span / 4][:1]
    return [Series(column, "rate", seconds) for seconds in dict.fromkeys(windows)]


def _mean_step(record: Record, steps: int) -> float:
    return float(np.ptp(record.elapsed)) / steps


def every_series(part: FilledRecord, record: Record, steps: int) -> Iterator[Series]:
    """All that a report on `steps` rows of a record may draw."""
    for column in range(len(record.channels)):
        yield from (Series(column), Series(column, "stitched"), *rate_series(record, column, steps))
    yield from (Series(k, "covariate") for k in range(len(covariates_of(part.prepared))))


def covariates_of(prepared: Prepared) -> list[Channel]:
    """The channels of other files. On several clocks, each has the table's others among its own."""
    others = (prepared.clocks or (prepared,))[0].covariates
    own = column_numbers(prepared.record.channels)
    return [each for each in others.record.channels if each.name not in own] if others else []


def event_times(offsets: Sequence[Offset], column: int) -> list[Any]:
    """Those of the offsets that are taken out of a channel."""
    return [each.time for each in offsets if each.channel == column and each.basis != "undeclared"]


def column_numbers(channels: Sequence[Channel]) -> dict[str, int]:
    return {channel.name: column for column, channel in enumerate(channels)}


@dataclass(frozen=True, eq=False)
class SeriesPoints:
    """For a whole record, a period, or a part of a large record. Only flags are copied."""

    filled: FilledRecord
    time_axis: TimeAxis

    @classmethod
    def of(cls, filled: FilledRecord) -> Self:
        return cls(filled, TimeAxis.of(filled.prepared))

    def __call__(self, series: Series) -> Points | None:
        """None where there is no such series: a channel without offsets has no stitched one."""
        column, view, seconds = series
        if view == "covariate":
            return self._covariate(covariates_of(self.filled.prepared)[column].name)
        if own := self._clocks.get(self.filled.channels[column].name):
            return own[0](series._replace(column=own[1]))
        if view == "stitched":
            has_offsets = event_times(self.filled.offsets, column)
            return self._stitched.recorded(column) if has_offsets else None
        return self._rate(column, seconds) if view == "rate" else self.recorded(column)

    @cached_property
    def _clocks(self) -> "dict[str, tuple[SeriesPoints, int]]":
        """For a table on several clocks: by a channel's name, its clock and its column there."""
        return {
            channel.name: (own, column)
            for own in map(SeriesPoints.of, self.filled.clocks)
            for column, channel in enumerate(own.filled.channels)
        }

    @cached_property
    def _stitched(self) -> "SeriesPoints":
        return SeriesPoints(stitched(self.filled), self.time_axis)

    def _rate(self, column: int, seconds: float) -> Points:
        numbers, measured = trailing_rate(self.filled, column, seconds)
        known = np.isfinite(numbers).all(axis=0)
        flags = np.select([~known, measured], [BLANK, Flag.MEASURED], Flag.FILLED)
        return self._on_grid(list(np.where(known, numbers, np.nan)), flags)

    def _on_grid(self, numbers: list[Floats], flags: np.ndarray) -> Points:
        prepared = self.filled.prepared
        x = self.time_axis.places[prepared.grid.on_grid]
        return Points.of(x, numbers, flags, prepared.record.bounds[1:-1])

    def _covariate(self, name: str) -> Points | None:
        own = SeriesPoints.of(self.filled.clocks[0]) if self.filled.clocks else self
        if not (others := own.filled.prepared.covariates):
            return None
        values = others.record.values[:, column_numbers(others.record.channels)[name]]
        return own._on_grid([values] * 3, np.isnan(values) * Flag.MISSING)

    def recorded(self, column: int) -> Points:
        if own := self._clocks.get(self.filled.channels[column].name):
            return own[0].recorded(own[1])
        numbers, axis = [each[:, column] for each in self._numbers], self.time_axis
        return Points.of(axis.places, numbers, self.flags(column), axis.bounds[1:-1])

    def flags(self, column: int) -> np.ndarray:
        """With those that only plots tell apart."""
        flags, on_grid = self.filled.flags[:, column].copy(), self.filled.prepared.grid.on_grid
        for flag, gaps in self._special.items():
            flags[on_grid[gaps[gaps.channel == column].cells[0]]] = flag
        return flags

    @cached_property
    def _numbers(self) -> tuple[Floats, ...]:
        return self.filled.values, *self.filled.bounds

    @cached_property
    def _special(self) -> dict[int, Gaps]:
        table = self.filled.arrays.gap_table
        warned = (table["flag"] == Flag.FILLED) & (table["checks"] != 0)
        often = table.groupby(["channel", "checks"])["flag"].transform("size") > OFTEN
        chosen = {
            WARNED: warned & ~often,
            OFTEN_WARNED: warned & often,
            BLANK: table["reason"] == Reason.OUT_OF_SERVICE,
        }
        bounds = self.filled.prepared.record.bounds
        return {flag: gaps_in(table[own], bounds) for flag, own in chosen.items()}
