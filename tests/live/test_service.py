"""`gapmend live` and `gapmend replay`, against real servers."""

import json
import logging
import shutil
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
def client(url, topic=None, certificates=None):
    broker, heard = Broker(url, certificates), []
    if topic:
        broker.subscribe(topic, lambda topic, text, done: (heard.append((topic, text)), done()))
    broker.start()
    try:
        assert broker.ready.wait(20)
        yield broker, heard
    finally:
        broker.stop()


def send(url, payloads, certificates=None):
    with client(url, certificates=certificates) as (broker, _):
        for sent in [broker.publish("sensors/all", payload) for payload in payloads]:
            sent.wait_for_publish(20)


@contextmanager
def serving(site, caplog, sign="Listening"):
    caplog.clear()
    caplog.set_level(logging.DEBUG, "gapmend")
    service = Service(site)
    (thread := Thread(target=service.run)).start()
    try:
        until(lambda: sign in caplog.text, sign, 30)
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
        until(lambda: "Listening" in log.read_text(), "the service")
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


def test_tls_is_verified_and_the_password_is_never_logged(tmp_path, caplog, monkeypatch):
    if not (servers.MOSQUITTO and shutil.which("openssl")):
        pytest.skip("Mosquitto or OpenSSL is not installed")
    key, certificate, users = (tmp_path / name for name in ("key.pem", "broker.pem", "users"))
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext"
    subprocess.run(
        [*making.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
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


def test_replay_feeds_a_broker(tmp_path, record, mosquitto, caplog):
    with serving(site := site_file(tmp_path, mosquitto.url), caplog) as service:
        arguments = ("--broker", mosquitto.url, "--loss", 0, "--late", 0.3, "--pace", 5000)
        assert run("replay", record, *arguments) == 0
        until(lambda: stored(site) == 800, "the readings")
    assert np.array_equal(gapmend.read(site), gapmend.read(record))
    assert query(site, "SELECT * FROM series WHERE measured IS NULL") == []
    assert service.counts["messages"] > 500
