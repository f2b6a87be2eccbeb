"""The most recent rows of an endless table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class History:
    """Rows `start` to `stop` (exclusive), at most `size` of them, as one array."""

    def __init__(self, size: int, width: int, blank: Any = np.nan) -> None:
        self.size, self._blank = size, blank
        self._rows = np.full((size + size // 4 + 1, width), blank)
        self._base = self.start = self.stop = 0

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, row: int) -> NDArray[Any]:
        found: NDArray[Any] = self._rows[row - self._base]
        return found

    def since(self, row: int) -> NDArray[Any]:
        """The rows from `row` on, or from the oldest. Writing to them changes the history."""
        return self._rows[max(row, self.start) - self._base : self.stop - self._base]

    def append(self) -> NDArray[Any]:
        """Add a blank row."""
        if self.stop - self._base == len(self._rows):
            self._rows[: self.size] = self._rows[-self.size :]
            self._rows[self.size :] = self._blank
            self._base = self.stop - self.size
        self.stop += 1
        self.start = max(self.start, self.stop - self.size)
        return self[self.stop - 1]

    def restart(self, row: int) -> None:
        """Forget everything. The next row is `row`."""
        self._rows[: self.stop - self._base] = self._blank
        self._base = self.start = self.stop = row
