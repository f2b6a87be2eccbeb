"""What a channel did on a long gap's dates in other years, such as rise in the snowmelt.

The trial gaps lie in the seasons before and after, and may show nothing of it.
"""

import numpy as np

from gapmend.engine.local.window import GapWindow
from gapmend.methods.smoother.volatility import moving_sum
from gapmend.record.record import DAY_SECONDS, YEAR_SECONDS
from gapmend.rehearsal.intervals import widening
from gapmend.support.arrays import Floats

SHORTEST, FEWEST_YEARS, MOST_YEARS = 14 * DAY_SECONDS, 2, 8
ALIKE = 0.5  # of what happened is common to the years, if it is the season's doing
CLOSE = 0.5  # the correlation of changes at which a neighbour would have shown the season


def with_other_years(window: GapWindow, numbers: Floats, level: float) -> Floats:
    """Value, lower and upper. If the fill would have missed alike in other years, and no neighbour
    shows how this year went, the interval takes in what happened in them."""
    if len(courses := _courses(window)) < FEWEST_YEARS or _is_witnessed(window):
        return numbers
    value, lower, upper = numbers
    misses = courses + window.target[window.own, window.inside] - value
    # A sound 90% interval reaches about twice as far as the mean error.
    errors = widening(level) * np.abs(misses).mean(axis=1)
    too_narrow = np.quantile(errors, 0.25, method="lower") > np.mean(upper - lower) / 2
    if not (too_narrow and _are_alike(courses)):
        return numbers
    width = window.length // 16 * 2 + 1
    low, high = (moving_sum(each, width) / width for each in np.sort(misses, 0)[[0, -1]])
    return np.array([value, np.minimum(lower, value + low), np.maximum(upper, value + high)])


def _are_alike(years: Floats) -> bool:
    return bool(np.abs(years.mean(axis=0)).mean() > ALIKE * np.abs(years).mean())


def _courses(window: GapWindow) -> Floats:
    """Years × the gap's rows, the nearest first: the readings less the line between the ends."""
    record, rows = window.channels.record, window.rows[window.own, window.inside]
    step = record.step or 0
    if record.origin is None or not all(window.sides) or window.length * step < SHORTEST:
        return np.zeros((0, window.length))
    years = np.arange(1, 1 + np.ptp(record.elapsed) // YEAR_SECONDS)
    times = record.elapsed[rows[0] - 1] + np.outer(years, [-1, 1]).ravel() * YEAR_SECONDS
    firsts = record.elapsed.searchsorted(times - step / 2)
    firsts = firsts[(firsts > 0) & (firsts + window.length + 2 <= len(record))]
    spans = firsts[:, None] + np.arange(window.length + 2)
    spans = spans[record.known[spans, window.column].mean(axis=1) > 0.7][:MOST_YEARS]
    lines = window.channels.lines[spans, window.column]
    before, after = lines[:, :1], lines[:, -1:]
    return np.asarray(lines[:, 1:-1] - before - (after - before) * window.progress)


def _is_witnessed(window: GapWindow) -> bool:
    kinds = [window.channels.record.channels[column].kind for column in window.neighbours]
    return "rain" in kinds or bool((window.likeness > CLOSE).any())
