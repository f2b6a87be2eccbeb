"""Fill one job's files, and write their outputs."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gapmend.api.fill import Request
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.io.formats.registry import format_of
from gapmend.io.sizes import check_memory
from gapmend.jobs.outputs import fingerprint
from gapmend.jobs.planning import Job
from gapmend.results.changes import check_follows, keeping
from gapmend.results.period import Period
from gapmend.results.previous_run import PreviousRun
from gapmend.results.result import Result

FILLING_BYTES = 50  # of memory for each cell of a record that is read whole, at the least
IN_CHUNKS = (
    "Split the data; or give a column for each channel, oldest row first and with no overlap, "
    "and no --previous, --as-runs or xlsx output, so that they can be filled in chunks."
)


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
    previous: tuple[PreviousRun, ...] = ()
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
        check_memory([path for record in job.inputs for path in record], FILLING_BYTES, IN_CHUNKS)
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
