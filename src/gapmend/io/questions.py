"""What reading cannot settle from the file, asked in words that name no option."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from gapmend.support.arrays import Ints
from gapmend.support.errors import Answer, Question
from gapmend.support.text import listing

MOST_ANSWERS = 24
DATE_ORDERS = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"}
ZONE = Answer("They follow the clocks of this time zone", "timezone")
RATE = Answer("The rows are evenly spaced, with this many each second", "rate")


def date_order(example: str, days: Mapping[Any, Ints]) -> Question:
    """`days` are counted from 1970, for each order. Their span shows which is right."""

    def span(own: Ints) -> str:
        ends = (date(1970, 1, 1) + timedelta(int(each)) for each in (own.min(), own.max()))
        return " to ".join(f"{each.day} {each:%b %Y}" for each in ends)

    answers = (Answer(f"{DATE_ORDERS[o]}: {span(days[o])}", "date_order", o) for o in days)
    return Question(f"The dates look like {example}. Which comes first?", tuple(answers))


def time_unit(column: str, example: float, units: dict[str, str]) -> Question:
    """`units` has the words for each."""
    answers = (Answer(w[0].upper() + w[1:], "time_unit", unit) for unit, w in units.items())
    text = f"The times in “{column}” are numbers such as {example:.10g}. What do they count?"
    return Question(text, tuple(answers))


def time_column(names: Sequence[str]) -> Question:
    answers = (Answer(name, "time", (name,)) for name in names[:MOST_ANSWERS])
    return Question("No times were found. Which column holds them?", (*answers, RATE))


def other_times(readings: Iterable[str], columns: Sequence[str]) -> Question:
    text = f"{listing(readings)} have times of their own, in “{columns[-1]}”. Fill those instead?"
    return Question(text, (Answer(f"Use the times in “{columns[-1]}”", "time", tuple(columns)),))


def rate() -> Question:
    return Question(
        "The readings have no times that can be used. How often were they taken?", (RATE,)
    )


def skipped_hour(time: object, zone: object) -> Question:
    text = (
        f"There is a reading at {time}, but the clocks in {zone} skipped that hour. "
        "Does the logger keep one time all year?"
    )
    return Question(text, (Answer("Yes, with this offset from UTC, such as +01:00", "timezone"),))


def summer_time(last: str) -> Question:
    return Question(f"An hour is missing after {last}. Did the clocks go forward then?", (ZONE,))


def repeated_time(time: str, names: Sequence[str]) -> Question:
    """`names` are the columns that might tell the two rows apart."""
    columns = [
        Answer(f"“{name}” names the {thing}", option, name)
        for name in names[: MOST_ANSWERS // 2]
        for option, thing in {"sensor": "sensor", "runs": "test or recording"}.items()
    ]
    text = f"Two rows have the time {time}, but different readings. If neither is wrong, why?"
    return Question(text, (*columns, ZONE, RATE))


def decimal_comma(cell: str) -> Question:
    answers = (
        Answer(f"Decimals: it is {cell.replace(',', '.')}", "decimal", ","),
        Answer(f"Thousands: it is {cell.replace(',', '')}", "decimal", "."),
    )
    return Question(f"What does the comma in {cell} mark?", answers)


def stray_text(text: str, column: str) -> Question:
    answers = (
        Answer("It means no reading", "missing", text),
        Answer(f"“{column}” is no sensor: leave it as it is", "carry", column),
    )
    return Question(f"“{text[:60]}” stands among the numbers in “{column}”. What is it?", answers)


def missing_code(code: str, channels: Iterable[str]) -> Question:
    text = f"There are readings of exactly {code} in {listing(channels)}. Is that an error code?"
    return Question(text, (Answer(f"Yes, {code} means no reading", "missing", code),))


def sheet(names: Iterable[str]) -> Question:
    answers = (Answer(name.strip(), "sheet", name) for name in names)
    return Question("Which sheet should be read?", tuple(answers))


def dataset(sets: Iterable[Iterable[str]]) -> Question:
    every = [tuple(dict.fromkeys(paths)) for paths in sets][:MOST_ANSWERS]
    answers = (Answer(listing(paths, 4), "dataset", paths) for paths in every)
    return Question("The series are not all on one clock. Which should be read?", tuple(answers))
