"""What a filled workbook tells besides the data."""

import pandas as pd
import pyarrow as pa

from gapmend.io.own_outputs import Annex
from gapmend.results.summary import Summary
from gapmend.results.summary_text import verdict

OF_A_DRAW = Annex(
    ["This is one random completion, as rough as the readings. It is not the best estimate."]
)


def annex_of(summary: Summary, estimates: pd.DataFrame) -> Annex:
    period = [f"Period: {summary.period.label}."] if summary.period else []
    tables = {"Estimates": estimates, "Findings": summary.findings}
    return Annex(
        [*period, *verdict(summary)],
        {name: pa.Table.from_pandas(own, preserve_index=False) for name, own in tables.items()},
    )
