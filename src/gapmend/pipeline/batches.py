"""Filling files: which are meant, where each one's outputs go, and doing the work."""

import glob
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from gapmend.errors import InputError
from gapmend.files.formats import format_named, format_of
from gapmend.files.own_outputs import is_own_output, refuse_own_output
from gapmend.files.sizes import check_memory
from gapmend.pipeline.fill import Request
from gapmend.pipeline.issued import Issued
from gapmend.pipeline.outputs import Outputs, fingerprint, stem_of
from gapmend.pipeline.period import Period
from gapmend.pipeline.prepared import Prepared, prepare
from gapmend.pipeline.reissue import check_follows, keeping
from gapmend.pipeline.result import Result

Grouping = Literal["apart", "join", "runs"]

FILLING_BYTES = 50  # of memory for each cell of a record that is read whole, at the least
IN_PIECES = (
    "Split the data; or give a column for each channel, oldest row first and with no overlap, "
    "and no --previous, --as-runs or xlsx output, so that they can be filled in pieces."
)


def find_inputs(given: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The files that names, folders and globs stand for, and the own outputs among them."""
    found: dict[Path, Path] = {}
    for name in given:
        path = Path(name).expanduser()
        if path.is_dir():
            matches = [each for each in sorted(path.iterdir()) if format_named(each)]
        elif not path.exists() and glob.has_magic(name):
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        else:
            found.setdefault(path.resolve(), path)
            continue
        matches = [
            each for each in matches if each.is_file() and not each.name.startswith((".", "~$"))
        ]
        if not matches:
            raise InputError(f"There is no data file in {name}. Check the folder or the pattern.")
        for each in matches:
            found.setdefault(each.resolve(), each)
    skipped = [path for path in found.values() if path.is_file() and is_own_output(path)]
    if len(skipped) == len(found):
        refuse_own_output(skipped[0])
    return [path for path in found.values() if path not in skipped], skipped


@dataclass(frozen=True)
class Job:
    """Records that are filled together, each from its files to its outputs."""

    inputs: tuple[tuple[Path, ...], ...]
    outputs: tuple[Outputs, ...]


def plan_jobs(
    inputs: Sequence[Path],
    output: str | None,
    grouping: Grouping,
    draws: int = 0,
    extras: tuple[str, ...] = (),
) -> list[Job]:
    records: list[tuple[Path, ...]] = (
        [tuple(inputs)] if grouping == "join" else [(path,) for path in inputs]
    )
    outputs = [Outputs(path, draws, extras) for path in _destinations(records, output or "")]
    if grouping == "runs":
        return [Job(tuple(records), tuple(outputs))]
    return [Job((record,), (own,)) for record, own in zip(records, outputs, strict=True)]


def _destinations(records: list[tuple[Path, ...]], output: str) -> list[Path]:
    target = Path(output).expanduser() if output else None
    if (
        target
        and not output.endswith(("/", "\\"))
        and not target.is_dir()
        and (target.suffix or target.exists())
    ):
        if len(records) > 1:
            raise InputError(
                f"{len(records)} files cannot all be written to {target}. Name a folder with -o, "
                "or give --join if they are one logger's."
            )
        return [target]
    stems = Counter((target or first.parent, stem_of(first)) for first, *_ in records)
    paths = []
    for first, *joined in records:
        folder = target or first.parent
        stem = first.name if stems[folder, stem_of(first)] > 1 else stem_of(first)
        paths.append(folder / f"{stem}{'.joined' if joined else ''}.filled{_suffix(first)}")
    if len(set(paths)) < len(paths):
        raise InputError(
            f"Two inputs would both be written to {Counter(paths).most_common(1)[0][0]}. "
            "Fill their folders one by one."
        )
    if target:
        try:
            target.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to the folder {target}: {error.strerror}.") from None
    return paths


def _suffix(path: Path) -> str:
    """Text keeps its own suffix, a workbook becomes xlsx, and everything else Parquet."""
    try:
        name = format_of(path)
    except InputError:
        return path.suffix  # the file fails alone, when its turn comes
    if name == "delimited text" and format_named(path) == "Excel":
        return ".txt"
    if name == "delimited text":
        return path.name.removeprefix(stem_of(path)) or ".txt"
    return ".xlsx" if name == "Excel" else ".parquet"


@dataclass(frozen=True)
class FileFill:
    """How to fill files."""

    request: Request
    site: Path | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    flag_columns: bool = False
    overwrite: bool = False
    model: Path | None = None  # the file that `request` came from
    start: str | None = None
    end: str | None = None
    previous: tuple[Issued, ...] = ()
    page: Callable[[Result, dict[str, Any]], bytes] | None = None  # makes the report

    def check(self, job: Job) -> dict[str, Any]:
        """Refuse what cannot be read or written, and give the job's provenance."""
        inputs = [path for record in job.inputs for path in record]
        for path in inputs:
            format_of(path)
        provenance = self._provenance(inputs)
        for outputs in job.outputs:
            outputs.check(
                [*inputs, *filter(None, [self.site, self.model])], provenance, self.overwrite
            )
        return provenance

    def run(self, job: Job, provenance: dict[str, Any]) -> list[Result]:
        """Read the files whole, fill them, and write the outputs."""
        check_memory([path for record in job.inputs for path in record], FILLING_BYTES, IN_PIECES)
        parts = [prepare(list(record), self.site, **self.reading) for record in job.inputs]
        periods = list(map(self._period, parts))
        results = [keeping(result, self.previous) for result in self.request.carry_out(parts)]
        results = [
            p.cut(result) if p else result for p, result in zip(periods, results, strict=True)
        ]
        for result, outputs in zip(results, job.outputs, strict=True):
            page = self.page(result, provenance) if self.page else b""
            outputs.write(result, provenance, self.flag_columns, self.overwrite, page)
        return results

    def _period(self, part: Prepared) -> Period | None:
        """Also refuses, before the long work, an earlier run that does not suit the record."""
        for earlier in self.previous:
            check_follows(part, self.request.policy.level, earlier)
        return Period.of(part, self.start, self.end) if self.start or self.end else None

    def _provenance(self, inputs: list[Path]) -> dict[str, Any]:
        """All that decides the outputs, as plain JSON values."""
        recipe = self.request.recipe
        settings = {
            "method": recipe.name,
            "method_settings": recipe.model_dump(mode="json"),
            **asdict(self.request.policy),
            "flag_columns": self.flag_columns,
            "site": fingerprint(self.site) if self.site and self.site.is_file() else None,
            "model": fingerprint(self.model) if self.model else None,
            "reading": self.reading,
            "from": self.start,
            "to": self.end,
            "previous": [earlier.fingerprint for earlier in self.previous],
        }
        return {
            "inputs": list(map(fingerprint, inputs)),
            "settings": settings,
            "seed": self.request.seed,
        }
