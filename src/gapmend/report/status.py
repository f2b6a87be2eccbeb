"""The first thing read: whether a trigger was passed, and whether the record can be relied on."""

from dataclasses import dataclass
from typing import Self

from gapmend.evaluation.summary import share_text
from gapmend.results.findings import unanswered
from gapmend.results.summary import Summary
from gapmend.results.summary_text import verdict
from gapmend.support.text import listing


@dataclass(frozen=True)
class Status:
    grade: str  # act, check, or nothing
    headline: str
    lines: list[str]

    @classmethod
    def of(cls, summary: Summary) -> Self:
        open_ones, crossings = unanswered(summary.findings), summary.exceedances
        grade = next(iter(sorted(open_ones["severity"])), "")
        headline = "Check the findings below before relying on this record"
        if len(passed := crossings["channel"][crossings["basis"] == "measured"].unique()):
            headline, grade = (
                f"Trigger levels were passed at {listing(passed, 4)}",
                grade or "check",
            )
        elif (open_ones["code"] == "trigger").any():
            headline = "A trigger level may have been passed"
        elif not grade:
            accepted = summary.findings.query("severity != 'note'")["acknowledged"].any()
            headline = "No findings" + (
                " but those acknowledged" if accepted else " need attention"
            )
        # The findings' own table, which follows at once, has the triggers' warnings.
        listed = summary.triggers.warnings
        lines = [line for line in verdict(summary) if line not in listed]
        return cls(grade, headline, [_availability(summary), *lines])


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
