"""Which series open the report: the movement, what may drive it, and its velocity."""

from dataclasses import dataclass
from typing import Self

from gapmend.record.channel import Channel
from gapmend.report.movement import is_driver, trend_of
from gapmend.results.report_data import ReportData
from gapmend.results.series_points import Series

MOST_MOVING = 6  # channels, besides those whose triggers are on movement or velocity
MOST_DRIVERS = 4


@dataclass(frozen=True)
class Overview:
    movement: list[Series]
    drivers: list[Series]
    rates: list[Series]
    trends: dict[int, float]  # the net change of every channel that counts as moving, by column

    @classmethod
    def of(cls, data: ReportData) -> Self:
        summary, trends = data.summary, _trends(data)
        channels = summary.channels
        ranked = sorted(trends, key=lambda k: (not channels[k].triggers, -abs(trends[k])))
        moving = sorted({*ranked[:MOST_MOVING], *(k for k in ranked if _is_watched(channels[k]))})
        rates = [
            series
            for k in moving
            if trends[k] or any(each.on == "rate" for each in channels[k].triggers)
            for series in data.rates(k)
        ]
        others = [Series(k) for k in range(len(channels)) if k not in moving] + data.covariates
        drivers = [each for each in others if moving and is_driver(data.channel(each))]
        rain = [each for each in drivers if data.channel(each).kind == "rain"][:1]
        drivers = [each for each in drivers if each not in rain][: MOST_DRIVERS - len(rain)] + rain
        return cls([Series(k, "stitched") for k in moving], drivers, rates, trends)


def _trends(data: ReportData) -> dict[int, float]:
    """Of each channel that goes one way, has offsets, or has a trigger on its movement."""
    summary, trends = data.summary, {}
    for column, channel in enumerate(summary.channels):
        stitched = data.points(Series(column, "stitched"))
        may_move = channel.kind in ("level", "cumulative") and not is_driver(channel)
        trend = (
            trend_of(stitched or data.recorded[column]) if may_move and data.rates(column) else 0.0
        )
        if trend or _is_watched(channel) or (stitched and may_move):
            trends[column] = trend
    return trends


def _is_watched(channel: Channel) -> bool:
    return any(each.on != "value" for each in channel.triggers)
