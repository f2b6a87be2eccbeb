"""`gapmend live`: from the broker, through the stream, into the store and back to the broker."""

import hashlib
import json
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event

from paho.mqtt.enums import MQTTErrorCode
from sqlalchemy.exc import DBAPIError

from gapmend.inputs.site import Site
from gapmend.io.columns.numerals import codes_in
from gapmend.io.formats.live_schema import EPOCH, MICROSECOND, cause_of, store_url
from gapmend.live.service.broker import BACK_OFF, Acknowledge, Broker
from gapmend.live.service.intake import Intake
from gapmend.live.service.settings import LiveSettings, beside
from gapmend.live.service.store import Store, Transaction, amounts_of
from gapmend.live.service.uplinks import Decoder, Refusal, Uplink, quoted
from gapmend.live.stream.rows import Change
from gapmend.live.stream.stream import Stream
from gapmend.live.stream.timeline import Timeline
from gapmend.record.clock import SECOND, duration_text, zone_named
from gapmend.support.errors import InputError
from gapmend.support.text import listing

MOST_WAITING = 10_000  # messages; beyond this the broker must keep them
MOST_IN_BATCH = 500
TIMER = 0.2  # seconds
BACKLOG_WAIT = 5.0  # seconds after starting in which only readings close rows
REPORT_EVERY = 600.0

log = logging.getLogger(__name__)


class Service:
    def __init__(self, path: Path) -> None:
        site = Site.load(path)
        self._settings = settings = LiveSettings.of(site, path)
        self.stream = stream = _stream_of(settings, site, path)
        origin = (settings.origin - EPOCH) // MICROSECOND * 1000
        stream.window.timeline = self._timeline = Timeline(stream.step, origin)
        self.counts: Counter[str] = stream.counts
        zone = zone_named(site.read.timezone) if site.read.timezone else None
        self._decoder = Decoder(
            settings, stream.channels, zone, self._note, codes_in(site.read.missing)
        )
        certificates = beside(path, settings.certificates)
        self._source = self._outlet = Broker(settings.broker, certificates)
        if settings.publish_broker:
            self._outlet = Broker(settings.publish_broker, credentials="GAPMEND_PUBLISH")
        self._store = Store(store_url(settings.store, path), self._timeline, stream.window.channels)
        # The session is the store's own, and holds no subscription that was given up.
        session = hashlib.sha256(f"{self._store.facts['id']} {settings.subscription}".encode())
        self._source.subscribe(settings.subscription, self._receive, session.hexdigest()[:16])
        self._intake = Intake(stream, self._timeline, _grace(settings, stream.step), time.time_ns())
        self._waiting: Queue[tuple[Uplink | None, Acknowledge]] = Queue(MOST_WAITING)
        self._silent: list[str] = []
        self.stopping = Event()

    def run(self) -> None:
        """Serve until `stopping` is set."""
        self._resume()
        with ExitStack() as stack:
            stack.callback(self._store.close)
            for broker in {self._source, self._outlet}:
                broker.start()
                stack.callback(broker.stop)
            stack.callback(self.stopping.set)
            started = reported = time.monotonic()
            while not self.stopping.is_set():
                self._serve(timer=time.monotonic() > started + BACKLOG_WAIT)
                if time.monotonic() > reported + REPORT_EVERY:
                    reported = time.monotonic()
                    log.info("So far: %s.", self._tally())
            while not self._waiting.empty():  # at QoS 0 these will not come again
                self._serve(timer=False)
        log.info("Stopped: %s.", self._tally())

    def _resume(self) -> None:
        stream = self.stream
        if past := self._store.past(stream.window.readings.size):
            self._intake.resume(past)
        log.info(
            "Filling %s every %s into %s. Gaps are revised within %d steps of their end.",
            *(listing(stream.channels), duration_text(stream.step), self._store.name, stream.lag),
        )

    def _receive(self, topic: str, payload: bytes, acknowledge: Acknowledge) -> None:
        uplink = None
        if topic not in self._own_topics:
            self.counts["messages"] += 1
            try:
                uplink = self._decoder.decode(topic, payload, time.time_ns())
            except Refusal as refusal:
                kind, fault = refusal.args
                self._note(kind, f"a message on {quoted(topic)}: {fault}")
            except Exception as error:  # it would end the connection's thread, and come again
                self._note("malformed", f"a message on {quoted(topic)}: {type(error)}")
        while not self.stopping.is_set():
            with suppress(Full):
                return self._waiting.put((uplink, acknowledge), timeout=TIMER)
        return None

    def _serve(self, timer: bool) -> None:
        arrived = []
        with suppress(Empty):
            arrived.append(self._waiting.get(timeout=TIMER))
            while len(arrived) < MOST_IN_BATCH:
                arrived.append(self._waiting.get_nowait())
        now = time.time_ns()
        for uplink, _ in arrived:
            if uplink:
                self._guarded(self._intake.add, uplink, now)
        self._guarded(self._intake.close_due, now, timer)
        batch = self._intake.take(now)
        if batch and not self._stored(batch):
            return
        for _, acknowledge in arrived:
            acknowledge()
        self._announce(batch)

    def _guarded(self, work: Callable[..., None], *arguments: object) -> None:
        """Whatever goes wrong with an estimate, the readings must still be stored."""
        try:
            work(*arguments)
        except Exception as error:
            self._note("failed estimate", repr(error))

    def _stored(self, batch: Transaction) -> bool:
        pause: float = TIMER
        while True:
            try:
                self._store.write(batch)
            except DBAPIError as error:
                log.warning("Cannot write to the store: %s. Trying again.", cause_of(error))
                if self.stopping.wait(pause):
                    return False
                pause = min(2 * pause, BACK_OFF[1])
            else:
                return True

    @property
    def _own_topics(self) -> tuple[str, str]:
        return f"{self._settings.publish}/estimates", f"{self._settings.publish}/silent"

    def _announce(self, batch: Transaction) -> None:
        estimates, alarms = self._own_topics
        changes = iter(batch.changes.values())
        while self._settings.publishes and (some := list(islice(changes, MOST_IN_BATCH))):
            self._publish(estimates, {"estimates": self._described(some)})
        if batch.silent is None:
            return
        if fallen := [name for name in batch.silent if name not in self._silent]:
            log.warning("Silent, and no longer estimated: %s.", listing(fallen))
        if woken := [name for name in self._silent if name not in batch.silent]:
            log.info("Heard again: %s.", listing(woken))
        self._silent = batch.silent
        if self._settings.publishes:
            self._publish(alarms, {"silent": batch.silent}, retain=True)

    def _described(self, changes: list[Change]) -> list[dict[str, object]]:
        names = self.stream.channels
        times = {
            row: (EPOCH + self._timeline.tick(row) // 1000 * MICROSECOND).isoformat()
            for row in {change.row for change in changes}
        }
        return [
            {"time": times[c.row], "channel": names[c.column], **amounts_of(c), "flag": c.flag}
            for c in changes
        ]

    def _publish(self, topic: str, message: object, retain: bool = False) -> None:
        sent = self._outlet.publish(topic, json.dumps(message), retain)
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            self._note("not published", "too many messages await the broker")

    def _note(self, kind: str, detail: str) -> None:
        """Count a fault. Log the first ten of its kind, then ever fewer."""
        self.counts[kind] += 1
        count = self.counts[kind]
        if count <= 10 or count.bit_count() == 1:
            log.warning("%s (%d so far): %s.", kind.capitalize(), count, detail)

    def _tally(self) -> str:
        counts = (f"{kind} {count:,}" for kind, count in self.counts.copy().items() if count)
        return ", ".join(counts) or "no messages"


def _stream_of(settings: LiveSettings, site: Site, path: Path) -> Stream:
    model = beside(path, settings.model)
    stream = Stream(model, channels=settings.names, site=path, **settings.stream_options())
    if settings.names and sorted(settings.names) != sorted(stream.channels):
        raise InputError(
            f"{path} lists the channels {listing(settings.names)}, but the model has "
            f"{listing(stream.channels)}. List each of the model's once, or fit another."
        )
    if site.event or site.exclude or site.confirm or site.veto:
        log.info("Rulings on periods apply when the store is filled: gapmend fill %s", path)
    return stream


def _grace(settings: LiveSettings, step: float) -> int:
    if (given := settings.grace) is None:
        return round(max(step / 4, 1.0) * SECOND)
    return round(given.amount * (step if given.unit == "steps" else 1) * SECOND)
