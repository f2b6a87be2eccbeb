"""A live store's measurements as a table. Its estimates are never read."""

import tomllib
from pathlib import Path

import pandas as pd

from gapmend.io.options import ReadOptions
from gapmend.io.table import SetAside, Table, column_of
from gapmend.support.errors import InputError, import_extra

SECOND_READING = "an earlier reading holds its row"


def read_store(path: Path, options: ReadOptions) -> Table:
    """`path` is a SQLite store, or a site file that names a store."""
    sa = import_extra("sqlalchemy", "live")
    from gapmend.io.formats import live_schema

    named = path.name
    if path.suffix.lower() == ".toml":
        named = tomllib.loads(path.read_text("utf-8-sig")).get("live", {}).get("store")
    url = live_schema.store_url(named, path)
    title = live_schema.name_of(url)
    if url.drivername == "sqlite" and not Path(title).is_file():
        raise InputError(f"There is no store {title}. It is made by: gapmend live {path}")
    with live_schema.opened(sa.create_engine(url, poolclass=sa.NullPool)) as connection:
        if not live_schema.read_facts(connection):
            raise InputError(f"{title} is not a store of gapmend live. Export its table as CSV.")
        listed = connection.execute(live_schema.channels.select().order_by("position")).all()
        rows = live_schema.read_measurements(connection)
    long = pd.DataFrame(rows, columns=live_schema.measurements.c.keys())
    for name in ("time", "measured_at"):
        long[name] = pd.to_datetime(long[name], unit="us", utc=True)
    second = long.duplicated(["time", "channel"])
    wide = long[~second].pivot(index="time", columns="channel", values="value")
    wide = wide.reindex(columns=[each.channel for each in listed]).rename_axis(None)
    return Table.of(
        path.name,
        ["time", *wide.columns],
        [column_of(wide.index), *(column_of(wide[name]) for name in wide)],
        time=("time",),
        units={each.channel: each.unit for each in listed if each.unit},
        set_aside=tuple(
            SetAside(f"{path.name}, {at}", SECOND_READING, f"{channel},{value}")
            for channel, at, value in long.loc[
                second, ["channel", "measured_at", "value"]
            ].to_numpy()
        ),
    )
