"""Writing a stream to its database, and taking it up again from there."""

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isnan, nan
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from gapmend.io.formats import live_schema
from gapmend.io.formats.live_schema import estimates, facts, findings, measurements, set_aside
from gapmend.live.service.uplinks import Aside, Uplink
from gapmend.live.stream.findings import described
from gapmend.live.stream.rows import Change
from gapmend.live.stream.timeline import Timeline
from gapmend.live.stream.trigger_watch import gap_messages
from gapmend.record.channel import Channel
from gapmend.record.clock import duration_text
from gapmend.record.codes import Code, Finding
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError

Cell = tuple[int, int]  # row, column

SAME_TIME = "an earlier reading has the same time"
TEXTS = ("flag", "method", "reason", *live_schema.OF_FINDINGS)  # of an estimate

log = logging.getLogger(__name__)


@dataclass
class Transaction:
    """What goes into the store in one transaction."""

    uplinks: list[Uplink] = field(default_factory=list)
    asides: list[Aside] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)  # for the table `gapmend`
    changes: dict[Cell, Change] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    superseded: set[Cell] = field(default_factory=set)  # by late readings
    closed: int | None = None  # the newest row that has had its estimates, if that has changed
    silent: list[str] | None = None  # if that has changed

    def __bool__(self) -> bool:
        return self != Transaction()


@dataclass(frozen=True)
class Past:
    """The recent rows of a store."""

    first: int
    closed: int
    uplinks: list[Uplink]  # a reading each
    pending: Bools  # rows `first` to `closed`: the provisional cells
    findings: list[Finding]  # that reach into those rows


class Store:
    def __init__(self, url: sa.URL, timeline: Timeline, channels: Sequence[Channel]) -> None:
        self.name, self._timeline = live_schema.name_of(url), timeline
        self._names = [channel.name for channel in channels]
        self._of_gaps = {each.name: gap_messages(each) for each in channels}
        marks = "qmark" if url.drivername == "sqlite" else "format"
        self._engine = sa.create_engine(url, hide_parameters=True, paramstyle=marks)
        self._moment = partial(
            live_schema.Moment().process_bind_param, dialect=self._engine.dialect
        )
        if url.drivername == "sqlite":
            sa.event.listen(self._engine, "connect", _configure_sqlite)
            sa.event.listen(self._engine, "begin", lambda own: own.exec_driver_sql("BEGIN"))
        self._insert = (sqlite if url.drivername == "sqlite" else postgresql).insert
        # Readings go straight to the driver: binding each by name costs more than storing it.
        add = self._insert(measurements).on_conflict_do_nothing()
        self._add_readings = str(add.compile(self._engine))
        self._set_estimates, self._set_facts = self._upsert(estimates), self._upsert(facts)
        self._set_findings = self._upsert(findings)
        self._add_asides = self._insert(set_aside).on_conflict_do_nothing()
        with live_schema.opened(self._engine) as connection:
            self.facts = live_schema.read_facts(connection) or self._create(connection)
            self._check_timeline()
            if self.facts["version"] == "1":
                self._upgrade(connection)
            self._list(connection, channels)

    def write(self, batch: Transaction) -> None:
        """All or nothing. Writing a batch twice does no harm."""
        readings = [each for uplink in batch.uplinks for each in self._readings(uplink)]
        with self._engine.begin() as connection:
            asides = batch.asides
            if readings:
                added = connection.exec_driver_sql(self._add_readings, readings).rowcount
                if added < len(readings):
                    asides = asides + self._contradicting(connection, batch.uplinks)
            if asides:
                rows = [row for aside in asides for row in self._aside_rows(aside)]
                connection.execute(self._add_asides, rows)
            if batch.superseded:
                cell = [estimates.c[key] == sa.bindparam(key) for key in ("time", "channel")]
                stale = estimates.delete().where(*cell, estimates.c.flag != "suspect")
                connection.execute(stale, [self._key(*cell) for cell in batch.superseded])
            if batch.changes:
                told = list(map(self._estimate, batch.changes.values()))
                connection.execute(self._set_estimates, told)
            self._write_findings(connection, batch)
            closed = {} if batch.closed is None else {"closed": str(batch.closed)}
            self._state(connection, batch.facts | closed)
            if batch.silent is not None:
                silent = live_schema.channels.c.channel.in_(batch.silent)
                connection.execute(live_schema.channels.update().values(silent=silent))

    def past(self, rows: int) -> Past | None:
        """The last `rows` closed rows and any later readings; None if nothing has been read."""
        columns = {name: column for column, name in enumerate(self._names)}
        with live_schema.opened(self._engine) as connection:
            oldest = connection.scalar(sa.select(sa.func.min(measurements.c.time)))
            if oldest is None:
                return None
            first = self._timeline.row(oldest * 1000)
            closed = int(live_schema.read_facts(connection).get("closed", first - 1))
            first = max(first, closed - rows + 1)
            uplinks = [
                Uplink(at * 1000, received * 1000, {columns[channel]: value})
                for _, channel, at, value, received in live_schema.read_measurements(
                    connection, self._time(first)
                )
                if channel in columns
            ]
            if uplinks and (heard := self._timeline.row(uplinks[0].tick)) <= closed:
                first = heard  # the empty rows after a stray time must not count as history
            pending = np.zeros((closed + 1 - first, len(columns)), dtype=bool)
            query = sa.select(estimates.c.time, estimates.c.channel).where(
                estimates.c.time >= self._time(first), estimates.c.flag == "provisional"
            )
            for time, channel in connection.execute(query):
                if channel in columns:
                    pending[self._timeline.row(time * 1000) - first, columns[channel]] = True
            return Past(first, closed, uplinks, pending, self._findings_since(connection, first))

    def close(self) -> None:
        self._engine.dispose()

    def _create(self, connection: sa.Connection) -> dict[str, str]:
        self._check_unused(connection, *live_schema.schema.tables, "series")
        live_schema.schema.create_all(connection)
        connection.exec_driver_sql(f"CREATE VIEW series AS {live_schema.SERIES}")
        told = {"version": str(live_schema.VERSION), "id": uuid.uuid4().hex}
        self._state(connection, told := told | self._timeline_facts())
        return told

    def _upgrade(self, connection: sa.Connection) -> None:
        """From version 1 to 2. No stored row changes."""
        self._check_unused(connection, set_aside.name, findings.name)
        live_schema.schema.create_all(connection, [set_aside, findings])
        for name in live_schema.OF_FINDINGS:
            column = sa.schema.CreateColumn(estimates.c[name]).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE estimates ADD COLUMN {column}")
        if self._engine.dialect.name == "sqlite":
            connection.exec_driver_sql("DROP VIEW IF EXISTS series")
            connection.exec_driver_sql(f"CREATE VIEW series AS {live_schema.SERIES}")
        else:  # this keeps the rights granted on it, and the views built on it
            connection.exec_driver_sql(f"CREATE OR REPLACE VIEW series AS {live_schema.SERIES}")
        self.facts["version"] = "2"
        self._state(connection, {"version": "2"})
        log.info("Upgrading the store %s to schema version 2.", self.name)

    def _check_unused(self, connection: sa.Connection, *tables: str) -> None:
        if taken := list(filter(sa.inspect(connection).has_table, tables)):
            raise InputError(
                f"The database {self.name} has a table {taken[0]} that is not gapmend's. "
                "Rename it, or give the store a database of its own."
            )

    def _state(self, connection: sa.Connection, told: dict[str, str]) -> None:
        if told:
            connection.execute(self._set_facts, [{"name": k, "value": v} for k, v in told.items()])

    def _list(self, connection: sa.Connection, channels: Sequence[Channel]) -> None:
        live_schema.check_units(connection, {each.name: each.unit for each in channels})
        stored = {
            row.channel: row.unit for row in connection.execute(live_schema.channels.select())
        }
        listed = []
        for position, each in enumerate(channels):
            if each.unit and stored.get(each.name) == "":
                log.warning(
                    "%s had no unit. Its stored readings too now count as %s.", each.name, each.unit
                )
            unit = each.unit or stored.get(each.name, "")
            listed.append(
                {"channel": each.name, "position": position, "unit": unit, "silent": False}
            )
        connection.execute(self._upsert(live_schema.channels), listed)

    def _write_findings(self, connection: sa.Connection, batch: Transaction) -> None:
        for each in batch.findings:  # in turn, since a misfit may begin and end in one batch
            connection.execute(self._set_findings, finding_row(each, self._time))
        if batch.superseded:  # a gap that late readings have closed leaves nothing to look at
            own, time = findings.c, sa.bindparam("time", type_=live_schema.Moment())
            left = sa.exists().where(
                estimates.c.channel == own.channel, estimates.c.time.between(own.start, own.end)
            )
            # A measured exceedance stands. Its message is part of its key, as for any finding.
            names = {self._names[column] for _, column in batch.superseded}
            of_gaps = (own.message == m for m in {m for k in names for m in self._of_gaps[k]})
            closed = findings.delete().where(
                own.channel == sa.bindparam("channel"),
                time.between(own.start, own.end),
                *(own.code != str(code) for code in (Code.JUMP, Code.MODEL_MISFIT)),
                sa.or_(own.code != str(Code.TRIGGER), *of_gaps),
                ~left,
            )
            connection.execute(closed, [self._key(*cell) for cell in batch.superseded])

    def _findings_since(self, connection: sa.Connection, first: int) -> list[Finding]:
        def row(time: int | None) -> int | None:
            return None if time is None else self._timeline.row(time * 1000)

        own, codes = findings.c, {str(code): code for code in Code}
        query = findings.select().where(
            own.end.is_(None) | (own.end >= self._time(first)), own.code.in_(codes)
        )
        return [
            Finding(codes[f.code], f.message, f.size or nan, f.channel, row(f.start), row(f.end))
            for f in connection.execute(query.order_by(own.start))
        ]

    def _contradicting(self, connection: sa.Connection, uplinks: list[Uplink]) -> list[Aside]:
        """The readings whose channel and time are stored with another value."""
        columns = measurements.c
        times = {self._time(self._timeline.row(uplink.tick)) for uplink in uplinks}
        query = sa.select(columns.measured_at, columns.channel, columns.value)
        rows = connection.execute(query.where(columns.time.in_(times)))
        stored = {(at, channel): value for at, channel, value in rows}
        return [
            Aside(received, live_schema.iso_text(tick), "", SAME_TIME, {column: value})
            for tick, received, readings in uplinks
            for column, value in readings.items()
            if stored.get((tick // 1000, self._names[column]), value) != value
        ]

    def _aside_rows(self, aside: Aside) -> list[dict[str, Any]]:
        shared = {"stamp": aside.stamp, "sender": aside.sender, "reason": aside.reason}
        return [
            {"received_at": aside.received // 1000, "channel": self._names[k], "value": v} | shared
            for k, v in aside.readings.items()
        ]

    def _timeline_facts(self) -> dict[str, str]:
        return {"step": repr(self._timeline.step), "origin": str(self._timeline.origin)}

    def _check_timeline(self) -> None:
        if not self._timeline_facts().items() <= self.facts.items():
            step, origin = float(self.facts["step"]), np.datetime64(int(self.facts["origin"]), "ns")
            raise InputError(
                f"The store {self.name} has a row every {duration_text(step)} ({step!r} s) from "
                f"{origin}Z. Give the site file that step and origin, or name a new store."
            )

    def _upsert(self, table: sa.Table) -> Any:
        insert = self._insert(table)
        others = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=others)

    def _time(self, row: int) -> int:
        return self._timeline.tick(row) // 1000

    def _key(self, row: int, column: int) -> dict[str, Any]:
        return {"time": self._time(row), "channel": self._names[column]}

    def _readings(self, uplink: Uplink) -> list[tuple[Any, ...]]:
        """In the order of the table's columns."""
        times = (self._timeline.tick(self._timeline.row(uplink.tick)), uplink.tick, uplink.received)
        row, measured, received = (self._moment(tick // 1000) for tick in times)
        names, readings = self._names, uplink.readings
        return [(row, names[k], measured, value, received) for k, value in readings.items()]

    def _estimate(self, change: Change) -> dict[str, Any]:
        texts = {name: getattr(change, name) for name in TEXTS}
        return self._key(change.row, change.column) | amounts_of(change) | texts


def amounts_of(change: Change) -> dict[str, float | None]:
    """The estimate and its bounds. A suspect reading is no estimate."""
    if change.flag == "suspect" or isnan(change.value):
        return dict.fromkeys(("estimate", "lower", "upper"))
    return {"estimate": change.value, "lower": change.lower, "upper": change.upper}


def finding_row(finding: Finding, time_of: Callable[[int], object]) -> dict[str, Any]:
    """With None for what is not known, since JSON has no NaN."""
    end = None if finding.end is None else time_of(finding.end)
    size = None if isnan(finding.size) else float(finding.size)
    return described(finding) | {"start": time_of(finding.start), "end": end, "size": size}


def _configure_sqlite(connection: Any, _: object) -> None:
    """Readers do not block the stream, a commit outlasts a power cut, and so does the schema."""
    connection.isolation_level = None  # the driver would begin no transaction for CREATE
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
