"""Dates in service, and one sensor taking over from another, as rulings on a record's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gapmend.inputs.site.entries import Event, rows_of
from gapmend.inputs.site.moments import Moment, against, check_order
from gapmend.inputs.site.names import is_named, matching
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock
from gapmend.record.codes import Reason
from gapmend.record.gaps import runs_in
from gapmend.record.record import Ruling
from gapmend.support.errors import InputError


def service_rulings(
    column: int, installed: Moment, removed: Moment, clock: Clock, key: str
) -> Iterator[Ruling]:
    """Readings outside the dates are not the sensor's. On such a day itself, none is yet lost."""
    check_order(installed, removed, key, "it is removed before it is installed")
    for side, (word, moment) in enumerate({"installed": installed, "removed": removed}.items()):
        if moment is not None and len(clock):
            sides, reason = against(moment, clock, f"{key}.{word}"), f"{word} {moment}"
            for start, stop in runs_in(~sides[side]):
                yield Ruling("exclude", column, start, stop, reason, Reason.READ_OUT_OF_SERVICE)
            for start, stop in runs_in(sides[1 - side]):
                yield Ruling("out_of_service", column, start, stop, reason)


def with_triggers_handed_over(
    channels: Sequence[Channel], events: Sequence[Event]
) -> tuple[Channel, ...]:
    """Triggers on the stitched value or the rate go to the channel that has the whole history."""
    found, handovers = list(channels), [each for each in events if each.continues and each.channels]
    for event in handovers * len(handovers):  # a chain may be listed in any order
        new, old = (
            next((k for k, each in enumerate(found) if is_named(each.name, pattern)), None)
            for pattern in (event.channels[0], event.continues or "")
        )
        if new is not None and old is not None and new != old:
            kept = tuple(each for each in found[old].triggers if each.on == "value")
            moved = (each for each in found[old].triggers if each.on != "value")
            triggers = tuple(dict.fromkeys([*found[new].triggers, *moved]))
            found[new] = replace(found[new], triggers=triggers)
            found[old] = replace(found[old], triggers=kept)
    return tuple(found)


def handover_rulings(
    event: Event, channels: tuple[Channel, ...], clock: Clock, key: str
) -> Iterator[Ruling]:
    """Neither sensor's column has lost anything while the other was in use."""
    if not event.channels or event.continues is None:  # another logger's
        return
    news = matching(event.channels[0], channels, f"{key}.channels")
    olds = matching(event.continues, channels, f"{key}.continues")
    if len(news) > 1 or len(olds) > 1 or news == olds:
        raise InputError(f"Site file, {key}: one channel must continue one other channel.")
    new, old = channels[news[0]], channels[olds[0]]
    if new.unit and old.unit and new.unit != old.unit:
        raise InputError(
            f"Site file, {key}: {new.name} is in {new.unit}, so it cannot continue {old.name}, "
            f"which is in {old.unit}. Convert one of them."
        )
    since, until = against(event.time, clock, key)
    for column, idle in ((olds[0], since), (news[0], until)):
        for start, stop in runs_in(idle):
            yield Ruling("out_of_service", column, start, stop, event.reason)
    for start, stop in rows_of(event, clock, key):
        yield Ruling(
            "continues", news[0], start, stop, event.reason, offset=event.offset, continues=olds[0]
        )
