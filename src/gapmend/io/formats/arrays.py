"""Formats that hold named arrays: MATLAB, HDF5 and NetCDF."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapmend.io.columns.names import names_time
from gapmend.io.formats.series import Series, table_of_series
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.io.timestamps.time_parts import MATLAB_DAYS
from gapmend.support.errors import import_extra


def read_matlab(path: Path, options: ReadOptions) -> Table:
    tree = import_extra("pymatreader", "formats").read_mat(str(path))
    return table_of_series(dict(_flattened(tree)), options, path.name)


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Series]]:
    """The arrays in nested structures, each with the scalars and labels beside it."""
    beside = {key: each for key, each in tree.items() if not isinstance(each, Mapping | np.ndarray)}
    for key, each in tree.items():
        if isinstance(each, Mapping):
            yield from _flattened(each, f"{prefix}{key}/")
        elif isinstance(each, np.ndarray) and each.size:
            is_time = names_time(key) and each.dtype.kind in "iuf"
            is_serial = is_time and MATLAB_DAYS[0] < each.flat[0] < MATLAB_DAYS[1]
            yield prefix + key, Series(each, {"unit": "MATLAB datenum"} if is_serial else beside)


def read_hdf5(path: Path, options: ReadOptions) -> Table:
    h5py = import_extra("h5py", "formats")
    every: dict[str, Series] = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            told = {**item.file.attrs, **item.parent.attrs, **item.attrs}
            array = np.squeeze(item[()])
            every[name] = Series(array, told)
            every.update(
                {f"{name}/{part}": Series(array[part], told) for part in array.dtype.names or ()}
            )

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return table_of_series(every, options, path.name)


def read_netcdf(path: Path, options: ReadOptions) -> Table:
    every = {}
    with import_extra("xarray", "formats").open_dataset(path, decode_timedelta=False) as dataset:
        for name, variable in dataset.variables.items():
            variable = variable.squeeze()
            told = {"units": variable.attrs.get("units", "")}
            others = [dim for dim in variable.dims if not names_time(dim)]
            if others and len(others) == variable.ndim - 1:  # such as time × depth × component
                places = pd.MultiIndex.from_product([dataset[dim].values for dim in others])
                told["labels"] = [" ".join([name, *map(str, place)]) for place in places]
                variable = variable.stack(place=others)
            every[name] = Series(variable.values, told)
    return table_of_series(every, options, path.name)
