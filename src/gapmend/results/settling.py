"""What is settled from a record's readings before it is filled, in memory or on disk."""

from dataclasses import replace

from gapmend.engine.chunked.chunk_sizes import Opener
from gapmend.engine.offsets.events import SettledEvents
from gapmend.engine.request import Request
from gapmend.inputs.site import Site
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock
from gapmend.results.earlier_events import with_earlier
from gapmend.results.trigger_directions import directed


def settled(
    source: Opener, with_covariates: Opener, opening: Clock, site: Site, request: Request
) -> tuple[tuple[Channel, ...], SettledEvents]:
    """The channels, with what a saved model knows of them and each trigger's side; and the
    events, placed and sized. `opening` times the first two rows."""
    channels = source().channels
    if request.saved:
        channels = request.saved.matched(with_covariates()).channels[: len(channels)]
    channels = directed(replace(source(), channels=channels))
    events = SettledEvents.of(lambda: replace(source(), channels=channels), request.policy.level)
    return channels, with_earlier(events, site, replace(source(), channels=channels), opening)
