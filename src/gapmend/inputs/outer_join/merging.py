"""The records and fills of a table's clocks, put back on the table's own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.inputs.grid import Grid
from gapmend.record.record import Flag, Record, Ruling
from gapmend.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Placing:
    """Where one clock's cells lie in the table's grid."""

    rows: Ints  # of its whole grid
    steps: Ints  # of its record
    columns: Ints

    @classmethod
    def of(cls, own: Grid, table: Grid) -> Self:
        rows = table.clock.ticks.searchsorted(own.clock.ticks)
        names = pd.Index([each.name for each in table.record.channels])
        columns = names.get_indexer(pd.Index([each.name for each in own.record.channels]))
        return cls(rows, rows[own.on_grid], columns)

    def ruling(self, own: Ruling) -> Ruling:
        start, last = self.steps[[own.start, own.stop - 1]].tolist()
        old = None if own.continues is None else int(self.columns[own.continues])
        channel = int(self.columns[own.channel])
        return replace(own, channel=channel, start=start, stop=last + 1, continues=old)

    def table(self, own: pd.DataFrame) -> pd.DataFrame:
        """A gap table, or one of scores."""
        moved = own.assign(channel=self.columns[own["channel"].to_numpy(int)])
        if "start" not in own:
            return moved
        start, stop = (own[name].to_numpy(int) for name in ("start", "stop"))
        return moved.assign(start=self.steps[start], stop=self.steps[stop - 1] + 1)


def joint_record(table: Record, records: Sequence[Record], placings: Sequence[Placing]) -> Record:
    """The table's record, with what is known of each clock's channels and ruled on them."""
    channels, rulings = list(table.channels), list[Ruling]()
    for record, placing in zip(records, placings, strict=True):
        for column, channel in zip(placing.columns.tolist(), record.channels, strict=True):
            channels[column] = channel
        rulings += map(placing.ruling, record.rulings)
    return replace(table, channels=tuple(channels), rulings=tuple(rulings))


def joint_cells(
    shape: tuple[int, ...], arrays: Sequence[np.ndarray], placings: Sequence[Placing]
) -> np.ndarray:
    """Numbers or flags, each for all of its clock's grid. A cell that is not due is missing."""
    kind = arrays[0].dtype
    joint = np.full(shape, Flag.MISSING if kind.kind == "i" else np.nan, kind)
    for array, placing in zip(arrays, placings, strict=True):
        joint[np.ix_(placing.rows, placing.columns)] = array
    return joint


def joint_arrays(
    shape: tuple[int, ...], fills: Sequence[FilledArrays], placings: Sequence[Placing]
) -> FilledArrays:
    """Each fill's arrays are for all of its clock's grid, and its gap table for its record."""

    def cells(name: str) -> np.ndarray:
        return joint_cells(shape, [getattr(each, name) for each in fills], placings)

    def table(name: str) -> pd.DataFrame:
        own = [at.table(getattr(each, name)) for each, at in zip(fills, placings, strict=True)]
        joint = pd.concat([each for each in own if len(each)] or own[:1])
        return joint.sort_values("channel", kind="stable", ignore_index=True)

    def draws(count: int, seed: int) -> list[Floats]:
        drawn = (each.draws(count, seed + number) for number, each in enumerate(fills))
        return [joint_cells(shape, each, placings) for each in zip(*drawn, strict=True)]

    values, lower, upper, flags = map(cells, ("values", "lower", "upper", "flags"))
    gaps, rehearsal, by_length = map(table, ("gap_table", "rehearsal", "by_length"))
    return FilledArrays(values, lower, upper, flags, gaps, rehearsal, by_length, (), draws)
