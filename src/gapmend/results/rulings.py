"""The findings that the site file has dealt with, by an acknowledgement or a declared event."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapmend.engine.offsets.placing import EVENT_LEEWAY
from gapmend.inputs.site import Acknowledgement, Event, against, is_named
from gapmend.record.clock import SECOND, Clock
from gapmend.record.codes import Code
from gapmend.support.arrays import Bools

# A fault that outlasts what was acknowledged is news.
LASTING = (Code.UNFILLED, Code.SILENT, Code.DRIFT)


def clock_of(times: "pd.Series[Any]", later: float = 0) -> Clock:
    """For a column of times, moved by some seconds."""
    if times.dtype.kind != "M":
        return Clock(np.rint((times.to_numpy(float) + later) * SECOND).astype(np.int64), False)
    ticks = times.dt.as_unit("ns").astype(np.int64).to_numpy()
    return Clock(ticks + round(later * SECOND), zone=times.dt.tz)


def _in_channels(table: pd.DataFrame, patterns: Sequence[str]) -> Bools:
    names = [name for name in table["channel"].unique() for p in patterns if is_named(name, p)]
    return table["channel"].isin(names).to_numpy(copy=True)


def acknowledged(table: pd.DataFrame, entries: Sequence[Acknowledgement]) -> "pd.Series[str]":
    """The `acknowledgement` column: the reason given for each finding, or nothing."""
    reasons = table["acknowledgement"].copy()
    for entry in entries if len(table) else ():
        own, starts, ends = _in_channels(table, entry.channels), *_ends(table)
        codes = [*entry.code, *(Code.JUMP_IN_GAP,) * (Code.JUMP in entry.code)]
        # A finding about the whole record touches every time, so it must be named.
        named = table["code"].isin(codes) if codes else table["timed"]
        if Code.UNFILLED in codes:  # a silent sensor's finding stands for its gap
            named |= (table["code"] == Code.SILENT) & (table["channel"] != "")
        own &= named.to_numpy()
        if entry.trigger is not None:
            own &= (table["trigger"] == entry.trigger).to_numpy() if "trigger" in table else False
        first, last = entry.limits
        if first is not None:
            own &= against(first, ends)[0]
        if last is not None:
            own &= against(last, starts)[1]
        if entry.end is not None:
            own &= against(entry.end, ends)[1] | ~table["code"].isin(LASTING).to_numpy()
        reasons[own & (reasons == "")] = entry.reason
    return reasons


def without_declared(table: pd.DataFrame, events: Sequence[Event], step: float) -> pd.DataFrame:
    """A jump at a declared event is no finding, and one inside a gap is acknowledged by it."""
    for event in events:
        starts, ends = _ends(table, EVENT_LEEWAY * step)
        own = _in_channels(table, event.channels)
        own &= event.occurrences(ends)[0] > event.occurrences(starts)[1]
        hidden = own & (table["code"] == Code.JUMP_IN_GAP) & (table["count"] == 1)
        table = table.assign(acknowledgement=table["acknowledgement"].mask(hidden, event.reason))
        table = table[~own | (table["code"] != Code.JUMP)]
    return table


def _ends(table: pd.DataFrame, leeway: float = 0) -> tuple[Clock, Clock]:
    return clock_of(table["start"], -leeway), clock_of(table["end"], leeway)
