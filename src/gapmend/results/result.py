"""What a fill gives back, in the user's own names, times and types."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.policy import Policy
from gapmend.inputs.prepared import Prepared
from gapmend.io.own_outputs import HOLDS_ESTIMATES
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.record import Flag
from gapmend.results.changes import keeping
from gapmend.results.channel_stats import channel_stats, extreme_warnings, extremes
from gapmend.results.period import Period
from gapmend.results.previous_run import PreviousRun
from gapmend.results.summary import Summary, counts_of, ruling_table, set_aside_table
from gapmend.results.summary_text import change_lines, outline, summarise
from gapmend.support.arrays import Floats, Ints
from gapmend.support.errors import check_count

OFF_GRID = "an event row between readings, not a gap"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A filled record. `data`, `lower`, `upper` and `flags` are of the type that came in."""

    prepared: Prepared
    filled_arrays: FilledArrays  # the same on plain arrays, for the rows on the grid
    policy: Policy
    seed: int = 0
    period: Period | None = None  # where this is one period of `history`
    history: "Result | None" = None
    changes: pd.DataFrame | None = None  # since the runs whose estimates it keeps
    # Where the rows are only the peaks of a record too large to hold:
    weights: Ints | None = None  # how many cells each stands for
    unthinned: "Result | None" = None  # some runs of rows as they are

    @cached_property
    def data(self) -> Any:
        """The readings, with absent rows restored and gaps filled."""
        return self._rebuilt(self.values)

    @cached_property
    def lower(self) -> Any:
        """Each estimate's lower bound. A reading is its own."""
        return self._rebuilt(self.all_rows(self.filled_arrays.lower))

    @cached_property
    def upper(self) -> Any:
        """Each estimate's upper bound. A reading is its own."""
        return self._rebuilt(self.all_rows(self.filled_arrays.upper))

    @cached_property
    def flags(self) -> Any:
        """`measured`, `filled`, `suspect` or `missing`, for every cell."""
        return self._rebuilt(self.flag_codes)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """A row for each gap or run of suspect readings. `start` and `end` are both inside it."""
        runs, on_grid = self.filled_arrays.runs, self.prepared.grid.on_grid
        start, stop = runs["start"].to_numpy(int), runs["stop"].to_numpy(int)
        return pd.DataFrame(
            {
                "channel": self._names(runs["channel"].to_numpy(int)),
                **self._run_column(on_grid[start]),
                "start": self.times[on_grid[start]],
                "end": self.times[on_grid[stop - 1]],
                "steps": stop - start,
                "flag": _words(FLAG_NAMES, runs["flag"].to_numpy(int)),
                **{
                    name: _words(*pd.factorize(runs[name])[::-1])
                    for name in ("kind", "method", "reason", "warning")
                },
            }
        )

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for every cell that is not a plain measurement, in time order."""
        rows, channels = self.unmeasured
        runs, grid = self.filled_arrays.runs, self.prepared.grid
        step = np.full(len(grid), -1)
        step[grid.on_grid] = np.arange(len(grid.on_grid))
        run = np.where(step[rows] < 0, len(runs), self.filled_arrays.run_of(step[rows], channels))
        told = {
            name: _words([*words, last], np.append(codes, len(words))[run])
            for name, last in (("method", ""), ("reason", OFF_GRID))
            for codes, words in [pd.factorize(runs[name])]
        }
        bounds = {"lower": self.filled_arrays.lower, "upper": self.filled_arrays.upper}
        return pd.DataFrame(
            {
                "time": self.times[rows],
                "channel": self._names(channels),
                "value": self.values[rows, channels],
                **{name: self.all_rows(each)[rows, channels] for name, each in bounds.items()},
                "flag": _words(FLAG_NAMES, self.flag_codes[rows, channels]),
                **told,
                **self._run_column(rows),
            }
        )

    @cached_property
    def rehearsal(self) -> pd.DataFrame:
        """The mean error on hidden readings beside a straight line's, in each channel's unit."""
        table = self.filled_arrays.rehearsal
        columns = table["channel"].to_numpy(int)
        units = [channel.unit for channel in self.prepared.record.channels]
        return table.assign(channel=self._names(columns), unit=_words(units, columns))

    @cached_property
    def channels(self) -> pd.DataFrame:
        """Each channel's availability, last reading, extremes and net change, as measured."""
        return channel_stats(self)

    def between(self, start: object = None, end: object = None) -> "Result":
        """One period of the result, both ends included. A month or a date is the whole of it."""
        whole = self.history or self
        return Period.of(whole.prepared, start, end).cut(whole)

    def keeping(self, *runs: str | PathLike[str]) -> "Result":
        """The result with the estimates that earlier run files issued, and with `changes`."""
        kept = keeping(self.history or self, [PreviousRun.load(Path(run)) for run in runs])
        return self.period.cut(kept) if self.period else kept

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What to know of the record as a whole. Those about one gap are in `gaps`."""
        beyond = extreme_warnings(extremes(self, Flag.FILLED), self.prepared.record.channels)
        return self.prepared.warnings + self.filled_arrays.warnings + beyond

    @property
    def needs_attention(self) -> bool:
        """Whether there is any warning, or a gap left missing in a channel meant to be filled."""
        return self.account.needs_attention

    @property
    def set_aside(self) -> pd.DataFrame:
        """The rows that were read but not kept, and why."""
        return set_aside_table(self.prepared.source.readings.set_aside)

    @property
    def rulings(self) -> pd.DataFrame:
        """The site file's events and rulings that touch this record, a row for each channel."""
        whole = self.history or self
        on_grid = whole.prepared.grid.on_grid
        return ruling_table(whole.prepared.record, lambda rows: whole.times[on_grid[rows]])

    @cached_property
    def account(self) -> Summary:
        prepared, period = self.prepared, [f"Period: {self.period.label}."] if self.period else []
        return Summary(
            outline=(outline((self.history or self).prepared), *period),
            channels=prepared.record.channels,
            steps=len(prepared.record),
            policy=self.policy,
            counts=counts_of(self.filled_arrays.runs),
            rehearsal=self.rehearsal,
            notes=prepared.notes,
            set_aside=self.set_aside,
            rulings=self.rulings,
            warnings=self.warnings,
            changes=tuple(change_lines(self)),
        )

    def draws(self, count: int) -> list[Any]:
        """Random completions, each like `data`, as rough as the readings and not smoothed."""
        return [self._rebuilt(each) for each in self.drawn_values(count)]

    def drawn_values(self, count: int) -> list[Floats]:
        check_count("number of draws", count, 0)
        return (
            [self.all_rows(each) for each in self.filled_arrays.draws(count, self.seed)]
            if count
            else []
        )

    def summary(self) -> str:
        """What was filled, what was not and why, and how well rehearsal went."""
        return summarise(self.account)

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def times(self) -> "pd.Index[Any]":
        return self.prepared.grid.clock.index()

    @cached_property
    def values(self) -> Floats:
        return self.all_rows(self.filled_arrays.values)

    @cached_property
    def flag_codes(self) -> np.ndarray:
        grid = self.prepared.grid
        if len(grid.on_grid) == len(grid):
            return self.filled_arrays.flags
        flags = np.where(np.isnan(self.values), Flag.MISSING, Flag.MEASURED).astype(np.int8)
        flags[grid.on_grid] = self.filled_arrays.flags
        return flags

    @cached_property
    def unmeasured(self) -> tuple[Ints, Ints]:
        """The row and channel of each line of `estimates`."""
        rows, channels = np.nonzero(self.flag_codes)
        return rows, channels

    def all_rows(self, on_grid: Floats) -> Floats:
        """An array for the rows on the grid, with the readings between them put back."""
        grid = self.prepared.grid
        if len(grid.on_grid) == len(grid):
            return on_grid
        every = self.prepared.source.readings.values[grid.reading]
        every[grid.on_grid] = on_grid
        return every

    def _rebuilt(self, array: np.ndarray) -> Any:
        rebuilt = self.prepared.source.rebuild(array, self.prepared.grid, self.values)
        if hasattr(rebuilt, "attrs") and (self.filled_arrays.runs["method"] != "").any():
            rebuilt.attrs[HOLDS_ESTIMATES] = True
        return rebuilt

    def _names(self, columns: Ints) -> Any:
        return _words([channel.name for channel in self.prepared.record.channels], columns)

    def _run_column(self, rows: Ints) -> dict[str, Any]:
        readings = self.prepared.source.readings
        if readings.run is None:
            return {}
        return {"run": _words(readings.run_names, readings.run[self.prepared.grid.reading[rows]])}


def _words(words: Any, codes: np.ndarray) -> Any:
    return pd.Series(list(words) or [""]).array.take(codes)
