"""Keep spikes and jumps in level away from the forecasts, knowing only the past.

A reading far from its prediction is doubted, and so not used. If the channel comes back, it was
a spike. If it stays away and settles, its level jumped, and the jump is taken out of all later
readings. If it keeps moving, the movement is real, and the next like it, such as the next flood,
is believed at once.
"""

import numpy as np

from gapmend.support.arrays import Bools, Floats
from gapmend.support.compute import kernel

CONFIRMING_READINGS = 3  # doubted readings in a row, the last of which is believed
CONFIRMING_IF_FROZEN = 24  # if they are identical, as an error code is
FADING_READINGS = 1000  # over which a real movement is forgotten


class OutlierGate:
    def __init__(self, turns: Floats) -> None:
        """`turns` is each angle's full circle, and 0 for other channels."""
        self._turns = turns
        self.offsets = np.zeros(len(turns))  # the jumps so far
        self.doubted = np.full(len(turns), np.nan)  # the latest reading, if it was not believed
        self._streaks = np.zeros(len(turns))  # outliers in a row
        self._movements = np.zeros(len(turns))  # the size of the last outlier that proved real

    def passed(self, readings: Floats, expected: Floats, latest: Bools) -> tuple[Floats, Floats]:
        """The readings to learn errors from, less the offsets, and those of them that are believed.

        `expected` holds the predictions over how far from them a reading may lie (0: any distance).
        Only a channel's `latest` reading can add to a doubt, or settle one.
        """
        state = (self.offsets, self.doubted, self._streaks, self._movements)
        return _passed(readings, expected, latest, self._turns, *state)


@kernel
def _passed(
    readings: Floats,
    expected: Floats,
    latest: Bools,
    turns: Floats,
    offsets: Floats,
    doubted: Floats,
    streaks: Floats,
    movements: Floats,
) -> tuple[Floats, Floats]:
    corrected = readings - offsets
    believed = corrected.copy()
    for i in np.flatnonzero(~np.isnan(readings)):
        centre, threshold = expected[0, i], expected[1, i]
        if turns[i] and not np.isnan(centre):
            corrected[i] -= turns[i] * np.rint((corrected[i] - centre) / turns[i])
        believed[i] = value = corrected[i]
        movements[i] *= 1 - 1 / FADING_READINGS
        outlying = threshold > 0 and abs(value - centre) > max(threshold, movements[i])
        if not latest[i]:
            believed[i] = np.nan if outlying else value
            continue
        if outlying:
            streaks[i] += 1
            moved = abs(value - doubted[i])
            if streaks[i] < (CONFIRMING_IF_FROZEN if moved == 0 else CONFIRMING_READINGS):
                believed[i], doubted[i] = np.nan, value
                if streaks[i] > 1:  # or a lasting fault would soon pass for the usual error
                    corrected[i] = np.nan
                continue
            if moved < min(threshold, abs(value - centre) / 8):
                offsets[i] += value - centre
                believed[i], corrected[i] = centre, np.nan
            else:
                doubted[i], movements[i] = np.nan, abs(value - centre)
                continue  # the streak goes on, so further outliers are believed at once
        streaks[i], doubted[i] = 0, np.nan
    return corrected, believed
