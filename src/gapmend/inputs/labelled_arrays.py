"""xarray's DataArray and Dataset: each series along the time is a channel, and they go back so."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from gapmend.inputs.grid import Grid
from gapmend.inputs.in_memory import PandasSource, open_pandas
from gapmend.inputs.sources import are_flags
from gapmend.io.columns.names import names_time
from gapmend.io.options import ReadOptions
from gapmend.io.table import unique_names
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError
from gapmend.support.text import listing


@dataclass(frozen=True, eq=False)
class XarraySource(PandasSource):
    given: Any
    time: Any  # the name of the dimension

    def rebuild(self, array: np.ndarray, grid: Grid, filled: Floats) -> Any:
        frame, start = super().rebuild(array, grid, filled), 0
        dataset = _as_dataset(self.given)
        rebuilt = dataset.reindex({self.time: frame.index.array})
        for name, variable in _series_in(dataset, self.time).items():
            stop = start + prod(variable.shape[1:])
            cells = frame.iloc[:, start:stop].to_numpy().reshape(-1, *variable.shape[1:])
            attributes = {} if are_flags(array) else variable.attrs
            rebuilt[name] = (variable.dims, cells, attributes)
            rebuilt[name], start = rebuilt[name].transpose(*dataset[name].dims), stop
        if self.time not in self.given.coords:
            rebuilt = rebuilt.drop_vars(self.time)
        return rebuilt if dataset is self.given else rebuilt[name].rename(self.given.name)


def is_labelled(data: Any) -> bool:
    return type(data).__module__.startswith("xarray")


def open_labelled(data: Any, options: ReadOptions) -> XarraySource:
    dataset = _as_dataset(data)
    time, units = _time_dimension(dataset, options), {}
    columns: dict[str, np.ndarray] = {}
    for name, variable in _series_in(dataset, time).items():
        places = product(*(variable[dim].to_numpy() for dim in variable.dims[1:]))
        for place, series in zip(
            places, variable.to_numpy().reshape(len(variable), -1).T, strict=True
        ):
            unnamed = place and dataset is not data
            label = unique_names(
                [*columns, " ".join(map(str, place if unnamed else (name, *place)))]
            )[-1]
            columns[label], units[label] = series, str(variable.attrs.get("units", ""))
    frame = pd.DataFrame(columns, dataset[time].to_index())
    stated = {name: unit for name, unit in units.items() if unit}
    if unit := str(dataset[time].attrs.get("units", "")):
        stated[str(time)] = unit
    source = open_pandas(frame, options.model_copy(update={"time": ()}), stated)
    return XarraySource(**vars(source), given=data, time=time)


def _as_dataset(data: Any) -> Any:
    return data if hasattr(data, "data_vars") else data.to_dataset(name=data.name or "value")


def _series_in(dataset: Any, time: Any) -> dict[Any, Any]:
    """The variables of numbers that run along the time, with that dimension first."""
    return {
        name: variable.transpose(time, ...)
        for name, variable in dataset.data_vars.items()
        if time in variable.dims and variable.dtype.kind in "iuf"
    }


def _time_dimension(dataset: Any, options: ReadOptions) -> Any:
    dims = list(dataset.sizes)
    found = [dim for dim in dims if str(dim) in options.time] or (
        [dim for dim in dims if dataset[dim].dtype.kind in "mM"]
        or [dim for dim in dims if names_time(str(dim))]
        or dims
    )
    if len(found) != 1:
        raise InputError(
            f"Cannot tell which of the dimensions {listing(dims)} is the time. Name it with time=."
        )
    return found[0]
