"""Which columns hold a table's time, and the time of each row."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.names import DATE_NAME, RUN, SURELY_TIME, names_time, words_of
from gapmend.io.columns.numerals import is_numeral
from gapmend.io.columns.roles import runs_one_way
from gapmend.io.options import ReadOptions
from gapmend.io.table import Column, Table, holds_text
from gapmend.io.timestamps.calendar_columns import (
    calendar_parts,
    completing,
    has_date,
    named_fields,
    without_year,
)
from gapmend.io.timestamps.calendar_search import clock_beside, fields_by_values, fields_in_order
from gapmend.io.timestamps.midnight import closing_the_day, late_midnights
from gapmend.io.timestamps.notations.calendar_fields import TIME_OF_DAY
from gapmend.io.timestamps.notations.stamps import read_stamps, stamp_kind
from gapmend.io.timestamps.numeric_times import NAMED_SERIALS, numeric_part
from gapmend.io.timestamps.stated_zones import says_utc, with_stated_zone
from gapmend.io.timestamps.time_parts import (
    TimePart,
    Writer,
    is_numeric,
    numbers_of,
    stamp_part,
    typed_part,
)
from gapmend.io.timestamps.time_repeats import repeats_of
from gapmend.record.clock import DAY, MINUTE, SECOND, Clock, fixed_zone
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError

Parts = dict[int, TimePart]  # by column


@dataclass(frozen=True)
class Times:
    """Each row's time as the table states it, and how to write the times of new rows."""

    clock: Clock
    valid: Bools
    writers: dict[int, Writer]  # by column
    form: str
    guessed: dict[str, str]  # as reading options
    # Those of `writers` that only repeat the time in another form, and which form that is.
    other_forms: dict[int, str] = field(default_factory=dict)
    # Other sensors' own time columns and their readings, and why each is not filled.
    apart: dict[int, str] = field(default_factory=dict)


def find_times(table: Table, options: ReadOptions) -> Times | None:
    """Read the table's time, if it has one."""
    named = [table.position(name) for name in options.time or table.time]
    keys = [table.position(name) for name in (*options.sensor, options.runs) if name]
    everywhere = [column for column in range(len(table.names)) if column not in keys]
    kinds = _kinds(table, everywhere, False)
    own_kinds = _kinds(table, named, True) if named else kinds
    candidates = _candidates(table, named or everywhere, own_kinds, bool(named), options)
    if (parts := next(candidates, None)) is None:
        return None
    times = _combined(table, parts, options)
    if not named:
        times = _most_exact(table, times, candidates, options)
    free = [column for column in everywhere if column not in times.writers]
    heading = " ".join(table.names[column] for column in times.writers)
    clock, forms = repeats_of(table, times.clock, times.valid, heading, free, kinds, options)
    writers = times.writers | {column: form.write for column, form in forms.items()}
    reasons = {column: f"another form of the time ({form.name})" for column, form in forms.items()}
    return replace(times, clock=clock, writers=writers, other_forms=reasons)


def stated_times(table: Table, columns: list[int], options: ReadOptions) -> Times | None:
    """The times in these columns alone, which may be empty in most rows."""
    kinds = {c: kind for c in columns if (kind := _kind(table, c, True, sparse=True))}
    parts = next(_candidates(table, columns, kinds, True, options), None)
    return None if parts is None else _combined(table, parts, options)


def _candidates(
    table: Table, among: list[int], kinds: dict[int, str], named: bool, options: ReadOptions
) -> Iterator[Parts]:
    """The columns that could be the time, the likeliest first."""
    fields = named_fields(table, among)
    if not kinds and named and len(among) > 1 and not has_date(fields):
        fields = fields_in_order(table, among)
    stamped = _stamp_columns(table, kinds)
    # A date may be no more than the name of a run, such as that of an earthquake.
    names_runs = not named and any(RUN.match(words_of(table.names[c])) for c in stamped)
    if stamped and not (names_runs and any(_is_numeric_time(table, c) for c in among)):
        parts = {column: stamp_part(table, column, kinds[column], options) for column in stamped}
        own = [kinds[column] for column in stamped]
        if own == ["time"] and not has_date(fields) and not named:
            fields |= fields_by_values(table, options)
        rest = completing(fields, own, max(stamped))
        if own == ["date"] and not rest and not named:
            rest = clock_beside(table, stamped[0], parts[stamped[0]].stamps.wall, options)
        yield parts | calendar_parts(table, rest, options)
    if has_date(fields):
        yield calendar_parts(table, fields, options)
    elif parts := without_year(table, fields, options):
        yield parts
    numeric = among[:1] if named else [c for c in among if _is_numeric_time(table, c)]
    is_vague = not numeric or table.is_unnamed(numeric[0])
    guessed = {} if named else fields_by_values(table, options)
    if guessed and (is_vague or numeric[0] in guessed.values()):
        yield calendar_parts(table, guessed, options)
    for column in numeric:
        yield {column: numeric_part(table, column, options)}


def _most_exact(table: Table, times: Times, others: Iterator[Parts], options: ReadOptions) -> Times:
    """Where times repeat because they are cut short, a form that has the rest takes over."""
    head = times.clock[:10_000].wall[times.valid[:10_000]]
    if not times.clock.dated or np.diff(head).all() or (head % MINUTE).any():
        return times
    with suppress(InputError):  # a column that cannot be read is no better time
        for other in (_combined(table, each, options) for each in others):
            both = times.valid & other.valid
            coarse, fine = times.clock.wall[both], other.clock.wall[both]
            if other.clock.dated and both.mean() > 0.9 * times.valid.mean():
                rest, tick = fine - coarse, min(np.gcd.reduce(coarse, initial=DAY), DAY)
                if 0 <= rest.min() <= rest.max() < tick and len(np.unique(fine)) > len(
                    np.unique(coarse)
                ):
                    times = other
    return times


def _kinds(table: Table, among: list[int], named: bool) -> dict[int, str]:
    """Which columns hold dates, times of day or both."""
    kinds = {column: kind for column in among if (kind := _kind(table, column, named))}
    for column in kinds:
        beside_date = "date" in (kinds.get(column - 1), kinds.get(column + 1))
        if beside_date and re.fullmatch(TIME_OF_DAY, words_of(table.names[column])):
            sample = table.samples[column]
            if sample and all(re.fullmatch(r"\d\d?\.[0-5]\d\.[0-5]\d", cell) for cell in sample):
                kinds[column] = "time"
    return kinds


def _kind(table: Table, column: int, named: bool, sparse: bool = False) -> str | None:
    cells = table.columns[column]
    if pa.types.is_temporal(cells.type):
        if pa.types.is_timestamp(cells.type):
            return "datetime"
        return "date" if pa.types.is_date(cells.type) else "time"
    if 2 * cells.null_count > len(cells) and not sparse:
        return None
    sample = table.samples[column][::5]
    if pa.types.is_integer(cells.type):
        sample = [str(cell) for cell in cells.slice(0, 20).to_pylist()]
    if sample and re.fullmatch(r"\d{7}", sample[0]):  # 2021032 may well be milliseconds
        return stamp_kind(sample) if DATE_NAME.search(words_of(table.names[column])) else None
    if sample and is_numeral(sample[0]) and not (named or names_time(table.names[column])):
        # Under another heading, 20240131 may be a reading.
        return stamp_kind(sample) if _leads_with_dates(table, column, sample) else None
    return stamp_kind(sample)


def _leads_with_dates(table: Table, column: int, sample: list[str]) -> bool:
    if column > 2 or not table.is_unnamed(column):
        return False
    stamps = read_stamps(pa.array(sample), sample, "ymd", table.title)
    return bool(stamps.valid.all() and np.ptp(stamps.wall))


def _stamp_columns(table: Table, kinds: dict[int, str]) -> list[int]:
    """The column of datetimes, or the pair of date and time of day, that tells rows apart."""

    def variety(column: int) -> int:
        return int(pc.count_distinct(table.columns[column].slice(0, 10_000)).as_py())

    def first(wanted: str) -> list[int]:
        """Passing over such as the bounds of a query, or the time of the export."""
        if len(alike := [column for column, kind in kinds.items() if kind == wanted]) < 2:
            return alike
        found = {column: variety(column) for column in alike}
        return [column for column, count in found.items() if 2 * count >= max(found.values())][:1]

    stamp, date, time = first("datetime"), first("date"), first("time")
    if stamp and time and _all_midnight(table, stamp[0]):
        return stamp + time
    if date and time and not (stamp and stamp[0] < min(date + time) and variety(stamp[0]) > 1):
        return date + time
    if stamp and (not date or 2 * variety(stamp[0]) >= variety(date[0])):
        return stamp
    return date or time


def _all_midnight(table: Table, column: int) -> bool:
    if holds_text(table.columns[column]):
        midnight = re.compile(r"\b(0?0:00(:00)?|T00:00:00|12:00(:00)? AM)$")
        return all(map(midnight.search, table.samples[column]))
    return not (typed_part(table, column).stamps.wall % DAY).any()


def _is_numeric_time(table: Table, column: int) -> bool:
    """By its name; or, under a name that leaves doubt, only if it also runs one way."""
    name = table.names[column]
    is_temperature = name == "T" and column > 0
    if is_temperature:
        return False
    if not (names_time(name) or name == "column 1"):
        return _is_named_serial(table, column)
    if not is_numeric(table, column):
        return False
    if SURELY_TIME.fullmatch(words_of(name)):
        return True
    return runs_one_way(numbers_of(table, column, ReadOptions())[0])


def _is_named_serial(table: Table, column: int) -> bool:
    for names, low, high in NAMED_SERIALS.values():
        if re.search(names, words_of(table.names[column])) and is_numeric(table, column):
            values = numbers_of(table, column, ReadOptions())[0]
            if runs_one_way(values) and low < np.nanmedian(values) < high:
                return True
    return False


def _combined(table: Table, parts: dict[int, TimePart], options: ReadOptions) -> Times:
    first, *others = parts.values()
    wall = sum((part.stamps.wall for part in others), first.stamps.wall)
    valid = np.logical_and.reduce([part.stamps.valid for part in parts.values()])
    dated = any(part.dated for part in parts.values())
    late = late_midnights(wall, valid) if dated and first.zone is None else np.zeros(0, np.int64)
    if late.size:
        wall = wall.copy()
        wall[late] += DAY
    clock = Clock(wall, dated, first.zone, None, first.seconds)
    if dated and clock.zone is None:
        heading = " ".join(table.names[column] for column in parts)
        clock = with_stated_zone(wall, valid, heading, [part.stamps for part in parts.values()])
        if options.timezone and not clock.zone and says_utc(heading):
            clock = Clock(wall, zone=fixed_zone(0))  # the site's zone is not these stamps'
    elif first.wraps:
        clock = _past_midnight(clock, valid)
    has_ms = any(part.form == "ms" for part in others)
    writers: dict[int, Writer] = {
        column: partial(_to_the_second, part.write) if has_ms and part.form != "ms" else part.write
        for column, part in parts.items()
    }
    if late.size or (dated and any(part.write_day_end for part in parts.values())):
        writers = {c: partial(closing_the_day, writers[c], parts[c].write_day_end) for c in parts}
    form = " + ".join(f"{table.names[column]} ({part.form})" for column, part in parts.items())
    form += "; 00:00 is the end of its date" if late.size else ""
    guessed = {key: value for part in parts.values() for key, value in part.guessed.items()}
    return Times(clock, valid, writers, form, guessed)


def _to_the_second(write: Writer, clock: Clock) -> Column:
    return write(clock.moved(clock.ticks // SECOND * SECOND))


def _past_midnight(clock: Clock, valid: Bools) -> Clock:
    """Times of day alone: a fall of more than half a day is the next day."""
    ticks = clock.ticks.copy()
    ticks[valid] += np.cumsum(np.diff(ticks[valid], prepend=0) < -DAY // 2) * DAY
    return replace(clock, ticks=ticks)
