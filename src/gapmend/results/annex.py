"""What a filled workbook tells besides the data."""

import pandas as pd
import pyarrow as pa

from gapmend.io.own_outputs import Annex
from gapmend.results.summary import Summary
from gapmend.results.summary_text import verdict

OF_A_DRAW = Annex(
    ["This is one random completion, as rough as the readings. It is not the best estimate."]
)
STITCHED = (
    "This is the stitched series: the offsets at events are taken out. Readings that were moved "
    "by an offset are coloured like estimates."
)


def annex_of(summary: Summary, estimates: pd.DataFrame, is_stitched: bool) -> Annex:
    period = [f"Period: {summary.period.label}."] if summary.period else []
    tables = {"Estimates": estimates, "Findings": summary.findings}
    return Annex(
        [*[STITCHED] * is_stitched, *period, *verdict(summary)],
        {name: pa.Table.from_pandas(own, preserve_index=False) for name, own in tables.items()},
    )
