"""A fill's three files: the filled data, the table of estimates, and the record of the run."""

import glob
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend import __version__
from gapmend.inputs.sources import FileSource
from gapmend.io.atomic import already_there, check_writable, staged
from gapmend.io.own_outputs import ESTIMATES_SUFFIX, RUN_SUFFIX, digest
from gapmend.io.restoring import Filled
from gapmend.io.text.writer import number_style
from gapmend.io.writing import kind_of, write_csv, write_filled
from gapmend.results.previous_run import statement
from gapmend.results.result import Result
from gapmend.results.run_file import FIRST_TABLE, json_rows, opening_of, write_run_file
from gapmend.results.summary import Summary
from gapmend.support.arrays import Bools, Floats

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

    def leftovers(self) -> list[Path]:
        """What an earlier run wrote beside the data, and this one does not replace."""
        drawn = self.data.parent.glob(f"{glob.escape(stem_of(self.data))}.draw-*")
        others = (*map(self.beside, (REPORT_SUFFIX, CHANGES_SUFFIX)), *sorted(drawn))
        return [path for path in others if path.exists() and path not in self.paths]

    def check(self, inputs: list[Path], provenance: dict[str, Any], overwrite: bool) -> None:
        """Refuse at once what would be refused after the long work."""
        kind_of(self.data)
        check_writable(self.paths[::-1], inputs)
        existing = [path for path in self.paths if path.exists()]
        if existing and not overwrite and not self._made_by(provenance):
            raise already_there(existing[-1])

    def _made_by(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """The run file's opening, if it tells of the same input and settings."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            earlier: dict[str, Any] = opening_of(self.beside(RUN_SUFFIX))
            if all(earlier[key] == told for key, told in provenance.items()):
                return earlier
        return {}

    def finished(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """The run file's opening, if this very run has been made and its files are untouched."""
        earlier = self._made_by(provenance)
        with suppress(OSError, KeyError, TypeError):
            if earlier["version"] == __version__ and "needs_attention" in earlier:
                sums = [earlier["issued"]["estimates_sha256"], *earlier["other_sha256"]]
                if [*sums, earlier["output"]["sha256"]] == list(map(digest, self.paths[1:])):
                    return earlier
        return {}

    def write(
        self,
        result: Result,
        provenance: dict[str, Any],
        flag_columns: bool,
        overwrite: bool,
        page: bytes = b"",
    ) -> None:
        tables, estimates = self.contents(result, flag_columns)
        with staged(self.paths, overwrite) as drafts:
            write_csv(drafts[1], estimates)
            extras = dict(zip(self.extras, drafts[2:], strict=False))
            if REPORT_SUFFIX in extras:
                extras[REPORT_SUFFIX].write_bytes(page)
            if CHANGES_SUFFIX in extras:
                changes = pa.Table.from_pandas(result.changes, preserve_index=False)
                write_csv(extras[CHANGES_SUFFIX], changes)
            for draft, filled in zip(drafts[-len(tables) :], tables, strict=True):
                write_filled(draft, self.data, filled)
            changed, gaps = int(tables[-1].changed.sum()), json_rows(result.gaps)[0]
            self.seal(drafts, result.account, provenance, statement(result), changed, [gaps])

    def contents(self, result: Result, flag_columns: bool) -> tuple[list[Filled], pa.Table]:
        """The draws and then the data, and the table of estimates."""
        source = cast(FileSource, result.prepared.source)
        rows = source.placement(result.prepared.grid, result.values).in_file_order()
        flags = result.flag_codes if flag_columns else None
        tables = [
            Filled(rows, values, _changed(result, values), flags)
            for values in (*result.drawn_values(self.draws), result.values)
        ]
        estimates = result.estimates
        if source.origin.table.is_text and kind_of(self.data) == "text":
            estimates = _as_written(result, source, tables[-1].changed)
        return tables, pa.Table.from_pandas(estimates, preserve_index=False)

    def seal(
        self,
        drafts: list[Path],
        account: Summary,
        provenance: dict[str, Any],
        issued: dict[str, Any],
        changed: int,
        gaps: Iterable[bytes | memoryview],
    ) -> None:
        """Write the run file's draft, once all the others are whole."""
        run, estimates, *others, data = drafts
        opening = {
            "version": __version__,
            "output": fingerprint(data, self.data.name) | {"estimates": changed},
            **provenance,
            "issued": issued | {"estimates_sha256": digest(estimates)},
            "other_sha256": list(map(digest, others)),
            "reading": account.notes,
            "channels": [
                {"name": c.name, "unit": c.unit, "kind": c.kind} for c in account.channels
            ],
            "warnings": account.warnings,
            "needs_attention": account.needs_attention,
        }
        small = (FIRST_TABLE, "rulings", "rehearsal")
        tables = {name: [json_rows(getattr(account, name))[0]] for name in small}
        write_run_file(run, opening, {**tables, "gaps": gaps})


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
