"""Where readings came from, and how results get back into that form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.inputs.grid import Grid
from gapmend.io.formats.registry import read_tables
from gapmend.io.large.sizes import check_memory
from gapmend.io.options import ReadOptions
from gapmend.io.readings import Origin, Readings, interpret
from gapmend.io.restoring import Placement, flag_text
from gapmend.record.clock import Clock
from gapmend.support.arrays import Floats

READING_BYTES = 25  # of memory for each cell, at the least


@dataclass(frozen=True, eq=False)
class Source(ABC):
    readings: Readings

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a user finds this row of the readings."""

    @abstractmethod
    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        """Numbers or flags, rows × channels, in the type and layout that the data came in."""

    @abstractmethod
    def as_table(self) -> "TableSource":
        """The same readings as a table, which can be written to a file."""


@dataclass(frozen=True, eq=False)
class TableSource(Source):
    origin: Origin

    def place(self, row: int) -> str:
        return self.origin.place(row)

    def as_table(self) -> Self:
        return self

    def placement(self, grid: Grid, filled: Floats) -> Placement:
        return Placement.of(self.origin, grid.reading, grid.restored, grid.clock, filled)


@dataclass(frozen=True, eq=False)
class FileSource(TableSource):
    """One file, or several that were joined. In Python it is a pandas table of its channels."""

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        return self.frame(array.copy(), grid.clock, grid.reading)

    def frame(self, array: np.ndarray, clock: Clock, reading: np.ndarray | slice) -> pd.DataFrame:
        """The channels under a time index, after the column of runs if there is one."""
        names = [channel.name for channel in self.readings.channels]
        index = clock.index().rename("time")
        if are_flags(array):
            frame = pd.DataFrame(dict(zip(names, map(flag_array, array.T), strict=True)), index)
        else:
            frame = pd.DataFrame(array, index, names, copy=False)
        if self.readings.run is not None and self.origin.groups:
            runs = pd.Index(self.readings.run_names)[self.readings.run[reading]]
            frame.insert(0, self.origin.table.names[self.origin.groups.columns[0]], runs)
        return frame


def are_flags(array: np.ndarray) -> bool:
    return array.dtype.kind == "i"


def flag_array(flags: np.ndarray) -> Any:
    return flag_text(flags).to_pandas().array


def paths_in(data: Any) -> list[Path]:
    """The files that `data` names, if it is a path or a list of paths."""
    listed = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(each, str | PathLike) for each in listed):
        return []
    return [Path(each).expanduser() for each in listed]


def open_files(paths: Sequence[Path], options: ReadOptions) -> FileSource:
    check_memory(
        paths, READING_BYTES, "Split the data; or use gapmend fill, which works in chunks."
    )
    return FileSource(*interpret(read_tables(paths, options), options))
