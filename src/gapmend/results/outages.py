"""One finding for one outage, and one for many that are alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapmend.inputs.site import Acknowledgement
from gapmend.record.clock import SECOND
from gapmend.record.codes import Code
from gapmend.results.findings import GAP_CODES, MOST_ALIKE, SEVERITIES, time_text
from gapmend.results.rulings import acknowledged, clock_of
from gapmend.support.arrays import Ints
from gapmend.support.text import listing

SAME_STRETCH = 0.8  # of their joint span, that two channels' gaps share if they are one outage
GRAVITY = {code.value: place for place, code in enumerate(Code)}  # within one severity

Row = dict[Any, Any]


def with_outages(
    table: pd.DataFrame, entries: Sequence[Acknowledgement], step: float
) -> pd.DataFrame:
    """The gravest first, with a number for each `outage`.

    One that is acknowledged by its time and the code that it is shown with is cleared whole.
    """
    order = np.lexsort((table["code"].map(GRAVITY), table["severity"].map(SEVERITIES.index)))
    table = table.iloc[order].reset_index(drop=True)
    table["outage"] = _outages(table, round(step * SECOND))
    shown = table.assign(code=table.groupby("outage")["code"].transform("first"))
    timed = [each for each in entries if (each.time, each.end) != (None, None)]
    reasons = acknowledged(shown, timed).where(table["count"] == 1, table["acknowledgement"])
    return table.assign(acknowledgement=reasons)


def _outages(table: pd.DataFrame, step: int) -> Ints:
    numbers, grave = np.arange(len(table)), table["severity"] != "note"
    starts, stops = clock_of(table["start"]).ticks, clock_of(table["end"]).ticks + step
    code, channel = table["code"].to_numpy(), table["channel"].to_numpy()
    run = table["run"].to_numpy() if "run" in table else np.zeros(len(table))
    loose = (grave & table["code"].isin(GAP_CODES)).to_numpy(copy=True)
    one_run = "run" not in table  # a jump's times do not say which run it is in
    for jump in np.flatnonzero(grave & (code == Code.JUMP) & one_run):
        inside = loose & (channel == channel[jump]) & (code != Code.UNFILLED)
        inside &= (starts > starts[jump]) & (stops < stops[jump])
        numbers[inside], loose[inside] = jump, False
    # Channels that have parted, where either may have left, have the same times and message.
    parted: dict[Any, int] = {}
    for k in np.flatnonzero(code == Code.DRIFT).tolist():
        numbers[k] = parted.setdefault((starts[k], stops[k], table["message"][k]), k)
    # What is to be acted on is told for each channel.
    apart = {(channel[k], starts[k]) for k in np.flatnonzero(loose & (table["severity"] == "act"))}
    going_on: dict[Any, list[int]] = defaultdict(list)
    for k in sorted(np.flatnonzero(loose).tolist(), key=lambda k: (starts[k], stops[k])):
        kind = run[k], code[k] == Code.UNFILLED, channel[k] * ((channel[k], starts[k]) in apart)
        firsts = going_on[kind] = [each for each in going_on[kind] if stops[each] >= starts[k]]
        for first in firsts:
            earlier, later = sorted((stops[first], stops[k]))
            if earlier - starts[k] >= SAME_STRETCH * (later - starts[first]):
                numbers[k] = first
                break
        else:
            firsts.append(k)
    return numbers


def gathered(table: pd.DataFrame, stakes: Mapping[str, float]) -> pd.DataFrame:
    """A row for each outage of `with_outages`, and one for many alike in the same channels."""
    outages: dict[Any, list[Row]] = defaultdict(list)
    alike: dict[Any, list[list[Row]]] = defaultdict(list)
    for row in table.to_dict("records"):
        outages[row["outage"], row["acknowledgement"]].append(row)
    for key, rows in outages.items():
        first, names = rows[0], frozenset(row["channel"] for row in rows)
        joins = first["severity"] != "note" and first["code"] in (*GAP_CODES, Code.JUMP)
        alike[(first["code"], names, first["acknowledgement"]) if joins else key].append(rows)
    found = [
        _as_one(group, stakes)
        for own in alike.values()
        for group in ([own] if len(own) > MOST_ALIKE else [[rows] for rows in own])
    ]
    return pd.DataFrame(found, columns=table.columns).astype(table.dtypes)


def _as_one(outages: list[list[Row]], stakes: Mapping[str, float]) -> Row:
    """The gravest code, and every channel and message. The size is of the channel named first."""
    gravest, rows = outages[0][0], [row for own in outages for row in own]
    rows.sort(
        key=lambda row: (
            row["code"] != gravest["code"],
            -round(np.nan_to_num(abs(row["size"]) / stakes.get(row["channel"], 1)), 9),
            row["channel"],
        )
    )
    names = list(dict.fromkeys(row["channel"] for row in rows))
    where: dict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        where[row["message"]][row["channel"]] = None
    texts = [
        text + f" (in {listing(own, 3)})" * (len(own) < len(names)) for text, own in where.items()
    ]
    message = "; ".join(texts).replace(".; ", ". Also, ")
    if (count := sum(max(row["count"] for row in own) for own in outages)) > 1:
        message = f"{count:,} like this, the largest at {time_text(rows[0]['worst'])}: {message}"
    ends = {"start": min(row["start"] for row in rows), "end": max(row["end"] for row in rows)}
    return rows[0] | ends | {"channel": ", ".join(names), "message": message, "count": count}


def parts_of(findings: pd.DataFrame, singles: pd.DataFrame) -> pd.DataFrame:
    """As notes, the `singles` that are told in a finding with other channels or other times."""
    place = ["channel", "start", "end"]
    told = pd.MultiIndex.from_frame(singles[place]).isin(pd.MultiIndex.from_frame(findings[place]))
    parts = singles[~told & (singles["severity"] != "note")]
    message = "Part of a graver finding that covers this channel and time: " + parts["message"]
    return parts.assign(severity="note", message=message)
