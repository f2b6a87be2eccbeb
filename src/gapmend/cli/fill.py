"""`gapmend fill`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from gapmend.cli import options
from gapmend.cli.console import complain, progress_bars, say, say_wrapped
from gapmend.support.errors import InputError

if TYPE_CHECKING:
    from gapmend.jobs.planning import Job


@options.with_reading_options
def fill(
    inputs: options.Inputs,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="The filled file (text, .xlsx or .parquet), or a folder.",
        ),
    ] = None,
    method: options.MethodName = "auto",
    settings: options.MethodSettings = None,
    max_gap: options.MaxGap = None,
    edges: options.Edges = False,
    level: options.Level = 0.9,
    seed: options.Seed = 0,
    site: options.SiteFile = None,
    covariates: options.Covariates = None,
    no_covariates: options.NoCovariates = False,
    together: Annotated[
        bool,
        Option(
            "--together",
            help="The files are different loggers of one site: fill each with the others as "
            "covariates.",
        ),
    ] = False,
    model: Annotated[
        Path | None, Option("--model", metavar="FILE", help="Fill with a model from gapmend fit.")
    ] = None,
    device: options.Device = "auto",
    replace_suspects: options.ReplaceSuspects = False,
    flag_columns: Annotated[
        bool, Option("--flag-columns", help="Put each channel's flags beside its values.")
    ] = False,
    draws: Annotated[
        int,
        Option(
            "--draws",
            min=0,
            max=1000,
            metavar="N",
            help="Also write N versions with random, realistically rough fills, for spectra and "
            "fatigue.",
        ),
    ] = 0,
    stitched: Annotated[
        bool,
        Option(
            "--stitched",
            help="Also write the series with the offsets at the site file's events taken out, and "
            "a list of them. --aggregate is then of that series.",
        ),
    ] = False,
    aggregate: Annotated[
        list[str] | None,
        Option(
            "--aggregate",
            metavar="PERIOD:HOW",
            help="Also write a mean, sum, min, max or change for each period, with intervals, as "
            "in 1D:mean or month:min,max. Repeatable.",
        ),
    ] = None,
    rate_over: Annotated[
        list[str] | None,
        Option(
            "--rate-over",
            metavar="PERIOD",
            help="Also write the rate of change per day in each period, such as 7D. Repeatable.",
        ),
    ] = None,
    join: options.Join = False,
    as_runs: options.AsRuns = False,
    report: options.Report = False,
    start: Annotated[
        str | None,
        Option(
            "--from", metavar="TIME", help="Write from this time on. Estimates still use every row."
        ),
    ] = None,
    end: Annotated[
        str | None,
        Option(
            "--to", metavar="TIME", help="Write up to this time, or all this day, month or year."
        ),
    ] = None,
    previous: Annotated[
        list[Path] | None,
        Option(
            "--previous",
            metavar="RUN",
            help="An earlier .run.json: keep its estimates, and list what changed. Repeatable.",
        ),
    ] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Exit with status 1 if a finding still needs attention.",
        ),
    ] = False,
    overwrite: options.Overwrite = False,
    scheduler: options.Scheduler = None,
    **reading: Any,
) -> None:
    """Fill the gaps in files.

    site.csv gives site.filled.csv, in the same layout; site.filled.estimates.csv, with a row for
    every cell that is not a plain measurement; and site.filled.run.json, the record of the run.
    """
    if together and (join or as_runs or model or no_covariates):
        raise InputError(
            "--together is for different loggers, each fitted with the others' help. It cannot go "
            "with --join, --as-runs, --model or --no-covariates. Use --covariates for each logger."
        )
    if join and as_runs:
        raise InputError("Files are either joined or taken as runs. Give --join or --as-runs.")
    from gapmend.api.fill import policy_of
    from gapmend.api.fit import load, saved_request
    from gapmend.engine.request import Request
    from gapmend.jobs.batch import fill_files
    from gapmend.jobs.file_fill import FileFill
    from gapmend.jobs.planning import find_inputs, plan_jobs
    from gapmend.results.figures.figure import Figure
    from gapmend.results.outputs import CHANGES_SUFFIX, REPORT_SUFFIX
    from gapmend.results.previous_run import PreviousRun

    figures = Figure.listed(aggregate or (), rate_over or ())
    recipe = options.recipe_from(method, settings, device)
    policy = policy_of(max_gap, edges, level, replace_suspects)
    if model is None:
        request = Request(recipe, policy, seed)
    elif method != "auto" or settings or seed:
        raise InputError("A model is already fitted. Leave out --method, --set and --seed.")
    else:
        model = model.expanduser()
        request = saved_request(load(model), policy)
    earlier = tuple(map(PreviousRun.load, previous or ()))
    if report:
        from gapmend.report.fill_page import fill_page
    page = fill_page if report else None
    paths, skipped = find_inputs(inputs)
    others = options.other_files(covariates, no_covariates)
    loggers = tuple((path,) for path in paths if together)
    others = replace(others, together=loggers, in_batch=len(paths) > 1)
    work = FileFill(
        request, site, reading, flag_columns, overwrite, model, start, end, earlier, page, others
    )
    extras = (CHANGES_SUFFIX,) * bool(earlier) + (REPORT_SUFFIX,) * report
    jobs = plan_jobs(
        paths,
        output,
        "join" if join else "runs" if as_runs else "apart",
        draws,
        extras,
        stitched,
        figures,
    )
    if earlier and len(paths) > 1 and not join:
        raise InputError("--previous continues one record. Fill one file, or give --join.")
    if skipped:
        say(f"Skipped gapmend's own outputs: {len(skipped)}.\n")
    status, unchanged = 0, 0
    doing = f"Filling {paths[0].name if len(jobs) == 1 else f'{len(jobs)} files'}"
    with progress_bars(doing), closing(fill_files(work, jobs, scheduler)) as outcomes:
        for job, outcome in outcomes:
            if outcome.error:
                complain(outcome.error)
            tell(job, outcome.summaries)
            unchanged += not (outcome.error or outcome.summaries)
            status = max(status, 2 if outcome.error else int(strict and outcome.needs_attention))
    if unchanged:
        say(f"Skipped as already filled, from the same input and settings: {unchanged}.")
    raise Exit(status)


def tell(job: "Job", summaries: Sequence[str]) -> None:
    for summary, inputs, outputs in zip(summaries, job.inputs, job.outputs, strict=False):
        say_wrapped(f"{', '.join(path.name for path in inputs)}: {summary}\n")
        say("Wrote " + "\n      ".join(map(str, reversed(outputs.written()))) + "\n")
        if stale := outputs.leftovers():
            say(f"Warning: from an earlier run, and not replaced: {', '.join(map(str, stale))}\n")
