"""Columns that repeat the time in another form, known by their values, and how to write them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gapmend.io.columns.names import named_role, names_time
from gapmend.io.table import Column, array_of, holds_text
from gapmend.io.timestamps.dated_rows import SMALL, Dated, Form
from gapmend.io.timestamps.notations.calendar_fields import FIELDS
from gapmend.io.timestamps.notations.serials import (
    DECIMAL_YEARS,
    GPS_OF_1970,
    TWELFTHS,
    Serial,
    counted,
    periods,
    places_in,
    rounding_in,
    starts,
    to_nearest,
)
from gapmend.io.timestamps.notations.stamps import MONTHS, WEEKDAYS
from gapmend.io.timestamps.numeric_times import UNITS
from gapmend.io.timestamps.reckonings import (
    FURTHEST,
    Reckoning,
    in_utc,
    itself,
    lagging,
    later,
    on_local_clock,
    reckoning_of,
    through,
)
from gapmend.io.timestamps.time_parts import Writer, stamp_part
from gapmend.record.clock import DAY, MINUTE, SECOND, Clock
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError

SERIALS = (
    *((form, counted(size, zero)) for size, zero, form in UNITS.values() if zero is not None),
    ("GPS seconds", counted(SECOND, GPS_OF_1970)),
    *(("decimal years", serial) for serial in (*DECIMAL_YEARS, TWELFTHS)),
)
_WORDS = [
    (field, [case(word.split()[0][:length]) for word in words])
    for field, words in (("weekday, Monday 1", WEEKDAYS), ("month", MONTHS))
    for length in (3, None)
    for case in (str.title, str.upper, str.lower)
]


def other_forms(rows: Dated, kinds: dict[int, str], free: list[int]) -> dict[int, Form]:
    """Those of the `free` columns that the time determines. `kinds` are those that hold stamps."""
    reckonings: list[Reckoning] = [itself]
    if rows.clock.zone or rows.clock.shift is not None:
        reckonings.append(in_utc)
    found: dict[int, Form | None] = {}
    for column in sorted(free, key=lambda column: column not in kinds):  # stamps first
        form = _stamp_form(rows, column, kinds[column], reckonings) if column in kinds else None
        found[column] = form = form or _serial_form(rows, column, reckonings)
        reckonings += [form.reckoning] if form and form.reckoning else []
    rest = [column for column in free if column not in kinds or not found[column]]
    # The month in UTC nearly always equals the local one, so a perfect match goes first.
    for strictly in (replace(rows, agreeing=1), rows) if rows.clock.dated else ():
        for reckoning in reckonings:
            found |= (fields := _calendar_forms(strictly, rest, reckoning))
            rest = [column for column in rest if column not in fields]
        for column in [column for column in rest if not found[column]]:
            form = _date_form(strictly, column, kinds, reckonings)
            found[column] = form or _name_form(strictly, column, reckonings)
    for column in free:
        found[column] = found[column] or _elapsed_form(rows, column)
    return {column: form for column, form in sorted(found.items()) if form}


def own_times(rows: Dated, column: int, kind: str) -> Iterator[tuple[Clock, Bools, Writer]]:
    """A column of stamps, in each order of day and month that it can be read in."""
    for order in (rows.options.date_order, "dmy", "mdy", "ymd"):
        with suppress(InputError):
            options = rows.options.model_copy(update={"date_order": order})
            part = stamp_part(rows.table, column, kind, options)
            wall, stated = part.stamps.wall, part.stamps.offset
            ahead = part.stamps.summer if stated is None else stated
            own = Clock(wall, zone=part.zone) if ahead is None else Clock(wall - ahead, shift=ahead)
            if rows.agree(part.stamps.valid):
                yield own, part.stamps.valid, part.write


def _stamp_form(rows: Dated, column: int, kind: str, reckonings: list[Reckoning]) -> Form | None:
    if not rows.clock.dated:
        return None
    for own, valid, write in own_times(rows, column, kind):
        clock, own = rows.clock[valid], own[valid]
        if kind == "time":  # it lies on the day that brings it nearest
            own = own.moved(own.ticks + to_nearest(clock.wall - own.wall, DAY))
        if reckoning := on_local_clock(clock, own, reckonings) or reckoning_of(clock, own):
            return Form("a second stamp", partial(through, reckoning, write), reckoning)
    return None


def _date_form(
    rows: Dated, column: int, kinds: dict[int, str], reckonings: list[Reckoning]
) -> Form | None:
    """The date alone, beside a finer time."""
    if kinds.get(column) not in ("date", "datetime") or not rows.clock.dated:
        return None
    reckonings = [*reckonings, partial(later, -1)]  # midnight may count to the day before
    for own, _, write in own_times(rows, column, "date"):
        for reckoning in reckonings:
            wall = reckoning(rows.clock).wall
            if rows.agree(wall // DAY * DAY == own.wall):
                return Form("date", partial(through, reckoning, partial(_at_midnight, write)))
            if rows.agree(starts(periods(wall, "M"), "M") == own.wall) and np.ptp(own.wall):
                return Form("month", partial(through, reckoning, partial(_on_the_first, write)))
    return None


def _at_midnight(write: Writer, clock: Clock) -> Column:
    return write(Clock(clock.wall // DAY * DAY))


def _on_the_first(write: Writer, clock: Clock) -> Column:
    return write(Clock(starts(periods(clock.wall, "M"), "M")))


def serials_near(number: float, wall: int) -> Iterator[tuple[str, Serial]]:
    """The ways to count under which this number is close to this time."""
    for name, serial in SERIALS if abs(number) > SMALL else ():
        if abs(serial.number(np.array([wall]))[0] - number) * serial.size <= FURTHEST:
            yield name, serial


def _serial_form(rows: Dated, column: int, bases: list[Reckoning]) -> Form | None:
    clock, number, row = rows.clock, rows.middle(column), len(rows.table) // 2
    near = list(serials_near(number, int(clock[row : row + 1].wall[0]))) if clock.dated else []
    if not near:
        return None
    values, as_cells = rows.numbers(column)
    known = np.abs(values - number) < abs(number)
    if not rows.agree(known) or len(np.unique(values[known])) < 3:
        return None
    values, clock = values[known], clock[known]
    slack, places = rounding_in(values), places_in(values)
    # The roundest lag that fits is the one meant: none, half a day, a zone's, or leap seconds.
    for tick in (100 * FURTHEST, DAY // 2, 15 * MINUTE, SECOND):
        for name, serial in near:
            for base in bases:
                wall = base(clock).wall
                lag = round(float(np.median(serial.ticks(values) - wall)) / tick) * tick
                if rows.agree(np.abs(serial.number(wall + lag) - values) <= slack):
                    reckoning = partial(lagging, base, lag)
                    write = partial(_write_numbers, serial.number, places, as_cells)
                    own = None if serial in (*DECIMAL_YEARS, TWELFTHS) else reckoning
                    return Form(name, partial(through, reckoning, write), own)
    return None


def _write_numbers(
    number: Callable[[Ints], np.ndarray],
    places: int,
    as_cells: Callable[[Floats], Column],
    clock: Clock,
) -> Column:
    numbers = number(clock.wall).astype(np.float64)
    return as_cells(np.where(np.abs(numbers) < 1e15, numbers.round(places), numbers))


@np.errstate(all="ignore")  # cells may be infinite
def _calendar_forms(rows: Dated, columns: list[int], reckoning: Reckoning) -> dict[int, Form]:
    wall = reckoning(rows.clock).wall
    expected = np.array([each.of(wall[[len(wall) // 2]])[0] for each in FIELDS.values()])
    numbers = np.array([rows.middle(column) for column in columns])[:, None]
    # One cell rules out nearly every channel: it is no field, rounded to that cell's places.
    likely = np.zeros((len(columns), len(FIELDS)), dtype=bool)
    for slack in (0.05, 0.005, 0.0005):
        is_rounded = np.abs(numbers / slack / 2 - np.rint(numbers / slack / 2)) < 1e-6
        likely |= (np.abs(numbers - expected) <= 1.01 * slack) & (is_rounded | (slack < 0.001))
    names = np.array(list(FIELDS))
    return _borne_out(
        {
            column: list(_field_forms(rows, column, reckoning, wall, names[which].tolist()))
            for column, which in zip(columns, likely, strict=True)
            if which.any()
        }
    )


def _field_forms(
    rows: Dated, column: int, reckoning: Reckoning, wall: Ints, names: list[str]
) -> Iterator[Form]:
    """Those of these fields of the calendar that the column equals."""
    values, as_cells = rows.numbers(column)
    known, heading = np.isfinite(values), rows.table.names[column]
    if not known.any():
        return
    places, slack = places_in(values[known]), rounding_in(values[known])
    # A block of a large file may be too short to show the month change, and is told what to carry.
    is_carried = heading in rows.options.carry and not named_role(heading) and values.any()
    for name in names:
        expected = FIELDS[name].of(wall)
        is_named = re.fullmatch(FIELDS[name].names, rows.words(column)) is not None
        if not (is_named or values.any() or rows.table.is_unnamed(column)):
            continue  # a dry spell in a rain gauge is not the minute
        same = np.abs(expected - values) <= (slack if places and not FIELDS[name].whole else 0)
        if rows.agree(same[known] if is_named else same):
            is_sure = bool(is_named or is_carried or _is_telling(expected, wall))
            write = partial(_write_numbers, FIELDS[name].of, places, as_cells)
            yield Form(name, partial(through, reckoning, write), None, is_sure, not is_named)


def _is_telling(values: np.ndarray, wall: Ints) -> bool:
    """Whether these are no constant and no counter: they are large, go round, or rest between."""
    steps = np.diff(values[np.argsort(wall, kind="stable")])
    changes, least = np.count_nonzero(steps), values.min()
    is_large = least > 40_000 or (least > 60 and changes >= (2 if least < SMALL else 1))
    rests = 2 <= changes <= len(np.unique(wall)) / 5
    return bool(is_large or rests or ((steps < 0).any() and changes >= 6))


def _borne_out(fitting: dict[int, list[Form]]) -> dict[int, Form]:
    """The sure ones, and those that stand in the calendar's order next to them."""
    found = {
        column: sure[0]
        for column, forms in fitting.items()
        if (sure := [form for form in forms if form.is_sure])
    }
    chains: list[dict[int, Form]] = []
    for column, forms in fitting.items():
        for form in forms:
            extended = [
                chain | {column: form}
                for chain in chains
                if column - 1 == max(chain) and chain[column - 1].name in FIELDS[form.name].follows
            ]
            chains.append(max(extended, key=len, default={column: form}))
    for chain in sorted(chains, key=len):
        first = chain[min(chain)].name
        is_date = first in ("year", "GPS week") and len(chain) >= (3 if first == "year" else 2)
        if is_date or (len(chain) > 1 and any(form.is_sure for form in chain.values())):
            found |= chain
    return found


def _name_form(rows: Dated, column: int, reckonings: list[Reckoning]) -> Form | None:
    """The weekday or the month in words."""
    cells = rows.table.columns[column]
    if not (rows.clock.dated and holds_text(cells) and rows.table.samples[column]):
        return None
    example = rows.table.samples[column][0]
    for name, words in _WORDS if example.isalpha() else ():
        write = partial(_write_words, pa.array(["", *words], cells.type), FIELDS[name].of)
        for reckoning in reckonings if example in words else ():
            if rows.agree(
                array_of(write(reckoning(rows.clock))) == array_of(rows.table.text(column))
            ):
                return Form(name.split(",")[0], partial(through, reckoning, write))
    return None


def _write_words(words: Column, which: Callable[[Ints], np.ndarray], clock: Clock) -> Column:
    return words.take(which(clock.wall))


def _elapsed_form(rows: Dated, column: int) -> Form | None:
    """The time since some start. Only its name tells it from a counter or a steady drift."""
    name, clock = rows.table.names[column], rows.clock
    if len(name) < 2 or not (names_time(name) or re.match(r"ET\b", name)):
        return None
    if pa.types.is_temporal(rows.table.columns[column].type):
        return None
    values, as_cells = rows.numbers(column)
    if not np.isfinite(values).all() or len(np.unique(values)) < 3:
        return None
    places, since = places_in(values), clock.wall - clock.wall[0]
    for size in (size for size, zero, _ in UNITS.values() if zero is None):
        lags = values - since / size
        if np.ptp(lags) <= (2 * rounding_in(values) if places else 0):
            start = (lags.max() + lags.min()) / 2 if np.ptp(lags) > abs(lags[0]) else lags[0]
            serial = counted(size, 0 if not lags[0] else start)
            write = partial(_write_numbers, serial.number, places, as_cells)
            return Form("time elapsed", partial(through, partial(later, -clock.wall[0]), write))
    return None
