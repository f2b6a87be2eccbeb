"""Headings that are dates, as InSAR tables and survey sheets have them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from gapmend.io.timestamps.notations.stamps import match_stamp

FEWEST_DATES = 3

# A prefix such as "D" or "los_", the date, and a unit or the count of a repeated heading.
_HEADING = re.compile(r"([^\W\d]{1,12}?[_ .]?)??([0-9].*?)(\.0| ?[(\[].{1,9}[)\]])?")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")


def date_in(heading: str) -> str | None:
    """The part of a heading that is a date."""
    if len(heading) < 6:
        return None
    if _is_date(heading):
        return heading
    match = _HEADING.fullmatch(heading)
    return match[2] if match and _is_date(match[2]) else None


def _is_date(text: str) -> bool:
    if text.isdecimal():
        return _COMPACT.fullmatch(text) is not None
    match = match_stamp(text)
    return bool(match and match.groupdict().get("a"))


def is_spoilt_date(heading: str) -> bool:
    """As after a slip of the finger, or a spreadsheet's number format."""
    is_numeric = re.fullmatch(r"(D_?)?[\d.,/ -]+([eE]\+?\d+)?", heading) is not None
    return is_numeric and sum(map(str.isdigit, heading)) > 4 and not date_in(heading)


def dated_columns(headings: Sequence[str]) -> list[dict[int, str]]:
    """For each prefix that heads several different dates, its columns and dates. Largest first."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for column, heading in enumerate(headings):
        if date := date_in(heading):
            found[heading.partition(date)[0].casefold()][column] = date
    sets = [dates for dates in found.values() if len(set(dates.values())) >= FEWEST_DATES]
    return sorted(sets, key=len, reverse=True)
