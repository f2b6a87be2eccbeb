"""The decisions that a site file holds, each with its reason and time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from hashlib import sha256
from typing import Annotated, Any

from pydantic import Field

from gapmend.inputs.site.entries import Entry
from gapmend.inputs.site.moments import Moment
from gapmend.inputs.site.names import shown
from gapmend.inputs.site.spelling import value_text
from gapmend.support.settings import Settings


class Change(Settings):
    """What some settings were, and why and when they were changed.

    It has no effect on a fill. A key that only `was` has was removed.
    """

    table: tuple[str, ...] = ()
    to: dict[str, Any] = Field(default_factory=dict)
    was: dict[str, Any] = Field(default_factory=dict)
    reason: Annotated[str, Field(min_length=1)]
    decided: Moment = None

    @property
    def keys(self) -> list[str]:
        return list(self.to | self.was)


@dataclass(frozen=True)
class Decision:
    """An event, ruling or acknowledgement, or a change of settings."""

    id: str  # made from its content, so other edits leave it alone
    table: str  # event, exclude, confirm, veto, acknowledge or changed
    number: int  # its place in that table, from 0
    entry: Entry | Change

    @property
    def reason(self) -> str:
        return self.entry.reason

    @property
    def decided(self) -> date | None:
        """None for one that was written by hand without a time."""
        return self.entry.decided if isinstance(self.entry.decided, date) else None

    @property
    def channels(self) -> tuple[str, ...]:
        """Names or patterns; none if it is about all channels, or about no channel."""
        if isinstance(self.entry, Change):
            named = self.entry.table[1:2] if self.entry.table[:1] == ("channels",) else ()
        else:
            named = self.entry.channels
        return () if "*" in named else tuple(map(shown, named))

    @property
    def what(self) -> str:
        """Its times and other keys in a line, such as `from 2024-06-01 to 2024-06-03`."""
        if isinstance(self.entry, Change):
            return "; ".join(_changes(self.entry))
        stated = self.entry.model_dump(exclude=set(Entry.model_fields), exclude_defaults=True)
        words = {"time": "at", "start": "from", "end": "to"}
        times = " ".join(f"{word} {stated.pop(k)}" for k, word in words.items() if k in stated)
        others = [f"{key} {_text(value)}" for key, value in stated.items()]
        return "; ".join(filter(None, [times, *others]))


def _text(value: Any) -> str:
    if isinstance(value, list | tuple) and value:
        return ", ".join(map(_text, value))
    return value_text(value) if isinstance(value, dict | list | bool) else str(value)


def _changes(change: Change) -> Iterator[str]:
    for key in change.keys:
        now = _text(change.to[key]) if key in change.to else "not set"
        yield f"{key}: {now}" + (f" (was {_text(change.was[key])})" if key in change.was else "")


def listed(site: Settings) -> tuple[Decision, ...]:
    """A site's decisions: those without a time first, then the oldest first."""
    found, seen = [], Counter[str]()
    for table, entries in site:
        for number, entry in enumerate(entries if isinstance(entries, tuple) else ()):
            # One logger's share of a site has no channels in the entries about the others.
            if isinstance(entry, Change) or (isinstance(entry, Entry) and entry.channels):
                content = sha256(f"{table}{entry!r}".encode()).hexdigest()[:12]
                seen[content] += 1
                found.append(Decision(f"{content}-{seen[content]}", table, number, entry))
    return tuple(sorted(found, key=lambda each: str(each.decided or "")))
