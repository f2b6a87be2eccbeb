"""Which other files and tables inform a fill, and reading them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from gapmend.inputs.covariates.timed_record import TimedRecord
from gapmend.inputs.opening import open_source, refuse_flagged
from gapmend.inputs.outer_join.splitting import on_each_clock
from gapmend.inputs.site import Site
from gapmend.inputs.site.files import CovariateOptions, ListedFile
from gapmend.inputs.site.shares import have_one_file, share_of
from gapmend.inputs.sources import paths_in
from gapmend.io.options import ReadOptions
from gapmend.io.own_outputs import refuse_own_output
from gapmend.record.channel import Channel
from gapmend.record.codes import Code, Finding
from gapmend.screening.channel_kinds import with_kinds
from gapmend.support.errors import InputError
from gapmend.support.text import listing

SITE_WIDE = {"timezone", "missing", "date_order"}  # the other reading options are one file's own


@dataclass(frozen=True, eq=False)
class OtherFile:
    """A logger's files, or a table."""

    title: str
    data: Any
    options: CovariateOptions
    required: bool  # it was given as a covariate, and not as just one of the site's files
    alike: bool = False  # it is read with all the input's options

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(paths_in(self.data))

    def is_among(self, paths: Sequence[Path]) -> bool:
        return have_one_file(self.paths, paths)

    def read_options(self, site: Site, reading: dict[str, Any]) -> ReadOptions:
        if self.alike:
            return site.read.updated(self.options.reading).updated(reading)
        shared = site.read.updated(reading).model_dump(include=SITE_WIDE, exclude_defaults=True)
        return ReadOptions().updated(shared | self.options.reading)


OTHER_CLOCK = OtherFile("another clock of the table", None, CovariateOptions(), required=False)


@dataclass(frozen=True, eq=False)
class Logger:
    """What was read from another file, on one clock."""

    file: OtherFile
    timed: TimedRecord
    notes: dict[str, Any]
    findings: tuple[Finding, ...]


def read_whole(file: OtherFile, site: Site, options: ReadOptions) -> list[Logger]:
    refuse_flagged(source := open_source(file.data, options))
    if any(each.code == Code.HOLDS_ESTIMATES for each in source.readings.findings):
        raise InputError(
            "It came from an earlier fill, and its estimates would pass for measurements. "
            "Give the original readings instead."
        )
    loggers = []
    for _, grid in on_each_clock(source, options):
        clock, names = grid.clock[grid.on_grid], [each.name for each in grid.record.channels]
        record = with_kinds(share_of(site, names, None).apply(grid.record, clock))
        findings = source.readings.findings + grid.findings
        loggers.append(Logger(file, TimedRecord.of(record, clock), grid.notes, findings))
    return loggers


@dataclass(frozen=True)
class OtherFiles:
    """What was asked for, besides the files that the site file lists."""

    given: tuple[Any, ...] = ()  # paths, tables, or dicts of a `file` and its options
    together: tuple[tuple[Path, ...], ...] = ()  # the loggers that are filled with the input
    in_batch: bool = False  # of several inputs, so that one may be the others' covariate
    wanted: bool = True  # if not, even the listed files are left out
    # A model's channels on each of its clocks, which settle what is used and how.
    fitted: tuple[tuple[Channel, ...], ...] = ()
    reader: Callable[[OtherFile, Site, ReadOptions], list[Logger]] = read_whole

    @classmethod
    def of(cls, covariates: Any, fitted: tuple[tuple[Channel, ...], ...] = ()) -> Self:
        """From what a user gives as `covariates`."""
        if isinstance(covariates, cls):
            return covariates
        if covariates is None or isinstance(covariates, bool):
            return cls(wanted=covariates is not False, fitted=fitted)
        given = covariates if isinstance(covariates, list | tuple) else [covariates]
        return cls(tuple(given), fitted=fitted)

    def absolute(self) -> Self:
        given = tuple(each.absolute() if isinstance(each, Path) else each for each in self.given)
        together = tuple(tuple(map(Path.absolute, paths)) for paths in self.together)
        return replace(self, given=given, together=together)

    def files(self, site: Site, inputs: Sequence[Path]) -> list[OtherFile]:
        """Each once, and never the input itself. A listed file keeps its options."""
        if not self.wanted:
            return []
        given = [_given(each, number) for number, each in enumerate(self.given, 1)]
        if given and not self.in_batch and all(each.is_among(inputs) for each in given):
            raise InputError(
                f"{given[0].title} is the file being filled. Give another as a covariate."
            )
        loggers = [
            replace(_listed(ListedFile.model_validate(paths)), alike=True)
            for paths in self.together
        ]
        found: list[OtherFile] = []
        for file in (*given, *loggers, *map(_listed, site.covariates)):
            twins = [k for k, each in enumerate(found) if each.is_among(file.paths)]
            for k in twins:
                options = file.options.model_dump(exclude_defaults=True, exclude={"file"})
                options |= found[k].options.model_dump(exclude_defaults=True, exclude={"file"})
                found[k] = replace(found[k], options=CovariateOptions(**options))
            if not twins and not file.is_among(inputs):
                found.append(file)
        return found

    def read(self, site: Site, inputs: Sequence[Path], reading: dict[str, Any]) -> list[Logger]:
        loggers = []
        for file in self.files(site, inputs):
            try:
                for path in file.paths:
                    refuse_own_output(path)
                loggers += self.reader(file, site, file.read_options(site, reading))
            except InputError as error:
                raise InputError(f"Cannot use {file.title} as a covariate. {error}") from None
        return loggers

    def names(self, site: Site, loggers: Sequence[Logger]) -> list[str] | None:
        """Those of the other files' channels; None if there are files that were not read."""
        if site.covariates and not self.wanted:
            return None
        return [channel.name for each in loggers for channel in each.timed.channels]


def title_of(paths: Sequence[Path]) -> str:
    return listing((path.name for path in paths), 3) or "the data"


def _listed(entry: ListedFile) -> OtherFile:
    return OtherFile(title_of(entry.paths), list(entry.paths), entry, required=False)


def _given(given: Any, number: int) -> OtherFile:
    keys = dict(given) if isinstance(given, dict) else {"file": given}
    where = f"covariates, entry {number}"
    if (data := keys.pop("file", None)) is None:
        raise InputError(
            f"{where}: give a path, a table, or a dict with one of those as its file, such as "
            '{"file": "weather.csv", "timezone": "UTC"}.'
        )
    if paths := paths_in(data):
        return replace(_listed(ListedFile.checked(keys | {"file": paths}, where)), required=True)
    if isinstance(data, np.ndarray):  # its channels are only numbered, as the record's may be
        keys.setdefault("prefix", f"table {number}, channel ")
    return OtherFile(f"table {number}", data, CovariateOptions.checked(keys, where), required=True)
