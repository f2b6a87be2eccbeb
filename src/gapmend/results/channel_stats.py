"""What was measured on each channel: its last reading, availability, extremes and net change."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapmend.record.channel import Channel
from gapmend.record.clock import stamps_of
from gapmend.record.record import Flag
from gapmend.results.period import Period
from gapmend.support.arrays import Floats
from gapmend.support.text import listing

if TYPE_CHECKING:
    from gapmend.results.result import Result

SLIGHT = 1e-3  # of the measured range; a fill beyond an extreme by less is no new one


def silences(result: "Result") -> list[tuple[int, int, int]]:
    whole = (result.history or result).prepared
    return (result.period or Period.of(whole, None, None)).silences(whole)


def channel_stats(result: "Result") -> pd.DataFrame:
    """A row for each channel, from sound measurements alone."""
    whole = result.history or result
    expected = len(result.prepared.record) + sum(steps for *_, steps in silences(result))
    so_far = stamps_of(whole.prepared.grid.clock) <= (
        result.period.last if result.period else 2**63 - 1
    )
    rows = []
    for column, channel in enumerate(result.prepared.record.channels):
        counts = np.bincount(result.filled_arrays.flags[:, column], minlength=len(Flag))
        row: dict[str, Any] = {"channel": channel.name, "unit": channel.unit}
        row |= {flag.name.lower(): counts[flag] for flag in Flag}
        row["availability"] = counts[Flag.MEASURED] / expected
        read = np.flatnonzero((whole.flag_codes[:, column] == Flag.MEASURED) & so_far)
        if len(read):
            row |= {"last_time": whole.times[read[-1]], "last": whole.values[read[-1], column]}
        read = np.flatnonzero(result.flag_codes[:, column] == Flag.MEASURED)
        if len(read):
            readings = result.values[read, column]
            for name, at in (("minimum", readings.argmin()), ("maximum", readings.argmax())):
                row |= {name: readings[at], f"{name}_time": result.times[read[at]]}
            if not result.prepared.record.runs:
                row["net_change"] = _net_change(channel, readings)
        rows.append(row)
    limits = ["minimum", "minimum_time", "maximum", "maximum_time", "net_change"]
    counted = [flag.name.lower() for flag in Flag]
    columns = ["channel", "unit", *counted, "availability", "last", "last_time", *limits]
    return pd.DataFrame(rows, columns=columns)


def joint_channel_stats(
    earlier: pd.DataFrame, later: pd.DataFrame, channels: Sequence[Channel]
) -> pd.DataFrame:
    """That of two periods, one straight after the other. Its availability is left to be found."""
    rows = []
    for old, new, channel in zip(
        earlier.to_dict("records"), later.to_dict("records"), channels, strict=True
    ):
        row = new if pd.isna(old["last"]) else old
        row = row | {name: old[name] + new[name] for name in (each.name.lower() for each in Flag)}
        if pd.notna(old["last"]) and pd.notna(new["last"]):
            beaten = new["minimum"] < old["minimum"], new["maximum"] > old["maximum"], True
            for name in compress(("minimum", "maximum", "last"), beaten):
                row |= {key: new[key] for key in (name, f"{name}_time")}
            changes = np.nan_to_num([old["net_change"], new["net_change"]])
            between = _net_change(channel, np.array([old["last"], new["last"] - changes[1]]))
            row["net_change"] = changes.sum() + between
        rows.append(row)
    return pd.DataFrame(rows)


def _net_change(channel: Channel, readings: Floats) -> float:
    if channel.kind in ("rain", "status") or len(readings) < 2:
        return np.nan
    if channel.kind == "angle":
        readings = np.unwrap(readings, period=channel.turn)
    return float(readings[-1] - readings[0])


def extremes(result: "Result", flag: Flag) -> Floats:
    """2 × 2 × channels: the highest of minus the values and of the values, among the measured
    cells and among those with this flag. Those of a record's parts combine by their maximum."""
    found = np.full((2, 2, result.values.shape[1]), -np.inf)
    for each, own in zip((Flag.MEASURED, flag), found, strict=True):
        values = np.where(result.flag_codes == each, result.values, np.nan)
        np.fmax(own, [-np.fmin.reduce(values), np.fmax.reduce(values)], out=own)
    return found


def _beyond(found: Floats, channels: Sequence[Channel]) -> list[str]:
    measured, others = found
    read = np.flatnonzero(np.isfinite(measured[0]))
    slack = SLIGHT * measured[:, read].sum(axis=0) + 1e-12 * np.abs(measured[1, read])
    beyond = read[(others[:, read] > measured[:, read] + slack).any(axis=0)]
    return [channels[column].name for column in beyond if channels[column].kind != "angle"]


def beyond_the_measured(result: "Result", flag: Flag) -> list[str]:
    """The channels whose highest or lowest value has this flag, and is not a measurement."""
    return _beyond(extremes(result, flag), result.prepared.record.channels)


def extreme_warnings(filled: Floats, channels: Sequence[Channel]) -> tuple[str, ...]:
    """From the `extremes` of the filled cells."""
    names = _beyond(filled, channels)
    text = f"A fill sets the highest or lowest value of {listing(names)}. Quote measured extremes."
    return (text,) if names else ()
