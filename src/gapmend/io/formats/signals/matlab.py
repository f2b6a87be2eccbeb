"""MATLAB files: arrays in nested structures and cells."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gapmend.io.columns.names import names_time
from gapmend.io.formats.signals.inventory import Inventory
from gapmend.io.formats.signals.series import Series
from gapmend.io.formats.signals.series_table import table_of_series
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.io.timestamps.numeric_times import MATLAB_DAYS
from gapmend.support.errors import import_extra

OBJECT = (
    "a MATLAB object such as a datetime or a table, which only MATLAB can read: "
    "save it as plain arrays, with datenum for the times, or export it with writetable"
)
_OBJECT_MARK = 0xDD000000  # the first number of the reference that stands for one


def read_matlab(path: Path, options: ReadOptions) -> Table:
    with warnings.catch_warnings(action="ignore"):  # of objects, which are named below
        tree = import_extra("pymatreader", "formats").read_mat(str(path))
    inventory = Inventory(path.name, options)
    # Version 7.3 has no header entry, and its variables come in an order that changes each run.
    every = dict(_flattened(tree, "", {}, "__header__" not in tree, inventory))
    return table_of_series(every, inventory)


def _flattened(
    tree: Mapping[str, Any], prefix: str, outer: dict[str, Any], sort: bool, inventory: Inventory
) -> Iterator[tuple[str, Series]]:
    """The arrays in nested structures, each with the scalars and labels beside it."""
    keys = [key for key in (sorted(tree) if sort else tree) if not key.startswith(("__", "#"))]
    fields = {name: each for key in keys for name, each in _unpacked(key, tree[key])}
    beside = outer | {
        key: each
        for key, each in fields.items()
        if isinstance(each, np.ndarray) and (each.size == 1 or each.dtype.kind == "U")
    }
    for key, each in fields.items():
        if _is_object(each):
            inventory.leave(prefix + key, OBJECT, holds_readings=True)
        elif isinstance(each, Mapping):
            yield from _flattened(_by_element(each), f"{prefix}{key}/", beside, sort, inventory)
        elif not isinstance(each, np.ndarray):
            inventory.leave(prefix + key, "no plain array", holds_readings=True)
        else:
            is_time = names_time(key) and each.dtype.kind in "iuf" and each.size
            is_serial = is_time and MATLAB_DAYS[0] < each.flat[0] < MATLAB_DAYS[1]
            yield (
                prefix + key,
                Series(each, {"unit": "MATLAB datenum"} if is_serial else {}, beside),
            )


def _unpacked(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A cell of single numbers or of words is an array. Any other gives each entry a name."""
    if isinstance(value, str | int | float | complex | np.generic):
        yield key, np.asarray(value)
    elif not isinstance(value, list):
        yield key, value
    elif any(all(isinstance(e, kind) for e in value) for kind in (str, int | float | np.number)):
        yield key, np.array(value)
    else:
        for number, entry in enumerate(value, 1):
            yield from _unpacked(f"{key} {number}", entry)


def _by_element(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """An array of structures comes as a list for each field. Its elements are the groups."""
    lists = list(fields.values())
    if not all(isinstance(each, list) and len(each) == len(lists[0]) for each in lists):
        return fields
    if not any(
        isinstance(entry, np.ndarray) and entry.size > 1 for each in lists for entry in each
    ):
        return fields
    elements = (dict(zip(fields, row, strict=True)) for row in zip(*lists, strict=True))
    return {f"{number:0{len(str(len(lists[0])))}}": e for number, e in enumerate(elements, 1)}


def _is_object(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "_TypeSystem" in value or {"s0", "s1", "s2", "arr"} == set(value)
    if isinstance(value, np.ndarray):
        return bool(value.dtype == np.uint32 and value.size and value.flat[0] == _OBJECT_MARK)
    return value is None
