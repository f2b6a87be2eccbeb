"""How many points a page may hold, where it cannot fetch more when it is zoomed."""

from collections.abc import Iterable

import numpy as np

from gapmend.plots.thinning import Points

MOST_WHOLE = 20_000  # a channel of more rows is thinned,
MOST_THINNED = 6_000  # to this many points, since a dense zigzag is slow to paint
FEWEST = 400
ALL_POINTS = 200_000  # of all channels
ALL_WARNED = 16_000  # gaps with a finding, which are drawn singly on top of those points
MOST_WARNED_OF_ONE = 2_000


def most_points(rows: int, channels: int) -> int:
    most = MOST_WHOLE if rows <= MOST_WHOLE else MOST_THINNED
    return max(min(most, ALL_POINTS // channels), FEWEST)


def most_warned(channels: Iterable[Points]) -> int:
    """For any one channel. What those with few do not need goes to the others."""
    counts = np.sort([each.warned_gaps for each in channels])
    shares = (ALL_WARNED - (counts.cumsum() - counts)) // np.arange(len(counts), 0, -1)
    return int(shares[shares < counts][:1].min(initial=MOST_WARNED_OF_ONE))
