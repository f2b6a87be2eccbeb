"""One logger's fill, with its findings as the page lists them."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from gapmend.inputs.site import Site
from gapmend.inputs.site.shares import share_of
from gapmend.record.clock import stamps_of
from gapmend.record.codes import Code, Reason
from gapmend.results.filled_record import FilledRecord
from gapmend.results.findings import gap_findings
from gapmend.results.rulings import clock_of
from gapmend.results.summary import Summary
from gapmend.review.inputs import WORDS_ONLY


@dataclass(frozen=True, eq=False)
class Logger:
    """One that only `helps` is screened but not filled, and has no findings.

    Besides those of `Result`, the findings' columns are `count`; `settled`; `is_part`, of a graver
    one; `is_event`, for a jump that was declared; and the `trigger` that was passed, if any.
    """

    title: str
    filled: FilledRecord
    summary: Summary
    findings: pd.DataFrame
    missing: pd.DataFrame  # its gaps that are left so
    helps: bool

    @classmethod
    def of(cls, title: str, filled: FilledRecord, helps: bool = False) -> Self:
        summary, gaps = Summary.of(filled), filled.gaps
        table = summary.findings_with(gap_findings(filled))
        excluded = gaps.loc[gaps["code"] == Reason.EXCLUDED.name.lower(), ["channel", "start"]]
        places = pd.MultiIndex.from_frame(table[["channel", "start"]])
        is_excluded = places.isin(pd.MultiIndex.from_frame(excluded))
        usual = table["code"].map({code.value: code.severity for code in Code})
        table = table.assign(
            settled=table["acknowledged"] | ((table["code"] == Code.SUSPECT) & is_excluded),
            is_part=(table["severity"] == "note") & (usual != "note"),
            is_event=False,
            trigger=_triggers(table, summary),
        )
        if len(events := _events(summary)):
            table = pd.concat([table, events], ignore_index=True)
        missing = gaps[gaps["flag"] == "missing"]
        return cls(title, filled, summary, table[:0] if helps else table, missing, helps)

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.filled.channels]

    def answered_by(self, site: Site) -> Self:
        """With what the site file now says that alters no number."""
        filled = _answered(self.filled.whole, site).within(self.summary.period)
        return self.of(self.title, filled, self.helps)


def _triggers(table: pd.DataFrame, summary: Summary) -> "pd.Series[str]":
    own = table[table["code"] == Code.TRIGGER]
    labels = list(map(summary.triggers.label_of, own["channel"], own["message"]))
    return pd.Series(labels, own.index, dtype=str).reindex(table.index, fill_value="")


def _events(summary: Summary) -> pd.DataFrame:
    """A declared jump is no finding any more, but is still to be seen among the settled."""
    table = summary.offset_table
    table = table[table["reason"].isin([each.reason for each in summary.prepared.events])]
    if summary.period:
        table = table[stamps_of(clock_of(table["time"])) >= summary.period.first]
    told = {"code": Code.JUMP.value, "severity": "note", "count": 1, "trigger": ""}
    flags = {"acknowledged": True, "settled": True, "is_part": False, "is_event": True}
    own = {"channel": table["channel"], "start": table["time"], "end": table["time"]}
    message = "Taken out of the total movement: " + table["reason"]
    return pd.DataFrame(own | {"size": table["offset"], "message": message} | told | flags)


def _answered(whole: FilledRecord, site: Site) -> FilledRecord:
    share = share_of(site, [each.name for each in whole.channels], None)
    own = whole.prepared.site.model_copy(update={key: getattr(share, key) for key in WORDS_ONLY})
    clocks = tuple(_answered(each, site) for each in whole.clocks)
    return replace(whole, prepared=whole.prepared.answered_by(own), clocks=clocks)
