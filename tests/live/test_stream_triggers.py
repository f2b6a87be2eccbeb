"""A stream tells of a passed trigger at once, and never takes an estimate for a reading."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend import InputError, Stream

RED = {"name": "red", "above": 5}
HOUR = 3600


def stream_of(triggers, **site):
    site["channels"] = {"a": {"triggers": triggers}}
    return Stream(channels=["a"], step="1h", refit=False, site=site)


def told(stream, values, first=0):
    """What is said of triggers, with the row that said it. Times are rows."""
    rows = [stream.push(HOUR * row, [value]) for row, value in enumerate(values, first)]
    tables = [row.findings.assign(row=row.number) for row in rows if row.noted]
    table = pd.concat([*tables, stream.findings[:0]]).query("code == 'trigger'")
    return table.assign(start=table["start"] / HOUR, end=table["end"].fillna(-HOUR) / HOUR)


def test_it_is_told_at_the_first_reading_and_again_when_the_chatter_is_over():
    stream = stream_of([RED])
    found = told(stream, [4, 5, 6, 4.9, 8, 4.9, 5.1, *[4] * 20, 7])
    expected = [[2, 2, -1, 1], [19, 2, 6, 3], [27, 27, -1, 2]]
    assert found[["row", "start", "end", "size"]].to_numpy().tolist() == expected
    assert set(found["message"]) == {"Trigger red (above 5) was passed by a reading."}
    assert stream.findings["end"].isna().tolist() == [False, True]


def test_one_that_goes_further_is_told_again_past_its_acknowledgement():
    seen = [{"code": "trigger", "end": 30 * HOUR, "reason": "known"}]
    found = told(stream_of([RED], acknowledge=seen), [*np.linspace(6, 12, 49), *[11] * 50])
    assert found[["row", "acknowledged"]].to_numpy().tolist() == [[0, 1], [24, 1], [48, 0]]


def test_a_late_reading_is_told_once():
    stream = stream_of([RED])
    assert told(stream, [4, 4, np.nan, 4, 4]).empty
    assert told(stream, [9], first=2)[["start", "size"]].to_numpy().tolist() == [[2, 4]]
    assert told(stream, [9], first=2).empty


def test_an_estimate_is_told_as_one():
    wave = 4 * np.sin(np.arange(400) / 8) + np.random.default_rng(0).normal(0, 0.02, 400)
    model = gapmend.fit(
        pd.DataFrame({"a": wave}, pd.date_range("2025", periods=400, freq="h")), "smoother"
    )
    stream = Stream(model, site={"channels": {"a": {"triggers": [{"above": 4.5}]}}})
    wave[302:] *= 1.5
    wave[308:313] = np.nan
    found = told(stream, wave[:314])
    assert found["message"].str.contains("an estimate").tolist() == [True, False]
    assert 308 <= found["start"].iloc[0] < 313 == found["start"].iloc[1]


def test_a_bare_number_that_the_first_reading_is_beyond_is_watched_both_ways():
    assert told(stream_of([95]), [90, 96, 90])["start"].tolist() == [1]
    found = told(stream_of([95]), [100, 100, 94, 100])
    assert found[["start", "size"]].to_numpy().tolist() == [[0, 5], [2, 1]]
    assert "below 95" in found["message"].iloc[1]


def test_a_rate_is_per_day_and_looks_past_lost_readings():
    values = np.r_[np.arange(30) / 24, 29 / 24 + np.arange(1, 30) / 8]  # 1 a day, then 3
    values[28:32] = np.nan
    found = told(stream_of([{"above": 1.9, "on": "rate", "over": "12h"}]), values)
    assert found["start"].iloc[0] == 35


def test_a_stitched_trigger_is_watched_unless_an_event_is_declared():
    trigger, reset = [RED | {"on": "stitched"}], [{"time": 0, "reason": "reset"}]
    assert len(told(stream_of(trigger), [6])) == 1
    assert told(stream := stream_of(trigger, event=reset), [6]).empty
    assert stream.findings[["code", "severity"]].to_numpy().tolist() == [
        ["doubtful_trigger", "check"]
    ]


def test_warming_up_leaves_the_stream_as_it_was():
    (stream := stream_of([RED])).warm_up()
    assert (len(stream.findings), stream.counts) == (0, {})
    assert told(stream, [6])["start"].tolist() == [0]
    with pytest.raises(InputError, match="channels"):
        Stream(step=1).warm_up()


COMPILED = """
import gc, numba, gapmend
readings = gapmend.simulation.example()
stream = gapmend.Stream(channels=list(readings), step="1h", lag=16, wait=True)
stream.warm_up()
kernels = [each for each in gc.get_objects() if isinstance(each, numba.core.dispatcher.Dispatcher)]
before = {each: len(each.signatures) for each in kernels}
for time, row in readings.iterrows():
    stream.push(time, row)
stream.flush()
print(stream.counts["fits"], [each for each in kernels if len(each.signatures) > before[each]])
"""


@pytest.mark.slow
def test_no_code_is_compiled_or_loaded_after_warming_up():
    paths = os.pathsep.join(filter(None, sys.path))
    command, settings = [sys.executable, "-c", COMPILED], os.environ | {"PYTHONPATH": paths}
    assert subprocess.check_output(command, env=settings, text=True).strip() == "1 []"
