"""What is known of a sensor beyond its readings."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# How a covariate's levels are lined up with a record: by a mean or a line, and for which time.
Alignment = Literal[
    "", "mean around", "mean before", "mean after", "line around", "line before", "line after"
]
ChannelKind = Literal["level", "angle", "cumulative", "rain", "status", "covariate"]
Watched = Literal["value", "stitched", "rate"]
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
class Trigger:
    """An alarm level. A value that equals it has not passed it."""

    level: float  # in the channel's unit; for a rate, per day
    sign: int = 0  # 1 for an upper level, −1 for a lower one, 0 for a bare number
    name: str = ""
    on: Watched = "value"
    over: Span | None = None  # the time over which a rate is taken
    assumed: bool = False  # it was a bare number, and `sign` was chosen from the readings

    @property
    def condition(self) -> str:
        """Such as "above 50" or "rate below -2"."""
        side = {1: "above ", -1: "below ", 0: ""}[self.sign]
        return f"{self.on} " * (self.on != "value") + f"{side}{self.level:.10g}"

    @property
    def label(self) -> str:
        return self.name or (f"{self.level:.10g}" if self.assumed else self.condition)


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
    triggers: tuple[Trigger, ...] = ()
    floor: float = -np.inf  # a level that its readings rest on, as sunshine's do at night
    kind_source: Literal["name", "values", "site"] = "name"
    aligned: Alignment = ""  # set only for a covariate from another file
    running_total: bool = False  # of rain: each reading is the total so far

    def __post_init__(self) -> None:
        # Earlier models hold plain numbers.
        triggers = (each if isinstance(each, Trigger) else Trigger(each) for each in self.triggers)
        object.__setattr__(self, "triggers", tuple(triggers))

    @property
    def trigger_levels(self) -> list[float]:
        """Those that the value itself is held against."""
        return list(dict.fromkeys(each.level for each in self.triggers if each.on == "value"))

    @property
    def fillable(self) -> bool:
        return self.kind in ("level", "angle", "cumulative") if self.fill is None else self.fill

    @property
    def accumulates(self) -> bool:
        return self.kind == "cumulative" or (self.kind == "rain" and self.running_total)

    @property
    def has_level(self) -> bool:
        """Whether it can be re-zeroed, and whether a change between two readings means anything."""
        return self.accumulates or self.kind not in ("rain", "status")

    @property
    def is_limited(self) -> bool:
        """Whether there are values that it cannot read."""
        limits = self.minimum, self.maximum, self.floor
        return self.kind not in ("level", "covariate") or bool(np.isfinite(limits).any())
