"""Messages to readings: plain JSON, and the uplinks of ChirpStack v4 and The Things Stack v3.

Both servers leave out those of their own fields that are zero or empty, such as the first frame
counter, so none of those is needed. A codec's fields keep their zeros: one that is absent is lost.
"""

import json
import reprlib
from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from gapmend.live.service.devices import Devices
from gapmend.live.service.local_times import LocalTimes, tick_of
from gapmend.live.service.settings import LiveSettings
from gapmend.record.clock import DAY, MINUTE, SECOND
from gapmend.record.record import LARGEST_READING

LARGEST_MESSAGE = 256 * 1024  # bytes
FURTHEST_AHEAD = 5 * MINUTE
MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138

# Why readings are kept out of the measurements.
NO_TIME = "its message has no usable time"
AHEAD = "its time was still to come when it arrived"
SIMULATED = "its uplink was simulated"
NAMESAKE = "it is from another device of the same name"
RESENT = "its uplink was sent again"


class Uplink(NamedTuple):
    tick: int  # when it was measured
    received: int
    readings: dict[int, float]  # by column


class Aside(NamedTuple):
    """Readings that are kept, but not as measurements."""

    received: int
    stamp: str  # as it was sent
    sender: str
    reason: str
    readings: dict[int, float]


class Refusal(Exception):
    """A message that cannot be used: the kind of fault, then what exactly is wrong."""

    def __init__(self, kind: str, fault: str, reason: str = "") -> None:
        super().__init__(kind, fault)
        self.reason = reason
        self.aside: Aside | None = None


class Envelope(NamedTuple):
    device: tuple[Any, ...]  # its names, the surest first
    time: Any
    fields: Any
    identity: Any = None  # what tells it from a device of the same name
    frame: Any = None  # what a frame that is sent again repeats
    simulated: bool = False


def _at(tree: Any, *keys: str) -> Any:
    """The value under nested keys or positions in lists; None if there is none."""
    for key in keys:
        if isinstance(tree, list) and key.isdecimal() and int(key) < len(tree):
            tree = tree[int(key)]
        else:
            tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _chirpstack(message: dict[str, Any]) -> Envelope:
    eui, name = (_at(message, "deviceInfo", key) for key in ("devEui", "deviceName"))
    # `time` is by a gateway's clock, which may be minutes or decades out. `nsTime` is the server's.
    heard = message["rxInfo"] if isinstance(message.get("rxInfo"), list) else []
    time = next(filter(None, (_at(each, "nsTime") for each in heard)), message.get("time"))
    frame = message.get("devAddr"), message.get("fCnt", 0)
    return Envelope((eui, name), time, message.get("object"), eui, frame)


def _things_stack(message: dict[str, Any]) -> Envelope:
    ids, uplink = message.get("end_device_ids"), message.get("uplink_message")
    return Envelope(
        (_at(ids, "dev_eui"), _at(ids, "device_id")),
        _at(uplink, "received_at") or message.get("received_at"),
        _at(uplink, "decoded_payload"),
        _at(ids, "dev_eui") or _at(ids, "application_ids", "application_id"),
        (_at(ids, "dev_addr"), _at(uplink, "f_cnt") or 0),
        bool(message.get("simulated")),
    )


class Decoder:
    """`note` is told of a bad value, which spoils none of the others in its message.

    `codes` stand for no reading.
    """

    def __init__(
        self,
        settings: LiveSettings,
        names: Sequence[str],
        zone: tzinfo | None,
        note: Callable[[str, str], None],
        codes: Sequence[float] = (),
        step: float = 0.0,
    ) -> None:
        self._settings, self._note, self._codes = settings, note, codes
        self.devices = Devices(settings, names, round(step * SECOND))
        self._local = LocalTimes(zone, round(step * SECOND)) if zone else None
        self._all_fields = dict(enumerate(names))

    def resume(self, stored: Sequence[Uplink]) -> None:
        for uplink in stored:
            if self._local and uplink.tick > stored[-1].tick - DAY:
                self._local.recall(uplink.tick, uplink.readings)

    def decode(self, topic: str, payload: bytes, now: int) -> Uplink:
        envelope = self._opened(topic, payload)
        listed = self.devices.listed_as(envelope.device)
        if self.devices.fields and listed is None:
            raise Refusal("unknown device", f"it is from {quoted(envelope.device)}")
        wanted = self._all_fields if listed is None else self.devices.fields[listed]
        readings = self._readings(envelope.fields, wanted)
        try:
            return Uplink(self._admitted(envelope, listed or "", readings, now), now, readings)
        except Refusal as refusal:
            stamp = "" if envelope.time is None else quoted(envelope.time).strip("'")
            refusal.aside = Aside(now, stamp, topic, refusal.reason, readings)
            raise

    def _readings(self, fields: Any, wanted: dict[int, str]) -> dict[int, float]:
        if not isinstance(fields, dict):
            raise Refusal("without readings", "it is no uplink, or the device has no codec")
        readings = {}
        for column, field in wanted.items():
            given = fields.get(field)
            given = _at(fields, *field.split(".")) if given is None else given
            if given is not None and (value := self._number(field, given)) is not None:
                readings[column] = value
        if not readings:
            raise Refusal("without readings", f"its fields are {quoted(list(fields))}")
        return readings

    def _admitted(
        self, envelope: Envelope, listed: str, readings: dict[int, float], now: int
    ) -> int:
        """When the readings were measured, if they are measurements."""
        if envelope.simulated:
            raise Refusal("simulated", "no device sent it", SIMULATED)
        if holder := self.devices.other_holder(listed, envelope.identity):
            raise Refusal(
                "two devices of one name",
                f"{quoted(listed)} has been {quoted(holder)}, and this is "
                f"{quoted(envelope.identity)}. In the site file, list the right one by its EUI",
                NAMESAKE,
            )
        tick = self._tick(envelope.time, readings, now)
        if tick > now + FURTHEST_AHEAD:
            raise Refusal("far in the future", f"its time is {quoted(envelope.time)}", AHEAD)
        if envelope.frame and self.devices.resent(listed, envelope.frame, readings, tick):
            raise Refusal("sent again", "it repeats the device's last frame", RESENT)
        return tick

    def _opened(self, topic: str, payload: bytes) -> Envelope:
        if len(payload) > LARGEST_MESSAGE:
            raise Refusal("oversized", f"it has {len(payload):,} bytes")
        try:
            message = json.loads(payload)
        except (ValueError, RecursionError):
            raise Refusal("malformed", "it is not JSON") from None
        if not isinstance(message, dict):
            raise Refusal("malformed", "it is not a JSON object")
        settings = self._settings
        time = _at(message, *(settings.time_field or "time").split("."))
        if settings.format == "json":
            device = [message["device"]] if "device" in message else topic.split("/")[::-1]
            return Envelope(tuple(device), time, message)
        envelope = (_chirpstack if settings.format == "chirpstack" else _things_stack)(message)
        return envelope._replace(time=time) if settings.time_field else envelope

    def _tick(self, time: Any, readings: dict[int, float], now: int) -> int:
        try:
            if type(time) in (int, float):
                tick = round(time * (1000 if time > MILLISECONDS_FROM else 1_000_000)) * 1000
            elif (moment := datetime.fromisoformat(time)).tzinfo:
                tick = tick_of(moment)
            elif self._local:
                tick = self._local.tick(moment, readings, now)
            else:
                fault = "its time has no offset; set timezone under [read]"
                raise Refusal("malformed", fault, NO_TIME)
        except (TypeError, ValueError, OverflowError):
            tick = 0
        if tick <= 0:
            fault = f"its time is {quoted(time)}, not ISO 8601 or epoch seconds after 1970"
            raise Refusal("malformed", fault, NO_TIME)
        return int(tick)

    def _number(self, field: str, given: Any) -> float | None:
        try:
            value = float(given)
        except (TypeError, ValueError, OverflowError):
            value = LARGEST_READING
        if value in self._codes:
            return None
        if abs(value) < LARGEST_READING:
            return value
        self._note("bad value", f"{field} is {quoted(given)}")
        return None


def quoted(given: Any) -> str:
    """A sender's text for the log: cut short, and unable to forge a line."""
    style = reprlib.Repr()
    style.maxstring = 120
    return style.repr(given)
