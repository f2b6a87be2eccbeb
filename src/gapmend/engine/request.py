"""How to fill: everything but the data."""

from dataclasses import dataclass, replace
from typing import Self

from gapmend.engine.drift_check import checked_for_drift
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.model import Model, fit_model
from gapmend.engine.policy import Policy
from gapmend.engine.saved_model import SavedModel
from gapmend.methods.contract import Recipe
from gapmend.record.channel import Channel
from gapmend.record.masks import Outages
from gapmend.record.record import Record


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    policy: Policy
    seed: int
    saved: SavedModel | None = None  # to fill with, in place of a new fit

    @property
    def fitted_channels(self) -> tuple[tuple[Channel, ...], ...]:
        """A saved model's, for each of its clocks."""
        return tuple(each.channels for each in self.saved.clocks) if self.saved else ()

    def for_clock(self, number: int) -> Self:
        return replace(self, saved=self.saved.clocks[number]) if self.saved else self

    def matched(self, record: Record) -> tuple[Self, Record]:
        """The request and the record, once a saved model has been matched to its channels."""
        if self.saved is None:
            return self, record
        saved = self.saved.matched(record)
        return replace(self, saved=saved), replace(record, channels=saved.channels)

    def model(self, record: Record, elsewhere: Outages | None = None) -> Model:
        """The saved model, or one fitted to this record. See `fit_model`."""
        if self.saved:
            return self.saved.model
        return fit_model(record, self.recipe, self.policy, self.seed, elsewhere=elsewhere)

    def fill(self, model: Model, record: Record) -> tuple[Model, FilledArrays]:
        """The model as it was used, and its fill. A saved one is first tried on the record."""
        model, doubts = checked_for_drift(model, record, self.policy) if self.saved else (model, ())
        filled = model.fill(record, self.policy)
        return model, replace(filled, findings=doubts + filled.findings)
