"""gapmend as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gapmend.api.fit import fit
from gapmend.methods.contract import Recipe
from gapmend.support.arrays import Floats


class GapFiller(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill the NaNs in steps × channels with a model fitted in `fit`. The rows stay as they are.

    The rows are consecutive steps, unless a pandas index gives their times or step numbers.
    A gap that the settings do not allow stays NaN, so set `edges=True` and a `max_gap` ahead of an
    estimator that takes none.

    Args:
        method: A method's name, or a configured method.
        max_gap: The longest gap to fill, as a count of steps or a duration.
        edges: Also fill gaps at either end.
        seed: The same data and seed give the same result.

    Attributes:
        model_: The fitted model, as from `gapmend.fit`.

    Examples:
        >>> gapmend.GapFiller().fit_transform(gapmend.simulation.example()).shape
        (240, 2)
    """

    def __init__(
        self,
        method: str | Recipe = "auto",
        max_gap: object = None,
        edges: bool = False,
        seed: int = 0,
    ) -> None:
        self.method = method
        self.max_gap = max_gap
        self.edges = edges
        self.seed = seed

    def fit(self, X: Any, y: object = None) -> Self:
        self.model_ = fit(self._table(X, reset=True), self.method, self.seed, clocks="one")
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        filled = self.model_.fill(table, self.max_gap, self.edges).data.reindex(table.index)
        return np.where(table.isna(), filled, table)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        values = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        index = X.index if isinstance(X, pd.DataFrame) else None
        timed = index is not None and (
            index.dtype.kind in "fmM"
            or isinstance(index, pd.PeriodIndex)
            or (index.dtype.kind in "iu" and index.is_unique)
        )
        # Channels are named by position, so that no name can pass for a column of times.
        return pd.DataFrame(values, index if timed else None).add_prefix("x")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
