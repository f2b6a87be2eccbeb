"""Fill one job's files, and write their outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.io.formats.registry import format_of
from gapmend.io.large.sizes import check_memory
from gapmend.jobs.planning import Job
from gapmend.results.changes import check_follows, keeping
from gapmend.results.filled_record import FilledRecord
from gapmend.results.outputs import Outputs, fingerprint
from gapmend.results.period import Period
from gapmend.results.previous_run import PreviousRun
from gapmend.results.report_data import ReportData
from gapmend.results.summary import Summary
from gapmend.results.writer import Writer, provenance_of

FILLING_BYTES = 50  # of memory for each cell of a record that is read whole, at the least
IN_CHUNKS = (
    "Split the data. A file of any size can be filled in chunks if it has a column for each "
    "channel, is in time order with no overlap, and needs no --previous, --as-runs or xlsx output."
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
    page: Callable[[ReportData, dict[str, Any]], bytes] | None = None  # makes the report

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

    def run(self, job: Job, provenance: dict[str, Any]) -> list[tuple[FilledRecord, Summary]]:
        """Read the files whole, fill them, and write the outputs."""
        check_memory([path for record in job.inputs for path in record], FILLING_BYTES, IN_CHUNKS)
        parts = [prepare(list(record), self.site, **self.reading) for record in job.inputs]
        periods, done = list(map(self._period, parts)), []
        wholes = FilledRecord.of(parts, self.request)
        for whole, period, outputs in zip(wholes, periods, job.outputs, strict=True):
            filled = keeping(whole, self.previous).within(period)
            report = self.report(partial(ReportData.of, filled), provenance)
            done.append((filled, self.writer(outputs, provenance).write_whole(filled, report)))
        return done

    def writer(self, outputs: Outputs, provenance: dict[str, Any]) -> Writer:
        return Writer(outputs, provenance, self.flag_columns, self.overwrite)

    def report(
        self, data: Callable[[Summary], ReportData], provenance: dict[str, Any]
    ) -> Callable[[Summary], bytes] | None:
        page = self.page
        return (lambda summary: page(data(summary), provenance)) if page else None

    def _period(self, part: Prepared) -> Period | None:
        """Also refuses, before the long work, an earlier run that does not suit the record."""
        for earlier in self.previous:
            check_follows(part, self.request.policy.level, earlier)
        return Period.of(part, self.start, self.end) if self.start or self.end else None

    def _provenance(self, inputs: list[Path]) -> dict[str, Any]:
        settings = {
            "flag_columns": self.flag_columns,
            "site": fingerprint(self.site) if self.site and self.site.is_file() else None,
            "model": fingerprint(self.model) if self.model else None,
            "reading": self.reading,
            "from": self.start,
            "to": self.end,
            "previous": [earlier.fingerprint for earlier in self.previous],
        }
        return provenance_of(self.request, list(map(fingerprint, inputs)), **settings)
