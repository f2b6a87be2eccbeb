"""Formats that hold named arrays with attributes: HDF5 and NetCDF."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gapmend.io.formats.signals.inventory import Inventory, group_of, leaf_of
from gapmend.io.formats.signals.series import Series, as_text
from gapmend.io.formats.signals.series_table import table_of_series
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.support.errors import InputError, import_extra


def read_hdf5(path: Path, options: ReadOptions) -> Table:
    h5py, inventory = import_extra("h5py", "formats"), Inventory(path.name, options)
    every: dict[str, Series] = {}
    beside: dict[str, dict[str, Any]] = defaultdict(dict)

    def visit(name: str, link: Any) -> None:
        if not isinstance(link, h5py.HardLink):
            elsewhere = isinstance(link, h5py.ExternalLink)
            target = f"the file {link.filename}" if elsewhere else link.path
            inventory.leave(name, f"a link to {target}", holds_readings=elsewhere)
        elif isinstance(item := file[name], h5py.Group):
            beside[name] = beside[group_of(name)] | dict(item.attrs)
        elif isinstance(item, h5py.Dataset):
            array: Any = np.empty(0) if item.shape is None else np.squeeze(item[()])
            told, around = _hdf5_attributes(item, h5py), beside[group_of(name)]
            if array.size == 1 or array.dtype.kind in "SO":  # such as a rate, or labels
                around[leaf_of(name)] = array
            parts = {f"{name}/{part}": array[part] for part in array.dtype.names or ()}
            every.update({p: Series(a, told, around) for p, a in (parts or {name: array}).items()})

    with h5py.File(path, "r") as file:
        beside[""] = dict(file.attrs)
        file.visititems_links(visit)
    return table_of_series(every, inventory)


def _hdf5_attributes(dataset: Any, h5py: Any) -> dict[str, Any]:
    told = dict(dataset.attrs)
    if dataset.dtype.kind in "iuf" and dataset.fillvalue:  # zero is the default, and a reading
        told["fill value"] = dataset.fillvalue
    if dataset.dtype.kind in "iu" and (meanings := h5py.check_enum_dtype(dataset.dtype)):
        told["flag meanings"] = list(meanings)
    return told


def read_netcdf(path: Path, options: ReadOptions) -> Table:
    netcdf = import_extra("netCDF4", "formats")
    with netcdf.Dataset(path) as file:
        if file.data_model in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"):
            _check_whole(path)
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        every = dict(_netcdf_series(file, netcdf, {}))
    return table_of_series(every, Inventory(path.name, options))


def _check_whole(path: Path) -> None:
    """The NetCDF library reads zeros where a classic file was cut off. SciPy's reader does not."""
    from scipy.io import netcdf_file  # slow to import

    try:
        with path.open("rb") as source:
            netcdf_file(source, mmap=False).close()
    except ValueError:
        raise InputError(
            f"{path.name} is cut short: it holds fewer values than its header announces. "
            "Copy or export it again."
        ) from None


def _netcdf_series(
    group: Any, netcdf: Any, outer: dict[str, tuple[str, np.ndarray]]
) -> Iterator[tuple[str, Series]]:
    """`outer` has the full name and the labels of each dimension of the groups around this."""
    prefix = f"{group.path}/".lstrip("/")
    arrays = {name: _netcdf_array(variable) for name, variable in group.variables.items()}
    dimensions = outer | {
        name: (prefix + name, _labels(name, len(dimension), group, arrays))
        for name, dimension in group.dimensions.items()
    }
    bounded = {vars(each).get("bounds"): vars(each) for each in group.variables.values()}
    for name, variable in group.variables.items():
        array, along, told = arrays[name], variable.dimensions, dict(vars(variable))
        told = {k: v for k, v in bounded.get(name, {}).items() if k in ("units", "calendar")} | told
        if array.dtype.kind in "iuf" and array.itemsize > 1:  # what cells never written hold
            told.setdefault("_FillValue", netcdf.default_fillvals[array.dtype.str[1:]])
        # Stations that share one list of readings: each reading is given its station's name.
        if told.get("sample_dimension") in dimensions:
            array = np.repeat(dimensions[along[0]][1], array).astype(str)
            name, along, told = "station", (told["sample_dimension"],), {}
        elif told.get("instance_dimension") in dimensions:
            array = dimensions[told["instance_dimension"]][1][array].astype(str)
            name, told = "station", {}
        axes = [dimensions[d] for d, size in zip(along, array.shape, strict=False) if size != 1]
        yield prefix + name, Series(np.squeeze(array), told, axes=dict(axes))
    for inner in group.groups.values():
        yield from _netcdf_series(inner, netcdf, dimensions)


def _netcdf_array(variable: Any) -> np.ndarray:
    """Older files spell text out along a last dimension."""
    array = np.asarray(variable[...])
    if array.dtype != "S1" or not array.ndim or not array.size:
        return array
    words = np.ascontiguousarray(array).view(f"S{array.shape[-1]}")[..., 0]
    return np.array([as_text(word).strip() for word in words.flat]).reshape(words.shape)


def _labels(dimension: str, size: int, group: Any, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """What the places along a dimension are called: its coordinates, names, or else numbers."""
    along = [
        name
        for name, variable in group.variables.items()
        if variable.dimensions[:1] == (dimension,) and arrays[name].shape == (size,)
    ]
    names = [n for n in along if arrays[n].dtype.kind in "OU" and len(set(arrays[n])) == size]
    found = [dimension] if dimension in along else names
    return arrays[found[0]] if found else np.arange(size)
