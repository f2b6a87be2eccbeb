"""Keep the expected total of rain.

The fill with the least absolute error is mostly dry, so its total falls short.
"""

from collections.abc import Callable

import numpy as np

from gapmend.engine.blend_fill import BlendFill
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.rehearsal.holdout import Holdout
from gapmend.support.arrays import TINY, Floats


def expected_rain(
    record: Record, gaps: Gaps, value: Floats, rehearse: Callable[[Holdout], BlendFill]
) -> Floats:
    """`value`, with each rain channel's turned into slope · value + drizzle.

    Both come from hiding a third of its readings, in stretches as long as its real gaps.
    """
    value = value.copy()
    for column in np.unique(gaps.channel):
        if record.channels[column].kind != "rain":
            continue
        own = gaps.cells[1] == column
        length = min(int(np.median(gaps.length[gaps.owner[own]])), len(record) // 10 + 1)
        # The channels that are mostly lost along with it are no help in the real gaps.
        lost = record.known[gaps.cells[0][own]].mean(axis=0) < 0.5
        lost[column] = True
        hidden = record.known & lost & (np.arange(len(record)) // length % 3 == 1)[:, None]
        holdout = Holdout(record, hidden)
        scored = holdout.scored & (holdout.gaps.cells[1] == column)
        if not scored.any():
            continue
        truth, fill = holdout.truth[scored], np.maximum(rehearse(holdout).value[scored], 0)
        slope = np.mean((fill - fill.mean()) * truth) / (fill.var() + TINY)
        by_chance = truth.var() / (fill.var() * len(fill) / np.sqrt(length) + TINY)
        slope *= max(1 - 4 * by_chance / (slope**2 + TINY), 0)  # under two standard errors is none
        slope = np.clip(slope, 0, truth.mean() / (fill.mean() + TINY))
        unexplained = 1 - slope * fill.mean() / (truth.mean() + TINY)
        drizzle = unexplained * np.nanmean(record.values[:, column])
        value[own] = slope * np.maximum(value[own], 0) + drizzle
    return value
