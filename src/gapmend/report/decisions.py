"""The decisions that the site file holds, in a client's words."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pandas as pd

from gapmend.inputs.site.channel_settings import ChannelSettings
from gapmend.inputs.site.decisions import Change, Decision
from gapmend.inputs.site.names import is_named
from gapmend.record.channel import Span, Trigger
from gapmend.record.clock import duration_text
from gapmend.report.page import Table
from gapmend.report.trigger_tables import VIEWS
from gapmend.report.wording import title_of
from gapmend.results.findings import time_text
from gapmend.support.errors import InputError
from gapmend.support.text import listing

ACTIONS = {
    "event": "Event declared",
    "exclude": "Readings excluded",
    "confirm": "Readings confirmed as real",
    "veto": "Gaps to be left missing",
    "acknowledge": "Finding acknowledged",
}
DETAILS = {
    "trigger": "“{}”,",
    "time": "at {}",
    "start": "from {}",
    "end": "to {}",
    "every": "and every {}",
    "until": "until {}",
    "offset": "with an offset of {}",
    "continues": "continuing {}",
}
SETTINGS = {
    "kind": "Type of sensor",
    "unit": "Unit",
    "fill": "Gaps are filled",
    "minimum": "Lowest possible reading",
    "maximum": "Highest possible reading",
    "turn": "Full circle",
    "max_gap": "Longest gap to fill",
    "tolerance": "Greatest uncertainty of a fill",
    "triggers": "Trigger levels",
    "installed": "In service from",
    "removed": "In service until",
}


def decisions_table(decisions: tuple[Decision, ...], names: list[str]) -> Table:
    """Those that bear on channels of these names, the oldest first."""
    rows = []
    for each in decisions:
        patterns = each.entry.table[1:2] if isinstance(each.entry, Change) else each.entry.channels
        named = [name for name in names if any(is_named(name, own) for own in patterns)]
        if (named or not each.channels) and (what := "\n".join(decision_lines(each))):
            sensors = listing(named, 8) if each.channels else "all"
            rows.append([what, sensors, each.reason, _text(each.decided) if each.decided else "–"])
    return Table(["Decision", "Sensor", "Reason", "Decided"], rows, (0, 1, 2))


def decision_lines(decision: Decision) -> Iterator[str]:
    """What was decided, and then its details."""
    entry = decision.entry
    if not isinstance(entry, Change):
        yield ACTIONS[decision.table]
        if codes := getattr(entry, "code", ()):
            yield listing(dict.fromkeys(map(title_of, codes)))
        stated = {key: getattr(entry, key, None) for key in DETAILS}
        yield " ".join(
            DETAILS[key].format(_text(own)) for key, own in stated.items() if own is not None
        )
    elif entry.table[:1] == ("channels",):
        yield "Sensor settings changed"
        for key in entry.keys:
            was = f" (was {_setting(key, entry.was[key])})" if key in entry.was else ""
            yield f"{SETTINGS.get(key, key)}: {_setting(key, entry.to.get(key))}{was}"
    elif entry.table[:1] != ("report",):
        yield "Change in which files are read, or how"


def _setting(key: str, given: Any) -> str:
    """The log of changes is not checked when the site file is loaded."""
    try:
        return _text(getattr(ChannelSettings.checked({key: given}, key), key))
    except InputError:
        return str(given)


def _text(value: Any) -> str:
    match value:
        case None | ():
            return "none"
        case bool():
            return "yes" if value else "no"
        case tuple():
            return "; ".join(map(_text, value))
        case Trigger():
            side = {1: " above", -1: " below", 0: ""}[value.sign]
            return (
                f"{value.name}{', ' * bool(value.name)}{VIEWS[value.on]}{side} {value.level:.10g}"
            )
        case Span():
            return (
                f"{value.amount:g} steps" if value.unit == "steps" else duration_text(value.amount)
            )
        case datetime():
            return time_text(pd.Timestamp(value)).replace("+00:00", " UTC")
        case float():
            return f"{value:.10g}"
    return str(value)
