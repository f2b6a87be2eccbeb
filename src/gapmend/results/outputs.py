"""Where a fill's files go, and whether they are already there."""

import glob
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from gapmend import __version__
from gapmend.io.atomic import already_there, check_writable
from gapmend.io.formats.registry import format_named
from gapmend.io.own_outputs import RUN_SUFFIX, digest, is_own_output
from gapmend.io.writing import kind_of
from gapmend.results.figures.figure import Figure, How
from gapmend.results.run_file import FORMAT, TABLES, opening_of
from gapmend.support.errors import InputError

CHANGES_SUFFIX = ".changes.csv"
REPORT_SUFFIX = ".report.html"
OPTIONAL_TABLES = ("exceedances", *TABLES)
TABLE_KINDS = ("csv", "parquet")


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
    stitched: bool = False  # the stitched series is written too, and the figures are of that
    figures: tuple[Figure, ...] = ()

    def beside(self, suffix: str) -> Path:
        return self.data.with_name(stem_of(self.data) + suffix)

    def table(self, name: str) -> Path:
        """The file of a table such as `estimates`: Parquet beside Parquet, and otherwise CSV."""
        is_parquet = format_named(self.data) == "Parquet"
        return self.beside(f".{name}.{'parquet' if is_parquet else 'csv'}")

    @property
    def run_file(self) -> Path:
        return self.beside(RUN_SUFFIX)

    @property
    def drawn(self) -> list[Path]:
        return [self.copy(f"draw-{number + 1}") for number in range(self.draws)]

    @property
    def copies(self) -> list[Path]:
        """All the files in the data's own layout, which come last."""
        return [*self.drawn, *[self.copy("stitched")] * self.stitched, self.data]

    def copy(self, name: str) -> Path:
        return self.beside(f".{name}{self.data.name.removeprefix(stem_of(self.data))}")

    @property
    def derived(self) -> list[str]:
        """The names of the tables that were asked for."""
        return ["offsets"] * self.stitched + [each.name for each in self.figures]

    @property
    def optional(self) -> tuple[Path, ...]:
        """Written only where there are triggers, or the run file does not hold the table."""
        return tuple(map(self.table, OPTIONAL_TABLES))

    @property
    def paths(self) -> tuple[Path, ...]:
        """In the order that they appear: the filled data never stand without their flags."""
        tables = self.table("estimates"), *self.optional, *map(self.beside, self.extras)
        return self.run_file, *tables, *map(self.table, self.derived), *self.copies

    def role_of(self, path: Path) -> str:
        """A side file's key among the run file's `files`, such as `gaps` or `draw-1`."""
        return stem_of(path).removeprefix(stem_of(self.data) + ".")

    def written(self) -> list[Path]:
        """Those of `paths` that the last run wrote."""
        files = opening_of(self.run_file)["files"]
        return [p for p in self.paths if p not in self.optional or self.role_of(p) in files]

    def leftovers(self) -> list[Path]:
        """What an earlier run wrote beside the data, and the last one did not replace."""
        stem, kinds = glob.escape(stem_of(self.data)), ("draw", *get_args(How))
        patterns = [
            *(f"{stem}.{kind}-*" for kind in kinds),
            f"{stem}.stitched.*",
            f"{stem}.offsets.*",
        ]
        drawn = [path for pattern in patterns for path in self.data.parent.glob(pattern)]
        names = ("estimates", *OPTIONAL_TABLES)
        tables = [f".{name}.{kind}" for name in names for kind in TABLE_KINDS]
        own = [path for path in map(self.beside, tables) if path.exists() and is_own_output(path)]
        others = (*own, *map(self.beside, (REPORT_SUFFIX, CHANGES_SUFFIX)), *sorted(drawn))
        written = self.written()
        return [path for path in others if path.exists() and path not in written]

    def check(self, inputs: list[Path], provenance: dict[str, Any], overwrite: bool) -> None:
        """Refuse at once what would be refused after the long work."""
        kind_of(self.data)
        certain = [path for path in self.paths if path not in self.optional]
        check_writable(certain[::-1], inputs, may_be_open=True)
        existing = [path for path in certain if path.exists()]
        if existing and not overwrite and not self._made_by(provenance):
            raise already_there(existing[-1])

    def check_free(self, path: Path) -> None:
        """For an `optional` file that is needed after all. The input itself may have its name."""
        if path.exists() and not is_own_output(path):
            raise InputError(
                f"Cannot write {path}: that file is not gapmend's, so it is never overwritten. "
                "Choose another name with -o."
            )

    def _made_by(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """The run file's opening, if it tells of the same input and settings."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            earlier: dict[str, Any] = opening_of(self.run_file)
            if all(earlier[key] == told for key, told in (provenance | {"format": FORMAT}).items()):
                return earlier
        return {}

    def finished(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """The run file's opening, if this very run has been made and its files are untouched."""
        earlier = self._made_by(provenance)
        with suppress(OSError, KeyError, TypeError):
            if earlier["version"] == __version__ and "needs_attention" in earlier:
                sums = [each["sha256"] for each in (*earlier["files"].values(), earlier["output"])]
                if sorted(sums) == sorted(map(digest, self.written()[1:])):
                    return earlier
        return {}
