"""Formats that hold each channel as a start, a step and samples: TDMS, LVM, UFF58 and miniSEED."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.errors import InputError, import_extra
from gapmend.files.clock import SECOND
from gapmend.files.options import ReadOptions, listing
from gapmend.files.table import Table, column_of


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


def chosen(paths: Iterable[str], options: ReadOptions, title: str) -> list[str]:
    """The series that `--dataset` names: by name, by the group that holds them, or by a pattern."""
    every = list(paths)
    if not options.dataset:
        return every
    found = []
    for wanted in options.dataset:
        part = wanted.strip("/").replace("[", "[[]")
        matches = [path for path in every if fnmatchcase(f"/{path}/", f"*/{part}/*")]
        if not matches:
            raise InputError(f"{title} has no dataset {wanted!r}. It has: {listing(every)}.")
        found += matches
    return list(dict.fromkeys(found))


def table_of(
    traces: Sequence[Trace], options: ReadOptions, title: str, zone: str | None = None
) -> Table:
    """Traces side by side. Where two overlap, their rows repeat, to be merged like any others."""
    paths = [f"{trace.group}/{trace.name}".lstrip("/") for trace in traces]
    wanted = chosen(paths, options, title)
    kept = [
        (path, t)
        for path, t in zip(paths, traces, strict=True)
        if path in wanted and len(t.samples)
    ]
    if not kept:
        raise InputError(f"{title} holds no time series.")
    first = min((trace for _, trace in kept), key=lambda trace: trace.start)
    if others := [path for path, trace in kept if abs(trace.step / first.step - 1) > 1e-4]:
        raise InputError(
            f"{title} holds series at several rates: {first.name} at {1 / first.step:g} Hz, unlike "
            f"{listing(dict.fromkeys(others))}. Choose those of one rate with --dataset."
        )
    step = first.step * SECOND
    pieces: dict[str, list[tuple[np.ndarray, Trace]]] = defaultdict(list)
    short = len({trace.name for _, trace in kept}) == len({path for path, _ in kept})
    for path, trace in kept:
        slots = round((trace.start - first.start) / step) + np.arange(len(trace.samples))
        pieces[trace.name if short else path].append((slots, trace))
    slots, columns = _side_by_side(pieces)
    ticks = first.start + np.rint(slots * step).astype(np.int64)
    time = pa.array(ticks, pa.timestamp("ns", zone)) if first.dated else pa.array(ticks / SECOND)
    units = {name: own[0][1].unit for name, own in pieces.items() if own[0][1].unit}
    return Table.of(
        title, ["time", *pieces], [time, *columns], units=units | {"time": "s"}, time=("time",)
    )


def _side_by_side(
    pieces: dict[str, list[tuple[np.ndarray, Trace]]],
) -> tuple[np.ndarray, list[Any]]:
    series = {
        name: pd.concat(pd.Series(trace.samples, slots) for slots, trace in own)
        for name, own in pieces.items()
    }
    if not all(each.index.is_unique for each in series.values()):
        series = {
            name: each.set_axis([each.index, each.groupby(level=0).cumcount()])
            for name, each in series.items()
        }
    frame = pd.DataFrame(series)
    return frame.index.get_level_values(0).to_numpy(), [column_of(frame[name]) for name in frame]


def _ticks(moment: Any) -> int:
    return int(pd.Timestamp(moment).as_unit("ns").value)


def read_tdms(path: Path, options: ReadOptions) -> Table:
    file = import_extra("nptdms", "formats").TdmsFile.read(path)
    channels = [channel for group in file.groups() for channel in group.channels() if len(channel)]
    timed = [channel for channel in channels if channel.properties.get("wf_increment")]
    if not timed or any(channel.dtype.kind == "M" for channel in channels):
        from gapmend.files.arrays import Series, table_of_series

        named = {f"{c.group_name}/{c.name}": Series(c[:], c.properties) for c in channels}
        return table_of_series(named, options, path.name)
    traces = []
    for channel in timed:
        told = channel.properties
        start = _ticks(told.get("wf_start_time", 0))
        dated = start > 0  # LabVIEW writes its own zero, in 1904, for none
        start = start * dated + round(told.get("wf_start_offset", 0) * SECOND)
        unit = told.get("unit_string", "")
        traces.append(
            Trace(
                channel.name,
                unit,
                channel[:],
                told["wf_increment"],
                start,
                dated,
                channel.group_name,
            )
        )
    return table_of(traces, options, path.name, "UTC")


def read_lvm(path: Path, options: ReadOptions) -> Table:
    # Its cache is a pickle beside the file: neither written nor trusted.
    file = import_extra("lvm_read", "formats").read(
        str(path), read_from_pickle=False, dump_file=False
    )
    segments = [file[number] for number in range(file["Segments"])]
    return table_of([t for each in segments for t in _lvm_traces(each)], options, path.name)


def _lvm_traces(segment: dict[str, Any]) -> Iterable[Trace]:
    names, data = segment["Channel names"], segment["data"]
    stamps = None
    for column, name in enumerate(names[: data.shape[1]]):
        if name == "X_Value":
            stamps = data[:, column]
            continue

        def told(key: str, column: int = column) -> Any:
            entries = [entry for entry in segment.get(key, ()) if entry != "" and entry == entry]
            number = sum(name != "X_Value" for name in names[:column])
            return entries[min(number, len(entries) - 1)] if entries else None

        dated = bool(told("Date") and told("Time"))
        start = _ticks(f"{told('Date')} {told('Time').replace(',', '.')}") if dated else 0
        step, samples = float(told("Delta_X")), data[:, column]
        seconds = (told("X0") or 0.0) + np.arange(len(samples)) * step if stamps is None else stamps
        seconds, samples = seconds[~np.isnan(seconds)], samples[~np.isnan(seconds)]
        if (
            stamps is not None
            and len(seconds) > 1
            and not 0.9 < np.median(np.diff(seconds)) / step < 1.1
        ):
            step = float(np.median(np.diff(seconds)))
        breaks = np.flatnonzero(np.diff(seconds) > 1.5 * step) + 1
        for times, piece in zip(np.split(seconds, breaks), np.split(samples, breaks), strict=True):
            if len(piece):
                yield Trace(
                    name,
                    told("Y_Unit_Label") or "",
                    piece,
                    step,
                    start + round(times[0] * SECOND),
                    dated,
                )


def read_uff(path: Path, options: ReadOptions) -> Table:
    sets = import_extra("pyuff", "formats").UFF(str(path)).read_sets()
    traces: list[Trace] = []
    for number, each in enumerate([sets] if isinstance(sets, dict) else sets, 1):
        if (
            each["type"] == 58
            and each["func_type"] <= 1
            and each["abscissa_spacing"] == 1
            and not np.iscomplexobj(each["data"])
        ):
            labels = (
                each["ordinate_axis_lab"],
                each["id1"],
                f"{each['rsp_node']}:{each['rsp_dir']}",
                f"set {number}",
            )
            taken = {"NONE", "", *(trace.name for trace in traces)}
            name = next(label for label in map(str.strip, labels) if label not in taken)
            unit = each["ordinate_axis_units_lab"].replace("NONE", "")
            traces.append(
                Trace(
                    name,
                    unit,
                    each["data"],
                    each["abscissa_inc"],
                    round(each["abscissa_min"] * SECOND),
                )
            )
    return table_of(traces, options, path.name)


def read_miniseed(path: Path, options: ReadOptions) -> Table:
    pymseed = import_extra("pymseed", "formats")
    sources = pymseed.MS3TraceList.from_file(str(path), unpack_data=True)
    traces = [
        Trace(
            name,
            "counts" if piece.sampletype == "i" else "",
            piece.np_datasamples.copy(),
            1 / piece.samprate,
            piece.starttime,
            True,
        )
        for source in sources
        for name in [".".join(pymseed.sourceid2nslc(source.sourceid))]
        for piece in source
        if piece.samprate > 0
    ]
    return table_of(traces, options, path.name, "UTC")
