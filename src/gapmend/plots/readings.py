"""The traces of one channel's readings, estimates, intervals and gaps.

The measured line joins two points only if every row between them was measured.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gapmend.plots.figures import GREY, INK, ORANGE, PALE, RED, Trace, packed
from gapmend.plots.paths import BREAK, at, outlines, stretches, with_breaks
from gapmend.plots.thinning import FILLS, NEW_SEGMENT, WARNINGS, Points, has, only
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.record import Flag
from gapmend.support.arrays import Bools, Floats, Ints

FEW_RINGS = 100  # more are drawn smaller
MOST_RINGS = 300  # more would hide the band, and are slow to paint; all can still be hovered over
NARROW = 0.003  # of the time shown
WITH_GAPS = "with short gaps"
TO_CHECK = "filled, to check"
OFF_SCALE = "suspect, off the scale"
DOT = {"color": INK, "size": 3}
HOVER = "%{x}<br><b>%{y}</b>"


@dataclass(frozen=True)
class Traces:
    """Those on the axis `y2` are placed from 0 at the plot's floor to 1 at its top."""

    points: Points
    time_axis: TimeAxis
    level: float
    sound: str

    @cached_property
    def number_format(self) -> str:
        """Six digits, and more for a small movement of a large value, such as a coordinate."""
        values = self.points.value[np.isin(self.points.flags, (Flag.MEASURED, *FILLS))]
        spread = np.ptp(values) if len(values) else 0
        return f".{6 + int(np.log10(np.abs(values).max() / spread).clip(0, 8)) if spread else 10}~g"

    def readings(self) -> list[Trace]:
        points = self.points
        measured = points.flags == Flag.MEASURED
        joined = measured & _before(measured) & only(points.skipped, Flag.MEASURED)
        line, bridged = with_breaks(*stretches(joined)), self._across_short_gaps(measured, joined)
        alone = np.setdiff1d(np.flatnonzero(measured), np.concatenate([line, bridged]))
        own = {"legendgroup": self.sound, "legendrank": 1}
        looks: list[tuple[str, Ints, Trace]] = [
            (WITH_GAPS, bridged, {"line": {"color": PALE, "width": 1}, "legendrank": 2}),
            (self.sound, line, own | {"line": {"color": INK, "width": 1.2}}),
            (
                self.sound,
                alone,
                own | {"mode": "markers", "marker": DOT, "showlegend": not len(line)},
            ),
        ]
        return [
            trace
            for name, path, look in looks
            for trace in self._trace(name, path, **look, **self._hover(self.sound, path))
        ]

    def _hover(self, flag: str, path: Ints) -> Trace:
        """A reading has an interval too, once an estimated offset is taken out of it."""
        bounds = np.column_stack([at(self.points.lower, path), at(self.points.upper, path)])
        if flag == self.sound and not (bounds[:, 0] < bounds[:, 1]).any():
            return {"hovertemplate": f"{HOVER}<br>{flag}<extra></extra>"}
        interval = " to ".join(f"%{{customdata[{k}]:{self.number_format}}}" for k in (0, 1))
        template = f"{HOVER}<br>{100 * self.level:g}% interval {interval}<br>{flag}<extra></extra>"
        return {"hovertemplate": template, "customdata": packed(bounds)}

    def _across_short_gaps(self, measured: Bools, joined: Bools) -> Ints:
        """The path between readings that have both other readings and gaps between them."""
        own = np.flatnonzero(measured)
        if len(own) < 2:
            return own[:0]
        between = np.bitwise_or.reduceat(
            self.points.skipped[: own[-1] + 1], np.append(0, own[:-1] + 1)
        )
        mixed = has(between, Flag.MEASURED) & (between < NEW_SEGMENT) & ~joined[own]
        mixed[0] = False
        places, stretch = stretches(mixed)
        return with_breaks(own[places], stretch)

    def fills(self) -> list[Trace]:
        points, name = self.points, f"{100 * self.level:g}% interval"
        filled = np.isin(points.flags, FILLS)
        sound = filled | (points.flags == Flag.MEASURED)
        joined = sound & _before(sound) & (filled | _before(filled))
        joined &= only(points.skipped, *FILLS)
        own, wide = stretches(joined), sound & (points.lower < points.upper)
        if (wide & ~filled).any():  # the band goes on among the readings
            joined |= wide & _before(wide) & only(points.skipped, Flag.MEASURED, *FILLS)
        around, back = outlines(*stretches(joined, filled))
        band = {
            "y": packed(np.where(back, at(points.lower, around), at(points.upper, around))),
            "meta": {"band": True},
            "fill": "toself",
            "fillcolor": "rgba(230,140,40,0.25)",
            "line": {"color": "rgba(196,90,0,0.5)", "width": 0.7},
        }
        line = {"line": {"color": ORANGE, "width": 0.8}, "showlegend": False}
        return [
            *self._trace(name, around, hoverinfo="skip", legendrank=5, **band),
            *self._trace("", with_breaks(*own), hoverinfo="skip", legendgroup="filled", **line),
            *self._estimates("filled", (Flag.FILLED,), "circle-open"),
            *self._estimates(TO_CHECK, WARNINGS, "diamond"),
        ]

    def _estimates(self, name: str, flags: tuple[int, ...], symbol: str) -> list[Trace]:
        own, is_warned = np.flatnonzero(np.isin(self.points.flags, flags)), name == TO_CHECK
        size = 3 + 2 * (len(own) < FEW_RINGS) + is_warned
        marker = {
            "symbol": symbol,
            "size": size,
            "color": ORANGE,
            "line": {"width": 0.7 * (not is_warned)},
        }
        look = {"marker": marker | {"maxdisplayed": MOST_RINGS * (len(own) > MOST_RINGS)}}
        return self._trace(
            name,
            own,
            mode="markers",
            **self._hover(name, own),
            legendgroup=name,
            legendrank=3 + is_warned,
            **look,
        )

    def suspects(self, low: float, high: float) -> list[Trace]:
        """Those beyond `low` and `high` would flatten the rest, so they stand at the edge."""
        suspect, value = self.points.flags == Flag.SUSPECT, self.points.value
        inside = (low <= value) & (value <= high)
        cross = {"symbol": "x-thin", "size": 8, "line": {"color": RED, "width": 1.8}}
        beyond = np.flatnonzero(suspect & ~inside)
        arrows = np.where(value[beyond] > high, "triangle-up", "triangle-down").tolist()
        return [
            *self._trace(
                "suspect",
                np.flatnonzero(suspect & inside),
                mode="markers",
                marker=cross,
                hovertemplate=HOVER + "<br>suspect<extra></extra>",
            ),
            *self._trace(
                OFF_SCALE,
                beyond,
                y=packed(np.where(value[beyond] > high, 0.85, 0.03)),
                yaxis="y2",
                mode="markers",
                marker={"symbol": arrows, "size": 9, "color": RED},
                customdata=packed(value[beyond]),
                hovertemplate="%{x}<br><b>%{customdata:.7~g}</b><br>suspect<extra></extra>",
            ),
        ]

    def unfilled(self) -> list[Trace]:
        """Hatching over each gap left missing; a tick on the floor for one too short for that."""
        missing, pure = self.points.flags == Flag.MISSING, only(self.points.skipped, Flag.MISSING)
        own, stretch = stretches(missing & _before(missing) & pure, missing)
        if not len(own):
            return []
        opens = np.flatnonzero(np.diff(stretch, prepend=0))
        first, last = own[opens], own[np.roll(opens, -1) - 1]
        left = first - (pure[first] & (first > 0))
        right = last + np.append(pure[1:], False)[last]
        corners = np.column_stack([left, left, right, right, np.full(len(left), BREAK)]).ravel()
        x = self.points.x
        is_wide = x[right] - x[left] > NARROW * (x[-1] - x[0])
        heights = np.outer(np.where(is_wide, 1, 0.07), [0, 1, 1, 0, np.nan]).ravel()
        return self._trace(
            "left missing",
            corners,
            y=packed(heights),
            yaxis="y2",
            hoverinfo="skip",
            fill="toself",
            fillcolor="rgba(0,0,0,0)",
            line={"color": "rgba(119,130,140,0.7)", "width": 0.7},
            fillpattern={"shape": "/", "size": 7, "solidity": 0.12, "fgcolor": GREY},
        )

    def _trace(self, name: str, path: Ints, **more: Any) -> list[Trace]:
        if not len(path):
            return []
        x: Floats = at(self.points.x, path)
        own = {"x": self.time_axis.packed(x), "y": packed(at(self.points.value, path))}
        return [{"name": name, "mode": "lines"} | own | more]


def _before(marked: Bools) -> Bools:
    return np.append(False, marked[:-1])
