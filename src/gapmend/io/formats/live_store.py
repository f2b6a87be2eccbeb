"""A live store's measurements as a table. Its estimates are never read."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gapmend.io.options import ReadOptions
from gapmend.io.table import SetAside, Table, column_of
from gapmend.support.errors import InputError, import_extra

SECOND_READING = "an earlier reading holds its row"
STRAY_TIME = "its time lies far from the rest (was the sender's clock reset?)"
FAR = 1000  # steps without a reading, which part one spell from the next
YEAR = 365 * 86400e6  # times are microseconds here


class Spell(NamedTuple):
    """Rows with no very long pause between them."""

    start: int
    end: int
    rows: int
    first_received: int
    last_received: int


def read_store(path: Path, options: ReadOptions) -> Table:
    """`path` is a SQLite store, or a site file that names a store."""
    sa = import_extra("sqlalchemy", "live")
    from gapmend.io.formats import live_schema

    site, url = {}, live_schema.file_url(path)
    if path.suffix.lower() == ".toml":
        site = tomllib.loads(path.read_text("utf-8-sig"))
        named = site.get("live", {}).get("store")
        url = live_schema.store_url(named if named is None else str(named), path)
    title = live_schema.name_of(url)
    if url.drivername == "sqlite" and not Path(title).is_file():
        raise InputError(f"There is no store {title}. It is made by: gapmend live {path}")
    with live_schema.opened(sa.create_engine(url, poolclass=sa.NullPool)) as connection:
        if not (facts := live_schema.read_facts(connection)):
            raise InputError(f"{title} is not a store of gapmend live. Export its table as CSV.")
        listed = connection.execute(live_schema.channels.select().order_by("position")).all()
        live_schema.check_units(connection, {c.channel: _unit(site, c.channel) for c in listed})
        rows = live_schema.read_measurements(connection)
        query = live_schema.set_aside.select().order_by("received_at", "channel")
        refused = connection.execute(query).all() if facts["version"] != "1" else []
    if refused and not rows:
        raise InputError(
            f"{title} has no measurements. Its {len(refused):,} readings are in the table "
            f"set_aside, the last because {refused[-1].reason}."
        )
    long = pd.DataFrame(rows, columns=live_schema.measurements.c.keys())
    stray = _strays(long, float(facts["step"]) * 1e6)
    for name in ("time", "measured_at"):
        long[name] = pd.to_datetime(long[name], unit="us", utc=True)
    second = long.duplicated(["time", "channel"]) & ~stray
    wide = long[~second & ~stray].pivot(index="time", columns="channel", values="value")
    wide = wide.reindex(columns=[each.channel for each in listed]).rename_axis(None)
    return Table.of(
        path.name,
        ["time", *wide.columns],
        [column_of(wide.index), *(column_of(wide[name]) for name in wide)],
        time=("time",),
        units={each.channel: each.unit for each in listed if each.unit},
        set_aside=(
            *_listed(path, long[stray], STRAY_TIME),
            *(_refused(path, each) for each in refused),
            *_listed(path, long[second], SECOND_READING),
        ),
    )


def _unit(site: dict[str, Any], channel: str) -> str:
    """The unit that a site file gives a channel, whose own table counts before any pattern."""
    tables = site.get("channels", {})
    matching = [key for key in tables if fnmatchcase(channel, key.replace("[", "[[]"))]
    units = [tables[key].get("unit") for key in sorted(matching, key=lambda key: "*" not in key)]
    return next(filter(None, reversed(units)), "")


def _listed(path: Path, long: pd.DataFrame, reason: str) -> list[SetAside]:
    return [
        SetAside(f"{path.name}, {at}", reason, f"{channel},{value}")
        for channel, at, value in long[["channel", "measured_at", "value"]].to_numpy()
    ]


def _refused(path: Path, row: Any) -> SetAside:
    received = pd.Timestamp(row.received_at, unit="us", tz="UTC").floor("s")
    place = f"{path.name}, {row.stamp or 'no time'}, received {received}"
    return SetAside(place, row.reason, f"{row.channel},{row.value}")


def _strays(long: pd.DataFrame, step: float) -> "pd.Series[bool]":
    """The readings whose times cannot belong to this record. `long` is in order of time."""
    numbers = (long["time"].diff() > FAR * step).cumsum()
    if not numbers.any():
        return numbers > 0
    columns = {"time": ["min", "max", "nunique"], "received_at": ["min", "max"]}
    spells = [Spell(*each) for each in long.groupby(numbers).agg(columns).to_numpy().tolist()]
    handful = max(3, sum(each.rows for each in spells) // 100)
    # A clock that is reset goes back, so the newest spell of any size is the one to trust.
    main = max(range(len(spells)), key=lambda k: (min(spells[k].rows, handful + 1), k))
    kept, strays = spells[main], []
    for number in (*reversed(range(main)), *range(main + 1, len(spells))):
        if _is_stray(spell := spells[number], kept, spell.rows <= handful):
            strays.append(number)
        else:
            kept = kept._replace(start=min(kept.start, spell.start), end=max(kept.end, spell.end))
    return numbers.isin(strays)


def _is_stray(spell: Spell, kept: Spell, few: bool) -> bool:
    """Readings that came on time, or in their turn, were parted from the rest by an outage."""
    pause = max(kept.start - spell.end, spell.start - kept.end)
    if few and pause > 10 * (kept.end - kept.start):
        return True
    late = spell.end < kept.start and spell.last_received - spell.end > pause / 2
    out_of_turn = spell.last_received > kept.first_received
    return late and pause > 5 * (spell.end - spell.start) and (few or out_of_turn or pause > YEAR)
