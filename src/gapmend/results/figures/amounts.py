"""A figure and its interval, from the finished sums of its periods."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gapmend.record.channel import Channel
from gapmend.record.record import DAY_SECONDS
from gapmend.results.figures.correlation import Correlation
from gapmend.results.figures.figure import Figure
from gapmend.results.figures.series import Points, change_between
from gapmend.support.arrays import Floats


@np.errstate(invalid="ignore", divide="ignore")
def amounts_of(
    sums: pd.DataFrame, figure: Figure, channels: Sequence[Channel], by_length: pd.DataFrame
) -> tuple[Floats, Floats]:
    """Value, lower and upper (3 × rows); and the size of the undeclared jumps in each."""
    numbers, jumps = np.full((3, len(sums)), np.nan), np.zeros(len(sums))
    for column, rows in sums.groupby("channel").indices.items():
        own = dict(zip(sums.columns, sums.iloc[rows].to_numpy(np.float64).T, strict=True))
        channel = channels[int(column)]  # type: ignore[call-overload]
        if figure.is_movement:
            correlation = Correlation.of(by_length, int(column))  # type: ignore[call-overload]
            numbers[:, rows], jumps[rows] = _movement(own, correlation, figure.how == "rate")
        elif figure.how in ("min", "max"):
            numbers[:, rows] = _extreme(own, figure.how == "max")
        else:
            numbers[:, rows] = _mean(own, channel) if figure.how == "mean" else _total(own)
        if channel.kind == "rain" and not channel.accumulates:
            numbers[1, rows] = np.maximum(numbers[1, rows], np.minimum(numbers[0, rows], 0))
    numbers[:, ~np.isfinite(numbers[0])] = np.nan
    return numbers, jumps


def _movement(
    sums: dict[str, Floats], correlation: Correlation, per_day: bool
) -> tuple[Floats, Floats]:
    first, last = (
        Points(*(sums[f"{end}_{name}"] for name in Points._fields)) for end in ("first", "last")
    )
    days = np.where(last.row > first.row, (last.seconds - first.seconds) / DAY_SECONDS, np.nan)
    numbers = change_between(first, last, correlation) / (days if per_day else 1 + 0 * days)
    return numbers, last.rises - first.rises + last.falls - first.falls


def _extreme(sums: dict[str, Floats], is_highest: bool) -> Floats:
    """A missing cell may have held any value."""
    upper = np.where(sums["missing"] > 0, np.inf, sums["max_upper"])
    numbers = np.array([sums["max_value"], sums["max_lower"], upper])
    return numbers if is_highest else -numbers[[0, 2, 1]]


def _reaches(sums: dict[str, Floats]) -> Floats:
    """(below, above) × periods, of the weighted total."""
    reaches = []
    for side in ("below", "above"):
        of_gaps = np.sqrt(sums[f"square_{side}"] + sums[f"cut_{side}"] ** 2)
        reaches.append(np.hypot(of_gaps, sums["shared"]) + sums[f"spikes_{side}"])
    return np.array(reaches)


def _total(sums: dict[str, Floats]) -> Floats:
    """There is none where cells are missing. That of part of a period is only a beginning."""
    value, (below, above) = np.where(sums["missing"] > 0, np.nan, sums["total"]), _reaches(sums)
    is_part = sums["outside"] > 0
    below = np.where(is_part & (sums["negative"] > 0), np.inf, below)
    return np.array([value, value - below, np.where(is_part, np.inf, value + above)])


def _mean(sums: dict[str, Floats], channel: Channel) -> Floats:
    value, reaches = sums["total"] / sums["weight"], _reaches(sums) / sums["weight"]
    if channel.kind == "angle":
        # Directions that nearly cancel have an unsure mean.
        length = np.hypot(sums["total"], sums["across"]) / sums["weight"]
        value = np.arctan2(sums["across"], sums["total"]) / (2 * np.pi) * channel.turn
        value = np.where(sums["negative"] > 0, value, value.round(10) % channel.turn)
        value = np.where(length > 1e-9, value, np.nan)
        reaches = np.minimum(reaches / length, channel.turn / 2)
    reaches = np.where(sums["missing"] > 0, np.inf, reaches)
    return np.array([value, value - reaches[0], value + reaches[1]])
