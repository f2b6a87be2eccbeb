import json
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from gapmend.live.service import uplinks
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
        ({"estimates": [{"time": WHEN, "channel": "tilt", "estimate": 1}]}, "without readings"),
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


def decoder(step=600, zone=None, **settings):
    settings = LiveSettings(broker="mqtt://127.0.0.1", **settings or {"channels": NAMES})
    return Decoder(settings, NAMES, zone, print, step=step)


def outcome(own, message, now=NOW + 10**15):
    """The time that a message is given, or why its readings are set aside."""
    try:
        return own.decode("sensors/all", json.dumps(message).encode(), now).tick
    except Refusal as refusal:
        return refusal.aside.reason


@pytest.mark.parametrize(
    "time", [None, 0, -5, "noon", "1970-01-01T00:00Z", 4e9, "9999-12-31T00:00Z"]
)
def test_a_reading_with_an_absurd_time_is_kept(time):
    with pytest.raises(Refusal) as refusal:
        decode({"time": time, "tilt": 1.5})
    aside = refusal.value.aside
    assert (aside.received, aside.readings) == (NOW, {0: 1.5})
    assert aside.stamp == ("" if time is None else str(time))


@pytest.mark.parametrize("gateway", ["1980-01-06T00:00:00Z", "2024-05-01T10:30:00Z"])
def test_chirpstacks_own_clock_counts_unless_another_is_asked_for(gateway):
    message = chirpstack("tilt-3", "1" * 16, object={"temp": 1}, time=gateway)
    assert outcome(decoder(format="chirpstack", devices=DEVICES), message) == TICK
    asking = decoder(format="chirpstack", devices=DEVICES, time_field="time")
    assert outcome(asking, message) == pd.Timestamp(gateway).value


def test_a_name_belongs_to_one_device():
    own = decoder(format="chirpstack", devices=DEVICES)
    euis = ["1" * 16, "2" * 16, "00a1b2c3d4e5f607", "1" * 16]
    found = [outcome(own, chirpstack("tilt-3", e, object={"temp": 1, "mm": [1, 2]})) for e in euis]
    assert found == [TICK, uplinks.NAMESAKE, TICK, TICK]


def test_a_simulated_or_resent_uplink_is_no_measurement():
    own = decoder(format="things-stack", devices=DEVICES)

    def sent(seconds, counter, **more):
        time = pd.Timestamp(TICK + seconds * 10**9, tz="UTC").isoformat()
        uplink = {"decoded_payload": {"temp": 1}, "received_at": time, "f_cnt": counter}
        found = outcome(own, things_stack("tilt-3", "1" * 16, **uplink) | more)
        return found if isinstance(found, str) else (found - TICK) // 10**9

    assert sent(0, 7, simulated=True) == uplinks.SIMULATED
    assert [sent(0, 7), sent(40, 7), sent(50, 8), sent(650, 8)] == [0, uplinks.RESENT, 50, 650]


AUTUMNS = {"Europe/Zurich": "2023-10-29 01:00Z", "Australia/Lord_Howe": "2024-04-06 15:00Z"}


@pytest.mark.parametrize("zone", AUTUMNS)
@pytest.mark.parametrize("minutes", [1, 10, 30, 60])
@pytest.mark.parametrize("case", ["backlog", "prompt", "at rest", "twice", "lossy", "restart"])
def test_both_passes_of_the_repeated_hour_keep_their_times(zone, minutes, case):
    times = pd.Timestamp(AUTUMNS[zone]) + pd.to_timedelta(range(-180, 180, minutes), "min")
    rows = {
        "twice": [k for k in range(len(times)) for _ in range(2)],
        "lossy": [k for k in range(len(times)) if k % 5 != 1],
    }.get(case, range(len(times)))
    own, stored = decoder(60 * minutes, ZoneInfo(zone)), []
    for row in rows:
        if case == "restart":
            (own := decoder(60 * minutes, ZoneInfo(zone))).resume(stored[-70:])
        value = 0 if case == "prompt" or (case == "at rest" and minutes < 30) else row
        message = {"time": f"{times[row].tz_convert(zone):%Y-%m-%d %H:%M}", "tilt": value}
        tick = outcome(own, message, times[row].value + 10**9 if case == "prompt" else NOW)
        stored.append(uplinks.Uplink(tick, NOW, {0: value}))
    assert [each.tick for each in stored] == [times[row].value for row in rows]
