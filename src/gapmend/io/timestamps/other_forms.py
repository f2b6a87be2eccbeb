"""Columns that repeat the time in another form, known by their values, and how to write them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from gapmend.io.columns.names import names_time, words_of
from gapmend.io.options import ReadOptions
from gapmend.io.table import PADDING, Column, Table, array_of, holds_text
from gapmend.io.timestamps.calendar_fields import FIELDS
from gapmend.io.timestamps.serials import (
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
from gapmend.io.timestamps.stamps import MONTHS, WEEKDAYS
from gapmend.io.timestamps.time_parts import UNITS, Writer, numbers_of, stamp_part
from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND, Clock
from gapmend.record.summer_time import at_ticks, at_wall
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError

AGREEING = 0.98  # of the rows, so that a mistyped cell does not turn a date into a channel
SMALL = 1000  # a channel or a counter may equal a field below this by chance
FURTHEST = 32 * DAY  # from the row's time, as the end of a month is from its start
SERIALS = (
    *((form, counted(size, zero)) for size, zero, form in UNITS.values() if zero is not None),
    ("GPS seconds", counted(SECOND, GPS_OF_1970)),
    *(("decimal years", serial) for serial in (*DECIMAL_YEARS, TWELFTHS)),
)

Reckoning = Callable[[Clock], Clock]  # from the rows' times to those that a column counts by


@dataclass(frozen=True)
class Form:
    name: str
    write: Writer
    reckoning: Reckoning | None = None  # where it has times of its own, as UTC beside local
    is_sure: bool = True  # otherwise, only a neighbour shows that it is no channel
    may_be_channel: bool = False  # it is one if the table has no other


@dataclass(frozen=True)
class Dated:
    """Some of a table's rows, with their times."""

    table: Table
    clock: Clock
    options: ReadOptions

    def numbers(self, column: int) -> tuple[Floats, Callable[[Floats], Column]]:
        return numbers_of(self.table, column, self.options)

    def middle(self, column: int) -> float:
        """One cell as a number, for a quick look at every column."""
        cell = self.table.columns[column][len(self.table) // 2].as_py()
        with suppress(ValueError):
            return float(str(cell).strip(PADDING).replace(",", "."))
        return np.nan

    def words(self, column: int) -> str:
        return re.sub(r"^# | \d$", "", words_of(self.table.names[column]))


def other_forms(rows: Dated, kinds: dict[int, str], free: list[int]) -> dict[int, Form]:
    """Those of the `free` columns that the time determines. `kinds` are those that hold stamps."""
    found: dict[int, Form | None] = {c: _stamp_form(rows, c, kinds[c]) for c in free if c in kinds}
    middle = len(rows.table) // 2
    numbers = {c: rows.middle(c) for c in free if not found.get(c)}
    for column, number in numbers.items():
        if np.isnan(number):
            found[column] = _name_form(rows, column)
        else:
            found[column] = _serial_form(rows, column, number, middle)
    reckonings: list[Reckoning] = [_itself, _in_utc] if rows.clock.zone else [_itself]
    reckonings += [form.reckoning for form in found.values() if form and form.reckoning]
    for reckoning in reckonings if rows.clock.dated else ():
        wall = reckoning(rows.clock).wall
        expected = np.array([field.of(wall[[middle]])[0] for field in FIELDS.values()])
        fitting = {
            column: _field_forms(rows, column, reckoning, wall, np.abs(expected - number) <= 0.5)
            for column, number in numbers.items()
            if not found[column] or reckoning is _itself
        }
        found |= _borne_out(fitting)
    for column in numbers:
        found[column] = found[column] or _date_form(rows, column, kinds, reckonings)
        found[column] = found[column] or _elapsed_form(rows, column)
    return {column: form for column, form in sorted(found.items()) if form}


def _itself(clock: Clock) -> Clock:
    return clock


def _in_utc(clock: Clock) -> Clock:
    return Clock(clock.ticks)


def _agree(same: Bools) -> bool:
    return bool(same.mean() >= AGREEING)


def _steady(lags: Ints) -> int | None:
    """The lag of nearly all rows, if they have one."""
    usual = int(np.sort(lags)[len(lags) // 2])
    return usual if _agree(lags == usual) else None


def own_times(rows: Dated, column: int, kind: str) -> Iterator[tuple[Clock, Bools, Writer]]:
    """A column of stamps, in each order of day and month that it can be read in."""
    for order in (rows.options.date_order, "dmy", "mdy", "ymd"):
        with suppress(InputError):
            options = rows.options.model_copy(update={"date_order": order})
            part = stamp_part(rows.table, column, kind, options)
            wall, stated = part.stamps.wall, part.stamps.offset
            ahead = part.stamps.summer if stated is None else stated
            own = Clock(wall, zone=part.zone) if ahead is None else Clock(wall - ahead, shift=ahead)
            if _agree(part.stamps.valid):
                yield own, part.stamps.valid, part.write


def _stamp_form(rows: Dated, column: int, kind: str) -> Form | None:
    if not rows.clock.dated:
        return None
    for own, valid, write in own_times(rows, column, kind):
        clock, own = rows.clock[valid], own[valid]
        if kind == "time":  # it lies on the day that brings it nearest
            own = own.moved(own.ticks + to_nearest(clock.wall - own.wall, DAY))
        if reckoning := _reckoning(clock, own):
            return Form("a second stamp", partial(_through, reckoning, write), reckoning)
    return None


def _date_form(
    rows: Dated, column: int, kinds: dict[int, str], reckonings: list[Reckoning]
) -> Form | None:
    """The date alone, beside a finer time."""
    if kinds.get(column) not in ("date", "datetime") or not rows.clock.dated:
        return None
    reckonings = [*reckonings, partial(_later, -1)]  # midnight may count to the day before
    for own, _, write in own_times(rows, column, "date"):
        for reckoning in reckonings:
            wall = reckoning(rows.clock).wall
            if _agree(wall // DAY * DAY == own.wall):
                return Form("date", partial(_through, reckoning, partial(_at_midnight, write)))
            if _agree(starts(periods(wall, "M"), "M") == own.wall) and np.ptp(own.wall):
                return Form("month", partial(_through, reckoning, partial(_on_the_first, write)))
    return None


def _at_midnight(write: Writer, clock: Clock) -> Column:
    return write(Clock(clock.wall // DAY * DAY))


def _on_the_first(write: Writer, clock: Clock) -> Column:
    return write(Clock(starts(periods(clock.wall, "M"), "M")))


def _through(reckoning: Reckoning, write: Writer, clock: Clock) -> Column:
    return write(reckoning(clock))


def _later(lag: int, clock: Clock) -> Clock:
    return Clock(clock.wall + lag)


def _next_month(clock: Clock) -> Ints:
    return starts(periods(clock.wall, "M") + 1, "M")


def _reckoning(clock: Clock, own: Clock) -> Reckoning | None:
    """How the times in `own` follow from the rows' times, if they do."""
    if len(np.unique(own.ticks)) < 2 or np.abs(np.median(own.wall - clock.wall)) > 12 * FURTHEST:
        return None
    by_ticks, by_wall = _steady(own.ticks - clock.ticks), _steady(own.wall - clock.wall)
    if by_ticks is not None and (clock.zone or clock.shift is not None or by_wall is None):
        return lambda new: at_ticks(own, new.ticks + by_ticks)
    if by_wall is not None:
        return lambda new: at_wall(own, new.wall + by_wall)
    if (to_end := _steady(own.wall - _next_month(clock))) is not None:
        return lambda new: at_wall(own, _next_month(new) + to_end)
    local = Clock(clock.ticks, shift=own.wall - clock.ticks)
    if changes_by_an_hour(local):
        return lambda new: Clock(at_ticks(local, new.ticks).wall)
    return None


def changes_by_an_hour(clock: Clock) -> bool:
    """As summer time does: by just that, and seldom."""
    shift = (clock.wall - clock.ticks)[np.argsort(clock.ticks, kind="stable")]
    most = 2 + 2 * np.ptp(clock.ticks) // (365 * DAY)
    is_hour = np.ptp(shift) == HOUR and len(np.unique(shift)) == 2
    return bool(is_hour and np.count_nonzero(np.diff(shift)) <= most)


def serials_near(number: float, wall: int) -> Iterator[tuple[str, Serial]]:
    """The ways to count under which this number is close to this time."""
    for name, serial in SERIALS if abs(number) > SMALL else ():
        if abs(serial.number(np.array([wall]))[0] - number) * serial.size <= FURTHEST:
            yield name, serial


def _serial_form(rows: Dated, column: int, number: float, row: int) -> Form | None:
    clock = rows.clock
    near = list(serials_near(number, int(clock[row : row + 1].wall[0]))) if clock.dated else []
    if not near:
        return None
    values, as_cells = rows.numbers(column)
    known = np.abs(values - number) < abs(number)
    if not _agree(known) or len(np.unique(values[known])) < 3:
        return None
    values, clock = values[known], clock[known]
    slack, places = rounding_in(values), places_in(values)
    bases: list[Reckoning] = (
        [_in_utc, _itself] if clock.shift is not None or clock.zone else [_itself]
    )
    # The roundest lag that fits is the one meant: none, half a day, a zone's, or leap seconds.
    for tick in (100 * FURTHEST, DAY // 2, 15 * MINUTE, SECOND):
        for name, serial in near:
            for base in bases:
                wall = base(clock).wall
                lag = round(float(np.median(serial.ticks(values) - wall)) / tick) * tick
                if _agree(np.abs(serial.number(wall + lag) - values) <= slack):
                    reckoning = partial(_lagging, base, lag)
                    write = partial(_write_numbers, serial.number, places, as_cells)
                    own = None if serial in (*DECIMAL_YEARS, TWELFTHS) else reckoning
                    return Form(name, partial(_through, reckoning, write), own)
    return None


def _lagging(base: Reckoning, lag: int, clock: Clock) -> Clock:
    return _later(lag, base(clock))


def _write_numbers(
    number: Callable[[Ints], np.ndarray],
    places: int,
    as_cells: Callable[[Floats], Column],
    clock: Clock,
) -> Column:
    numbers = number(clock.wall).astype(np.float64)
    return as_cells(np.where(np.abs(numbers) < 1e15, numbers.round(places), numbers))


def _field_forms(
    rows: Dated, column: int, reckoning: Reckoning, wall: Ints, likely: Bools
) -> list[Form]:
    """Every field of the calendar that this column equals."""
    if not likely.any():
        return []
    values, as_cells = rows.numbers(column)
    known, forms = np.isfinite(values), []
    if not known.any():
        return []
    places, slack = places_in(values[known]), rounding_in(values[known])
    for name in np.array(list(FIELDS))[likely].tolist():
        field = FIELDS[name]
        expected = field.of(wall)
        is_named = re.fullmatch(field.names, rows.words(column)) is not None
        same = np.abs(expected - values) <= (slack if places and not field.whole else 0)
        if _agree(same[known] if is_named else same):
            is_sure = is_named or _is_telling(expected, wall) or _is_carried(rows, column)
            write = partial(_write_numbers, field.of, places, as_cells)
            forms.append(
                Form(name, partial(_through, reckoning, write), None, is_sure, not is_named)
            )
    return forms


def _is_carried(rows: Dated, column: int) -> bool:
    """A block of a large file is told so, since it may be too short to show the month change."""
    return rows.table.names[column] in rows.options.carry


def _is_telling(values: np.ndarray, wall: Ints) -> bool:
    """Whether no constant and no counter could have these values: they are large, or go round."""
    steps = np.diff(values[np.argsort(wall, kind="stable")])
    if values.min() > 60 and np.count_nonzero(steps) >= (2 if values.min() < SMALL else 1):
        return True
    return bool(values.min() > 40_000 or ((steps < 0).any() and np.count_nonzero(steps) >= 6))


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


def _name_form(rows: Dated, column: int) -> Form | None:
    """The weekday or the month in words."""
    cells = rows.table.columns[column]
    if not (rows.clock.dated and holds_text(cells) and rows.table.samples[column]):
        return None
    example = rows.table.samples[column][0]
    for name, words, field in (
        ("weekday", WEEKDAYS, FIELDS["weekday, Monday 1"]),
        ("month", [month.split()[0] for month in MONTHS], FIELDS["month"]),
    ):
        for spelt in ([word[:3] for word in words], words):
            for case in (str.title, str.upper, str.lower):
                if example in (listed := ["", *map(case, spelt)]):
                    write = partial(_write_words, pa.array(listed, cells.type), field.of)
                    if _agree(array_of(write(rows.clock)) == array_of(rows.table.text(column))):
                        return Form(name, write)
    return None


def _write_words(words: Column, which: Callable[[Ints], np.ndarray], clock: Clock) -> Column:
    return words.take(which(clock.wall))


def _elapsed_form(rows: Dated, column: int) -> Form | None:
    """The time since some start. Only its name tells it from a counter or a steady drift."""
    name, clock = rows.table.names[column], rows.clock
    if len(name) < 2 or not (names_time(name) or re.match(r"et\b", rows.words(column))):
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
            return Form("time elapsed", partial(_through, partial(_later, -clock.wall[0]), write))
    return None
