"""Hide real readings, and fill them with a method that is fitted without them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes, excerpt, is_large
from gapmend.engine.chunked.plan import fill_record
from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.inputs.site.moments import against
from gapmend.methods.baselines import interpolate
from gapmend.methods.registry import recipe_type
from gapmend.plots.figures import BLUE, Trace
from gapmend.plots.readings import Traces
from gapmend.plots.thinning import BLANK, Points
from gapmend.plots.time_axis import Span
from gapmend.record.channel import Span as Length
from gapmend.record.gaps import Gaps
from gapmend.record.record import Flag, Record
from gapmend.results.filled_record import FilledRecord
from gapmend.review.site_view import MOST_POINTS, Sensor
from gapmend.support.arrays import Floats, Ints
from gapmend.support.errors import InputError
from gapmend.support.text import counted

MOST_LINES = 4
LEVEL_WITH = 1.1  # the ratio of two errors that are taken for equal
SURROUNDINGS = 5  # times the hidden stretch, on each side of it in a large record


@dataclass(frozen=True, eq=False)
class Trial:
    """Its arrays are hidden rows × the channels of `keys`."""

    keys: tuple[str, ...]
    method: str
    places: Floats  # on the time axis
    truth: Floats  # NaN where nothing sound was measured
    record: Record  # with its covariates, and without the hidden readings
    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, sensors: Sequence[Sensor], start: Any, end: Any, run: int, method: str) -> Self:
        records, own_columns = zip(*(each.on_own_clock for each in sensors), strict=True)
        if len(set(records)) > 1:
            raise InputError("Channels that are hidden together must be read at the same times.")
        filled, columns = records[0], np.array(own_columns)
        grid, arrays = filled.prepared.grid, filled.arrays
        clock = grid.clock[grid.on_grid]
        shown = np.flatnonzero(against(start, clock)[0] & against(end, clock)[1])
        if filled.prepared.record.runs:
            shown = shown[filled.prepared.record.bounds.searchsorted(shown, "right") - 1 == run]
        cells = np.ix_(shown, columns)
        truth = np.where(arrays.flags[cells] == Flag.MEASURED, arrays.values[cells], np.nan)
        if np.isnan(truth).all():
            raise InputError("There are no sound readings between those times to hide.")
        on_axis, table = grid.on_grid[shown], sensors[0].logger.filled
        if table.clocks:
            on_axis = table.prepared.grid.clock.ticks.searchsorted(clock.ticks[shown])
        places, (record, rows) = sensors[0].plots.time_axis.places[on_axis], _around(filled, shown)
        keys = tuple(each.key for each in sensors)
        return cls(keys, method, places, truth, _hidden(record, rows, columns), rows, columns)

    @property
    def span(self) -> Span:
        return float(self.places[0]), float(self.places[-1])

    def run(self) -> Floats:
        """The estimate, its two bounds, and a straight line."""
        record, cells = self.record, np.ix_(self.rows, self.columns)
        gaps = _gaps_over(record, self.rows, self.columns)
        policy = Policy(edges=not gaps.inner.all())
        filled = fill_record(record, Request(recipe_type(self.method)(), policy, 0))
        sound = record.without(filled.flags == Flag.SUSPECT).select(self.columns)
        fills = (each[cells] for each in (filled.values, filled.lower, filled.upper))
        return np.array([*fills, interpolate(sound)[self.rows]])

    def lines(self, found: Floats) -> list[str]:
        told = [self._line(k, found[..., k]) for k in range(len(self.keys))[:MOST_LINES]]
        if (rest := len(self.keys) - MOST_LINES) > 0:
            told.append(f"For the {counted(rest, 'other channel')}, see the plots.")
        return [*told, "One stretch can be lucky or unlucky, so try a few."]

    def _line(self, number: int, found: Floats) -> str:
        channel, truth = self.record.channels[self.columns[number]], self.truth[:, number]
        scored = ~np.isnan(truth + found[0])
        if not scored.any():
            return f"{channel.name}: gapmend would leave this gap empty."
        (value, lower, upper, line), truth = found[:, scored], truth[scored]
        misses = np.array([value, line]) - truth
        if channel.kind == "angle":
            misses = (misses + channel.turn / 2) % channel.turn - channel.turn / 2
        errors = np.abs(misses).mean(axis=1)
        own, straight = (f"{each:.3g} {channel.unit}".strip() for each in errors)
        verdict = (
            "The line did better here"
            if errors[0] > LEVEL_WITH * errors[1]
            else "It beat the line"
            if errors[1] > LEVEL_WITH * errors[0]
            else "The two are level"
        )
        held = np.mean((lower - value <= -misses[0]) & (-misses[0] <= upper - value))
        return (
            f"{channel.name}: {counted(len(truth), 'reading')} hidden. “{self.method}” missed them "
            f"by {own} on average, and a straight line by {straight}. {verdict}. The fill's "
            f"{Policy().level:.0%} interval held {held:.0%} of them."
        )

    def traces(self, sensor: Sensor, found: Floats, span: Span | None) -> list[Trace]:
        """Drawn as fills are, but in blue, over the readings that were hidden."""
        low, high = np.searchsorted(self.places, span or self.span) + np.array([-1, 1])
        rows = slice(max(low, 0), high)
        numbers = found[:3, rows, self.keys.index(sensor.key)]
        flags = np.where(np.isnan(numbers[0]), BLANK, Flag.FILLED)
        points = Points.of(self.places[rows], list(numbers), flags).thinned(MOST_POINTS)
        traces = Traces(points, sensor.plots.time_axis, Policy().level, "").fills()
        for trace in traces:
            trace |= {"legendgroup": "test", "showlegend": "fill" in trace}
            trace |= {"name": f"test by {self.method}", "fillcolor": "rgba(11,106,168,0.18)"}
            for part in {"line", "marker"} & set(trace):
                trace[part] = trace[part] | {"color": BLUE}
        return traces


def _around(filled: FilledRecord, rows: Ints) -> tuple[Record, Ints]:
    """The record to fit to, beyond any period, and where a period's `rows` are in it."""
    whole, grid = filled.whole.prepared, filled.prepared.grid
    if filled.cut:
        first = grid.clock.ticks[grid.on_grid[0]]
        rows = rows + whole.grid.clock.ticks[whole.grid.on_grid].searchsorted(first)
    record = whole.with_covariates
    if not is_large(*record.values.shape):
        return record, rows
    reach = max(ChunkSizes.of(len(record.channels)).rows // 2, SURROUNDINGS * len(rows))
    start = max(int(rows[0]) - reach, 0)
    return excerpt(record, start, int(rows[-1]) + reach), rows - start


def _gaps_over(record: Record, rows: Ints, columns: Ints) -> Gaps:
    gaps = Gaps.of(~record.known, record.bounds).among(columns)
    return gaps[(gaps.start <= rows[-1]) & (gaps.stop > rows[0])]


def _hidden(record: Record, rows: Ints, columns: Ints) -> Record:
    """Without those readings, or any setting that would keep their gap from being filled."""
    cells = np.zeros(record.values.shape, dtype=bool)
    cells[np.ix_(rows, columns)] = True
    record, channels = record.without(cells), list(record.channels)
    longest = Length(max(int(_gaps_over(record, rows, columns).length.max()), len(record) // 10))
    for column in columns:
        channels[column] = replace(channels[column], fill=True, tolerance=None, max_gap=longest)
    rulings = tuple(each for each in record.rulings if each.action != "veto")
    return replace(record, channels=tuple(channels), rulings=rulings)
