"""`gapmend live`: from the broker, through the stream, into the store and back to the broker."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event

from sqlalchemy.exc import DBAPIError

from gapmend.inputs.site import Site
from gapmend.io.columns.numerals import codes_in
from gapmend.io.formats.live_schema import StoreAway, cause_of, iso_text, store_url
from gapmend.live.service.broker import BACK_OFF, Acknowledge, Broker
from gapmend.live.service.intake import Intake
from gapmend.live.service.local_times import tick_of
from gapmend.live.service.publisher import WAYS, Publisher
from gapmend.live.service.session import Session
from gapmend.live.service.settings import LiveSettings, beside
from gapmend.live.service.store import Store, Transaction, amounts_of, finding_row
from gapmend.live.service.uplinks import Aside, Decoder, Refusal, Uplink, quoted
from gapmend.live.stream.rows import Change
from gapmend.live.stream.stream import NumberedStream
from gapmend.live.stream.timeline import Timeline
from gapmend.record.clock import SECOND, duration_text, zone_named
from gapmend.support.errors import InputError
from gapmend.support.text import listing

MOST_WAITING = 10_000  # messages; beyond this the broker must keep them
MOST_IN_BATCH = 500
TIMER = 0.2  # seconds
BACKLOG_WAIT = 5.0  # seconds after starting in which only readings close rows
LAST_MESSAGES = 3.0  # seconds after a request to stop in which a backlog is still taken
REPORT_EVERY = 600.0
HEARTBEAT = 30.0  # seconds
DEVICE = "device "  # before a name, in the store's facts

log = logging.getLogger(__name__)


class Service:
    def __init__(self, path: Path) -> None:
        site = Site.load(path)
        self._settings = settings = LiveSettings.of(site, path)
        self.stream = stream = _stream_of(settings, site, path)
        self._timeline = stream.start(Timeline(stream.step, tick_of(settings.origin)))
        self.counts: Counter[str] = stream.counts
        zone = zone_named(site.read.timezone) if site.read.timezone else None
        codes = codes_in(site.read.missing)
        self._decoder = Decoder(settings, stream.channels, zone, self._note, codes, stream.step)
        self._addresses = settings.addresses(path)
        self._url = store_url(settings.store, path)
        self._waiting: Queue[tuple[Uplink | Aside | None, Acknowledge]] = Queue(MOST_WAITING)
        self._own_topics = {f"{settings.publish}/{kind}" for kind in WAYS}
        self._publisher: Publisher | None = None
        self._silent: list[str] = []
        self._next_heartbeat = 0.0
        self.stopping = Event()

    def run(self) -> None:
        """Serve until `stopping` is set."""
        log.info("Getting ready. The first start after installing takes a minute or two.")
        self._guarded(self.stream.warm_up)
        if self.stopping.is_set() or not self._patiently(self._resume):
            return
        with ExitStack() as stack:
            stack.callback(self._store.close)
            self._connect(stack)
            stack.callback(self.stopping.set)
            started = reported = time.monotonic()
            while not self.stopping.is_set():
                self._serve(timer=time.monotonic() > started + BACKLOG_WAIT)
                if time.monotonic() > reported + REPORT_EVERY:
                    reported = time.monotonic()
                    log.info("So far: %s.", self._tally())
            self._drain()
        log.info("Stopped: %s.", self._tally())

    def _drain(self) -> None:
        """Store what has come, which at QoS 0 will not come again."""
        deadline = time.monotonic() + LAST_MESSAGES
        while self._serve(timer=False) and time.monotonic() < deadline:
            pass
        self._source.stop()
        while not self._waiting.empty():
            self._serve(timer=False)

    def _resume(self) -> None:
        stream, grace = self.stream, _grace(self._settings, self.stream.step)
        self._store = store = Store(self._url, self._timeline, stream.window.channels)
        past = store.past(stream.window.readings.size)
        self._session = Session.of(
            store.facts, self._settings.subscription, self._addresses[0].name
        )
        store.write(Transaction(facts=self._session.facts))
        self._intake = Intake(stream, self._timeline, grace, time.time_ns())
        if past:
            self._intake.resume(past)
            self._decoder.resume(past.uplinks)
        self._resumed = past is not None
        self._decoder.devices.holders.update(
            {k.removeprefix(DEVICE): v for k, v in store.facts.items() if k.startswith(DEVICE)}
        )
        log.info(
            "Filling %s every %s into %s. Gaps are revised within %d steps of their end.",
            *(listing(stream.channels), duration_text(stream.step), store.name, stream.lag),
        )

    def _connect(self, stack: ExitStack) -> None:
        (source, outlet), session = self._addresses, self._session
        self._source = Broker(source, session.name)
        self._source.subscribe(session.topic, self._receive, session.former, self._resumed)
        self._source.start()
        stack.callback(self._source.stop)
        if self._settings.publishes:
            # Some brokers give a user one session. A clean one here would wipe out its backlog.
            broker = Broker(outlet, f"p{session.name[1:]}")
            self._publisher = Publisher(broker, self._source, self._settings.publish, self._note)
            self._publisher.start()
            stack.callback(self._publisher.stop)

    def _receive(self, topic: str, payload: bytes, acknowledge: Acknowledge) -> None:
        uplink: Uplink | Aside | None = None
        if topic not in self._own_topics:
            self.counts["messages"] += 1
            try:
                uplink = self._decoder.decode(topic, payload, time.time_ns())
            except Refusal as refusal:
                kind, fault = refusal.args
                uplink = refusal.aside
                fate = "set aside a message" if uplink else "a message"
                self._note(kind, f"{fate} on {quoted(topic)}: {fault}")
            except Exception as error:  # it would end the connection's thread, and come again
                self._note("malformed", f"a message on {quoted(topic)}: {type(error)}")
        while True:
            with suppress(Full):
                return self._waiting.put((uplink, acknowledge), timeout=TIMER)
            if self.stopping.is_set():
                return None

    def _serve(self, timer: bool) -> bool:
        """Store one batch, and say if any message was in it."""
        arrived = []
        with suppress(Empty):
            arrived.append(self._waiting.get(timeout=TIMER))
            while len(arrived) < MOST_IN_BATCH:
                arrived.append(self._waiting.get_nowait())
        now = time.time_ns()
        for uplink, _ in arrived:
            if isinstance(uplink, Uplink):
                self._guarded(self._intake.add, uplink, now)
        self._guarded(self._intake.close_due, now, timer)
        batch = self._intake.take(now)
        batch.asides = [each for each, _ in arrived if isinstance(each, Aside)]
        batch.facts = self._new_facts()
        if batch and not self._patiently(lambda: self._store.write(batch)):
            return False
        self._store.facts |= batch.facts
        for _, acknowledge in arrived:
            acknowledge()
        self._announce(batch)
        return bool(arrived)

    def _new_facts(self) -> dict[str, str]:
        holders = self._decoder.devices.holders.copy()
        facts = {DEVICE + name: holder for name, holder in holders.items()}
        if self._source.ready.is_set() and time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + HEARTBEAT
            facts["heartbeat"] = str(int(time.time()))
        return dict(facts.items() - self._store.facts.items())

    def _guarded(self, work: Callable[..., None], *arguments: object) -> None:
        """Whatever goes wrong with an estimate, the readings must still be stored."""
        try:
            work(*arguments)
        except Exception as error:
            self._note("failed estimate", repr(error))

    def _patiently(self, work: Callable[[], None]) -> bool:
        """Try until the database answers. False if the service is stopped first."""
        pause: float = BACK_OFF[0]
        while True:
            try:
                work()
            except StoreAway as error:
                log.warning("%s Trying again.", error)
            except DBAPIError as error:
                log.warning("Cannot write to the store: %s. Trying again.", cause_of(error))
            else:
                return True
            if self.stopping.wait(pause):
                return False
            pause = min(2 * pause, BACK_OFF[1])

    def _announce(self, batch: Transaction) -> None:
        if self._publisher and batch.changes:
            self._publisher.publish("estimates", self._described(list(batch.changes.values())))
        told = [finding_row(each, self._time_text) for each in batch.findings]
        if self._publisher and told:
            self._publisher.publish("findings", told)
        for each in told:
            if each["severity"] == "act" and not each["acknowledged"]:
                period = f"from {each['start']}" + f" to {each['end']}" * bool(each["end"])
                log.warning("%s, %s: %s", each["channel"], period, each["message"])
        if batch.silent is None:
            return
        if fallen := [name for name in batch.silent if name not in self._silent]:
            log.warning("Silent, and no longer estimated: %s.", listing(fallen))
        if woken := [name for name in self._silent if name not in batch.silent]:
            log.info("Heard again: %s.", listing(woken))
        self._silent = batch.silent
        if self._publisher:
            self._publisher.publish("silent", batch.silent)

    def _time_text(self, row: int) -> str:
        return iso_text(self._timeline.tick(row))

    def _described(self, changes: list[Change]) -> list[dict[str, object]]:
        names = self.stream.channels
        times = {row: self._time_text(row) for row in {c.row for c in changes}}
        return [
            {"time": times[c.row], "channel": names[c.column], **amounts_of(c), "flag": c.flag}
            | {"codes": c.codes.split(), "warning": c.warning}
            for c in changes
        ]

    def _note(self, kind: str, detail: str) -> None:
        """Count a fault. Log the first ten of its kind, then ever fewer."""
        self.counts[kind] += 1
        count = self.counts[kind]
        if count <= 10 or count.bit_count() == 1:
            log.warning("%s (%d so far): %s.", kind.capitalize(), count, detail)

    def _tally(self) -> str:
        counts = (f"{kind} {count:,}" for kind, count in self.counts.copy().items() if count)
        return ", ".join(counts) or "no messages"


def _stream_of(settings: LiveSettings, site: Site, path: Path) -> NumberedStream:
    model = beside(path, settings.model)
    stream = NumberedStream(model, channels=settings.names, site=path, **settings.stream_options())
    if settings.names and sorted(settings.names) != sorted(stream.channels):
        raise InputError(
            f"{path} lists the channels {listing(settings.names)}, but the model has "
            f"{listing(stream.channels)}. List each of the model's once, or fit another."
        )
    has_dates = any(each.installed or each.removed for each in site.channels.values())
    if site.event or site.exclude or site.confirm or site.veto or has_dates:
        log.info("Rulings on periods apply when the store is filled: gapmend fill %s", path)
    return stream


def _grace(settings: LiveSettings, step: float) -> int:
    if (given := settings.grace) is None:
        return round(max(step / 4, 1.0) * SECOND)
    return round(given.amount * (step if given.unit == "steps" else 1) * SECOND)
