"""What a site file says of a channel: the keys of a table under `[channels]`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gapmend.inputs.site.moments import Moment
from gapmend.inputs.site.triggers import Triggers
from gapmend.record.channel import ChannelKind
from gapmend.record.durations import Length
from gapmend.support.settings import Settings

SERVICE_KEYS = ("installed", "removed")


class ChannelSettings(Settings):
    kind: ChannelKind | None = None
    unit: str | None = None
    fill: bool | None = None
    minimum: float | None = None
    maximum: float | None = None
    turn: Annotated[float, Field(gt=0)] | None = None
    max_gap: Length | None = None
    tolerance: Annotated[float, Field(gt=0)] | None = None
    triggers: Triggers | None = None
    installed: Moment = None
    removed: Moment = None

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError("minimum must be below maximum")
        return self
