"""The availability map: for each channel, how much of each stretch of time was lost."""

from dataclasses import dataclass

import numpy as np

from gapmend.record.clock import stamps_of
from gapmend.record.record import Flag
from gapmend.results.report_data import ReportData
from gapmend.support.arrays import Floats

MOST_BINS = 400
ALL_BINS = 24_000
HEIGHT = 20
THINNEST = 3  # so that one lost reading shows


@dataclass(frozen=True)
class Strip:
    """SVG paths, `bins` wide and `HEIGHT` high: fills rise from the floor, the rest hang."""

    name: str
    bins: int
    filled: str
    missing: str
    suspect: str


def strips(data: ReportData, columns: list[int]) -> list[Strip]:
    record, grid = data.shown.prepared.record, data.shown.prepared.grid
    places = stamps_of(grid.clock)[grid.on_grid]
    if record.runs or "bursts" in grid.notes:
        places = np.arange(len(record))
    quiet = data.summary.silences if "bursts" not in grid.notes else []
    first = min([int(places.min()), *(since for since, *_ in quiet)])
    span = max([int(places.max()), *(until for _, until, _ in quiet)]) - first + 1
    bins = min(MOST_BINS, ALL_BINS // len(columns), len(record))
    of_row = np.minimum(((places - first) / span * bins).astype(np.int64), bins - 1)
    silent = np.zeros(bins)
    for since, until, _ in quiet:
        low, high = (since - first) / span * bins, (until + 1 - first) / span * bins
        silent += np.diff(np.arange(bins + 1.0).clip(low, high))
    found = []
    for column in columns:
        cells = of_row * len(Flag) + data.shown.arrays.flags[:, column]
        weights = None if data.weights is None else data.weights[:, column]
        counts = np.bincount(cells, weights, bins * len(Flag)).reshape(bins, -1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * (1 - silent[:, None])
        marks = "".join(f"M{x}.5 7v6" for x in np.flatnonzero(counts[:, Flag.SUSPECT]))
        rising, hanging = shares[:, Flag.FILLED], shares[:, Flag.MISSING] + silent
        name = record.channels[column].name
        found.append(Strip(name, bins, _bars(rising, HEIGHT, -1), _bars(hanging, 0, 1), marks))
    return found


def _bars(shares: Floats, base: int, sign: int) -> str:
    heights = np.where(shares > 1e-9, np.maximum(np.round(shares * HEIGHT), THINNEST), 0)
    changes = np.flatnonzero(np.diff(heights, prepend=0))
    steps = "".join(f"H{x}V{base + sign * heights[x]:.0f}" for x in changes)
    return f"M0 {base}{steps}H{len(shares)}V{base}Z" if steps else ""
