"""What is known of a sensor beyond its readings."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gapmend.support.arrays import Floats

ChannelKind = Literal["level", "angle", "cumulative", "rain", "status", "covariate"]


@dataclass(frozen=True)
class Span:
    """A length of time, as a count of steps or as a duration."""

    amount: float
    unit: Literal["steps", "seconds"] = "steps"

    def steps(self, step: float) -> int:
        """The whole steps of `step` seconds that it holds."""
        return int(self.amount if self.unit == "steps" else self.amount / step * (1 + 1e-6))


@dataclass(frozen=True)
class Channel:
    """What is known of a sensor beyond its readings. Amounts are in the channel's own unit."""

    name: str
    unit: str = ""
    kind: ChannelKind = "level"
    fill: bool | None = None  # None: as its kind says; rain, status and covariates are not filled
    minimum: float = -np.inf
    maximum: float = np.inf
    turn: float = 360.0  # an angle's full circle
    max_gap: Span | None = None
    tolerance: float | None = None  # fill only where the interval's half-width is within this
    triggers: tuple[float, ...] = ()

    @property
    def fillable(self) -> bool:
        return self.kind in ("level", "angle", "cumulative") if self.fill is None else self.fill

    def bounded(self, amounts: Floats) -> Floats:
        lowest = max(self.minimum, 0.0) if self.kind == "rain" else self.minimum
        return np.clip(amounts, lowest, self.maximum)

    def whole_turns(self, angles: Floats, lowest_reading: float) -> Floats:
        """What to take off angles to bring them into the circle that the readings use."""
        start = -self.turn / 2 if lowest_reading < 0 else 0.0
        return np.asarray((angles - start) // self.turn * self.turn)


def nearest_state(states: Floats, amounts: Floats) -> Floats:
    """A state is one that was seen, not a mean of two. `states` are rising."""
    return states[np.searchsorted((states[1:] + states[:-1]) / 2, amounts)]
