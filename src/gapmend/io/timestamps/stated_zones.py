"""What a table says of its zone: in its stamps, their heading, or a column beside them."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow.compute as pc

from gapmend.io.columns.names import words_of
from gapmend.io.table import Column, Table, decoded_once, holds_text
from gapmend.io.timestamps.dated_rows import Dated, Form
from gapmend.io.timestamps.notations.serials import evenness, to_nearest
from gapmend.io.timestamps.notations.stamps import Stamps, ahead_in
from gapmend.io.timestamps.other_forms import own_times, serials_near
from gapmend.io.timestamps.reckonings import changes_by_an_hour
from gapmend.record.clock import DAY, HOUR, MINUTE, OFFSET, Clock, fixed_zone, offset_of
from gapmend.record.summer_time import at_ticks, rule_of
from gapmend.support.arrays import Bools, Ints

ZONE_NAME = re.compile(r"tz\b|time ?zone|zeitzone|(utc|gmt|tz) ?offset|offset (from )?(utc|gmt)")
_ZONE_CELL = re.compile(
    r"(UTC|GMT)?[-+]\d\d:[03]0|(UTC|GMT)[-+]\d+|([ECMP]|AK|AE|AC|NZ)[SD]T|[CE]ES?T|MES?Z|BST|GMT"
)


def says_utc(heading: str) -> bool:
    return re.search(r"\b(utc|gmt)\b", words_of(heading)) is not None


def with_stated_zone(wall: Ints, valid: Bools, heading: str, stamps: list[Stamps]) -> Clock:
    """Using what the stamps or their heading say, and never a guess."""
    offsets = [each.offset for each in stamps if each.offset is not None]
    stated_once = re.search(rf"(?=UTC|GMT){OFFSET}", heading)
    if stated_once and (ahead := offset_of(stated_once[0])) is not None:
        offsets.append(np.full_like(wall, ahead))
    if offsets:
        stated = offsets[0][valid]
        zone = fixed_zone(int(stated[0]) if stated.size and not np.ptp(stated) else 0)
        return Clock(wall - offsets[0], zone=zone, shift=offsets[0])
    for summer in (each.summer for each in stamps if each.summer is not None):
        return Clock(wall - summer, shift=summer)
    return Clock(wall)


def zone_columns(table: Table, among: list[int]) -> Iterator[int]:
    """Those that hold offsets, or names of zones as in USGS files."""
    for column in among:
        sample = table.samples[column][:20]
        if ZONE_NAME.match(words_of(table.names[column])) or (
            sample and all(map(_ZONE_CELL.fullmatch, sample))
        ):
            yield column


def offsets_in(table: Table, column: int) -> Ints:
    """Nanoseconds ahead of UTC; for names of zones, see `ahead_in`."""
    return decoded_once(table.text(column).fill_null(""), _offset)


def _offset(text: str) -> int:
    if (stated := offset_of(text)) is not None:
        return stated
    if not re.fullmatch(r"[-+]?\d{1,5}(\.\d+)?", text):
        return ahead_in(text)
    number = float(text)
    return round(number * (HOUR if abs(number) <= 14 else MINUTE if abs(number) <= 840 else 1e9))


def zone_form(table: Table, column: int, clock: Clock, valid: Bools) -> Form | None:
    """A writer of the cell that goes with each new time's offset."""
    offsets, rows = offsets_in(table, column)[valid], np.flatnonzero(valid)
    known = Clock(clock.ticks[valid], shift=offsets)
    kinds, first = np.unique(offsets, return_index=True)
    if len(pc.unique(table.text(column).filter(valid))) != len(kinds):
        return None
    if len(kinds) > 1 and not changes_by_an_hour(known):
        return None
    cells = table.text(column) if holds_text(table.columns[column]) else table.columns[column]
    return Form("its zone", partial(_write_zones, known, kinds, cells.take(rows[first])))


def _write_zones(known: Clock, offsets: Ints, cells: Column, clock: Clock) -> Column:
    new = at_ticks(known, clock.ticks)
    return cells.take(np.abs((new.wall - new.ticks)[:, None] - offsets).argmin(axis=1))


def summer_shift(rows: Dated, column: int, kind: str | None) -> Ints | None:
    """How far local stamps are ahead of this column's, if that follows summer time."""
    wall = rows.clock.wall
    for steady in _steady_times(rows, column, kind):
        clock = Clock(steady, shift=wall - steady)
        if changes_by_an_hour(clock) and rule_of(clock):
            return clock.shift
    return None


def _steady_times(rows: Dated, column: int, kind: str | None) -> Iterator[Ints]:
    if kind == "datetime":
        yield from (own.ticks for own, valid, _ in own_times(rows, column, kind) if valid.all())
    else:
        wall = rows.clock.wall
        for _, serial in serials_near(rows.middle(column), int(wall[len(wall) // 2])):
            values = rows.numbers(column)[0]
            if (np.abs(values - values[0]) * serial.size < 100 * 365 * DAY).all():
                yield wall + to_nearest(serial.ticks(values) - wall, 15 * MINUTE)


def are_local(wall: Ints, shift: Ints) -> bool:
    """Whether stamps jump when these offsets change. If they run on evenly, they are in UTC."""
    return evenness(wall - shift) >= evenness(wall) or np.median(np.abs(np.diff(wall))) >= 2 * HOUR
