"""The first thing read: whether a trigger was passed, and whether the record can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gapmend.evaluation.summary import share_text
from gapmend.record.codes import Code
from gapmend.report.page import rounded_text
from gapmend.report.trigger_tables import is_still_past
from gapmend.results.findings import unanswered
from gapmend.results.summary import Summary
from gapmend.results.summary_text import verdict
from gapmend.support.text import counted, listing


@dataclass(frozen=True)
class Status:
    grade: str  # act, check, or nothing
    headline: str
    lines: list[str]

    @classmethod
    def of(cls, summary: Summary, moving: Sequence[int]) -> Self:
        # The table of findings, which follows at once, has each trigger's own sentence.
        triggers = summary.triggers
        rest = verdict(summary)[len(triggers.lines) :]
        lines = [*_movement(summary, moving), *triggers.caveats, _availability(summary), *rest]
        return cls(*_headline(summary), lines)


def _headline(summary: Summary) -> tuple[str, str]:
    """A passed trigger heads the report even once it is acknowledged."""
    open_ones, crossings = unanswered(summary.findings), summary.exceedances
    grade = min(open_ones["severity"], default="")
    passed = crossings["channel"][crossings["basis"] == "measured"].unique()
    still: dict[str, list[str]] = {}
    for each in filter(is_still_past, summary.triggers.found):
        still.setdefault(each.channel.name, []).append(each.trigger.label)
    if still:
        names = listing((f"{name} ({listing(labels)})" for name, labels in still.items()), 4)
        others = listing((name for name in passed if name not in still), 4)
        earlier = f". Passed earlier: {others}" * bool(others)
        return "act", f"Still past a trigger level at the last reading: {names}{earlier}"
    if len(passed):
        return grade or "check", f"Trigger levels were passed at {listing(passed, 4)}"
    if (open_ones["code"] == Code.TRIGGER).any():
        return grade, "A trigger level may have been passed"
    if grade:
        return grade, "Check the findings below before relying on this record"
    if summary.findings.query("severity != 'note'")["acknowledged"].any():
        return "", "No findings but those acknowledged"
    return "", "No findings need attention"


def _movement(summary: Summary, moving: Sequence[int]) -> list[str]:
    told = []
    for row in (
        summary.channel_table.iloc[list(moving)].dropna(subset="net_change").to_dict("records")
    ):
        text = f"{row['channel']} {rounded_text(row['net_change'])} {row['unit']}".strip()
        if row["jumps"]:
            text += f" (with {counted(int(row['jumps']), 'jump')} that may not be movement)"
        told.append(text)
    return [f"Net movement in the period: {listing(told, 6)}."] if told else []


def _availability(summary: Summary) -> str:
    stats = summary.channel_table.dropna(subset="availability")
    if stats.empty:
        return "No sensor was in service."
    worst = stats.iloc[int(stats["availability"].argmin())]
    text = f"{share_text(stats['availability'].mean())} of the expected readings were measured."
    if worst["availability"] < stats["availability"].max():
        share = share_text(worst["availability"])
        text += f" The least complete sensor is {worst['channel']}, at {share}."
    return text
