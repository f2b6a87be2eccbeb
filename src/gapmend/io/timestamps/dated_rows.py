"""Rows with their times, and a form in which a column of theirs may repeat those."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from gapmend.io.columns.names import field_words
from gapmend.io.options import ReadOptions
from gapmend.io.table import PADDING, Column, Table
from gapmend.io.timestamps.reckonings import AGREEING, Reckoning
from gapmend.io.timestamps.time_parts import Writer, numbers_of
from gapmend.record.clock import Clock
from gapmend.support.arrays import Bools, Floats

SMALL = 1000  # a channel or a counter may equal a field below this by chance


@dataclass(frozen=True)
class Form:
    name: str
    write: Writer
    reckoning: Reckoning | None = None  # where it has times of its own, as UTC beside local
    is_sure: bool = True  # otherwise, only a neighbour shows that it is no channel
    may_be_channel: bool = False  # it is one if the table has no other


@dataclass(frozen=True)
class Dated:
    """Some of a table's rows, with their times."""

    table: Table
    clock: Clock
    options: ReadOptions
    agreeing: float = AGREEING
    middles: dict[int, float] = field(default_factory=dict)

    def agree(self, same: Bools) -> bool:
        return bool(same.mean() >= self.agreeing)

    def numbers(self, column: int) -> tuple[Floats, Callable[[Floats], Column]]:
        return numbers_of(self.table, column, self.options)

    def middle(self, column: int) -> float:
        """One cell as a number, for a quick look at every column."""
        if column not in self.middles:
            cell, self.middles[column] = self.table.columns[column][len(self.table) // 2], np.nan
            with suppress(ValueError):
                self.middles[column] = float(str(cell.as_py()).strip(PADDING).replace(",", "."))
        return self.middles[column]

    def words(self, column: int) -> str:
        return field_words(self.table.names[column])
