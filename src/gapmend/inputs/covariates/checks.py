"""Why another file cannot be lined up with a record."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from gapmend.inputs.covariates.other_files import Logger
from gapmend.inputs.covariates.timed_record import TimedRecord
from gapmend.record.clock import stamps_of
from gapmend.support.errors import InputError
from gapmend.support.text import listing

ONE_LOGGER = (
    "If these are one logger's downloads, join them with --join; or, as covariates, list them as "
    "one entry's file."
)
COMPARED_ROWS = 20


def check_clocks(logger: Logger, target: TimedRecord, title: str) -> None:
    """Refuse times that cannot be compared."""
    files = [(title, target), (logger.file.title, logger.timed)]
    for (name, timed), (other_name, other) in (files, files[::-1]):
        if timed.span.dated and not other.span.dated:
            raise InputError(
                f"The times of {name} are dates, but {other_name} has only seconds or row numbers, "
                "so the two cannot be lined up. Give both a column of dates and times."
            )
        if timed.span.zone and other.span.dated and not other.span.zone:
            raise InputError(
                f"The times of {name} have a time zone ({timed.span.zone}), but those of "
                f"{other_name} have none, so the two cannot be lined up. Give that one's zone with "
                "--timezone, or as timezone in its entry among the covariates."
            )
        record = timed.record()
        starts = record.bounds[1:-1]
        if record.runs and (timed.stamps(starts) <= timed.stamps(starts - 1)).any():
            raise InputError(
                f"The times of {name} start again in each run, so it cannot be lined up with "
                f"{other_name}. Put their channels in one table, or fill each run on its own."
            )


def lack_of_overlap(logger: Logger, target: TimedRecord, title: str) -> str:
    """A sentence, if they share no time."""
    own, other = target.span, logger.timed.span
    (start, end), (first, last) = stamps_of(own), stamps_of(other)
    if first <= end and last >= start:
        return ""
    return (
        f"The covariates in {logger.file.title} do not overlap {title} in time: they run from "
        f"{other.label(0)} to {other.label(1)}, and it from {own.label(0)} to {own.label(1)}."
    )


def is_same_logger(logger: Logger, target: TimedRecord) -> bool:
    """Whether it has the record's channels, and its readings too wherever both have any."""
    other = logger.timed
    own, theirs = ([each.name for each in timed.channels] for timed in (target, other))
    if logger.file.options.prefix or not (set(own) <= set(theirs) or set(own) > set(theirs)):
        return False
    stamps, (first, last) = target.stamps(target.sample), stamps_of(other.span)
    rows = target.sample[(stamps >= first) & (stamps <= last)]
    if not len(rows := rows[:: 1 + len(rows) // COMPARED_ROWS]):
        return True
    every, stamp = range(len(other.record()) - 1), lambda row: other.stamps(np.array([row]))[0]
    found = [bisect_left(every, each, key=stamp) for each in target.stamps(rows)]
    _, mine, yours = np.intersect1d(own, theirs, return_indices=True)
    pairs = np.array(
        [target.record().values[rows][:, mine], other.record().values[found][:, yours]]
    )
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    alike = np.isclose(pairs[0], pairs[1], rtol=1e-12, atol=0)
    return bool(alike.sum() > 0.9 * len(alike))


def check_names(files: Sequence[tuple[str, Sequence[str]]]) -> None:
    """`files` are titles, each with its channels' names."""
    for number, (title, names) in enumerate(files):
        for other, taken in files[:number]:
            if clashing := [name for name in names if name in set(taken)]:
                same = len(clashing) == len(names) == len(taken)
                raise InputError(
                    f"The channel names clash: {other} and {title} both have {listing(clashing)}. "
                    "Rename the channels, leave them out with --carry, or give the file a prefix "
                    "in its entry among the covariates." + f" {ONE_LOGGER}" * same
                )
