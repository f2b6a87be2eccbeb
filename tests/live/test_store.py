"""The intake and the store together, on a clock of the test's own."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import gapmend
from gapmend import InputError
from gapmend.cli import main
from gapmend.inputs.site import Site
from gapmend.io.formats.live_schema import store_url
from gapmend.live.service.intake import Intake
from gapmend.live.service.store import Store, Transaction
from gapmend.live.service.uplinks import Uplink
from gapmend.live.stream.stream import NumberedStream
from gapmend.live.stream.timeline import Timeline
from gapmend.record.channel import Channel, Trigger
from gapmend.record.clock import SECOND
from gapmend.record.codes import Code, Finding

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
        self.stream = NumberedStream(channels=names, step=step, refit=False, lag=4, max_gap=5)
        self.url = url_of(site)
        self.stream.window.timeline = timeline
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
    assert len(pd.read_parquet(site.with_name("site.filled.estimates.parquet"))) == 4
    assert len(list(site.parent.glob("*.html"))) == 1


def restore(site, version):
    url = url_of(site)
    script = (Path(__file__).parent / "stored" / f"version-{version}.sql").read_text()
    kind, maker = (
        ("DOUBLE", "(") if url.drivername == "sqlite" else ("TIMESTAMPTZ", "to_timestamp(")
    )
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in script.replace("MOMENT", kind).replace("AT(", maker).split(";\n")[:-1]:
            connection.exec_driver_sql(statement)


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_every_version_opens_and_carries_on(site, version):
    restore(site, version)
    table = gapmend.read(site)
    assert [row["cells"] for row in table.attrs["set_aside"]] == ["a,9.0"] * (version - 1)
    assert np.array_equal(table, [[1, 10], [2, 11], [np.nan, 12.5]], equal_nan=True)
    assert (str(table.index[0]), table.attrs["units"]) == ("2024-05-01 10:00:00+00:00", {"a": "mm"})
    live = Running(site)
    live.at(9, *((minute, {0: minute + 1.0, 1: 13.0}) for minute in range(3, 10)))
    assert live.unmeasured() == [("a", None, pytest.approx(3.0), "filled")]
    assert live.query("SELECT unit FROM channels ORDER BY position") == [("mm",), ("",)]


def test_an_upgrade_keeps_every_row_and_shows_each_cell_once(site):
    restore(site, 1)
    tables = [f"SELECT * FROM {name} ORDER BY 1, 2, 3" for name in ("measurements", "estimates")]
    with sa.create_engine(url_of(site), poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE VIEW mine AS SELECT measured FROM series")
        connection.exec_driver_sql(
            "INSERT INTO measurements SELECT time, channel, received_at, 99, received_at "
            "FROM measurements"
        )
        before = [list(map(tuple, connection.exec_driver_sql(each))) for each in tables]
    live = Running(site)
    assert list(map(live.query, tables)) == [before[0], [(*row, "", "") for row in before[1]]]
    assert live.query("SELECT * FROM findings") == []
    assert live.query("SELECT value FROM gapmend WHERE name = 'version'") == [("2",)]
    assert live.query("SELECT count(*), sum(measured) FROM mine") == [(6, 36.5)]


def test_findings_are_stored_once_in_an_upgraded_store_and_go_with_their_gap(site):
    restore(site, 1)
    channels = [Channel("a", triggers=(0.0,)), "b"]
    values = np.random.default_rng(0).standard_normal((160, 2)) / 100 + [0, 12]
    values[120:, 1] += 5
    values[[99, 101], 0] = -0.01, 0.01
    for minutes in (range(3, 140), range(140, 160)):  # with a restart between them
        live = Running(site, channels)
        sent = [(m, {1: values[m, 1]} | ({0: values[m, 0]} if m != 100 else {})) for m in minutes]
        live.at(minutes[-1], *sent)
    query = "SELECT channel, severity, acknowledged, size FROM findings WHERE code = '{}'"
    assert live.query(query.format("jump"))[-1:] == [("b", "act", False, pytest.approx(5, abs=0.1))]
    assert len(live.query(query.format("jump") + " AND size > 4")) == 1
    codes = live.query("SELECT codes FROM estimates WHERE channel = 'a' ORDER BY time")
    assert "trigger" in codes[-1][0].split()
    before = len(live.query(query.format("trigger")))
    live.at(160, (100, {0: 0.0}))
    assert len(live.query(query.format("trigger"))) == before - 1


def test_an_exceedance_outlives_a_restart_and_a_late_reading_inside_it(site):
    channels = [Channel("a", triggers=(Trigger(5, 1),))]
    query = "SELECT size, \"end\" IS NULL FROM findings WHERE message LIKE '%by a reading.'"
    live = Running(site, channels)
    live.at(5, *((m, {0: value}) for m, value in enumerate([4, 4, 6, 7, 7, 7]) if m != 4))
    assert live.query(query) == [(1, True)]
    live = Running(site, channels)
    live.at(30, (6, {0: 8}), *((m, {0: 4}) for m in range(7, 31)))
    live.at(31, (4, {0: 7}))
    assert live.query(query) == [(3, False)]
    live.at(32, (31, {0: 4}), (32, {0: 9}))
    Running(site, ["a"]).at(33, (33, {0: 9}))  # the trigger has been taken out
    assert sorted(live.query(query)) == [(3, False), (4, False)]


def test_a_lasting_misfit_outlives_a_restart_and_is_ended_in_place(site):
    live, first = Running(site), START // 60
    live.whole_rows(range(20))
    live.store.write(Transaction(findings=[Finding(Code.MODEL_MISFIT, "?", 1.0, "a", first)]))
    live.store.close()
    live, query = Running(site), 'SELECT count(*), count("end") FROM findings'
    assert (live.stream.findings["end"].isna().tolist(), live.query(query)) == ([True], [(1, 0)])
    live.stream.engine.findings.misfits({}, first + 20)
    live.whole_rows(range(20, 22))
    assert live.query(query) == [(1, 1)]


def test_another_value_for_a_stored_time_is_set_aside(site):
    live = Running(site)
    live.whole_rows(range(5))
    live.at(5, (3, {0: 77.0, 1: VALUES[3, 1]}), (5, {0: 1.0}), (5, {0: 2.0}))
    assert live.query("SELECT value FROM set_aside ORDER BY value") == [(2.0,), (77.0,)]
    assert gapmend.read(site)["a"].tolist() == [*VALUES[:5, 0], 1.0]


def test_stored_readings_are_never_given_another_unit(site):
    Running(site, [Channel("a", "m"), "b"])
    Running(site, [Channel("a", "mm"), "b"]).whole_rows(range(5))
    remedy = "UPDATE channels SET unit = 'in' WHERE channel = 'a';"
    with pytest.raises(InputError, match=f"has a in mm.*{remedy}"):
        Running(site, [Channel("a", "in"), "b"])
    assert gapmend.read(site).attrs["units"] == {"a": "mm"}
    site.write_text(f'{site.read_text()}[channels."a*"]\nunit = "in"')
    with pytest.raises(InputError, match="has a in mm"):
        gapmend.read(site)


DAY, YEAR = 1440, 525_600  # minutes


@pytest.mark.parametrize(
    ("minutes", "received", "stray"),
    [
        ([-44 * YEAR], 30, True),  # a GPS receiver without a fix
        ([-20 * DAY], -1, True),  # an old retained message
        (range(-24 * YEAR, -24 * YEAR + 100), -1, True),  # reset, and for longer than the rest
        (range(-90 * DAY, -90 * DAY + 20), 30, True),  # reset to the firmware's date
        ([-50 * YEAR, -30 * YEAR, -9 * YEAR, -3 * YEAR, -YEAR], 30, True),
        (range(-2 * YEAR, -2 * YEAR + 20), -2 * YEAR + 20, False),  # on time, before an outage
        (range(-20 * DAY, -20 * DAY + 20), -1, False),  # a logger's memory, in its turn
        ([-500], 30, False),
    ],
)
def test_a_stray_time_is_set_aside_and_an_outage_is_not(tmp_path, minutes, received, stray):
    (site := tmp_path / "site.toml").write_text("[live]")
    odd = [Uplink(tick(minute), tick(received), {0: 7.0}) for minute in minutes]
    good = [Uplink(tick(m), tick(m), dict(enumerate(VALUES[m].tolist()))) for m in range(60)]
    Running(site).store.write(Transaction(odd + good))
    table = gapmend.read(site)
    assert len(table) == 60 + len(odd) * (not stray)
    assert [row["cells"] for row in table.attrs["set_aside"]] == ["a,7.0"] * len(odd) * stray


def test_a_stray_time_does_not_lengthen_the_history_after_a_restart(tmp_path):
    (site := tmp_path / "site.toml").write_text("[live]")
    (live := Running(site)).whole_rows(range(20))
    live.at(20, (-30 * YEAR, {0: 1.0}))
    assert len(Running(site).stream.window.readings) == 20


def test_a_stray_time_in_a_store_of_version_1_blocks_no_fill(site, capsys):
    restore(site, 1)
    moment = "316135020" if url_of(site).drivername == "sqlite" else "to_timestamp(316135020)"
    with sa.create_engine(url_of(site), poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(
            f"INSERT INTO measurements SELECT {moment}, 'a', {moment}, 7, max(time) FROM estimates"
        )
    with pytest.raises(SystemExit, match="0"):
        main(["fill", str(site), "--method=linear"])
    assert len(pd.read_parquet(site.with_name("site.filled.parquet"))) == 3
    assert "1980-01-07" in "".join(capsys.readouterr())


def test_the_manuals_queries_run(site):
    live = Running(site, ["tilt_x", "b"])
    live.whole_rows(range(20))
    sqlite, first, last = live.url.drivername == "sqlite", START + 300, START + 540
    manual = (Path(__file__).parents[2] / "docs" / "live.md").read_text("utf-8")
    (block,) = re.findall(f"-- {'SQLite' if sqlite else 'PostgreSQL'}\n(.*?)```", manual, re.S)
    for macro, text in {
        "$__timeFilter(time)": f"time BETWEEN to_timestamp({first}) AND to_timestamp({last})",
        "$__from": f"{first}000",
        "$__to": f"{last}000",
    }.items():
        block = block.replace(macro, text)
    panel, alert = block.split(";")[:2]
    assert [row[1] for row in live.query(panel)] == VALUES[5:10, 0].tolist()
    assert live.query(alert) == [(1,)]
    for age, silent, faults in ((30, [], 0), (600, [], 1), (30, ["b"], 1)):
        beat = {"heartbeat": str(int(time.time()) - age)}
        live.store.write(Transaction(facts=beat, silent=silent))
        assert live.query(alert) == [(faults,)]
    live.store.close()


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
