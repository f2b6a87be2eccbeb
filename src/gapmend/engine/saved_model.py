"""A model that is kept for other data from the same sensors, and what those data must match."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import isclose
from typing import Self

import numpy as np

from gapmend.engine.model import Model, fit_model
from gapmend.engine.policy import Policy
from gapmend.methods.contract import Recipe
from gapmend.record.channel import Channel
from gapmend.record.clock import duration_text
from gapmend.record.record import Record
from gapmend.support.errors import InputError
from gapmend.support.text import listing

STEP_TOLERANCE = 0.01  # loggers' clocks differ a little


@dataclass(frozen=True, eq=False)
class SavedModel:
    model: Model
    channels: tuple[Channel, ...]
    others: "tuple[SavedModel, ...]" = ()  # for a table on several clocks, those after the first

    @property
    def clocks(self) -> "tuple[SavedModel, ...]":
        return replace(self, others=()), *self.others

    @classmethod
    def of_clocks(cls, records: Sequence[Record], recipe: Recipe, seed: int) -> Self:
        first, *others = (cls.of(each, recipe, seed) for each in records)
        return replace(first, others=tuple(others))

    @classmethod
    def of(cls, record: Record, recipe: Recipe, seed: int) -> Self:
        model = fit_model(record, recipe, Policy(), seed, general=True)
        if not len(model.columns):
            raise InputError("There is nothing to fit: no channel has several differing readings.")
        if not model.portable:
            raise InputError(
                f"With these settings, {model.recipe.name} learns a factor for each step of "
                "this record, which cannot carry over to other data. Set layout=delay "
                "without a preset, or use another method."
            )
        return cls(model, record.channels)

    def matched(self, record: Record) -> Self:
        """The model with the record's order of channels, and what is now known of them."""
        own, fitted = tuple(each.name for each in record.channels), self.model.channels
        if absent := [each.name for each in self.channels if each.aligned and each.name not in own]:
            raise InputError(
                f"The model was fitted with the covariates {listing(absent)}, which were not "
                "given. Give their file with --covariates (covariates= in Python) or in the site "
                "file, or fit a model without them."
            )
        if absent := [name for name in fitted if name not in own]:
            raise InputError(
                f"The model needs the channels {listing(absent)}, but the data have "
                f"{listing(own)}. Rename them, add a lost sensor as an empty column, "
                "or fit a model to these data."
            )
        if unknown := [name for name in own if name not in fitted]:
            raise InputError(
                f"The model was fitted without the channels {listing(unknown)}. "
                "Leave them out with --channels, or fit a model to these data."
            )
        step = self.model.step
        has_step = record.bounds[-1] > 1
        if step and has_step and not isclose(record.step or 0, step, rel_tol=STEP_TOLERANCE):
            raise InputError(
                f"The model's step differs: it was fitted to readings {pace_text(step)}, but "
                f"these come {pace_text(record.step)}. Fit a model to data with this step."
            )
        columns = np.array([own.index(fitted[column]) for column in self.model.columns])
        channels = (_merged(self.channels[fitted.index(new.name)], new) for new in record.channels)
        return type(self)(replace(self.model, channels=own, columns=columns), tuple(channels))


def pace_text(step: float | None) -> str:
    return f"every {duration_text(step)}" if step else "at irregular times"


def _merged(fitted: Channel, given: Channel) -> Channel:
    """What was known of a channel at fitting holds, except where the new data's site differs."""
    if fitted.unit and given.unit and fitted.unit != given.unit:
        raise InputError(
            f"Channel {given.name} is in {given.unit}, but the model was fitted to it in "
            f"{fitted.unit}. Convert the readings, or fit a model to these data."
        )
    settings = {field.name: (getattr(given, field.name), field.default) for field in fields(given)}
    stated = {name: new for name, (new, usual) in settings.items() if new != usual}
    if given.kind_source == "site":
        stated["kind"] = given.kind
    elif fitted.kind_source == "site" or fitted.kind != "level":
        stated |= {"kind": fitted.kind, "kind_source": fitted.kind_source}
    return replace(fitted, **stated)
