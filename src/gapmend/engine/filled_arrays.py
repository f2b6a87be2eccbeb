"""What the user allows to be filled, and what came of it, on plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gapmend.support.arrays import Floats, Ints


@dataclass(frozen=True)
class FilledArrays:
    """A filled record. The arrays are steps × channels; a reading is its own lower and upper.

    `runs` has a row for each run of cells that are not plain measurements, by channel and time:
    channel (position), start and stop (rows, stop exclusive), flag (a `Flag`), then kind, method,
    reason and warning (text, empty where there is nothing to say).

    `rehearsal` has a row for each channel and kind of gap that was rehearsed: channel (position),
    kind, cells, error, linear_error and mean_error (mean absolute, in the channel's unit), and
    the coverage of 90% intervals. `by_length` is the same for gaps of up to 1, 2, 4, … steps.
    """

    values: Floats
    lower: Floats
    upper: Floats
    flags: NDArray[np.int8]
    runs: pd.DataFrame
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame
    warnings: tuple[str, ...]  # about the record as a whole
    draws: Callable[[int, int], list[Floats]]  # (count, seed) → random completions of `values`

    def run_of(self, rows: Ints, columns: Ints) -> Ints:
        """The line of `runs` for each of some cells that are not plain measurements."""
        steps, runs = len(self.values), self.runs
        keys = runs["channel"].to_numpy(int) * steps + runs["start"].to_numpy(int)
        return np.searchsorted(keys, columns * steps + rows, side="right") - 1

    def with_rows(self, start: int, stop: int) -> Self:
        """The fill of rows `start` to `stop`."""
        runs = self.runs[(self.runs["stop"] > start) & (self.runs["start"] < stop)]
        ends = {name: runs[name].clip(start, stop) - start for name in ("start", "stop")}
        runs = runs.assign(**ends).reset_index(drop=True)
        return replace(self._indexed(np.s_[start:stop]), runs=runs)

    def with_columns(self, columns: Sequence[int]) -> Self:
        """The fill with its channel k moved to position `columns[k]`."""
        if list(columns) == sorted(columns):
            return self
        runs, rehearsal, by_length = (
            table.assign(channel=np.take(columns, table["channel"].to_numpy(int))).sort_values(
                "channel", kind="stable", ignore_index=True
            )
            for table in (self.runs, self.rehearsal, self.by_length)
        )
        moved = self._indexed(np.s_[:, np.argsort(columns)])
        return replace(moved, runs=runs, rehearsal=rehearsal, by_length=by_length)

    def _indexed(self, cells: Any) -> Self:
        return replace(
            self,
            **{name: getattr(self, name)[cells] for name in ("values", "lower", "upper", "flags")},
            draws=lambda count, seed: [each[cells] for each in self.draws(count, seed)],
        )
