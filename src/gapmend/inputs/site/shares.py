"""One file's share of a site file that speaks of the channels of several."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from gapmend.inputs.site.entries import Entry, TimedRuling
from gapmend.inputs.site.model import Site
from gapmend.inputs.site.names import is_named, shown
from gapmend.io.options import ReadOptions
from gapmend.support.errors import InputError


def share_of(site: Site, own: Collection[str], others: Collection[str] | None) -> Site:
    """Less what is only about the channels of `others`. If they are not known, any name may be.

    An entry that is left with no channel stays, so that messages number the rest as the file does.
    """

    def is_shared(pattern: str) -> bool:
        return others is None or any(is_named(name, pattern) for name in others)

    def is_kept(pattern: str) -> bool:
        return any(is_named(name, pattern) for name in own) or not is_shared(pattern)

    def narrowed(entry: Entry) -> Entry:
        if isinstance(entry, TimedRuling) and any(map(is_shared, entry.channels)):
            entry = entry.as_period()  # its time may be that of another file's row
        return entry.model_copy(update={"channels": tuple(filter(is_kept, entry.channels))})

    if others is not None and not others:
        return site
    for number, event in enumerate(site.event if others else (), 1):
        if event.continues and any(map(is_kept, event.channels)) and not is_kept(event.continues):
            raise InputError(
                f"Site file, event.{number}.continues: {shown(event.continues)} is on another "
                "clock or in another file. A channel can only continue one that shares its rows."
            )
    entries = {
        key: tuple(map(narrowed, listed))
        for key, listed in site
        if isinstance(listed, tuple) and all(isinstance(each, Entry) for each in listed)
    }
    channels = {pattern: each for pattern, each in site.channels.items() if is_kept(pattern)}
    return site.model_copy(update=entries | {"channels": channels})


def input_options(site: Site, inputs: Sequence[Path], reading: dict[str, Any]) -> ReadOptions:
    """A file that the site file lists is read with its entry's options when it is filled too."""
    own = (each.reading for each in site.covariates if have_one_file(each.paths, inputs))
    return site.read.updated(next(own, {})).updated(reading)


def have_one_file(paths: Sequence[Path], others: Sequence[Path]) -> bool:
    return not {each.resolve() for each in paths}.isdisjoint(map(Path.resolve, others))
