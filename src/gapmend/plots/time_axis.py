"""A record's horizontal axis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.inputs.prepared import Prepared
from gapmend.plots.figures import GREY, axis, packed, plain
from gapmend.record.clock import SECOND
from gapmend.support.arrays import Floats, Ints

MOST_RUN_NAMES = 12

Span = tuple[float, float]  # two places on the axis


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """Where each row of the grid lies: the site's clock in ms, or seconds. Runs lie end to end."""

    places: Floats
    bounds: Ints
    dated: bool
    run_names: list[str]
    run_shifts: Floats | None = None  # what is added to each run's own times

    @classmethod
    def of(cls, prepared: Prepared) -> Self:
        grid, record, readings = prepared.grid, prepared.record, prepared.source.readings
        bounds = np.concatenate([[0], grid.on_grid[record.bounds[1:-1]], [len(grid)]])
        if not record.runs:
            dated = grid.clock.dated
            return cls(grid.clock.wall / (1e6 if dated else SECOND), bounds, dated, [])
        steps = np.diff(grid.clock.ticks, prepend=grid.clock.ticks[0]) / SECOND
        steps[bounds[1:-1]] = record.step or 0
        places, starts, names = np.cumsum(steps), bounds[:-1], []
        if readings.run is not None:
            names = [str(readings.run_names[k]) for k in readings.run[grid.reading[starts]]]
        return cls(places, bounds, False, names, places[starts] - grid.clock[starts].wall / SECOND)

    @cached_property
    def whole(self) -> Span:
        """The same for every channel, however early its readings end."""
        low, high = float(self.places.min()), float(self.places.max())
        margin = 0.01 * (high - low) or 1.0
        return low - margin, high + margin

    @cached_property
    def _rising(self) -> Floats:
        return np.maximum.accumulate(self.places)  # the site's clock goes back each autumn

    def rows(self, span: Span) -> slice:
        """The rows that lie in a span."""
        start = self._rising.searchsorted(span[0])
        return slice(int(start), int(self._rising.searchsorted(span[1], side="right")))

    def spans(self, table: pd.DataFrame) -> Floats:
        """The places of each row's `start` and `end`. One of no known `run` spans all runs."""
        ends = np.column_stack([self.places_of(table[name]) for name in ("start", "end")])
        if self.run_shifts is None:
            return ends
        shifts = dict(zip(self.run_names, self.run_shifts, strict=False))
        runs = table["run"] if "run" in table else [None] * len(table)
        ends += np.array([shifts.get(str(run), np.nan) for run in runs]).reshape(-1, 1)
        return np.where(np.isnan(ends), self.places[[0, -1]], ends)

    def places_of(self, times: "pd.Series[Any]") -> Floats:
        """For datetimes or seconds, as the result's tables have them."""
        if times.dtype.kind != "M":
            return times.to_numpy(float)
        wall = times.dt.tz_localize(None).dt.as_unit("ns").astype(np.int64).to_numpy()
        return np.asarray(wall / (1e6 if self.dated else SECOND))

    def packed(self, places: Floats) -> dict[str, Any]:
        return packed(places, exact=True, dated=self.dated)

    def axis(self, span: Span | None = None) -> dict[str, Any]:
        more: dict[str, Any] = {}
        if span is not None:
            ends = np.array(span)
            shown = ends.astype(np.int64).astype("M8[ms]").astype(str) if self.dated else ends
            more["range"] = shown.tolist()
        if self.dated:
            return axis("", type="date", automargin=False, **more)
        return axis("seconds, with the runs end to end" if self.run_names else "seconds", **more)

    def run_marks(self) -> list[dict[str, Any]]:
        """A named line at the start of each run."""
        if len(self.run_names) > MOST_RUN_NAMES:
            return []
        look = {
            "type": "line",
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "line": {"color": GREY, "width": 1},
        }
        label = {"textposition": "start", "textangle": 0, "xanchor": "left", "yanchor": "bottom"}
        return [
            look | {"x0": x, "x1": x, "label": label | {"text": plain(name), "font": {"size": 10}}}
            for name, x in zip(self.run_names, self.places[self.bounds[:-1]].tolist(), strict=False)
        ]
