import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from small_sites import waves

import gapmend
from gapmend.evaluation import checkpoint
from gapmend.evaluation.cell import Task, run_cell
from gapmend.evaluation.ranking import pooled, standings
from gapmend.methods import RLFT, Linear, Pchip, Smoother
from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.record.channel import Channel
from gapmend.record.record import Record


@dataclass(frozen=True)
class FittedWild(Fitted):
    context = 0

    def fill(self, record, variance=False):
        return Estimate(np.where(record.known, record.values, 1e6))


class Wild(Method):
    name = "wild"

    def fit(self, record, validation=None, seed=0):
        return FittedWild()


class Broken(Method):
    name = "broken"

    def fit(self, record, validation=None, seed=0):
        raise MemoryError("no room")


def hiding(shape, *cells):
    hidden = np.zeros(shape, dtype=bool)
    for each in cells:
        hidden[each] = True
    return hidden


def test_a_cell_is_scored_in_the_channels_own_unit():
    record = Record.of(np.arange(200.0) ** 2)  # a chord of x² lies k (n − k) above it
    hidden = hiding((200, 1), 50, np.s_[100:104])
    scores = pd.DataFrame(run_cell(record, hidden, Task(Linear())).scores).set_index("kind")
    assert scores["cells"].to_dict() == {"all": 5, "short": 1, "blackout": 4}
    expected = {"mae": 21 / 5, "mse": 105 / 5, "median_error": 4, "relative_mae": 1, "fallback": 0}
    assert scores.loc["all", list(expected)].to_dict() == pytest.approx(expected)


def test_an_angles_error_goes_the_short_way_round():
    bearing = (np.arange(200.0) * 3 + 0.5 * (np.arange(200) == 120) - 0.25) % 360
    plain = Record.of(bearing)
    record = Record(plain.values, plain.elapsed, plain.bounds, (Channel("wind", kind="angle"),))
    outcome = run_cell(record, hiding((200, 1), 120), Task(Linear()))
    assert outcome.scores[0]["mae"] == pytest.approx(0.5)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("method", [Smoother(brief=True), RLFT(variant="short", epochs=5)])
def test_the_hidden_values_change_no_fit(method, raw):
    values = waves().to_numpy()
    hidden = hiding(values.shape, np.s_[100:120, 0], np.s_[200:210, 1])
    first, second = (
        run_cell(Record.of(values + shift * hidden), hidden, Task(method, raw=raw))
        for shift in (0, 0.3)
    )
    assert (first.excerpts, first.curves) == (second.excerpts, second.curves)
    assert second.scores[0]["mae"] > 2 * first.scores[0]["mae"]


def test_a_cell_and_its_outcome_can_be_sent_to_another_process():
    call = run_cell, Record.of(waves()), hiding((400, 3), 50), Task(Pchip())
    function, *arguments = pickle.loads(pickle.dumps(call))
    assert pickle.loads(pickle.dumps(function(*arguments))).excerpts == run_cell(*call[1:]).excerpts


def test_the_table_is_tidy_and_always_has_the_references():
    table = gapmend.evaluate(waves(), "smoother", ["random", "block:6"], [0.1, 0.2], repeats=2)
    keys = ["method", "pattern", "rate", "repeat", "channel"]
    assert len(table) == len(table.drop_duplicates(keys)) == 3 * 2 * 2 * 2 * 3
    assert table.groupby(keys[1:])["cells"].nunique().eq(1).all()
    np.testing.assert_allclose(table.loc[table["method"] == "linear", "relative_mae"], 1)
    assert table.attrs["recommended"]["block"] == "smoother"
    assert standings(table)["coverage"].mean() == pytest.approx(0.9, abs=0.06)


def test_straight_lines_that_stand_in_for_a_method_are_shown_and_not_recommended():
    guarded, raw = (gapmend.evaluate(waves(), Wild(), repeats=1, raw=raw) for raw in (False, True))
    assert guarded.loc[guarded["method"] == "wild", "fallback"].eq(1).all()
    assert guarded.loc[guarded["method"] != "wild", "fallback"].eq(0).all()
    assert "wild" not in guarded.attrs["recommended"].values()
    assert raw.loc[raw["method"] == "wild", "mae"].min() > 9e5


def test_a_spike_is_no_truth_to_score_on():
    values = np.sin(np.arange(400.0) / 20)
    values[100] = 500
    scores = run_cell(Record.of(values), hiding((400, 1), 100, 200), Task(Linear())).scores[0]
    assert scores["cells"] == 1
    assert scores["mae"] < 0.01


def test_a_failing_method_is_listed_and_the_others_go_on():
    table = gapmend.evaluate(waves(), [Broken(), "pchip"], repeats=1).set_index("method")
    assert table.loc["broken", "failure"] == "MemoryError: no room"
    assert table.loc["pchip", "mae"].notna().all()


def test_channels_are_pooled_geometrically_by_their_readings():
    table = gapmend.evaluate(waves(), [], repeats=1).head(2)
    table = table.assign(cells=[1, 2], relative_mae=[8.0, 1.0], coverage=[0.3, 0.9])
    (row,) = pooled(table, ["method"]).to_dict("records")
    assert (row["relative_mae"], row["coverage"]) == pytest.approx((2, 0.7))


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    path, ran = tmp_path / "kept", []

    def counting(record, hidden, task):
        ran.append(task)
        if len(ran) == 4:
            raise KeyboardInterrupt
        return run_cell(record, hidden, task)

    monkeypatch.setattr(checkpoint, "run_cell", counting)
    with pytest.raises(KeyboardInterrupt):
        gapmend.evaluate(waves(), "pchip", repeats=2, journal=path)
    path.write_bytes(path.read_bytes()[:-20])  # the third cell's line was cut short
    resumed = gapmend.evaluate(waves(), "pchip", repeats=2, journal=path)
    assert len(ran) == 4 + 4
    fresh = gapmend.evaluate(waves(), "pchip", repeats=2)
    pd.testing.assert_series_equal(resumed["mae"], fresh["mae"])
    ran.clear()
    gapmend.evaluate(waves(seed=1), "pchip", repeats=1, journal=path)
    assert len(ran) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rates": 10}, "such as 0.1"),
        ({"rates": 1e-6}, "hides no reading"),
        ({"repeats": 0}, "repeats"),
        ({"seed": -1}, "seed"),
        ({"methods": "spline"}, "no method"),
        ({"data": np.ones(100)}, "nothing to hide"),
    ],
)
def test_a_mistake_is_explained(given, message):
    with pytest.raises(gapmend.InputError, match=message):
        gapmend.evaluate(**{"data": waves(), "methods": []} | given)
