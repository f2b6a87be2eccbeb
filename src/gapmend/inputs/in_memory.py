"""NumPy arrays and pandas, Polars and Arrow tables: reading each, and giving its type back."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.inputs.grid import Grid
from gapmend.inputs.sources import Source, TableSource, are_flags, flag_array
from gapmend.io.columns.numerals import read_numerals
from gapmend.io.options import ReadOptions
from gapmend.io.readings import Readings, interpret
from gapmend.io.restoring import FLAG_NAMES, Placement, flag_text
from gapmend.io.table import Column, Table, column_of, plain
from gapmend.io.timestamps.row_times import counted_times
from gapmend.io.timestamps.time_columns import find_times
from gapmend.record.record import Record
from gapmend.support.arrays import Floats, transposed
from gapmend.support.errors import InputError

TITLE = "the data"
MOST_SECONDS = 8e9  # a numeric index beyond this counts something finer since 1970


_table = partial(Table.of, TITLE, notes={"format": "a table in memory"})


def open_data(data: Any, options: ReadOptions) -> Source:
    if isinstance(data, pd.DataFrame | pd.Series):
        return open_pandas(data, options)
    if isinstance(data, pa.Table):
        return ArrowSource(*interpret(_table_of(data), options, timeless=True), data.column_names)
    if type(data).__module__.startswith("polars"):
        frame = (data.to_frame() if hasattr(data, "to_frame") else data).lazy().collect()
        readings, origin = interpret(_table_of(frame.to_arrow()), options, timeless=True)
        return PolarsSource(readings, origin, frame.columns, frame.dtypes, type(data).__name__)
    return _open_array(data, options)


@dataclass(frozen=True, eq=False)
class ArraySource(Source):
    shape: tuple[int, ...]
    dtype: Any

    def place(self, row: int) -> str:
        return f"step {row % self.shape[0]}"

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        steps = min(self.shape[0], len(array))  # one period has fewer
        by_run = array.reshape(-1, steps, array.shape[1])
        cube = by_run.transpose(1, 2, 0).reshape(steps, *self.shape[1:])
        return np.array(FLAG_NAMES)[cube] if are_flags(array) else cube.astype(self.dtype)

    def as_table(self) -> TableSource:
        readings, index = self.readings, self.readings.clock.index().rename("time")
        frame = pd.DataFrame(readings.values, index, [each.name for each in readings.channels])
        options = ReadOptions(channels=tuple(frame.columns))
        if readings.run is not None:
            frame.insert(0, "run", readings.run)
            options = options.updated({"runs": "run"})
        return open_pandas(frame, options)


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
    cells = read_numerals(pa.array(record.values.ravel()), ".", options.missing).values
    values = cells.reshape(record.values.shape)
    if (infinite := np.argwhere(np.isinf(values))).size:
        raise InputError(
            f"The array is infinite (inf) at step {infinite[0, 0] % len(given)} of channel "
            f'{infinite[0, 1]}. If that stands for no reading, give missing="inf".'
        )
    run, step = np.divmod(np.arange(len(record)), len(given))
    clock, names = counted_times(step, options.rate or 1.0), tuple(range(len(record.segments)))
    readings = Readings(clock, values, record.channels, run if record.runs else None, names)
    return ArraySource(readings, given.shape, given.dtype if given.dtype.kind == "f" else float)


def _table_of(arrow: pa.Table) -> Table:
    return _table(arrow.column_names, list(map(plain, arrow.columns)), np.arange(len(arrow)))


@dataclass(frozen=True, eq=False)
class ArrowSource(TableSource):
    names: list[str]

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        rows, array = self.placement(grid, filled), transposed(array).T

        def rebuilt(column: int) -> Column:
            if column not in self.origin.columns:
                return rows.carried(column)
            if are_flags(array):
                return flag_text(rows.cells(array, column))
            return rows.numbers(array, column)

        return pa.table(list(map(rebuilt, range(len(self.names)))), self.names)


@dataclass(frozen=True, eq=False)
class PolarsSource(ArrowSource):
    dtypes: list[Any]
    form: str  # DataFrame, LazyFrame or Series

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        import polars

        carried = [c for c in range(len(self.names)) if c not in self.origin.columns]
        frame = polars.DataFrame(super().rebuild(array, grid, filled))
        frame = frame.cast({self.names[column]: self.dtypes[column] for column in carried})
        if self.form == "Series":
            return frame.to_series()
        return frame.lazy() if self.form == "LazyFrame" else frame


@dataclass(frozen=True, eq=False)
class PandasSource(TableSource):
    data: Any  # a DataFrame or Series
    levels: int  # of its index, that lead `origin.table` because they hold times or keys

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        rows, own = self.placement(grid, filled), pd.DataFrame(self.data)
        array = transposed(array).T
        columns = {
            number: self._column(own.iloc[:, number].array, self.levels + number, array, rows)
            for number in range(own.shape[1])
        }
        frame = pd.DataFrame(columns, copy=False).set_axis(own.columns, axis=1)
        frame.index, frame.attrs = self._index(own.index, rows), dict(self.data.attrs)
        return frame if self.data.ndim == 2 else frame.iloc[:, 0].rename(self.data.name)

    def _column(self, own: Any, column: int, array: np.ndarray, rows: Placement) -> Any:
        if column not in self.origin.columns:
            return self._carried(own, column, rows)
        cells = rows.cells(array, column)
        if are_flags(array):
            return flag_array(cells)
        if own.dtype.kind == "f":
            return pd.Series(cells, copy=False).astype(own.dtype).array
        stays_whole = own.dtype.kind in "iu" and rows.is_unchanged(cells, column)
        return self._carried(own, column, rows) if stays_whole else cells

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


def open_pandas(
    data: Any, options: ReadOptions, units: dict[str, str] | None = None
) -> PandasSource:
    frame, index = pd.DataFrame(data), data.index
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame]
    columns = [_pandas_column(frame.iloc[:, number]) for number in range(frame.shape[1])]
    line = np.arange(len(frame))  # as `iloc` counts
    is_numbered = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
    if columns and is_numbered:  # row labels are steps, unless a column gives the time
        table = _table(names, columns, line)
        if options.rate or options.runs or find_times(table, options):
            return PandasSource(*interpret(table, options, timeless=True), data.copy(deep=False), 0)
    levels = [_pandas_column(index.get_level_values(k)) for k in range(index.nlevels)]
    names = [name or "index" for name in index.names] + names
    table = _table(names, levels + columns, line, units=units or {})
    if index.dtype.kind in "iufmM" or isinstance(index, pd.PeriodIndex):
        table = replace(table, time=table.names[:1])
    has_unit = options.time or table.names[0] in table.units
    if index.dtype.kind in "iuf" and not has_unit and np.abs(index).max() < MOST_SECONDS:
        options = options.updated({"time_unit": options.time_unit or "s"})
    return PandasSource(*interpret(table, options), data.copy(deep=False), index.nlevels)


def _pandas_column(values: Any) -> Column:
    if isinstance(values.dtype, pd.PeriodDtype):
        return column_of(pd.PeriodIndex(values).to_timestamp())
    if values.dtype.kind == "f":
        kind = np.float32 if values.dtype == np.float32 else np.float64
        return pa.array(values.to_numpy(kind, na_value=np.nan))
    return column_of(values)
