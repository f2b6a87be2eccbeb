"""Write a fill's files: the filled data, the table of estimates, and the record of the run.

Each part of the record is rendered on its own, and then they are joined. Most records are one part.
"""

import shutil
from collections.abc import Callable, Collection, Container, Iterable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend import __version__
from gapmend.engine.request import Request
from gapmend.io.atomic import scratch_beside, staged
from gapmend.io.formats.parquet import ParquetInParts, SideTable, parquet_columns
from gapmend.io.own_outputs import Annex
from gapmend.io.readings import Origin
from gapmend.io.restoring import Filled
from gapmend.io.text.writer import number_style
from gapmend.io.writing import WHOLE, Portion, kind_of, write_csv, write_filled
from gapmend.record.frequency import Calendar
from gapmend.record.record import Flag
from gapmend.results.annex import OF_A_DRAW, STITCHED, annex_of
from gapmend.results.continuous import stitched
from gapmend.results.figure_files import TablesInParts, for_file, part_sums, whole_tables
from gapmend.results.figures.sums import PartSums
from gapmend.results.filled_record import FilledRecord
from gapmend.results.outputs import CHANGES_SUFFIX, REPORT_SUFFIX, Outputs, fingerprint
from gapmend.results.previous_run import joint_statement, statement
from gapmend.results.run_file import json_rows, write_run_file
from gapmend.results.summary import Summary, Totals
from gapmend.results.summary_text import warnings_of
from gapmend.support.arrays import Bools, Floats

Content: TypeAlias = Path | pa.Table  # a scratch file to append, or rows for a Parquet file


@dataclass(frozen=True)
class Rendered:
    """One part's share of each output."""

    contents: dict[str, Content]  # by the output's name
    gaps: bytes | None  # their `json_rows`, unless they are among the contents
    totals: Totals
    issued: dict[str, Any]
    changed: int  # cells
    sums: tuple[PartSums, ...] = ()  # of a part, for each figure


@dataclass(frozen=True)
class Writer:
    outputs: Outputs
    provenance: dict[str, Any]  # the inputs, settings and seed
    flag_columns: bool = False
    overwrite: bool = False
    calendars: tuple[Calendar, ...] = ()  # of the figures, for a record in parts

    def write_whole(
        self, filled: FilledRecord, report: Callable[[Summary], bytes] | None
    ) -> Summary:
        with scratch_beside(self.outputs.data) as folder:
            return self.write([self.render(filled, folder)], partial(Summary.of, filled), report)

    def render(self, filled: FilledRecord, folder: Path, portion: Portion = WHOLE) -> Rendered:
        """Into files in `folder`, which is the part's own."""
        outputs, (tables, estimates) = self.outputs, self._tables(filled)
        is_parquet, is_whole = kind_of(outputs.data) == "Parquet", portion.first and portion.last
        gaps = json_rows(filled.gaps) if filled.spans is None and not is_parquet else None
        sides = {outputs.table("estimates"): estimates}
        if gaps is None:
            sides[outputs.table("gaps")] = filled.gaps_for_file()
        series = stitched(filled) if outputs.stitched else filled
        sums: tuple[PartSums, ...] = ()
        if filled.spans is None:
            sides |= whole_tables(series, outputs)
        else:
            sums = part_sums(series, outputs.figures, self.calendars, portion.first)
        contents = {path.name: _side(path, own, folder, portion) for path, own in sides.items()}
        totals, annex = Totals.of(filled), None
        if kind_of(outputs.data) == "xlsx":  # which is never written in parts
            annex = annex_of(Summary.of(filled, totals), estimates, filled.is_stitched)
        annexes = {outputs.data: annex, outputs.copy("stitched"): Annex([STITCHED])}
        for number, path in enumerate(outputs.copies):
            if is_parquet and not is_whole:
                contents[path.name] = parquet_columns(tables[number])
            else:
                own = annexes.get(path, OF_A_DRAW)
                write_filled(folder / str(number), outputs.data, tables[number], portion, own)
                contents[path.name] = folder / str(number)
        told = totals, statement(filled), int(tables[-1].changed.sum())
        return Rendered(contents, gaps, *told, sums)

    def with_figures(
        self, part: Rendered, tables: TablesInParts, folder: Path, portion: Portion
    ) -> Rendered:
        """With the periods that end in this part. The parts must come in order."""
        rows = tables.add(part.sums, portion.last)
        sides = {path.name: _side(path, own, folder, portion) for path, own in rows.items()}
        return replace(part, contents=part.contents | sides, sums=())

    def write(
        self,
        parts: Iterable[Rendered],
        summary_of: Callable[[Totals], Summary],
        report: Callable[[Summary], bytes] | None,
        filled_in: Collection[str] = (),
        offset_in: Collection[str] = (),
    ) -> Summary:
        """`filled_in` and `offset_in` name the channels with estimates, or offsets, in any part."""
        outputs = self.outputs
        with staged(outputs.paths, self.overwrite, outputs.optional) as staging:
            drafts = dict(zip(outputs.paths, staging, strict=True))
            done = self._join(parts, drafts, filled_in, {*filled_in, *offset_in})
            summary = summary_of(reduce(add, (each.totals for each in done)))
            if report:
                drafts[outputs.beside(REPORT_SUFFIX)].write_bytes(report(summary))
            if CHANGES_SUFFIX in outputs.extras and summary.changes is not None:
                changes = outputs.beside(CHANGES_SUFFIX)
                write_table(drafts[changes], changes, summary.changes)
            if outputs.stitched:
                listed = outputs.table("offsets")
                write_table(drafts[listed], listed, for_file(listed, summary.offset_table))
            if summary.triggers.found:
                listed = outputs.table("exceedances")
                write_table(drafts[listed], listed, for_file(listed, summary.exceedances))
            self._write_run_file(drafts, summary, done)
            for path in outputs.optional:
                if drafts[path].exists():
                    outputs.check_free(path)
        return summary

    def _join(
        self,
        parts: Iterable[Rendered],
        drafts: dict[Path, Path],
        filled_in: Container[str],
        changed_in: Container[str],
    ) -> list[Rendered]:
        """Put each part at the end of the drafts."""
        done: list[Rendered] = []
        writers: dict[Path, ParquetInParts | SideTable] = {}

        def opened(path: Path, first: pa.Table) -> ParquetInParts | SideTable:
            if path in self.outputs.copies:
                own = changed_in if path == self.outputs.copy("stitched") else filled_in
                return ParquetInParts(drafts[path], _with_room(first.schema, own), first)
            return SideTable(drafts[path], first.schema)

        with ExitStack() as files:
            for part in parts:
                for name, content in part.contents.items():
                    path = self.outputs.data.with_name(name)
                    if isinstance(content, Path):
                        append(content, drafts[path])
                        continue
                    if path not in writers:
                        writers[path] = files.enter_context(closing(opened(path, content)))
                    writers[path].add(content)
                done.append(replace(part, contents={}))
        return done

    def _tables(self, filled: FilledRecord) -> tuple[list[Filled], pd.DataFrame]:
        """One for each of the outputs' `copies`, and the table of estimates."""
        source = filled.prepared.source.as_table()
        rows = source.placement(filled.prepared.grid, filled.values).in_file_order()
        flags = filled.flags if self.flag_columns else None
        tables = [
            Filled(rows, values, _changed(filled, values), filled.flags == Flag.SUSPECT, flags)
            for values in (*filled.draws(self.outputs.draws), filled.values)
        ]
        if self.outputs.stitched:
            own = stitched(filled)
            placed = source.placement(own.prepared.grid, own.values).in_file_order()
            told = own.flags == Flag.SUSPECT, own.flags if self.flag_columns else None
            tables.insert(-1, Filled(placed, own.values, _changed(own, own.values), *told))
        estimates = filled.estimates_for_file()
        if source.origin.table.is_text and kind_of(self.outputs.data) == "text":
            estimates = _as_written(filled, estimates, source.origin, tables[-1].changed)
        return tables, estimates

    def _write_run_file(
        self, drafts: dict[Path, Path], summary: Summary, parts: list[Rendered]
    ) -> None:
        outputs, tables = self.outputs, self._kept_tables(drafts, summary)
        if parts[0].gaps is not None:
            tables["gaps"] = parts[0].gaps
        sides = [path for path in outputs.paths[1:-1] if drafts[path].exists()]
        files = {outputs.role_of(path): fingerprint(drafts[path], path.name) for path in sides}
        issued = joint_statement([each.issued for each in parts])
        changed = sum(each.changed for each in parts)
        others = summary.prepared.covariates
        opening = {
            "version": __version__,
            "output": fingerprint(drafts[outputs.data], outputs.data.name) | {"estimates": changed},
            "files": files,
            **self.provenance,
            "issued": issued | {"estimates_sha256": files["estimates"]["sha256"]},
            "reading": summary.prepared.notes,
            **({"covariates": [each.as_json() for each in others.files]} if others else {}),
            "channels": [
                {"name": c.name, "unit": c.unit, "kind": c.kind} for c in summary.channels
            ],
            "warnings": warnings_of(summary),
            "needs_attention": summary.needs_attention,
        }
        write_run_file(drafts[outputs.run_file], opening, tables)

    def _kept_tables(self, drafts: dict[Path, Path], summary: Summary) -> dict[str, bytes]:
        """The summary's tables for the run file. One that is too long gets a file of its own."""
        tables = {
            "set_aside": summary.set_aside,
            "rulings": summary.rulings,
            "findings": summary.findings,
            "rehearsal": summary.named_rehearsal,
        }
        kept = {}
        for name, table in tables.items():
            if (rows := json_rows(table)) is not None:
                kept[name] = rows
            else:
                write_table(drafts[path := self.outputs.table(name)], path, table)
        return kept


def provenance_of(
    request: Request, inputs: list[dict[str, Any]], **settings: Any
) -> dict[str, Any]:
    """All that decides the outputs, as plain JSON values."""
    recipe = request.recipe
    method = {"method": recipe.name, "method_settings": recipe.model_dump(mode="json")}
    settings = method | asdict(request.policy) | settings
    return {"inputs": inputs, "settings": settings, "seed": request.seed}


def write_table(draft: Path, path: Path, table: pd.DataFrame) -> None:
    """A whole table of gapmend's own, to the draft of `path`: as Parquet or CSV, by that name."""
    columns = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    if kind_of(path) != "Parquet":
        write_csv(draft, columns)
        return
    with closing(SideTable(draft, columns.schema)) as file:
        file.add(columns)


def _side(path: Path, table: pd.DataFrame, folder: Path, portion: Portion) -> Content:
    """One part's rows of such a table."""
    columns = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    if kind_of(path) == "Parquet":
        return columns
    write_csv(scratch := folder / path.name, columns, portion=portion)
    return scratch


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


def _changed(filled: FilledRecord, values: Floats) -> Bools:
    """The cells of `values` that are not the source's."""
    grid, (rows, channels) = filled.prepared.grid, filled.unmeasured
    if filled.is_stitched:
        rows, channels = np.indices(values.shape, sparse=False).reshape(2, -1)
    own = filled.prepared.source.readings.values[grid.reading[rows], channels]
    own[grid.restored[rows]] = np.nan
    new = values[rows, channels]
    changed = np.zeros(values.shape, dtype=bool)
    changed[rows, channels] = (new != own) & ~(np.isnan(new) & np.isnan(own))
    return changed


def _as_written(
    filled: FilledRecord, estimates: pd.DataFrame, origin: Origin, changed: Bools
) -> pd.DataFrame:
    """The estimates, to as many places as the filled text has them."""
    rows, channels = filled.unmeasured
    numbers = estimates[["value", "lower", "upper"]].to_numpy(copy=True)
    for position, column in enumerate(origin.columns):
        own = (channels % len(origin.columns) == position) & changed[rows, channels]
        if own.any():
            numbers[own] = number_style(origin, column).rounded(numbers[own])
    return estimates.assign(value=numbers[:, 0], lower=numbers[:, 1], upper=numbers[:, 2])
