"""A fill's three files: the filled data, the table of estimates, and the record of the run."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend import __version__
from gapmend.files.own_outputs import ESTIMATES_SUFFIX, RUN_SUFFIX, digest
from gapmend.files.restoring import Filled
from gapmend.files.staging import already_there, check_writable, staged
from gapmend.files.table import Column
from gapmend.files.text_writer import number_style
from gapmend.files.writing import kind_of, readable, write_csv, write_filled
from gapmend.pipeline.issued import statement
from gapmend.pipeline.result import Result
from gapmend.pipeline.sources import FileSource
from gapmend.record import Bools, Floats

CHANGES_SUFFIX = ".changes.csv"
REPORT_SUFFIX = ".report.html"


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def fingerprint(path: Path, name: str | None = None) -> dict[str, Any]:
    return {"name": name or path.name, "bytes": path.stat().st_size, "sha256": digest(path)}


@dataclass(frozen=True)
class Outputs:
    """Where one record's files go."""

    data: Path
    draws: int = 0
    extras: tuple[str, ...] = ()  # CHANGES_SUFFIX and REPORT_SUFFIX, where they are wanted

    def beside(self, suffix: str) -> Path:
        return self.data.with_name(stem_of(self.data) + suffix)

    @property
    def paths(self) -> tuple[Path, ...]:
        """In the order that they appear: the filled data never stand without their flags."""
        suffix = self.data.name.removeprefix(stem_of(self.data))
        drawn = [self.beside(f".draw-{number + 1}{suffix}") for number in range(self.draws)]
        tables = map(self.beside, (RUN_SUFFIX, ESTIMATES_SUFFIX, *self.extras))
        return *tables, *drawn, self.data

    def check(self, inputs: list[Path], provenance: dict[str, Any], overwrite: bool) -> None:
        """Refuse at once what would be refused after the long work."""
        kind_of(self.data)
        check_writable(self.paths[::-1], inputs)
        existing = [path for path in self.paths if path.exists()]
        if existing and not overwrite and not self._made_by(provenance):
            raise already_there(existing[-1])

    def _made_by(self, provenance: dict[str, Any]) -> bool:
        """Whether the files there come from the same input and settings, and so may be the same."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            earlier = json.loads(self.beside(RUN_SUFFIX).read_bytes())
            return all(earlier[key] == told for key, told in provenance.items())
        return False

    def write(
        self,
        result: Result,
        source: FileSource,
        provenance: dict[str, Any],
        flag_columns: bool,
        overwrite: bool,
        page: bytes = b"",
    ) -> None:
        changed = _changed(result, result.values)
        rows = source.placement(result.prepared.grid, result.values).in_file_order()
        filled = Filled(rows, result.values, changed, result.flag_codes if flag_columns else None)
        estimates = result.estimates
        if source.origin.table.is_text and kind_of(self.data) == "text":
            estimates = _as_written(result, source, changed)
        with staged(self.paths, overwrite) as (run_draft, estimates_draft, *rest, data_draft):
            extras, drawn = dict(zip(self.extras, rest, strict=False)), rest[len(self.extras) :]
            if REPORT_SUFFIX in extras:
                extras[REPORT_SUFFIX].write_bytes(page)
            if CHANGES_SUFFIX in extras:
                changes = pa.Table.from_pandas(result.changes, preserve_index=False)
                write_csv(extras[CHANGES_SUFFIX], changes)
            write_filled(data_draft, self.data, filled)
            write_csv(estimates_draft, pa.Table.from_pandas(estimates, preserve_index=False))
            for draft, values in zip(drawn, result.drawn_values(self.draws), strict=True):
                write_filled(
                    draft,
                    self.data,
                    replace(filled, values=values, changed=_changed(result, values)),
                )
            output = fingerprint(data_draft, self.data.name) | {"estimates": int(changed.sum())}
            told = provenance | {"issued": statement(result, estimates_draft)}
            run_draft.write_text(_run_record(result, output, told), "utf-8", "replace")


def _changed(result: Result, values: Floats) -> Bools:
    """The cells of `values` that are not the source's."""
    grid, (rows, channels) = result.prepared.grid, result.unmeasured
    own = result.prepared.source.readings.values[grid.reading[rows], channels]
    own[grid.restored[rows]] = np.nan
    new = values[rows, channels]
    changed = np.zeros(values.shape, dtype=bool)
    changed[rows, channels] = (new != own) & ~(np.isnan(new) & np.isnan(own))
    return changed


def _as_written(result: Result, source: FileSource, changed: Bools) -> pd.DataFrame:
    """The estimates, to as many places as the filled text has them."""
    rows, channels = result.unmeasured
    numbers = result.estimates[["value", "lower", "upper"]].to_numpy(copy=True)
    columns = source.origin.columns
    for position, column in enumerate(columns):
        own = (channels % len(columns) == position) & changed[rows, channels]
        if own.any():
            numbers[own] = number_style(source.origin, column).rounded(numbers[own])
    return result.estimates.assign(value=numbers[:, 0], lower=numbers[:, 1], upper=numbers[:, 2])


def _json_rows(table: pd.DataFrame) -> str:
    """A table as a JSON list with a row on each line, and its times as text."""
    if table.empty:
        return "[]"
    pieces = []
    for number, name in enumerate(table.columns):
        pieces += [f"{',' if number else '    {'}{json.dumps(name)}:", _json_cells(table[name])]
    rows = pc.binary_join_element_wise(*pieces, "}", "").to_pylist()
    return "[\n" + ",\n".join(rows) + "\n  ]"


def _json_cells(cells: "pd.Series[Any]") -> Column:
    """Each distinct value is encoded once, since a million gaps share a few texts."""
    codes, values = pd.factorize(cells)
    if values.dtype.kind == "M":
        texts = pc.binary_join_element_wise(
            '"', readable(pa.array(values)).cast(pa.string()), '"', ""
        )
    elif values.dtype.kind == "f":
        texts = pa.array(values, mask=~np.isfinite(values)).cast(pa.string())
    else:
        texts = pa.array(
            [json.dumps(v, ensure_ascii=False, default=str) for v in values.tolist()], pa.string()
        )
    return texts.take(pa.array(codes, mask=codes < 0)).fill_null("null")


def _run_record(result: Result, output: dict[str, Any], provenance: dict[str, Any]) -> str:
    channels = result.prepared.record.channels
    opening = {
        "version": __version__,
        "output": output,
        **provenance,
        "reading": result.prepared.notes,
        "channels": [{"name": c.name, "unit": c.unit, "kind": c.kind} for c in channels],
        "warnings": result.warnings,
    }
    tables = {name: getattr(result, name) for name in ("set_aside", "rulings", "rehearsal", "gaps")}
    text = json.dumps(opening, indent=2, ensure_ascii=False).removesuffix("\n}")
    listed = "".join(f',\n  "{name}": {_json_rows(table)}' for name, table in tables.items())
    return f"{text}{listed}\n}}\n"
