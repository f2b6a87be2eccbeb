import numpy as np
import pandas as pd
import pytest
from small_sites import waves

import gapmend
from gapmend.evaluation import tuning
from gapmend.evaluation.holdout import HoldoutSampler
from gapmend.evaluation.search import Search, split
from gapmend.evaluation.spaces import usual_space
from gapmend.evaluation.tuning import Tuning
from gapmend.methods import METHODS, RLFT, Smoother, recipe_type
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record

POOR = Smoother(order=1, joint=False, brief=True)
SPACE = {"order": [1, 8], "joint": [False, True]}
SEARCH = Search.of(POOR, SPACE, "block:6", 0.2, 2, None, None, 0)


def linked():
    """Channels that share one random walk, so that only a joint model fills them well."""
    rng = np.random.default_rng(0)
    walk = rng.standard_normal((400, 1)).cumsum(axis=0)
    return 0.1 * waves() + walk + rng.normal(0, 0.2, (400, 3))


def test_the_search_finds_better_settings_and_fill_takes_its_file(tmp_path):
    found = gapmend.tune(linked(), POOR, SPACE, pattern="block:6", folds=2)
    assert len(found.trials) == 1 + 4
    assert found.method.joint
    assert found.test["chosen"] < 0.7 * found.test["starting"]
    found.save(tmp_path / "best.json")
    gappy = waves().mask(lambda table: (table.index.day == 5)[:, None] & [True, False, False])
    by_file, by_object = (gapmend.fill(gappy, m) for m in (tmp_path / "best.json", found.method))
    pd.testing.assert_frame_equal(by_file.data, by_object.data)


def test_folds_and_test_are_apart_in_time_and_hold_whole_gaps():
    folds, test = split(HoldoutSampler.of(Record.of(waves(900))), SEARCH)
    assert np.sum([*folds, test], axis=0).max() == 1
    for number, cells in enumerate([*folds, test]):
        gaps = Gaps.of(cells, np.array([0, 900]))
        assert (gaps.start // 100 % 3 == number).all()
        assert np.median(gaps.length) == 6


def test_the_test_cells_values_change_no_score_and_no_choice():
    values = waves().to_numpy(copy=True)
    values[[5, 6, 7], [0, 1, 2]] = np.nan  # so that the gaps settle the channels' order
    test = split(HoldoutSampler.of(Record.of(values)), SEARCH)[1]
    first, second = (Tuning.of(Record.of(values + by * test), SEARCH) for by in (0, 0.4))
    pd.testing.assert_frame_equal(first.trials, second.trials, check_exact=True)
    assert first.method == second.method
    assert second.test["chosen"] > 2 * first.test["chosen"]


def test_optuna_repeats_exactly_and_stops_at_its_budget(monkeypatch):
    def search(**limit):
        space = {"order": list(range(1, 20))}
        return gapmend.tune(waves(), POOR, space, pattern="random", folds=2, **limit).trials

    pd.testing.assert_frame_equal(search(trials=3), first := search(trials=3))
    assert len(first) == 1 + 3
    clock = iter(range(1000))
    monkeypatch.setattr(tuning, "monotonic", lambda: next(clock))
    assert 2 < len(search(budget="10s")) < 7


def test_settings_that_fail_are_listed_and_never_chosen():
    found = gapmend.tune(waves(), POOR, {"order": [-1, 400, 4]}, pattern="random", folds=2)
    assert found.method.order in (1, 4)
    assert (found.trials["failure"] != "").sum() == 2


@pytest.mark.parametrize("name", METHODS)
def test_every_method_with_settings_has_a_space_of_valid_ones(name):
    kind = recipe_type(name)
    for given in [{}, {"preset": "paper"}][: 1 + ("preset" in kind.model_fields)]:
        space = usual_space(kind(**given))
        assert bool(space) == bool(kind.model_fields)
        for key, values in space.items():
            assert len({kind(**given, **{key: value}) for value in values}) == len(values) > 1


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("rlft", {"rank": (3, 9)}),
        ("saits", {"heads": (4, 8), "layers": (2, 6), "width": (64, 256), "dropout": (0.1, 0.5)}),
        (
            "brits",
            {
                "layers": (1, 3),
                "width": (64, 256),
                "dropout": (0.2, 0.5),
                "learning_rate": (1e-4, 1e-3),
            },
        ),
        (
            "imputeformer",
            {
                "readout_layers": (2, 5),
                "batch": (16, 64),
                "learning_rate": (1e-4, 1e-3),
                "l2": (1e-3, 1e-2),
            },
        ),
    ],
)
def test_the_spaces_cover_the_studies(name, ranges):
    space = usual_space(recipe_type(name)())
    assert all(set(ends) <= set(space[key]) for key, ends in ranges.items())


def test_a_fixed_setting_is_not_searched():
    assert "rank" not in usual_space(RLFT(rank=4)) | usual_space(RLFT(preset="paper", rank=4))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "linear"}, "no settings"),
        ({"space": {"rank": [1]}}, "has: order"),
        ({"space": {"order": [-1]}, "pattern": "random"}, "None of the settings"),
        ({"folds": 1}, "folds"),
        ({"folds": 500}, "too few gaps"),
        ({"budget": "soon"}, "duration"),
        ({"method": "absent.json"}, "Cannot read"),
    ],
)
def test_a_mistake_is_explained(given, message):
    with pytest.raises(gapmend.InputError, match=message):
        gapmend.tune(waves(), **{"method": POOR} | given)
