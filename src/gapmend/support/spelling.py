"""The right name that is nearest to a misspelt one."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(given: object, names: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty if no name is near."""
    by_lower = {name.lower(): name for name in names}
    nearest = get_close_matches(str(given).lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
