"""The types of the arrays that the layers pass to one another."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Texts = NDArray[np.object_]

TINY = 1e-300  # keeps a divisor from zero, whatever the unit


def no_texts(count: int) -> Texts:
    return np.full(count, "", dtype=object)
