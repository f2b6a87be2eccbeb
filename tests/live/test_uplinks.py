import json
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from gapmend.live.service.settings import LiveSettings
from gapmend.live.service.uplinks import Decoder, Refusal

WHEN = "2024-05-01T10:00:07.250000+00:00"
TICK = pd.Timestamp(WHEN).value
NOW = TICK + 10**9
DEVICES = {"tilt-3": {"tilt": "angle.x", "heat": "temp"}, "00A1B2C3D4E5F607": {"crack": "mm.1"}}
NAMES = ["tilt", "heat", "crack"]


def decode(message, topic="sensors/all", zone=None, notes=None, codes=(), **settings):
    settings = LiveSettings(broker="mqtt://127.0.0.1", **settings or {"channels": NAMES})
    note = lambda *told: notes.append(told)  # noqa: E731
    payload = message if isinstance(message, bytes) else json.dumps(message).encode()
    return Decoder(settings, NAMES, zone, note, codes).decode(topic, payload, NOW)


def chirpstack(name, eui, **rest):
    return {
        "deduplicationId": "6d1f0c52-7a0e-4c55-9d55-0b8f6f1f7c11",
        "time": "2024-05-01T10:00:07.250000123+00:00",
        "deviceInfo": {"applicationName": "slope", "deviceName": name, "devEui": eui},
        "devAddr": "01aa02bb",
        "fPort": 2,
        "data": "AAEC",
        "rxInfo": [{"gatewayId": "aa00000000000001", "rssi": -101, "nsTime": WHEN}],
        **rest,
    }


def things_stack(name, eui, **uplink):
    """A first uplink, so without `f_cnt`."""
    return {
        "end_device_ids": {"device_id": name, "dev_eui": eui},
        "received_at": "2024-05-01T10:00:07.459120334Z",
        "uplink_message": {"f_port": 1, "received_at": "2024-05-01T10:00:07.250000123Z", **uplink},
    }


@pytest.mark.parametrize("time", [WHEN, "2024-05-01T12:00:07.25+02:00", TICK / 1e9, TICK // 10**6])
def test_plain_json(time):
    uplink = decode({"time": time, "tilt": 0, "heat": None, "crack": "1.5", "rssi": -80})
    assert (uplink.tick, uplink.readings) == (TICK, {0: 0.0, 2: 1.5})


def test_a_time_without_an_offset_is_in_the_sites_zone():
    assert (
        decode({"time": "2024-05-01 12:00:07.25", "tilt": 1}, zone=ZoneInfo("Europe/Zurich")).tick
        == TICK
    )


def test_a_plain_device_is_named_in_the_message_or_the_topic():
    message = {"time": WHEN, "temp": 4}
    assert decode(message | {"device": "tilt-3"}, devices=DEVICES).readings == {1: 4}
    assert decode(message, "sensors/tilt-3/up", devices=DEVICES).readings == {1: 4}


@pytest.mark.parametrize(
    ("format", "wrap"),
    [
        ("chirpstack", lambda name, eui, fields: chirpstack(name, eui.lower(), object=fields)),
        ("chirpstack", lambda name, eui, fields: chirpstack(name, eui, object=fields, time=None)),
        ("things-stack", lambda name, eui, fields: things_stack(name, eui, decoded_payload=fields)),
    ],
)
def test_a_servers_uplink_by_name_or_eui_keeps_zeros_and_invents_none(format, wrap):
    by_name = decode(wrap("tilt-3", "1" * 16, {"angle": {"x": 0}}), format=format, devices=DEVICES)
    assert (by_name.tick, by_name.readings) == (TICK, {0: 0.0})
    by_eui = wrap("other", "00A1B2C3D4E5F607", {"mm": [1, 2.5]})
    assert decode(by_eui, format=format, devices=DEVICES).readings == {2: 2.5}


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (b"\xff\xfe\x00", "malformed"),
        (b"[" * 100_000, "malformed"),
        (b"21.5", "malformed"),
        (b" " * 300_000, "oversized"),
        ({"tilt": 1}, "malformed"),
        ({"time": "2024-05-01 10:00", "tilt": 1}, "malformed"),
        ({"time": "0001-01-01T00:00Z", "tilt": 1}, "malformed"),
        ({"time": float("nan"), "tilt": 1}, "malformed"),
        ({"time": True, "tilt": 1}, "malformed"),
        ({"time": "2024-05-01T11:00Z", "tilt": 1}, "far in the future"),
        ({"time": 10**400, "tilt": 1}, "far in the future"),
        ({"time": WHEN, "other": 1}, "without readings"),
        ({"estimates": [{"time": WHEN, "channel": "tilt", "estimate": 1}]}, "malformed"),
    ],
    ids=lambda given: str(given)[:40],
)
def test_a_bad_message_is_refused_by_kind(message, kind):
    with pytest.raises(Refusal) as refusal:
        decode(message)
    assert refusal.value.args[0] == kind


def test_an_unknown_device_and_an_undecoded_uplink_are_refused():
    with pytest.raises(Refusal, match="unknown device") as refusal:
        decode(chirpstack("new\nline", "2" * 16, object={}), format="chirpstack", devices=DEVICES)
    assert "\n" not in refusal.value.args[1]
    with pytest.raises(Refusal, match="no codec"):
        decode(things_stack("tilt-3", "1" * 16), format="things-stack", devices=DEVICES)


@pytest.mark.parametrize(
    "bad",
    ["n/a", float("inf"), float("nan"), 1e300, 10**400, [1], {}],
    ids=lambda bad: str(bad)[:8],
)
def test_a_bad_value_spoils_no_other(bad):
    notes = []
    assert decode({"time": WHEN, "tilt": bad, "heat": 2}, notes=notes).readings == {1: 2}
    assert [kind for kind, _ in notes] == ["bad value"]


def test_the_sites_code_for_no_reading_is_a_lost_reading():
    assert decode({"time": WHEN, "tilt": -9999, "heat": 0}, codes=[-9999.0]).readings == {1: 0.0}
