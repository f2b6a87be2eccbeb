"""Messages to readings: plain JSON, and the uplinks of ChirpStack v4 and The Things Stack v3.

Both servers leave out those of their own fields that are zero or empty, such as the first frame
counter, so none of those is needed. A codec's fields keep their zeros: one that is absent is lost.
"""

import json
import reprlib
from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from gapmend.io.formats.live_schema import EPOCH, MICROSECOND
from gapmend.live.service.settings import LiveSettings
from gapmend.record.clock import MINUTE
from gapmend.record.record import LARGEST_READING

LARGEST_MESSAGE = 256 * 1024  # bytes
FURTHEST_AHEAD = 5 * MINUTE
MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138


class Uplink(NamedTuple):
    tick: int  # when it was measured
    received: int
    readings: dict[int, float]  # by column


class Refusal(Exception):
    """A message that cannot be used: the kind of fault, then what exactly is wrong."""


class Envelope(NamedTuple):
    device: tuple[Any, ...]  # its names
    time: Any
    fields: Any


def _at(tree: Any, *keys: str) -> Any:
    """The value under nested keys or positions in lists; None if there is none."""
    for key in keys:
        if isinstance(tree, list) and key.isdecimal() and int(key) < len(tree):
            tree = tree[int(key)]
        else:
            tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _chirpstack(message: dict[str, Any]) -> Envelope:
    device = (_at(message, "deviceInfo", "deviceName"), _at(message, "deviceInfo", "devEui"))
    time = message.get("time") or _at(message, "rxInfo", "0", "nsTime")
    return Envelope(device, time, message.get("object"))


def _things_stack(message: dict[str, Any]) -> Envelope:
    device = tuple(_at(message, "end_device_ids", key) for key in ("device_id", "dev_eui"))
    time = _at(message, "uplink_message", "received_at") or message.get("received_at")
    return Envelope(device, time, _at(message, "uplink_message", "decoded_payload"))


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
    ) -> None:
        self._settings, self._zone, self._note, self._codes = settings, zone, note, codes
        columns = {name: column for column, name in enumerate(names)}
        self._devices = {
            device.casefold(): {columns[name]: field for name, field in own.items()}
            for device, own in settings.devices.items()
        }
        self._all_fields = dict(enumerate(names))

    def decode(self, topic: str, payload: bytes, now: int) -> Uplink:
        envelope = self._opened(topic, payload)
        wanted = self._fields_of(envelope.device)
        if not isinstance(envelope.fields, dict):
            raise Refusal("without readings", "it is no uplink, or the device has no codec")
        tick = self._tick(envelope.time)
        if tick > now + FURTHEST_AHEAD:
            raise Refusal("far in the future", f"its time is {quoted(envelope.time)}")
        readings = {}
        for column, field in wanted.items():
            given = envelope.fields.get(field)
            given = _at(envelope.fields, *field.split(".")) if given is None else given
            if given is not None and (value := self._number(field, given)) is not None:
                readings[column] = value
        if not readings:
            raise Refusal("without readings", f"its fields are {quoted(list(envelope.fields))}")
        return Uplink(tick, now, readings)

    def _opened(self, topic: str, payload: bytes) -> Envelope:
        if len(payload) > LARGEST_MESSAGE:
            raise Refusal("oversized", f"it has {len(payload):,} bytes")
        try:
            message = json.loads(payload)
        except (ValueError, RecursionError):
            raise Refusal("malformed", "it is not JSON") from None
        if not isinstance(message, dict):
            raise Refusal("malformed", "it is not a JSON object")
        if self._settings.format != "json":
            return (_chirpstack if self._settings.format == "chirpstack" else _things_stack)(
                message
            )
        device = [message["device"]] if "device" in message else topic.split("/")[::-1]
        return Envelope(tuple(device), _at(message, *self._settings.time_field.split(".")), message)

    def _fields_of(self, device: tuple[Any, ...]) -> dict[int, str]:
        if not self._devices:
            return self._all_fields
        for name in device:
            if str(name).casefold() in self._devices:
                return self._devices[str(name).casefold()]
        raise Refusal("unknown device", f"it is from {quoted(device[0])}")

    def _tick(self, time: Any) -> int:
        try:
            if type(time) in (int, float):
                micro = round(time * (1000 if time > MILLISECONDS_FROM else 1_000_000))
            else:
                moment = datetime.fromisoformat(time)
                if not (moment.tzinfo or self._zone):
                    raise Refusal("malformed", "its time has no offset; set timezone under [read]")
                moment = moment if moment.tzinfo else moment.replace(tzinfo=self._zone)
                micro = (moment - EPOCH) // MICROSECOND
        except (TypeError, ValueError, OverflowError):
            micro = 0
        if micro <= 0:
            raise Refusal("malformed", f"its time is {quoted(time)}, not ISO 8601 or epoch seconds")
        return int(micro) * 1000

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
