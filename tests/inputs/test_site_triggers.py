"""Triggers in the site file."""

import numpy as np
import pytest

from gapmend import InputError
from gapmend.inputs.site import Site
from gapmend.record.channel import Channel, Span, Trigger


def loaded(triggers):
    return Site.load({"channels": {"x": {"triggers": triggers}}}).channels["x"].triggers


def test_numbers_and_tables_may_be_mixed():
    fast = {"name": "fast", "above": 2, "on": "rate", "over": "7D"}
    assert loaded([25, {"below": 1}, fast, 25]) == (
        Trigger(25),
        Trigger(1, -1),
        Trigger(2, 1, "fast", "rate", Span(7 * 86400, "seconds")),
    )
    assert loaded(25) == loaded(np.array([25.0])) == (Trigger(25),)


def test_a_channel_takes_plain_numbers_as_earlier_models_hold_them():
    assert Channel("x", triggers=(25.0,)).triggers == (Trigger(25),)


@pytest.mark.parametrize(
    ("triggers", "cause"),
    [
        ([{"name": "red"}], "either above or below"),
        ([{"above": 2, "below": 1}], "either above or below"),
        ([{"above": 2, "on": "rate"}], "over"),
        ([{"above": 2, "over": "7D"}], "rate"),
        ([{"above": 2, "on": "speed"}], "stitched"),
        ([{"above": 2, "on": "rate", "over": 7}], "its unit"),
        ([{"abov": 2}], "abov is not a known key"),
        ([{"name": "red", "above": 2}, {"name": "red", "above": 3}], "called 'red'"),
        (["high"], "number"),
        ([float("nan")], "finite"),
    ],
)
def test_a_faulty_trigger_is_refused_with_its_cause(triggers, cause):
    with pytest.raises(InputError, match=f"channels.x.triggers.*{cause}"):
        loaded(triggers)
