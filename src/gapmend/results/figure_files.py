"""The figures that a fill writes beside its data, for a whole record or part by part."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.io.writing import kind_of
from gapmend.record.frequency import Calendar
from gapmend.results.figures.figure import Figure
from gapmend.results.figures.sums import PartSums
from gapmend.results.figures.table import Schedule, Tabulator, figure_table
from gapmend.results.filled_record import FilledRecord
from gapmend.results.outputs import Outputs

NUMBERS = ["value", "offset", "peak", "probability", "lower", "upper", "measured", "missing"]
DIGITS = 12  # in text, so that a difference of readings is not written 0.10000000000000009


def whole_tables(filled: FilledRecord, outputs: Outputs) -> dict[Path, pd.DataFrame]:
    tables = {outputs.table(each.name): figure_table(filled, each) for each in outputs.figures}
    return {path: for_file(path, table) for path, table in tables.items()}


def part_sums(
    part: FilledRecord, figures: Sequence[Figure], calendars: Sequence[Calendar], is_first: bool
) -> tuple[PartSums, ...]:
    return tuple(
        PartSums.of(part, *each, is_first) for each in zip(figures, calendars, strict=True)
    )


@dataclass(frozen=True)
class TablesInParts:
    """Give it the `part_sums` of each part in turn."""

    tabulators: dict[Path, Tabulator]

    @classmethod
    def of(cls, outputs: Outputs, schedule: Schedule, by_length: pd.DataFrame) -> Self:
        figures = outputs.figures
        return cls({outputs.table(f.name): Tabulator.of(f, schedule, by_length) for f in figures})

    def add(self, sums: Sequence[PartSums], is_last: bool) -> dict[Path, pd.DataFrame]:
        """The next rows of each file."""
        pairs = zip(self.tabulators.items(), sums, strict=True)
        return {path: for_file(path, each.add(own, is_last)) for (path, each), own in pairs}


def for_file(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would take -inf for a formula, so in text an unknown bound is left empty."""
    table = table.astype(dict.fromkeys(table.columns.intersection(["channel", "note"]), "string"))
    if kind_of(path) == "Parquet":
        return table
    names = list(table.columns.intersection(NUMBERS))
    numbers = table[names].replace([np.inf, -np.inf], np.nan).to_numpy(np.float64)
    sizes = np.ceil(np.log10(np.fmax(np.abs(numbers), 1e-300)))
    scale = 10 ** np.clip(DIGITS - sizes, 0, 22)  # larger powers of ten are not exact
    return table.assign(**dict(zip(names, (np.rint(numbers * scale) / scale).T, strict=True)))
