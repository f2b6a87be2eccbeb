"""`gapmend.site_template`: a commented site file for some data."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.site import Site, SiteSource
from gapmend.inputs.site.names import exactly
from gapmend.inputs.site.spelling import entry_lines, key_text, value_text
from gapmend.inputs.sources import paths_in
from gapmend.io.atomic import save_whole
from gapmend.io.options import check_keywords
from gapmend.record.codes import Finding
from gapmend.results.summary_text import outline
from gapmend.screening.cleaning import clean
from gapmend.support.errors import InputError
from gapmend.support.text import counted, paragraphs

MOST_JUMPS = 50  # offered for one channel
HEAD = """\
# A gapmend site file. Give it with --site. As it stands, it changes no result.
# A line that starts with # does nothing: remove the # to use it."""
READ = """\
# How the data are read. gapmend inspect shows its guesses.
[read]"""
READ_EXAMPLES = {"timezone": "Europe/Zurich", "missing": [-9999]}
REPORT = '''\
# What heads the report.
# [report]
# title = "Monitoring report"
# site = ""
# author = ""
# notes = ""'''
CHANNEL_KEYS = """\
# Each channel has its table below, with what gapmend took it for. A table may also say:
#   fill = false                 never fill it
#   minimum = -40                its measuring range; also maximum
#   max_gap = "6h"               the longest gap to fill
#   tolerance = 2                fill only where good to this amount
#   installed = 2020-03-01       its dates in service; also removed
#   triggers = [{ name = "red", above = 50 }, { above = 2, on = "rate", over = "7D" }]
# The kinds are level, cumulative, angle, rain, status and covariate."""
RULINGS = """\
# Your decisions go here. [[exclude]] says that readings are wrong, [[confirm]] that they are
# right, [[veto]] that no gap there may be filled, and [[acknowledge]] that you have seen a
# finding. Each takes these keys:"""
JUMPS = """\
# Jumps in level. Declare one only if it is no real movement, such as a re-zeroing:
# it is then taken out of the total movement."""


def site_template(
    data: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    site: SiteSource = None,
    **reading: Any,
) -> str:
    """A commented site file for these data, which changes no result until it is edited.

    It has a table for each channel, and offers each jump in level as an event.

    Args:
        data: What `fill` takes, or a list of a site's files.
        path: Where to save it. A different file that is already there is never replaced.
        site: A site file, whose `[read]` table is used.
        **reading: Reading options, as for `read`. They are written under `[read]`.

    Returns:
        The text.

    Examples:
        >>> text = gapmend.site_template(gapmend.simulation.example(), "new-site.toml")
        >>> "[channels.tilt]" in text
        True
    """
    check_keywords(site_template, reading)
    options = Site.load(site).read.updated(reading).model_dump(exclude_defaults=True)
    target = Path(path).expanduser() if path else None
    loggers = _loggers(data, options)
    events = [lines for each in loggers for own in each.clocks or [each] for lines in _events(own)]
    sections = [
        [HEAD, *(_comment(f"{_title(each)}: {outline(each)}") for each in loggers)],
        _covariates(loggers, target),
        [READ, *_pairs(options), *map(_comment, _pairs(READ_EXAMPLES, but=options))],
        [REPORT],
        [CHANNEL_KEYS],
        *{name: lines for each in loggers for name, lines in _channels(each)}.values(),
        [RULINGS, *_example(loggers[0])],
        [JUMPS] if events else [],
        *events,
    ]
    text = paragraphs(sections) + "\n"
    if target:
        if target.is_file() and target.read_bytes() not in (b"", text.encode()):
            raise InputError(f"{target} already exists, and is left as it is. Name another file.")
        save_whole(target, text.encode(), overwrite=False)
    return text


def _loggers(data: Any, options: dict[str, Any]) -> list[Prepared]:
    """Files with the same channels are one logger's downloads, so a jump between them is found."""
    if len(paths := paths_in(data)) < 2:
        return [prepare(data, **options)]
    groups: list[tuple[set[str], list[Path]]] = []
    for path in paths:
        names = {each.name for each in prepare(path, **options).record.channels}
        if alike := next((each for each in groups if names <= each[0] or names > each[0]), None):
            alike[0].update(names)
            alike[1].append(path)
        else:
            groups.append((names, [path]))
    return [prepare(own, **options) for _, own in groups]


def _comment(line: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else "?" for letter in line)


def _title(logger: Prepared) -> str:
    return ", ".join(path.name for path in logger.paths) or "The data"


def _pairs(keys: dict[str, Any], but: Any = ()) -> list[str]:
    return [f"{key} = {value_text(value)}" for key, value in keys.items() if key not in but]


def _covariates(loggers: Sequence[Prepared], target: Path | None) -> list[str]:
    listed: list[Any] = ["weather.csv"]
    if len(loggers) > 1:
        folder = (target or loggers[0].paths[0]).absolute().parent
        files = [[_seen_from(folder, path) for path in each.paths] for each in loggers]
        listed = [own[0] if len(own) == 1 else {"file": own} for own in files]
    return [
        "# The site's files, which help to fill each other.",
        f"# covariates = {value_text(listed)}",
    ]


def _seen_from(folder: Path, path: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def _channels(logger: Prepared) -> Iterator[tuple[str, list[str]]]:
    for channel, low, high in zip(logger.record.channels, *logger.record.extremes, strict=True):
        reads = "no readings" if np.isnan(low) else f"reads from {low:.6g} to {high:.6g}"
        header = f"[{key_text(['channels', exactly(channel.name)])}]  # {reads}"
        taken: dict[str, Any] = {"kind": channel.kind, "unit": channel.unit}
        taken |= {"turn": channel.turn} if channel.kind == "angle" else {}
        yield channel.name, [header, *(f"# {pair}" for pair in _pairs(taken))]


def _offered(table: str, entry: dict[str, Any]) -> list[str]:
    return [f"# {line}" for line in entry_lines(table, entry)]


def _example(logger: Prepared) -> list[str]:
    start, end = logger.times_at(np.array([0, 1]).clip(max=len(logger.record) - 1))
    names = [exactly(logger.record.channels[0].name)]
    return _offered("exclude", {"channels": names, "start": start, "end": end, "reason": "Say why"})


def _events(logger: Prepared) -> Iterator[list[str]]:
    """An event's time does not say which of several runs it is in, so those get none."""
    jumps: dict[str, list[Finding]] = {}
    for jump in () if logger.record.runs else clean(logger.record).jumps:
        jumps.setdefault(jump.channel, []).append(jump)
    for channel in logger.record.channels:
        own = sorted(jumps.get(channel.name, []), key=lambda jump: -abs(jump.size))
        for jump in sorted(own[:MOST_JUMPS], key=lambda jump: jump.end):
            size = f"{jump.size:+.4g} {channel.unit}".strip()
            time = logger.times_at(np.array([jump.end]))[0]
            entry = {"channels": [exactly(channel.name)], "time": time}
            yield _offered("event", entry | {"reason": f"The level jumps by {size}"})
        if smaller := own[MOST_JUMPS:]:
            yield [_comment(f"{channel.name} also has {counted(len(smaller), 'smaller jump')}.")]
