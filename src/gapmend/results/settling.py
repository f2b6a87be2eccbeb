"""What is settled from a record's readings before it is filled, in memory or on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gapmend.engine.chunked.chunk_sizes import Opener
from gapmend.engine.offsets.events import SettledEvents
from gapmend.engine.request import Request
from gapmend.inputs.site import Site
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock
from gapmend.record.codes import Code, Finding
from gapmend.results.earlier_events import with_earlier
from gapmend.results.trigger_directions import directed

NO_EVENTS = (
    "The model has a trigger on its stitched value, but keeps no events. No offset at one is taken "
    "out here, so the trigger may have been passed. Give the site file."
)


def settled(
    source: Opener, with_covariates: Opener, opening: Clock, site: Site, request: Request
) -> tuple[tuple[Channel, ...], SettledEvents]:
    """The channels, with what a saved model knows of them and each trigger's side; and the
    events, placed and sized. `opening` times the first two rows."""
    given = channels = source().channels
    if request.saved:
        channels = request.saved.matched(with_covariates()).channels[: len(given)]
    doubts = () if site.event else tuple(_unstitched(given, channels))
    channels = directed(replace(source(), channels=channels))
    events = SettledEvents.of(lambda: replace(source(), channels=channels), request.policy.level)
    events = with_earlier(events, site, replace(source(), channels=channels), opening)
    return channels, replace(events, findings=events.findings + doubts)


def _unstitched(given: Sequence[Channel], known: Sequence[Channel]) -> Iterator[Finding]:
    """For the channels whose triggers on the stitched value come from a saved model alone."""
    for own, fitted in zip(given, known, strict=True):
        if not own.triggers and any(each.on == "stitched" for each in fitted.triggers):
            yield Finding(Code.DOUBTFUL_TRIGGER, NO_EVENTS, 0, own.name)
