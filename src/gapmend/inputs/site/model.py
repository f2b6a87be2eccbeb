"""A site file as a whole: its tables, loading it, and applying it to a record."""

import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from gapmend.inputs.site.channel_settings import SERVICE_KEYS, ChannelSettings
from gapmend.inputs.site.decisions import Change, Decision, listed
from gapmend.inputs.site.entries import Acknowledgement, Event, TimedRuling, rows_of
from gapmend.inputs.site.files import ListedFile
from gapmend.inputs.site.names import breadth, is_named, matching
from gapmend.inputs.site.report_heading import ReportHeading
from gapmend.inputs.site.service import handover_rulings, service_rulings, with_triggers_handed_over
from gapmend.io.options import ReadOptions
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock
from gapmend.record.record import Record, Ruling
from gapmend.support.errors import InputError
from gapmend.support.settings import Settings

SiteSource = str | PathLike[str] | dict[str, Any] | None
Role = Literal["fill", "helps", "leave out"]


def text_of(path: Path) -> str:
    """With its byte order mark and line ends as they are."""
    try:
        return path.expanduser().read_bytes().decode()
    except OSError as error:
        raise InputError(f"Cannot read the site file {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None


class Site(Settings):
    covariates: tuple[ListedFile, ...] = ()
    read: ReadOptions = ReadOptions()
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    event: tuple[Event, ...] = ()
    exclude: tuple[TimedRuling, ...] = ()
    confirm: tuple[TimedRuling, ...] = ()
    veto: tuple[TimedRuling, ...] = ()
    acknowledge: tuple[Acknowledgement, ...] = ()
    changed: tuple[Change, ...] = ()
    report: ReportHeading = ReportHeading()
    review: dict[str, Role] = Field(default_factory=dict)  # what its page does with each file
    live: dict[str, Any] = Field(default_factory=dict)  # checked by `gapmend live`

    @field_validator("covariates", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @classmethod
    def load(cls, source: SiteSource | Self) -> Self:
        """A site from its file, or from the same keys in a dict."""
        if isinstance(source, cls):
            return source
        if source is None or isinstance(source, dict):
            return cls.checked(source or {}, "site")
        path = Path(str(source))
        return cls.of_file(parsed(text_of(path), path), path)

    @classmethod
    def of_file(cls, keys: dict[str, Any], path: Path) -> Self:
        site, folder = cls.checked(keys, str(path)), path.expanduser().parent
        listed = tuple(each.within(folder) for each in site.covariates)
        return site.model_copy(update={"covariates": listed})

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return listed(self)

    def apply(self, record: Record, clock: Clock) -> Record:
        """The record with this site's channel settings and rulings. `clock` times its rows."""
        channels = list(record.channels)
        # Patterns come first, so that a channel's own table has the last word.
        for pattern in sorted(self.channels, key=breadth, reverse=True):
            stated = {key: value for key, value in self.channels[pattern] if value is not None}
            stated |= {"kind_source": "site"} if "kind" in stated else {}
            if not stated:  # a template's, whose channel may be in another file
                continue
            for column in matching(pattern, record.channels, f"channels.{pattern}"):
                own = {key: value for key, value in stated.items() if key not in SERVICE_KEYS}
                channels[column] = replace(channels[column], **own)
        for number, entry in enumerate(self.acknowledge, 1):
            entry.check(record.channels, clock, f"acknowledge.{number}")
        rulings = self._rulings(tuple(channels), clock)
        return replace(
            record,
            channels=with_triggers_handed_over(channels, self.event),
            rulings=(*record.rulings, *rulings),
        )

    def dates_in_service(self, channels: tuple[Channel, ...]) -> dict[int, list[Any]]:
        """When it was installed and removed, or None, for each channel that has either."""
        dates: dict[int, list[Any]] = {}
        for pattern in sorted(self.channels, key=breadth, reverse=True):
            for side, key in enumerate(SERVICE_KEYS):
                if (moment := getattr(self.channels[pattern], key)) is not None:
                    for column in (k for k, c in enumerate(channels) if is_named(c.name, pattern)):
                        dates.setdefault(column, [None, None])[side] = moment
        return dates

    def _rulings(self, channels: tuple[Channel, ...], clock: Clock) -> Iterator[Ruling]:
        for action in ("event", "exclude", "confirm", "veto"):
            for number, entry in enumerate(getattr(self, action), 1):
                key, offset = f"{action}.{number}", getattr(entry, "offset", None)
                if getattr(entry, "continues", None) is not None:
                    yield from handover_rulings(entry, channels, clock, key)
                    continue
                named = [
                    k for p in entry.channels for k in matching(p, channels, f"{key}.channels")
                ]
                rows = rows_of(entry, clock, key) if named else []
                for column, (start, stop) in product(named, rows):
                    yield Ruling(action, column, start, stop, entry.reason, offset=offset)
        for column, (installed, removed) in self.dates_in_service(channels).items():
            key = f"channels.{channels[column].name}"
            yield from service_rulings(column, installed, removed, clock, key)
