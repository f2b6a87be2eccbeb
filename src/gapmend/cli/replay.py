"""`gapmend replay`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gapmend.cli import options
from gapmend.cli.console import progress_bars, say
from gapmend.support.errors import InputError


@options.with_reading_options
def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="The record to play.")],
    loss: Annotated[float, Option(help="The share of readings to lose.")] = 0.1,
    late: Annotated[float, Option(help="The share of readings to deliver late.")] = 0.05,
    delay: Annotated[int, Option(help="The most steps by which a reading is late.")] = 3,
    model: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A model from gapmend fit. By default, learn from the stream itself.",
        ),
    ] = None,
    method: options.MethodName = "auto",
    max_gap: options.MaxGap = None,
    level: options.Level = 0.9,
    broker: Annotated[
        str | None, Option(metavar="URL", help="Send to this broker, such as mqtt://localhost.")
    ] = None,
    topic: Annotated[str, Option(help="The topic to send to.")] = "sensors/replay",
    pace: Annotated[float, Option(help="Rows a second to the broker.")] = 50.0,
    certificates: Annotated[
        Path | None, Option(metavar="FILE", help="The CA certificates to check the broker against.")
    ] = None,
    client_certificate: Annotated[
        Path | None, Option(metavar="FILE", help="A certificate to show to the broker.")
    ] = None,
    client_key: Annotated[
        Path | None, Option(metavar="FILE", help="Its key, if that is in another file.")
    ] = None,
    whole: options.Whole = False,
    seed: options.Seed = 0,
    site: options.SiteFile = None,
    **reading: Any,
) -> None:
    """Play a record as a stream, and score the estimates.

    Some readings are lost, and some come late. With --broker, send it there as plain JSON
    instead, for gapmend live to fill.
    """
    from gapmend.engine.scoring_sample import ScoringSample
    from gapmend.inputs.prepared import prepare
    from gapmend.inputs.site.shares import share_of
    from gapmend.live.replay import Replay
    from gapmend.live.service.address import Address
    from gapmend.live.stream.stream import NumberedStream

    if broker and (model or method != "auto" or max_gap):
        raise InputError(
            "With --broker, the model and max_gap are set in gapmend live's site file."
        )
    prepared = prepare(file, site, False, **reading | {"clocks": "one"})
    stretch = partial(ScoringSample.stretch, every_channel=bool(model))
    sample_of = ScoringSample.whole if whole or broker else stretch
    played = Replay.of(prepared, loss, late, delay, seed, sample_of)
    with progress_bars(f"Playing {file.name}"):
        if broker:
            address = Address.of(broker, certificates, client_certificate, client_key)
            report = f"Sent {played.publish(address, topic, pace):,} messages."
        else:
            settings: dict[str, Any] = {"method": method, "max_gap": max_gap, "level": level}
            record = played.record
            own = share_of(prepared.site, played.names, None)  # less the channels left out
            settings |= {"channels": record.channels, "step": record.step, "site": own}
            stream = NumberedStream(model, wait=True, **settings)
            report = played.through(stream).summary()
    say(report)
