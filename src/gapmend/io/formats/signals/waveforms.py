"""Formats that hold a row of sets or records, each with its own start: UFF58 and miniSEED."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gapmend.io.formats.signals.inventory import Inventory
from gapmend.io.formats.signals.time_units import ticks_in
from gapmend.io.formats.signals.traces import Trace, table_of_traces
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.record.clock import SECOND
from gapmend.support.errors import import_extra

_SET_MARK = b"    -1"  # opens and closes each set of a universal file
_TIME_AXES = (0, 1, 17)  # unknown, general and time


def read_uff(path: Path, options: ReadOptions) -> Table:
    inventory = Inventory(path.name, options)
    histories: list[tuple[tuple[str, ...], Trace]] = []
    ends: dict[tuple[str, ...], tuple[int, int]] = {}
    for number, each in enumerate(_uff_sets(path, inventory), 1):
        if each["type"] != 58:
            inventory.leave(f"set {number}", f"of type {each['type']}, which holds no time history")
        elif trace := _uff_trace(each, f"set {number}", inventory):
            place = f"{each['rsp_node']}:{each['rsp_dir']}"
            labels = (_given(each["ordinate_axis_lab"]), _given(each["id1"]), place)
            first, end = ends.get(labels, (number, 0))  # a later set may continue an earlier one
            ends[labels] = first if trace.span[0] > end else number, trace.span[1]
            histories.append(((*labels, f"set {ends[labels][0]}"), trace))
    uses = Counter(label for labels in dict(histories) for label in set(labels))
    traces = [
        replace(trace, name=next(label for label in labels if label and uses[label] == 1))
        for labels, trace in histories
    ]
    return table_of_traces(traces, inventory)


def _uff_sets(path: Path, inventory: Inventory) -> list[dict[str, Any]]:
    """pyuff passes over a last set that was never closed, so a copy is closed for it."""
    pyuff, content = import_extra("pyuff", "formats"), path.read_bytes()

    def sets_in(file: Any) -> list[dict[str, Any]]:
        return [file.read_sets(number) for number in range(file.get_n_sets())]

    sets = sets_in(pyuff.UFF(str(path)))
    if _SET_MARK not in content or content.rstrip(b" \r\n\0\x1a").endswith(_SET_MARK):
        return sets
    inventory.cut_short(f"after {len(sets)} whole sets")
    with TemporaryDirectory() as folder, suppress(Exception):  # pyuff raises nothing narrower
        copy = Path(folder, "closed.uff")
        copy.write_bytes(content[: content.rfind(b"\n") + 1] + _SET_MARK + b"\n")
        sets += sets_in(pyuff.UFF(str(copy)))[len(sets) :]
    return sets


def _given(label: str) -> str:
    return "" if label.strip().upper() == "NONE" else label.strip()


def _uff_trace(told: dict[str, Any], name: str, inventory: Inventory) -> Trace | None:
    samples, size = (
        told["data"][: told["num_pts"]],
        ticks_in(_given(told["abscissa_axis_units_lab"])),
    )
    along_time = told["func_type"] <= 1 and told["abscissa_spec_data_type"] in _TIME_AXES
    title = f"{name} {_given(told['id1'])}".strip()
    if not len(samples):
        inventory.leave(title, "empty")
        return None
    if not (size and along_time and np.isrealobj(samples)):
        inventory.leave(title, "a spectrum or other function, not a time history", True)
        return None
    if len(samples) < told["num_pts"]:
        inventory.cut_short(f"in {title}, which has {len(samples):,} of {told['num_pts']:,} values")
    unit, step = _given(told["ordinate_axis_units_lab"]), told["abscissa_inc"] * size / SECOND
    if told["abscissa_spacing"] == 0:
        offsets = np.rint(told["x"][: len(samples)] * size).astype(np.int64)
        return Trace(name, unit, samples, step, offsets=offsets)
    if step <= 0:
        inventory.leave(title, "its time step is not given", holds_readings=True)
        return None
    return Trace(name, unit, samples, step, round(told["abscissa_min"] * size))


def read_miniseed(path: Path, options: ReadOptions) -> Table:
    pymseed, inventory = import_extra("pymseed", "formats"), Inventory(path.name, options)
    sources = pymseed.MS3TraceList.from_file(str(path), unpack_data=True, skip_not_data=True)
    read = 0
    with suppress(pymseed.MiniSEEDError):  # it stops at a record that is cut short
        for record in pymseed.MS3RecordReader(str(path), skip_not_data=True):
            read += record.reclen
    if read and (lost := path.stat().st_size - read):
        inventory.cut_short(f"in {lost:,} bytes that are no whole record")
    traces = [trace for source in sources for trace in _seed_traces(source, pymseed, inventory)]
    return table_of_traces(traces, inventory)


def _seed_traces(source: Any, pymseed: Any, inventory: Inventory) -> Iterator[Trace]:
    name = ".".join(pymseed.sourceid2nslc(source.sourceid))
    for piece in source:
        if piece.samprate <= 0 or piece.sampletype not in ("i", "f", "d"):
            inventory.leave(name, "a log or other records without a sampling rate")
            continue
        unit, samples = "counts" if piece.sampletype == "i" else "", piece.np_datasamples.copy()
        yield Trace(name, unit, samples, 1 / piece.samprate, piece.starttime, True, zone="UTC")
