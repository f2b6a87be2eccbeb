"""From a record to the tensor's entries, and from fitted factors back to a fill."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from gapmend.methods.baselines import channel_means, channel_spreads
from gapmend.methods.contract import Estimate, Fitted
from gapmend.methods.tensor.entries import Entries, Factors, Windows
from gapmend.methods.tensor.factors import Grouped, Prior, Stack
from gapmend.methods.tensor.memory import Memory
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError

LayoutName = Literal["runs", "cycle", "delay"]

USUAL_SIZE = 1.25  # the standard deviation of normal errors over their mean size
VOLATILE_ROWS = 5  # the stretch over which volatility is judged
LARGEST_INNOVATION = 30.0  # one innovation's largest say in that
CLIP = 4.0


@dataclass(frozen=True)
class Layout:
    """How the record is cut into windows. `span` is a cycle's period or the number of lags."""

    name: LayoutName
    span: float

    @classmethod
    def of(cls, name: LayoutName, period: float | None, lags: int) -> Self:
        return cls(name, lags if name == "delay" else period or 0)

    def windows(self, record: Record) -> Windows:
        if self.name == "cycle":
            return Windows.of_cycles(record, self.span)
        if self.name == "delay":
            return Windows.of_delays(record, int(self.span))
        return Windows.of_runs(record)

    @property
    def time_mode(self) -> int:
        """The factor that has rows for this record's own stretch of time."""
        return 0 if self.name == "runs" else 2


@dataclass(frozen=True)
class Preparation:
    """What turns readings into the series that is factorised, and back."""

    centre: Floats
    scale: Floats
    memory: Memory | None

    @classmethod
    def fit(cls, record: Record, standardise: bool, order: int) -> Self:
        centre, scale = np.zeros(len(record.channels)), np.ones(len(record.channels))
        if standardise:
            centre, spread = np.nan_to_num(channel_means(record)), channel_spreads(record)
            scale = np.where(spread > 1e-13 * np.abs(centre), spread, 1.0)
        memory = Memory.fit(cls(centre, scale, None)._standard(record), order) if order else None
        return cls(centre, scale, memory)

    @property
    def _is_raw(self) -> bool:
        return not self.centre.any() and bool((self.scale == 1).all())

    def _standard(self, record: Record) -> Record:
        if self._is_raw:
            return record
        return record.with_values((record.values - self.centre) / self.scale)

    def series(self, record: Record) -> tuple[Floats, Floats | float]:
        """The tensor's cells (steps × channels), and the gain by which they were turned down.

        Innovations come in bursts. Volatile rows are turned down as a whole, which keeps the ratios
        between channels, so that an earthquake or a storm does not decide the whole fit.
        """
        if self.memory is None:
            return self._standard(record).values, 1.0
        innovations = self.memory.innovations(self._standard(record)) / USUAL_SIZE
        sizes = np.nansum(np.minimum(np.abs(innovations), LARGEST_INNOVATION), axis=1)
        total, count = (_nearby_sum(each, record) for each in (sizes, record.known.sum(axis=1)))
        volatility = np.maximum((total + VOLATILE_ROWS) / (count + VOLATILE_ROWS), 1)[:, None]
        return np.clip(innovations / volatility, -CLIP, CLIP), volatility * USUAL_SIZE

    def readings(self, record: Record, series: Floats, gain: Floats | float) -> Floats:
        """The fill that a complete series stands for."""
        if self.memory is not None:
            series = self.memory.follow(self._standard(record), series * gain)
        return series if self._is_raw else series * self.scale + self.centre

    def interpolated(self, factors: Factors, entries: Entries) -> Factors:
        """The factors, where a step or window with no entries lies between its neighbours.

        With memory such a row is left to expect no innovation.
        """
        if self.memory is not None:
            return factors
        counts = np.split(entries.counts, np.cumsum(entries.shape[:2]))
        return (
            _interpolated(factors[0], counts[0]),
            factors[1],
            _interpolated(factors[2], counts[2]),
        )


def _nearby_sum(per_row: Floats, record: Record) -> Floats:
    box, half = np.ones(VOLATILE_ROWS), VOLATILE_ROWS // 2
    return np.concatenate([np.convolve(per_row[rows], box)[half:-half] for rows in record.segments])


def tensor_of(series: Floats, windows: Windows, free: Bools, rng: np.random.Generator) -> Entries:
    """The entries to factorise: unfolded to a matrix where there is no third factor to learn."""
    entries = windows.entries(series, rng)
    return entries if free[2].any() else entries.unfolded()


@dataclass(frozen=True)
class FittedTensor(Fitted):
    """A CP model of one record.

    `factors` are step in the window, channel and window (time, location and condition for runs),
    each rows × rank, followed by the bias columns. MF's are time, channel · run, and ones.
    `curve` is each epoch's RMSE on the entries of the tensor.
    """

    factors: Factors
    curve: Floats
    free: Bools  # 3 × columns: which were learnt
    layout: Layout
    extent: tuple[int, int]  # the windows' length and number in the record that was fitted
    preparation: Preparation
    shrinkage: float | None  # None: fill from the time rows as they were trained

    portable: ClassVar[bool] = False

    @property
    def context(self) -> int:
        memory = self.preparation.memory
        return int(np.ceil(self.layout.span)) + VOLATILE_ROWS + (8 * memory.order if memory else 0)

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        windows, factors = self.layout.windows(record), self.factors
        same_tensor = windows.extent == tuple(self.extent)
        if len(record.channels) != len(self.preparation.scale) or not (
            self.portable or same_tensor
        ):
            raise InputError("These factors belong to another record. Fit the method to this one.")
        series, gain = self.preparation.series(record)
        if self.shrinkage is not None:
            entries = tensor_of(series, windows, self.free, np.random.default_rng(0))
            factors = self.preparation.interpolated(self._solved(entries, self.shrinkage), entries)
        if self.free[2].any():
            model = windows.average(factors, record.known)
        else:
            columns = factors[1].reshape(series.shape[1], len(record.segments), -1)
            lengths = enumerate(np.diff(record.bounds))
            model = np.concatenate([factors[0][:n] @ columns[:, run].T for run, n in lengths])
        return Estimate(self.preparation.readings(record, model, gain))

    def _solved(self, entries: Entries, shrinkage: float) -> Factors:
        """The factors with the time rows solved exactly for these entries.

        Each row gets a normal prior with the mean and covariance of the trained rows, and
        `shrinkage` is the variance of the noise on an entry.
        """
        mode = self.layout.time_mode
        trained = self.factors[mode][:, self.free[mode]]
        mean = trained.mean(axis=0)
        covariance = (trained - mean).T @ (trained - mean) / len(trained)
        covariance += (1e-6 * np.mean(trained**2) + 1e-30) * np.eye(len(mean))
        factors = list(self.factors)
        factors[mode] = np.ones((entries.shape[mode], self.free.shape[1]))
        stack = Stack((factors[0], factors[1], factors[2]), self.free)
        prior = Prior(mean, shrinkage * np.linalg.inv(covariance))
        stack.solve(Grouped.of(entries, mode), 0.0, prior)
        return stack.factors()


@dataclass(frozen=True)
class PortableTensor(FittedTensor):
    """A model of windows, whose own rows are solved afresh for any data from the same sensors."""

    portable: ClassVar[bool] = True


def _interpolated(factor: Floats, counts: Ints) -> Floats:
    """The factor with each row that has no entries interpolated between its neighbours."""
    seen = np.flatnonzero(counts)
    if len(seen) in (0, len(factor)):
        return factor
    return np.column_stack(
        [np.interp(np.arange(len(factor)), seen, each[seen]) for each in factor.T]
    )
