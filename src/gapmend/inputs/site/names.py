"""The names and patterns by which a site file means channels."""

import re
from functools import lru_cache

from gapmend.record.channel import Channel
from gapmend.support.errors import InputError
from gapmend.support.text import listing

_PART = re.compile(r"\\[*?]|.", re.DOTALL)  # brackets hold units, so they are no sets
_SPECIAL = {"*": ".*", "?": ".", r"\*": r"\*", r"\?": r"\?"}


def exactly(name: str) -> str:
    """The pattern that means this channel and no other."""
    return re.sub(r"[*?]", r"\\\g<0>", name)


def shown(pattern: str) -> str:
    return re.sub(r"\\([*?])", r"\1", pattern)


def breadth(pattern: str) -> int:
    """2 with a `*`, 1 with only a `?`, and 0 for one channel's name."""
    parts = _PART.findall(pattern)
    return 2 if "*" in parts else int("?" in parts)


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = (_SPECIAL.get(part) or re.escape(part) for part in _PART.findall(pattern))
    return re.compile("".join(parts), re.DOTALL)


def is_named(name: str, pattern: str) -> bool:
    return _compiled(pattern).fullmatch(name) is not None


def matching(pattern: str, channels: tuple[Channel, ...], key: str) -> list[int]:
    names = [channel.name for channel in channels]
    found = [column for column, name in enumerate(names) if is_named(name, pattern)]
    if not found:
        raise InputError(
            f"Site file, {key}: no channel is called {pattern!r}. There are: {listing(names)}."
        )
    return found
