"""Facts that two checks notice, told in one row."""

from typing import Any

import numpy as np
import pandas as pd

from gapmend.record.codes import Code


def without_silent_gaps(table: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """Less the gaps left missing after a sensor has gone silent, as `findings` say it has."""
    silent = findings[findings["code"] == Code.SILENT]
    told = np.zeros(len(table), dtype=bool)
    for channel, since in zip(silent["channel"], silent["start"], strict=True):
        told |= (table["channel"] == channel) & (table["start"] >= since)
    return table[~(told & table["code"].isin([Code.UNFILLED, Code.NOT_FOR_FILLING]))]


def ending_by(table: pd.DataFrame, last: Any) -> pd.DataFrame:
    """A fault that outlasts a period is told up to its end, as a gap is."""
    lasting = table["code"].isin([Code.SILENT, Code.DRIFT]) & (table["channel"] != "")
    return table.assign(end=table["end"].mask(lasting & (table["end"] > last), last))


def with_extremes_in_suspects(table: pd.DataFrame) -> pd.DataFrame:
    """That suspect readings lie beyond the measured extremes is added to their own finding."""
    extreme = table["code"] == Code.SUSPECT_EXTREME
    suspects, messages = table[table["code"] == Code.SUSPECT], table["message"].copy()
    for row in table[extreme].to_dict("records"):
        own = suspects[suspects["channel"] == row["channel"]]
        own = own[(own["start"] <= row["start"]) & (own["end"] >= row["start"])]
        messages[own.index] = own["message"] + ". " + row["message"]
    return table.assign(message=messages)[~extreme]
