"""A saved model on data that no longer go together as those that it was fitted to."""

import numpy as np
import pandas as pd
import pytest

import gapmend

ROWS = 1500


def site(seed):
    """Two gauges on one crack, and a third elsewhere."""
    rng = np.random.default_rng(seed)
    shared, apart = rng.normal(size=(2, ROWS)).cumsum(axis=1)
    noise = rng.normal(0, 0.05, (2, ROWS))
    return pd.DataFrame({"a": shared + noise[0], "b": shared + noise[1], "c": apart})


def with_gaps_in_a(truth):
    return truth.assign(a=truth["a"].mask(np.isin(truth.index % 50, range(20, 28))))


@pytest.fixture(scope="module")
def model():
    return gapmend.fit(site(0))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(b=site(2)["b"]),
        lambda table: table.assign(b=-table["b"]),
        lambda table: table.assign(b=10 * table["b"]),
        lambda table: table.assign(b=table["c"], c=table["b"]),
    ],
    ids=["parted", "reversed", "rescaled", "swapped"],
)
def test_a_model_that_no_longer_suits_says_so_and_its_intervals_still_hold(model, change):
    truth = change(site(1))
    gappy = with_gaps_in_a(truth)
    result, lost = model.fill(gappy), gappy["a"].isna()
    assert "a" in set(result.findings.query("code == 'model_misfit'")["channel"])
    assert ((result.lower <= truth) & (truth <= result.upper))["a"][lost].mean() > 0.8
    error, line = ((each - truth)["a"].abs().sum() for each in (result.data, gappy.interpolate()))
    assert error < 1.5 * line


def test_a_model_that_suits_is_left_as_it_is(model):
    truth = site(1)
    gappy = with_gaps_in_a(truth)
    result = model.fill(gappy)
    assert not any("fails" in warning for warning in result.warnings)
    error, line = ((each - truth)["a"].abs().sum() for each in (result.data, gappy.interpolate()))
    assert error < 0.4 * line


@pytest.mark.parametrize("rows", [3, 6, 30])
def test_a_few_rows_and_a_dead_channel_are_still_filled(model, rows):
    few = site(1).head(rows).assign(c=np.nan)
    few.loc[1, "a"] = np.nan
    assert model.fill(few).flags.loc[1].tolist() == ["filled", "measured", "missing"]
