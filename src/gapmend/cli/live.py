"""`gapmend live`."""

import logging
import signal
from pathlib import Path
from typing import Annotated

from typer import Argument

from gapmend.support.errors import import_extra


def live(
    site: Annotated[Path, Argument(metavar="SITE.toml", help="A site file with a [live] table.")],
) -> None:
    """Fill a stream, from an MQTT broker into SQLite or PostgreSQL.

    Runs until it is interrupted. The broker's user and password are taken from
    GAPMEND_MQTT_USERNAME and GAPMEND_MQTT_PASSWORD.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("gapmend").setLevel(logging.INFO)
    service = import_extra("gapmend.live.service.service", "live").Service(site.expanduser())
    for request in (signal.SIGINT, signal.SIGTERM):
        signal.signal(request, lambda *_: service.stopping.set())
    service.run()
