"""What the columns beside the time add to it or repeat of it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, chunks_of, holds_numbers, holds_text
from gapmend.io.timestamps.dated_rows import Dated, Form
from gapmend.io.timestamps.other_forms import other_forms
from gapmend.io.timestamps.stated_zones import (
    are_local,
    offsets_in,
    says_utc,
    summer_shift,
    zone_columns,
    zone_form,
)
from gapmend.io.timestamps.time_parts import is_numeric
from gapmend.record.clock import Clock
from gapmend.support.arrays import Bools, Ints

PIECES, PIECE_ROWS = 12, 100  # what is looked at of a long table


def repeats_of(
    table: Table,
    clock: Clock,
    valid: Bools,
    heading: str,
    free: list[int],
    kinds: dict[int, str],
    options: ReadOptions,
) -> tuple[Clock, dict[int, Form]]:
    """The clock, with summer time if a `free` column shows it; and the time's other forms."""
    wanted = {table.position(name) for name in options.channels}
    readable = (holds_text, holds_numbers)
    free = [
        column
        for column in free
        if column not in wanted
        and (column in kinds or any(holds(table.columns[column]) for holds in readable))
    ]
    if np.count_nonzero(valid) < 2:
        return clock, {}
    zones = list(zone_columns(table, free)) if clock.dated else []
    free = [column for column in free if column not in zones]
    some, rows = _some_rows(table, valid)
    beside = Dated(some, clock[rows], options)
    forms = other_forms(beside, kinds, free)
    if clock.dated and clock.zone is None and clock.shift is None and not says_utc(heading):
        shift = _shift_by_zone_column(table, clock, valid, zones)
        if shift is None:
            shift = _shift_by_steady_column(table, clock, valid, beside, kinds, free)
        if shift is not None:
            clock = Clock(clock.ticks - shift, shift=shift)
            forms = other_forms(Dated(some, clock[rows], options), kinds, free)
    if forms and not any(is_numeric(table, column) for column in free if column not in forms):
        # Made-up readings such as 1, 2, 3 may well equal the day of the month.
        forms = {c: form for c, form in forms.items() if not form.may_be_channel}
    found = {column: zone_form(table, column, clock, valid) for column in zones}
    return clock, forms | {column: form for column, form in found.items() if form}


def _some_rows(table: Table, valid: Bools) -> tuple[Table, Ints]:
    """Rows with a time, from all over. Slices cost nothing, whereas `take` joins all chunks."""
    rows = np.arange(min(len(table), PIECES * PIECE_ROWS))
    if len(rows) < len(table):
        starts = np.linspace(0, len(table) - PIECE_ROWS, PIECES).astype(np.int64)
        rows = (starts[:, None] + np.arange(PIECE_ROWS)).ravel()
        columns = tuple(
            pa.concat_arrays([c for s in starts for c in chunks_of(each.slice(s, PIECE_ROWS))])
            for each in table.columns
        )
        table = replace(
            table, columns=columns, file=table.file[rows], line=table.line[rows],
            sampled=table.samples,
        )  # fmt: skip
    kept = np.flatnonzero(valid[rows])
    return (table, rows) if len(kept) in (0, len(rows)) else (table.take(kept), rows[kept])


def _shift_by_zone_column(
    table: Table, clock: Clock, valid: Bools, zones: list[int]
) -> Ints | None:
    for column in zones:
        shift = offsets_in(table, column)
        if np.ptp(shift[valid]) and are_local(clock.ticks[valid], shift[valid]):
            return shift
    return None


def _shift_by_steady_column(
    table: Table, clock: Clock, valid: Bools, some: Dated, kinds: dict[int, str], free: list[int]
) -> Ints | None:
    """As UTC beside local stamps shows it. Only a column that `some` rows bear out is read."""
    for column in free:
        if summer_shift(some, column, kinds.get(column)) is not None:
            rows = Dated(table.take(np.flatnonzero(valid)), clock[valid], some.options)
            if (found := summer_shift(rows, column, kinds.get(column))) is not None:
                shift = np.zeros_like(clock.ticks)
                shift[valid] = found
                return shift
    return None
