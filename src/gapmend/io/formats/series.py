"""From the series in a binary file to one table: those that share a time, side by side."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.io.columns.names import names_time, words_of
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, column_of
from gapmend.record.clock import SECOND
from gapmend.support.errors import InputError
from gapmend.support.text import listing

# What writers call these, as `words_of` spells them.
STEP = r"delta( [tx])?|d ?t|step|increment|sampl(e|ing) (interval|period)"
RATE = r"fs|sr|rate|sampl(e|ing) ?(rate|freq(uency)?)"
START = r"start|t 0|x 0"
UNIT = r"y?units?|unit string"
LABELS = r"labels?|names|columns|channels|channel names"
CODE = r"fill value|missing value"


@dataclass(frozen=True)
class Trace:
    """An unbroken piece of one channel."""

    name: str
    unit: str
    samples: np.ndarray
    step: float  # seconds
    start: int = 0  # nanoseconds, from 1970 if dated
    dated: bool = False
    group: str = ""

    @property
    def path(self) -> str:
        return f"{self.group}/{self.name}" if self.group else self.name


@dataclass(frozen=True)
class Series:
    """An array that may be a time, a channel, or several channels."""

    array: np.ndarray
    attributes: Mapping[str, Any] = field(default_factory=dict)  # its own, and its groups'

    def told(self, keys: str, kind: Any = int | float) -> list[Any]:
        """The entries of this kind in the attributes with one of these names."""
        found = (v for key, v in self.attributes.items() if re.fullmatch(keys, words_of(key)))
        entries = (entry for value in found for entry in np.ravel(value).tolist())
        decoded = (e.decode(errors="replace") if isinstance(e, bytes) else e for e in entries)
        return [entry for entry in decoded if isinstance(entry, kind)]

    @property
    def step(self) -> float | None:
        steps = self.told(STEP) + [1 / rate for rate in self.told(RATE) if rate]
        return next((float(step) for step in steps if step > 0), None)

    @property
    def unit(self) -> str:
        return next(iter(self.told(UNIT, str)), "")

    def columns(self, name: str, length: int) -> dict[str, np.ndarray]:
        """Each series in the array, whose time runs along the axis of that length."""
        array = self.array.astype(self.array.dtype.newbyteorder("="), copy=False)
        if array.dtype.kind != "M" and (codes := self.told(CODE)):
            array = np.where(np.isin(array, codes), np.nan, array)
        if array.ndim == 1:
            return {name: array}
        matrix = array if len(array) == length else array.T
        labels = self.told(LABELS, str)
        if not len(labels) == len(set(labels)) == matrix.shape[1]:
            labels = [f"{name} {number + 1}" for number in range(matrix.shape[1])]
        return dict(zip(labels, matrix.T, strict=True))

    def traces(self, path: str) -> Iterator[Trace]:
        start = round(next(iter(self.told(START)), 0) * SECOND)
        for name, samples in self.columns(_leaf(path), max(self.array.shape)).items():
            yield Trace(name, self.unit, samples, self.step or 1.0, start, group=_group(path))


def _leaf(path: str) -> str:
    return path.rpartition("/")[2]


def _group(path: str) -> str:
    return path.rpartition("/")[0]


def _chosen(paths: Iterable[str], options: ReadOptions, title: str) -> list[str]:
    """The series that `--dataset` names: by name, by the group that holds them, or by a pattern."""
    every, found = list(paths), []
    for wanted in options.dataset:
        part = wanted.strip("/").replace("[", "[[]")
        matches = [path for path in every if fnmatchcase(f"/{path}/", f"*/{part}/*")]
        if not matches:
            raise InputError(f"{title} has no dataset {wanted!r}. It has: {listing(every)}.")
        found += matches
    return list(dict.fromkeys(found or every))


def table_of_series(every: dict[str, Series], options: ReadOptions, title: str) -> Table:
    """The arrays that run along one time: a time array's, or that of a step given beside them."""
    usable = {
        path: each
        for path, each in every.items()
        if each.array.ndim in (1, 2) and each.array.size > 1 and each.array.dtype.kind in "iufM"
    }
    clocks = [path for path, each in usable.items() if _is_clock(path, each.array, options)]
    paths = [path for path in _chosen(usable, options, title) if path not in clocks]
    if not paths:
        raise InputError(f"{title} holds no time series. It has: {listing(every) or 'nothing'}.")
    timed = {path: clock for path in paths if (clock := _clock_of(path, clocks, usable))}
    if not timed and (stepped := [path for path in paths if usable[path].step]):
        traces = [trace for path in stepped for trace in usable[path].traces(path)]
        return table_of_traces(traces, ReadOptions(), title)
    times = set(timed.values()) or {max(usable[path].array.shape) for path in paths}
    if len(times) > 1:
        raise InputError(
            f"{title} holds series on different times: {listing(timed or paths)}. "
            "Choose those of one with --dataset."
        )
    paths = [*set(timed.values()), *(timed or paths)]
    return _side_by_side({path: usable[path] for path in paths}, title)


def _is_clock(path: str, array: np.ndarray, options: ReadOptions) -> bool:
    if options.time:
        return _leaf(path) in options.time
    return array.ndim == 1 and (array.dtype.kind == "M" or names_time(_leaf(path)))


def _clock_of(path: str, clocks: list[str], series: dict[str, Series]) -> str | None:
    """The time array of the right length, from the same group if there is one."""
    fitting = [clock for clock in clocks if len(series[clock].array) in series[path].array.shape]
    return max(fitting, key=lambda clock: _group(clock) == _group(path), default=None)


def _side_by_side(series: dict[str, Series], title: str) -> Table:
    length = max(next(iter(series.values())).array.shape)
    leaves_differ = len(set(map(_leaf, series))) == len(series)
    names, columns, units = [], [], {}
    for path, each in series.items():
        for name, cells in each.columns(_leaf(path) if leaves_differ else path, length).items():
            names.append(name)
            columns.append(column_of(cells))
            units[name] = each.unit
    return Table.of(title, names, columns, units=units, notes={"datasets": list(series)})


def table_of_traces(
    traces: Sequence[Trace], options: ReadOptions, title: str, zone: str | None = None
) -> Table:
    """Traces side by side. Where two overlap, their rows repeat, to be merged like any others."""
    wanted = _chosen((trace.path for trace in traces), options, title)
    traces = [trace for trace in traces if trace.path in wanted and len(trace.samples)]
    if not traces:
        raise InputError(f"{title} holds no time series.")
    first = min(traces, key=lambda trace: trace.start)
    if others := [trace.path for trace in traces if abs(trace.step / first.step - 1) > 1e-4]:
        raise InputError(
            f"{title} holds series at several rates: {first.path} at {1 / first.step:g} Hz, unlike "
            f"{listing(dict.fromkeys(others))}. Choose those of one rate with --dataset."
        )
    names_differ = len({trace.name for trace in traces}) == len({trace.path for trace in traces})
    pieces, units, step = defaultdict(list), {"time": "s"}, first.step * SECOND
    for trace in traces:
        name, slot = (
            trace.name if names_differ else trace.path,
            round((trace.start - first.start) / step),
        )
        pieces[name].append(pd.Series(trace.samples, range(slot, slot + len(trace.samples))))
        units[name] = trace.unit
    frame = _aligned({name: pd.concat(own) for name, own in pieces.items()})
    ticks = first.start + np.rint(frame.index.get_level_values(0).to_numpy() * step).astype(
        np.int64
    )
    time = pa.array(ticks, pa.timestamp("ns", zone)) if first.dated else pa.array(ticks / SECOND)
    columns = [time, *(column_of(frame[name]) for name in pieces)]
    return Table.of(title, ["time", *pieces], columns, units=units, time=("time",))


def _aligned(channels: "dict[str, pd.Series[Any]]") -> pd.DataFrame:
    if all(each.index.is_unique for each in channels.values()):
        return pd.DataFrame(channels)
    numbered = {
        name: each.set_axis([each.index, each.groupby(level=0).cumcount()])
        for name, each in channels.items()
    }
    return pd.DataFrame(numbered)
