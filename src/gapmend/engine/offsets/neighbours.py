"""A sensor is often re-zeroed because the ground has moved. Its neighbours may show by how much."""

import numpy as np

from gapmend.engine.offsets.sound_readings import SoundReadings

TRIALS = 48  # stretches as long as the gap, on each side of it and overlapping
FEWEST_TRIALS = 8
FOLLOWS = 0.5  # the share of the channel's movement in those that the neighbour must explain
UNUSUAL = 3.0  # times the most by which it misses there
MARGIN = 1.5  # two sensors need not keep their usual ratio in a slip


def unseen_movement(readings: SoundReadings, ends: tuple[int, int], assumed: float) -> float:
    """How far the movement between two readings may be from the `assumed` one, by the closest
    neighbour; 0 if no neighbour is followed, or if it shows nothing unusual."""
    whole, column, span = readings.source(), readings.column, ends[1] - ends[0]
    (first, stop), away = readings.limits(ends[1]), np.arange(TRIALS) * max(span // 4, 1)
    starts = np.concatenate([ends[0] - span - away, ends[1] + away])
    starts = starts[(starts >= first) & (starts + span < stop)]
    changes = whole.values[starts + span] - whole.values[starts]
    read = np.isfinite(changes) & np.isfinite(changes[:, [column]])
    own, changes = (np.where(read, each, 0) for each in (changes[:, [column]], changes))
    products, powers = (own * changes).sum(axis=0), (changes**2).sum(axis=0) + 1e-300
    explained = products / powers * products / ((own**2).sum(axis=0) + 1e-300)
    explained *= read.sum(axis=0) >= FEWEST_TRIALS
    explained *= np.isfinite(whole.values[list(ends)]).all(axis=0)
    for ruling in whole.rulings:  # the channel itself, and any that was re-zeroed with it
        if ruling.action in ("event", "continues") and ends[0] < ruling.stop:
            explained[ruling.channel] *= ruling.start > ends[1]
    explained[column] = 0
    if explained[other := int(explained.argmax())] < FOLLOWS:
        return 0.0
    slope = products[other] / powers[other]
    shown = slope * np.diff(SoundReadings(readings.source, other).at(np.array(ends)))[0]
    usual = np.abs(own[:, other] - slope * changes[:, other]).max()
    return MARGIN * float(abs(shown - assumed)) if abs(shown - assumed) > UNUSUAL * usual else 0.0
