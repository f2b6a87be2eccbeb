"""The size of a step whose place is known, with an interval.

Several ways of carrying the readings across the step are tried where the answer is known to be
zero: at the other places nearby. The best is used, and its errors there give the interval.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from gapmend.support.arrays import Bools, Floats

# Each fits a polynomial and a step: (readings on each side, degree).
FITS = ((1, 0), (4, 0), (16, 0), (2, 1), (4, 1), (10, 1), (30, 1), (90, 1), (4, 3), (12, 3))
FEWEST_TRIALS = 10
NEAR = 6  # changes on each side of a step, that show how volatile the channel is there


def step_size(
    before: Floats, after: Floats, span: int, day: int, level: float
) -> tuple[float, float]:
    """The step, and how far its interval reaches.

    `before` and `after` are evenly spaced, with NaN for no reading; the readings that end the one
    and start the other are `span` steps apart. `day` is the steps in a day, or 0.
    """
    rise, at = after[0] - before[-1], len(before) - 1
    series = np.concatenate([before, np.full(span - 1, np.nan), after - rise])
    known, places = ~np.isnan(series), np.arange(len(series))
    series = np.interp(places, places[known], series[known]) - before[-1]
    distance = np.abs(places[:-span] - at)
    tried = known[:-span] & known[span:] & (distance >= span)
    if tried.sum() < FEWEST_TRIALS:
        rate = (series[-1] - series[0]) / max(len(series) - 1 - span, 1)
        return float(rise - rate * span), float(max(np.ptp(series), 2 * abs(rate) * span))
    volatility = _volatility(series, known, span)
    weights = 1 / (distance[tried] + span + NEAR)
    size, errors = min(
        _trials(series, at, span, day, tried),
        key=lambda trial: float(np.abs(trial[1]) @ weights),
    )
    # The trials overlap, and the best of several flatters itself.
    caution = 1 + 2 * span / tried.sum() + 1 / np.sqrt(tried.sum() / span)
    reach = np.quantile(np.abs(errors) / volatility[tried], level) * volatility[at] * caution
    return float(rise + size), float(reach)


def _trials(
    series: Floats, at: int, span: int, day: int, tried: Bools
) -> Iterator[tuple[float, Floats]]:
    """For each way, the step after place `at`, and the steps that it finds at those `tried`."""
    ramp = np.clip((np.arange(len(series)) - at) / span, 0, 1)
    for width, degree in FITS:
        if width <= min(at + 1, len(series) - at - span):
            found, echo = (_steps(each, span, width, degree) for each in (series, ramp))
            errors = found - found[at] * echo
            yield found[at], errors[tried]
            if degree == 0:
                trend = np.median(errors[tried])
                yield found[at] - trend, (errors + trend * (echo - 1))[tried]
            if day and span + width <= (lag := -(-(span + width) // day) * day) < len(found) // 2:
                others = np.pad(np.where(tried, found, np.nan), lag, constant_values=np.nan)
                pairs = np.array([others[: -2 * lag], others[2 * lag :]])
                usual = np.nansum(pairs, axis=0) / np.maximum(np.isfinite(pairs).sum(axis=0), 1)
                if np.isfinite(pairs[:, at]).any():
                    yield found[at] - usual[at], (errors - usual)[tried]


def _steps(series: Floats, span: int, width: int, degree: int) -> Floats:
    """The step that a fit finds between each place and the one `span` later."""
    padded = np.pad(series, width - 1, mode="reflect", reflect_type="odd")
    return np.correlate(padded, _weights(span, width, degree), "valid")


@lru_cache(maxsize=512)
def _weights(span: int, width: int, degree: int) -> Floats:
    places = np.concatenate([np.arange(width), np.arange(width) + width + span - 1])
    times = 2 * places / places[-1] - 1
    weights = np.zeros(places[-1] + 1)
    weights[places] = np.linalg.pinv(np.column_stack([times > 0, np.vander(times, degree + 1)]))[0]
    return weights


def _volatility(series: Floats, known: Bools, span: int) -> Floats:
    """The mean change beside each place where a step is looked for."""
    side, read = np.ones(max(NEAR, span // 2)), known[1:] & known[:-1]
    beside = np.concatenate([side, np.zeros(span), side])
    total, count = (
        np.correlate(np.pad(each, len(side)), beside, "valid")
        for each in (np.abs(np.diff(series)) * read, read * 1.0)
    )
    usual = total.sum() / max(count.sum(), 1)
    mean = (total + usual) / (count + 1)
    return np.asarray(mean + np.median(mean) / 2 + 1e-300)
