"""`gapmend fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gapmend.cli import options
from gapmend.cli.console import progress_bars, say
from gapmend.support.errors import InputError


@options.with_reading_options
def fit(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file.")],
    method: options.MethodName = "auto",
    settings: options.MethodSettings = None,
    seed: options.Seed = 0,
    site: options.SiteFile = None,
    covariates: options.Covariates = None,
    no_covariates: options.NoCovariates = False,
    device: options.Device = "auto",
    join: options.Join = False,
    as_runs: options.AsRuns = False,
    overwrite: options.Overwrite = False,
    **reading: Any,
) -> None:
    """Fit a model once, for `gapmend fill --model`."""
    from gapmend.api.fit import fitted_to
    from gapmend.inputs.runs import prepare_runs
    from gapmend.io.atomic import check_writable
    from gapmend.jobs.planning import find_inputs
    from gapmend.record.codes import warnings_in

    recipe = options.recipe_from(method, settings, device)
    paths, output = find_inputs(inputs)[0], output.expanduser()
    if len(paths) > 1 and join == as_runs:
        raise InputError(
            f"There are {len(paths)} files. Give either --join, if they are one logger's, "
            "or --as-runs, if they are separate recordings of the same sensors."
        )
    check_writable([output], [*paths, *filter(None, [site])])
    records = [[path] for path in paths] if as_runs else [paths]
    others = options.other_files(covariates, no_covariates)
    with progress_bars(f"Fitting to {paths[0].name}"):
        parts = prepare_runs(records, site, others, **reading)
        check_writable([output], list(parts[0].sources))
        model = fitted_to(parts, recipe, seed)
    model.save(output, overwrite)
    say(repr(model))
    for warning in (
        *(text for part in parts for text in warnings_in(part.findings)),
        *model.warnings,
    ):
        say(f"Warning: {warning}")
    say(f"Wrote {output}")
