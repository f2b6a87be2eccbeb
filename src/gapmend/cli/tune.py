"""`gapmend tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gapmend.cli import options
from gapmend.cli.console import progress_bars, say
from gapmend.cli.evaluate import PATTERN_HELP, Files, destination
from gapmend.support.errors import InputError


@options.with_reading_options
def tune(
    inputs: Files,
    method: options.MethodName,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="JSON", help="The tuned settings.")
    ] = None,
    tries: Annotated[
        list[str] | None,
        Option(
            "--try",
            metavar="KEY=A,B,...",
            help="Search these values, in place of the method's own space. Repeatable.",
        ),
    ] = None,
    settings: options.MethodSettings = None,
    budget: Annotated[
        str | None,
        Option("--budget", metavar="TIME", help="Let Optuna sample the grid for this long: 10min."),
    ] = None,
    trials: Annotated[
        int | None, Option("--trials", help="Let Optuna try at most this many settings.")
    ] = None,
    folds: Annotated[int, Option("--folds", help="Folds of the cross-validation.")] = 3,
    pattern: Annotated[str, Option("--pattern", metavar="NAME", help=PATTERN_HELP)] = "like",
    loss: Annotated[
        float, Option("--loss", help="The share of the readings to hide, over all the folds.")
    ] = 0.2,
    seed: options.Seed = 0,
    site: options.SiteFile = None,
    covariates: options.Covariates = None,
    no_covariates: options.NoCovariates = False,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    **reading: Any,
) -> None:
    """Search a method's settings.

    site.csv gives site.METHOD.tuned.json, which fill, fit and evaluate take as their --method.
    The same command resumes an interrupted search.
    """
    from gapmend.evaluation.search import Search
    from gapmend.evaluation.tuning import Tuning
    from gapmend.inputs.prepared import prepare
    from gapmend.io.atomic import check_writable

    recipe = options.recipe_from(method, settings, device)
    space = dict(map(_choices, tries or ()))
    search = Search.of(recipe, space, pattern, loss, folds, budget, trials, seed)
    inputs = [path.expanduser() for path in inputs]
    target = destination(inputs, output, f".{recipe.name}.tuned.json")
    prepared = prepare(inputs, site, options.other_files(covariates, no_covariates), **reading)
    record, journal = prepared.main_clock.with_covariates, target.with_suffix(".journal")
    check_writable([target, journal], [*prepared.sources, *filter(None, [site])])
    if not search.sampled:
        say(
            f"The grid takes {search.size * folds:,} fits. --budget or --trials samples it instead."
        )
    with progress_bars(f"Tuning {recipe.name}"):
        found = Tuning.of(record, search, journal)
    say(f"{found}\n")
    found.save(target, overwrite)
    say(f"Wrote {target}\nTo use it, give fill or evaluate: --method {target}")


def _choices(given: str) -> tuple[str, list[Any]]:
    key, equals, text = given.partition("=")
    if not equals:
        raise InputError(f"--try takes KEY=A,B,..., such as rank=3,5,9, not {given!r}.")
    values = options.value_of(f"[{text}]")
    if not isinstance(values, list):
        values = [options.value_of(each.strip()) for each in text.split(",")]
    return key.strip().replace("-", "_"), values
