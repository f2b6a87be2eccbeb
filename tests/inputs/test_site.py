import json
from datetime import timedelta

import numpy as np
import pytest
from logger_files import RAMP, TIMES, fill_file, ramp_lines, save

import gapmend
from gapmend import InputError
from gapmend.inputs.prepared import prepare
from gapmend.record.channel import Span
from gapmend.record.durations import span_of
from gapmend.record.record import Ruling

SITE = """
[read]
missing = [-9999]

[channels.level]
kind = "cumulative"
max_gap = "2h"

[channels."*"]
unit = "mm"
max_gap = 9

[[exclude]]
channels = ["level"]
start = 2024-03-13 12:00:00
end = "2024-03-13 13:00"
reason = "cable chewed"

[[veto]]
channels = "temp"
time = 2024-03-14
reason = "under dispute"

[[event]]
channels = "temp"
time = 2024-03-13T15:30:00
reason = "re-zeroed"
"""


def test_a_site_file_sets_channels_and_rulings(tmp_path):
    record = prepare(RAMP, save(tmp_path, [SITE], "site.toml")).record
    level, temp = record.channels
    assert (level.kind, level.unit, level.max_gap) == ("cumulative", "mm", Span(7200, "seconds"))
    assert (temp.kind, temp.max_gap) == ("level", Span(9))
    assert set(record.rulings) == {
        Ruling("exclude", 0, 2, 4, "cable chewed"),
        Ruling("veto", 1, 14, 30, "under dispute"),
        Ruling("event", 1, 6, 7, "re-zeroed"),
    }


def test_the_outputs_repeat_each_reason(tmp_path):
    rows = ramp_lines()
    rows[20] = rows[20].replace(",6.75", ",-9999")
    path = save(tmp_path, ["time,level,temp", *rows])
    site = save(tmp_path, [SITE], "site.toml")
    result = gapmend.fill(path, "linear", site=site)
    assert "event in temp: re-zeroed" in result.summary()
    fill_file(path, "--site", site)
    rulings = json.loads((tmp_path / "site.filled.run.json").read_text())["rulings"]
    assert [(each["start"], each["reason"]) for each in rulings] == [
        ("2024-03-13 16:00:00", "re-zeroed"),
        ("2024-03-13 12:00:00", "cable chewed"),
        ("2024-03-14 00:00:00", "under dispute"),
    ]
    estimates = result.estimates
    assert list(estimates["time"]) == list(TIMES[[2, 3, 20]])
    assert "cable chewed" in estimates["reason"][0]
    assert "under dispute" in estimates["reason"][2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[channels.level]\nknid = 'rain'", "channels.level.knid is not a known key"),
        ("[channels.level]\nkind = 'tilt'", "channels.level.kind"),
        ("[channels.level]\nmax_gap = 'long'", "channels.level.max_gap"),
        ("[channels.level]\nminimum = 2\nmaximum = 1", "channels.level: minimum must be below"),
        ("[channels.levle]\nunit = 'm'", "channels.levle: no channel.*level, temp"),
        ("[[veto]]\ntime = 2024-03-14", "veto.1.reason"),
        ("[[veto]]\nreason = 'x'", "veto.1: give either time"),
        (
            "[[veto]]\nreason = 'x'\nstart = 2024-03-15\nend = 2024-03-14",
            "veto.1: end comes before",
        ),
        ("[[confirm]]\nreason = 'x'\ntime = 2024-03-13 10:30:00", "confirm.1: no row has the time"),
        ("[[confirm]]\nreason = 'x'\ntime = 12.5", "confirm.1: the record's times are dates"),
        ("[[confirm]]\nreason = 'x'\ntime = 2024-03-13T10:00:00Z", "zone is not known"),
        ("kind =", "not valid TOML"),
    ],
)
def test_errors_name_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        prepare(RAMP, save(tmp_path, [text], "site.toml"))


def test_kinds_are_guessed_from_names():
    kinds = {
        "Rain_mm_Tot": "rain",
        "strain": "level",
        "drain_flow": "level",
        "WindDir": "angle",
        "bearing_mm": "level",
        "pump_status": "status",
    }
    ramps = RAMP.assign(**dict.fromkeys(kinds, np.arange(30) * 0.7))[list(kinds)]
    assert {each.name: each.kind for each in prepare(ramps).record.channels} == kinds


@pytest.mark.parametrize(
    ("given", "span"),
    [
        (12, Span(12)),
        ("12", Span(12)),
        ("1h 30min", Span(5400, "seconds")),
        ("250ms", Span(0.25, "seconds")),
        (timedelta(days=2), Span(172_800, "seconds")),
    ],
)
def test_lengths(given, span):
    assert span_of(given) == span


@pytest.mark.parametrize("given", [-1, 1.5, "6 parsecs", "1M", ""])
def test_what_is_no_length(given):
    with pytest.raises(InputError, match="max_gap"):
        span_of(given)
