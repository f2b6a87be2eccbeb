"""A fill with its times and names: all of a record, one period, or one part of a large record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.plan import fill_record
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import PLACE, reason_texts, rows_holding, warning_texts
from gapmend.engine.offsets.events import Offset, SettledEvents, with_jumps
from gapmend.engine.request import Request
from gapmend.inputs.outer_join.merging import Placing, joint_arrays, joint_record
from gapmend.inputs.prepared import Prepared
from gapmend.inputs.runs import stacked, unstacked, with_covariates
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.channel import Channel
from gapmend.record.clock import stamps_of
from gapmend.record.codes import Finding, Reason
from gapmend.record.record import Flag
from gapmend.results.period import Period
from gapmend.results.service import in_service
from gapmend.results.settling import settled
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import check_count

OFF_GRID = "an extra row between scheduled readings, not a gap"
NOT_DUE = "not due: the row is of another clock, and this is no gap"

Spelling = Callable[[Any, np.ndarray], Any]  # makes a column from some texts, and each row's choice


def words(texts: Any, which: np.ndarray) -> Any:
    """A column of a few distinct texts."""
    return pd.Series(list(texts) or [""]).array.take(which)


def categories(texts: Any, which: np.ndarray) -> Any:
    """Like `words`, but each text is held once, as suits a million rows on their way to a file."""
    codes, distinct = pd.factorize(pd.Series(list(texts) or [""]))
    return pd.Categorical.from_codes(codes[which], distinct, validate=False)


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
    first_row: int = 0  # among the whole record's rows on the grid
    # For a period or a part: the record's rows that hold the time from one stamp to another.
    earlier: "Callable[[int, int], FilledRecord] | None" = None
    offsets: tuple[Offset, ...] = ()  # all the record's, by its rows
    is_stitched: bool = False
    between_steps: Floats | None = None  # the rows off the grid, where they are not as read
    # For a table on several clocks, the fill of each that has rows here. In `arrays`, a gap then
    # spans other clocks' rows too, and a cell that is not due is missing but in no gap.
    clocks: "tuple[FilledRecord, ...]" = ()

    @classmethod
    def of(cls, parts: Sequence[Prepared], request: Request) -> list[Self]:
        """Fill one record, or several as runs of the same sensors."""
        if request.saved and len(parts) > 1:
            return [each for part in parts for each in cls.of([part], request)]
        if own := parts[0].clocks:
            fills = [cls.of([each], request.for_clock(k))[0] for k, each in enumerate(own)]
            return [cls.on_clocks(parts[0], fills, request)]
        parts, events = zip(*(_settled(part, request) for part in parts), strict=True)
        widened = with_covariates(parts)
        request, record = request.matched(stacked(widened))
        filled = unstacked(fill_record(record, request), widened)
        return [cls._of_part(*each, request) for each in zip(parts, filled, events, strict=True)]

    @classmethod
    def _of_part(
        cls, part: Prepared, arrays: FilledArrays, events: SettledEvents, request: Request
    ) -> Self:
        record = part.record
        arrays = in_service(arrays.of_first(record.channels), record.values, record.rulings)
        found = timed(arrays.findings + events.findings, part.times_at)
        offsets = with_jumps(events.offsets, arrays.findings, record.channels, part.times_at)
        return cls(part, arrays, request, part.findings + found, offsets=offsets)

    @classmethod
    def on_clocks(cls, table: Prepared, fills: "Sequence[FilledRecord]", request: Request) -> Self:
        """A table's fill, from those of its clocks."""
        placings = [Placing.of(each.prepared.grid, table.grid) for each in fills]
        record = joint_record(table.record, [each.prepared.record for each in fills], placings)
        arrays = joint_arrays(record.values.shape, [each._for_grid for each in fills], placings)
        findings = dict.fromkeys(chain(table.findings, *(each.findings for each in fills)))
        offsets = (
            replace(each, channel=int(placing.columns[each.channel]))
            for own, placing in zip(fills, placings, strict=True)
            for each in own.offsets
        )
        joint = cls(replace(table, record=record), arrays, request, tuple(findings))
        return replace(joint, offsets=tuple(offsets), clocks=tuple(fills))

    @property
    def _for_grid(self) -> FilledArrays:
        """With the rows between steps."""
        (lower, upper), draws = self.bounds, self.arrays.draws
        return replace(
            self.arrays,
            values=self.values,
            lower=lower,
            upper=upper,
            flags=self.flags,
            draws=lambda count, seed: list(map(self.all_rows, draws(count, seed))),
        )

    @cached_property
    def _placings(self) -> list[Placing]:
        return [Placing.of(each.prepared.grid, self.prepared.grid) for each in self.clocks]

    @cached_property
    def due(self) -> Bools:
        """For each cell of `arrays`: its channel's clock has a step there."""
        due = np.full(self.arrays.flags.shape, not self.clocks)
        for placing in self._placings:
            due[np.ix_(placing.steps, placing.columns)] = True
        return due

    @property
    def gap_steps(self) -> Ints:
        """The steps that each row of the gap table has here."""
        if self.clocks:
            return self._by_channel([each.gap_steps for each in self.clocks])
        table = self.arrays.gap_table
        return (table["stop"] - table["start"]).to_numpy(np.int64)

    def _by_channel(self, per_gap: Sequence[np.ndarray]) -> np.ndarray:
        """An array for the rows of the gap table, from one for each clock's."""
        columns = [
            placing.columns[each.arrays.gap_table["channel"].to_numpy(int)]
            for each, placing in zip(self.clocks, self._placings, strict=True)
        ]
        return np.concatenate(per_gap)[np.concatenate(columns).argsort(kind="stable")]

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
        part = whole.rows(start, stop)
        if whole.clocks:
            own = [each.within(period) for each in whole.clocks if period.has_rows(each.prepared)]
            arrays = self.on_clocks(part.prepared, own, self.request).arrays
            part = replace(part, arrays=arrays, clocks=tuple(own))
        return replace(part, cut=(period, whole))

    def rows(self, start: int, stop: int) -> "FilledRecord":
        """Some of the grid's rows."""
        low, high = np.searchsorted(self.prepared.grid.on_grid, [start, stop]).tolist()
        extra = self.between_steps
        return replace(
            self,
            prepared=self.prepared.between(start, stop),
            arrays=self.arrays.with_rows(low, high),
            cut=None,
            first_row=self.first_row + low,
            earlier=self.earlier or self._holding,
            between_steps=None if extra is None else extra[start - low : stop - high],
        )

    def _holding(self, first: int, last: int) -> "FilledRecord":
        grid = self.prepared.grid
        rows = rows_holding_time(
            np.maximum.accumulate(stamps_of(grid.clock)[grid.on_grid]), first, last
        )
        return self.rows(grid.on_grid[rows[0]], grid.on_grid[rows[1] - 1] + 1)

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
        if self.between_steps is not None:
            every[np.setdiff1d(np.arange(len(grid)), grid.on_grid)] = self.between_steps
        every[grid.on_grid] = on_grid
        return every

    def draws(self, count: int) -> list[Floats]:
        check_count("number of draws", count, 0)
        return list(
            map(self.all_rows, self.arrays.draws(count, self.request.seed) if count else ())
        )

    @cached_property
    def starts_here(self) -> Bools:
        """For each row of the gap table: it is to be listed, and no earlier part has done so."""
        due: Bools = self.arrays.gap_table["reason"].to_numpy() != Reason.OUT_OF_SERVICE
        return due if self.spans is None else due & self.spans["starts_here"].to_numpy(bool)

    def places(self, chosen: Ints, spelt: Spelling = words) -> dict[str, Any]:
        """The channel, run, start, end and steps of some rows of the gap table."""
        channel, start, stop = (self.arrays.gap_table[name].to_numpy(int)[chosen] for name in PLACE)
        named = {"channel": self.names(channel, spelt)}
        named |= self._runs(self.prepared.grid.on_grid[start], spelt)
        if self.spans is not None:
            return named | {
                name: self.spans[name].array[chosen] for name in ("start", "end", "steps")
            }
        for name, rows in {"start": start, "end": stop - 1}.items():
            named[name] = self.prepared.cell_clock(
                self.prepared.grid.on_grid[rows], channel
            ).index()
        return named | {"steps": self.gap_steps[chosen]}

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return self._gaps(np.flatnonzero(self.starts_here), words)

    def gaps_for_file(self) -> pd.DataFrame:
        """In order of time, so that the parts of a large record follow on."""
        own = np.flatnonzero(self.starts_here)
        starts = self.arrays.gap_table["start"].to_numpy(int)[own]
        return self._gaps(own[starts.argsort(kind="stable")], categories)

    def _gaps(self, chosen: Ints, spelt: Spelling) -> pd.DataFrame:
        table = self.arrays.gap_table
        flag, code = table["flag"].to_numpy(int), table["reason"].to_numpy(int)
        (reasons, reason), (checks, check) = self._reasons, warning_texts(table, self.channels)
        wanted = (flag == Flag.MISSING) & (code != Reason.NOT_FOR_FILLING)
        told = {
            "flag": (FLAG_NAMES, flag),
            "kind": pd.factorize(table["kind"])[::-1],
            "method": self._methods,
            "reason": (reasons, reason),
            "warning": ([*checks, *reasons], np.where(wanted, len(checks) + reason, check)),
            "code": ([each.name.lower() * bool(each) for each in Reason], code),
        }
        texts = {name: spelt(own, which[chosen]) for name, (own, which) in told.items()}
        return pd.DataFrame(self.places(chosen, spelt) | texts, copy=False)

    @cached_property
    def _reasons(self) -> tuple[Any, Ints]:
        if not self.clocks:
            return reason_texts(self.arrays.gap_table)
        own = [texts[which] for texts, which in (each._reasons for each in self.clocks)]
        which, texts = pd.factorize(self._by_channel(own))
        return texts, which

    @cached_property
    def _methods(self) -> tuple[Any, Ints]:
        which, texts = pd.factorize(self.arrays.gap_table["method"])
        return texts, which

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return self._estimates(words)

    def estimates_for_file(self) -> pd.DataFrame:
        return self._estimates(categories)

    def _estimates(self, spelt: Spelling) -> pd.DataFrame:
        rows, channels = self.unmeasured
        table, grid = self.arrays.gap_table, self.prepared.grid
        step = np.full(len(grid), -1)
        step[grid.on_grid] = np.arange(len(grid.on_grid))
        in_gap = self.due[rows, channels] if self.clocks else step[rows] >= 0
        gap = np.where(in_gap, rows_holding(table, step[rows], channels), len(table))
        told = {
            "method": (*self._methods, ""),
            "reason": (*self._reasons, NOT_DUE if self.clocks else OFF_GRID),
        }
        numbers = zip(("value", "lower", "upper"), (self.values, *self.bounds), strict=True)
        return pd.DataFrame(
            {
                "time": self.prepared.cell_clock(rows, channels).index(),
                "channel": self.names(channels, spelt),
                **{name: each[rows, channels] for name, each in numbers},
                "flag": spelt(FLAG_NAMES, self.flags[rows, channels]),
                **{
                    name: spelt([*texts, off_grid], np.append(which, len(texts))[gap])
                    for name, (texts, which, off_grid) in told.items()
                },
                **self._runs(rows, spelt),
            },
            copy=False,
        )

    def names(self, columns: Ints, spelt: Spelling = words) -> Any:
        return spelt([channel.name for channel in self.channels], columns)

    def _runs(self, rows: Ints, spelt: Spelling) -> dict[str, Any]:
        readings = self.prepared.source.readings
        if readings.run is None:
            return {}
        return {"run": spelt(readings.run_names, self.prepared.runs_at(rows))}


def _settled(part: Prepared, request: Request) -> tuple[Prepared, SettledEvents]:
    record, opening = part.record, part.grid.clock[part.grid.on_grid[:2]]
    channels, events = settled(
        lambda: record, lambda: part.with_covariates, opening, part.site, request
    )
    if (channels, events.rulings) == (record.channels, record.rulings):
        return part, events  # the same record, so that it is screened only once
    return replace(part, record=replace(record, channels=channels, rulings=events.rulings)), events


def rows_holding_time(stamps: np.ndarray, first: Any, last: Any) -> tuple[int, int]:
    """From the last of these rising stamps up to `first`, to the last up to `last`; never none."""
    start, stop = np.maximum(stamps.searchsorted([first, last], "right"), 1).tolist()
    return start - 1, stop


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
