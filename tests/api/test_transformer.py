import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from stored_models import readings

import gapmend
from gapmend import GapFiller
from gapmend.methods import Smoother


def test_it_fills_as_a_fitted_model_does():
    earlier, later = readings(0, 300), readings(300, 100)
    filler = GapFiller().set_output(transform="pandas").fit(earlier)
    pd.testing.assert_frame_equal(filler.transform(later), gapmend.fit(earlier).fill(later).data)


def test_rows_are_neither_added_nor_moved_and_times_count():
    data = pd.DataFrame({"a": np.arange(40.0)}, pd.date_range("2024", periods=40, freq="h"))
    shuffled = data.drop(data.index[11:13]).sample(frac=1, random_state=0)
    filled = GapFiller("linear").fit_transform(shuffled.mask(shuffled == 10))
    np.testing.assert_allclose(filled, shuffled)


def test_edges_stay_empty_unless_asked_for():
    values = np.array([[np.nan, 1, 2, np.nan, 4, 5, 6, 7]]).T
    assert np.isnan(GapFiller("linear").fit_transform(values)).ravel().tolist() == [1] + [0] * 7
    assert GapFiller("linear", edges=True).fit_transform(values)[0, 0] == 1


def test_a_search_over_a_pipeline_prefers_the_better_method():
    data = readings(0, 300).dropna()
    target = data["tilt"].copy()
    data.iloc[5::7] = np.nan
    pipeline = make_pipeline(GapFiller(edges=True), Ridge(alpha=1e-6))
    search = GridSearchCV(
        pipeline,
        {"gapfiller__method": ["mean", "linear"]},
        cv=TimeSeriesSplit(2),
        error_score="raise",
    ).fit(data, target)
    assert search.best_params_ == {"gapfiller__method": "linear"}
    assert search.best_score_ > 0.95


def test_a_clone_has_the_settings_without_the_fit_and_a_pickle_has_both():
    values = readings(0, 200).to_numpy()
    fitted = GapFiller(Smoother(order=2), max_gap=20).fit(values)
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).transform(values)
    assert np.array_equal(
        pickle.loads(pickle.dumps(fitted)).transform(values), fitted.transform(values)
    )
