"""All that is told of a fill besides its cells and gaps. It stays small for any record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gapmend.engine.policy import Policy
from gapmend.io.table import SetAside
from gapmend.record.channel import Channel
from gapmend.record.record import Flag, Record
from gapmend.support.arrays import Ints

ALIKE = ["channel", "flag", "reason", "warning"]


@dataclass(frozen=True, eq=False)
class Summary:
    outline: tuple[str, ...]  # sentences
    channels: tuple[Channel, ...]
    steps: int
    policy: Policy
    counts: pd.DataFrame  # see `counts_of`
    rehearsal: pd.DataFrame  # as in `Result`
    notes: dict[str, Any]
    set_aside: pd.DataFrame
    rulings: pd.DataFrame
    warnings: tuple[str, ...]
    changes: tuple[str, ...] = ()  # since the previous run, in words

    @property
    def needs_attention(self) -> bool:
        """Whether there is any warning, or a gap left missing in a channel meant to be filled."""
        counts, fillable = self.counts, np.array([channel.fillable for channel in self.channels])
        left = (counts["flag"] == Flag.MISSING) & fillable[counts["channel"].to_numpy(int)]
        return bool(self.warnings or left.any() or (counts["warning"] != "").any())


def counts_of(runs: pd.DataFrame) -> pd.DataFrame:
    """How many `runs` and `cells` there are of each channel, flag, reason and warning."""
    return summed([runs[ALIKE].assign(runs=1, cells=runs["stop"] - runs["start"])])


def summed(counts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(counts).groupby(ALIKE, as_index=False)[["runs", "cells"]].sum()


def set_aside_table(rows: Sequence[SetAside]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, rows), columns=["place", "reason", "cells"])


def ruling_table(record: Record, times_at: Callable[[Ints], "pd.Index[Any]"]) -> pd.DataFrame:
    rulings = record.rulings
    ends = np.array([(each.start, each.stop - 1) for each in rulings], dtype=int).reshape(-1, 2)
    return pd.DataFrame(
        {
            "action": [each.action for each in rulings],
            "channel": [record.channels[each.channel].name for each in rulings],
            "start": times_at(ends[:, 0]),
            "end": times_at(ends[:, 1]),
            "reason": [each.reason for each in rulings],
        }
    )
