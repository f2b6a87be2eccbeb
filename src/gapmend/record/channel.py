"""What is known of a sensor beyond its readings."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

ChannelKind = Literal["level", "angle", "cumulative", "rain", "status", "covariate"]
MOST_TRIGGERS = 40  # each has a bit among a gap's checks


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
    floor: float = -np.inf  # a level that its readings rest on, as sunshine's do at night
    kind_source: Literal["name", "values", "site"] = "name"

    @property
    def fillable(self) -> bool:
        return self.kind in ("level", "angle", "cumulative") if self.fill is None else self.fill

    @property
    def is_limited(self) -> bool:
        """Whether there are values that it cannot read."""
        limits = self.minimum, self.maximum, self.floor
        return self.kind not in ("level", "covariate") or bool(np.isfinite(limits).any())
