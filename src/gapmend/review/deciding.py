"""From what was chosen on the page to entries of the site file."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, tzinfo
from typing import Any, Literal

import pandas as pd

from gapmend.engine.gap_table import CHECKS
from gapmend.inputs.site import Site
from gapmend.inputs.site.moments import against
from gapmend.inputs.site.shares import share_of
from gapmend.record.codes import Code
from gapmend.results.findings import time_text
from gapmend.results.rulings import clock_of
from gapmend.review.site_view import SiteView
from gapmend.support.errors import InputError

Action = Literal["event", "confirm", "exclude", "veto", "acknowledge"]
Recurrence = Literal["year", "month"]
Entry = dict[str, Any]

# What may be decided of a finding, besides acknowledging it.
ACTIONS: dict[str, tuple[Action, ...]] = {
    Code.JUMP: ("event",),
    Code.SUSPECT: ("confirm", "exclude"),
    Code.DRIFT: ("exclude",),
    **dict.fromkeys(CHECKS, ("veto",)),
}


def actions_for(view: SiteView, finding: Any) -> tuple[Action, ...]:
    # Of two sensors that have parted, either may be the wrong one.
    is_pair = finding.code == Code.DRIFT and len(view.names_in(finding)) > 1
    own = () if is_pair else ACTIONS.get(finding.code, ())
    if finding.settled:
        return () if finding.code == Code.SUSPECT or finding.is_event else own
    return own if finding.severity == "note" else (*own, "acknowledge")


def has_parts(finding: Any) -> bool:
    """Whether it tells of several gaps or jumps as one."""
    is_gathered = finding.code in (Code.JUMP, Code.UNFILLED, *CHECKS) and finding.severity != "note"
    return bool(is_gathered and finding.count > 1)


def parts_of(view: SiteView, finding: Any) -> pd.DataFrame:
    """The single gaps or jumps of a finding, and none of another that lies among them."""
    table, names = view.findings, view.names_in(finding)
    codes = CHECKS if finding.code in CHECKS else (finding.code,)
    table = table[(table["logger"] == finding.logger) & table["code"].isin(codes)]
    table = table[(table["start"] >= finding.start) & (table["end"] <= finding.end)]
    parts: pd.DataFrame = table[table["is_part"] & table["channel"].isin(names)]
    for other in table[(table["severity"] != "note") & (table.index != finding.Index)].itertuples():
        if (other.start, other.end) != (finding.start, finding.end):
            inside = (parts["start"] >= other.start) & (parts["end"] <= other.end)
            parts = parts[~(inside & parts["channel"].isin(view.names_in(other)))]
    return parts.drop_duplicates(["channel", "start", "end"])


def entries_for(
    view: SiteView, action: Action, findings: pd.DataFrame, every: Recurrence | None = None
) -> list[Entry]:
    """Channels that have the same times share an entry."""
    shared: dict[tuple[tuple[str, Any], ...], dict[str, None]] = {}
    for finding in findings.itertuples():
        if action not in actions_for(view, finding):
            raise InputError("That cannot be decided of this finding any more. Look at it again.")
        for names, start, end in _places(view, action, finding):
            keys: Entry = {"start": stored(start), "end": stored(end, is_end=True)}
            if action == "event":  # at the first reading of the new level
                keys = _recurring(view, finding, end, every) if every else {"time": stored(end)}
            elif action == "acknowledge":
                named = {"trigger": finding.trigger} if finding.trigger else {}
                keys = {"code": finding.code} | named | keys
            shared.setdefault(tuple(keys.items()), {}).update(dict.fromkeys(names))
    return [({"channels": list(own)} if own else {}) | dict(keys) for keys, own in shared.items()]


def _recurring(view: SiteView, finding: Any, time: Any, every: Recurrence) -> Entry:
    """From the first such day in the record, on the logger's own clock."""
    clock = view.loggers[finding.logger].filled.whole.prepared.grid.clock
    if not clock.dated:
        raise InputError("This record has no dates, so nothing in it recurs by the calendar.")
    time = (time.tz_convert(clock.zone) if clock.zone else time).tz_localize(None)
    opening, step = clock.time(0).tz_localize(None), 12 if every == "year" else 1
    months = range(0, 12 * (time.year - opening.year + 1), step)
    earlier = (time - pd.DateOffset(months=each) for each in months)
    first = min((e for e in earlier if e > opening and e.day == time.day), default=time)
    return {"time": stored(first), "every": every}


def _places(view: SiteView, action: Action, finding: Any) -> Iterator[tuple[list[str], Any, Any]]:
    """What lies between a finding's parts must not be ruled on with them."""
    names = view.names_in(finding)
    in_parts = has_parts(finding) or (action != "acknowledge" and len(names) > 1)
    if action == "acknowledge" and in_parts:
        table = view.findings
        alike = table[(table["code"] == finding.code) & (table["shelf"] == "open")]
        alike = alike[(alike["start"] <= finding.end) & (alike["end"] >= finding.start)]
        in_parts = sum(not {*names}.isdisjoint(view.names_in(e)) for e in alike.itertuples()) > 1
    if not in_parts:
        yield names, finding.start, finding.end
        return
    parts = parts_of(view, finding)
    if parts.empty:
        raise InputError("Its parts cannot be told apart. Mark each stretch on the plot instead.")
    yield from (([str(part.channel)], part.start, part.end) for part in parts.itertuples())


def emptied(view: SiteView, veto: Entry) -> Iterator[Entry]:
    """An acknowledgement that covers, whole, the filled gaps that a veto touches."""
    for logger in view.loggers:
        gaps = logger.filled.whole.gaps
        gaps = gaps[(gaps["flag"] == "filled") & gaps["channel"].isin(veto["channels"])]
        for key, other, side in (("start", "end", 0), ("end", "start", 1)):
            if key in veto and len(gaps):
                gaps = gaps[against(veto[key], clock_of(gaps[other]))[side]]
        if len(gaps):
            times = {"start": stored(gaps["start"].min()), "end": stored(gaps["end"].max(), True)}
            yield {"channels": list(gaps["channel"].unique()), "code": Code.UNFILLED.value} | times


def stored(time: Any, is_end: bool = False) -> datetime | float:
    """A row's time for the site file, which holds microseconds. The row stays inside."""
    if not isinstance(time, pd.Timestamp):
        return float(time)
    rest = pd.Timedelta(-time.nanosecond % 1000 if is_end else -time.nanosecond, "ns")
    return datetime.fromisoformat((time + rest).isoformat())


def moment_text(time: Any, is_end: bool = False) -> str:
    """As `moment_from` reads it."""
    exact = stored(time, is_end)
    return repr(exact) if isinstance(exact, float) else time_text(pd.Timestamp(exact))


def moment_from(text: str | None, dated: bool, zone: tzinfo | None) -> date | float | None:
    """A time that was typed. Without an offset, it is on the clock of the plots."""
    if text is None:
        return None
    try:
        if not dated:
            return float(text.removesuffix("s"))
        if len(text := text.strip()) <= len("2024-05-06"):
            return date.fromisoformat(text)
        time = datetime.fromisoformat(text)
    except ValueError:
        example = (
            "2024-05-06 10:30, or a whole day as 2024-05-06" if dated else "seconds, such as 12.5"
        )
        raise InputError(f"“{text}” is not understood. Write the time as {example}.") from None
    return datetime.fromisoformat(time.replace(tzinfo=time.tzinfo or zone).isoformat())


def check_site(view: SiteView, site: Site) -> None:
    """Refuse a site file with which some logger could no longer be filled."""
    for logger in view.loggers:
        grid = logger.filled.whole.prepared.grid
        others: Sequence[str] = [n for e in view.loggers if e is not logger for n in e.names]
        share_of(site, logger.names, others).apply(grid.record, grid.clock[grid.on_grid])


def check_unshared(view: SiteView, chosen: set[tuple[Any, str]]) -> None:
    """The site file knows channels by name alone. `chosen` has loggers' numbers, and names."""
    names = {name for _, name in chosen}
    for number, logger in enumerate(view.loggers):
        for name in logger.names:
            if name in names and (number, name) not in chosen:
                raise InputError(
                    f"{logger.title} also has a channel called {name}, and this would apply to "
                    "both. Rename the column in one file, or leave it alone there, under Files."
                )
