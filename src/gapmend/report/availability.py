"""The availability map: for each channel, how much of each stretch of time was lost."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapmend.plots.thinning import BLANK, FILLS
from gapmend.record.clock import SECOND, Clock
from gapmend.record.record import Flag
from gapmend.results.findings import time_text
from gapmend.results.report_data import ReportData
from gapmend.support.arrays import Floats

MOST_BINS = 400
ALL_BINS = 50_000
HEIGHT = 20
THINNEST = 3  # so that one lost reading shows
MOST_TICKS = 6
TICKS = {  # steps of the calendar, by how their dates are written
    "%H:%M:%S": ("1s", "2s", "5s", "15s", "30s"),
    "%d %b %H:%M": ("1min", "2min", "5min", "15min", "30min", "1h", "3h", "6h", "12h"),
    "%d %b": ("1D", "2D", "W-MON", "2W-MON"),
    "%b %Y": ("MS", "QS", "2QS"),
    "%Y": ("YS", "2YS", "5YS", "10YS", "25YS", "100YS"),
}

Tick = tuple[float, str]  # how far along the map, from 0 to 1, and what is written there


@dataclass(frozen=True)
class Strip:
    """SVG paths, `bins` wide and `HEIGHT` high: fills rise from the floor, the rest hang."""

    filled: str
    missing: str
    suspect: str
    out_of_service: str

    @classmethod
    def of(cls, counts: Floats, silent: Floats) -> Self:
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * (1 - silent[:, None])
        return cls(
            _bars(shares[:, FILLS].sum(axis=1), HEIGHT, -1),
            _bars(shares[:, Flag.MISSING] + silent, 0, 1),
            "".join(f"M{x}.5 7v6" for x in np.flatnonzero(counts[:, Flag.SUSPECT])),
            _bars(shares[:, BLANK], 0, 1),
        )


@dataclass(frozen=True)
class AvailabilityMap:
    bins: int
    strips: list[Strip]
    ticks: list[Tick]
    height: int = HEIGHT

    @classmethod
    def of(cls, data: ReportData) -> Self:
        tally, prepared = data.tally, data.summary.prepared
        by_row = prepared.record.runs or "bursts" in prepared.notes
        places, quiet = (tally.rows, []) if by_row else (tally.stamps, data.summary.silences)
        first = min([int(places.min()), *(since for since, *_ in quiet)])
        span = max([int(places.max()), *(until for _, until, _ in quiet)]) - first + 1
        bins = min(MOST_BINS, ALL_BINS // tally.counts.shape[1] + 1, len(places))
        counts, silent = np.zeros((bins, *tally.counts.shape[1:])), np.zeros(bins)
        np.add.at(
            counts, np.minimum(((places - first) / span * bins).astype(int), bins - 1), tally.counts
        )
        for since, until, _ in quiet:
            low, high = (since - first) / span * bins, (until + 1 - first) / span * bins
            silent += np.diff(np.arange(bins + 1.0).clip(low, high))
        ticks = _row_ticks(data) if by_row else _time_ticks(prepared.grid.clock, first, span)
        return cls(bins, [Strip.of(own, silent) for own in counts.swapaxes(0, 1)], ticks)


def _time_ticks(clock: Clock, first: int, span: int) -> list[Tick]:
    """At round times."""
    if not clock.dated:
        steps = np.outer(10.0 ** np.arange(-9, 12), (1, 2, 5)).ravel() * SECOND
        step = steps[steps > span / MOST_TICKS][0]
        ticks = np.arange(np.ceil(first / step), (first + span) / step) * step + 0.0
        return [((tick - first) / span, time_text(tick / SECOND)) for tick in ticks.tolist()]
    ends = Clock(np.array([first, first + span]), zone=clock.zone).wall
    start, end = pd.to_datetime(ends)
    for form, steps_of_form in TICKS.items():
        for name in steps_of_form:
            since = start.floor(name) if "%H" in form else start.normalize()
            times = pd.date_range(since, periods=MOST_TICKS + 1, freq=name)
            if times[-1] > end and len(times := times[(times >= start) & (times <= end)]):
                return [((time - start) / (end - start), time.strftime(form)) for time in times]
    return [(0, time_text(start))]


def _row_ticks(data: ReportData) -> list[Tick]:
    """Runs and bursts lie end to end."""
    tally, axis, clock = data.tally, data.time_axis, data.summary.prepared.grid.clock
    if data.summary.prepared.record.runs:
        names = axis.run_names or range(1, len(axis.bounds))
        ticks = [
            (row / axis.bounds[-1], f"run {name}")
            for row, name in zip(axis.bounds, names, strict=False)
        ]
        return ticks[:: -(-len(ticks) // MOST_TICKS)]
    chosen = np.unique(np.linspace(0, len(tally.rows), 4, endpoint=False).astype(int))
    times = Clock(tally.stamps[chosen], clock.dated, clock.zone).index()
    shares = (tally.rows[chosen] - tally.rows[0]) / (np.ptp(tally.rows) + 1)
    return list(zip(shares.tolist(), map(time_text, times), strict=True))


def _bars(shares: Floats, base: int, sign: int) -> str:
    heights = np.where(shares > 1e-9, np.maximum(np.round(shares * HEIGHT), THINNEST), 0)
    changes = np.flatnonzero(np.diff(heights, prepend=0))
    steps = "".join(f"H{x}V{base + sign * heights[x]:.0f}" for x in changes)
    return f"M0 {base}{steps}H{len(shares)}V{base}Z" if steps else ""
