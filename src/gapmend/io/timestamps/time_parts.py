"""What one column adds to each row's time, be it text, a number or a typed date."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.number_style import NumberStyle
from gapmend.io.columns.numerals import decimal_evidence, is_numeral, read_numerals
from gapmend.io.options import DateOrder, ReadOptions
from gapmend.io.table import Column, Table, array_of, holds_numbers, holds_text
from gapmend.io.timestamps.notations.serials import (
    to_nearest,
)
from gapmend.io.timestamps.notations.stamp_writer import write_stamps
from gapmend.io.timestamps.notations.stamps import (
    Stamps,
    read_stamps,
    stamp_kind,
)
from gapmend.record.clock import DAY, SECOND, Clock
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

Writer = Callable[[Clock], Column]  # new cells for a time column, in its own type and style


@dataclass(frozen=True)
class TimePart:
    stamps: Stamps
    write: Writer
    form: str  # how it was read, in words
    dated: bool = True
    zone: tzinfo | None = None  # a typed column's own; its `stamps.wall` is then UTC
    seconds: Floats | None = None
    wraps: bool = False  # it starts again each midnight
    guessed: dict[str, str] = field(default_factory=dict)  # as reading options
    write_day_end: Writer | None = None  # where midnight is hour 24 of the day before


def is_numeric(table: Table, column: int) -> bool:
    sample = table.samples[column][::5]
    return holds_numbers(table.columns[column]) or 2 * sum(map(is_numeral, sample)) > len(sample)


def stamp_part(table: Table, column: int, kind: str, options: ReadOptions) -> TimePart:
    if pa.types.is_temporal(table.columns[column].type):
        return typed_part(table, column)
    return _text_part(table, column, options, is_clock=kind == "time")


def _text_part(table: Table, column: int, options: ReadOptions, is_clock: bool) -> TimePart:
    """With `is_clock`, cells are times of day even if they look like dates, as 10.15.00 does."""
    cells, name = table.text(column), table.names[column]
    sample = table.samples[column] or cells.drop_null().slice(0, 50).to_pylist()
    example, dotted = sample[0], is_clock and stamp_kind(sample[:20]) != "time"
    if dotted:
        cells, sample = pc.replace_substring(cells, ".", ":"), [c.replace(".", ":") for c in sample]
    order = options.date_order or _order_in(f"{name} {table.units.get(name, '')}")
    stamps = read_stamps(cells, sample, order, f"{table.title}, column {name!r}")

    def write(clock: Clock) -> Column:
        written = write_stamps(sample, stamps.order, clock)
        written = pc.replace_substring(written, ":", ".") if dotted else written
        return written.cast(table.columns[column].type)

    form = f"text such as {example}" + ("" if is_clock else f", {stamps.order}")
    guessed: dict[str, str] = {} if is_clock else {"date_order": stamps.order}
    part = TimePart(stamps, write, form, dated=not is_clock, wraps=is_clock, guessed=guessed)
    return replace(part, write_day_end=partial(_as_hour_24, write)) if stamps.ends_at_24 else part


def _as_hour_24(write: Writer, clock: Clock) -> Column:
    return pc.replace_substring_regex(
        write(clock), r"(^|[ T_])00?([:h.]0)", r"\124\2", max_replacements=1
    )


def _order_in(heading: str) -> DateOrder | None:
    """The order that a heading such as `Date (dd/mm/yyyy)` spells out."""
    if re.search(r"(dd|tt|jj)\W+mm\W+(yy|jj|aa)", heading, re.IGNORECASE):
        return "dmy"
    if re.search(r"\byy(yy)?\W?mmm?\W?dd", heading, re.IGNORECASE):
        return "ymd"
    return "mdy" if re.search(r"mm\W+dd\W+yy", heading, re.IGNORECASE) else None


def typed_part(table: Table, column: int) -> TimePart:
    cells = table.columns[column]
    kind = cells.type
    is_clock, is_span = pa.types.is_time(kind), pa.types.is_duration(kind)
    zone = getattr(kind, "tz", None)
    fine = (
        pa.time64("ns") if is_clock else pa.duration("ns") if is_span else pa.timestamp("ns", zone)
    )
    try:
        ticks = array_of(cells.cast(fine).cast(pa.int64()).fill_null(0))
    except pa.ArrowInvalid:
        raise InputError(
            f"{table.title}: column {table.names[column]!r} has a time before 1700 or after 2250. "
            "Correct or remove that row."
        ) from None

    def write(clock: Clock) -> Column:
        times = clock.ticks if zone else clock.wall % DAY if is_clock else clock.wall
        tick = {"s": SECOND, "ms": 10**6, "us": 10**3}.get(getattr(kind, "unit", ""), 1)
        return pa.array(to_nearest(times, tick)).cast(fine).cast(kind, safe=False)

    known_zone = pd.DatetimeTZDtype("ns", pa.lib.string_to_tzinfo(zone)).tz if zone else None
    stamps = Stamps(ticks, array_of(cells.is_valid()))
    return TimePart(stamps, write, str(kind), not (is_clock or is_span), known_zone, wraps=is_clock)


def numbers_of(
    table: Table, column: int, options: ReadOptions
) -> tuple[Floats, Callable[[Floats], Column]]:
    """A time column's numbers, and a function that turns others into cells like its own."""
    cells, sample = table.columns[column], table.samples[column]
    votes = decimal_evidence(sample)
    decimal = options.decimal or ("," if votes[","] + votes["?,"] > 2 * votes["."] else ".")

    def as_cells(values: Floats) -> Column:
        if holds_text(cells):
            width = max((len(cell) for cell in sample if re.match(r"0\d", cell)), default=0)
            texts = NumberStyle.of(sample, decimal).write(values)
            return pa.array([text.zfill(width) for text in texts], cells.type)
        whole = pa.types.is_integer(cells.type)
        return pa.array(np.rint(values) if whole else values).cast(cells.type, safe=False)

    return read_numerals(cells, decimal, ()).values, as_cells
