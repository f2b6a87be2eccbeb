"""Keep spikes and jumps in level away from the forecasts, knowing only the past.

A reading far from its prediction is doubted, and so not used. If the channel comes back, it was
a spike. If it stays away and settles, its level jumped, and the jump is taken out of all later
readings. If it keeps moving, the movement is real, and the next like it, such as the next flood,
is believed at once.
"""

import numpy as np

from gapmend.support.arrays import Bools, Floats
from gapmend.support.compute import kernel

PATIENCE = 3  # doubted readings in a row, the last of which is believed
FROZEN_PATIENCE = 24  # if they are identical, as an error code is
HABIT_READINGS = 1000  # over which a real surprise is forgotten


class OutlierGate:
    def __init__(self, turns: Floats) -> None:
        """`turns` is each angle's full circle, and 0 for other channels."""
        self._turns = turns
        self.offsets = np.zeros(len(turns))  # the jumps so far
        self.doubted = np.full(len(turns), np.nan)  # the latest reading, if it was not believed
        self._doubts = np.zeros(len(turns))
        self._habits = np.zeros(len(turns))  # the size of surprises that proved real

    def passed(self, readings: Floats, expected: Floats, latest: Bools) -> tuple[Floats, Floats]:
        """The readings to learn errors from, less the offsets, and those of them that are believed.

        `expected` holds the predictions over how far from them a reading may lie (0: any way).
        Only a channel's `latest` reading can add to a doubt, or settle one.
        """
        state = (self.offsets, self.doubted, self._doubts, self._habits)
        return _passed(readings, expected, latest, self._turns, *state)


@kernel
def _passed(
    readings: Floats,
    expected: Floats,
    latest: Bools,
    turns: Floats,
    offsets: Floats,
    doubted: Floats,
    doubts: Floats,
    habits: Floats,
) -> tuple[Floats, Floats]:
    levelled = readings - offsets
    believed = levelled.copy()
    for i in np.flatnonzero(~np.isnan(readings)):
        centre, reach = expected[0, i], expected[1, i]
        if turns[i] and not np.isnan(centre):
            levelled[i] -= turns[i] * np.rint((levelled[i] - centre) / turns[i])
        believed[i] = value = levelled[i]
        habits[i] *= 1 - 1 / HABIT_READINGS
        surprising = reach > 0 and abs(value - centre) > max(reach, habits[i])
        if not latest[i]:
            believed[i] = np.nan if surprising else value
            continue
        if surprising:
            doubts[i] += 1
            moved = abs(value - doubted[i])
            if doubts[i] < (FROZEN_PATIENCE if moved == 0 else PATIENCE):
                believed[i], doubted[i] = np.nan, value
                if doubts[i] > 1:  # or a lasting fault would soon pass for the usual error
                    levelled[i] = np.nan
                continue
            if moved < min(reach, abs(value - centre) / 8):
                offsets[i] += value - centre
                believed[i], levelled[i] = centre, np.nan
            else:
                doubted[i], habits[i] = np.nan, abs(value - centre)
                continue  # stay credulous for as long as the surprises last
        doubts[i], doubted[i] = 0, np.nan
    return levelled, believed
