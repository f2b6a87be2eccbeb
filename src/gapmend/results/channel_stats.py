"""Each channel's extremes, first and last values and net change. Those of two periods add up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.record.channel import Channel
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import kernel

LOWEST, HIGHEST, FIRST, LAST = range(4)
SLIGHT = 1e-3  # of the measured range; a value beyond an extreme by less is no new one
MATERIAL = 0.02  # of the measured range, where a channel has no tolerance
MOST_MOVES = 50  # usual changes between readings, as one great jump may make up the range
BEYOND = {
    Flag.FILLED: (
        Code.NEW_EXTREME,
        "An estimate is higher or lower than every reading. When you report extremes, use the "
        "measured ones.",
    ),
    Flag.SUSPECT: (
        Code.SUSPECT_EXTREME,
        "Suspect readings lie beyond the measured extremes. If they are real, confirm them in "
        "the site file.",
    ),
}


@dataclass(frozen=True, eq=False)
class ChannelStats:
    channels: tuple[Channel, ...]
    amounts: Floats  # flags × (lowest, highest, first, last) × channels; NaN where there is none
    times: "pd.Index[Any]"  # of `amounts`, flattened
    net_change: Floats  # of the measured values, with angles unwrapped
    moves: Floats  # (sum, count) × channels, of the changes between measured values

    @classmethod
    def of(cls, filled: FilledRecord) -> Self:
        values, flags, channels = filled.values, filled.flags, filled.channels
        rows, moves = _landmarks(np.ascontiguousarray(values), np.ascontiguousarray(flags))
        amounts = np.where(rows < 0, np.nan, values[rows, np.arange(len(channels))])
        change = amounts[Flag.MEASURED, LAST] - amounts[Flag.MEASURED, FIRST]
        for column, channel in enumerate(channels):
            if channel.kind == "angle":
                change[column] = _change(channel, values[flags[:, column] == Flag.MEASURED, column])
        times = filled.prepared.cell_clock(
            rows.ravel(), np.arange(rows.size) % len(channels)
        ).index()
        return cls(channels, amounts, times, np.nan_to_num(change), moves)

    def __add__(self, later: Self) -> Self:
        old, new = self.amounts, later.amounts
        newer = np.isnan(old)
        newer[:, LOWEST] |= new[:, LOWEST] < old[:, LOWEST]
        newer[:, HIGHEST] |= new[:, HIGHEST] > old[:, HIGHEST]
        newer[:, LAST] = ~np.isnan(new[:, LAST])
        borders = np.column_stack([old[Flag.MEASURED, LAST], new[Flag.MEASURED, FIRST]])
        between = np.nan_to_num(list(map(_change, self.channels, borders)))
        times = self.times.where(~newer.ravel(), later.times)
        change = self.net_change + between + later.net_change
        moves = self.moves + later.moves + [np.abs(between), ~np.isnan(borders).any(axis=1)]
        return type(self)(self.channels, np.where(newer, new, old), times, change, moves)

    def measured(self, which: int) -> tuple[Floats, "pd.Index[Any]"]:
        """One of the four measured amounts of each channel, and its time."""
        amounts, width = self.amounts[Flag.MEASURED, which], len(self.channels)
        return amounts, self.times[which * width : (which + 1) * width].where(~np.isnan(amounts))

    @property
    def stakes(self) -> dict[str, float]:
        """For each channel, the least amount that matters."""
        low, high = self.amounts[Flag.MEASURED, [LOWEST, HIGHEST]]
        usual = self.moves[0] / np.maximum(self.moves[1], 1)
        least = np.fmax(np.minimum(MATERIAL * (high - low), MOST_MOVES * usual), 1e-100)
        pairs = zip(self.channels, least.tolist(), strict=True)
        return {channel.name: channel.tolerance or own for channel, own in pairs}

    def graded(self, table: pd.DataFrame) -> pd.DataFrame:
        """A jump, drift or new extreme is a note if it is small, and could not reach a trigger."""
        reach = {}
        extremes = self.amounts[Flag.MEASURED, [LOWEST, HIGHEST]].T
        for channel, (low, high) in zip(self.channels, extremes, strict=True):
            away = (max(low - level, level - high) for level in channel.trigger_levels)
            reach[channel.name] = min(away, default=np.inf)
        size = table["size"].abs()
        slight = size < table["channel"].map(self.stakes).astype(float)
        slight &= size < table["channel"].map(reach).astype(float)
        slight &= table["code"].isin([Code.JUMP, Code.DRIFT, Code.NEW_EXTREME])
        message = table["message"].mask(slight, "Slight for this channel: " + table["message"])
        return table.assign(severity=table["severity"].mask(slight, "note"), message=message)

    def findings(self) -> Iterator[Finding]:
        """Where a channel's highest or lowest value is not a measurement."""
        low, high = self.amounts[Flag.MEASURED, [LOWEST, HIGHEST]]
        slack = SLIGHT * (high - low) + 1e-12 * np.abs(high)
        for flag, (code, message) in BEYOND.items():
            excess = np.array(
                [low - self.amounts[flag, LOWEST], self.amounts[flag, HIGHEST] - high]
            )
            for which, column in zip(*np.nonzero(excess > slack), strict=True):
                channel = self.channels[column]
                time = self.times[
                    int(np.ravel_multi_index((flag, which, column), self.amounts.shape))
                ]
                if channel.kind != "angle":
                    yield Finding(code, message, excess[which, column], channel.name, time, time)


def _change(channel: Channel, readings: Floats) -> float:
    if channel.kind == "angle":
        readings = np.unwrap(readings, period=channel.turn)
    return float(readings[-1] - readings[0]) if len(readings) else 0.0


@kernel
def _landmarks(values: Floats, flags: np.ndarray) -> tuple[Ints, Floats]:
    """The row of each of `ChannelStats.amounts`, or −1; and its `moves`."""
    rows, moves = np.full((4, 4, values.shape[1]), -1), np.zeros((2, values.shape[1]))
    for t in range(len(values)):
        for i in range(values.shape[1]):
            flag = flags[t, i]
            if flag == 0 and rows[flag, LAST, i] >= 0:
                moves[0, i] += abs(values[t, i] - values[rows[flag, LAST, i], i])
                moves[1, i] += 1
            if rows[flag, FIRST, i] < 0:
                rows[flag, LOWEST, i] = rows[flag, HIGHEST, i] = rows[flag, FIRST, i] = t
            elif values[t, i] < values[rows[flag, LOWEST, i], i]:
                rows[flag, LOWEST, i] = t
            elif values[t, i] > values[rows[flag, HIGHEST, i], i]:
                rows[flag, HIGHEST, i] = t
            rows[flag, LAST, i] = t
    return rows, moves
