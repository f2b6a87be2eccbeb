"""What one column adds to each row's time, be it text, a number or a typed date."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.names import words_of
from gapmend.io.columns.number_style import NumberStyle
from gapmend.io.columns.numerals import decimal_evidence, is_numeral, read_numerals
from gapmend.io.options import DateOrder, ReadOptions, TimeUnit
from gapmend.io.table import Column, Table, array_of, holds_numbers, holds_text
from gapmend.io.timestamps.stamp_writer import write_stamps
from gapmend.io.timestamps.stamps import Stamps, read_stamps, stamp_kind
from gapmend.record.clock import DAY, HOUR, MINUTE, MONTH, SECOND, Clock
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


# unit: (nanoseconds in one, the number that stands for 1970 if it is dated, its name in words)
UNITS: dict[TimeUnit, tuple[int, float | None, str]] = {
    "ns": (1, None, "nanoseconds"),
    "us": (1000, None, "microseconds"),
    "ms": (SECOND // 1000, None, "milliseconds"),
    "s": (SECOND, None, "seconds"),
    "min": (MINUTE, None, "minutes"),
    "h": (HOUR, None, "hours"),
    "d": (DAY, None, "days"),
    "w": (7 * DAY, None, "weeks"),
    "mo": (MONTH, None, "months"),
    "yr": (12 * MONTH, None, "years"),
    "epoch": (SECOND, 0, "seconds since 1970, UTC"),
    "epoch-ms": (10**6, 0, "milliseconds since 1970, UTC"),
    "epoch-us": (10**3, 0, "microseconds since 1970, UTC"),
    "epoch-ns": (1, 0, "nanoseconds since 1970, UTC"),
    "excel": (DAY, 25569, "spreadsheet serial days"),
    "matlab": (DAY, 719529, "MATLAB serial days"),
    "year": (12 * MONTH, 2000 - 10957 / 365.25, "decimal years"),
}
_UNIT_WORDS: dict[TimeUnit, str] = {
    "ns": "ns|nsec|nanos|nanoseconds?",
    "us": "[uµμ]s(ec)?|micros|microseconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "min|mins|minute[sn]?",
    "h": "h|hrs?|hours?|stunden|heures|horas",
    "d": "d|days?|tagen?|jours|d[ií]as",
    "w": "wks?|weeks?|wochen",
    "mo": "months?|monate",
    "yr": "yrs?|years|jahre",
}
_EPOCHS: tuple[TimeUnit, ...] = ("epoch", "epoch-ms", "epoch-us", "epoch-ns")
LARGEST_TICK = 8.8e18
EXCEL_DAYS, MATLAB_DAYS = (25_569, 60_000), (700_000, 760_000)  # serial dates of our era
_USUAL_MINUTES = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720])


def is_numeric(table: Table, column: int) -> bool:
    sample = table.samples[column][::5]
    return holds_numbers(table.columns[column]) or 2 * sum(map(is_numeral, sample)) > len(sample)


def text_part(table: Table, column: int, options: ReadOptions, is_clock: bool) -> TimePart:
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
    return TimePart(stamps, write, form, dated=not is_clock, wraps=is_clock, guessed=guessed)


def _order_in(heading: str) -> DateOrder | None:
    """The order that a heading such as `Date (dd/mm/yyyy)` spells out."""
    if re.search(r"(dd|tt|jj)\W+mm\W+(yy|jj|aa)", heading, re.IGNORECASE):
        return "dmy"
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
        return pa.array((times + tick // 2) // tick * tick).cast(fine).cast(kind, safe=False)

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


def numeric_part(table: Table, column: int, options: ReadOptions) -> TimePart:
    values, as_cells = numbers_of(table, column, options)
    valid = np.isfinite(values)
    unit = options.time_unit or _guess_unit(table, column, values[valid])
    size, zero, form = UNITS[unit]
    counts = np.where(valid, values - (zero or 0), 0)
    if (beyond := np.flatnonzero(np.abs(counts) > LARGEST_TICK / size)).size:
        raise InputError(
            f"{table.place(beyond[0])}: the time {values[beyond[0]]:g} is out of range when read "
            f"as {form}. Correct that row, or give --time-unit."
        )
    whole = np.floor(counts)
    ticks = whole.astype(np.int64) * size + np.rint((counts - whole) * size).astype(np.int64)
    if zero is not None and size >= SECOND:
        tick = _credible_tick(ticks[valid], size)
        ticks = (ticks + tick // 2) // tick * tick
    offset = np.zeros_like(ticks) if unit in _EPOCHS else None
    seconds = values if unit == "s" else None
    write = partial(_write_numbers, as_cells, size, zero or 0)
    stamps, dated = Stamps(ticks, valid, offset=offset), zero is not None
    return TimePart(stamps, write, form, dated, None, seconds, guessed={"time_unit": unit})


def _write_numbers(
    as_cells: Callable[[Floats], Column], size: int, zero: float, clock: Clock
) -> Column:
    return as_cells(clock.wall / size + zero)


def _credible_tick(ticks: np.ndarray, size: int) -> int:
    """Serial dates carry rounding noise: the resolution that they can be believed to."""
    if size == SECOND:
        return 1000
    slow = len(ticks) < 2 or np.median(np.abs(np.diff(ticks))) > 0.9 * SECOND
    return SECOND if slow else SECOND // 1000


def _guess_unit(table: Table, column: int, values: Floats) -> TimeUnit:
    name = table.names[column]
    words = words_of(f"{name} {table.units.get(name, '')}")
    middle = float(np.median(values)) if len(values) else 0.0
    for unit in _EPOCHS:
        if 3e17 < middle * UNITS[unit][0] < 4.2e18:
            return unit
    if re.search(r"\b(year|yr|yyyy)\b", words) and 1700 < middle < 2250:
        return "year"
    for unit, spellings in _UNIT_WORDS.items():
        if re.search(rf"\b({spellings})\b", words):
            return unit
    serials: dict[TimeUnit, tuple[int, int]] = {"matlab": MATLAB_DAYS, "excel": EXCEL_DAYS}
    for unit, (low, high) in serials.items():
        if low < middle < high and _is_serial(table, column, values, words):
            return unit
    return "s"


def _is_serial(table: Table, column: int, values: Floats, words: str) -> bool:
    """Whether numbers the size of serial dates are that, rather than seconds."""
    steps = np.abs(np.diff(values))
    if re.search(r"dat[eu]|serial|excel|matlab", words) or not steps.any():
        return True
    step = float(np.median(steps[steps > 0]))
    as_days = step >= 1 or np.isclose(step * 1440, _USUAL_MINUTES, rtol=0.002).any()
    as_seconds = abs(float(f"{step:.2g}") / step - 1) < 1e-4
    if as_days and as_seconds:
        raise InputError(
            f"{table.title}: the times in column {table.names[column]!r}, such as {values[0]:g}, "
            "could be serial dates or seconds. Give --time-unit excel, matlab or s."
        )
    return not as_seconds
