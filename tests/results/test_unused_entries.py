from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from logger_files import RAMP

import gapmend

GAPPY = RAMP.replace(RAMP["level"].iloc[5], np.nan)  # at 15:00 on 13 March
OUTSIDE = "outside the record, which runs from 2024-03-13 10:00:00 to 2024-03-14 15:00:00"


def at(hour, minute=0):
    return datetime(2024, 3, 13, hour, minute)


def filled(table, entry, data=GAPPY):
    site = {table: [{"reason": "why", "channels": ["level"]} | entry]}
    return gapmend.fill(data, method="linear", site=site)


def notes(result):
    return list(result.findings.query("code == 'unused_entry'")["message"])


@pytest.mark.parametrize(
    ("table", "entry", "cause"),
    [
        ("event", {"time": date(2042, 3, 13)}, OUTSIDE),
        ("event", {"time": date(2023, 3, 13)}, OUTSIDE),
        ("event", {"time": date(2020, 10, 1), "every": "year"}, OUTSIDE),
        ("event", {"time": date(2020, 3, 14), "every": "year", "until": date(2023, 4, 1)}, OUTSIDE),
        ("event", {"time": at(10)}, "no reading comes before it"),
        ("exclude", {"end": date(2024, 3, 12)}, OUTSIDE),
        ("veto", {"start": date(2024, 3, 15)}, OUTSIDE),
        ("acknowledge", {"time": date(2025, 3, 13)}, OUTSIDE),
        ("exclude", {"start": at(12, 10), "end": at(12, 50)}, "between two rows"),
        ("confirm", {"time": at(15)}, "only a gap"),
    ],
)
def test_an_entry_that_touches_no_reading_is_noted_with_the_cause(table, entry, cause):
    result = filled(table, entry)
    (note,) = notes(result)
    assert f"{table} 1 in level" in note
    assert cause in note
    assert cause in " ".join(result.summary().split())
    assert set(result.findings.query("code == 'unused_entry'")["severity"]) == {"note"}


@pytest.mark.parametrize(
    ("table", "entry"),
    [
        ("event", {"time": at(15)}),
        ("event", {"time": date(2020, 3, 14), "every": "year"}),
        ("veto", {"time": at(15)}),
        ("exclude", {"start": at(15), "end": at(16)}),
        ("confirm", {"time": at(15), "channels": ["*"]}),
        ("acknowledge", {"start": date(2020, 1, 1), "end": date(2030, 1, 1)}),
    ],
)
def test_an_entry_in_use_is_not_noted_even_in_another_period(table, entry):
    result = filled(table, entry)
    assert notes(result) == notes(result.between("2024-03-14", "2024-03-14")) == []


def test_a_period_keeps_the_note_unless_it_reaches_the_acknowledgement():
    result = filled("acknowledge", {"code": "silent", "start": date(2024, 3, 20)})
    assert notes(result.between("2024-03-14", "2024-03-14")) == notes(result) != []
    assert notes(result.between("2024-03", "2024-03")) == []


def test_a_record_in_seconds():
    data = pd.DataFrame({"time": np.arange(30) / 2, "level": RAMP["level"].to_numpy()})
    assert "from 0.0 s to 14.5 s" in notes(filled("event", {"time": 99}, data))[0]
