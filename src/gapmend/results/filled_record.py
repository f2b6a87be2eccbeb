"""A fill with its times and names: all of a record, one period, or one part of a large record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.plan import fill_record
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import PLACE, reason_texts, rows_holding, warning_texts
from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared
from gapmend.inputs.runs import stacked, unstacked
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.channel import Channel
from gapmend.record.clock import stamps_of
from gapmend.record.codes import Code, Finding, Reason
from gapmend.record.record import Flag
from gapmend.results.period import Period
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import check_count

OFF_GRID = "an extra row between scheduled readings, not a gap"


@dataclass(frozen=True, eq=False)
class FilledRecord:
    prepared: Prepared
    arrays: FilledArrays  # for the rows on the grid
    request: Request
    findings: tuple[Finding, ...] = ()  # about the whole record; those of gaps are in the arrays
    changes: pd.DataFrame | None = None  # since the runs whose estimates it keeps
    cut: "tuple[Period, FilledRecord] | None" = None  # its period, and the whole that it is of
    # For a part: the start, end and steps of each gap, and whether it starts in this part.
    spans: pd.DataFrame | None = None

    @classmethod
    def of(cls, parts: Sequence[Prepared], request: Request) -> list[Self]:
        """Fill one record, or several as runs of the same sensors."""
        if request.saved and len(parts) > 1:
            return [each for part in parts for each in cls.of([part], request)]
        request, record = request.matched(stacked(parts))
        shares = unstacked(fill_record(record, request), parts)
        if len(parts) == 1:
            parts = [replace(parts[0], record=record)]
        return [
            cls(part, own, request, part.findings + timed(own.findings, part.times_at))
            for part, own in zip(parts, shares, strict=True)
        ]

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.prepared.record.channels

    @property
    def whole(self) -> "FilledRecord":
        return self.cut[1] if self.cut else self

    def within(self, period: Period | None) -> "FilledRecord":
        """The whole record's rows in a period. Gaps that reach beyond it are cut at its ends."""
        whole, grid = self.whole, self.whole.prepared.grid
        if period is None:
            return whole
        start, stop = np.flatnonzero(period.holds(stamps_of(grid.clock)))[[0, -1]] + [0, 1]
        arrays = whole.arrays.with_rows(*np.searchsorted(grid.on_grid, [start, stop]).tolist())
        prepared = whole.prepared.between(start, stop)
        return replace(whole, prepared=prepared, arrays=arrays, cut=(period, whole))

    @cached_property
    def times(self) -> "pd.Index[Any]":
        return self.prepared.grid.clock.index()

    @cached_property
    def values(self) -> Floats:
        return self.all_rows(self.arrays.values)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self.all_rows(self.arrays.lower), self.all_rows(self.arrays.upper)

    @cached_property
    def flags(self) -> np.ndarray:
        grid = self.prepared.grid
        if len(grid.on_grid) == len(grid):
            return self.arrays.flags
        flags = np.where(np.isnan(self.values), Flag.MISSING, Flag.MEASURED).astype(np.int8)
        flags[grid.on_grid] = self.arrays.flags
        return flags

    @cached_property
    def unmeasured(self) -> tuple[Ints, Ints]:
        """The row and channel of each line of `estimates`."""
        rows, channels = np.nonzero(self.flags)
        return rows, channels

    def all_rows(self, on_grid: Floats) -> Floats:
        """An array for the rows on the grid, with the readings between them put back."""
        grid = self.prepared.grid
        if len(grid.on_grid) == len(grid):
            return on_grid
        every = self.prepared.source.readings.values[grid.reading]
        every[grid.on_grid] = on_grid
        return every

    def draws(self, count: int) -> list[Floats]:
        check_count("number of draws", count, 0)
        return list(
            map(self.all_rows, self.arrays.draws(count, self.request.seed) if count else ())
        )

    @cached_property
    def starts_here(self) -> Bools:
        """For each row of the gap table: no earlier part has listed it."""
        if self.spans is None:
            return np.ones(len(self.arrays.gap_table), dtype=bool)
        return self.spans["starts_here"].to_numpy(bool)

    def places(self, chosen: Ints) -> dict[str, Any]:
        """The channel, run, start, end and steps of some rows of the gap table."""
        channel, start, stop = (self.arrays.gap_table[name].to_numpy(int)[chosen] for name in PLACE)
        named = {"channel": self.names(channel), **self._runs(self.prepared.grid.on_grid[start])}
        if self.spans is not None:
            return named | {
                name: self.spans[name].array[chosen] for name in ("start", "end", "steps")
            }
        for name, rows in {"start": start, "end": stop - 1}.items():
            named[name] = self.prepared.cell_clock(
                self.prepared.grid.on_grid[rows], channel
            ).index()
        return named | {"steps": stop - start}

    @cached_property
    def gaps(self) -> pd.DataFrame:
        table = self.arrays.gap_table
        told = {
            "flag": (FLAG_NAMES, table["flag"].to_numpy(int)),
            **{name: pd.factorize(table[name])[::-1] for name in ("kind", "method")},
            "reason": reason_texts(table),
            "warning": warning_texts(table, self.channels),
            "code": ([each.name.lower() * bool(each) for each in Reason], table["reason"]),
        }
        chosen = np.flatnonzero(self.starts_here)
        texts = {name: words(own, np.asarray(which)[chosen]) for name, (own, which) in told.items()}
        gaps = pd.DataFrame(self.places(chosen) | texts)
        wanted = (gaps["flag"] == "missing") & (gaps["code"] != Code.NOT_FOR_FILLING)
        return gaps.assign(warning=gaps["warning"].mask(wanted, gaps["reason"]))

    @cached_property
    def estimates(self) -> pd.DataFrame:
        rows, channels = self.unmeasured
        table, grid = self.arrays.gap_table, self.prepared.grid
        step = np.full(len(grid), -1)
        step[grid.on_grid] = np.arange(len(grid.on_grid))
        gap = np.where(step[rows] < 0, len(table), rows_holding(table, step[rows], channels))
        told: dict[str, tuple[Any, ...]] = {
            "method": (*pd.factorize(table["method"])[::-1], ""),
            "reason": (*reason_texts(table), OFF_GRID),
        }
        numbers = zip(("value", "lower", "upper"), (self.values, *self.bounds), strict=True)
        return pd.DataFrame(
            {
                "time": self.prepared.cell_clock(rows, channels).index(),
                "channel": self.names(channels),
                **{name: each[rows, channels] for name, each in numbers},
                "flag": words(FLAG_NAMES, self.flags[rows, channels]),
                **{
                    name: words([*texts, off_grid], np.append(which, len(texts))[gap])
                    for name, (texts, which, off_grid) in told.items()
                },
                **self._runs(rows),
            }
        )

    def names(self, columns: Ints) -> Any:
        return words([channel.name for channel in self.channels], columns)

    def _runs(self, rows: Ints) -> dict[str, Any]:
        readings = self.prepared.source.readings
        if readings.run is None:
            return {}
        return {"run": words(readings.run_names, readings.run[self.prepared.grid.reading[rows]])}


def timed(
    findings: Sequence[Finding], times_at: Callable[[Ints], "pd.Index[Any]"]
) -> tuple[Finding, ...]:
    """The engine's findings, with times in place of rows."""
    rows = [row for each in findings if each.end is not None for row in (each.start, each.end)]
    times = iter(times_at(np.array(rows, dtype=np.int64)))
    return tuple(
        each if each.end is None else replace(each, start=next(times), end=next(times))
        for each in findings
    )


def words(texts: Any, which: np.ndarray) -> Any:
    """A column of a few distinct texts."""
    return pd.Series(list(texts) or [""]).array.take(which)
