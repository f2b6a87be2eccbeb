"""`gapmend demo`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gapmend.cli import options
from gapmend.cli.console import progress_bars, say, say_wrapped

if TYPE_CHECKING:
    from gapmend.results.result import Result

OPENING = """\
All data here are simulated, so the truth is known. The site has two loggers on different clocks, \
a weather station and a site file. In {folder}, this is:

  gapmend fill crest.csv toe.csv --together --site site.toml --report --stitched --rate-over 1D
"""


def demo(
    folder: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to write.")
    ] = Path("gapmend-demo"),
    seed: options.Seed = 0,
) -> None:
    """Fill a simulated site, and compare with the truth."""
    from gapmend.api.fill import FindingsWarning, fill
    from gapmend.simulation.site_truth import against_the_truth
    from gapmend.simulation.sites import slope_site

    site = slope_site(seed)
    folder = site.save(folder)
    say_wrapped(OPENING.format(folder=folder))
    crest, toe = _fill_together([folder / f"{name}.csv" for name in site.whole], seed)
    with progress_bars("Filling crest.csv alone, to compare"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FindingsWarning)
        alone = fill(folder / "crest.csv", site=folder / "site.toml", covariates=False, seed=seed)
    say(against_the_truth(site, crest, toe, alone) + "\n")
    say("Open the reports in a browser:")
    for name in site.whole:
        say(f"  {folder / name}.filled.report.html")
    say(f"Or see the plots, and settle the findings: gapmend review {folder}")
    say("Then try a file of your own: gapmend fill FILE --report")


def _fill_together(paths: list[Path], seed: int) -> list["Result"]:
    from gapmend.engine.policy import Policy
    from gapmend.engine.request import Request
    from gapmend.inputs.covariates.other_files import OtherFiles
    from gapmend.jobs.file_fill import FileFill
    from gapmend.jobs.planning import plan_jobs
    from gapmend.methods.auto import Auto
    from gapmend.report.fill_page import fill_page
    from gapmend.results.figures.figure import Figure
    from gapmend.results.outputs import REPORT_SUFFIX
    from gapmend.results.result import Result
    from gapmend.results.summary_text import outline, verdict, warnings_of

    request, site = Request(Auto(), Policy(), seed), paths[0].with_name("site.toml")
    others = OtherFiles(together=tuple((path,) for path in paths))
    work, results = FileFill(request, site, overwrite=True, page=fill_page, others=others), []
    jobs = plan_jobs(paths, None, "apart", 0, (REPORT_SUFFIX,), True, Figure.listed((), ["1D"]))
    for path, job in zip(paths, jobs, strict=True):
        with progress_bars(f"Filling {path.name}"):
            ((filled, summary),) = work.run(job, work.check(job))
        lines = verdict(summary)
        lines += [f"Warning: {each}" for each in warnings_of(summary) if each not in lines]
        say_wrapped("\n  ".join([f"{path.name}: {outline(summary.prepared)}", *lines]) + "\n")
        results.append(Result(filled))
    return results
