"""`gapmend live` and `gapmend replay`, against real servers."""

import json
import logging
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import servers
import sqlalchemy as sa
from servers import until

import gapmend
from gapmend.cli import main
from gapmend.io.formats.live_schema import store_url
from gapmend.live.service.address import Address
from gapmend.live.service.broker import Broker
from gapmend.live.service.service import Service

START = 1_714_557_600
VALUES = np.random.default_rng(0).standard_normal((1500, 2)).cumsum(axis=0)


def site_file(folder, broker, **settings):
    settings = {"broker": broker, "step": "1min", "channels": ["a", "b"], "refit": False} | settings
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items() if value is not None]
    (path := folder / "site.toml").write_text("\n".join(["[live]", *lines]))
    return path


def query(site, sql, store=None):
    with sa.create_engine(store_url(store, site), poolclass=sa.NullPool).connect() as connection:
        return [tuple(row) for row in connection.execute(sa.text(sql))]


def stored(site, store=None):
    return query(site, "SELECT count(*) FROM measurements", store)[0][0]


def message(row):
    return json.dumps({"time": START + 60 * row, "a": VALUES[row, 0], "b": VALUES[row, 1]})


@contextmanager
def client(url, topic=None, *certificates):
    broker, heard = Broker(Address.of(url, *certificates)), []
    if topic:
        broker.subscribe(topic, lambda topic, text, done: (heard.append((topic, text)), done()))
    broker.start()
    try:
        assert broker.ready.wait(20)
        yield broker, heard
    finally:
        broker.stop()


def send(url, payloads, certificates=None):
    with client(url, None, certificates) as (broker, _):
        for sent in [broker.publish("sensors/all", payload) for payload in payloads]:
            sent.wait_for_publish(20)


@contextmanager
def serving(site, caplog, sign="Listening"):
    caplog.clear()
    caplog.set_level(logging.DEBUG, "gapmend")
    service = Service(site)
    (thread := Thread(target=service.run)).start()
    try:
        until(lambda: sign in caplog.text, sign, 180)  # it may compile first
        yield service
    finally:
        service.stopping.set()
        thread.join()


@contextmanager
def process(site):
    """The command, which ends by kill -9."""
    with (log := site.with_suffix(".log")).open("w") as file:
        child = subprocess.Popen([sys.executable, "-m", "gapmend", "live", site], stderr=file)
    try:
        until(lambda: "Listening" in log.read_text(), "the service", 180)
        yield log
    finally:
        child.kill()
        child.wait()


def test_no_reading_is_lost_or_doubled_by_a_kill_or_a_restart(tmp_path, mosquitto, postgres):
    site, url = site_file(tmp_path, mosquitto.url, store=postgres.url, lag=10), mosquitto.url
    rows = [row for row in range(len(VALUES)) if row % 50 != 25]
    parts = [list(map(message, part.tolist())) for part in np.array_split(rows, 5)]
    with process(site) as log:
        (sender := Thread(target=send, args=(url, parts[0] + parts[1]))).start()
        until(lambda: stored(site, postgres.url), "the first readings")
    sender.join()
    with process(site) as log:
        postgres.stop()
        send(url, parts[2])
        until(lambda: "Cannot write" in log.read_text(), "a failed write")
    # It was killed holding readings that it could not store.
    mosquitto.stop()
    mosquitto.start()
    postgres.start()
    with process(site) as log:
        postgres.stop()
        send(url, parts[3])
        until(lambda: "Cannot write" in log.read_text(), "a failed write")
        mosquitto.stop()
        mosquitto.start()
        send(url, parts[0][:50] + parts[4])
        postgres.start()
        until(lambda: stored(site, postgres.url) >= 2 * len(rows), "all the readings")
    found = query(site, "SELECT value FROM measurements ORDER BY time, channel", postgres.url)
    assert np.array_equal(np.reshape(found, (-1, 2)), VALUES[rows])
    told = query(site, "SELECT flag, count(*) FROM series GROUP BY flag", postgres.url)
    assert dict(told) == {"measured": 2 * len(rows), "filled": 2 * (len(VALUES) - len(rows))}


def test_bad_messages_stop_nothing_and_estimates_have_their_own_topic(tmp_path, mosquitto, caplog):
    site = site_file(tmp_path, mosquitto.url, topic="#", max_gap=2)
    bad = ["{", "x" * 300_000, json.dumps({"time": 4e9, "a": 1})]
    alone = [json.dumps({"time": START + 60 * row, "a": row}) for row in range(20, 26)]
    with serving(site, caplog) as service, client(mosquitto.url, "gapmend/#") as (_, heard):
        send(mosquitto.url, [*map(message, range(10)), *bad, *map(message, range(10, 20)), *alone])
        until(lambda: ("gapmend/silent", b'{"silent": ["b"]}') in heard, "the alarm")
        until(lambda: stored(site) == 46, "the readings")
    counts = {"messages": 29, "malformed": 1, "oversized": 1, "far in the future": 1}
    assert +service.counts == counts
    assert all(word in caplog.text for word in ("Malformed", "Oversized", "future", "Silent"))
    told = [e for topic, text in heard if "estim" in topic for e in json.loads(text)["estimates"]]
    assert [(e["time"][11:], e["channel"], e["estimate"], e["flag"]) for e in told] == [
        ("10:20:00+00:00", "b", VALUES[19, 1], "provisional"),
        ("10:21:00+00:00", "b", VALUES[19, 1], "provisional"),
        ("10:22:00+00:00", "b", None, "missing"),
    ]


def self_signed(folder, name):
    if not (servers.MOSQUITTO and shutil.which("openssl")):
        pytest.skip("Mosquitto or OpenSSL is not installed")
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    making = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext"
    subprocess.run(
        [*making.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    return key, certificate


def test_tls_is_verified_and_the_password_is_never_logged(tmp_path, caplog, monkeypatch):
    (key, certificate), users = self_signed(tmp_path, "broker"), tmp_path / "users"
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "logger", "right-secret"], check=True)
    monkeypatch.setenv("GAPMEND_MQTT_USERNAME", "logger")
    settings = (f"certfile {certificate}", f"keyfile {key}", f"password_file {users}")
    with servers.Mosquitto(*settings) as broker:
        url = broker.url.replace("mqtt", "mqtts")
        for address, trusted, password, sign in (
            (url, None, "right-secret", "certificate verify failed"),
            (url.replace("127.0.0.1", "localhost"), "broker.pem", "right-secret", "mismatch"),
            (url, "broker.pem", "wrong-secret", "Not authorized"),
            (url, "broker.pem", "right-secret", "Listening"),
        ):
            monkeypatch.setenv("GAPMEND_MQTT_PASSWORD", password)
            with serving(site := site_file(tmp_path, address, certificates=trusted), caplog, sign):
                if sign == "Listening":
                    send(url, [message(0)], certificate)
                    until(lambda: stored(site) == 2, "the readings")
            assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("limit", "retained"),
    [("max_qos 0", True), ("retain_available false", False), ("max_packet_size 400", True)],
)
def test_a_limited_broker_costs_no_reading_and_gets_every_estimate(
    tmp_path, mosquitto, caplog, limit, retained
):
    mosquitto.limit(limit)
    site, rows = site_file(tmp_path, mosquitto.url), [*range(20), *range(30, 50)]
    with client(mosquitto.url, "gapmend/#") as (_, heard), serving(site, caplog):
        sender = Broker(Address.of(mosquitto.url))
        assert sender.connect()
        assert all(sender.deliver("sensors/all", message(row), qos=0) for row in rows)
        sender.stop()
        until(lambda: stored(site) == 80, "the readings")
        until(lambda: sum(text.count(b"provisional") for _, text in heard) == 20, "the estimates")
    assert ("gapmend/silent", b'{"silent": []}') in heard
    assert "Cannot" not in caplog.text
    if retained:
        with client(mosquitto.url, "gapmend/silent") as (_, heard):
            until(lambda: heard, "the retained message")


def test_a_broker_that_refuses_all_publishing_costs_no_reading(tmp_path, mosquitto, caplog):
    mosquitto.limit("max_packet_size 200")
    with serving(site := site_file(tmp_path, mosquitto.url, publish="x" * 200), caplog):
        send(mosquitto.url, map(message, range(0, 40, 2)))
        until(lambda: stored(site) == 40 and "refuses xxx" in caplog.text, "the readings")
    assert caplog.text.count("Listening") == 1


def test_a_user_with_one_connection_keeps_it_for_the_readings(
    tmp_path, mosquitto, caplog, monkeypatch
):
    mosquitto.limit("use_username_as_clientid true")
    monkeypatch.setenv("GAPMEND_MQTT_USERNAME", "service")
    with serving(site := site_file(tmp_path, mosquitto.url), caplog, "one connection"):
        monkeypatch.setenv("GAPMEND_MQTT_USERNAME", "sender")
        send(mosquitto.url, map(message, range(10)))
        until(lambda: stored(site) == 20, "the readings")


def test_a_broker_that_refuses_a_session_is_used_without_one(caplog):
    """A stand-in that refuses the first client's name and the second's QoS, and grants the rest."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)
        broker = Broker(Address.of(f"mqtt://127.0.0.1:{server.getsockname()[1]}"), "named")
        broker.subscribe("sensors/#", print)
        broker.start()
        try:
            with server.accept()[0] as first:
                assert first.recv(99).endswith(b"gapmendnamed")
                first.sendall(b"\x20\x02\x00\x02")
            with server.accept()[0] as second:
                assert b"gapmend" not in second.recv(99)
                second.sendall(b"\x20\x02\x00\x00")
                for answer in (b"\x80", b"\x00"):
                    second.sendall(b"\x90\x03" + second.recv(99)[2:4] + answer)
                assert broker.ready.wait(20)
        finally:
            broker.stop()
    assert "keeps no backlog" in caplog.text


def test_a_new_topic_keeps_the_backlog_and_gives_up_the_old_one(tmp_path, mosquitto, caplog):
    with serving(site := site_file(tmp_path, mosquitto.url), caplog):
        until(lambda: query(site, "SELECT 1 FROM gapmend WHERE name = 'heartbeat'"), "a heartbeat")
    send(mosquitto.url, map(message, range(10)))
    site_file(tmp_path, mosquitto.url, topic="new/#")
    with serving(site, caplog) as service, client(mosquitto.url) as (sender, _):
        until(lambda: stored(site) == 20, "the backlog")
        sender.publish("sensors/all", message(10))
        sender.publish("new/all", json.dumps({"time": 4e9, "a": 5}))
        sender.publish("new/all", message(11))
        until(lambda: stored(site) > 20, "the new topic")
    assert "The topic was sensors/#" in caplog.text
    assert (stored(site), service.counts["messages"]) == (22, 12)
    assert [row["cells"] for row in gapmend.read(site).attrs["set_aside"]] == ["a,5.0"]


def test_what_has_come_is_stored_before_the_service_stops(tmp_path, mosquitto, caplog):
    with serving(site := site_file(tmp_path, mosquitto.url), caplog):
        pass
    send(mosquitto.url, map(message, range(60)))
    with serving(site, caplog):
        pass
    assert stored(site) == 120


def test_the_service_waits_for_its_database(tmp_path, mosquitto, postgres, caplog):
    postgres.stop()
    site = site_file(tmp_path, mosquitto.url, store=postgres.url)
    with serving(site, caplog, "Cannot use the store"):
        postgres.start()
        until(lambda: "Listening" in caplog.text, "the service")
        send(mosquitto.url, [message(0)])
        until(lambda: stored(site, postgres.url) == 2, "the readings")


def test_each_broker_has_its_own_authorities_and_client_certificate(tmp_path, caplog, monkeypatch):
    def broker(name):
        key, own = self_signed(tmp_path, name)
        files = f"certfile {own}", f"keyfile {key}", f"cafile {own}"
        return servers.Mosquitto(*files, "require_certificate true", "allow_anonymous true")

    with broker("in") as source, broker("out") as outlet:
        locking = "openssl pkey -in in.key -out locked.key -aes128 -passout pass:secret"
        subprocess.run(locking.split(), check=True, cwd=tmp_path)
        monkeypatch.setenv("GAPMEND_MQTT_KEY_PASSWORD", "secret")
        url, outlet_url = (each.url.replace("mqtt", "mqtts") for each in (source, outlet))
        keys = {"certificates": "in.pem"}
        with serving(site_file(tmp_path, source.url), caplog, "write mqtts://"):
            pass
        with serving(site_file(tmp_path, url, **keys), caplog, "client certificate"):
            pass
        keys |= {"client_certificate": "in.pem", "client_key": "locked.key"}
        keys |= {"publish_broker": outlet_url, "publish_certificates": "out.pem"}
        keys |= {"publish_client_certificate": "out.pem", "publish_client_key": "out.key"}
        files = (tmp_path / name for name in ("out.pem", "out.pem", "out.key"))
        with (
            serving(site_file(tmp_path, url, **keys), caplog),
            client(outlet_url, "gapmend/#", *files) as (_, heard),
        ):
            until(lambda: heard, "the first alarm")
    assert heard == [("gapmend/silent", b'{"silent": []}')]


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"broker": "mqtt://me:secret@127.0.0.1"}, "GAPMEND_MQTT_PASSWORD"),
        ({"publish_broker": "mqtt://me:secret@127.0.0.1"}, "GAPMEND_PUBLISH_PASSWORD"),
        ({"store": "postgresql://me:secret@127.0.0.1/site"}, "PGPASSWORD"),
        ({"broker": "mqtt://127.0.0.1;password=secret"}, "GAPMEND_MQTT_PASSWORD"),
        ({"broker": "mqtt://me%3Asecret%40127.0.0.1"}, "mqtts://HOST"),
        ({"broker": "mqtt://me:secret"}, "mqtts://HOST"),
        *(
            ({"store": store}, "PGPASSWORD")
            for store in (
                "host=127.0.0.1 dbname=site user=me password=secret",
                "Server=127.0.0.1;Uid=me;Key=secret/x",
                "me:secret@127.0.0.1",
                "me/secret@127.0.0.1",
                "postgresql:/me:secret@127.0.0.1/site",
                "jdbc:postgresql://127.0.0.1/site?user=me&password=secret",
                "postgresql://127.0.0.1/site password=secret",
                "postgresql://127.0.0.1/site?PASSWORD=secret",
                "postgresql://me%3Asecret@127.0.0.1/site",
                "postgresql://me:secret/site",
                "sqlite:///me:secret@127.0.0.1",
            )
        ),
        ({"broker": "mqtts://127.0.0.1", "client_certificate": "no.pem"}, "no.pem"),
        ({"broker": "mqtts://127.0.0.1", "client_key": "no.pem"}, "without its client cert"),
        ({"publish_certificates": "ca.pem"}, "need a publish_broker"),
        ({"store": "mysql://127.0.0.1/site"}, "postgresql://"),
        ({"store": "nowhere/site.db"}, "Cannot use the store"),
        ({"broker": "127.0.0.1"}, "mqtts://HOST"),
        ({"certificates": "ca.pem"}, "should start mqtts"),
        ({"topic": "a/#/b"}, "topic"),
        ({"format": "chirpstack"}, "live.devices"),
        ({"step": None}, "needs its step"),
        ({"stepp": 1}, "check its spelling"),
    ],
)
def test_a_bad_site_file_gets_a_message_and_leaves_no_store(tmp_path, capsys, settings, words):
    site = site_file(tmp_path, **{"broker": "mqtt://127.0.0.1"} | settings)
    assert run("live", site) == 2
    error = capsys.readouterr().err
    assert words in error
    assert "secret" not in error
    assert list(tmp_path.iterdir()) == [site]


@pytest.fixture
def record(tmp_path):
    minutes = np.arange(400)
    values = np.sin(minutes[:, None] / [2.0, 3.0]) + VALUES[:400] / 100
    table = pd.DataFrame(values, pd.to_datetime(START + 60 * minutes, unit="s"), ["a", "b"])
    table.to_csv(path := tmp_path / "record.csv", index_label="time")
    return path


def test_replay_scores_a_stream_that_warms_up_by_itself(record, capsys):
    assert run("replay", record, "--method", "smoother", "--loss", 0.2) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "400 rows" in lines[0]
    for line in lines[2:4]:
        _, lost, held, provisional, _, revised, _ = line.split()
        assert 60 < int(lost) < 100
        assert float(revised) < float(provisional) < 0.7 * float(held)


@pytest.mark.parametrize("qos", [0, 1])
def test_replay_feeds_a_broker(tmp_path, record, mosquitto, caplog, qos):
    mosquitto.limit(f"max_qos {qos}")
    with serving(site := site_file(tmp_path, mosquitto.url), caplog) as service:
        arguments = ("--broker", mosquitto.url, "--loss", 0, "--late", 0.3, "--pace", 5000)
        assert run("replay", record, *arguments) == 0
        until(lambda: stored(site) == 800, "the readings")
    assert np.array_equal(gapmend.read(site), gapmend.read(record))
    assert query(site, "SELECT * FROM series WHERE measured IS NULL") == []
    assert service.counts["messages"] > 500


def test_findings_are_published(tmp_path, mosquitto, caplog):
    values = np.random.default_rng(0).standard_normal(100) / 100 + 5 * (np.arange(100) >= 60)
    values[[39, 41]] = -0.01, 0.01
    site = site_file(tmp_path, mosquitto.url, channels=["a"], lag=4)
    site.write_text(f"{site.read_text('utf-8')}\n[channels.a]\ntriggers = [0]", "utf-8")
    sent = [{"time": START + 60 * k, "a": x} for k, x in enumerate(values) if k != 40]
    with serving(site, caplog), client(mosquitto.url, "gapmend/#") as (_, heard):
        send(mosquitto.url, map(json.dumps, sent))
        until(lambda: any(b'"jump"' in text for _, text in heard), "the jump")
    items = {
        kind: [each for _, text in heard for each in json.loads(text).get(kind, [])]
        for kind in ("estimates", "findings")
    }
    (filled,) = (each for each in items["estimates"] if each["flag"] == "filled")
    assert "trigger" in filled["codes"]
    (jump,) = (each for each in items["findings"] if each["code"] == "jump")
    assert (jump["channel"], jump["end"]) == ("a", "2024-05-01T11:00:00+00:00")
    assert jump["message"] in caplog.text
    passed = next(each for each in items["findings"] if each["code"] == "trigger")
    assert (passed["start"], passed["end"]) == ("2024-05-01T10:00:00+00:00", None)
    assert "passed by a reading" in passed["message"]
