"""What a report is drawn from."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from gapmend.results.filled_record import FilledRecord
from gapmend.results.summary import Summary
from gapmend.support.arrays import Ints


@dataclass(frozen=True, eq=False)
class ReportData:
    summary: Summary
    shown: FilledRecord  # the rows to plot; of a record too large to hold, only its peaks
    gaps: pd.DataFrame  # likewise, only the longest
    unthinned: FilledRecord  # some unbroken stretches of rows, for spectra
    weights: Ints | None = None  # how many cells each of the peaks stands for

    @classmethod
    def of(cls, filled: FilledRecord, summary: Summary) -> Self:
        return cls(summary, filled, filled.gaps, filled)
