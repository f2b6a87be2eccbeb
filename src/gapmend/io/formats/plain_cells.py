"""Typed columns as a CSV file or a sheet can hold them."""

from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.numerals import PLAIN
from gapmend.io.table import Column, array_of, plain

TIME_UNITS = ("s", "ms", "us", "ns")
_HEX = "\\x"  # 0x would be read back as a number with a unit
_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)


def readable(column: Column, coarsest: str = "s") -> Column:
    """Datetimes with no more digits than they need; zoned ones, bytes and lists as text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return readable(plain(column), coarsest)
    if pa.types.is_timestamp(kind):
        utc = _coarsened(column.cast(pa.int64()).cast(pa.timestamp(kind.unit)), coarsest)
        return _zoned_text(utc, kind.tz) if kind.tz else utc
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or holds_bytes(column):
        return pa.array(map(_text_of, column.to_pylist()), pa.string(), size=len(column))
    return column


def holds_bytes(column: Column) -> bool:
    return column.type == pa.binary_view() or any(is_kind(column.type) for is_kind in _BYTES)


def is_uuid(kind: Any) -> bool:
    return getattr(kind, "extension_name", "") == "arrow.uuid"


def _text_of(cell: Any) -> str | None:
    if isinstance(cell, bytes):
        # Some databases store their text as bytes.
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() and text[:2] != _HEX else _HEX + cell.hex()
    return None if cell is None else str(cell)


def bytes_of(text: str, kind: Any) -> bytes:
    """The bytes or the UUID that `readable` gave this text for."""
    if is_uuid(kind):
        return UUID(text).bytes
    return bytes.fromhex(text[2:]) if text[:2] == _HEX else text.encode()


def _coarsened(times: Column, coarsest: str) -> Column:
    for unit in TIME_UNITS[TIME_UNITS.index(coarsest) : -1]:
        coarse = times.cast(pa.timestamp(unit), safe=False)
        if coarse.cast(times.type).equals(times):
            return coarse
    return times


def _zoned_text(utc: Column, zone: str) -> Column:
    """Python's zones give the offsets, since Arrow finds no zone database on Windows."""
    if zone == "UTC":
        return pc.binary_join_element_wise(utc.cast(pa.string()), "Z", "")
    instants = array_of(utc.fill_null(0))
    local = pd.DatetimeIndex(instants, tz="UTC").tz_convert(pa.lib.string_to_tzinfo(zone))
    wall = local.tz_localize(None).to_numpy()
    return with_offsets(pa.array(wall, mask=array_of(utc.is_null())), wall - instants)


def with_offsets(wall: Column, ahead_of_utc: np.ndarray) -> Column:
    """Local times as text such as `2024-10-27 02:30:00+0200`."""
    which, offsets = pd.factorize(ahead_of_utc // np.timedelta64(1, "s"))
    spelt = [
        f"{'-' if ahead < 0 else '+'}{abs(ahead) // 3600:02}{abs(ahead) // 60 % 60:02}"
        for ahead in offsets.tolist()
    ]
    stamps = wall.cast(pa.string())
    return pc.binary_join_element_wise(stamps, pa.array(spelt, pa.string()).take(which), "")


def inert(cells: Column, decimal: str = ".") -> Column:
    """Text that a spreadsheet would take for a formula stays text, behind an apostrophe."""
    words = pc.unique(cells)
    is_number = pc.match_substring_regex(pc.replace_substring(words, decimal, "."), f"^{PLAIN}$")
    guarded = pc.replace_substring_regex(words, r"^([=@+\-\t\r])", r"'\1")
    return pc.if_else(is_number, words, guarded).take(pc.index_in(cells, words))
