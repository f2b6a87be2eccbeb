"""Other files' channels on a record's own rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from gapmend.inputs.covariates.alignment import best_alignment
from gapmend.inputs.covariates.checks import (
    check_clocks,
    check_names,
    is_same_logger,
    lack_of_overlap,
)
from gapmend.inputs.covariates.other_files import OTHER_CLOCK, Logger
from gapmend.inputs.covariates.series import Series
from gapmend.inputs.covariates.timed_record import Stored, TimedRecord
from gapmend.record.channel import Alignment, Channel
from gapmend.record.clock import DAY, duration_text, stamps_of
from gapmend.record.codes import Code, Finding, warnings_in
from gapmend.record.record import Record
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError
from gapmend.support.text import listing

LEVELS: dict[Alignment, str] = {
    "mean around": "averaged over the step around each time",
    "mean before": "averaged over the step before each time",
    "mean after": "averaged over the step after each time",
    "line around": "read or interpolated at each time",
    "line before": "interpolated, as means of the time before each stamp",
    "line after": "interpolated, as means of the time after each stamp",
}


@dataclass(frozen=True)
class CovariateFile:
    """What was made of one file or table. One that was not used has no channels."""

    title: str
    paths: tuple[Path, ...]
    channels: tuple[str, ...] = ()
    step: float | None = None  # seconds
    how: str = ""  # it was lined up; or why it was not used
    cover: float = 0.0  # the share of the record's rows for which it has a value
    warnings: tuple[str, ...] = ()  # from reading it

    @property
    def text(self) -> str:
        if not self.channels:
            return f"{self.title}: not used, as {self.how}."
        pace = f"every {duration_text(self.step)}" if self.step else "at irregular times"
        return (
            f"{self.title}: {listing(self.channels, 6)}, {pace}; {self.how}. "
            f"It covers {np.floor(100 * self.cover):.0f}% of the record."
        )

    def as_json(self) -> dict[str, Any]:
        told = {"channels": list(self.channels), "step_seconds": self.step, "how": self.how}
        return {"name": self.title, **told, "cover": self.cover, "warnings": list(self.warnings)}


@dataclass(frozen=True, eq=False)
class Covariates:
    record: Record  # on the rows of the record that they inform, and NaN in their gaps
    files: tuple[CovariateFile, ...]
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of_table(cls, record: Record, clocks: Sequence[Self]) -> Self:
        """What is told of those of a table on several clocks. Each clock has its own values."""
        files = [file for each in clocks for file in each.files if file.title != OTHER_CLOCK.title]
        findings = dict.fromkeys(finding for each in clocks for finding in each.findings)
        return cls(record.select(np.arange(0)), tuple(dict.fromkeys(files)), tuple(findings))

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(path.absolute() for file in self.files for path in file.paths)

    def on(self, record: Record, values: Floats) -> Self:
        """With these values, for the rows of `record`."""
        own = replace(record, values=values, channels=self.record.channels, rulings=())
        return replace(self, record=own)

    def window(self, start: int, stop: int) -> Self:
        return replace(self, record=self.record.window(start, stop))

    def beside(self, record: Record) -> Record:
        """One record of its channels and then these."""
        values = np.hstack([record.values, self.record.values])
        return replace(record, values=values, channels=record.channels + self.record.channels)


def line_up(
    loggers: Sequence[Logger], target: TimedRecord, title: str, fitted: Sequence[Channel]
) -> tuple[Covariates, Stored]:
    """The covariates without their values, and those, as the `target` stores them.

    With a model's `fitted` channels, only its covariates are used, and just as they were then.
    """
    known = {each.name: each for each in fitted if each.aligned} if fitted else None
    usable, unused, findings = _sorted_out(loggers, target, title, known)
    names = [(each.file.title, [_name(each, c) for c in each.timed.channels]) for each in usable]
    check_names([(title, [each.name for each in target.channels]), *names])
    parts = [_Part.of(logger, target, known) for logger in usable]
    channels = tuple(channel for part in parts for channel in part.channels)
    covered = np.zeros(len(parts))

    def blocks() -> Iterator[Floats]:
        for rows in target.blocks(len(channels)):
            periods = target.periods(rows)
            values = [part.series.at(periods, part.alignment)[:, part.columns] for part in parts]
            covered[:] += [np.isfinite(each).any(axis=1).sum() for each in values]
            yield np.hstack([np.zeros((len(rows), 0)), *values])

    values, own = target.store(blocks()), target.record()
    files = [part.told(float(rows / len(own))) for part, rows in zip(parts, covered, strict=True)]
    for file in (file for file in files if not file.cover):
        message = f"The covariates in {file.title} have no reading at any time of {title}."
        findings.append(Finding(Code.COVARIATES_UNUSED, message, 1))
    nothing = np.zeros((0, len(channels)))
    record = replace(own, values=nothing, elapsed=np.zeros(0), channels=channels, rulings=())
    return Covariates(record, (*files, *unused), tuple(findings)), values


def _sorted_out(
    loggers: Sequence[Logger], target: TimedRecord, title: str, known: dict[str, Channel] | None
) -> tuple[list[Logger], list[CovariateFile], list[Finding]]:
    """One of a site's files may be of no use to another, but not all, nor one that was named."""
    usable, unused, findings = [], [], []
    for logger in loggers:
        file, names = logger.file, {_name(logger, each) for each in logger.timed.channels}
        if not (file.required or file.alike) and is_same_logger(logger, target):
            unused.append(CovariateFile(file.title, file.paths, how="it is of the same logger"))
            continue
        if known is not None and names.isdisjoint(known):
            if file.required and not known:
                raise InputError(
                    f"The model was fitted without covariates, so it cannot use {file.title}. "
                    "Leave that out, or fit a model with it."
                )
            unused.append(CovariateFile(file.title, file.paths, how="the model has none of it"))
            continue
        check_clocks(logger, target, title)
        if not (apart := lack_of_overlap(logger, target, title)):
            usable.append(logger)
        elif file.required or known:
            raise InputError(f"{apart} Check the file, and how its dates are read.")
        else:
            findings.append(Finding(Code.COVARIATES_UNUSED, apart, 1))
            unused.append(CovariateFile(file.title, file.paths, how="it does not overlap in time"))
    if findings and not usable:
        raise InputError(f"{findings[0].message} Check the file, or give --no-covariates.")
    return usable, unused, findings


def _name(logger: Logger, channel: Channel) -> str:
    return logger.file.options.prefix + channel.name


@dataclass(frozen=True)
class _Part:
    """One logger's share of the covariates."""

    logger: Logger
    series: Series
    alignment: Alignment
    columns: list[int]  # those of the series that are used

    @classmethod
    def of(cls, logger: Logger, target: TimedRecord, known: dict[str, Channel] | None) -> Self:
        timed, record = logger.timed, logger.timed.record()
        channels = tuple(_described(logger, k, known or {}) for k in range(len(timed.channels)))
        duty = len(record) * timed.step / (np.ptp(stamps_of(timed.span)) + timed.step)
        series = Series.of(
            replace(timed, record=partial(_with_channels, timed.record, channels)),
            duty if "bursts" in logger.notes else 1.0,
            _rain_ahead(logger),
        )
        columns = [k for k, each in enumerate(channels) if known is None or each.name in known]
        fitted = known[channels[columns[0]].name].aligned if known else None
        return cls(logger, series, fitted or best_alignment(series, target), columns)

    @property
    def channels(self) -> list[Channel]:
        """Without their limits, which do not hold once jumps are taken out."""
        return [
            Channel(each.name, each.unit, each.kind, False, turn=each.turn, aligned=self.alignment)
            for each in (self.series.channels[k] for k in self.columns)
        ]

    def told(self, cover: float) -> CovariateFile:
        file, kinds = self.logger.file, {each.kind for each in self.channels}
        end = "starting" if self.series.rain_ahead else "ending"
        ways = [LEVELS[self.alignment]] * bool(kinds - {"rain"})
        ways += [f"rain summed, each stamp {end} its interval"] * ("rain" in kinds)
        names, step = tuple(each.name for each in self.channels), self.logger.timed.record().step
        warnings = warnings_in(self.logger.findings)
        return CovariateFile(file.title, file.paths, names, step, "; ".join(ways), cover, warnings)


def _with_channels(record: Callable[[], Record], channels: tuple[Channel, ...]) -> Record:
    return replace(record(), channels=channels)


def _described(logger: Logger, column: int, known: dict[str, Channel]) -> Channel:
    """A channel under its name as a covariate, of the kind that it will be lined up as."""
    channel = logger.timed.channels[column]
    channel = replace(channel, name=_name(logger, channel))
    for code in (each.size for each in logger.findings if each.code == Code.LIKELY_MISSING_CODE):
        if code < 0:  # no one is asked about a covariate's, so it counts as out of range
            channel = replace(channel, minimum=max(channel.minimum, np.nextafter(code, 0)))
    if fitted := known.get(channel.name):
        return replace(channel, kind=fitted.kind, turn=fitted.turn)
    if channel.kind == "rain" and channel.running_total:
        return replace(channel, kind="cumulative")
    return channel


def _rain_ahead(logger: Logger) -> int:
    """A logger stamps a total when its interval ends. A date, or a month, names the interval."""
    timed, stamp = logger.timed, logger.file.options.stamp
    if stamp or not timed.has_dates:
        return timed.step * (stamp == "start")
    days = timed.clock(timed.sample).wall.view("M8[ns]")
    return timed.step if (days == days.astype("M8[M]")).all() else DAY
