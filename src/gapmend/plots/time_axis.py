"""A record's horizontal axis."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gapmend.inputs.prepared import Prepared
from gapmend.plots.figures import GREY, axis, packed, plain
from gapmend.plots.thinning import at
from gapmend.record.clock import SECOND
from gapmend.support.arrays import Floats, Ints

MOST_RUN_NAMES = 12


@dataclass(frozen=True)
class TimeAxis:
    """Where each row of the grid lies: the site's clock in ms, or seconds. Runs lie end to end."""

    places: Floats
    bounds: Ints
    dated: bool
    run_names: list[str]

    @classmethod
    def of(cls, prepared: Prepared) -> Self:
        grid, record, readings = prepared.grid, prepared.record, prepared.source.readings
        bounds = np.concatenate([[0], grid.on_grid[record.bounds[1:-1]], [len(grid)]])
        if not record.runs:
            dated = grid.clock.dated
            return cls(grid.clock.wall / (1e6 if dated else SECOND), bounds, dated, [])
        steps = np.diff(grid.clock.ticks, prepend=grid.clock.ticks[0]) / SECOND
        steps[bounds[1:-1]] = record.step or 0
        names = []
        if readings.run is not None:
            names = [str(readings.run_names[k]) for k in readings.run[grid.reading[bounds[:-1]]]]
        return cls(np.cumsum(steps), bounds, False, names)

    def x(self, rows: Ints) -> dict[str, Any]:
        return packed(at(self.places, rows), exact=True, dated=self.dated)

    def axis(self) -> dict[str, Any]:
        if self.dated:
            return axis("", type="date")
        return axis("seconds, with the runs end to end" if self.run_names else "seconds")

    def whole_axis(self) -> dict[str, Any]:
        """The same for every channel, however early its readings end."""
        low, high = self.places.min(), self.places.max()
        margin = 0.01 * (high - low) or 1.0
        ends = np.array([low - margin, high + margin])
        shown = ends.astype(np.int64).astype("M8[ms]").astype(str) if self.dated else ends
        return self.axis() | {"range": shown.tolist()}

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
        label = {"textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top"}
        return [
            look | {"x0": x, "x1": x, "label": label | {"text": plain(name), "font": {"size": 10}}}
            for name, x in zip(self.run_names, self.places[self.bounds[:-1]].tolist(), strict=False)
        ]
