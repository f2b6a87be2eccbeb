"""Exceedances as findings, and in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapmend.inputs.site import Acknowledgement
from gapmend.record.channel import Channel, Trigger
from gapmend.record.codes import Code
from gapmend.results.findings import MOST_ALIKE, time_text
from gapmend.results.rulings import acknowledged
from gapmend.results.triggers.exceedances import Exceedances
from gapmend.results.triggers.watched import Basis
from gapmend.support.text import counted

LEAST_TO_ACT_ON = 0.05  # the probability in a gap; that of a level at the end of a 90% interval
CHATTER = 12  # exceedances with no more safe readings than this between them are one finding

Row = dict[str, Any]  # of a table of findings


def trigger_findings(
    found: Sequence[Exceedances], entries: Sequence[Acknowledgement], run_names: Sequence[str]
) -> list[Row]:
    """The measured come first. The gap table already warns of those that are `crossed`."""
    rows = [
        row
        for basis in (Basis.MEASURED, Basis.SUSPECT, Basis.ESTIMATED)
        for each in found
        if basis in each.table["basis"].to_numpy()
        for row in _findings(each, basis, entries)
    ]
    for row in rows:
        run = row.pop("run")
        row |= {"run": run_names[run]} if len(run_names) else {}
    return rows


def _findings(
    found: Exceedances, basis: Basis, entries: Sequence[Acknowledgement]
) -> Iterator[Row]:
    table, trigger = _to_act_on(found, basis), found.trigger
    about = {"code": Code.TRIGGER.value, "severity": "act", "channel": found.channel.name}
    about["trigger"] = trigger.label
    table = table.assign(**about, acknowledgement="", timed=True)
    # One that has gone further since it was acknowledged has its peak outside those times.
    at_peak = table.assign(start=table["peak_time"], end=table["peak_time"])
    table["acknowledgement"] = acknowledged(table if basis else at_peak, entries)
    for (reason, crossed), alike in table.groupby(["acknowledgement", "crossed"]):
        apart = (alike["safe"].diff() > CHATTER) | (alike["run"].diff() != 0)
        for _, own in alike.groupby(apart.cumsum() * (apart.sum() <= MOST_ALIKE)):
            ranked = own.sort_values(["probability", "height"], ascending=False, kind="stable")
            worst = ranked.iloc[0]
            yield about | {
                "start": own["start"].min(),
                "end": own["end"].max(),
                "size": max(worst["height"] - trigger.sign * trigger.level, 0.0),
                "message": _message(found, basis, own, worst),
                "acknowledgement": reason,
                "count": len(own),
                "run": worst["run"],
                "crossed": crossed,
            }


def _to_act_on(found: Exceedances, basis: Basis) -> pd.DataFrame:
    """A gap in or beside a measured exceedance is no news."""
    table = found.table
    if basis == Basis.ESTIMATED:
        measured = table["basis"] == Basis.MEASURED
        told = measured.groupby([table["run"], table["safe"]]).transform("any")
        table = table[~told & (table["probability"] >= LEAST_TO_ACT_ON)]
    return table[table["basis"] == basis]


def _message(found: Exceedances, basis: Basis, own: pd.DataFrame, worst: "pd.Series[Any]") -> str:
    start, end = own["start"].min(), own["end"].max()
    title, when = title_of(found.channel, found.trigger), _span(start, end)
    peak = amount(found.channel, found.trigger, worst["peak"])
    peak += f" at {time_text(worst['peak_time'])}" * bool(start != end)
    if basis == Basis.ESTIMATED:
        chance = _percent(worst["probability"])
        where = f" at {time_text(worst['start'])}, and less in the others" * (len(own) > 1)
        places = counted(len(own), "gap" if found.trigger.on == "value" else "estimated period")
        return (
            f"{title} may have been passed unseen in {places} {when}. "
            f"The probability is {chance}{where}."
        )
    if basis == Basis.SUSPECT:
        return (
            f"{title} was passed by suspect readings {when}, with a peak of {peak}. They may be "
            "real, and need to be confirmed or excluded."
        )
    times = f" {len(own):,} times" * (len(own) > 1)
    ends = {"first": own["safe"].iloc[0] == 0, "last": own["safe"].iloc[-1] == found.safe}
    past = " and ".join(end for end, is_past in ends.items() if is_past)
    open_ended = f" It is past at the {past} reading here." * bool(past)
    return f"{title} was passed{times} {when}, with a peak of {peak}.{open_ended}" + _earlier(
        found, own
    )


def _earlier(found: Exceedances, own: pd.DataFrame) -> str:
    """Estimates that lead up to the first reading past the level may date the passing sooner."""
    table, first = found.table, own.iloc[0]
    before = table[(table["safe"] == first["safe"]) & (table["run"] == first["run"])]
    before = before[(before["start"] < first["start"]) & (before["probability"] >= LEAST_TO_ACT_ON)]
    if before.empty:
        return ""
    since, chance = time_text(before["start"].min()), _percent(before["probability"].max())
    return f" Estimates from {since} give a probability of {chance} that it was passed sooner."


def _percent(probability: float) -> str:
    return f"{min(probability, 0.99):.0%}"


def title_of(channel: Channel, trigger: Trigger) -> str:
    condition = f"{trigger.condition} {unit_of(channel, trigger)}".strip()
    return f"Trigger {trigger.name} ({condition})" if trigger.name else f"The trigger {condition}"


def amount(channel: Channel, trigger: Trigger, value: float) -> str:
    """With enough digits to tell it from the level."""
    apart = max(abs(value - trigger.level), 1e-9 * abs(value), 1e-300)
    digits = int(np.clip(np.log10(max(abs(value), apart) / apart) + 3, 4, 12))
    return f"{float(f'{value:.{digits}g}'):.12g} {unit_of(channel, trigger)}".strip()


def unit_of(channel: Channel, trigger: Trigger) -> str:
    return f"{channel.unit} a day".strip() if trigger.on == "rate" else channel.unit


def _span(start: Any, end: Any) -> str:
    return (
        f"at {time_text(end)}" if start == end else f"from {time_text(start)} to {time_text(end)}"
    )
