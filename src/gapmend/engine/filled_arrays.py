"""What came of a fill, on plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gapmend.engine.gap_table import overlapping, whole_extents
from gapmend.record.channel import Channel
from gapmend.record.codes import Finding
from gapmend.support.arrays import Floats, Ints


@dataclass(frozen=True)
class FilledArrays:
    """A filled record. The arrays are steps × channels; a reading is its own lower and upper.

    `gap_table` is described in the module of that name. `findings` are the others, timed in rows.
    `rehearsal` has a row for each channel and kind of gap that was rehearsed: channel (position),
    kind, cells, error, linear_error and mean_error (mean absolute, in the channel's unit), and
    the coverage of 90% intervals. `by_length` is the same for gaps of up to 1, 2, 4, … steps.
    """

    values: Floats
    lower: Floats
    upper: Floats
    flags: NDArray[np.int8]
    gap_table: pd.DataFrame
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame
    findings: tuple[Finding, ...]
    draws: Callable[[int, int], list[Floats]]  # (count, seed) → random completions of `values`

    def with_rows(self, start: int, stop: int) -> Self:
        """The fill of rows `start` to `stop`."""
        table = overlapping(self.gap_table, start, stop)
        ends = {name: table[name].clip(start, stop) - start for name in ("start", "stop")}
        ends |= dict(zip(("whole_start", "whole_stop"), whole_extents(table) - start, strict=True))
        return replace(
            self._indexed(np.s_[start:stop]),
            gap_table=table.assign(**ends).reset_index(drop=True),
            findings=findings_in(
                self.findings, np.arange(len(self.values)) - start, 0, stop - start
            ),
        )

    def with_columns(self, columns: Sequence[int]) -> Self:
        """The fill with its channel k moved to position `columns[k]`."""
        if list(columns) == sorted(columns):
            return self
        gap_table, rehearsal, by_length = (
            table.assign(channel=np.take(columns, table["channel"].to_numpy(int))).sort_values(
                "channel", kind="stable", ignore_index=True
            )
            for table in (self.gap_table, self.rehearsal, self.by_length)
        )
        moved = self._indexed(np.s_[:, np.argsort(columns)])
        return replace(moved, gap_table=gap_table, rehearsal=rehearsal, by_length=by_length)

    def of_first(self, channels: Sequence[Channel]) -> Self:
        """The fill of the record's first channels, which are these. The rest are covariates."""
        if (count := len(channels)) == self.values.shape[1]:
            return self
        tables: dict[str, Any] = {
            name: rows_of_first(getattr(self, name), count)
            for name in ("gap_table", "rehearsal", "by_length")
        }
        own = self._indexed(np.s_[:, :count])
        return replace(own, findings=findings_of(self.findings, channels), **tables)

    def _indexed(self, cells: Any) -> Self:
        return replace(
            self,
            **{name: getattr(self, name)[cells] for name in ("values", "lower", "upper", "flags")},
            draws=lambda count, seed: [each[cells] for each in self.draws(count, seed)],
        )


def rows_of_first(table: pd.DataFrame, channels: int) -> pd.DataFrame:
    return table[table["channel"] < channels].reset_index(drop=True)


def findings_of(findings: Sequence[Finding], channels: Sequence[Channel]) -> tuple[Finding, ...]:
    """Those about these channels, or the whole record."""
    names = {"", *(channel.name for channel in channels)}
    return tuple(each for each in findings if each.channel in names)


def findings_in(
    findings: Sequence[Finding], rows: Ints, start: int, stop: int
) -> tuple[Finding, ...]:
    """With row k renumbered `rows[k]`: those that end from `start` to `stop`, or have no rows."""
    return tuple(
        each
        if each.end is None
        else replace(each, start=int(rows[each.start]), end=int(rows[each.end]))
        for each in findings
        if each.end is None or start <= rows[each.end] < stop
    )
