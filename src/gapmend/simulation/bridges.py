"""Accelerometers on a simply supported span with known modes, under several load cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
import pandas as pd

from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

LOAD_CASES = ("wind", "traffic", "earthquake")
TYPICAL_ACCELERATION = 0.02  # m/s², of the first mode under wind
SECONDS_PER_VEHICLE = 8.0
CROSSING_SECONDS = 1.5


@dataclass(frozen=True, eq=False)
class Bridge:
    """A simulated bridge, as `bridge` gives it.

    Attributes:
        truth: The accelerations in m/s², steps × sensors × runs.
        readings: The truth with sensor noise.
        rate: Readings per second.
        frequencies: Each mode's undamped frequency, in Hz.
        damping: Each mode's share of critical damping.
        shapes: The mode shapes, sensors × modes.
        load_cases: The load in each run.

    Examples:
        >>> bridge(steps=200, runs=2).load_cases
        ('wind', 'traffic')
    """

    truth: Floats
    readings: Floats
    rate: float
    frequencies: Floats
    damping: Floats
    shapes: Floats
    load_cases: tuple[str, ...]

    def table(self, run: int = 0, truth: bool = False) -> pd.DataFrame:
        """One run as a table.

        Args:
            run: Its number, from 0.
            truth: Give the truth, and not the readings.

        Returns:
            A column for each sensor, indexed by seconds.

        Examples:
            >>> list(bridge(steps=200, sensors=2).table(run=1))
            ['accel_1_ms2', 'accel_2_ms2']
        """
        values = (self.truth if truth else self.readings)[:, :, run]
        seconds = pd.Index(np.arange(len(values)) / self.rate, name="time")
        names = [f"accel_{number + 1}_ms2" for number in range(values.shape[1])]
        return pd.DataFrame(values, index=seconds, columns=names)


def bridge(
    steps: int = 4000,
    sensors: int = 6,
    runs: int = 3,
    *,
    rate: float = 100.0,
    frequencies: Sequence[float] = (2.1, 7.9, 16.4),
    damping: float | Sequence[float] = 0.02,
    noise: float = 0.05,
    seed: int = 0,
) -> Bridge:
    """Simulate accelerometers on a simply supported span.

    Args:
        steps: The rows in each run.
        sensors: The number of accelerometers along the span.
        runs: The number of load cases: steady wind, traffic and an earthquake, in rotation.
        rate: Readings per second.
        frequencies: Each mode's frequency in Hz, below half the rate.
        damping: The share of critical damping: one for all modes, or one for each.
        noise: The sensor noise over the typical acceleration under wind.
        seed: The same seed gives the same bridge.

    Returns:
        The readings, the truth behind them, and the modes. There are no gaps.

    Examples:
        >>> bridge(steps=200, sensors=4, runs=3).readings.shape
        (200, 4, 3)
    """
    hertz = np.array(frequencies, dtype=np.float64)
    ratios = np.broadcast_to(np.asarray(damping, dtype=np.float64), hertz.shape)
    if min(steps, sensors, runs) < 1:
        raise InputError("A simulated bridge needs at least one step, one sensor and one run.")
    if not np.all((hertz > 0) & (hertz < rate / 2) & (ratios > 0) & (ratios < 1)):
        raise InputError(
            f"Modes need frequencies between 0 and {rate / 2:g} Hz (half the rate), "
            "and damping between 0 and 1."
        )
    rng = np.random.default_rng(seed)
    orders = np.arange(1, len(hertz) + 1)
    # Slightly off even spacing, so that no sensor sits exactly on a node.
    positions = (np.arange(sensors) + 0.87) / (sensors + 1)
    shapes = np.sin(np.pi * np.outer(positions, orders))
    poles = np.exp(2 * np.pi * hertz / rate * (-ratios + 1j * np.sqrt(1 - ratios**2)))
    load_cases = tuple(islice(cycle(LOAD_CASES), runs))
    truth = np.empty((steps, sensors, runs))
    for run, case in enumerate(load_cases):
        intensity = _intensity(case, np.arange(steps) / rate, rng)
        modal = np.column_stack([_response(pole, intensity, rng) for pole in poles])
        truth[:, :, run] = TYPICAL_ACCELERATION * (modal / np.sqrt(orders)) @ shapes.T
    readings = truth + noise * TYPICAL_ACCELERATION * rng.standard_normal(truth.shape)
    return Bridge(truth, readings, rate, hertz, ratios, shapes, load_cases)


def _intensity(case: str, seconds: Floats, rng: np.random.Generator) -> Floats:
    """The strength of the random load at each step; wind is 1."""
    if case == "traffic":
        intensity = np.full(len(seconds), 0.5)
        for arrival in rng.uniform(0, seconds[-1], 1 + int(seconds[-1] / SECONDS_PER_VEHICLE)):
            intensity += rng.uniform(1, 4) * np.exp(
                -(((seconds - arrival) / CROSSING_SECONDS) ** 2)
            )
        return intensity
    if case == "earthquake":
        since_onset = np.maximum(10 * np.linspace(0, 1, len(seconds)) - 2, 0)
        return np.asarray(0.5 + 8 * since_onset * np.exp(1 - since_onset))
    return np.ones(len(seconds))


def _response(pole: complex, intensity: Floats, rng: np.random.Generator) -> Floats:
    """One mode, zₜ = pole · zₜ₋₁ + loadₜ, already in motion and of variance 1 under wind."""
    from scipy.signal import lfilter

    load = intensity * (rng.standard_normal((len(intensity), 2)) @ [1, 1j])
    load[1:] *= np.sqrt(1 - abs(pole) ** 2)
    return np.asarray(lfilter([1], [1, -pole], load).real)
