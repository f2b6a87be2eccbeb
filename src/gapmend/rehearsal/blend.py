"""Fitted candidates, their weights and their calibration: what every recipe ends up as."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.methods.contract import Estimate, Fitted, Method, Recipe
from gapmend.record.gaps import GapKind
from gapmend.record.record import Record
from gapmend.rehearsal.gap_context import GapContext, Scales
from gapmend.rehearsal.intervals import Calibration, Mixture
from gapmend.rehearsal.likeness import LIKENESS, likeness
from gapmend.rehearsal.predictions import REGIMES, Predictions, in_gaps
from gapmend.rehearsal.trials import Plan, Rehearsal, rehearse
from gapmend.rehearsal.weights import shares_of, weigh
from gapmend.support import progress
from gapmend.support.arrays import TINY, Floats, Ints
from gapmend.support.compute import Output, both, side_by_side
from gapmend.support.errors import FitError
from gapmend.support.scratch import MANY_CELLS, release_freed, reusing_scratch

KINDS = len(GapKind)
SCORED_LEVEL = 0.9  # of `coverage`, which is all that a model of format 1 has
COVERAGES = {
    "coverage" + f"_{level}" * (level != SCORED_LEVEL): level
    for level in (0.5, 0.68, 0.8, SCORED_LEVEL, 0.95, 0.98, 0.99, 0.999)
}
SCORES = tuple(
    dict.fromkeys(
        ("cells", "error", "linear_error", "mean_error", "coverage", *COVERAGES, *LIKENESS)
    )
)


@dataclass(frozen=True)
class Blend:
    members: dict[str, Fitted]  # by label
    weights: Floats  # channels × regimes × members
    scales: Scales
    calibration: Calibration
    scores: Floats  # channels × kinds × SCORES, from the cross-fitted rehearsal
    scores_by_length: Floats  # channels × octaves × SCORES: up to 1, 2, 4, … steps
    border: bool = True  # the first steps of a long gap are mixed like a short one
    failures: tuple[str, ...] = ()  # candidates that could not be fitted, and why

    def __post_init__(self) -> None:
        for name in ("scores", "scores_by_length"):  # an earlier release stored fewer
            room = (0, 0), (0, 0), (0, len(SCORES) - getattr(self, name).shape[-1])
            object.__setattr__(
                self, name, np.pad(getattr(self, name), room, constant_values=np.nan)
            )

    @classmethod
    def straight(cls, scales: Scales) -> Self:
        """No members: straight lines with cautious intervals."""
        weights = np.zeros((len(scales.change), REGIMES, 0))
        scores = np.zeros((len(scales.change), KINDS, len(SCORES)))
        return cls({}, weights, scales, Calibration({}), scores, scores)

    @classmethod
    @reusing_scratch()
    def fit(cls, record: Record, recipe: Recipe, plan: Plan, scales: Scales, whole: Record) -> Self:
        """Rehearse the recipe's candidates, weigh them, and refit those that earned a share.

        `record` may be a sample of `whole`, which only a method that cannot carry over needs.
        """
        if not recipe.blends:  # a method asked for by name gives its own values
            scales = replace(scales, level_spacing=np.zeros(len(record.channels)))
        methods, width = recipe.candidates(record), len(record.channels)
        if plan.general:
            methods = tuple(method.for_other_data() for method in methods)
        rehearsal = rehearse(record, methods, plan, scales)
        release_freed(whole.values.size)
        failed = {k: fit for k, fit in enumerate(rehearsal.fits) if isinstance(fit, FitError)}
        if len(failed) == len(methods) or (failed and recipe.assignment()):
            raise next(iter(failed.values()))
        weights, shares = weigh(recipe, methods, rehearsal, width, plan.sampled)
        cells, mixture = rehearsal.predictions, Mixture(rehearsal.predictions, shares)
        kept = np.flatnonzero(weights.any(axis=(0, 1)))
        earlier = [(methods[k], fit) for k in kept if isinstance(fit := rehearsal.fits[k], Fitted)]
        members, (calibration, ranks) = _refitted(
            earlier, record, whole, plan, lambda: Calibration.learn(mixture, rehearsal.truth, width)
        )
        errors = _errors(record, rehearsal, mixture, ranks, scales)
        octaves = np.ceil(np.log2(cells.length)).astype(np.int64)
        return cls(
            members=members,
            weights=weights[..., kept],
            scales=scales,
            calibration=calibration,
            scores=_averaged(errors, cells.channel, cells.kind, (width, KINDS)),
            scores_by_length=_averaged(
                errors, cells.channel, octaves, (width, octaves.max(initial=0) + 1)
            ),
            border=recipe.assignment() is None,
            failures=tuple(f"{methods[k].label}: {error}" for k, error in failed.items()),
        )

    @property
    def context(self) -> int:
        return max((member.context for member in self.members.values()), default=1)

    def consult(self, around: GapContext) -> Mixture:
        """Ask every member about the gaps in `around`."""
        members = list(self.members.values())[::-1]  # the slowest first
        size = around.record.values.size
        with progress.task("Filling", len(members)) as advance, reusing_scratch():

            def ask(member: Fitted) -> Estimate:
                estimate = in_gaps(member.fill(around.record, variance=True), around.gaps)
                advance()
                return estimate

            # One after another, they still share out their own work, and in less memory.
            estimates = list(map(ask, members)) if size > MANY_CELLS else side_by_side(ask, members)
        release_freed(size)
        cells = Predictions.of(around, estimates[::-1])
        del estimates
        release_freed(size)
        return Mixture(cells, shares_of(self.weights, cells, self.border))

    def deviations(
        self, record: Record, count: int, rng: np.random.Generator, standard: bool = False
    ) -> Floats | None:
        """Draws less their mean, by the member with most share that can draw.

        They are in the channels' units or, if `standard`, of unit variance.
        """
        members = list(self.members.values())
        shares = np.einsum(
            "ck,ckm->m", self.scores[..., SCORES.index("cells")], self.weights[:, :KINDS]
        )
        for k in np.argsort(-shares):
            if (drawn := members[k].deviations(record, count, rng)) is not None:
                variance = members[k].fill(record, variance=True).variance if standard else 1.0
                return None if variance is None else drawn / np.sqrt(variance + TINY)
        return None


def values_of(mixture: Mixture, scales: Scales) -> Floats:
    """The estimates in their channels' own units."""
    offset_from_linear = mixture.rounded(scales.level_spacing / scales.change)
    return np.asarray(
        (mixture.predictions.linear + offset_from_linear)
        * scales.change[mixture.predictions.channel]
    )


def _refitted(
    earlier: list[tuple[Method, Fitted]],
    record: Record,
    whole: Record,
    plan: Plan,
    meanwhile: Callable[[], Output],
) -> tuple[dict[str, Fitted], Output]:
    with progress.task("Fitting", len(earlier)) as advance:

        def refit(pair: tuple[Method, Fitted]) -> tuple[str, Fitted]:
            method, fitted = pair
            if fitted.portable or whole is record:
                fitted = method.refit(fitted, record, plan.validation(method, record), plan.seed)
            else:
                fitted = method.fit(whole, plan.validation(method, whole), plan.seed)
            advance()
            return method.label, fitted

        cheap = [pair for pair in earlier[::-1] if not pair[0].costly]
        refits, outcome = both(lambda: side_by_side(refit, cheap), meanwhile)
        fits = dict(refits)
        fits |= dict(refit(pair) for pair in earlier if pair[0].costly)
    return {method.label: fits[method.label] for method, _ in earlier}, outcome


def _errors(
    record: Record, rehearsal: Rehearsal, mixture: Mixture, ranks: Floats, scales: Scales
) -> tuple[Floats, ...]:
    """For each rehearsed cell, the amounts whose means are the SCORES."""
    cells, truth = rehearsal.predictions, rehearsal.truth
    unit = scales.change[cells.channel]
    means = np.nanmean(record.values, axis=0)[cells.channel]
    levels = (COVERAGES[name] for name in SCORES if name in COVERAGES)
    return (
        np.abs((truth + cells.linear) * unit - values_of(mixture, scales)),
        np.abs(truth) * unit,
        np.abs((truth + cells.linear) * unit - means),
        *(np.where(np.isnan(ranks), np.nan, ranks <= level) for level in levels),
        *likeness(cells, ranks * np.sign(truth - mixture.offset_from_linear)),
    )


def _averaged(
    errors: tuple[Floats, ...], channel: Ints, column: Ints, shape: tuple[int, int]
) -> Floats:
    group = channel * shape[1] + column
    counts = np.bincount(group, minlength=shape[0] * shape[1])
    averages = [np.bincount(group, each, len(counts)) / np.maximum(counts, 1) for each in errors]
    return np.column_stack([counts, *averages]).reshape(*shape, -1)
