"""LabVIEW's TDMS: channels that are waveforms, or that run along a channel of times."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gapmend.io.formats.signals.inventory import Inventory
from gapmend.io.formats.signals.series import Series
from gapmend.io.formats.signals.series_table import table_of_series
from gapmend.io.formats.signals.time_arrays import nearly, time_ranks
from gapmend.io.formats.signals.time_units import LABVIEW_EPOCH, LABVIEW_SECONDS, ticks_in
from gapmend.io.formats.signals.traces import Trace
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.record.clock import SECOND
from gapmend.support.errors import InputError, import_extra

History = dict[int, dict[str, Any]]  # the properties written when a channel had so many samples
_TIMING = ("wf_start_time", "wf_start_offset", "wf_increment")


def read_tdms(path: Path, options: ReadOptions) -> Table:
    inventory = Inventory(path.name, options)
    # Given a name, npTDMS would trust an index file beside it, which may be out of date.
    with path.open("rb") as source:
        file, histories, end = _read(source)
    if file.file_status.incomplete_final_segment or end < path.stat().st_size:
        inventory.cut_short("in its last block of readings")
    traces: list[Trace] = []
    plain: dict[str, Series] = {}
    last_blocks = file.file_status.channel_statuses or {}
    for group in file.groups():
        series = {f"{group.name}/{channel.name}": _series(channel) for channel in group.channels()}
        waveforms = {
            name: list(_traces(channel, histories[channel.path], inventory))
            for name, channel in zip(series, group.channels(), strict=True)
        }
        waveforms = _timed_as_waveforms(waveforms, series, inventory)
        traces += [trace for own in waveforms.values() for trace in own]
        for (name, each), channel in zip(series.items(), group.channels(), strict=True):
            if name not in waveforms:
                plain[name] = _with_lost(each, last_blocks.get(channel.path))
    return table_of_series(plain, inventory, traces)


def _read(source: Any) -> tuple[Any, dict[str, History], int]:
    """The file, each channel's properties as they were written, and the end of its last segment.

    npTDMS keeps only a property's last value, which after a restart is wrong for what came before,
    and has no public way to the earlier ones.
    """
    nptdms, end = import_extra("nptdms", "formats"), 0
    for module in ("reader", "tdms_segment"):  # they log a cut file, which becomes a finding
        logging.getLogger(f"nptdms.{module}").setLevel(logging.ERROR)
    histories: dict[str, History] = defaultdict(dict)

    def noting(reader: Any, read_segment: Any, *arguments: Any) -> Any:
        nonlocal end
        segment, written = read_segment(*arguments)
        end = segment.next_segment_pos
        for path, properties in (written or {}).items():
            known = reader.object_metadata.get(path)
            histories[path].setdefault(known.num_values if known else 0, {}).update(properties)
        return segment, written

    class NotingFile(nptdms.TdmsFile):  # type: ignore[name-defined,misc]
        def _read_file(self, reader: Any, *arguments: Any) -> None:
            reader._read_segment_metadata = partial(noting, reader, reader._read_segment_metadata)
            super()._read_file(reader, *arguments)

    return NotingFile(source), histories, end


def _series(channel: Any) -> Series:
    array = channel[:] if len(channel) else np.empty(0)
    told = {key: each for key, each in channel.properties.items() if not key.startswith("wf_")}
    is_number = array.dtype.kind in "iuf" and len(array)
    if is_number and LABVIEW_SECONDS[0] < array[0] < LABVIEW_SECONDS[1]:
        if time_ranks({channel.name: Series(array)}, ReadOptions()):
            told = {"units": "seconds since 1904-01-01 UTC"}
    elif array.dtype.kind == "M":  # a stamp that was never set is zero
        array = np.where(array == np.datetime64(LABVIEW_EPOCH, "ns"), np.datetime64("NaT"), array)
    return Series(array, told, zone="UTC")


def _with_lost(series: Series, last_block: Any) -> Series:
    """Blanks for the readings that were cut off, so that the channel still fits its times."""
    lost = last_block.expected_length - last_block.read_length if last_block else 0
    if lost <= 0 or series.array.dtype.kind not in "iuf":
        return series
    return replace(series, array=np.append(series.array, np.full(lost, np.nan, np.float32)))


def _traces(channel: Any, history: History, inventory: Inventory) -> Iterator[Trace]:
    """A waveform's unbroken pieces."""
    told, name = channel.properties, f"{channel.group_name}/{channel.name}"
    pieces = _pieces(history, len(channel), f"{inventory.title}: {name}")
    if not (len(channel) and told.get("wf_increment")) or channel.dtype.kind == "c":
        return
    if not (size := ticks_in(axis := told.get("wf_xunit_string", ""))):
        inventory.leave(name, f"it is measured against {axis}, not time", holds_readings=True)
        return
    samples, unit, stated, end = channel[:], told.get("unit_string", ""), None, 0
    for (first, timing), stop in zip(pieces.items(), [*pieces, len(samples)][1:], strict=True):
        moment = timing["wf_start_time"].as_datetime64() if "wf_start_time" in timing else 0
        # For no start, LabVIEW writes a day in 1904.
        since = max(int(np.datetime64(moment, "us").astype(np.int64)), 0) * 1000
        start = since + round(timing.get("wf_start_offset", 0) * size)
        start, stated = end if start == stated else start, start
        step = (timing.get("wf_increment") or told["wf_increment"]) * size / SECOND
        end = start + round((stop - first) * step * SECOND)
        trace = Trace(channel.name, unit, samples[first:stop], step, start, since > 0, zone="UTC")
        offsets = np.zeros(1, np.int64) if stop - first == 1 < len(samples) else None
        yield replace(trace, group=channel.group_name, offsets=offsets)


def _pieces(history: History, length: int, place: str) -> History:
    """The timing that holds from each sample at which it changes."""
    pieces: History = {0: {}}
    known: dict[str, Any] = {}
    for count, written in history.items():
        changed = [k for k, v in written.items() if k in known and _differ(known[k], v)]
        known |= written
        if 0 < count < length and any(k.startswith(("NI_Scale[", "unit_string")) for k in changed):
            raise InputError(
                f"{place} changes its scale or unit after {count:,} samples. "
                "Export the two parts as separate files."
            )
        timing = {key: known[key] for key in _TIMING if key in known}
        if count < length and set(changed) & set(_TIMING):
            pieces[count] = timing
        elif len(pieces) == 1:  # properties may be written after the samples that they describe
            pieces[0] = timing
    return pieces


def _differ(one: Any, other: Any) -> bool:
    return bool(getattr(one, "__dict__", one) != getattr(other, "__dict__", other))


def _timed_as_waveforms(
    waveforms: dict[str, list[Trace]], series: dict[str, Series], inventory: Inventory
) -> dict[str, list[Trace]]:
    """Which of a group's channels go by waveform times.

    LabVIEW gives any channel a step of one second, so times in a channel of their own come first.
    """
    stated = {n: own for n, own in waveforms.items() if own and (own[0].dated or own[0].step != 1)}
    stepped = {n: replace(series[n], beside={"step": own[0].step}) for n, own in stated.items()}
    times = [series[name].array for name in time_ranks(series | stepped, inventory.options)]

    def stands(name: str, first: Trace) -> bool:
        fitting = [each for each in times if nearly(len(series[name].array), len(each))]
        return not fitting or (not inventory.options.time and _dates(first, fitting[0]))

    kept = {name: own for name, own in waveforms.items() if own and stands(name, own[0])}
    models = {name: own for name, own in kept.items() if name in stated} or dict(kept)
    by_length = {len(series[name].array): own for name, own in models.items()}
    for name, each in series.items():
        fitting = [n for n in by_length if 0 < len(each.array) <= n and nearly(len(each.array), n)]
        model = by_length[min(fitting)] if fitting else None
        usable = name not in inventory.left_out and each.array.dtype.kind != "c"
        if model and usable and name not in models:
            parts = np.split(each.array, np.cumsum([len(t.samples) for t in model])[:-1])
            leaf, unit = name.removeprefix(f"{model[0].group}/"), each.text("unit string")
            kept[name] = [
                replace(trace, name=leaf, unit=unit, samples=part)
                for trace, part in zip(model, parts, strict=True)
            ]
            if inventory.is_wanted(name):
                inventory.borrowed_times(name, model[0].path)
    return {name: kept[name] for name in series if name in kept}


def _dates(trace: Trace, times: np.ndarray) -> bool:
    """Whether a waveform says all that a channel of elapsed times does, and the date too."""
    if not trace.dated or times.dtype.kind not in "iuf":
        return False
    return np.allclose(times - times[0], np.arange(len(times)) * trace.step, 0, trace.step / 4)
