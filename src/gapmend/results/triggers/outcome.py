"""All that a summary tells of the triggers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gapmend.inputs.prepared import Prepared
from gapmend.record.codes import Finding
from gapmend.results.trigger_directions import assumptions
from gapmend.results.triggers.exceedances import Exceedances, Pieces, exceedance_table
from gapmend.results.triggers.findings import Row, trigger_findings
from gapmend.support.text import counted, listing

MOST_LINES = 8


@dataclass(frozen=True, eq=False)
class TriggerOutcome:
    found: list[Exceedances]  # of each trigger
    prepared: Prepared

    @classmethod
    def of(cls, pieces: Sequence[Pieces], prepared: Prepared) -> Self:
        """`pieces` are those of each part of the record in turn."""
        parts: dict[object, list[Pieces]] = {}
        for each in pieces:
            parts.setdefault((each.channel.name, each.trigger), []).append(each)
        return cls(list(map(Exceedances.joined, parts.values())), prepared)

    @cached_property
    def table(self) -> pd.DataFrame:
        no_times = self.prepared.times_at(np.zeros(0, dtype=np.int64))
        return exceedance_table(self.found, no_times, self._run_names)

    @property
    def assumptions(self) -> list[Finding]:
        channels = {each.channel.name: each.channel for each in self.found}
        return list(assumptions(channels.values()))

    @property
    def findings(self) -> list[pd.DataFrame]:
        """One table or none, of those that the gap table lacks."""
        rows = [row for row in self._rows if not row["crossed"]]
        return [pd.DataFrame(rows).drop(columns="crossed")] if rows else []

    @property
    def warnings(self) -> list[str]:
        """The findings that need attention, the measured first."""
        lines = [_line(row) for row in self._rows if not row["acknowledgement"]]
        rest = f"There are {len(lines) - MOST_LINES:,} more findings about triggers."
        return [*lines[:MOST_LINES], rest] if len(lines) > MOST_LINES + 1 else lines

    @property
    def lines(self) -> list[str]:
        """For the head of a summary: what was passed, what may have been, and what is not known."""
        answered = [row for row in self._rows if row["acknowledgement"]]
        lines = self.warnings + [
            f"{_line(row)} Acknowledged: {row['acknowledgement']}" for row in answered[:MOST_LINES]
        ]
        return lines + self.caveats

    @property
    def caveats(self) -> list[str]:
        """That no trigger was passed, and where that is not known."""
        if not self.found:
            return []
        lines = []
        if not self.table["basis"].isin(["measured", "suspect"]).any():
            lines.append("No reading passed a trigger.")
        blind = self.table[self.table["basis"] == "missing"]
        if count := len(blind.drop_duplicates(["channel", "start", "end"])):
            lines.append(
                f"Whether a trigger was passed is not known in {counted(count, 'place')} without a "
                f"usable value, in {listing(blind['channel'].unique(), 3)}."
            )
        return lines

    def label_of(self, channel: str, message: str) -> str:
        """Of the trigger that a finding tells of, if any. A reason may follow its own words."""
        own = (row for row in self._rows if row["channel"] == channel)
        return next((row["trigger"] for row in own if message.startswith(row["message"])), "")

    @cached_property
    def _rows(self) -> list[Row]:
        return trigger_findings(self.found, self.prepared.acknowledgements, self._run_names)

    @property
    def _run_names(self) -> Sequence[str]:
        readings = self.prepared.source.readings
        return () if readings.run is None else readings.run_names


def _line(row: Row) -> str:
    run = f" in run {row['run']}" if "run" in row else ""
    return f"{row['channel']}{run}: {row['message']}"
