"""The table of a figure, made period by period as a record's parts come in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.inputs.prepared import Prepared
from gapmend.record.clock import SECOND, Clock, duration_text, stamps_of
from gapmend.record.frequency import Calendar
from gapmend.results.figures.amounts import amounts_of
from gapmend.results.figures.figure import Figure
from gapmend.results.figures.sums import KEYS, UNKNOWN, PartSums, merged
from gapmend.results.filled_record import FilledRecord, words
from gapmend.results.period import Period
from gapmend.results.silences import Silences
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

NOTES = {
    "missing": "cells are left missing",
    "outside": "the record covers only part of this period",
    "idle": "the sensor was in service for only part of this period",
    "suspect": "suspect readings are left out",
    "skipped": "it runs from a reading before the previous period, which has none",
    "unstarted": "the period before ends without a sound value",
    "hiding": "a gap in it may hide a jump",
    "jumps": "it holds a jump that is not declared, and that may not be movement",
}


@dataclass(frozen=True)
class Schedule:
    """When readings were due. Of a large record, `prepared` has only enough rows to show that."""

    prepared: Prepared
    steps: int
    period: Period | None

    @property
    def is_steady(self) -> bool:
        uneven = self.prepared.notes.keys() & {"bursts", "steps_seconds", "working_days"}
        return bool(self.prepared.record.step) and not uneven

    def pauses(self) -> tuple[float, float]:
        """The usual time from one row to the next, and the longest that is no loss, in ns."""
        grid, step = self.prepared.grid, (self.prepared.record.step or 0) * SECOND
        pauses = np.diff(grid.clock.ticks[grid.on_grid]).clip(0)
        if self.is_steady or not pauses.any():
            return step or SECOND, step or SECOND
        return float(pauses.sum() / (self.steps - 1)), float(pauses.max())

    def calendars(self, figures: Sequence[Figure]) -> tuple[Calendar, ...]:
        return tuple(map(self.calendar, figures))

    def calendar(self, figure: Figure) -> Calendar:
        clock, record = self.prepared.grid.clock, self.prepared.record
        step = record.step or self.pauses()[0] / SECOND
        if not figure.suits(record.step):
            raise InputError(
                f"The period {figure.period.label!r} is shorter than the record's step of "
                f"{duration_text(step)}. Give a longer one; a month is 1MS."
            )
        first = stamps_of(clock).min()
        first = max(first, self.period.first) if self.period else first
        return Calendar.of(figure.period, Clock(np.array([first]), clock.dated, clock.zone), step)


@dataclass
class Tabulator:
    """Give it the sums of each part in turn. It keeps only the period that is still open."""

    figure: Figure
    schedule: Schedule
    calendar: Calendar
    silences: Silences
    by_length: pd.DataFrame  # as in `FilledArrays`
    open: pd.DataFrame | None = None
    before: pd.DataFrame | None = None  # each channel's latest sums among those that are done
    turns: dict[int, float] = field(default_factory=dict)  # each angle's latest value, unwrapped

    @classmethod
    def of(cls, figure: Figure, schedule: Schedule, by_length: pd.DataFrame) -> Self:
        silences = Silences.of(schedule.prepared, schedule.steps, schedule.period)
        return cls(figure, schedule, schedule.calendar(figure), silences, by_length)

    def add(self, sums: PartSums, is_last: bool) -> pd.DataFrame:
        """The rows of the table that are now complete."""
        is_first = self.open is None
        if sums.lead_in is not None:
            self.before = self._led_in(sums.lead_in)
        table = merged([*([] if self.open is None else [self.open]), self._unwrapped(sums.own)])
        table = self._with_silent_periods(table, is_first, is_last)
        table["outside"] = table.get("outside", 0.0) + self._outside(table, is_first, is_last)
        latest = (table[KEYS[:2]] == table[KEYS[:2]].iloc[-1]).all(axis=1) & (not is_last)
        self.open = table[latest]
        table = self._with_losses(table[~latest]).query("cells > 0")
        return self._presented(self._with_starts(table) if self.figure.is_movement else table)

    def _led_in(self, sums: pd.DataFrame) -> pd.DataFrame:
        """A row long before the period says nothing of the level at its start."""
        period, longest = self.schedule.period, self.schedule.pauses()[1]
        if period and period.first - sums["last_stamp"].iloc[0] > 1.1 * longest:
            sums = sums.assign(last_value=UNKNOWN)
        return self._unwrapped(sums).query("cells > 0")

    def _unwrapped(self, sums: pd.DataFrame) -> pd.DataFrame:
        """Each part counts an angle's turns afresh."""
        for column, channel in enumerate(self.schedule.prepared.record.channels):
            if self.figure.is_movement and channel.kind == "angle":
                own = sums["channel"] == column, ["first_value", "last_value"]
                ends = sums.loc[own].to_numpy()
                if len(known := ends[np.isfinite(ends)]):
                    turns = round((self.turns.get(column, known[0]) - known[0]) / channel.turn)
                    sums.loc[own] = ends + turns * channel.turn
                    self.turns[column] = known[-1] + turns * channel.turn
        return sums

    def _limits(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        numbers = table["period"].to_numpy(np.int64)
        first, after = (self.calendar.starts(numbers + k).ticks.astype(np.float64) for k in (0, 1))
        return first, after

    def _with_silent_periods(
        self, table: pd.DataFrame, is_first: bool, is_last: bool
    ) -> pd.DataFrame:
        """Those in which readings were due, but that have no rows."""
        low = -np.inf if is_first else table["period"].iloc[0]
        high = np.inf if is_last else table["period"].iloc[-1]
        ends = self.calendar.numbers(self.calendar.clock.moved(self.silences.spans.ravel()))
        silent = [np.arange(max(a, low), min(b, high) + 1) for a, b in ends.reshape(-1, 2)]
        numbers = np.setdiff1d(np.concatenate([[], *silent]), table["period"]).astype(np.int64)
        if not len(numbers):
            return table
        keys: list[Any] = [[0], numbers, range(len(self.schedule.prepared.record.channels))]
        return merged([table, pd.MultiIndex.from_product(keys, names=KEYS).to_frame(index=False)])

    def _outside(self, table: pd.DataFrame, is_first: bool, is_last: bool) -> Floats:
        """The steps by which the first and last period of each run reach beyond its rows."""
        (first, after), (usual, longest) = self._limits(table), self.schedule.pauses()
        period, run = table.groupby("run")["period"].transform, table["run"]
        opens = (table["period"] == period("min")) & (is_first | (run != run.iloc[0]))
        closes = (table["period"] == period("max")) & (is_last | (run != run.iloc[-1]))
        if asked := self.schedule.period:  # within it, time without rows is a silence
            opens, closes = opens & (asked.first > first), closes & (asked.last < after - SECOND)
        silent = self.silences.spans.astype(np.float64)
        early = np.fmin(table["first_stamp"].to_numpy(), silent.min(initial=np.inf)) - first
        late = after - np.fmax(table["last_stamp"].to_numpy(), silent.max(initial=-np.inf))
        before = np.where(opens & (early >= 0.98 * longest), np.floor(early / usual + 0.02), 0)
        return before + np.where(closes & (late > 1.1 * longest), np.floor(late / usual - 0.1), 0)

    def _with_losses(self, table: pd.DataFrame) -> pd.DataFrame:
        """Readings that were due in a silence are missing too."""
        (first, after), channel = self._limits(table), table["channel"].to_numpy(int)
        lost = self.silences.lost(first, after, channel)
        table = table.assign(idle=table["rows"] - table["cells"], skipped=False, unstarted=False)
        table = table.assign(cells=table["cells"] + lost, missing=table["missing"] + lost)
        if self.figure.is_movement:
            early = self.silences.lost(first, np.fmin(table["first_stamp"], after), channel)
            late = self.silences.lost(np.fmax(table["last_stamp"], first), after, channel)
            table.loc[early > 0, "first_value"] = table.loc[late > 0, "last_value"] = UNKNOWN
        return table

    def _with_starts(self, table: pd.DataFrame) -> pd.DataFrame:
        """A change runs from the last cell of the period before, so that changes add up."""
        every = pd.concat(
            [*([] if self.before is None else [self.before]), table], ignore_index=True
        )
        self.before = every.groupby("channel").tail(1)
        lasts = [name for name in table.columns if name.startswith("last_")]
        earlier = (
            every.groupby(["run", "channel"])[["period", *lasts]]
            .shift()
            .iloc[len(every) - len(table) :]
        )
        follows = earlier["last_value"].notna().to_numpy()
        table = table.assign(skipped=table["period"].to_numpy() - earlier["period"].to_numpy() > 1)
        table["unstarted"] = follows & (earlier["last_value"].to_numpy() == UNKNOWN)
        firsts = {name: name.replace("last_", "first_") for name in lasts}
        return table.assign(
            **{own: np.where(follows, earlier[name], table[own]) for name, own in firsts.items()}
        )

    def _presented(self, table: pd.DataFrame) -> pd.DataFrame:
        prepared = self.schedule.prepared
        channels, column = prepared.record.channels, table["channel"].to_numpy(int)
        numbers, jumps = amounts_of(table, self.figure, channels, self.by_length)
        misfits = np.array([self.figure.misfit(each) for each in channels], dtype=object)[column]
        numbers[:, misfits != ""] = np.nan
        marks = (table.assign(jumps=jumps)[list(NOTES)].to_numpy(float) > 0) @ (
            1 << np.arange(len(NOTES))
        )
        which, kinds = pd.factorize(marks)
        texts = ["; ".join(t for k, t in enumerate(NOTES.values()) if n >> k & 1) for n in kinds]
        due = (table["cells"] + table["outside"]).to_numpy()
        told = {
            "time": self.calendar.starts(table["period"].to_numpy(np.int64)).index(),
            "channel": words([each.name for each in channels], column),
            **dict(zip(("value", "lower", "upper"), numbers, strict=True)),
            "measured": table["measured"].to_numpy() / due,
            "missing": table["missing"].to_numpy() / due,
            "note": pd.array(np.where(misfits != "", misfits, np.array(texts, object)[which]), str),
        }
        if prepared.source.readings.run is not None:
            told["run"] = words(prepared.source.readings.run_names, table["run"].to_numpy(int))
        return pd.DataFrame(told)


def figure_table(filled: FilledRecord, figure: Figure) -> pd.DataFrame:
    """For a whole record or a period, in memory: see `Result.aggregate`."""
    if filled.clocks:
        return _of_clocks(filled, figure)
    whole, period = filled.whole, filled.cut[0] if filled.cut else None
    schedule = Schedule(whole.prepared, len(whole.prepared.record), period)
    tabulator = Tabulator.of(figure, schedule, filled.arrays.by_length)
    on_grid, length = filled.prepared.grid.on_grid, ChunkSizes.of(1).rows
    cuts = [0, *on_grid[length::length].tolist(), len(filled.prepared.grid)]
    parts = (filled if len(cuts) == 2 else filled.rows(*ends) for ends in pairwise(cuts))
    tables = [
        tabulator.add(PartSums.of(part, figure, tabulator.calendar, k == 0), k == len(cuts) - 2)
        for k, part in enumerate(parts)
    ]
    return pd.concat(tables, ignore_index=True)


def _of_clocks(filled: FilledRecord, figure: Figure) -> pd.DataFrame:
    """A clock whose step is longer than the figure's period has no rows, unless all are so."""
    quick = [each for each in filled.clocks if figure.suits(each.prepared.record.step)]
    table = pd.concat([figure_table(each, figure) for each in quick or filled.clocks])
    columns = table["channel"].map({each.name: k for k, each in enumerate(filled.channels)})
    return table.iloc[np.lexsort((columns, table["time"].rank()))].reset_index(drop=True)
