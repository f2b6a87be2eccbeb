"""The numbers that a calendar and a clock give each time, and what columns of them are called."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gapmend.io.timestamps.notations.serials import (
    EXCEL_OF_1970,
    GPS_OF_1970,
    MJD_OF_1970,
    periods,
    starts,
)
from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND
from gapmend.support.arrays import Ints

TIME_OF_DAY = "time|hhmm(ss)?|hour minute|hr mn|uhrzeit|zeit|heure|hora|ora|tijd"
YEAR = "year|yr|yyyy|yy|jahr|a[nñ]o|ann(o|[eé]e)|jaar|年|년"
MONTH = "month|mon|mo|mm|monat|mes|mois|mese|maand|月|월"
DAY_OF_MONTH = "day|dd|dy|tag|d[ií]a|jour|giorno|dag|日|일"
DAY_OF_YEAR = "doy|jday|day of (year|yr)|julian day"
HOUR_OF_DAY = "hour|hr|hh|stunde|(dec|decimal) hour|hour dec(imal)?|[時时시]"
MINUTE_OF_HOUR = "minutes?|min|mi|mn|mm|minuto|分|분"
SECOND_OF_MINUTE = "seconds?|sec|ss|sekunde|秒|초"
SECOND_OF_DAY = "s day|sod|sec(ond)?s? of day"
GPS_WEEK, SECOND_OF_WEEK = "(gps ?)?week", "sow|tow|sec(ond)?s? of week|gps sec(ond)?s?"
_WEEKDAY = "d|dow|w(eek ?)?day|day( of week)?"


@dataclass(frozen=True)
class Field:
    of: Callable[[Ints], np.ndarray]  # the times as their stamps are written
    names: str
    follows: tuple[str, ...] = ()  # the fields that usually come just before it
    whole: bool = True


def _year(wall: Ints) -> Ints:
    return periods(wall, "Y") + 1970


def _month(wall: Ints) -> Ints:
    return periods(wall, "M") % 12 + 1


def _since(wall: Ints, unit: str) -> Ints:
    return wall - starts(periods(wall, unit), unit)


def _day(wall: Ints) -> Ints:
    return _since(wall, "M") // DAY + 1


def _day_of_year(wall: Ints) -> Ints:
    return _since(wall, "Y") // DAY + 1


def _date(wall: Ints) -> Ints:
    return _year(wall) * 10_000 + _month(wall) * 100 + _day(wall)


def _hhmm(wall: Ints) -> Ints:
    return wall % DAY // HOUR * 100 + wall % HOUR // MINUTE


def _hhmmss(wall: Ints) -> Ints:
    return _hhmm(wall) * 100 + wall % MINUTE // SECOND


def _gps(wall: Ints) -> Ints:
    return wall + GPS_OF_1970 * SECOND


def _week(wall: Ints) -> Ints:
    """A week belongs to the year of its Thursday."""
    return (_day_of_year(wall + (3 - (wall // DAY + 3) % 7) * DAY) + 6) // 7


_YEARS, _DATES = ("year", "short year"), ("day", "day of year", "yyyymmdd")
FIELDS = {
    "year": Field(_year, YEAR),
    "short year": Field(lambda t: _year(t) % 100, YEAR),
    "month": Field(_month, MONTH, _YEARS),
    "day": Field(_day, DAY_OF_MONTH, ("month",)),
    "day of year": Field(_day_of_year, f"{DAY_OF_YEAR}|day|jd", (*_YEARS, "day")),
    "hour": Field(lambda t: t % DAY // HOUR, HOUR_OF_DAY, _DATES),
    "minute": Field(lambda t: t % HOUR // MINUTE, MINUTE_OF_HOUR, ("hour",)),
    "second": Field(lambda t: t % MINUTE / SECOND, SECOND_OF_MINUTE, ("minute", "hhmm"), False),
    "whole second": Field(lambda t: t % MINUTE // SECOND, SECOND_OF_MINUTE, ("minute",)),
    "ms": Field(lambda t: t % SECOND / 1e6, "msec|milliseconds?", ("whole second",), False),
    "hhmm": Field(_hhmm, TIME_OF_DAY, _DATES),
    "hhmmss": Field(_hhmmss, TIME_OF_DAY, _DATES),
    "decimal hour": Field(lambda t: t % DAY / HOUR, f"{HOUR_OF_DAY}|{TIME_OF_DAY}", _DATES, False),
    "minute of day": Field(lambda t: t % DAY // MINUTE, MINUTE_OF_HOUR, _DATES),
    "second of day": Field(lambda t: t % DAY / SECOND, SECOND_OF_DAY, _DATES, False),
    "share of a day": Field(lambda t: t % DAY / DAY, TIME_OF_DAY, _DATES, False),
    "decimal day of year": Field(lambda t: _since(t, "Y") / DAY + 1, DAY_OF_YEAR, _YEARS, False),
    "days since New Year": Field(lambda t: _since(t, "Y") / DAY, DAY_OF_YEAR, _YEARS, False),
    "GPS week": Field(lambda t: _gps(t) // (7 * DAY), GPS_WEEK),
    "day of GPS week": Field(lambda t: _gps(t) // DAY % 7, _WEEKDAY, ("GPS week",)),
    "second of GPS week": Field(
        lambda t: _gps(t) % (7 * DAY) / SECOND, SECOND_OF_WEEK, ("GPS week",), False
    ),
    "weekday, Sunday 1": Field(lambda t: (t // DAY + 4) % 7 + 1, _WEEKDAY),
    "weekday, Monday 0": Field(lambda t: (t // DAY + 3) % 7, _WEEKDAY),
    "weekday, Monday 1": Field(lambda t: (t // DAY + 3) % 7 + 1, _WEEKDAY),
    "week": Field(_week, "(iso )?week|wk|kw", _YEARS),
    "quarter": Field(lambda t: (_month(t) + 2) // 3, "quarter|qtr", _YEARS),
    "modified Julian day": Field(lambda t: t // DAY + MJD_OF_1970, "mjd"),
    "spreadsheet serial day": Field(lambda t: t // DAY + EXCEL_OF_1970, "date"),
    "yyyymm": Field(lambda t: _date(t) // 100, "yyyymm"),
    "yyyyddd": Field(lambda t: _year(t) * 1000 + _day_of_year(t), "yyyyddd"),
    "yymmdd": Field(lambda t: _date(t) % 10**6, "yymmdd"),
    "yyyymmdd": Field(_date, "yyyymmdd"),
    "yyyymmddhh": Field(lambda t: _date(t) * 100 + t % DAY // HOUR, "yyyymmddhh"),
    "yyyymmddhhmm": Field(lambda t: _date(t) * 10**4 + _hhmm(t), "yyyymmddhhmm"),
    "yyyymmddhhmmss": Field(lambda t: _date(t) * 10**6 + _hhmmss(t), "yyyymmddhhmmss"),
}
