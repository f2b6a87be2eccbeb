"""The intake and the store together, on a clock of the test's own."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import gapmend
from gapmend import InputError, Stream
from gapmend.cli import main
from gapmend.inputs.site import Site
from gapmend.io.formats.live_schema import store_url
from gapmend.live.service.intake import Intake
from gapmend.live.service.store import Store
from gapmend.live.service.uplinks import Uplink
from gapmend.live.stream.timeline import Timeline
from gapmend.record.clock import SECOND

START = 1_714_557_600
VALUES = np.random.default_rng(0).standard_normal((60, 2)).cumsum(axis=0).round(3)


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, tmp_path):
    store = (
        f'store = "{request.getfixturevalue("postgres").url}"' if request.param != "sqlite" else ""
    )
    (path := tmp_path / "site.toml").write_text(f"[live]\n{store}\n")
    return path


def url_of(site):
    return store_url(Site.load(site).live.get("store"), site)


class Running:
    """A row a minute, with 15 s of grace. Times are in minutes from START."""

    def __init__(self, site, names=("a", "b"), step=60.0):
        timeline = Timeline(step)
        self.stream = Stream(
            channels=names, step=step, refit=False, lag=4, max_gap=5, timeline=timeline
        )
        self.url = url_of(site)
        self.store = Store(self.url, timeline, self.stream.window.channels)
        self.intake = Intake(self.stream, timeline, 15 * SECOND, tick(0))
        if past := self.store.past(100):
            self.intake.resume(past)

    def at(self, now, *messages):
        for minute, readings in messages:
            self.intake.add(Uplink(tick(minute), tick(now), readings), tick(now))
        self.intake.close_due(tick(now))
        self.store.write(self.intake.take(tick(now)))
        self.store.close()

    def whole_rows(self, minutes):
        self.at(minutes[-1], *((m, dict(enumerate(VALUES[m].tolist()))) for m in minutes))

    def query(self, sql):
        with sa.create_engine(self.url, poolclass=sa.NullPool).connect() as connection:
            return [tuple(row) for row in connection.execute(sa.text(sql))]

    def unmeasured(self):
        query = "SELECT channel, measured, estimate, flag FROM series WHERE flag <> 'measured'"
        return self.query(f"{query} ORDER BY time, channel")


def tick(minute):
    return round((START + 60 * minute) * 1000) * 10**6


def test_the_timer_finds_a_gap_and_a_late_reading_replaces_its_estimate(site):
    live = Running(site)
    live.whole_rows(range(20))
    live.at(20.6, (20.6, {1: 7.0}))
    live.at(21.1)
    assert live.unmeasured() == []
    live.at(21.3)
    assert live.unmeasured() == [("a", None, VALUES[19, 0], "provisional")]
    live.at(21.5, (20.1, {0: 3.0}), (20.6, {1: 8.0}), (20.1, {0: 3.0}))
    assert live.query("SELECT * FROM estimates") == []
    assert live.query("SELECT measured FROM series ORDER BY time, channel")[40:] == [(3.0,), (7.0,)]


def test_a_backlog_leaves_no_false_gaps(site):
    live = Running(site)
    for minute in range(20):
        live.at(500 + minute / 1000, (minute, {0: 1.0 + minute}), (minute + 0.7, {1: 2.0 * minute}))
    assert live.unmeasured() == []


def test_silence_is_an_alarm_and_its_estimates_are_withdrawn(site):
    live, silent = Running(site), "SELECT channel FROM channels WHERE silent"
    live.whole_rows(range(20))
    live.at(25.5)
    assert (len(live.unmeasured()), live.query(silent)) == (10, [])
    live.at(26.5)
    assert sorted(live.query(silent)) == [("a",), ("b",)]
    live.at(10**6)
    assert live.unmeasured() == [(name, None, None, "missing") for name in "ab"] * 6
    live.at(10**6 + 1.5, (10**6 + 0.1, {0: 1.0}), (10**6 + 1.4, {0: 1.0}))
    assert live.query(silent) == [("b",)]


def test_channels_that_never_speak_are_silent_too(site):
    (live := Running(site)).at(7)
    assert len(live.query("SELECT channel FROM channels WHERE silent")) == 2


def test_after_a_restart_open_rows_and_pending_revisions_carry_on(site):
    live = Running(site)
    live.whole_rows(range(20))
    live.at(21.5, (20, {1: 0.0}), (21.5, {0: VALUES[21, 0]}))
    live = Running(site)
    live.at(21.6, (21.6, {1: 0.5}))
    live.whole_rows(range(22, 30))
    assert live.unmeasured() == [("a", None, pytest.approx(VALUES[[19, 21], 0].mean()), "filled")]


def test_a_spike_stays_a_reading_and_is_flagged(site):
    live = Running(site)
    live.whole_rows(range(40))
    live.at(40, (40, {0: 9999.0, 1: VALUES[40, 1]}))
    live.whole_rows(range(41, 60))
    live.at(60, (40, {0: 9999.0}))
    assert live.unmeasured() == [("a", 9999.0, None, "suspect")]


def test_a_rerun_of_fill_sees_the_rows_that_the_store_has_gained(site):
    live = Running(site)
    for rows in (range(30), range(30, 60)):
        live.whole_rows(rows)
        with pytest.raises(SystemExit, match="0"):
            main(["fill", str(site), "--method=linear", "--overwrite"])
        assert len(pd.read_parquet(site.with_name("site.filled.parquet"))) == rows.stop


def test_fill_reads_the_measurements_and_none_of_the_estimates(site):
    names = ["b'; DROP TABLE measurements; --", "100% %s :a"]
    live = Running(site, names)
    live.whole_rows(range(30))
    live.whole_rows(range(32, 60))
    live.at(60, (3.5, {0: 77.0}))
    expected = pd.DataFrame(VALUES, pd.to_datetime([tick(m) for m in range(60)], utc=True), names)
    table = gapmend.read(site)
    assert (table.index.tolist(), list(table)) == (expected.index.delete([30, 31]).tolist(), names)
    assert np.array_equal(table, np.delete(VALUES, [30, 31], axis=0))
    assert [row["cells"] for row in table.attrs["set_aside"]] == [f"{names[0]},77.0"]
    sqlite = live.url.drivername == "sqlite"
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "fill",
                str(site.with_suffix(".db") if sqlite else site),
                "--method=linear",
                "--report",
            ]
        )
    assert len(pd.read_csv(site.with_name("site.filled.estimates.csv"))) == 4
    assert len(list(site.parent.glob("*.html"))) == 1


def test_a_store_of_version_1_opens_and_carries_on(site):
    url, script = url_of(site), (Path(__file__).parent / "stored" / "version-1.sql").read_text()
    kind, maker = (
        ("DOUBLE", "(") if url.drivername == "sqlite" else ("TIMESTAMPTZ", "to_timestamp(")
    )
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in script.replace("MOMENT", kind).replace("AT(", maker).split(";\n")[:-1]:
            connection.exec_driver_sql(statement)
    table = gapmend.read(site)
    assert np.array_equal(table, [[1, 10], [2, 11], [np.nan, 12.5]], equal_nan=True)
    assert (str(table.index[0]), table.attrs["units"]) == ("2024-05-01 10:00:00+00:00", {"a": "mm"})
    live = Running(site)
    live.at(9, *((minute, {0: minute + 1.0, 1: 13.0}) for minute in range(3, 10)))
    assert live.unmeasured() == [("a", None, pytest.approx(3.0), "filled")]


def test_a_store_that_does_not_fit_is_refused_and_left_alone(tmp_path):
    (site := tmp_path / "site.toml").write_text("[live]")

    def run(statement):
        with closing(sqlite3.connect(tmp_path / "site.db")) as connection, connection:
            return connection.execute(statement).fetchall()

    with pytest.raises(InputError, match="There is no store"):
        gapmend.read(site)
    run("CREATE TABLE measurements (mine)")
    for opening in (Running, gapmend.read):
        with pytest.raises(InputError, match=r"not gapmend's|not a store"):
            opening(site)
    run("DROP TABLE measurements")
    Running(site)
    with pytest.raises(InputError, match="a row every 1 min"):
        Running(site, step=30.0)
    run("UPDATE gapmend SET value = '99' WHERE name = 'version'")
    for opening in (Running, gapmend.read):
        with pytest.raises(InputError, match="version 99"):
            opening(site)
