"""The events, rulings and acknowledgements of a site file."""

from datetime import date
from typing import Annotated, Self

import numpy as np
from pydantic import AliasChoices, Field, field_validator, model_validator

from gapmend.inputs.site.moments import Moment, against, check_order, occurrences
from gapmend.inputs.site.names import matching
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock
from gapmend.record.codes import Code
from gapmend.record.frequency import Frequency
from gapmend.record.gaps import runs_in
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError
from gapmend.support.settings import Settings, Texts
from gapmend.support.spelling import did_you_mean


class Entry(Settings):
    """What every event, ruling and acknowledgement has."""

    reason: Annotated[str, Field(min_length=1)]
    channels: Texts = ("*",)
    decided: Moment = None  # when it was written down


class TimedEntry(Entry):
    """One about a `time`, or about all times from `start` to `end`, both included."""

    time: Moment = None
    start: Moment = None
    end: Moment = None

    @property
    def limits(self) -> tuple[Moment, Moment]:
        """The first and the last moment; None where it is open."""
        return (self.start, self.end) if self.time is None else (self.time, self.time)

    def as_period(self) -> Self:
        """With a start and an end, which, unlike a `time`, need not be those of a row."""
        start, end = self.limits
        return self.model_copy(update={"time": None, "start": start, "end": end})


class TimedRuling(TimedEntry):
    """An exclusion, a confirmation or a veto."""

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.time is None) == (self.start is None and self.end is None):
            raise ValueError("give either time, or start and end")
        return self


class Event(Entry):
    """Something that may have moved a sensor's zero, at `time` and `every` so often after."""

    time: Moment
    every: str | None = None
    until: Moment = None
    offset: float | None = None  # the new reading less the old; estimated if it is not stated
    continues: str | None = None  # the channel that this one takes over from

    @field_validator("every")
    @classmethod
    def _is_a_period(cls, every: str | None) -> str | None:
        period = Frequency.of(every or "year")
        if period.unit == "steps" or (every and "-" in every):
            raise ValueError('give a length of time, such as "year", "month" or "7d"')
        return every

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.until is not None and self.every is None:
            raise ValueError("until goes with every")
        if self.continues is not None and (self.every or len(self.channels) > 1):
            raise ValueError("continues takes one channel, and happens once")
        unit = Frequency.of(self.every).unit if self.every else ""
        if unit == "months" and not isinstance(self.time, date):
            raise ValueError("a time in seconds cannot recur by months or years")
        if unit == "seconds" and type(self.time) is date:
            raise ValueError("to recur by hours or less, time needs a time of day")
        return self

    def occurrences(self, clock: Clock, key: str = "") -> tuple[Ints, Ints]:
        check_order(self.time, self.until, key, "until comes before time")
        every = Frequency.of(self.every) if self.every else None
        return occurrences(self.time, every, self.until, clock, key)


class Acknowledgement(TimedEntry):
    """Findings that a person has looked at, and that need no more attention."""

    code: Texts = Field((), validation_alias=AliasChoices("code", "codes"))
    trigger: str | None = None  # its name; without one, any trigger's findings are meant

    @field_validator("code")
    @classmethod
    def _known(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        known = [code.value for code in Code]
        for code in codes:
            if code not in known:
                hint = did_you_mean(code, known) or f" There are: {', '.join(known)}"
                raise ValueError(f"no finding has the code {code!r}.{hint}")
        return codes

    @model_validator(mode="after")
    def _says_why_and_when(self) -> Self:
        if not self.reason.strip():
            raise ValueError("give a reason")
        if self.time is not None and (self.start, self.end) != (None, None):
            raise ValueError("give either time, or start and end")
        return self

    def check(self, channels: tuple[Channel, ...], clock: Clock, key: str) -> None:
        named = {k for each in self.channels for k in matching(each, channels, f"{key}.channels")}
        everywhere = len(named) == len(channels) and any("*" in each for each in self.channels)
        if everywhere and not self.code and (self.time, self.end) == (None, None):
            raise InputError(
                f"Site file, {key}: this would acknowledge every finding for ever. "
                "Give a code, a channel, a time or an end."
            )
        for moment in {self.time, self.start, self.end} - {None}:
            against(moment, clock[:0], key)
        check_order(self.start, self.end, key)


def _event_rows(event: Event, clock: Clock, key: str) -> list[tuple[int, int]]:
    """For each occurrence, the first row from then on; for a date, all the rows of that day."""
    begun, over = event.occurrences(clock, key)
    opens, goes_on = (
        np.diff(begun, prepend=begun[:1]) > 0,
        (begun > over) & (type(event.time) is date),
    )
    opens[:1] = goes_on[:1] & goes_on[1:2].any()
    ends = np.append(np.flatnonzero(opens | ~goes_on), len(begun))
    starts = np.flatnonzero(opens)
    return list(
        zip(starts.tolist(), ends[ends.searchsorted(starts, "right")].tolist(), strict=True)
    )


def rows_of(entry: TimedRuling | Event, clock: Clock, key: str) -> list[tuple[int, int]]:
    """The runs of rows that an entry is about."""
    if isinstance(entry, Event):
        return _event_rows(entry, clock, key)
    start, end = entry.limits
    from_start = np.ones(len(clock), dtype=bool) if start is None else against(start, clock, key)[0]
    until_end = np.ones(len(clock), dtype=bool) if end is None else against(end, clock, key)[1]
    inside = from_start & until_end
    check_order(start, end, key)
    if not inside.any() and from_start.any() and until_end.any() and entry.time is not None:
        raise InputError(
            f"Site file, {key}: no row has the time {entry.time}. The next is at "
            f"{clock.label(int(from_start.argmax()))}."
        )
    return runs_in(inside)
