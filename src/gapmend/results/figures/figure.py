"""Which figure is wanted, and by which period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, cast, get_args

from gapmend.io.columns.names import names_intensity
from gapmend.record.channel import Channel
from gapmend.record.frequency import Frequency
from gapmend.support.errors import InputError
from gapmend.support.spelling import did_you_mean

How = Literal["mean", "sum", "min", "max", "change", "rate"]


@dataclass(frozen=True)
class Figure:
    period: Frequency
    how: How

    @classmethod
    def of(cls, period: object, how: object) -> Self:
        if str(period) in (known := get_args(How)):
            raise InputError(f"Give the period first and then the figure, as in 1D:{period}.")
        if how not in known:
            hint = did_you_mean(str(how), list(known))
            raise InputError(f"There is no figure {how!r}.{hint} There are: {', '.join(known)}.")
        return cls(Frequency.of(period), cast(How, how))

    @classmethod
    def listed(cls, aggregates: Sequence[str], rates: Sequence[str]) -> tuple[Self, ...]:
        """From the command line's `month`, `1D:max` or `year:min,max`, and its periods of rates."""
        asked = [each.partition(":")[::2] for each in aggregates] + [(p, "rate") for p in rates]
        figures = (
            cls.of(p, how.strip()) for p, hows in asked for how in (hows or "mean").split(",")
        )
        return tuple({each.name.lower(): each for each in figures}.values())

    @property
    def name(self) -> str:
        """For a file."""
        return f"{self.how}-{re.sub(r'[^A-Za-z0-9.-]', '', self.period.label)}"

    @property
    def is_movement(self) -> bool:
        return self.how in ("change", "rate")

    def suits(self, step: float | None) -> bool:
        """Whether its period is about as long as a record's step, or longer."""
        return not step or self.period.seconds(step) >= 0.9 * step

    def misfit(self, channel: Channel) -> str:
        """Why a channel has no such figure, if it has none."""
        if channel.kind == "status" and self.how not in ("min", "max"):
            return "a status has only a min and a max"
        if channel.kind == "angle" and self.how in ("sum", "min", "max"):
            return "an angle has only a mean, a change and a rate"
        if channel.accumulates and self.how == "sum":
            return "this is a running total, so its change is what was added"
        is_rain_sum = channel.kind == "rain" and self.how == "sum"
        if is_rain_sum and names_intensity(channel.name, channel.unit):
            return "this is an intensity, so its mean times the period's length is what fell"
        if self.is_movement and not channel.has_level:
            return "rain has no change or rate; its sum is what fell"
        return ""
