"""Events from before a record began. A monthly download must stitch as the whole history does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gapmend.engine.offsets.events import Offset, SettledEvents
from gapmend.inputs.site import Event, Site, is_named
from gapmend.inputs.site.entries import rows_of
from gapmend.record.clock import Clock
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Record

UNKNOWN_OFFSET = (
    "A trigger on its stitched value leaves out the offset of an event from before this record "
    "({}), so it may have been passed. State that offset, or give the whole history."
)


def with_earlier(settled: SettledEvents, site: Site, record: Record, clock: Clock) -> SettledEvents:
    """Their stated offsets are taken out from the first row on. `clock` has the first two rows."""
    counts = ((event, _times_before(event, clock)) for event in site.event if not record.runs)
    earlier = [(event, count) for event, count in counts if count]
    offsets, findings = [], []
    for column, channel in enumerate(record.channels if earlier else ()):
        watched = any(each.on == "stitched" for each in channel.triggers)
        for event, count in _of_channel(channel.name, earlier) if channel.has_level else ():
            if event.offset:
                size = count * event.offset
                offsets.append(Offset(column, 0, (-1, 0), size, 0.0, "stated", event.reason))
            elif event.offset is None and watched:
                message = UNKNOWN_OFFSET.format(event.reason)
                findings.append(Finding(Code.DOUBTFUL_TRIGGER, message, 0, channel.name))
    return replace(
        settled, offsets=(*offsets, *settled.offsets), findings=(*settled.findings, *findings)
    )


def _times_before(event: Event, clock: Clock) -> int:
    """One that may have come later on the record's first day is the record's own."""
    if not event.channels or not len(clock):
        return 0
    is_own = any(start == 0 for start, _ in rows_of(event, clock, ""))
    return int(event.occurrences(clock)[0][0]) - is_own


def _of_channel(name: str, earlier: Sequence[tuple[Event, int]]) -> Iterator[tuple[Event, int]]:
    """With those that name a sensor which it took over from."""
    own = {name}
    for _ in earlier:
        own |= {
            event.continues
            for event, _ in earlier
            if event.continues and any(is_named(each, event.channels[0]) for each in own)
        }
    for event, count in earlier:
        if any(is_named(each, pattern) for each in own for pattern in event.channels):
            yield event, count
