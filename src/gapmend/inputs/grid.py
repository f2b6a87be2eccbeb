"""Readings on their time grid, with absent rows restored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from gapmend.inputs.grid_checks import Place, grid_findings, refuse_runaway, refuse_stray
from gapmend.inputs.pace import pace_of
from gapmend.inputs.schedule import SNAP, EvenRows, Pauses, grid_ticks, stretches
from gapmend.io.readings import Readings
from gapmend.record.clock import SECOND, Clock
from gapmend.record.codes import Code, Finding
from gapmend.record.gaps import runs_in
from gapmend.record.record import Record, Ruling
from gapmend.record.summer_time import at_ticks
from gapmend.support.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Grid:
    """Every row of the result: the readings' own, and the absent ones between them."""

    clock: Clock
    reading: Ints  # each row's number among the readings; for a restored row, the one before it
    restored: Bools
    on_grid: Ints  # the rows that make up `record`; the others are events between readings
    record: Record
    notes: dict[str, Any]
    findings: tuple[Finding, ...]

    def __len__(self) -> int:
        return len(self.reading)


@dataclass
class _Run:
    """One run's segments, as they are worked out."""

    ticks: list[Ints] = field(default_factory=list)
    even: list[Ints] = field(default_factory=list)  # the same, with jitter snapped
    rows: list[Ints] = field(default_factory=list)  # each slot's reading, or -1
    stretches: list[EvenRows] = field(default_factory=list)
    jitter: float = 0.0
    working_days: str = ""


def lay_grid(readings: Readings, place: Place, pauses: Pauses = None) -> Grid:
    """Find the readings' schedule and restore the rows that it lacks."""
    count = len(readings.clock)
    cuts = [] if readings.run is None else (np.flatnonzero(np.diff(readings.run)) + 1).tolist()
    has_reading = np.asarray(~np.isnan(readings.values).all(axis=1))
    runs = [
        _lay_run(readings, np.arange(start, stop), has_reading, place, pauses)
        for start, stop in pairwise([0, *cuts, count])
    ]
    ticks, even, rows = (
        np.concatenate([part for run in runs for part in getattr(run, name)])
        for name in ("ticks", "even", "rows")
    )
    bounds = np.cumsum([0, *(len(part) for run in runs for part in run.rows)])
    record = _record(readings, rows, even, bounds, _usual_step(runs))
    before = np.maximum.accumulate(rows)
    events = np.flatnonzero(np.bincount(rows[rows >= 0], minlength=count) == 0)
    restored, on_grid = rows < 0, np.arange(len(rows))
    if events.size:
        before, ticks = np.append(before, events), np.append(ticks, readings.clock.ticks[events])
        run = np.zeros_like(ticks) if readings.run is None else readings.run[before]
        order = np.lexsort((ticks, run))
        before, ticks = before[order], ticks[order]
        restored = np.append(restored, np.zeros(len(events), dtype=bool))[order]
        on_grid = np.flatnonzero(order < len(rows))
    clock = at_ticks(readings.clock, ticks, before)
    notes = _notes(runs, record, restored, events)
    found, unused = [run.stretches for run in runs], events[has_reading[events]]
    findings = tuple(grid_findings(found, record.step, readings.clock, unused, place))
    if week := notes.get("working_days"):
        message = f"Readings are taken from {week}, so the other days are no gaps."
        findings += (Finding(Code.ASSUMED, message, 0),)
    return Grid(clock, before, restored, on_grid, record, notes, findings)


def _lay_run(
    readings: Readings, rows: Ints, has_reading: Bools, place: Place, pauses: Pauses
) -> _Run:
    ticks = readings.clock.ticks
    pace = pace_of(readings.clock[rows])
    paced = pace.times
    found = stretches(paced, has_reading[rows], pauses)
    if found is None and 2 < len(read := np.flatnonzero(has_reading[rows])) < len(rows):
        # Events may outnumber the readings, as the tips of a rain gauge do.
        found = stretches(paced[read], read >= 0, pauses)
        found = [_with_empty_rows(stretch, read, paced) for stretch in found or []]
    if not found:
        return _Run([ticks[rows]], [ticks[rows]], [rows])
    if pauses is None:
        refuse_stray(found, readings, rows, place)
    refuse_runaway(found, readings, rows, place)
    run = _Run(stretches=[replace(stretch, rows=rows[stretch.rows]) for stretch in found])
    run.working_days = pace.working_days
    for stretch in found:
        every, jitter = grid_ticks(stretch, paced)
        even = every[0] + np.rint(np.arange(stretch.size) * stretch.step).astype(np.int64)
        slots = np.full(stretch.size, -1)
        slots[stretch.slots] = rows[stretch.rows]
        run.ticks.append(np.where(slots < 0, pace.to_ticks(every), ticks[slots]))
        run.even.append(even if np.abs(even - every).max() <= 2 * SNAP * stretch.step else every)
        run.rows.append(slots)
        run.jitter = max(run.jitter, jitter)
    return run


def _with_empty_rows(stretch: EvenRows, read: Ints, ticks: Ints) -> EvenRows:
    """A stretch of the rows in `read`, joined by the empty rows that lie exactly on its grid."""
    if stretch.size > 100 * len(ticks):  # too sparse to lay out before it has been checked
        return replace(stretch, rows=read[stretch.rows])
    every, _ = grid_ticks(stretch, ticks[read])
    _, slots, rows = np.intersect1d(every, ticks, return_indices=True)
    return replace(stretch, rows=rows, slots=slots)


def _usual_step(runs: list[_Run]) -> float | None:
    if not all(run.stretches for run in runs):
        return None
    rows_at: Counter[float] = Counter()
    for stretch in (stretch for run in runs for stretch in run.stretches):
        rows_at[stretch.step] += stretch.size - 1
    return rows_at.most_common(1)[0][0] / SECOND


def _record(readings: Readings, rows: Ints, even: Ints, bounds: Ints, step: float | None) -> Record:
    values: Floats = np.ascontiguousarray(readings.values)
    if len(rows) != len(values) or (rows < 0).any():
        values = values[rows]
        values[rows < 0] = np.nan
    origin = float(readings.clock[rows[:1]].wall[0] / SECOND) if readings.clock.dated else None
    elapsed = (even - even[0]) / SECOND
    runs, vetoes = readings.run is not None, tuple(_vetoes(readings, rows))
    return Record(values, elapsed, bounds, readings.channels, step, origin, runs, vetoes)


def _vetoes(readings: Readings, rows: Ints) -> Iterator[Ruling]:
    for channel, word, marked in readings.out_of_range:
        reason = f'the data say "{word}"; --missing "{word}" allows a fill'
        for start, stop in runs_in(np.isin(rows, marked)):
            yield Ruling("veto", channel, start, stop, reason)


def _notes(runs: list[_Run], record: Record, restored: Bools, events: Ints) -> dict[str, Any]:
    every = [stretch for run in runs for stretch in run.stretches]
    steps = sorted({stretch.step / SECOND for stretch in every})
    jitter = max(run.jitter for run in runs)
    return {
        "step_seconds": record.step,
        "absent_rows": int(restored.sum()),
        "off_grid_rows": len(events),
        "segments": len(record.bounds) - 1,
        **({"steps_seconds": steps} if len(steps) > 1 else {}),
        **({"bursts": bursts + 1} if (bursts := sum(each.scheduled for each in every)) else {}),
        **({"working_days": week} if (week := max(run.working_days for run in runs)) else {}),
        **({"snap_tolerance_seconds": SNAP * record.step} if record.step else {}),
        "largest_jitter_seconds": jitter / SECOND if jitter > 2 else 0.0,
    }
