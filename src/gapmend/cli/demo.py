"""`gapmend demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gapmend.cli import options
from gapmend.cli.console import progress_bars, say
from gapmend.cli.fill import tell
from gapmend.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from gapmend.results.result import Result

TITLE = "Simulated by gapmend demo: these are not measurements"


def demo(
    folder: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to write.")
    ] = Path("gapmend-demo"),
    seed: options.Seed = 0,
) -> None:
    """Simulate a slope and a bridge, fill their gaps, and write a report on each."""
    from gapmend import simulation
    from gapmend.engine.policy import Policy
    from gapmend.engine.request import Request
    from gapmend.jobs.file_fill import FileFill
    from gapmend.jobs.planning import plan_jobs
    from gapmend.methods.auto import Auto
    from gapmend.report.fill_page import fill_page
    from gapmend.results.outputs import REPORT_SUFFIX
    from gapmend.results.result import Result

    work = FileFill(Request(Auto(), Policy(), seed), overwrite=True, page=fill_page)
    sites = {
        "slope": simulation.slope(seed=seed).readings,
        "bridge": simulation.bridge(runs=1, seed=seed).table().round(6),
    }
    say("All data here are simulated, so the readings that were lost are known.\n")
    for name, whole in sites.items():
        path = folder / f"simulated-{name}.csv"
        _save(simulation.with_outages(whole, seed=seed), path)
        (job,) = plan_jobs([path], None, "apart", extras=(REPORT_SUFFIX,))
        with progress_bars(f"Filling {path.name}"):
            ((filled, _),) = work.run(job, work.check(job))
        result = Result(filled)
        tell(job, [result.summary()])
        say(_against_the_truth(result, whole) + "\n")
    say("Open a report in a browser. Then try a file of your own: gapmend fill FILE --report")


def _save(table: "pd.DataFrame", path: Path) -> None:
    try:
        if path.exists() and not path.read_bytes().startswith(TITLE.encode()):
            raise InputError(f"{path} is not the demo's own. Choose another folder with -o.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TITLE + "\n" + table.to_csv(lineterminator="\n"), "utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder with -o."
        ) from None


def _against_the_truth(result: "Result", whole: "pd.DataFrame") -> str:
    from gapmend.support.text import aligned

    lost, filled = whole.set_axis(result.data.index), result.flags == "filled"
    straight = result.data.mask(filled).interpolate()
    errors = [(each - lost).abs()[filled].mean() for each in (result.data, straight)]
    inside = ((result.lower <= lost) & (lost <= result.upper) & filled).sum() / filled.sum()
    rows = [
        [str(name), *(f"{error[name]:.3g}" for error in errors), f"{inside[name]:.0%}"]
        for name in whole.columns[filled.any()]
    ]
    heads = ["channel", "true error", "linear", "inside interval"]
    return "\n".join(["Against the simulated readings that were lost:", *aligned([heads, *rows])])
