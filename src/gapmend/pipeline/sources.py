"""The kinds of data that can be filled, and how each gets its own type back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.errors import InputError
from gapmend.files.clock import Clock
from gapmend.files.formats import read_tables
from gapmend.files.numerals import read_numerals
from gapmend.files.options import ReadOptions
from gapmend.files.readings import Origin, Readings, interpret
from gapmend.files.restoring import FLAG_NAMES, Placement, flag_text
from gapmend.files.table import Column, Table, column_of, plain
from gapmend.files.times import find_times
from gapmend.files.timing import counted_times
from gapmend.preparation.grid import Grid
from gapmend.record import Floats, Record


@dataclass(frozen=True, eq=False)
class Source(ABC):
    readings: Readings

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a user finds this row of the readings."""

    @abstractmethod
    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        """Numbers or flags, rows × channels, in the type and layout that the data came in."""


@dataclass(frozen=True, eq=False)
class ArraySource(Source):
    shape: tuple[int, ...]
    dtype: Any

    def place(self, row: int) -> str:
        return f"step {row % self.shape[0]}"

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        cube = (
            array.reshape(-1, self.shape[0], array.shape[1]).transpose(1, 2, 0).reshape(self.shape)
        )
        return np.array(FLAG_NAMES)[cube] if _are_flags(array) else cube.astype(self.dtype)


@dataclass(frozen=True, eq=False)
class TableSource(Source):
    """An Arrow or Polars table."""

    origin: Origin
    data: Any

    def place(self, row: int) -> str:
        return self.origin.place(row)

    def placement(self, grid: Grid, filled: Floats) -> Placement:
        return Placement.of(self.origin, grid.reading, grid.restored, grid.clock, ~np.isnan(filled))

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        rows = self.placement(grid, filled)

        def rebuilt(column: int) -> Column:
            if column not in self.origin.columns:
                return rows.carried(column)
            return (
                flag_text(rows.cells(array, column))
                if _are_flags(array)
                else rows.numbers(array, column)
            )

        columns = [rebuilt(column) for column in range(len(self.origin.table.names))]
        if isinstance(self.data, pa.Table):
            return pa.table(columns, self.data.column_names)
        import polars

        own = (
            self.data.to_frame()
            if isinstance(self.data, polars.Series)
            else self.data.collect_schema()
        )
        schema = own.schema if isinstance(own, polars.DataFrame) else own
        frame = polars.DataFrame(pa.table(columns, list(schema)))
        kept = {
            name: kind
            for c, (name, kind) in enumerate(schema.items())
            if c not in self.origin.columns
        }
        frame = frame.with_columns(
            polars.col(name).cast(kind) for name, kind in kept.items() if frame.schema[name] != kind
        )
        if isinstance(self.data, polars.Series):
            return frame.to_series()
        return frame.lazy() if isinstance(self.data, polars.LazyFrame) else frame


@dataclass(frozen=True, eq=False)
class FileSource(TableSource):
    """One file, or several that were joined. `data` holds their paths."""

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        return self.frame(array, grid.clock, grid.reading, copy=True)

    def frame(
        self, array: np.ndarray, clock: Clock, reading: np.ndarray | slice, copy: bool
    ) -> pd.DataFrame:
        """The channels under a time index, after the column of runs if there is one."""
        names, index = (
            [channel.name for channel in self.readings.channels],
            clock.index().rename("time"),
        )
        if _are_flags(array):
            frame = pd.DataFrame(dict(zip(names, map(_flag_array, array.T), strict=True)), index)
        else:
            frame = pd.DataFrame(array, index, names, copy=copy)
        if self.readings.run is not None and self.origin.groups:
            runs = pd.Index(self.readings.run_names)[self.readings.run[reading]]
            frame.insert(0, self.origin.table.names[self.origin.groups.columns[0]], runs)
        return frame


@dataclass(frozen=True, eq=False)
class PandasSource(TableSource):
    """A DataFrame or Series. The levels of an index that holds times or keys lead `origin.table`."""

    levels: int

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        rows = self.placement(grid, filled)
        own = self.data.to_frame() if isinstance(self.data, pd.Series) else self.data
        columns = {
            number: self._column(own.iloc[:, number].array, self.levels + number, array, rows)
            for number in range(own.shape[1])
        }
        frame = pd.DataFrame(columns, copy=False).set_axis(own.columns, axis=1)
        frame.index = self._index(own.index, rows)
        frame.attrs = dict(own.attrs)
        return (
            frame.iloc[:, 0].rename(self.data.name) if isinstance(self.data, pd.Series) else frame
        )

    def _column(self, own: Any, column: int, array: np.ndarray, rows: Placement) -> Any:
        if column not in self.origin.columns:
            return self._carried(own, column, rows)
        cells = rows.cells(array, column)
        if _are_flags(array):
            return _flag_array(cells)
        if own.dtype.kind == "f":
            return pd.Series(cells, copy=False).astype(own.dtype).array
        same = (
            own.dtype.kind in "iu"
            and rows.unmoved
            and np.array_equal(own.to_numpy(float, na_value=np.nan), cells)
        )
        return own.copy() if same else cells

    def _carried(self, own: Any, column: int, rows: Placement) -> Any:
        if rows.unmoved:
            return own.copy()
        if column not in self.origin.writers:
            return own.take(rows.sources(column), allow_fill=True)
        times = rows.carried(column).to_pandas()
        if isinstance(own.dtype, pd.PeriodDtype):
            return times.dt.to_period(own.freq).array
        return times.astype(own.dtype).array

    def _index(self, own: "pd.Index[Any]", rows: Placement) -> "pd.Index[Any]":
        if rows.unmoved:
            return own
        if not self.levels:
            return pd.RangeIndex(len(rows.row))
        levels = [self._carried(own.get_level_values(k).array, k, rows) for k in range(self.levels)]
        if self.levels > 1:
            return pd.MultiIndex.from_arrays(levels, names=own.names)
        return pd.Index(pd.Series(levels[0]), name=own.name)


def _are_flags(array: np.ndarray) -> bool:
    return array.dtype.kind == "i"


def _flag_array(flags: np.ndarray) -> Any:
    return flag_text(flags).to_pandas().array


def paths_in(data: object) -> list[Path]:
    """The files that `data` names, if it is a path or a list of paths."""
    listed = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(each, str | PathLike) for each in listed):
        return []
    return [Path(each).expanduser() for each in listed]


def open_source(data: Any, options: ReadOptions) -> Source:
    """Read any data that `gapmend.fill` takes."""
    if paths := paths_in(data):
        return open_files(paths, options)
    if isinstance(data, pd.DataFrame | pd.Series):
        return _open_pandas(data, options)
    if type(data).__module__.startswith("polars") or isinstance(data, pa.Table):
        whole = data.collect() if hasattr(data, "collect") else data
        whole = whole.to_frame() if hasattr(whole, "to_frame") else whole
        arrow = whole if isinstance(whole, pa.Table) else whole.to_arrow()
        table = Table.of("the data", arrow.column_names, [plain(each) for each in arrow.columns])
        return TableSource(*interpret(table, options, timeless=True), data)
    return _open_array(data, options)


def open_files(paths: Sequence[Path], options: ReadOptions) -> FileSource:
    return FileSource(*interpret(read_tables(paths, options), options), tuple(paths))


def _open_pandas(data: "pd.DataFrame | pd.Series[Any]", options: ReadOptions) -> PandasSource:
    frame = data.to_frame() if isinstance(data, pd.Series) else data
    names = [
        " ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame.columns
    ]
    columns = [_pandas_column(frame.iloc[:, number]) for number in range(frame.shape[1])]
    index = frame.index
    levels = [_pandas_column(index.get_level_values(k)) for k in range(index.nlevels)]
    level_names = [name or "index" for name in index.names]
    line = np.arange(len(frame))  # as `iloc` counts
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        # Row labels are steps, unless a column gives the time.
        table = Table.of("the data", names, columns, line)
        if options.time or options.rate or options.runs or find_times(table, options):
            return PandasSource(*interpret(table, options, timeless=True), data, 0)
    table = Table.of("the data", level_names + names, levels + columns, line)
    if index.nlevels > 1:
        return PandasSource(*interpret(table, options), data, index.nlevels)
    if (
        index.dtype.kind in "iuf"
        and index.name is None
        and not options.time_unit
        and np.abs(index).max() < 1e10
    ):
        options = options.updated({"time_unit": "s"})
    is_time = index.dtype.kind in "iufmM" or find_times(
        Table.of("the data", level_names, levels), options
    )
    table = replace(table, time=table.names[:1] if is_time else ())
    return PandasSource(*interpret(table, options), data, 1)


def _pandas_column(values: "pd.Series[Any] | pd.Index[Any]") -> Column:
    if isinstance(values.dtype, pd.PeriodDtype):
        return column_of(pd.PeriodIndex(values).to_timestamp())
    if values.dtype.kind == "f":
        return pa.array(
            values.to_numpy(
                np.float32 if values.dtype == np.float32 else np.float64, na_value=np.nan
            )
        )
    return column_of(values)


def _open_array(data: Any, options: ReadOptions) -> ArraySource:
    try:
        given = np.asanyarray(data)
        if given.dtype.kind not in "iufO" or not 1 <= given.ndim <= 3 or not given.size:
            raise ValueError(f"it has shape {given.shape} and type {given.dtype}")
        record = Record.of(np.ma.filled(given.astype(np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot fill this {type(data).__name__}: {error}. Give a path, a pandas or Polars "
            "table, or an array of numbers: steps, steps × channels, or steps × channels × runs."
        ) from None
    values = (
        read_numerals(pa.array(record.values.ravel()), ".", options.missing).values
        if options.missing
        else record.values
    )
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        row, channel = divmod(int(infinite[0]), len(record.channels))
        raise InputError(
            f"The array is infinite (inf) at step {row % len(given)} of channel {channel}. "
            'If that stands for no reading, give missing="inf".'
        )
    run, step = np.divmod(np.arange(len(record)), len(given))
    readings = Readings(
        counted_times(step, options.rate or 1.0),
        values.reshape(record.values.shape),
        record.channels,
        run if record.runs else None,
        tuple(range(len(record.segments))),
    )
    return ArraySource(
        readings, given.shape, given.dtype if given.dtype.kind == "f" else np.float64
    )
