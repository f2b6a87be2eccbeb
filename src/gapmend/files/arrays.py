"""Formats that hold named arrays: MATLAB, HDF5 and NetCDF."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapmend.errors import InputError, import_extra
from gapmend.files.clock import SECOND
from gapmend.files.options import ReadOptions, listing
from gapmend.files.table import Table, column_of
from gapmend.files.time_parts import words_of
from gapmend.files.times import TIME_NAME
from gapmend.files.waveforms import Trace, chosen, table_of

# What writers call these, as `words_of` spells them.
STEP = r"delta( [tx])?|d ?t|step|increment|sampl(e|ing) (interval|period)"
RATE = r"fs|sr|rate|sampl(e|ing) ?(rate|freq(uency)?)"
START = r"start|t 0|x 0"
UNIT = r"y?units?|unit string"
LABELS = r"labels?|names|columns|channels|channel names"


@dataclass(frozen=True)
class Series:
    array: np.ndarray
    attributes: Mapping[str, Any] = field(default_factory=dict)  # its own, and its groups'

    def told(self, keys: str) -> list[Any]:
        """The entries of the first attribute with one of these names."""
        for key, value in self.attributes.items():
            if re.fullmatch(keys, words_of(key)):
                entries = np.ravel(value).tolist()
                return [e.decode(errors="replace") if isinstance(e, bytes) else e for e in entries]
        return []

    @property
    def step(self) -> float | None:
        steps, rates = (
            [entry for entry in self.told(keys) if isinstance(entry, int | float) and entry > 0]
            for keys in (STEP, RATE)
        )
        return float(steps[0]) if steps else 1 / rates[0] if rates else None

    @property
    def unit(self) -> str:
        return str(next(iter(self.told(UNIT)), ""))

    def columns(self, name: str, length: int) -> dict[str, np.ndarray]:
        """The series in this array, whose time runs along the axis of that length."""
        array = self.array
        if array.dtype.kind == "f" and (codes := self.told("fill value|missing value")):
            array = np.where(array == codes[0], np.nan, array).astype(array.dtype)
        if array.ndim == 1:
            return {name: array}
        matrix = array if len(array) == length else array.T
        labels = self.told(LABELS)
        if len(labels) != matrix.shape[1] or len(set(labels)) < len(labels):
            labels = [f"{name} {number + 1}" for number in range(matrix.shape[1])]
        return dict(zip(map(str, labels), matrix.T, strict=True))


def table_of_series(every: dict[str, Series], options: ReadOptions, title: str) -> Table:
    """The arrays that run along one time: a time array's, or that of a step given beside them."""
    usable = {
        path: s
        for path, s in every.items()
        if s.array.ndim in (1, 2) and s.array.size > 1 and s.array.dtype.kind in "iufM"
    }
    clocks = [
        path for path, s in usable.items() if s.array.ndim == 1
        and (_leaf(path) in options.time if options.time else s.array.dtype.kind == "M" or TIME_NAME.search(words_of(_leaf(path))))
    ]  # fmt: skip
    paths = [path for path in chosen(usable, options, title) if path not in clocks]
    lengths = {len(usable[path].array) for path in clocks}
    along = [path for path in paths if lengths & set(usable[path].array.shape)]
    if not along and (stepped := [path for path in paths if usable[path].step]):
        return table_of(
            [t for path in stepped for t in _traces(path, usable[path])], ReadOptions(), title
        )
    paths = along or paths
    if not paths:
        raise InputError(f"{title} holds no time series. It has: {listing(every) or 'nothing'}.")
    time = {path: _time_of(path, clocks, usable) for path in paths}
    sizes = {
        len(usable[clock].array) if clock else max(usable[path].array.shape)
        for path, clock in time.items()
    }
    if len(set(time.values())) > 1 or len(sizes) > 1:
        raise InputError(
            f"{title} holds series on different times: {listing(paths)}. "
            "Choose those of one with --dataset."
        )
    paths, length = [*filter(None, [time[paths[0]]]), *paths], sizes.pop()
    short = len(set(map(_leaf, paths))) == len(paths)
    named = [
        (name, cells, usable[path].unit)
        for path in paths
        for name, cells in usable[path].columns(_leaf(path) if short else path, length).items()
    ]
    return Table.of(
        title,
        [name for name, _, _ in named],
        [column_of(cells.astype(cells.dtype.newbyteorder("="))) for _, cells, _ in named],
        units={name: unit for name, _, unit in named if unit},
        notes={"datasets": paths},
    )


def _leaf(path: str) -> str:
    return path.rpartition("/")[2]


def _time_of(path: str, clocks: list[str], series: dict[str, Series]) -> str | None:
    """The time array of the right length, from the same group if there is one."""
    fitting = [clock for clock in clocks if len(series[clock].array) in series[path].array.shape]
    return max(
        fitting, key=lambda clock: clock.rpartition("/")[0] == path.rpartition("/")[0], default=None
    )


def _traces(path: str, series: Series) -> Iterator[Trace]:
    starts = [entry for entry in series.told(START) if isinstance(entry, int | float)]
    start = round(starts[0] * SECOND) if starts else 0
    for name, samples in series.columns(_leaf(path), max(series.array.shape)).items():
        yield Trace(
            name, series.unit, samples, series.step or 1.0, start, False, path.rpartition("/")[0]
        )


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Series]]:
    """The arrays in nested structures, each with the scalars and labels beside it."""
    beside = {
        key: value for key, value in tree.items() if not isinstance(value, Mapping | np.ndarray)
    }
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}/")
        elif isinstance(value, np.ndarray):
            serial = (
                value.dtype.kind == "f"
                and TIME_NAME.search(words_of(key))
                and 7e5 < value.flat[0] < 7.6e5
                if value.size
                else False
            )
            yield prefix + key, Series(value, {"unit": "MATLAB datenum"} if serial else beside)


def read_matlab(path: Path, options: ReadOptions) -> Table:
    tree = import_extra("pymatreader", "formats").read_mat(str(path))
    return table_of_series(dict(_flattened(tree)), options, path.name)


def read_hdf5(path: Path, options: ReadOptions) -> Table:
    h5py = import_extra("h5py", "formats")
    every: dict[str, Series] = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            told, array = (
                {**item.file.attrs, **item.parent.attrs, **item.attrs},
                np.squeeze(item[()]),
            )
            parts = {f"{name}/{part}": array[part] for part in array.dtype.names or ()} or {
                name: array
            }
            every.update({path: Series(part, told) for path, part in parts.items()})

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return table_of_series(every, options, path.name)


def read_netcdf(path: Path, options: ReadOptions) -> Table:
    every = {}
    with import_extra("xarray", "formats").open_dataset(path, decode_timedelta=False) as dataset:
        for name, variable in dataset.variables.items():
            variable = variable.squeeze()
            told = {"units": variable.attrs.get("units", "")}
            others = [dim for dim in variable.dims if not TIME_NAME.search(words_of(dim))]
            if others and len(others) == variable.ndim - 1:  # such as time × depth × component
                places = pd.MultiIndex.from_product([dataset[dim].values for dim in others])
                told["labels"] = [" ".join([name, *map(str, place)]) for place in places]
                variable = variable.stack(place=others)
            every[name] = Series(variable.values, told)
    return table_of_series(every, options, path.name)
