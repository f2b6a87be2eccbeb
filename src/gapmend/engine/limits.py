"""Hold estimates to what each kind of channel can read."""

import numpy as np

from gapmend.record.channel import Channel
from gapmend.record.gaps import Gaps
from gapmend.record.record import DAY_SECONDS
from gapmend.screening.cleaning import Cleaned
from gapmend.screening.level_shifts import direction
from gapmend.support.arrays import Bools, Floats


def levels_of(channel: Channel, readings: Floats) -> Floats:
    """What `limited` needs of a channel's readings: a status's states, or else the lowest."""
    readings = readings[~np.isnan(readings)]
    return np.unique(readings) if channel.kind == "status" else readings.min(initial=np.inf)[None]


def limited(channel: Channel, numbers: Floats, levels: Floats) -> Floats:
    """Values, lower and upper bounds (3 × cells) as the channel could have read them."""
    lowest = max(channel.minimum, 0.0) if channel.kind == "rain" else channel.minimum
    if channel.kind == "angle":
        start = -channel.turn / 2 if levels[0] < 0 else 0.0
        numbers = numbers - (numbers[0] - start) // channel.turn * channel.turn
        if channel.maximum - channel.minimum >= channel.turn:
            return np.asarray(numbers)  # the interval goes on round the circle
    elif channel.kind == "status" and len(levels):  # a state that was seen, not a mean of two
        state = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, numbers[0])]
        numbers = np.array(np.broadcast_arrays(state, levels[0], levels[-1]))
    elif channel.kind == "level" and levels[0] >= channel.floor:
        lowest = max(lowest, channel.floor)
    return np.clip(numbers, lowest, channel.maximum)


def limit_gaps(cleaned: Cleaned, gaps: Gaps, numbers: Floats, stepped: Bools) -> Floats:
    """`limited`, in place, for the cells of `gaps`, with what the readings around each imply."""
    for column, channel in enumerate(cleaned.record.channels):
        if channel.is_limited:
            own = numbers[:, slice(*np.searchsorted(gaps.cells[1], [column, column + 1]))]
            readings = cleaned.record.values[:, column] + cleaned.offsets[:, column]
            chosen = gaps.channel == column
            if channel.kind == "cumulative":
                series = cleaned.record.values[:, column]
                part = gaps[chosen]
                jumps = cleaned.stepped[part.stop - part.trailing, column]
                _never_backwards(series, readings, part, own, jumps, stepped[chosen])
            elif channel.kind == "level" and channel.floor > -np.inf:
                resting = _rests(readings, channel.floor, cleaned.record.step)
                own[0, resting[gaps[chosen].cells[0]] & (own[1] <= channel.floor)] = channel.floor
            own[:] = limited(channel, own, levels_of(channel, readings))
    return numbers


def _rests(readings: Floats, floor: float, step: float | None) -> Bools:
    """For each row: the readings before and after it at that time of day are on the floor."""
    day = max(round(DAY_SECONDS / step), 1) if step else 1
    day = day if len(readings) >= 2 * day else 1
    days = np.pad(readings, (0, -len(readings) % day), constant_values=np.nan).reshape(-1, day)
    nearest = []
    for order in (1, -1):
        read = np.where(np.isnan(days[::order]), 0, np.arange(len(days))[:, None])
        nearest.append(np.take_along_axis(days[::order], np.maximum.accumulate(read), 0)[::order])
    return np.asarray(np.isclose(np.fmax(*nearest), floor, 1e-12, 0).ravel()[: len(readings)])


def _never_backwards(
    series: Floats, readings: Floats, gaps: Gaps, numbers: Floats, reset: Bools, stepped: Bools
) -> None:
    """The estimates run one way between the readings; a reading may still go back by its noise.

    `series` is `readings` less their level shifts. Of the gaps with a `reset` or another shift,
    those are `stepped` whose time nobody knows.
    """
    trend = series[~np.isnan(series)]
    sign, ends = direction(trend), np.cumsum(gaps.length)
    falls = -sign * np.diff(trend)
    noise = max(1.5 * np.quantile(falls, 0.99, method="lower"), 0.0) if len(falls) else 0.0
    readings, bounds = sign * readings, numbers[1:][:: int(sign)]
    for gap in range(len(gaps)):
        own = slice(ends[gap] - gaps.length[gap], ends[gap])
        low = -np.inf if gaps.leading[gap] else readings[gaps.start[gap] - 1]
        high = np.inf if gaps.trailing[gap] else readings[gaps.stop[gap]]
        value, least = sign * numbers[0, own], min(low, high)
        if high < low and stepped[gap]:  # a reset: the total goes on to the gap's end
            least, high = min(np.nanmin(readings), high), np.inf
        elif high < low and reset[gap]:  # at a declared time
            continue
        else:
            low, high = least, max(low, high)
        rising = (np.maximum.accumulate(value) + np.minimum.accumulate(value[::-1])[::-1]) / 2
        value = np.clip(rising, low, high)
        numbers[0, own] = sign * value
        bounds[0, own] = sign * np.clip(sign * bounds[0, own], least - noise, value)
        bounds[1, own] = sign * np.clip(sign * bounds[1, own], value, high + noise)
