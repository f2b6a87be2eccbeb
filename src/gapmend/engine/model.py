"""A fitted model of a site's channels, and how it is made."""

from dataclasses import dataclass, replace

import numpy as np

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.filling import fill_gaps
from gapmend.engine.policy import Policy, gaps_to_fill
from gapmend.methods.contract import Fitted, Recipe
from gapmend.record.masks import Outages
from gapmend.record.record import Record
from gapmend.rehearsal.blend import Blend
from gapmend.rehearsal.gap_context import Scales
from gapmend.rehearsal.planning import plan_rehearsal
from gapmend.rehearsal.sampling import sample_of
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Ints
from gapmend.support.compute import sharing_cores
from gapmend.support.errors import InputError, check_count
from gapmend.support.scratch import release_freed

MOST_CHANNELS = 2000  # finding those that go together takes their number squared in memory
ORDERING_ROWS = 2000


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    channels: tuple[str, ...]
    step: float | None
    seed: int
    columns: Ints  # the blend's channels, in its order; the others get straight lines
    blend: Blend
    longest_gap: int  # that it may fill in any record, having rehearsed gaps as long

    @property
    def members(self) -> dict[str, Fitted]:
        """The fitted methods, by label."""
        return self.blend.members

    @property
    def portable(self) -> bool:
        return all(member.portable for member in self.members.values())

    @sharing_cores()
    def fill(self, record: Record, policy: Policy) -> FilledArrays:
        """Fill a record of this model's channels."""
        release_freed(record.values.size)
        drivers = self.recipe.uses_drivers and self.recipe.assignment() is None
        return fill_gaps(record, policy, self.blend, self.columns, self.longest_gap, drivers)


@sharing_cores()
def fit_model(
    record: Record,
    recipe: Recipe,
    policy: Policy,
    seed: int,
    general: bool = False,
    elsewhere: Outages | None = None,
) -> Model:
    """Fit for the gaps that `policy` allows here or, if `general`, for other data too.

    With `elsewhere`, the record is already a sample of a larger one, which has those outages.
    """
    check_count("seed", seed, 0)
    cleaned = clean(record)
    columns = own_order(record, cleaned.modelled)
    if len(columns) > MOST_CHANNELS:
        raise InputError(
            f"{len(columns):,} channels vary, and at most {MOST_CHANNELS:,} can be filled "
            "together. Split the record, or choose some with --channels."
        )
    wanted_gaps = gaps_to_fill(record, policy).among(columns)
    modelled, resolutions = cleaned.record.select(columns), cleaned.resolutions[columns]
    longest = 0
    if elsewhere:
        elsewhere = replace(elsewhere, channels=elsewhere.channels[:, columns])
        elsewhere = elsewhere[np.flatnonzero(elsewhere.channels.any(axis=1))]
    if len(wanted_gaps) or elsewhere or (general and len(columns)):
        longest_wanted = int(wanted_gaps.length.max(initial=1))
        sample = modelled if elsewhere else sample_of(modelled, longest_wanted)
        plan = plan_rehearsal(modelled, wanted_gaps, resolutions, seed, general, sample, elsewhere)
        blend = Blend.fit(sample, recipe, plan, Scales.of(sample, resolutions), modelled)
        if general:
            longest = min(int(plan.inner.length.max()), int(np.diff(record.bounds).max()) // 10)
    else:
        blend = Blend.straight(Scales.of(modelled, resolutions))
    names = tuple(channel.name for channel in record.channels)
    return Model(recipe, names, record.step, int(seed), columns, blend, longest)


@np.errstate(all="ignore")
def own_order(record: Record, columns: Ints) -> Ints:
    """Some channels by their gaps and then their roughness, whatever their names or units.

    Random draws are dealt out by position, so the engine must always get the same order.
    """
    changes = np.abs(np.diff(record.values[:: 1 + len(record) // ORDERING_ROWS], axis=0))
    roughness = np.nansum(changes / np.fmax.reduce(changes, axis=0, initial=0), axis=0)
    lost_rows = np.arange(1.0, len(record) + 1) @ ~record.known
    return columns[np.lexsort((roughness.round(4)[columns], lost_rows[columns]))]
