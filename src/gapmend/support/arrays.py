"""The types of the arrays that the layers pass to one another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Texts = NDArray[np.object_]

TINY = 1e-300  # keeps a divisor from zero, whatever the unit


def no_texts(count: int) -> Texts:
    return np.full(count, "", dtype=object)


def transposed(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous copy of `array.T`, made in blocks of rows that stay in the processor's cache."""
    turned, rows = np.empty(array.shape[::-1], array.dtype), 256 + 16_384 // max(array.shape[1], 1)
    for start in range(0, len(array), rows):
        turned[:, start : start + rows] = array[start : start + rows].T
    return turned
