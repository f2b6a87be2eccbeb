"""Which channels show movement, and which show what may drive it."""

import re

import numpy as np

from gapmend.io.columns.names import KINDS, words_of
from gapmend.plots.thinning import BLANK, FILLS, NEW_SEGMENT, Points
from gapmend.record.channel import Channel
from gapmend.record.gaps import runs_in
from gapmend.record.record import Flag
from gapmend.support.arrays import Floats

DRIVER = re.compile(
    r"\b(temp\w*|therm\w*|pore|pwp|piez\w*|pressure|press|baro\w*|water|groundwater|gwl|head|"
    r"reservoir|stage|tide|discharge|moisture|humid\w*|rh|snow\w*|wind|solar|radiation|traffic|load)\b"
)
DRIVER_UNIT = re.compile(r"[°º] ?[CF]|deg ?[CF]|[khM]?Pa|m?bar|psi|c?mH2O", re.IGNORECASE)
STRETCHES = 24  # of the period, whose medians show its trend
NOISE_POINTS = 100  # far enough apart to share no readings
STEADY = 0.6  # of the distance travelled, and of the range, that the net change is in a trend


def is_driver(channel: Channel) -> bool:
    """Weather, water or load, by its kind, name or unit."""
    words = words_of(channel.name)
    named = (
        DRIVER.search(words) or KINDS["rain"].search(words) or DRIVER_UNIT.fullmatch(channel.unit)
    )
    return channel.kind in ("rain", "covariate") or bool(named)


def trend_of(points: Points) -> float:
    """The net change of a series that goes mostly one way; 0 if it only wanders or cycles."""
    points = points.thinned(50 * STRETCHES, 0)
    sound = np.isin(points.flags, (Flag.MEASURED, *FILLS))
    x, value = points.x[sound], points.value[sound]
    if len(x) < STRETCHES or not np.ptp(x):
        return 0.0
    stretch = np.minimum((x - x.min()) / np.ptp(x) * STRETCHES, STRETCHES - 1).astype(int)
    levels = np.array([np.median(value[stretch == k]) for k in np.unique(stretch)])
    net, spread = levels[-1] - levels[0], np.ptp(np.quantile(value, [0.05, 0.95]))
    return float(net) if abs(net) > STEADY * max(np.abs(np.diff(levels)).sum(), spread) else 0.0


def inverse(velocity: Points, trend: float, window: float) -> Points:
    """1 / speed, where that stands out for a whole `window` of the axis, or up to the end."""
    known = np.isfinite(velocity.value)
    sign = -1 if (trend or velocity.value[known].sum()) < 0 else 1
    speed, (slowest, fastest) = (
        sign * velocity.value,
        sign * np.array([velocity.lower, velocity.upper][::sign]),
    )
    shown = (speed >= _notable(speed[known])) & (slowest > speed / 4)
    end = np.flatnonzero(known).max(initial=0) + 1
    for start, stop in runs_in(shown):
        shown[start:stop] = velocity.x[stop - 1] - velocity.x[start] >= window or stop >= end
    value, lower, upper = (1 / np.where(shown, each, np.nan) for each in (speed, fastest, slowest))
    flags = np.where(shown, velocity.flags, BLANK).astype(np.int8)
    skipped = velocity.skipped | np.uint8(NEW_SEGMENT) * ~shown
    return Points(velocity.x, value, lower, upper, flags, skipped)


def _notable(speeds: Floats) -> float:
    """Four times the noise, but between the median speed and that of the fastest tenth."""
    spaced = speeds[:: len(speeds) // NOISE_POINTS + 1]
    if len(spaced) < 3:
        return np.inf
    noise = 1.48 * np.median(np.abs(np.diff(spaced, 2))) / np.sqrt(6)
    return float(np.clip(4 * noise, *np.quantile(np.abs(speeds), [0.5, 0.9])))
