"""New dates and times, written as a column's own are."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.options import DateOrder
from gapmend.io.table import Column
from gapmend.io.timestamps.notations.serials import to_nearest
from gapmend.io.timestamps.notations.stamps import (
    HALVES,
    MONTHS,
    WEEKDAYS,
    match_stamp,
    month_named,
)
from gapmend.record.clock import HOUR, MINUTE, SECOND, Clock, offset_of

_DATE_FIELDS = {"y": "year", "m": "month", "d": "day"}


def write_stamps(sample: Sequence[str], order: DateOrder, clock: Clock) -> Column:
    """The fullest stamp in `sample` serves as the form, and its fields are replaced."""
    matches = [match for cell in sample if (match := match_stamp(cell))]
    model = max(
        matches,
        key=lambda m: (sum(map(bool, m.groups())), len(m.groupdict().get("fraction") or "")),
    )
    groups = sorted((name for name in model.re.groupindex if model[name]), key=model.start)
    seen = {name: [m[name] for m in matches if m.re is model.re and m[name]] for name in groups}
    tick = 10 ** max(9 - len(model.groupdict().get("fraction") or ""), 0)
    times = pd.DatetimeIndex(to_nearest(clock.wall, tick).view("M8[ns]"))
    meanings, pieces, end = _meanings(seen, order), [], 0
    for name in groups:
        if name == "zone":
            cells = _zones(model[name], clock)
        else:
            cells = _field(
                meanings.get(name, name), [*seen[name], model[name]], _width(name, seen), times
            )
        pieces += [model.string[end : model.start(name)], cells]
        end = model.end(name)
    return pc.binary_join_element_wise(*pieces, model.string[end:], "")


def _meanings(seen: dict[str, list[str]], order: DateOrder) -> dict[str, str]:
    if "a" in seen and re.fullmatch(r"\d{4}", seen["a"][0]):
        order = "ymd"
    meanings = {group: _DATE_FIELDS[letter] for group, letter in zip("abc", order, strict=True)}
    if "half" in seen:
        meanings["hour"] = "hour of twelve"
    elif "a" not in seen and max(map(int, seen["hour"])) > 24:
        meanings["hour"] = "hours in all"
    return meanings


def _width(name: str, seen: dict[str, list[str]]) -> int:
    """A field that never drops below 10 shows nothing of its padding, so a date's others tell."""
    if name == "day_of_year":
        return 3
    if any(text.startswith("0") and len(text) > 1 for text in seen[name]):
        return 2
    alike = "abc" if name in ("a", "b", "c") else [name]
    return 1 if any(len(text) == 1 for each in alike for text in seen.get(each, ())) else 2


def _field(meaning: str, examples: list[str], width: int, times: pd.DatetimeIndex) -> Column:
    """The last of the `examples` gives the form."""
    ticks, example = times.to_numpy().view(np.int64), examples[-1]
    if meaning == "half":
        letters = "AP" if example[0].isupper() else "ap"
        latin = [letter + example[1:] for letter in letters]
        return _words(next((list(p) for p in HALVES if example in p), latin), times.hour // 12)
    if meaning == "weekday":
        return _words(_spelt_like(example, WEEKDAYS), times.day_of_week)
    if meaning == "month" and not example.isdecimal():
        months = _spelt_like(example, [month.split()[0] for month in MONTHS])
        for own in filter(month_named, examples):
            months[month_named(own) - 1] = own
        return _words(months, times.month - 1)
    if meaning == "fraction":
        return pc.utf8_slice_codeunits(_digits(ticks % SECOND, 9), 0, len(example))
    if meaning == "year":
        return _digits(times.year % 10 ** len(example), len(example))
    hours = {"hour of twelve": (ticks // HOUR + 11) % 12 + 1, "hours in all": ticks // HOUR}
    return _digits(hours[meaning] if meaning in hours else getattr(times, meaning), width)


def _spelt_like(example: str, words: Sequence[str]) -> list[str]:
    cut = [word[:3] if len(example) == 3 else word for word in words]
    return [word.upper() for word in cut] if example.isupper() else cut


def _words(words: list[str], which: Any) -> Column:
    return pa.array(words, pa.string()).take(np.asarray(which))


def _digits(numbers: Any, width: int) -> Column:
    return pc.utf8_lpad(pa.array(np.asarray(numbers)).cast(pa.string()), width, "0")


def _zones(example: str, clock: Clock) -> Column:
    sign = re.search(r"[-+]", example)

    def spelt(ahead: int) -> str:
        if sign is None or ahead == offset_of(example.strip()):
            return example
        hours, minutes = divmod(abs(ahead) // MINUTE, 60)
        colon = ":" if ":" in example else ""
        return f"{example[: sign.start()]}{'-' if ahead < 0 else '+'}{hours:02}{colon}{minutes:02}"

    offsets, which = np.unique(clock.wall - clock.ticks, return_inverse=True)
    return _words(list(map(spelt, offsets.tolist())), which)
