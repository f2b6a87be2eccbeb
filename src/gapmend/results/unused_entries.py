"""Notes on the site file's events, rulings and acknowledgements that touch no reading."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gapmend.inputs.prepared import Prepared
from gapmend.inputs.site.decisions import Decision
from gapmend.inputs.site.entries import Acknowledgement, Event, TimedRuling, rows_of
from gapmend.inputs.site.moments import against
from gapmend.inputs.site.names import is_named
from gapmend.record.clock import Clock, stamps_of
from gapmend.record.codes import Code, Finding
from gapmend.results.period import Period
from gapmend.support.arrays import Floats
from gapmend.support.text import listing

Readings = Callable[[int, int], Floats]  # those from one row to another, both included
OUTSIDE = (
    "it lies outside the record, which runs from {} to {}. Check its time, unless it belongs to "
    "another download"
)


def unused_entries(
    prepared: Prepared, period: Period | None = None, readings: Readings | None = None
) -> Iterator[Finding]:
    """A large record is given by `readings` and some rows, among them the ends of each ruling."""
    decisions, record = prepared.site.decisions, prepared.record
    if not decisions:
        return
    clock = prepared.grid.clock[prepared.grid.on_grid]
    clock = replace(clock, shift=clock.wall - clock.ticks)  # once, and not for each entry
    readings = readings or (lambda first, last: record.values[first : last + 1])
    names, ends = [each.name for each in record.channels], _ends(clock)
    for each in sorted(decisions, key=lambda each: (each.table, each.number)):
        if not isinstance(entry := each.entry, Event | TimedRuling | Acknowledgement):
            continue
        columns = [k for k, n in enumerate(names) if any(is_named(n, p) for p in entry.channels)]
        if not columns:  # another logger's
            continue
        if isinstance(entry, Acknowledgement):
            # A logger's silence lasts beyond its last row, to the end of the period.
            why = OUTSIDE * _is_outside(entry, _ends(clock, period))
        elif not (runs := _rows(entry, clock)):
            why = _why_no_row(entry, ends)
        else:
            judges = each.table in ("exclude", "confirm")
            empty = (np.isnan(readings(a, b - 1)[:, k]).all() for a, b in runs for k in columns)
            why = "the record has only a gap there" * (judges and all(empty))
        if why:
            yield _note(each, why.format(ends.label(0), ends.label(1)))


def _rows(entry: Event | TimedRuling, clock: Clock) -> list[tuple[int, int]]:
    """A `time` that no row has is no error here: it may have been taken for another clock's."""
    return rows_of(entry if isinstance(entry, Event) else entry.as_period(), clock, "")


def _ends(clock: Clock, period: Period | None = None) -> Clock:
    ends = clock[np.array([clock.ticks.argmin(), clock.ticks.argmax()])]
    if period is None:
        return ends
    first, last = stamps_of(ends)
    return Clock(
        np.array([min(first, period.first), max(last, period.last)]), ends.dated, ends.zone
    )


def _is_outside(entry: TimedRuling | Acknowledgement, ends: Clock) -> bool:
    start, end = entry.limits
    is_later = start is not None and not against(start, ends)[0].any()
    return is_later or (end is not None and not against(end, ends)[1].any())


def _why_no_row(entry: Event | TimedRuling, ends: Clock) -> str:
    if not isinstance(entry, Event):
        return OUTSIDE if _is_outside(entry, ends) else "it falls between two rows"
    is_first = all(side[0] for side in against(entry.time, ends))
    why = "no reading comes before it, as the record starts at {}" if is_first else OUTSIDE
    is_applied = entry.offset and against(entry.time, ends)[0][0]
    return why + ". Its stated offset is still taken out of the whole stitched series" * bool(
        is_applied
    )


def _note(decision: Decision, why: str) -> Finding:
    place = f" in {listing(decision.channels, 3)}" if decision.channels else ""
    return Finding(
        Code.UNUSED_ENTRY,
        f"The site file's {decision.table} {decision.number + 1}{place} ({decision.what}: "
        f'"{decision.reason}") touches no reading: {why}.',
    )
