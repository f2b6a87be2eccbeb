"""Formats that hold each channel as a start, a step and samples: TDMS, LVM, UFF58 and miniSEED."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapmend.io.formats.series import Series, Trace, table_of_series, table_of_traces
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.record.clock import SECOND
from gapmend.support.errors import import_extra


def _ticks(moment: Any) -> int:
    return int(pd.Timestamp(moment).as_unit("ns").value)


def read_tdms(path: Path, options: ReadOptions) -> Table:
    file = import_extra("nptdms", "formats").TdmsFile.read(path)
    channels = [channel for group in file.groups() for channel in group.channels() if len(channel)]
    waveforms = [channel for channel in channels if channel.properties.get("wf_increment")]
    if not waveforms or any(channel.dtype.kind == "M" for channel in channels):
        named = {f"{c.group_name}/{c.name}": Series(c[:], c.properties) for c in channels}
        return table_of_series(named, options, path.name)
    return table_of_traces(list(map(_tdms_trace, waveforms)), options, path.name, "UTC")


def _tdms_trace(channel: Any) -> Trace:
    told = channel.properties
    start = max(_ticks(told.get("wf_start_time", 0)), 0)  # for none, LabVIEW writes a day in 1904
    offset = round(told.get("wf_start_offset", 0) * SECOND)
    unit, step = told.get("unit_string", ""), told["wf_increment"]
    return Trace(
        channel.name, unit, channel[:], step, start + offset, start > 0, channel.group_name
    )


def read_lvm(path: Path, options: ReadOptions) -> Table:
    reader = import_extra("lvm_read", "formats")
    # Its cache is a pickle beside the file: neither written nor trusted.
    file = reader.read(str(path), read_from_pickle=False, dump_file=False)
    traces = [trace for number in range(file["Segments"]) for trace in _lvm_traces(file[number])]
    return table_of_traces(traces, options, path.name)


def _lvm_traces(segment: dict[str, Any]) -> Iterator[Trace]:
    stamps = None
    for column, samples in enumerate(segment["data"].T):
        names = segment["Channel names"][: column + 1]
        if names[-1] == "X_Value":
            stamps = samples
            continue
        # The header has an entry for each channel, but none for a column of times.
        number = column - names.count("X_Value")
        told = {
            key: _entry(entries, number)
            for key, entries in segment.items()
            if isinstance(entries, list)
        }
        dated = bool(told.get("Date") and told.get("Time"))
        start = _ticks(f"{told['Date']} {told['Time'].replace(',', '.')}") if dated else 0
        step, unit = float(told["Delta_X"]), told.get("Y_Unit_Label") or ""
        seconds = (
            (told.get("X0") or 0) + np.arange(len(samples)) * step if stamps is None else stamps
        )
        seconds, samples = seconds[~np.isnan(seconds)], samples[~np.isnan(seconds)]
        intervals = np.diff(seconds)
        if intervals.size and not 0.9 < np.median(intervals) / step < 1.1:
            step = float(np.median(intervals))
        for rows in np.split(np.arange(len(seconds)), np.flatnonzero(intervals > 1.5 * step) + 1):
            offset = round(seconds[rows[0]] * SECOND) if rows.size else 0
            yield Trace(names[-1], unit, samples[rows], step, start + offset, dated)


def _entry(entries: list[Any], number: int) -> Any:
    """One channel's entry in a header line, or the last that is given."""
    given = [entry for entry in entries[: number + 1] if entry != "" and not pd.isna(entry)]
    return given[-1] if given else None


def read_uff(path: Path, options: ReadOptions) -> Table:
    sets = import_extra("pyuff", "formats").UFF(str(path)).read_sets()
    traces: list[Trace] = []
    for each in filter(_is_time_history, [sets] if isinstance(sets, dict) else sets):
        place = f"{each['rsp_node']}:{each['rsp_dir']}"
        labels = (each["ordinate_axis_lab"], each["id1"], place, f"set {len(traces) + 1}")
        taken = {"NONE", "", *(trace.name for trace in traces)}
        name = next(label for label in map(str.strip, labels) if label not in taken)
        unit, start = each["ordinate_axis_units_lab"], round(each["abscissa_min"] * SECOND)
        traces.append(
            Trace(name, unit.replace("NONE", ""), each["data"], each["abscissa_inc"], start)
        )
    return table_of_traces(traces, options, path.name)


def _is_time_history(dataset: dict[str, Any]) -> bool:
    is_response = dataset["type"] == 58 and dataset["func_type"] <= 1
    return bool(is_response and dataset["abscissa_spacing"] == 1 and np.isrealobj(dataset["data"]))


def read_miniseed(path: Path, options: ReadOptions) -> Table:
    pymseed = import_extra("pymseed", "formats")
    traces = []
    for source in pymseed.MS3TraceList.from_file(str(path), unpack_data=True):
        name = ".".join(pymseed.sourceid2nslc(source.sourceid))
        for piece in (piece for piece in source if piece.samprate > 0):
            unit, samples = "counts" if piece.sampletype == "i" else "", piece.np_datasamples.copy()
            traces.append(Trace(name, unit, samples, 1 / piece.samprate, piece.starttime, True))
    return table_of_traces(traces, options, path.name, "UTC")
