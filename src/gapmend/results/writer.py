"""Write a fill's files: the filled data, the table of estimates, and the record of the run.

Each part of the record is rendered on its own, and then they are joined. Most records are one part.
"""

import shutil
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend import __version__
from gapmend.engine.request import Request
from gapmend.io.atomic import scratch_beside, staged
from gapmend.io.formats.parquet import ParquetInParts, parquet_columns
from gapmend.io.own_outputs import digest
from gapmend.io.readings import Origin
from gapmend.io.restoring import Filled
from gapmend.io.text.writer import number_style
from gapmend.io.writing import WHOLE, Portion, kind_of, write_csv, write_filled
from gapmend.results.filled_record import FilledRecord
from gapmend.results.outputs import CHANGES_SUFFIX, REPORT_SUFFIX, Outputs, fingerprint
from gapmend.results.previous_run import joint_statement, statement
from gapmend.results.run_file import FIRST_TABLE, json_rows, write_run_file
from gapmend.results.summary import Summary, Totals
from gapmend.results.summary_text import warnings_of
from gapmend.support.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Rendered:
    """One part's share of each output."""

    contents: list[Path | pa.Table]  # for the estimates, the draws and the data
    gaps: Path
    gap_starts: Ints  # where each channel's rows begin in that file, then its size
    totals: Totals
    issued: dict[str, Any]
    changed: int  # cells


@dataclass(frozen=True)
class Writer:
    outputs: Outputs
    provenance: dict[str, Any]  # the inputs, settings and seed
    flag_columns: bool = False
    overwrite: bool = False

    def write_whole(
        self, filled: FilledRecord, report: Callable[[Summary], bytes] | None
    ) -> Summary:
        with scratch_beside(self.outputs.data) as folder:
            return self.write([self.render(filled, folder)], partial(Summary.of, filled), report)

    def render(self, filled: FilledRecord, folder: Path, portion: Portion = WHOLE) -> Rendered:
        """Into files in `folder`, which is the part's own."""
        tables, estimates = self._tables(filled)
        listed, row_starts = json_rows(filled.gaps, portion.unit)
        (folder / "gaps").write_bytes(listed)
        write_csv(folder / "estimates", estimates, portion=portion)
        contents: list[Path | pa.Table] = [folder / "estimates"]
        for number, table in enumerate(tables):
            if kind_of(self.outputs.data) == "Parquet" and not (portion.first and portion.last):
                contents.append(parquet_columns(table))
            else:
                write_filled(folder / str(number), self.outputs.data, table, portion)
                contents.append(folder / str(number))
        channel = filled.arrays.gap_table["channel"][filled.starts_here]
        starts = row_starts[np.searchsorted(channel, np.arange(len(filled.channels) + 1))]
        told = Totals.of(filled), statement(filled), int(tables[-1].changed.sum())
        return Rendered(contents, folder / "gaps", starts, *told)

    def write(
        self,
        parts: Iterable[Rendered],
        summary_of: Callable[[Totals], Summary],
        report: Callable[[Summary], bytes] | None,
        filled_in: Container[str] = (),
    ) -> Summary:
        """`filled_in` names the channels that have estimates in any part."""
        outputs = self.outputs
        with staged(outputs.paths, self.overwrite) as drafts:
            done = _join(parts, [drafts[1], *drafts[2 + len(outputs.extras) :]], filled_in)
            summary = summary_of(reduce(add, (each.totals for each in done)))
            extras = dict(zip(outputs.extras, drafts[2:], strict=False))
            if report:
                extras[REPORT_SUFFIX].write_bytes(report(summary))
            if CHANGES_SUFFIX in extras:
                changes = pa.Table.from_pandas(summary.changes, preserve_index=False)
                write_csv(extras[CHANGES_SUFFIX], changes)
            self._write_run_file(drafts, summary, done)
        return summary

    def _tables(self, filled: FilledRecord) -> tuple[list[Filled], pa.Table]:
        """The draws and then the data, and the table of estimates."""
        source = filled.prepared.source.as_table()
        rows = source.placement(filled.prepared.grid, filled.values).in_file_order()
        flags = filled.flags if self.flag_columns else None
        tables = [
            Filled(rows, values, _changed(filled, values), flags)
            for values in (*filled.draws(self.outputs.draws), filled.values)
        ]
        estimates = filled.estimates
        if source.origin.table.is_text and kind_of(self.outputs.data) == "text":
            estimates = _as_written(filled, source.origin, tables[-1].changed)
        return tables, pa.Table.from_pandas(estimates, preserve_index=False)

    def _write_run_file(self, drafts: list[Path], summary: Summary, parts: list[Rendered]) -> None:
        run, estimates, *others, data = drafts
        issued = joint_statement([each.issued for each in parts])
        changed = sum(each.changed for each in parts)
        opening = {
            "version": __version__,
            "output": fingerprint(data, self.outputs.data.name) | {"estimates": changed},
            **self.provenance,
            "issued": issued | {"estimates_sha256": digest(estimates)},
            "other_sha256": list(map(digest, others)),
            "reading": summary.prepared.notes,
            "channels": [
                {"name": c.name, "unit": c.unit, "kind": c.kind} for c in summary.channels
            ],
            "warnings": warnings_of(summary),
            "needs_attention": summary.needs_attention,
        }
        small = {
            FIRST_TABLE: summary.set_aside,
            "rulings": summary.rulings,
            "findings": summary.findings,
            "rehearsal": summary.named_rehearsal,
        }
        tables = {name: [json_rows(table)[0]] for name, table in small.items()}
        write_run_file(run, opening, {**tables, "gaps": _by_channel(parts)})


def provenance_of(
    request: Request, inputs: list[dict[str, Any]], **settings: Any
) -> dict[str, Any]:
    """All that decides the outputs, as plain JSON values."""
    recipe = request.recipe
    method = {"method": recipe.name, "method_settings": recipe.model_dump(mode="json")}
    settings = method | asdict(request.policy) | settings
    return {"inputs": inputs, "settings": settings, "seed": request.seed}


def _join(
    parts: Iterable[Rendered], drafts: list[Path], filled_in: Container[str]
) -> list[Rendered]:
    """Put each part at the end of the drafts."""
    done: list[Rendered] = []
    with ExitStack() as files:
        writers: dict[Path, ParquetInParts] = {}
        for part in parts:
            for draft, content in zip(drafts, part.contents, strict=True):
                if isinstance(content, Path):
                    append(content, draft)
                    continue
                if draft not in writers:
                    schema = _with_room(content.schema, filled_in)
                    writers[draft] = files.enter_context(closing(ParquetInParts(draft, schema)))
                writers[draft].add(content)
            done.append(replace(part, contents=[]))
    return done


def append(part: Path, whole: Path) -> None:
    """Move a scratch file's bytes to the end of another."""
    if not whole.exists():
        part.replace(whole)
        return
    with part.open("rb") as source, whole.open("ab") as file:
        shutil.copyfileobj(source, file, 1 << 20)
    part.unlink()


def _with_room(schema: pa.Schema, filled_in: Container[str]) -> pa.Schema:
    """Whole numbers in the first part may have estimates among them in a later one."""
    fields = [
        each.with_type(pa.float64())
        if each.name in filled_in and pa.types.is_integer(each.type)
        else each
        for each in schema
    ]
    return pa.schema(fields, schema.metadata)


def _by_channel(parts: list[Rendered]) -> Iterator[bytes]:
    """The gap table's rows, by channel and then by time."""
    for column in range(len(parts[0].gap_starts) - 1):
        for part in parts:
            start, stop = part.gap_starts[column : column + 2].tolist()
            with part.gaps.open("rb") as file:
                file.seek(start)
                yield file.read(stop - start)


def _changed(filled: FilledRecord, values: Floats) -> Bools:
    """The cells of `values` that are not the source's."""
    grid, (rows, channels) = filled.prepared.grid, filled.unmeasured
    own = filled.prepared.source.readings.values[grid.reading[rows], channels]
    own[grid.restored[rows]] = np.nan
    new = values[rows, channels]
    changed = np.zeros(values.shape, dtype=bool)
    changed[rows, channels] = (new != own) & ~(np.isnan(new) & np.isnan(own))
    return changed


def _as_written(filled: FilledRecord, origin: Origin, changed: Bools) -> pd.DataFrame:
    """The estimates, to as many places as the filled text has them."""
    rows, channels = filled.unmeasured
    numbers = filled.estimates[["value", "lower", "upper"]].to_numpy(copy=True)
    for position, column in enumerate(origin.columns):
        own = (channels % len(origin.columns) == position) & changed[rows, channels]
        if own.any():
            numbers[own] = number_style(origin, column).rounded(numbers[own])
    return filled.estimates.assign(value=numbers[:, 0], lower=numbers[:, 1], upper=numbers[:, 2])
