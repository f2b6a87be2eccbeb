"""The gap table: a row for each run of cells that are not plain measurements, by channel and time.

channel, start, stop   the channel's position, and its rows (stop exclusive)
flag, kind, method     a `Flag`; the kind of gap; the methods that filled it
reason, detail         a `Reason`, and the text that goes into its wording
checks                 a bit for each of `checks_of(channel)` that applies
whole_start, whole_stop   only where the rows are part of a record: see `whole_extents`
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from gapmend.record.channel import Channel
from gapmend.record.codes import Code, Reason
from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.record import Flag
from gapmend.support.arrays import Floats, Ints, Texts, no_texts

PLACE = ["channel", "start", "stop"]
FATE = ["flag", "method", "reason", "detail", "checks"]
TEXTS = ["kind", "method", "detail"]
KIND_NAMES = np.array([kind.name.lower() for kind in GapKind], dtype=object)
REASONS = {
    Reason.NONE: "{}",
    Reason.TOO_LONG: "too long to rehearse{}; --max-gap allows it",
    Reason.OVER_MAX_GAP: "longer than max_gap{}",
    Reason.BEFORE_FIRST_READING: "before the first reading; --edges allows it",
    Reason.AFTER_LAST_READING: "after the last reading; --edges allows it",
    Reason.SUSPECTS_AT_EDGE: "only suspect readings lie on one side, so a fill would be a forecast",
    Reason.NO_READINGS: "the channel has no usable reading here",
    Reason.VETOED: "vetoed: {}",
    Reason.NOT_FOR_FILLING: "this {} channel is not filled",
    Reason.DISPUTED: "the fill depends on whether the suspect readings beside it{} are real; "
    "confirm or exclude them in the site file",
    Reason.OVER_TOLERANCE: "the interval is wider than the tolerance of ±{}",
    Reason.KEPT_AS_ISSUED: "kept as issued",
    Reason.OUT_OF_SERVICE: "not in service: {}",
    Reason.HANDOVER: "between the old sensor's last reading and the new one's first",
    Reason.SPIKE: "a spike",
    Reason.WILD: "far outside the channel's range, or a dropout to zero",
    Reason.STUCK: "stuck at one value",
    Reason.OUT_OF_BOUNDS: "outside the channel's bounds",
    Reason.EXCLUDED: "excluded: {}",
    Reason.READ_OUT_OF_SERVICE: "read while the sensor was not in service: {}",
}
# Suspect readings beside a gap are part of it, so these reasons must name them.
_WITH_SUSPECTS = {
    Reason.TOO_LONG: " with the suspect readings beside it ({})",
    Reason.OVER_MAX_GAP: " with the suspect readings beside it ({})",
    Reason.DISPUTED: " ({})",
}
CHECKS = {
    Code.JUMP_IN_GAP: "the level jumps inside the gap",
    Code.LONG_BLACKOUT: "every channel was out for a long time, so an event may have passed unseen",
    Code.NEIGHBOUR_UNUSUAL: "another channel shows an event or a fault during the gap",
    Code.BESIDE_SUSPECTS: "it was filled without the suspect readings beside it",
    Code.RATE_CHANGE: "the rate differs across the gap",
    Code.NEAR_EXTREME: "the gap lies near the channel's extreme, where a sensor may over-range",
    Code.NO_BETTER_THAN_MEAN: "in tests such fills were no better than the channel's mean",
    Code.UNCHECKED_INTERVAL: "the interval could not be checked, and is a cautious guess",
    Code.WIDE_INTERVAL: "the interval spans most of the channel's range",
}
BITS = {code: 1 << number for number, code in enumerate(CHECKS)}


def checks_of(channel: Channel) -> list[tuple[Code, str]]:
    levels = channel.trigger_levels
    crossings = (f"the interval crosses the trigger level {level:g}" for level in levels)
    return [*CHECKS.items(), *((Code.TRIGGER, message) for message in crossings)]


def crossed_triggers(channel: Channel, lower: Floats, upper: Floats) -> Ints:
    """For each cell, the bits of the trigger levels inside its interval."""
    levels = np.array(channel.trigger_levels)
    crossed = (lower[:, None] <= levels) & (levels <= upper[:, None])
    return crossed @ (1 << len(CHECKS) + np.arange(len(levels)))


def unfilled_table(gaps: Gaps, kinds: Ints, reason: Ints, detail: Texts) -> pd.DataFrame:
    """The table of these gaps while none is filled."""
    texts = {"kind": KIND_NAMES[kinds], "method": no_texts(len(gaps)), "detail": detail}
    return pd.DataFrame(
        {name: getattr(gaps, name) for name in PLACE}
        | {"flag": np.int8(Flag.MISSING), "reason": reason, "checks": np.int64(0)}
        | {name: pd.Series(cells, dtype=object) for name, cells in texts.items()}
    )


def revise(table: pd.DataFrame, labels: Any, **cells: Any) -> None:
    for column, value in cells.items():
        if table[column].dtype == "category":
            table[column] = table[column].astype(object)
        table.loc[labels, column] = value


def compact(table: pd.DataFrame) -> pd.DataFrame:
    """With its texts as categories, which a million rows copy and compare much faster."""
    return table.assign(**{name: _coded(*pd.factorize(table[name])) for name in TEXTS})


def leave_missing(table: pd.DataFrame, labels: Any, reason: Any, detail: Any = "") -> None:
    revise(table, labels, flag=Flag.MISSING, method="", reason=reason, detail=detail, checks=0)


def overlapping(table: pd.DataFrame, start: int, stop: int) -> pd.DataFrame:
    return table[(table["start"] < stop) & (table["stop"] > start)]


def of_channel(table: pd.DataFrame, column: int) -> pd.DataFrame:
    return table.iloc[slice(*table["channel"].searchsorted([column, column + 1]))]


def whole_extents(table: pd.DataFrame) -> Ints:
    """Each run's start and stop (2 × runs), as they were before the record was cut."""
    names = ["whole_start", "whole_stop"] if "whole_start" in table else ["start", "stop"]
    return np.array([table[name].to_numpy(int) for name in names])


def in_gap_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Texts that are `compact` in all of them stay so."""
    coded = [name for name in TEXTS if all(each[name].dtype == "category" for each in tables)]
    texts = {name: _end_to_end([each[name].array for each in tables]) for name in coded}
    whole = pd.concat([each.drop(columns=coded) for each in tables], ignore_index=True)
    order = _keys(whole["channel"], whole["start"]).argsort(kind="stable")
    return whole.assign(**texts)[tables[0].columns].take(order).reset_index(drop=True)


def _end_to_end(columns: list[Any]) -> Any:
    """A table that was saved and loaded holds its categories as another type of text."""
    return union_categoricals([_coded(each.codes, each.categories) for each in columns])


def _coded(which: np.ndarray, texts: Any) -> Any:
    return pd.Categorical.from_codes(which, pd.Index(list(texts), dtype="object"), validate=False)


def _keys(columns: Any, rows: Any) -> Ints:
    return np.asarray((np.asarray(columns, np.int64) << 40) + np.asarray(rows, np.int64))


def rows_holding(table: pd.DataFrame, rows: Ints, columns: Ints) -> Ints:
    """The table's row for each of some cells that are not plain measurements."""
    keys = _keys(table["channel"], table["start"])
    return np.searchsorted(keys, _keys(columns, rows), side="right") - 1


def gaps_in(table: pd.DataFrame, bounds: Ints) -> Gaps:
    channel, start, stop = (table[name].to_numpy(int) for name in PLACE)
    return Gaps.at(channel, start, stop, bounds)


def reason_texts(table: pd.DataFrame) -> tuple[Texts, Ints]:
    """The distinct reasons in words, and which of them each row has."""
    channel, start, stop, flag, reason = (
        table[n].to_numpy(int) for n in (*PLACE, "flag", "reason")
    )
    which, details = pd.factorize(table["detail"])
    suspicion, beside = np.where(reason >= Reason.SPIKE, reason, 0), np.zeros_like(reason)
    touching = np.flatnonzero((channel[1:] == channel[:-1]) & (start[1:] == stop[:-1]))
    beside[touching] = suspicion[touching + 1]
    beside[touching + 1] = np.maximum(beside[touching + 1], suspicion[touching])
    shape = len(details) + 1, len(Reason), len(Reason), len(Flag)
    which, keys = pd.factorize(np.ravel_multi_index((which, reason, beside, flag), shape))
    texts = []
    for number, code, other, fate in zip(*np.unravel_index(keys, shape), strict=True):
        detail = details[number]
        if other and code in _WITH_SUSPECTS:
            detail = _WITH_SUSPECTS[code].format(REASONS[other].removesuffix(": {}"))
        replaces = fate == Flag.FILLED and code >= Reason.SPIKE
        texts.append("replaces a suspect reading: " * bool(replaces) + REASONS[code].format(detail))
    return np.array(texts, dtype=object), which


def warning_texts(table: pd.DataFrame, channels: Sequence[Channel]) -> tuple[Texts, Ints]:
    """The distinct lists of checks in words, and which of them each row has."""
    which, keys = pd.factorize(table["checks"] * len(channels) + table["channel"])
    texts = [
        "; ".join(text for k, (_, text) in enumerate(checks_of(channels[column])) if bits >> k & 1)
        for bits, column in zip(*np.divmod(keys, len(channels)), strict=True)
    ]
    return np.array(texts, dtype=object), which
