"""Fill one job's files, and write their outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from gapmend.engine.request import Request
from gapmend.inputs.covariates.other_files import OtherFiles
from gapmend.inputs.prepared import Prepared, site_of
from gapmend.inputs.runs import prepare_runs
from gapmend.io.formats.registry import format_of
from gapmend.io.large.sizes import check_memory
from gapmend.jobs.large_covariates import Scratch
from gapmend.jobs.planning import Job
from gapmend.results.changes import check_follows, keeping
from gapmend.results.figures.table import Schedule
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
    "channel, is on one clock and in time order with no overlap, and needs no --previous, "
    "--as-runs or xlsx output."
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
    others: OtherFiles = field(default_factory=OtherFiles)

    def check(self, job: Job) -> dict[str, Any]:
        """Refuse what cannot be read or written, and give the job's provenance."""
        inputs = [path for record in job.inputs for path in record]
        covariates = self.covariate_paths(inputs)
        for path in (*inputs, *covariates):
            format_of(path)
        provenance = self._provenance(inputs, covariates, job.outputs[0].derived)
        inputs += covariates
        for outputs in job.outputs:
            outputs.check(
                [*inputs, *filter(None, [self.site, self.model])], provenance, self.overwrite
            )
        return provenance

    def covariate_paths(self, inputs: Sequence[Path]) -> list[Path]:
        files = self.others.files(site_of(self.site, inputs), inputs)
        return [path for file in files for path in file.paths]

    def other_files(self, scratch: Scratch) -> OtherFiles:
        return replace(self.others, fitted=self.request.fitted_channels, reader=scratch.read)

    def filled(self, job: Job) -> list[FilledRecord]:
        """Read the files whole, and fill them."""
        check_memory([path for record in job.inputs for path in record], FILLING_BYTES, IN_CHUNKS)
        with Scratch.beside(job.outputs[0].data) as scratch:
            records, others = list(map(list, job.inputs)), self.other_files(scratch)
            parts = prepare_runs(records, self.site, others, **self.reading)
        periods = list(map(self._period, parts))
        for part, period in zip(parts, periods, strict=True):  # refuse before the long work
            Schedule(part, len(part.record), period).calendars(job.outputs[0].figures)
        wholes = FilledRecord.of(parts, self.request)
        return [keeping(a, self.previous).within(b) for a, b in zip(wholes, periods, strict=True)]

    def run(self, job: Job, provenance: dict[str, Any]) -> list[tuple[FilledRecord, Summary]]:
        """Read the files whole, fill them, and write the outputs."""
        done = []
        for filled, outputs in zip(self.filled(job), job.outputs, strict=True):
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

    def _provenance(
        self, inputs: list[Path], covariates: list[Path], derived: list[str]
    ) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "flag_columns": self.flag_columns,
            "site": fingerprint(self.site) if self.site and self.site.is_file() else None,
            "model": fingerprint(self.model) if self.model else None,
            "reading": self.reading,
            "from": self.start,
            "to": self.end,
            "previous": [earlier.fingerprint for earlier in self.previous],
        }
        if derived:
            settings["derived"] = derived
        if covariates:
            settings["covariates"] = list(map(fingerprint, covariates))
        return provenance_of(self.request, list(map(fingerprint, inputs)), **settings)
