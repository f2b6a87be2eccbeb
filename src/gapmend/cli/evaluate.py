"""`gapmend evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gapmend.cli import options
from gapmend.cli.console import progress_bars, say
from gapmend.support.errors import InputError

if TYPE_CHECKING:
    from gapmend.methods.contract import Recipe

Files = Annotated[list[Path], Argument(metavar="IN...", help="A file, or several to join.")]
PATTERN_HELP = (
    "like (this record's gaps), random, block, blackout, periodic, seasonal, trend or extremes. "
    "block:48 sets a length in steps."
)


@options.with_reading_options
def evaluate(
    inputs: Files,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="CSV", help="The table of scores.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--methods",
            metavar="NAME,...",
            help="Names, or files from gapmend tune. By default auto, smoother, rlft and pchip. "
            "Linear and mean are always added.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="[METHOD.]KEY=VALUE",
            help="A setting of one method, or of all that have it. Repeatable.",
        ),
    ] = None,
    patterns: Annotated[
        list[str] | None, Option("--pattern", "--patterns", metavar="NAME,...", help=PATTERN_HELP)
    ] = None,
    rates: Annotated[
        list[str] | None,
        Option("--rates", "--loss", metavar="SHARE,...", help="How much to hide; 0.1 by default."),
    ] = None,
    repeats: Annotated[int, Option("--repeats", help="Sets of readings to hide at each rate.")] = 3,
    raw: Annotated[
        bool, Option("--raw", help="Score each model's own fill, with no intervals or fallback.")
    ] = False,
    whole: options.Whole = False,
    level: options.Level = 0.9,
    seed: options.Seed = 0,
    site: options.SiteFile = None,
    covariates: options.Covariates = None,
    no_covariates: options.NoCovariates = False,
    device: options.Device = "auto",
    report: options.Report = False,
    overwrite: options.Overwrite = False,
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Hide known readings, and rank methods on them.

    site.csv gives site.evaluation.csv, with each channel's scores in its own unit. Finished trials
    are kept in site.evaluation.journal, so the same command resumes an interrupted run.
    """
    import pyarrow as pa

    from gapmend.evaluation.comparison import Evaluation
    from gapmend.evaluation.design import USUAL_METHODS, Design
    from gapmend.evaluation.summary import summarise
    from gapmend.inputs.prepared import prepare
    from gapmend.io.atomic import check_writable, staged
    from gapmend.io.writing import write_csv
    from gapmend.results.outputs import fingerprint

    recipes = _recipes(_listed(methods) or list(USUAL_METHODS), settings or [], device)
    shares = [options.value_of(each) for each in _listed(rates)] or [0.1]
    design = Design.of(recipes, _listed(patterns) or "like", shares, repeats, seed, level, raw)
    inputs = [path.expanduser() for path in inputs]
    table = destination(inputs, output, ".evaluation.csv")
    paths, journal = [table, *[table.with_suffix(".html")] * report], table.with_suffix(".journal")
    prepared = prepare(inputs, site, options.other_files(covariates, no_covariates), **reading)
    check_writable([*paths, journal], [*prepared.sources, *filter(None, [site])])
    with progress_bars(f"Evaluating on {inputs[0].name}"):
        found = Evaluation.of(prepared, design, journal, scheduler, whole)
    say(summarise(found) + "\n")
    with staged(paths, overwrite) as (draft, *page):
        write_csv(draft, pa.Table.from_pandas(found.scores, preserve_index=False))
        if report:
            from gapmend.report.evaluation_page import evaluation_page

            page[0].write_bytes(evaluation_page(found, list(map(fingerprint, inputs))))
    say("Wrote " + "\n      ".join(map(str, paths)))


def destination(inputs: list[Path], output: Path | None, suffix: str) -> Path:
    """The file that -o names, or one named after the input, in -o's folder or beside it."""
    from gapmend.results.outputs import stem_of

    target = output.expanduser() if output else inputs[0].parent
    if not output or target.is_dir():
        return target / (stem_of(inputs[0]) + suffix)
    if target.suffix.lower() != Path(suffix).suffix:
        raise InputError(f"-o takes a folder, or a name that ends in {Path(suffix).suffix}.")
    return target


def _listed(given: list[str] | None) -> list[str]:
    return [part.strip() for each in given or () for part in each.split(",") if part.strip()]


def _recipes(methods: list[str], settings: list[str], device: str) -> "dict[str, Recipe]":
    """Each method with the settings that are meant for it. A tuned one goes by its file's name."""
    from gapmend.api.tuned import method_and_settings
    from gapmend.evaluation.design import describe

    recipes, unused = {}, list(settings)
    for method in methods:
        kind, own = method_and_settings(method)[0], []
        for setting in settings:
            key, equals, text = setting.partition("=")
            owner, _, name = key.strip().replace("-", "_").rpartition(".")
            if owner == kind.name or (not owner and name in kind.model_fields):
                own.append(name + equals + text)
                unused = [each for each in unused if each != setting]
        recipe = options.recipe_from(
            method, own, device if "device" in kind.model_fields else "cpu"
        )
        recipes[describe(recipe) if method == kind.name else method] = recipe
    if unused:
        raise InputError(f"--set {unused[0]} suits none of the methods: {', '.join(methods)}.")
    return recipes
