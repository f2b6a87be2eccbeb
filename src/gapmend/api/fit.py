"""`gapmend.fit` and `gapmend.load`: fit once, and fill other data from the same sensors."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from gapmend.api import model_file
from gapmend.api.fill import policy_of, result_of
from gapmend.api.tuned import recipe_of
from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.engine.saved_model import SavedModel, pace_text
from gapmend.inputs.covariates.other_files import OtherFiles
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.runs import stacked, with_covariates
from gapmend.inputs.site import SiteSource
from gapmend.io.atomic import save_whole
from gapmend.io.options import check_keywords
from gapmend.methods.contract import Fitted, Recipe
from gapmend.results.result import Result
from gapmend.support.errors import InputError
from gapmend.support.text import listing


class SiteModel:
    """A fitted method with its calibrated intervals, from `gapmend.fit` or `gapmend.load`.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> gapmend.fit(readings)
        Model (auto) of tilt, temperature, every 1 h.
    """

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    @property
    def channels(self) -> list[str]:
        """The names of the channels that it was fitted to."""
        return [
            each.name for own in self._saved.clocks for each in own.channels if not each.aligned
        ]

    @property
    def covariates(self) -> list[str]:
        """The names of the channels of other files that it was fitted with, and needs."""
        names = {each.name: None for own in self._saved.clocks for each in own.channels}
        return [name for name in names if name not in self.channels]

    @property
    def members(self) -> dict[str, Fitted]:
        """The fitted methods by name, for their training curves and factors."""
        return dict(self._saved.model.members)

    @property
    def model(self) -> Self:
        """This model, for programs that ask for `model.members`."""
        return self

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the model could not learn."""
        left_out = [
            each.name
            for own in self._saved.clocks
            for column, each in enumerate(own.channels)
            if each.fillable and column not in own.model.columns
        ]
        text = f"Too few differing readings of {listing(left_out)}, which get straight lines."
        return (text,) if left_out else ()

    def fill(
        self,
        data: Any,
        max_gap: object = None,
        edges: bool = False,
        level: float = 0.9,
        *,
        replace_suspects: bool = False,
        site: SiteSource = None,
        covariates: Any = None,
        **reading: Any,
    ) -> Result:
        """Fill data from the same sensors without fitting again.

        Args:
            data: As for `gapmend.fill`, with the model's channels and step.
            max_gap: The longest gap to fill, as a count of steps or a duration.
            edges: Also fill gaps at either end.
            level: The share of true values that the intervals should hold.
            replace_suspects: Replace spikes by estimates.
            site: A site file. Without one, the channel settings from fitting apply.
            covariates: Files or tables with the covariates that the model was fitted with.
            **reading: Any of `gapmend.read`'s options.

        Returns:
            The filled data, with flags, intervals and findings.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> model = gapmend.fit(readings)
            >>> int(model.fill(readings.iloc[50:150]).data.isna().sum().sum())
            0
        """
        check_keywords(self.fill, reading)
        request = saved_request(self, policy_of(max_gap, edges, level, replace_suspects))
        others = OtherFiles.of(covariates, request.fitted_channels)
        return result_of(prepare(data, site, others, **reading), request)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the model to one file.

        Args:
            path: The file.
            overwrite: Replace a different file that is already there.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> gapmend.fit(readings).save("site.gapmend")
        """
        save_whole(path, model_file.to_bytes(self._saved), overwrite)

    def __repr__(self) -> str:
        model = self._saved.model
        pace = " and ".join(pace_text(each.model.step) for each in self._saved.clocks)
        pace += f", with the covariates {listing(self.covariates)}" * bool(self.covariates)
        return f"Model ({model.recipe.name}) of {listing(self.channels)}, {pace}."


def saved_request(model: SiteModel, policy: Policy) -> Request:
    """A request to fill with a model."""
    saved = model._saved
    return Request(saved.model.recipe, policy, saved.model.seed, saved)


def fit(
    data: Any,
    method: str | Recipe = "auto",
    seed: int = 0,
    *,
    site: SiteSource = None,
    covariates: Any = None,
    **reading: Any,
) -> SiteModel:
    """Fit a method once, and calibrate its intervals on every usual kind of gap.

    Args:
        data: As for `gapmend.fill`. It needs no gaps of its own.
        method: A method's name, a file from `gapmend tune`, or a configured method.
        seed: The same data and seed give the same model.
        site: A site file, or its keys as a dict. Its channel settings are kept in the model.
        covariates: As for `gapmend.fill`. The model then needs them whenever it fills.
        **reading: Any of `gapmend.read`'s options.

    Returns:
        A model that fills other data from the same sensors, and streams.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> gapmend.fit(readings, "smoother").channels
        ['tilt', 'temperature']
    """
    check_keywords(fit, reading)
    recipe = recipe_of(method)
    return fitted_to([prepare(data, site, covariates, **reading)], recipe, seed)


def fitted_to(runs: Sequence[Prepared], recipe: Recipe, seed: int) -> SiteModel:
    """One record, which may be on several clocks; or several runs on one."""
    records = [each.with_covariates for each in runs[0].clocks] or [stacked(with_covariates(runs))]
    return SiteModel(SavedModel.of_clocks(records, recipe, seed))


def load(path: str | PathLike[str]) -> SiteModel:
    """Open a saved model. No code in the file is run.

    Args:
        path: A file from `SiteModel.save` or `gapmend fit`, of this or an earlier release.

    Returns:
        The model.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> gapmend.fit(readings).save("site.gapmend")
        >>> result = gapmend.load("site.gapmend").fill(readings)
    """
    saved = model_file.from_file(Path(path).expanduser())
    if not isinstance(saved, SavedModel):
        raise InputError(f"{path} is not a gapmend model. Make one with: gapmend fit")
    return SiteModel(saved)
