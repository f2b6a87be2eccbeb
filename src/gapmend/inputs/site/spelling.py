"""Keys and values as a site file spells them."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd


def plain(value: Any) -> Any:
    """A value in the types that TOML has. A table's keys that are None are left out."""
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, datetime | np.datetime64):
        return datetime.fromisoformat(pd.Timestamp(value).isoformat())
    if isinstance(value, PurePath):
        return value.as_posix()
    return value.item() if isinstance(value, np.generic) else value


def value_text(value: Any) -> str:
    """A value on one line."""
    import tomlkit

    holder = tomlkit.array()  # tables inside an array are written inline
    holder.append(plain(value))
    return holder.as_string()[1:-1]


def key_text(path: Iterable[str]) -> str:
    import tomlkit

    return ".".join(tomlkit.key(part).as_string() for part in path)


def entry_lines(table: str, entry: Mapping[str, Any]) -> list[str]:
    """One table of an array such as `[[event]]`."""
    pairs = (f"{key_text([key])} = {value_text(value)}" for key, value in plain(entry).items())
    return [f"[[{key_text([table])}]]", *pairs]
