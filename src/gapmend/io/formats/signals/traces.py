"""From pieces of channels, each with its own start and step or its own times, to one table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.io import questions
from gapmend.io.formats.signals.inventory import Inventory
from gapmend.io.table import SetAside, Table, column_of, unique_names
from gapmend.record.clock import SECOND
from gapmend.record.codes import Code
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError
from gapmend.support.text import counted, listing

SAME_MOMENT = 0.25  # of a step
OVERLAPS = "the clock stepped back, and an earlier sample has its time"


@dataclass(frozen=True, eq=False)
class Trace:
    """A piece of one channel."""

    name: str
    unit: str
    samples: np.ndarray
    step: float  # seconds
    start: int = 0  # nanoseconds, from 1970 if dated
    dated: bool = False
    group: str = ""
    offsets: Ints | None = None  # each sample's time after `start`, where the file gives it
    zone: str | None = None
    carried: str = ""  # why it is no channel

    @property
    def path(self) -> str:
        return f"{self.group}/{self.name}" if self.group else self.name

    @property
    def span(self) -> tuple[int, int]:
        if self.offsets is not None:
            return self.start + int(self.offsets.min()), self.start + int(self.offsets.max())
        return self.start, self.start + round((len(self.samples) - 1) * self.step * SECOND)

    def label(self, tick: int) -> str:
        return str(pd.Timestamp(tick, tz=self.zone)) if self.dated else f"{tick / SECOND:.9g} s"


Channels = dict[str, list[Trace]]  # each one's pieces, in time order
Placed = dict[Trace, Ints]  # the time of each sample's row


def table_of_traces(traces: Sequence[Trace], inventory: Inventory) -> Table:
    """Traces side by side. Where two agree in an overlap, rows repeat, and are merged later."""
    paths = {trace.path for trace in traces if len(trace.samples)}
    for trace in traces:
        if trace.path not in paths:
            inventory.leave(trace.path, "empty")
    wanted = set(inventory.chosen(trace.path for trace in traces if trace.path in paths))
    traces = [trace for trace in traces if trace.path in wanted and len(trace.samples)]
    if not any(trace.samples.dtype.kind in "iuf" for trace in traces):
        for trace in traces:
            inventory.leave(trace.path, "not numbers")
        raise inventory.nothing_to_read()
    if (undated := [each.path for each in traces if not each.dated]) and len(undated) < len(traces):
        raise InputError(
            f"{inventory.title} holds series with dates, and others without: "
            f"{listing(dict.fromkeys(undated))}. Choose those of one kind with --dataset.",
            questions.dataset([[each.path for each in traces if each.dated], undated]),
        )
    channels = _channels(traces, inventory)
    placed = _on_stated_times(channels, _on_even_times(traces, inventory), inventory)
    (ticks, columns), first = _aligned(channels, placed, inventory), traces[0]
    time = (
        pa.array(ticks, pa.timestamp("ns", first.zone)) if first.dated else pa.array(ticks / SECOND)
    )
    names = unique_names(["time", *channels])
    pieces = dict(zip(names[1:], channels.values(), strict=True))
    table = Table.of(
        inventory.title,
        names,
        [time, *map(column_of, columns)],
        units={"time": "s"} | {name: _unit(own, inventory) for name, own in pieces.items()},
        time=("time",),
        carried={name: own[0].carried for name, own in pieces.items() if own[0].carried},
    )
    return inventory.entered_in(table)


def _channels(traces: Sequence[Trace], inventory: Inventory) -> Channels:
    """A name that comes again in a later group is the same channel, logged after a restart."""
    by_name: Channels = defaultdict(list)
    by_path: Channels = defaultdict(list)
    for trace in traces:
        by_name[trace.name].append(trace)
        by_path[trace.path].append(trace)
    for own in (*by_name.values(), *by_path.values()):
        own.sort(key=lambda trace: trace.span)
    restarts = [
        (one, other)
        for own in by_name.values()
        for one, other in pairwise(own)
        if one.group != other.group
    ]
    if not all(one.span[1] < other.span[0] and one.unit == other.unit for one, other in restarts):
        return by_path
    if restarts:
        inventory.joined_groups(trace.group for pair in restarts for trace in pair)
    return by_name


def _unit(own: list[Trace], inventory: Inventory) -> str:
    stated = [trace for trace in own if trace.unit]
    for one, other in pairwise(stated):
        if one.unit != other.unit:
            raise InputError(
                f"{inventory.title}: the unit of {one.path} changes from {one.unit} to "
                f"{other.unit} at {other.label(other.span[0])}. Split the file there."
            )
    return stated[0].unit if stated else ""


def _on_even_times(traces: Sequence[Trace], inventory: Inventory) -> Placed:
    """Traces that run together share their rows. One that starts after a break has its own."""
    placed: Placed = {}
    leader, end, moved = None, 0, []
    even_ticks = cache(_even_ticks)  # channels that share their times then share one array
    for trace in sorted((t for t in traces if t.offsets is None), key=lambda t: t.start):
        count = len(trace.samples)
        if leader is None or not (trace.start <= end or _continues(trace, leader, end)):
            leader, end = trace, trace.start
        elif not _same_rate(trace, leader):
            raise _several_rates(inventory, leader.path, leader.step, trace.path, trace.step)
        step = leader.step * SECOND
        slot = round((trace.start - leader.start) / step)
        placed[trace] = ticks = even_ticks(leader.start, step, slot, count)
        end = max(end, int(ticks[-1]))
        if abs(int(ticks[0]) - trace.start) > SAME_MOMENT * step:
            moved.append(trace)
    if moved:
        message = (
            f"from {moved[0].label(moved[0].start)}, the samples of "
            f"{listing(dict.fromkeys(trace.path for trace in moved))} fall between others. Their "
            "times were moved by up to half a step, so that they share the rows."
        )
        inventory.report(Code.DOUBTFUL_READING, message, sum(len(t.samples) for t in moved))
    return placed


def _even_ticks(start: int, step: float, slot: int, count: int) -> Ints:
    ticks: Ints = start + np.rint(np.arange(slot, slot + count) * step).astype(np.int64)
    return ticks


def _continues(trace: Trace, leader: Trace, end: int) -> bool:
    late = (trace.start - end) / (leader.step * SECOND) - 1
    return abs(late) < SAME_MOMENT and _same_rate(trace, leader)


def _same_rate(trace: Trace, leader: Trace) -> bool:
    return abs(trace.step / leader.step - 1) < min(1e-4, SAME_MOMENT / len(trace.samples))


def _several_rates(
    inventory: Inventory, one: str, step: float, other: str, its: float
) -> Exception:
    return InputError(
        f"{inventory.title} holds series at several rates: {one} at {1 / step:.9g} Hz, and {other} "
        f"at {1 / its:.9g} Hz. Choose those of one rate with --dataset.",
        questions.dataset([[one], [other]]),
    )


def _on_stated_times(channels: Channels, placed: Placed, inventory: Inventory) -> Placed:
    """Samples with times of their own keep them, unless another channel has a row just there."""
    stated = {t: t.start + t.offsets for c in channels.values() for t in c if t.offsets is not None}
    if not stated:
        return placed
    rows = np.unique(np.concatenate([np.empty(0, np.int64), *placed.values()]))
    leader = next(iter(placed or stated)).path
    for own in channels.values():
        if not (pieces := [trace for trace in own if trace in stated]):
            continue
        ticks = np.concatenate([stated[trace] for trace in pieces])
        if not np.array_equal(ticks, rows):
            if len(rows) > 1 and np.ptp(ticks) and ticks.min() < rows[-1] and ticks.max() > rows[0]:
                step, its = _usual_step(rows), _usual_step(ticks)
                is_channel = pieces[0].samples.dtype.kind in "iuf"
                if is_channel and not 0.8 < step / its < 1.25:
                    path = pieces[0].path
                    raise _several_rates(inventory, leader, step / SECOND, path, its / SECOND)
                ticks = _snapped(ticks, rows, SAME_MOMENT * step)
            rows = np.union1d(rows, ticks)
        ends = np.cumsum([len(trace.samples) for trace in pieces])
        placed |= zip(pieces, np.split(ticks, ends[:-1]), strict=True)
    return placed


def _usual_step(ticks: Ints) -> float:
    return float(np.median(np.diff(np.unique(ticks)).astype(float)))


def _snapped(ticks: Ints, rows: Ints, reach: float) -> Ints:
    nearest = rows[pd.Index(rows).get_indexer(pd.Index(ticks), method="nearest")]
    moved = np.where(np.abs(nearest - ticks) <= reach, nearest, ticks)
    return moved if len(np.unique(moved)) == len(np.unique(ticks)) else ticks


def _joined(own: list[Trace], placed: Placed, inventory: Inventory) -> "pd.Series[Any]":
    """One channel's samples by time, less those that a small step back of the clock doubled."""
    samples = np.concatenate([trace.samples for trace in own])
    whole = pd.Series(samples, np.concatenate([placed[trace] for trace in own]), copy=False)
    if len(own) == 1 or whole.index.is_unique:
        return whole
    clashes = whole.index.duplicated() & whole.notna().to_numpy()
    clashes &= (whole != whole.groupby(level=0).transform("first")).to_numpy()
    if not clashes.any():
        return whole
    trace, lost = own[0], whole[clashes]
    count = counted(len(lost), "sample")
    fault = f"from {trace.label(lost.index[0])}, {trace.path} has other values for {count}"
    if len(lost) > max(2, len(whole) // 20):
        raise InputError(
            f"{inventory.title}: {fault} that it already holds. Its clock was set back, or two "
            "recordings were put in one file. Export them as separate files."
        )
    message = f"{fault} that it already holds, as its clock stepped back. The earlier are used."
    inventory.report(Code.DOUBTFUL_TIME, message, len(lost), trace.name)
    inventory.set_aside += [
        SetAside(f"{inventory.title}, {trace.path} at {trace.label(tick)}", OVERLAPS, str(value))
        for tick, value in zip(lost.index, lost, strict=True)
    ]
    return whole[~clashes]


def _aligned(channels: Channels, placed: Placed, inventory: Inventory) -> tuple[Ints, list[Any]]:
    """The rows' times, and each channel's cells."""
    ticks = next(iter(placed.values()))
    if all(len(own) == 1 and placed[own[0]] is ticks for own in channels.values()):
        return ticks, [own[0].samples for own in channels.values()]
    whole = {name: _joined(own, placed, inventory) for name, own in channels.items()}
    if not all(each.index.is_unique for each in whole.values()):
        whole = {
            name: each.set_axis([each.index, each.groupby(level=0).cumcount()])
            for name, each in whole.items()
        }
    frame = pd.DataFrame(whole)
    return frame.index.get_level_values(0).to_numpy(), [frame[name] for name in channels]
