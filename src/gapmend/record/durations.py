"""Lengths of time as people give them: a count of steps, or a duration."""

import re
from datetime import timedelta
from numbers import Real
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from gapmend.record.channel import Span
from gapmend.support.errors import InputError

_SECONDS_IN = {
    "us|µs": 1e-6, "ms": 1e-3, "s|secs?|seconds?": 1.0, "m|mins?|minutes?": 60.0,
    "[hH]|hrs?|hours?": 3600.0, "[dD]|days?": 86400.0, "[wW]|weeks?": 604800.0,
    "mo|mos|months?": 30.4375 * 86400, "[yY]|yrs?|years?": 365.25 * 86400,  # on average
}  # fmt: skip


def span_of(given: object, name: str = "max_gap") -> Span:
    """A count of steps (`12`) or a duration (`"6h"`, `"1h 30min"`, a timedelta)."""
    if isinstance(given, Span):
        return given
    if isinstance(given, timedelta | np.timedelta64):
        given = f"{pd.Timedelta(given).total_seconds():f}s"
    text = (
        f"{given:.0f}" if isinstance(given, Real) and not float(given) % 1 else str(given).strip()
    )
    if match := re.fullmatch(r"([0-9]+)( ?steps?)?", text):
        return Span(float(match[1]))
    term = r"([0-9]+\.?[0-9]*) ?([a-zA-Zµ]+) ?"
    terms = re.findall(term, text) if re.fullmatch(f"(?:{term})+", text) else []
    lengths = [
        float(n) * size
        for n, unit in terms
        for names, size in _SECONDS_IN.items()
        if re.fullmatch(names, unit)
    ]
    if not terms or len(lengths) < len(terms):
        raise InputError(
            f"{given!r} is no length of time. Give {name} as a count of steps, such as 12, or "
            "as a duration, such as 30min, 6h, 2d or 3mo."
        )
    return Span(sum(lengths), "seconds")


Length = Annotated[Span, BeforeValidator(lambda given: span_of(given, "it"))]
