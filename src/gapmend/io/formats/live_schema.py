"""The live store's schema, in SQLite or PostgreSQL. Every later release must open every version."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from sqlite3 import SQLITE_BUSY
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from gapmend.support.errors import InputError, import_extra

VERSION = 2
OF_FINDINGS = ("codes", "warning")  # columns of `estimates` since version 2
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
PASSWORD = re.compile(r"\b(password|passwd|pass|pwd)\s*=", re.IGNORECASE)


class StoreAway(InputError):
    """The database is down or busy, and may yet answer."""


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
    *(sa.Column(name, sa.Text, nullable=False, server_default="") for name in OF_FINDINGS),
    sqlite_with_rowid=False,
)
set_aside = sa.Table(  # since version 2
    "set_aside",
    schema,
    sa.Column("received_at", Moment, primary_key=True),
    sa.Column("channel", sa.Text, primary_key=True),
    sa.Column("stamp", sa.Text, primary_key=True),  # its time, as it was sent
    sa.Column("value", sa.Double, primary_key=True),
    sa.Column("sender", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)
findings = sa.Table(  # since version 2
    "findings",
    schema,
    *(sa.Column(name, sa.Text, nullable=False) for name in ("code", "severity", "channel")),
    sa.Column("start", Moment, nullable=False),
    sa.Column("end", Moment),  # none while it lasts
    sa.Column("size", sa.Double),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("acknowledged", sa.Boolean, nullable=False),
    sa.PrimaryKeyConstraint("channel", "start", "code", "message"),
    sqlite_with_rowid=False,
)
SERIES = """
SELECT m.time, m.channel, m.value AS measured, NULL AS estimate, NULL AS lower, NULL AS upper,
       COALESCE(e.flag, 'measured') AS flag
FROM measurements m
LEFT JOIN estimates e ON e.time = m.time AND e.channel = m.channel AND e.flag = 'suspect'
WHERE NOT EXISTS (
    SELECT 1 FROM measurements earlier
    WHERE earlier.time = m.time AND earlier.channel = m.channel
      AND (earlier.received_at, earlier.measured_at) < (m.received_at, m.measured_at)
)
UNION ALL
SELECT e.time, e.channel, NULL, e.estimate, e.lower, e.upper, e.flag
FROM estimates e
WHERE NOT EXISTS (SELECT 1 FROM measurements m WHERE m.time = e.time AND m.channel = e.channel)
"""


def store_url(store: str | None, site: Path) -> sa.URL:
    """The database that a site file names. By default it lies beside that file.

    No message repeats `store`, which may hold a secret.
    """
    if store is None:
        return file_url(site.with_suffix(".db"))
    if PASSWORD.search(unquote(store)):
        raise _not_a_store(site)
    if "://" not in store:
        return file_url(_file_named(store, site))
    try:
        url = sa.make_url(store)
    except (ArgumentError, ValueError):
        raise _not_a_store(site) from None
    if url.drivername == "sqlite" and url.database and not url.password:
        return store_url(url.database, site)
    # These parts are shown in messages, ours or the server's.
    if url.password or re.search("[=:;]", f"{url.username}{url.database}"):
        raise _not_a_store(site)
    if url.get_backend_name() not in ("postgres", "postgresql") or re.search(
        "[=;@]", f"{url.host}"
    ):
        raise _not_a_store(site)
    import_extra("psycopg", "live")
    return url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})


def file_url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path))


def _file_named(store: str, site: Path) -> Path:
    """A mistyped URL or a connection string must not become a file's name."""
    path = site.parent / Path(store).expanduser()
    unproven = path.name if path.parent.is_dir() else store.removeprefix(path.drive)
    if re.search("[=:]" if path.is_file() else "[=:@]", unproven):
        raise _not_a_store(site)
    return path


def _not_a_store(site: Path) -> InputError:
    return InputError(
        f"{site}: give live.store as postgresql://USER@HOST/NAME, or as a file's name without "
        "=, : or @. A password belongs in PGPASSWORD, not in the site file."
    )


def iso_text(tick: int) -> str:
    return (EPOCH + tick // 1000 * MICROSECOND).isoformat()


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
        code = getattr(error.orig, "sqlite_errorcode", None)
        away = isinstance(error, OperationalError) if code is None else code & 0xFF == SQLITE_BUSY
        raise (StoreAway if away else InputError)(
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


def check_units(connection: sa.Connection, units: Mapping[str, str]) -> None:
    """Readings that were stored in one unit are never given another."""
    for each in connection.execute(channels.select()).all():
        unit = units.get(each.channel)
        stored = sa.exists().where(measurements.c.channel == each.channel)
        if unit and each.unit and unit != each.unit and connection.scalar(sa.select(stored)):
            new, name = (text.replace("'", "''") for text in (unit, each.channel))
            raise InputError(
                f"The store {name_of(connection.engine.url)} has {each.channel} in {each.unit}, "
                f"but its unit is now given as {unit}. If the sensor's unit has changed, give the "
                "channel a new name. If the stored unit was a mistake, correct it in the store: "
                f"UPDATE channels SET unit = '{new}' WHERE channel = '{name}';"
            )


def read_measurements(connection: sa.Connection, since: int | None = None) -> list[Any]:
    """(time, channel, measured_at, value, received_at), with each cell's first reading first."""
    columns = measurements.c
    query = measurements.select().where(sa.true() if since is None else columns.time >= since)
    return list(
        connection.execute(query.order_by(columns.time, columns.received_at, columns.measured_at))
    )
