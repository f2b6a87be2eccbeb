"""Where a fill's files go, and whether they are already there."""

import glob
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gapmend import __version__
from gapmend.io.atomic import already_there, check_writable
from gapmend.io.own_outputs import ESTIMATES_SUFFIX, RUN_SUFFIX, digest
from gapmend.io.writing import kind_of
from gapmend.results.run_file import opening_of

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
        check_writable(self.paths[::-1], inputs, may_be_open=True)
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
