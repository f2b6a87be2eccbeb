"""New numbers, written as a column's own are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.support.arrays import Floats


@dataclass(frozen=True)
class NumberStyle:
    """How a column writes its numbers, so that new ones look at home in it."""

    decimal: str
    fewest: int  # places after the decimal mark
    most: int
    exponent: str  # "e" or "E" where the column is in exponent notation
    suffix: str

    @classmethod
    def of(cls, cells: Sequence[str], decimal: str, suffix: str = "") -> Self:
        pattern = re.compile(rf"[0-9](?:{re.escape(decimal)}([0-9]*))?(?:([eE])([-+]?[0-9]+))?\D*$")
        parts = [match.groups("") for cell in cells if (match := pattern.search(cell))]
        if parts and all(letter for _, letter, _ in parts):
            places = [len(fraction) for fraction, _, _ in parts]
            return cls(decimal, min(places), max(places), parts[0][1], suffix)
        places = [max(len(fraction) - int(power or 0), 0) for fraction, _, power in parts] or [6]
        return cls(decimal, min(*places, 20), max(places), "", suffix)

    def finer(self, cells: Sequence[str]) -> Self:
        """With room for an estimate between two readings, where they have few digits."""
        digits = max(
            (len(re.sub(r"\D", "", re.split("[eE]", c)[0]).lstrip("0")) for c in cells), default=0
        )
        return replace(self, most=self.most + int(np.clip(8 - digits, 0, 2)))

    def rounded(self, values: Floats) -> Floats:
        """`values` to the places that `write` gives them."""
        places = self.most
        if self.exponent:
            texts = np.char.mod(f"%.{places}e", values)
            return texts.astype(np.float64)
        if places > 15:
            return values
        return (
            np.where(np.abs(values) < 1e15, np.round(np.clip(values, -1e15, 1e15), places), values)
            + 0.0
        )

    def write(self, values: Floats) -> list[str]:
        if self.exponent:
            form = f".{self.most}{self.exponent}"
            texts = [format(value, form) for value in values.tolist()]
        else:
            texts = list(map(self._fixed, self.rounded(values).tolist()))
        return [text.replace(".", self.decimal) + self.suffix for text in texts]

    def _fixed(self, value: float) -> str:
        text = repr(value)
        whole, _, fraction = (np.format_float_positional(value) if "e" in text else text).partition(
            "."
        )
        fraction = fraction.rstrip("0").ljust(self.fewest, "0")
        return f"{whole}.{fraction}" if fraction else whole
