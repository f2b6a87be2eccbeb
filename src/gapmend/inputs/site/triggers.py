"""A channel's triggers, as the site file gives them."""

from collections import Counter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gapmend.record.channel import MOST_TRIGGERS, Trigger, Watched
from gapmend.record.durations import Length
from gapmend.support.settings import Settings


class TriggerSettings(Settings):
    name: str = ""
    above: float | None = None
    below: float | None = None
    level: float | None = None  # a bare number
    on: Watched = "value"
    over: Length | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if [self.above, self.below, self.level].count(None) != 2:
            raise ValueError("give either above or below. An upper and a lower level are two")
        if self.level is not None and self.on != "value":
            raise ValueError(f'with on = "{self.on}", give above or below')
        if (self.on == "rate") != bool(self.over and self.over.amount):
            raise ValueError('on = "rate" and a length such as over = "7D" go together')
        if self.over and self.over.unit == "steps":
            raise ValueError('give over with its unit, such as "7D" or "6h"')
        return self

    @property
    def trigger(self) -> Trigger:
        levels = {1: self.above, -1: self.below, 0: self.level}
        ((sign, level),) = ((sign, each) for sign, each in levels.items() if each is not None)
        return Trigger(level, sign, self.name.strip(), self.on, self.over)


def _as_tables(given: Any) -> list[Any]:
    listed = [given] if isinstance(given, dict | str) or not hasattr(given, "__len__") else given
    return [each if isinstance(each, dict) else {"level": each} for each in listed]


def _as_triggers(given: tuple[TriggerSettings, ...]) -> tuple[Trigger, ...]:
    triggers = tuple(dict.fromkeys(each.trigger for each in given))
    for label, count in Counter(each.label for each in triggers).items():
        if count > 1:
            raise ValueError(f"{count} triggers are called {label!r}. Give each its own name")
    return triggers


Triggers = Annotated[
    tuple[TriggerSettings, ...],
    Field(max_length=MOST_TRIGGERS),
    BeforeValidator(_as_tables),
    AfterValidator(_as_triggers),
]
