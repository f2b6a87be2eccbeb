"""The site file: what the engineer knows of the sensors, and has ruled on their readings."""

import tomllib
from dataclasses import replace
from datetime import date, datetime
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, get_args

import numpy as np
import pandas as pd
from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from gapmend.io.options import ReadOptions
from gapmend.record.channel import MOST_TRIGGERS, Channel, ChannelKind
from gapmend.record.clock import DAY, SECOND, Clock
from gapmend.record.codes import Code
from gapmend.record.durations import Length
from gapmend.record.gaps import runs_in
from gapmend.record.record import Action, Record, Ruling
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError
from gapmend.support.settings import Settings, Texts
from gapmend.support.spelling import did_you_mean
from gapmend.support.text import listing

SiteSource = str | PathLike[str] | dict[str, Any] | None


def _moment(given: object) -> object:
    if isinstance(given, str):
        return (date if len(given) <= 10 else datetime).fromisoformat(given)
    if isinstance(given, bool) or not isinstance(given, date | int | float):
        raise ValueError("give a date, a date and time, or seconds")
    return given


Moment = Annotated[Any, BeforeValidator(_moment)]


class ChannelSettings(Settings):
    kind: ChannelKind | None = None
    unit: str | None = None
    fill: bool | None = None
    minimum: float | None = None
    maximum: float | None = None
    turn: Annotated[float, Field(gt=0)] | None = None
    max_gap: Length | None = None
    tolerance: Annotated[float, Field(gt=0)] | None = None
    triggers: Annotated[tuple[float, ...], Field(max_length=MOST_TRIGGERS)] | None = None

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError("minimum must be below maximum")
        return self


class TimedRuling(Settings):
    """A ruling on one `time`, or on all times from `start` to `end`, both included."""

    reason: Annotated[str, Field(min_length=1)]
    channels: Texts = ("*",)
    time: Moment = None
    start: Moment = None
    end: Moment = None

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if (self.time is None) == (self.start is None and self.end is None):
            raise ValueError("give either time, or start and end")
        return self


class Event(Settings):
    reason: Annotated[str, Field(min_length=1)]
    channels: Texts = ("*",)
    time: Moment


class Acknowledgement(Settings):
    """Findings that a person has looked at, and that need no more attention."""

    reason: Annotated[str, Field(min_length=1)]
    code: Texts = Field((), validation_alias=AliasChoices("code", "codes"))
    channels: Texts = ("*",)
    time: Moment = None
    start: Moment = None
    end: Moment = None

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
        named = {k for each in self.channels for k in _matching(each, channels, f"{key}.channels")}
        everywhere = len(named) == len(channels) and any("*" in each for each in self.channels)
        if everywhere and not self.code and (self.time, self.end) == (None, None):
            raise InputError(
                f"Site file, {key}: this would acknowledge every finding for ever. "
                "Give a code, a channel, a time or an end."
            )
        for moment in {self.time, self.start, self.end} - {None}:
            against(moment, clock[:0], key)
        _check_order(self.start, self.end, key)


class Site(Settings):
    read: ReadOptions = ReadOptions()
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    event: tuple[Event, ...] = ()
    exclude: tuple[TimedRuling, ...] = ()
    confirm: tuple[TimedRuling, ...] = ()
    veto: tuple[TimedRuling, ...] = ()
    acknowledge: tuple[Acknowledgement, ...] = ()
    live: dict[str, Any] = Field(default_factory=dict)  # checked by `gapmend live`

    @classmethod
    def load(cls, source: SiteSource) -> Self:
        """A site from its file, or from the same keys in a dict."""
        if source is None or isinstance(source, dict):
            return cls.checked(source or {}, "site")
        try:
            return cls.checked(
                tomllib.loads(Path(str(source)).expanduser().read_text("utf-8-sig")), str(source)
            )
        except OSError as error:
            raise InputError(f"Cannot read the site file {source}: {error.strerror}.") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{source} is not valid TOML in UTF-8: {error}.") from None

    def apply(self, record: Record, clock: Clock) -> Record:
        """The record with this site's channel settings and rulings. `clock` times its rows."""
        channels = list(record.channels)
        # Patterns come first, so that a channel's own table has the last word.
        for pattern in sorted(self.channels, key=lambda key: "*" not in key):
            stated = {key: value for key, value in self.channels[pattern] if value is not None}
            stated |= {"kind_source": "site"} if "kind" in stated else {}
            for column in _matching(pattern, record.channels, f"channels.{pattern}"):
                channels[column] = replace(channels[column], **stated)
        for number, entry in enumerate(self.acknowledge, 1):
            entry.check(record.channels, clock, f"acknowledge.{number}")
        rulings = [
            Ruling(action, column, start, stop, entry.reason)
            for action in get_args(Action)
            for number, entry in enumerate(getattr(self, action), 1)
            for pattern in entry.channels
            for column in _matching(pattern, record.channels, f"{action}.{number}.channels")
            for start, stop in _rows(entry, clock, f"{action}.{number}")
        ]
        return replace(record, channels=tuple(channels), rulings=(*record.rulings, *rulings))


def is_named(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]"))  # brackets hold units, not sets


def _matching(pattern: str, channels: tuple[Channel, ...], key: str) -> list[int]:
    names = [channel.name for channel in channels]
    found = [column for column, name in enumerate(names) if is_named(name, pattern)]
    if not found:
        raise InputError(
            f"Site file, {key}: no channel is called {pattern!r}. There are: {listing(names)}."
        )
    return found


def _rows(entry: TimedRuling | Event, clock: Clock, key: str) -> list[tuple[int, int]]:
    """The runs of rows that an entry is about."""
    if isinstance(entry, Event):
        after = against(entry.time, clock, key)[0]
        return [(row, row + 1) for row in (np.flatnonzero(after[1:] & ~after[:-1]) + 1).tolist()]
    start, end = (entry.start, entry.end) if entry.time is None else (entry.time, entry.time)
    from_start = np.ones(len(clock), dtype=bool) if start is None else against(start, clock, key)[0]
    until_end = np.ones(len(clock), dtype=bool) if end is None else against(end, clock, key)[1]
    inside = from_start & until_end
    _check_order(start, end, key)
    if not inside.any() and from_start.any() and until_end.any() and entry.time is not None:
        raise InputError(
            f"Site file, {key}: no row has the time {entry.time}. The next is at "
            f"{clock.label(int(from_start.argmax()))}."
        )
    return runs_in(inside)


def _check_order(start: Any, end: Any, key: str) -> None:
    if start is not None and end is not None and _ticks(start)[0] > _ticks(end)[1]:
        raise InputError(f"Site file, {key}: end comes before start.")


def _ticks(moment: date | float) -> tuple[int, int]:
    """The first and last nanosecond of a moment. A date alone is the whole day."""
    if not isinstance(moment, date):
        return round(moment * SECOND) - 1, round(moment * SECOND) + 1
    first = int(pd.Timestamp(moment).asm8.astype("M8[us]").astype(np.int64)) * 1000
    return first, first if isinstance(moment, datetime) else first + DAY - 1


def against(moment: date | float, clock: Clock, key: str = "") -> tuple[Bools, Bools]:
    """The rows from a moment on, and those up to it."""
    has_offset = getattr(moment, "tzinfo", None) is not None
    if isinstance(moment, date) != clock.dated:
        kind = "dates" if clock.dated else "seconds"
        raise InputError(f"Site file, {key}: the record's times are {kind}, unlike {moment}.")
    if has_offset and clock.zone is None:
        raise InputError(
            f"Site file, {key}: {moment} has an offset, but the record's zone is not known. "
            "Leave the offset out, or give a timezone."
        )
    times, (first, last) = clock.ticks if has_offset else clock.wall, _ticks(moment)
    return times >= first, times <= last
