"""`gapmend.fill`: fit a model to a record, and fill the record with it."""

import warnings
from typing import Any

import numpy as np

from gapmend.api.tuned import recipe_of
from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.site import SiteSource
from gapmend.io.options import check_keywords
from gapmend.methods.contract import Recipe
from gapmend.record.durations import span_of
from gapmend.results.filled_record import FilledRecord
from gapmend.results.result import Result, codes_to_act_on
from gapmend.support.errors import InputError
from gapmend.support.text import counted, listing


class FindingsWarning(UserWarning):
    """A result has findings to act on. They are the first rows of its `findings`.

    Examples:
        To stop a script at any such finding:

        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=gapmend.FindingsWarning):
        ...     result = gapmend.fill(gapmend.simulation.example())
    """


def fill(
    data: Any,
    method: str | Recipe = "auto",
    max_gap: object = None,
    edges: bool = False,
    level: float = 0.9,
    seed: int = 0,
    *,
    replace_suspects: bool = False,
    site: SiteSource = None,
    covariates: Any = None,
    **reading: Any,
) -> Result:
    """Fill the gaps in a record, with a flag for every cell and an interval for every estimate.

    Args:
        data: A path (or a list of one logger's files, to be joined); a pandas, Polars or xarray
            object; or an array of steps, steps × channels, or steps × channels × runs.
        method: A method's name, a file from `gapmend tune`, or a configured method such as
            `gapmend.methods.RLFT(rank=5)`.
        max_gap: The longest gap to fill, as a count of steps or a duration such as `"6h"`.
            By default, the longest that can be rehearsed on this record.
        edges: Also fill gaps at either end, which are forecasts.
        level: The share of true values that the intervals should hold.
        seed: The same data and seed give the same result.
        replace_suspects: Replace spikes by estimates, rather than only flag them.
        site: A site file, or its keys as a dict.
        covariates: Other files or tables of the site, on any clock, that inform the fill and
            are not in the result. They join those that the site file lists; `False` leaves all
            out. An entry may be a dict of its `file` and reading options.
        **reading: Any of `gapmend.read`'s options, such as `runs="event"` or `missing=-9999`.

    Returns:
        The filled data, with flags, intervals and findings.

    Raises:
        InputError: The data or a setting cannot be used. The message says why.

    Warns:
        FindingsWarning: There are findings to act on, such as a jump in level.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> result = gapmend.fill(readings, max_gap="12h")
        >>> result.gaps[["channel", "steps", "flag"]].to_numpy().tolist()
        [['tilt', 6, 'filled']]
    """
    check_keywords(fill, reading)
    request = Request(recipe_of(method), policy_of(max_gap, edges, level, replace_suspects), seed)
    return result_of(prepare(data, site, covariates, **reading), request)


def policy_of(
    max_gap: object = None, edges: bool = False, level: float = 0.9, replace_suspects: bool = False
) -> Policy:
    if not isinstance(level, float | int | np.floating):
        raise InputError(f"The level must be a number such as 0.9, not {level!r}.")
    longest = None if max_gap is None else span_of(max_gap)
    return Policy(longest, edges, float(level), replace_suspects)


def result_of(prepared: Prepared, request: Request) -> Result:
    """For a public function to return, as the warning points at that function's caller."""
    (filled,) = FilledRecord.of([prepared], request)
    if codes := codes_to_act_on(result := Result(filled)):
        told = f"{counted(len(codes), 'finding')} to act on ({listing(sorted(set(codes)))})"
        warnings.warn(f"The result has {told}. See its findings.", FindingsWarning, stacklevel=3)
    return result
