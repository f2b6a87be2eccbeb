"""Why another file cannot be lined up with a record."""

from collections.abc import Sequence

from gapmend.inputs.covariates.other_files import Logger
from gapmend.inputs.covariates.timed_record import TimedRecord
from gapmend.record.clock import stamps_of
from gapmend.support.errors import InputError
from gapmend.support.text import listing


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


def check_names(files: Sequence[tuple[str, Sequence[str]]]) -> None:
    """`files` are titles, each with its channels' names."""
    for number, (title, names) in enumerate(files):
        for other, taken in files[:number]:
            if clashing := [name for name in names if name in set(taken)]:
                same = len(clashing) == len(names) == len(taken)
                raise InputError(
                    f"The channel names clash: {other} and {title} both have {listing(clashing)}. "
                    + "If they are one logger's files, join them with --join. Otherwise: " * same
                    + "Rename the channels, leave them out with --carry, or give the file a prefix "
                    "in its entry among the covariates."
                )
