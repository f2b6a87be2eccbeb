"""One channel's plot for any window, shared by the report, the review page and `Result.plot`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gapmend.plots.figures import Figure, axis, figure
from gapmend.plots.marks import Mark, event_traces, level_lines, mark_traces
from gapmend.plots.readings import OFF_SCALE, WITH_GAPS, Traces
from gapmend.plots.thinning import FILLS, MOST_WARNED, Points
from gapmend.plots.time_axis import Span, TimeAxis
from gapmend.record.record import Flag
from gapmend.support.arrays import Floats

HEIGHT = 220  # pixels
WINDOW_POINTS = 2000
MOST_MARKS = 500
OFF_THE_SCALE = 10  # times the range of the other values
NOTES = {
    WITH_GAPS: "The pale line joins readings that have gaps between them too short to draw.",
    OFF_SCALE: "Some suspect readings are off the scale.",
}


@dataclass(frozen=True, eq=False)
class ChannelPlot:
    points: Points
    time_axis: TimeAxis
    unit: str
    level: float  # of the intervals
    triggers: Mapping[str, float] = field(default_factory=dict)  # by label
    marks: Sequence[Mark] = ()
    sound: str = "measured"  # what to call the values that rest on readings alone
    events: Sequence[Any] = ()  # the times of its offsets
    height: int = HEIGHT
    fits_band: bool = True  # or else a wide interval runs off the plot, until it is zoomed

    def figure(
        self, span: Span | None = None, most: int = WINDOW_POINTS, most_warned: int = MOST_WARNED
    ) -> Figure:
        """The window, in about `most` points. Its `note` says what could not be drawn."""
        points = self.points
        if span is not None:  # with a row more at each end, so that lines reach the frame
            rows = self._own_axis.rows(span)
            points = points[max(rows.start - 1, 0) : rows.stop + 1]
        points, window = points.thinned(most, most_warned), span or self.time_axis.whole
        traces = Traces(points, self.time_axis, self.level, self.sound)
        suspects = traces.suspects(*self._scale) if (points.flags == Flag.SUSPECT).any() else []
        data = [
            *event_traces(self.events, self.time_axis),
            *traces.unfilled(),
            *traces.readings(),
            *traces.fills(),
            *suspects,
        ]
        seen = np.flatnonzero((self._spans[:, 0] <= window[1]) & (self._spans[:, 1] >= window[0]))
        drawn = figure(
            data + mark_traces([self.marks[k] for k in seen[:MOST_MARKS]], self.time_axis, window),
            self.time_axis.axis(window),
            axis(self.unit, hoverformat=traces.number_format),
            self.height,
            margin={"l": 64, "r": 8, "t": 22, "b": 36},
            legend={
                "orientation": "h",
                "x": 1,
                "xanchor": "right",
                "y": 1,
                "yanchor": "bottom",
                "bgcolor": "rgba(0,0,0,0)",
            },
            hovermode="closest",
            yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
            shapes=[
                *self.time_axis.run_marks(),
                *level_lines(self.triggers),
            ],
            meta={"whole": list(self.time_axis.whole), "fitsBand": self.fits_band},
        )
        notes = _notes(points, [each["name"] for each in data])
        if len(seen) > MOST_MARKS:
            notes.append(f"The first {MOST_MARKS} of {len(seen):,} findings are marked.")
        return drawn | {"notes": notes, "note": " ".join(notes)}

    @cached_property
    def _spans(self) -> Floats:
        return np.reshape([each.span for each in self.marks], (-1, 2))

    @cached_property
    def _own_axis(self) -> TimeAxis:
        """A rate, or a channel on its own clock, has fewer rows than the record."""
        is_same = self.points.x is self.time_axis.places
        return self.time_axis if is_same else replace(self.time_axis, places=self.points.x)

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """Suspect readings beyond these are error codes or the like."""
        points = self.points.thinned(WINDOW_POINTS, 0)
        sound = np.isin(points.flags, (Flag.MEASURED, *FILLS))
        if not sound.any():
            return -np.inf, np.inf
        low, high = float(points.lower[sound].min()), float(points.upper[sound].max())
        room = OFF_THE_SCALE * ((high - low) or abs(high) or 1.0)
        return low - room, high + room


def _notes(points: Points, names: list[str]) -> list[str]:
    notes = ["Thinned to the highest and lowest of each stretch."] * points.is_thinned
    notes += [text for name, text in NOTES.items() if name in names]
    if points.merges_warned:
        notes.append("The gaps to check are too many to draw each one.")
    return notes
