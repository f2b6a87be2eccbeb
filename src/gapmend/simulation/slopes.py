"""A creeping slope that answers to rain, seen by sensors that feel the daily temperature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

START = "2024-03-01"
RESOLUTION_DECIMALS = 2
DAYS_PER_STORM = 9.0
DRAINAGE_DAYS = 6.0
CREEP_MM_PER_DAY = 0.08
SPIKE_MM = (15.0, 60.0)
FAILING_SHARE = 0.15  # of the record, at its end


@dataclass(frozen=True, eq=False)
class Slope:
    """A simulated slope, as `slope` gives it. The tables share their times and columns.

    Attributes:
        truth: What perfect sensors would have read.
        readings: The truth with noise and spikes, rounded to 0.01.
        spikes: True where a reading is a spike.
        failure: When the inverse velocity reaches zero, just past the end; None if it never does.

    Examples:
        >>> site = slope(steps=100, failure=True)
        >>> site.failure > site.readings.index[-1]
        True
    """

    truth: pd.DataFrame
    readings: pd.DataFrame
    spikes: pd.DataFrame
    failure: pd.Timestamp | None


def slope(
    steps: int = 2880,
    extensometers: int = 3,
    *,
    step: str = "1h",
    spikes: int = 5,
    failure: bool = False,
    noise: float = 0.02,
    seed: int = 0,
) -> Slope:
    """Simulate extensometers, a crackmeter, a piezometer, air temperature and rain.

    Args:
        steps: The number of rows.
        extensometers: The number of extensometers.
        step: The time between rows, as pandas writes it, such as "10min".
        spikes: The number of false readings, all in the displacement channels.
        failure: End with creep that accelerates towards a collapse.
        noise: The standard deviation of sensor noise, in each channel's unit. Rain has none.
        seed: The same seed gives the same slope.

    Returns:
        The readings, and the truth behind them. There are no gaps: `with_outages` adds them.

    Examples:
        >>> list(slope(steps=100, extensometers=1).readings)
        ['extensometer_1_mm', 'crackmeter_mm', 'pore_pressure_kpa', 'air_temp_c', 'rain_mm']
    """
    if steps < 3 or extensometers < 1 or not 0 <= spikes <= steps - 2:
        raise InputError(
            "A simulated slope needs at least three steps and one extensometer, "
            "and has room for one spike in each inner step."
        )
    rng = np.random.default_rng(seed)
    index = pd.date_range(START, periods=steps, freq=step, name="time")
    days = np.asarray((index - index[0]) / pd.Timedelta(days=1), dtype=np.float64)
    failure_day = days[-1] * (1 + FAILING_SHARE / 20) + days[1] if failure else None
    truth = pd.DataFrame(_channels(days, extensometers, failure_day, rng), index=index)

    errors = noise * rng.standard_normal(truth.shape)
    errors[:, truth.columns == "rain_mm"] = 0
    rows = 1 + rng.choice(steps - 2, spikes, replace=False)
    columns = rng.integers(extensometers + 1, size=spikes)
    errors[rows, columns] += rng.choice([-1, 1], spikes) * rng.uniform(*SPIKE_MM, spikes)
    spiked = np.zeros(truth.shape, dtype=bool)
    spiked[rows, columns] = True
    return Slope(
        truth=truth,
        readings=(truth + errors).round(RESOLUTION_DECIMALS),
        spikes=pd.DataFrame(spiked, index=index, columns=truth.columns),
        failure=None if failure_day is None else index[0] + pd.Timedelta(days=failure_day),
    )


def _channels(
    days: Floats, extensometers: int, failure_day: float | None, rng: np.random.Generator
) -> dict[str, Floats]:
    step = days[1]
    rain = _rain(days, rng)
    # Rain soaks in over half a day, then drains.
    pressure = (
        0.15 * DRAINAGE_DAYS * _lagged(_lagged(rain / step, 0.5 / step), DRAINAGE_DAYS / step)
    )
    air = _temperature(days, rng)
    movement = CREEP_MM_PER_DAY * step * np.cumsum(1 + 0.25 * pressure**2)
    if failure_day is not None:
        movement += _tertiary_creep(days, failure_day)
    channels = {}
    for number in range(extensometers):
        warmth = _lagged(air - air[0], rng.uniform(1, 3) / 24 / step)
        # No sensor follows the slide exactly.
        local = 0.03 * np.sqrt(step) * np.cumsum(rng.standard_normal(len(days)))
        channels[f"extensometer_{number + 1}_mm"] = (
            rng.uniform(0.5, 1.5) * movement + rng.uniform(0.02, 0.05) * warmth + local
        )
    channels["crackmeter_mm"] = 4 + 0.15 * movement - 0.06 * _lagged(air - air[0], 0.1 / step)
    return channels | {"pore_pressure_kpa": 18 + pressure, "air_temp_c": air, "rain_mm": rain}


def _lagged(series: Floats, steps: float) -> Floats:
    """A first-order lag of unit gain with a time constant of `steps`, starting from zero."""
    from scipy.signal import lfilter

    memory = np.exp(-1 / steps)
    return np.asarray(lfilter([1 - memory], [1, -memory], series), dtype=np.float64)


def _rain(days: Floats, rng: np.random.Generator) -> Floats:
    """Millimetres in each step, in the 0.2 mm tips of a bucket gauge."""
    rain = np.zeros(len(days))
    for onset in rng.uniform(0, days[-1], 1 + int(days[-1] / DAYS_PER_STORM)):
        duration = rng.uniform(0.2, 1.5)
        fallen = rng.gamma(2, 12) * np.clip((days - onset) / duration, 0, 1)
        rain += np.diff(fallen, prepend=0) * rng.gamma(2, 0.5, len(days))
    return np.asarray(0.2 * np.round(rain / 0.2))


def _temperature(days: Floats, rng: np.random.Generator) -> Floats:
    """°C: the season, spells of weather, and a daily cycle that peaks at 15:00."""
    step = days[1]
    gusts = rng.standard_normal((2, len(days))) / np.sqrt(step)
    spells, cloud = (_lagged(_lagged(series, 2 / step), 0.25 / step) for series in gusts)
    season = 12 + 8 * np.sin(2 * np.pi * (days - 50) / 365.25)
    daily = 4.5 * (1 + 0.5 * np.tanh(cloud)) * np.cos(2 * np.pi * (days - 15 / 24))
    return np.asarray(season + 4 * spells + daily)


def _tertiary_creep(days: Floats, failure_day: float) -> Floats:
    """Saito's law: from its onset, velocity grows as 1 / (time left to failure)."""
    onset = (1 - FAILING_SHARE) * days[-1]
    left = np.minimum((failure_day - days) / (failure_day - onset), 1)
    return np.asarray(60 * (left - 1 - np.log(left)))
