"""`gapmend.fit` and `gapmend.load`: fit once, and fill other data from the same sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import isclose
from os import PathLike
from pathlib import Path
from typing import Any, Self

from gapmend.api import model_file
from gapmend.api.fill import Request
from gapmend.engine.model import Model, fit_model
from gapmend.engine.policy import Policy
from gapmend.inputs.prepared import Prepared, described_like, prepare
from gapmend.inputs.runs import stacked
from gapmend.inputs.site import SiteSource
from gapmend.io.atomic import save_whole
from gapmend.methods.contract import Recipe
from gapmend.record.channel import Channel
from gapmend.record.clock import duration_text
from gapmend.record.record import Record
from gapmend.results.result import Result
from gapmend.support.errors import InputError
from gapmend.support.text import listing

STEP_TOLERANCE = 0.01  # loggers' clocks differ a little


@dataclass(frozen=True, eq=False, repr=False)
class SiteModel:
    """A fitted method with its calibrated intervals, and what it knows of the site's channels."""

    model: Model
    channels: tuple[Channel, ...]

    @classmethod
    def of(cls, parts: Sequence[Prepared], method: str | Recipe, seed: int) -> Self:
        """Fit to one record, or to several as runs of the same sensors."""
        request, record = Request.of(method, None, False, Policy.level, seed, False), stacked(parts)
        model = fit_model(record, request.recipe, request.policy, request.seed, general=True)
        if not len(model.columns):
            raise InputError("There is nothing to fit: no channel has several differing readings.")
        if not model.portable:
            raise InputError(
                f"With these settings, {model.recipe.name} learns a factor for each step of "
                "this record, which cannot carry over to other data. Set layout=delay "
                "without a preset, or use another method."
            )
        return cls(model, record.channels)

    def fill(
        self,
        data: Any,
        max_gap: object = None,
        edges: bool = False,
        level: float = 0.9,
        *,
        replace_suspects: bool = False,
        site: SiteSource = None,
        **reading: Any,
    ) -> Result:
        """Fill data from the same sensors without fitting again. See `gapmend.fill`."""
        request = self.request(max_gap, edges, level, replace_suspects)
        return request.carry_out([prepare(data, site, **reading)])[0]

    def request(
        self, max_gap: object, edges: bool, level: float, replace_suspects: bool
    ) -> Request:
        """A request to fill with this model."""
        recipe, seed = self.model.recipe, self.model.seed
        policy = Request.of(recipe, max_gap, edges, level, seed, replace_suspects).policy
        return ModelRequest(recipe, policy, seed, self)

    def arranged(self, record: Record) -> tuple[Record, list[int]]:
        """The record with the model's channels, in order, and where each of them came from."""
        own = self._columns_in(record)
        self._check_step(record)
        channels = tuple(map(_merged, self.channels, (record.channels[column] for column in own)))
        return replace(record.reordered(own), channels=channels), own

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the model to one file. A different file already there needs `overwrite`."""
        save_whole(path, model_file.to_bytes(self), overwrite)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the model could not learn."""
        left_out = [
            c.name
            for k, c in enumerate(self.channels)
            if c.fillable and k not in self.model.columns
        ]
        if not left_out:
            return ()
        return (f"Too few differing readings of {listing(left_out)}, which get straight lines.",)

    def __repr__(self) -> str:
        names = [channel.name for channel in self.channels]
        return f"Model ({self.model.recipe.name}) of {listing(names)}, {_pace(self.model.step)}."

    def _columns_in(self, record: Record) -> list[int]:
        """Where each of the model's channels is in `record`."""
        own, wanted = ([channel.name for channel in each.channels] for each in (record, self))
        if absent := [name for name in wanted if name not in own]:
            raise InputError(
                f"The model needs the channels {listing(absent)}, but the data have "
                f"{listing(own)}. Rename them, add a lost sensor as an empty column, "
                "or fit a model to these data."
            )
        if unknown := [name for name in own if name not in wanted]:
            raise InputError(
                f"The model was fitted without the channels {listing(unknown)}. "
                "Leave them out with --channels, or fit a model to these data."
            )
        return [own.index(name) for name in wanted]

    def _check_step(self, record: Record) -> None:
        step = self.model.step
        if step and len(record) > 1 and not isclose(record.step or 0, step, rel_tol=STEP_TOLERANCE):
            raise InputError(
                f"The model's step differs: it was fitted to readings {_pace(step)}, but these "
                f"come {_pace(record.step)}. Fit a model to data with this step."
            )


@dataclass(frozen=True)
class ModelRequest(Request):
    model: SiteModel

    def carry_out(self, parts: Sequence[Prepared]) -> list[Result]:
        return list(map(self._result, parts))

    @property
    def fitted(self) -> Model:
        return self.model.model

    def arranged(self, record: Record) -> tuple[Record, list[int]]:
        return self.model.arranged(record)

    def _result(self, part: Prepared) -> Result:
        ordered, own = self.arranged(part.record)
        filled_arrays = self.fill(ordered).with_columns(own)
        return Result(described_like(part, ordered, own), filled_arrays, self.policy, self.seed)


def _pace(step: float | None) -> str:
    return f"every {duration_text(step)}" if step else "at irregular times"


def _merged(fitted: Channel, given: Channel) -> Channel:
    """What was known of a channel at fitting holds, except where the new data's site differs."""
    if fitted.unit and given.unit and fitted.unit != given.unit:
        raise InputError(
            f"Channel {given.name} is in {given.unit}, but the model was fitted to it in "
            f"{fitted.unit}. Convert the readings, or fit a model to these data."
        )
    settings = {field.name: (getattr(given, field.name), field.default) for field in fields(given)}
    return replace(fitted, **{name: new for name, (new, usual) in settings.items() if new != usual})


def fit(
    data: Any,
    method: str | Recipe = "auto",
    seed: int = 0,
    *,
    site: SiteSource = None,
    **reading: Any,
) -> SiteModel:
    """Fit a method, and calibrate its intervals on every usual kind of gap. See `gapmend.fill`."""
    return SiteModel.of([prepare(data, site, **reading)], method, seed)


def load(path: str | PathLike[str]) -> SiteModel:
    """Open a saved model. No code in the file is run."""
    model = model_file.from_file(Path(path).expanduser())
    if not isinstance(model, SiteModel):
        raise InputError(f"{path} is not a gapmend model. Make one with: gapmend fit")
    return model
