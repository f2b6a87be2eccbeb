"""What we write, we can read: rows removed from generated layouts come back as they were."""

import numpy as np
import pandas as pd
import pytest
from logger_files import fill_file, save

import gapmend

DAY = pd.Timedelta(days=1)


def text(form):
    return lambda t: t.strftime(form)


def days_since(start):
    return lambda t: (t.tz_localize(None) - pd.Timestamp(start)) / DAY


def numbers(of, places=0):
    return lambda t: [f"{number:.{places}f}" for number in of(t)]


def by_calendar(t):
    days = t.day_of_year - 1 + (t.hour + t.minute / 60) / 24
    return t.year + days / (365 + t.is_leap_year)


MJD, GPS = days_since("1858-11-17"), days_since("1980-01-06")
FORMS = {
    "time": text("%Y-%m-%d %H:%M:%S"),
    "stamp": lambda t: [each.isoformat() for each in t],
    "UTC": lambda t: t.tz_convert("UTC").strftime("%Y-%m-%d %H:%M"),
    "until": lambda t: (t + t.freq).strftime("%Y/%m/%d %H:%M"),
    "offset": lambda t: [each.isoformat()[-6:] for each in t],
    "tz_cd": text("%Z"),
    "date": text("%Y-%m-%d"),
    "clock": text("%H:%M"),
    "YYMMMDD": lambda t: t.strftime("%y%b%d").str.upper(),
    "weekday": text("%a"),
    "Year": text("%Y"),
    "Month": text("%m"),
    "Day": numbers(lambda t: t.day),
    "DoY": numbers(lambda t: t.day_of_year),
    "Hour": numbers(lambda t: t.hour),
    "Minute": text("%M"),
    "hhmm": text("%H%M"),
    "hour": numbers(lambda t: t.hour + t.minute / 60, 2),
    "doy": numbers(lambda t: t.day_of_year + t.hour / 24 + t.minute / 1440, 4),
    "MJD": numbers(MJD, 5),
    "JD": numbers(lambda t: MJD(t) + 2_400_000.5, 5),
    "week": numbers(lambda t: GPS(t) // 7),
    "d": numbers(lambda t: GPS(t) // 1 % 7),
    "epoch": numbers(lambda t: t.as_unit("s").asi8),
    "decimal_year": numbers(by_calendar, 7),
    "yyyy.yyyy": numbers(lambda t: 2000 + days_since("2000-01-01 12:00")(t) / 365.25, 7),
}
# Each of these gives the whole time. The zoned ones are tried across changes of the clocks.
PLAIN = [
    "time", "date clock", "Year Month Day Hour Minute", "Year DoY hhmm", "Year Month Day hour",
    "Year doy", "MJD", "JD", "decimal_year", "YYMMMDD hhmm", "date epoch",
]  # fmt: skip
ZONED = ["stamp", "time UTC", "time offset", "time tz_cd", "time epoch", "UTC time"]
EXTRAS = ["DoY", "MJD", "JD", "week d", "epoch", "decimal_year", "yyyy.yyyy", "weekday", "YYMMMDD"]
CHANGES = {
    "Europe/Zurich": ["2023-03-26", "2023-10-29"],
    "America/Denver": ["2022-03-13", "2022-11-06"],
    "Australia/Sydney": ["2021-04-04", "2021-10-03"],
}


def layout(seed):
    """Some times, the columns that show them, and the rows to remove."""
    rng = np.random.default_rng(seed)
    step, zoned = str(rng.choice(["10min", "30min", "1h", "1D"])), seed % 3 == 0
    if zoned:
        zone = str(rng.choice(list(CHANGES)))
        middle = pd.Timestamp(str(rng.choice(CHANGES[zone])), tz=zone)
    else:
        middle = pd.Timestamp(str(rng.choice(["2020-03-01", "2022-01-01", "2023-07-12"])), tz="UTC")
    start = pd.date_range(end=middle, periods=30, freq=step)[0]
    times = pd.date_range(start, periods=70, freq=step)
    names = str(rng.choice(ZONED if zoned else PLAIN)).split()
    extras = rng.choice([*EXTRAS, *["until"] * ("time" in names)], rng.integers(4), replace=False)
    names = list(dict.fromkeys(names + " ".join(extras).split()))
    first = rng.integers(27, 32)
    return times, names, {*range(first, first + 3), *rng.integers(2, 68, 3).tolist()}


@pytest.mark.parametrize("seed", [*range(24), 54, 63, 126, 129, 231])
def test_removed_rows_come_back_with_every_form_of_their_time(tmp_path, seed):
    times, names, removed = layout(seed)
    separator = ",;\t"[seed % 4 % 3]
    level = [f"{10 + np.sin(row / 9):.3f}" for row in range(len(times))]
    rows = list(zip(*(FORMS[name](times) for name in names), level, strict=True))
    kept = [separator.join(row) for number, row in enumerate(rows) if number not in removed]
    output = fill_file(save(tmp_path, [separator.join([*names, "level"]), *kept]))

    lines = output.read_text(encoding="utf-8").splitlines()[1:]
    assert [tuple(line.split(separator)[:-1]) for line in lines] == [row[:-1] for row in rows]
    back = gapmend.read(output)
    assert list(back.columns) == ["level"]
    in_utc = back.index.tz is not None or names[0] == "UTC"
    expected = times.tz_convert(None) if in_utc else times.tz_localize(None)
    assert list(back.index.tz_convert(None) if back.index.tz else back.index) == list(expected)
