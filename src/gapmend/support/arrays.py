"""The types of the arrays that the layers pass to one another."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Texts = NDArray[np.object_]


def no_texts(count: int) -> Texts:
    return np.full(count, "", dtype=object)
