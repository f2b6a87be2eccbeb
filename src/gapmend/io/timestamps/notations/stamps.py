"""Dates and times written as text, in whatever form."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io import questions
from gapmend.io.options import DateOrder
from gapmend.io.table import Column, array_of, decoded_once
from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND, offset_of
from gapmend.support.arrays import Bools, Ints
from gapmend.support.errors import InputError

# The patterns serve both Python, for single cells, and Arrow, for whole columns.
_MONTH = r"[A-Za-zÀ-ÿ]{3,9}"
_DATE = (
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:[-/.]|[年년] ?|\.? )(?P<b>[0-9]{{1,2}}|{_MONTH})"
    r"(?:[-/.]|[月월] ?|[.,]? )(?P<c>[0-9]{4}|[0-9]{1,2})[.日일]?"
)
_FRACTION = r"(?:[.,:](?P<fraction>[0-9]+))?"
_HALF = r"(?: ?(?P<half>[AaPp]\.?[Mm]\.?))?"
_TIME = (
    rf"(?P<hour>[0-9]{{1,2}})[:h](?P<minute>[0-9]{{1,2}})(?::(?P<second>[0-9]{{1,2}}){_FRACTION})?"
)
_DOTTED_TIME = _TIME.replace("[:h]", "[:h.-]").replace("(?::", "(?:[:.-]")
_ZONE = (
    r"(?: ?(?P<zone>(?:UTC|GMT)? ?[-+][0-9]{1,2}(?::?[0-9]{2})?|Z|UTC|GMT|[A-Z]{1,3}[SDEZ][TZ]))?"
)
_COMPACT = (
    r"(?P<a>(?:19|20)[0-9]{2})(?P<b>[01][0-9])(?P<c>[0-3][0-9])(?:[T _-]?(?P<hour>[012][0-9])"
    rf"(?::?(?P<minute>[0-5][0-9])(?::?(?P<second>[0-5][0-9]){_FRACTION})?)?)?"
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY = rf"(?:(?P<weekday>(?:{'|'.join(day[:3] for day in WEEKDAYS)})[a-z]*),? )?"
# 21FEB01 as in geodesy, or 01FEB2021 as SAS and Stata write it.
_JOINED = (
    r"(?P<a>[0-9]{4}|[0-9]{2})(?P<b>(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    r"(?P<c>[0-9]{4}|[0-9]{2})"
)
# A year and its day, as 2021-032.
_ORDINAL = r"(?P<a>(?:19|20)[0-9]{2})[-/:_]?(?P<day_of_year>[0-3][0-9]{2})"
# Korean, Chinese and Japanese put their words for a.m. and p.m. before the hour.
HALVES = (("오전", "오후"), ("上午", "下午"), ("午前", "午後"))
_HALF_FIRST = rf"(?P<half>{'|'.join(word for pair in HALVES for word in pair)}) ?{_TIME}"
_TIME_IN_WORDS = (
    r"(?P<hour>[0-9]{1,2})[時时시]"
    rf"(?: ?(?P<minute>[0-9]{{1,2}})[分분](?: ?(?P<second>[0-9]{{1,2}}){_FRACTION}[秒초])?)?"
)
PATTERNS = tuple(
    re.compile(f"^{pattern}$")
    for pattern in (
        rf"{_WEEKDAY}{_DATE}(?:[T _,:-]+{_DOTTED_TIME}{_HALF}{_ZONE})?",
        rf"{_TIME}{_HALF}[ ,]+{_DATE}",
        rf"{_TIME}{_HALF}{_ZONE}",
        rf"{_WEEKDAY}(?P<a>{_MONTH}) +(?P<b>[0-9]{{1,2}}) {_TIME}{_ZONE} (?P<c>[0-9]{{4}})",
        r"(?P<a>(?:19|20)[0-9]{2})[-/](?P<b>[01][0-9])",
        rf"{_COMPACT}{_ZONE}",
        rf"{_JOINED}(?:[T _:]{_TIME}{_ZONE})?",
        rf"{_ORDINAL}(?:[T _,:-]{_TIME}{_ZONE})?",
        rf"{_DATE} {_HALF_FIRST}",
        _HALF_FIRST,
        rf"{_DATE} ?{_TIME_IN_WORDS}",
        r"(?P<b>0?[1-9]|1[0-2])[-/](?P<a>(?:19|20)[0-9]{2})",
    )
)
_SHORT_NUMBER = re.compile(r"-?[0-9]{1,6}(?:\.[0-9]*)?")
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+(Z)?)?")

# English first, then other beginnings: German, French, Spanish, Italian and Dutch.
MONTHS = (
    "January jän ene gen", "February fév fev", "March mär mrz mrt maa", "April avr abr",
    "May mai mag mei", "June juin giu", "July juil lug", "August aoû aou ago",
    "September set", "October okt ott", "November", "December dez déc dic",
)  # fmt: skip
_MONTH_OF = {
    (word if position else word[:3]).lower(): month
    for month, words in enumerate(MONTHS, 1)
    for position, word in enumerate(words.split())
}
FIRST_YEAR, LAST_YEAR = 1700, 2250  # nanoseconds since 1970 fit 64 bits no further
_NAMED = 100_000  # added to a month that was given by name


def match_stamp(text: str) -> re.Match[str] | None:
    if _SHORT_NUMBER.fullmatch(text):  # as most cells are, which spares trying every pattern
        return None
    return next(filter(None, (pattern.match(text) for pattern in PATTERNS)), None)


def stamp_kind(cells: Sequence[str]) -> Literal["date", "time", "datetime"] | None:
    """What most of these cells are, if they are dates or times."""
    found = [match.groupdict() for cell in cells if (match := match_stamp(cell))]
    if 2 * len(found) <= len(cells):
        return None
    if not any(parts.get("a") for parts in found):
        return "time"
    return "datetime" if any(parts.get("hour") for parts in found) else "date"


@dataclass(frozen=True)
class Stamps:
    """One column's share of each row's time."""

    wall: Ints
    valid: Bools
    order: DateOrder = "ymd"
    offset: Ints | None = None  # from UTC, where the stamps state it
    summer: Ints | None = None  # see `ahead_in`, where they name a zone such as CEST or EDT
    ends_at_24: bool = False  # midnight is 24:00, and never 00:00


def read_stamps(
    cells: Column, sample: Sequence[str], order: DateOrder | None, where: str
) -> Stamps:
    """Read a column of unpadded text."""
    if (iso := _ISO.fullmatch(sample[0])) and order in (None, "ymd"):
        with suppress(pa.ArrowInvalid):
            times = cells.cast(pa.timestamp("ns", "UTC" if iso[1] else None))
            wall = array_of(times.cast(pa.int64()).fill_null(0))
            offset = np.zeros_like(wall) if iso[1] else None
            return Stamps(wall, array_of(times.is_valid()), "ymd", offset)
    pattern = max(PATTERNS, key=lambda each: sum(bool(each.match(cell)) for cell in sample))
    parts = pc.extract_regex(cells, pattern.pattern)
    field = {name: pc.struct_field(parts, name).fill_null("") for name in pattern.groupindex}
    wall, valid = _time_of_day(field, array_of(parts.is_valid()))
    ends_at_24 = bool((wall == DAY).any() and wall[valid].all())
    if "day_of_year" in field:
        order, (days, valid) = "ymd", _ordinal_dates(field, valid)
        wall = wall + days * DAY
    elif "a" in field:
        order, days, valid = _dates(field, valid, order, sample[0], where)
        wall = wall + days * DAY
    return _zoned(Stamps(wall, valid, order or "ymd", ends_at_24=ends_at_24), field.get("zone"))


def is_summer(zone: str) -> bool:
    return re.fullmatch(r"[A-Z]{1,2}DT|[CEW]EST|BST|MESZ", zone) is not None


def ahead_in(zone: str) -> int:
    """How far ahead of standard time. Europe's clocks all change at once, so there, of UTC."""
    east = {"CE": 1, "ME": 1, "EE": 2}.get(zone[:2], 0)
    return (is_summer(zone) + east) * HOUR


def month_named(text: str) -> int:
    """From 1 to 12, or 0 for a word that is no month."""
    return _MONTH_OF.get(text[:4].lower(), _MONTH_OF.get(text[:3].lower(), 0))


def _number(text: str) -> int:
    return int(text or 0) if not text or text.isdecimal() else _NAMED + month_named(text)


def _half(text: str) -> int:
    """1 before noon, 2 after it, and 0 where a stamp does not say."""
    in_words = (pair.index(text) + 1 for pair in HALVES if text in pair)
    return next(in_words, None) or " ap".index(text[:1].lower())


def _time_of_day(field: dict[str, Column], valid: Bools) -> tuple[Ints, Bools]:
    if "hour" not in field:
        return np.zeros(len(valid), dtype=np.int64), valid
    hour, minute, second = (decoded_once(field[n], _number) for n in ("hour", "minute", "second"))
    if "half" in field:
        half = decoded_once(field["half"], _half)
        hour = np.where(half > 0, np.where(hour > 12, hour, hour % 12 + 12 * (half - 1)), hour)
    digits = pc.utf8_slice_codeunits(pc.utf8_rpad(field["fraction"], 9, "0"), 0, 9)
    ticks = hour * HOUR + minute * MINUTE + second * SECOND + array_of(digits.cast(pa.int64()))
    in_range = (minute < 60) & (second <= 60) & ((hour <= 24) | ("a" not in field))
    return ticks, valid & in_range


def days_of(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Bools]:
    """Days since 1970, and whether each date exists. Two-digit years lie in 1970 to 2069."""
    year = np.where(year < 100, (year + 30) % 100 + 1970, year)
    exists = (year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(exists, (year - 1970) * 12 + month - 1, 0).astype("M8[M]")
    first, following = (each.astype("M8[D]").astype(np.int64) for each in (months, months + 1))
    exists &= day <= following - first
    return np.where(exists, first + day - 1, 0), exists


def _ordinal_dates(field: dict[str, Column], valid: Bools) -> tuple[Ints, Bools]:
    year, day = decoded_once(field["a"], _number), decoded_once(field["day_of_year"], _number)
    first, following = (days_of(y, np.ones_like(y), np.ones_like(y))[0] for y in (year, year + 1))
    return first + day - 1, valid & (day >= 1) & (day <= following - first)


def _dates(
    field: dict[str, Column], valid: Bools, stated: DateOrder | None, example: str, where: str
) -> tuple[DateOrder, Ints, Bools]:
    a, b = decoded_once(field["a"], _number), decoded_once(field["b"], _number)
    c = decoded_once(field["c"], _number) if "c" in field else np.ones_like(a)
    year_first = (a > 99) & (a < _NAMED)

    def dates(order: DateOrder) -> tuple[Ints, Bools]:
        part = dict(zip(order, (a, b, c), strict=True))
        year, month, day = np.where(year_first, (a, b, c), [part[key] for key in "ymd"])
        days, exists = days_of(year, month % _NAMED, day)
        return days, exists & valid

    if _partly_swapped(a[valid], b[valid], c[valid], year_first[valid]):
        raise InputError(
            f"{where}: some cells are dates and others text, and the dates have their day and "
            "month swapped, as a spreadsheet set to another country does. Use the logger's file."
        )
    stated = "ymd" if year_first[valid].all() else stated
    readings = {order: dates(order) for order in ([stated] if stated else get_args(DateOrder))}
    most = max(exists.sum() for _, exists in readings.values())
    fitting = {
        order: days[exists] for order, (days, exists) in readings.items() if exists.sum() == most
    }
    if most and re.match(_JOINED, example):  # the wrong order puts consecutive days a year apart
        spans = {order: np.ptp(days) for order, days in fitting.items()}
        fitting = {order: fitting[order] for order in spans if spans[order] == min(spans.values())}
    order, *others = _weighing_year_first(fitting, "-" in example[:4]) if most else fitting
    if any(not np.array_equal(fitting[order], fitting[other]) for other in others):
        choice = "year first or last" if "ymd" in others else "day first or month first"
        raise InputError(
            f"{where}: dates such as {example} are ambiguous, as every one could be read {choice}. "
            f"Settle it with {' or '.join(f'--date-order {each}' for each in (order, *others))}.",
            questions.date_order(example, {each: fitting[each] for each in (order, *others)}),
        )
    return order, *readings[order]


def _partly_swapped(a: Ints, b: Ints, c: Ints, year_first: Bools) -> bool:
    """Whether days up to the 12th were turned into dates the wrong way round, and the rest left."""
    if year_first.all() or not year_first.any() or c[year_first].max() > 12:
        return False

    def turns(month: Ints, day: Ints) -> int:
        left = np.minimum(a, b) * 32 + np.maximum(a, b)
        steps = np.diff(np.where(year_first, month * 32 + day, left))
        return int(min((steps < 0).sum(), (steps > 0).sum()))

    return turns(c, b) < turns(b, c)


def _weighing_year_first(days: dict[DateOrder, Ints], dashed: bool) -> list[DateOrder]:
    """The orders that stay possible where a two-digit year could come first as well as last."""
    year_last: list[DateOrder] = [order for order in days if order != "ymd"]
    if "ymd" not in days or not year_last:
        return list(days)
    steps = {order: np.diff(each) for order, each in days.items()}
    turns = {order: min((each < 0).sum(), (each > 0).sum()) for order, each in steps.items()}
    # The wrong order makes dates run to and fro, or puts consecutive days a year apart.
    extra_turns = turns["ymd"] - min(turns[order] for order in year_last)
    extra_span = np.ptp(days["ymd"]) - min(np.ptp(days[order]) for order in year_last)
    if extra_turns > 0 or extra_span > 0 or (extra_span == 0 and not dashed):
        return year_last
    return ["ymd"] if extra_span < 0 and (extra_turns < 0 or 0 in steps["ymd"]) else list(days)


def _zoned(stamps: Stamps, zones: Column | None) -> Stamps:
    if zones is None:
        return stamps
    stated = decoded_once(zones, lambda text: offset_of(text.strip()) is not None).astype(bool)
    if stated.any():  # then a stamp without an offset cannot be placed
        offset = decoded_once(zones, lambda text: offset_of(text.strip()) or 0)
        return replace(stamps, valid=stamps.valid & stated, offset=offset)
    has_summer = decoded_once(zones, is_summer).any()
    return replace(stamps, summer=decoded_once(zones, ahead_in)) if has_summer else stamps
