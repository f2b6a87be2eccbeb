"""Which files are one logger's, which only help, and what must be asked before they go together."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gapmend.inputs.site import Site
from gapmend.io.columns.names import KINDS, words_of
from gapmend.review.reading import Reading
from gapmend.support.errors import Answer, Question
from gapmend.support.text import listing

JOIN = "join"  # in place of a reading option: list these files in the site file, as one logger's
LEAVE_OUT = Answer("Leave it out", "role", "leave out")
OUTDOORS = re.compile(r"\b(air|humid\w*|rh|snow\w*|wind|solar|radiation|sun\w*|baro\w*|dew\w*)\b")
TEMPERATURE = re.compile(r"\b(temp\w*|batt\w*)\b")  # a weather station has these, but so do others


def loggers_in(readings: Sequence[Reading]) -> list[list[Reading]]:
    """Files with the same channels are one logger's."""
    loggers: dict[frozenset[str], list[Reading]] = {}
    for each in readings:
        if each.channels:
            loggers.setdefault(frozenset(each.channels), []).append(each)
    return list(loggers.values())


def is_apart(own: list[Reading], loggers: list[list[Reading]]) -> bool:
    """Whether there are other loggers, and it shares no time with any."""

    def span(files: list[Reading]) -> tuple[int, int]:
        return min(each.span[0] for each in files), max(each.span[1] for each in files)

    (start, end), others = span(own), [span(each) for each in loggers if each is not own]
    return bool(others) and all(last < start or end < first for first, last in others)


def reconciled(readings: Sequence[Reading], site: Site) -> list[Reading]:
    """A file that cannot yet go with the others is held back, with a question."""
    loggers, found = loggers_in(readings), []
    for each in readings:
        doubt = _doubt(each, loggers, site) if each.channels else None
        found.append(replace(each, channels=(), questions=(doubt,)) if doubt else each)
    weather = [e for e in found if e.file.name not in site.review and _is_weather(e.channels)]
    if not any(e.channels and e.file.role == "fill" and e not in weather for e in found):
        return found
    return [replace(e, file=replace(e.file, role="helps")) if e in weather else e for e in found]


def _is_weather(names: Sequence[str]) -> bool:
    words = list(map(words_of, names))
    outdoors = [each for each in words if OUTDOORS.search(each) or KINDS["rain"].search(each)]
    return bool(outdoors) and all(each in outdoors or TEMPERATURE.search(each) for each in words)


def _may_be_another(own: Reading, twin: Reading) -> bool:
    """Loggers of one make share their channels' names. Downloads seldom overlap much."""
    shared = min(own.span[1], twin.span[1]) - max(own.span[0], twin.span[0])
    starts_alike = (own.sample or [])[:2] == (twin.sample or [])[:2]
    return 2 * shared > own.span[1] - own.span[0] and not starts_alike


def _doubt(own: Reading, loggers: list[list[Reading]], site: Site) -> Question | None:
    every = [each for files in loggers for each in files]
    if not own.dated and (dated := next((each for each in every if each.dated), None)):
        text = f"It has no dates, so it cannot be lined up with {dated.file.name}."
        return Question(f"{text} To review it, start another site.", (LEAVE_OUT,))
    if own.dated and not own.zone and (zoned := next((each for each in every if each.zone), None)):
        answers = (
            Answer(f"The same: {zoned.zone}", "timezone", zoned.zone),
            Answer("Another, or an offset such as +01:00", "timezone"),
        )
        text = f"The times of {zoned.file.name} are in {zoned.zone}. Which time zone are these in?"
        return Question(text, answers)
    return _doubt_of_logger(own, loggers, site)


def _doubt_of_logger(own: Reading, loggers: list[list[Reading]], site: Site) -> Question | None:
    number, twins = next(each for each in enumerate(loggers) if own in each[1])
    entries = [each for each in site.covariates if own.file.path in each.paths]
    names, first = tuple(each.file.name for each in twins), twins[0].file
    # Among several loggers, the site file must say which files are joined.
    is_unclear = own is not twins[0] and (len(loggers) > 1 or _may_be_another(own, twins[0]))
    if is_unclear and not any(first.path in each.paths for each in entries):
        text = f"{first.name} has the same sensors. Are they downloads of one logger?"
        return Question(text, (Answer("Yes, join them", JOIN, names), LEAVE_OUT))
    for other, *_ in loggers[:number] if not any(each.prefix for each in entries) else ():
        if shared := tuple(name for name in own.channels if name in other.channels):
            text = f"{other.file.name} also has {listing(shared)}. Each sensor needs its own name."
            return Question(text, (Answer("Leave these columns as they are", "carry", shared),))
    stands_for_site = number == 0 and all(is_apart(each, loggers) for each in loggers)
    if is_apart(twins, loggers) and not (entries or stands_for_site):
        text = "It has no time in common with the other files. Is it of the same site?"
        return Question(text, (Answer("Yes, fill it by itself", JOIN, names), LEAVE_OUT))
    return None
