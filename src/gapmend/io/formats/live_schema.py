"""The live store's schema, in SQLite or PostgreSQL. Every later release must open every version."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from gapmend.support.errors import InputError, import_extra

VERSION = 1
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


class Moment(sa.TypeDecorator[int]):
    """Microseconds from 1970, stored as Grafana wants them: as seconds in SQLite."""

    impl: Any = sa.Double().with_variant(sa.DateTime(timezone=True), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: int | None, dialect: sa.Dialect) -> Any:
        if value is None:
            return None
        return value / 1e6 if dialect.name == "sqlite" else EPOCH + value * MICROSECOND

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> int | None:
        if value is None:
            return None
        if dialect.name == "sqlite":
            return round(float(value) * 1e6)
        return int((value - EPOCH) // MICROSECOND)


schema = sa.MetaData()
facts = sa.Table(
    "gapmend",
    schema,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
channels = sa.Table(
    "channels",
    schema,
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("unit", sa.Text, nullable=False),
    sa.Column("silent", sa.Boolean, nullable=False),
)
measurements = sa.Table(
    "measurements",
    schema,
    sa.Column("time", Moment, primary_key=True),  # of the row
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("measured_at", Moment, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("received_at", Moment, nullable=False),
    sqlite_with_rowid=False,
)
estimates = sa.Table(
    "estimates",
    schema,
    sa.Column("time", Moment, primary_key=True),
    sa.Column("channel", sa.Text, primary_key=True),
    *(sa.Column(name, sa.Double) for name in ("estimate", "lower", "upper")),
    *(sa.Column(name, sa.Text, nullable=False) for name in ("flag", "method", "reason")),
    sqlite_with_rowid=False,
)
SERIES = """
CREATE VIEW series AS
SELECT m.time, m.channel, m.value AS measured, NULL AS estimate, NULL AS lower, NULL AS upper,
       COALESCE(e.flag, 'measured') AS flag
FROM measurements m
LEFT JOIN estimates e ON e.time = m.time AND e.channel = m.channel AND e.flag = 'suspect'
UNION ALL
SELECT e.time, e.channel, NULL, e.estimate, e.lower, e.upper, e.flag
FROM estimates e
WHERE NOT EXISTS (SELECT 1 FROM measurements m WHERE m.time = e.time AND m.channel = e.channel)
"""


def store_url(store: str | None, site: Path) -> sa.URL:
    """The database that a site file names. By default it lies beside that file."""
    if store is None or "://" not in store:
        path = site.with_suffix(".db") if store is None else site.parent / Path(store).expanduser()
        return sa.URL.create("sqlite", database=str(path))
    try:
        url = sa.make_url(store)
    except (ArgumentError, ValueError):
        raise InputError(f"{site}: live.store is not a URL like postgresql://host/name.") from None
    if url.password or "password" in url.query:
        raise InputError(f"{site}: take the password out of live.store, and set PGPASSWORD.")
    if url.get_backend_name() in ("postgres", "postgresql"):
        import_extra("psycopg", "live")
        return url.set(
            drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}
        )
    if url.drivername == "sqlite" and url.database:
        return store_url(url.database, site)
    raise InputError(f"{site}: live.store is a file's name or a postgresql:// URL.")


def name_of(url: sa.URL) -> str:
    on_host = f" on {url.host}" if url.host else ""
    return f"{url.database}{on_host}"


def cause_of(error: DBAPIError) -> str:
    """The database's own words, without the statement."""
    return " ".join(str(error.orig).split())[:300].rstrip(".")


@contextmanager
def opened(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction, whose failure is a message."""
    try:
        with engine.begin() as connection:
            yield connection
    except DBAPIError as error:
        raise InputError(
            f"Cannot use the store {name_of(engine.url)}: {cause_of(error)}."
        ) from None


def read_facts(connection: sa.Connection) -> dict[str, str]:
    """What the store says of itself; nothing if it is not a store."""
    if not sa.inspect(connection).has_table(facts.name):
        return {}
    found = {each.name: each.value for each in connection.execute(facts.select())}
    if int(found.get("version", 0)) > VERSION:
        raise InputError(
            f"The store {name_of(connection.engine.url)} has schema version {found['version']}, "
            f"and this release reads up to {VERSION}. Upgrade gapmend."
        )
    return found


def read_measurements(connection: sa.Connection, since: int = 0) -> list[Any]:
    """(time, channel, measured_at, value, received_at), with each cell's first reading first."""
    columns = measurements.c
    query = measurements.select().where(columns.time >= since)
    return list(
        connection.execute(query.order_by(columns.time, columns.received_at, columns.measured_at))
    )
