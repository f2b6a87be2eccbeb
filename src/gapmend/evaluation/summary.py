"""A comparison's tables and closing summary, as text."""

import numpy as np
import pandas as pd

from gapmend.evaluation.comparison import Evaluation
from gapmend.evaluation.ranking import standings
from gapmend.results.summary_text import outline
from gapmend.support.text import aligned, counted, paragraphs

KEY = (
    "MAE, RMSE and median are errors as a share of a straight line's, so below 1 is better; ± is "
    "their standard deviation over the repeats. Coverage is the share of hidden readings inside "
    "their intervals. Fallback is the share for which a straight line stood in for the method's "
    "fill."
)


def with_spread(mean: float, spread: float) -> str:
    """A figure to three digits, with its spread over the repeats where there is one."""
    if np.isnan(mean):
        return "-"
    if abs(mean - round(mean)) < 1e-9 * abs(mean) < 0.01 and not spread > 1e-9 * abs(mean):
        return f"{mean:,.0f}"
    if not 1e-4 <= abs(mean) < 1e7:
        return f"{mean:.3g}" + (f" ± {spread:.1g}" if spread > 0 else "")
    places = max(2 - int(np.floor(np.log10(abs(mean)) + 1e-6)), 0)
    varies = spread > 1e-9 * abs(mean)
    return f"{mean:,.{places}f}" + (f" ± {spread:,.{places}f}" if varies else "")


def share_text(share: float) -> str:
    """A percentage that shows as 0 or 100 only when it is."""
    if np.isnan(share):
        return "-"
    if share in (0, 1):
        return f"{share:.0%}"
    return f"{np.clip(share, 0.001, 0.999):.1%}"


def cells_of(table: pd.DataFrame, figures: dict[str, str], shares: list[str]) -> list[list[str]]:
    """A heading and a row for each method. `figures` gives each column its heading."""
    rows = [
        [
            row["method"],
            *(with_spread(row[name], row[f"{name}_sd"]) for name in figures),
            *(share_text(row[name]) for name in shares),
        ]
        for row in table.to_dict("records")
    ]
    return [["method", *figures.values(), *shares], *rows]


def standing_tables(scores: pd.DataFrame) -> dict[str, list[list[str]]]:
    """For each pattern and rate, by its title, the methods in order."""
    table = standings(scores)
    figures = {"relative_mae": "MAE", "relative_rmse": "RMSE", "relative_median_error": "median"}
    figures |= {"epochs": "epochs"} if table["epochs"].notna().any() else {}
    shares = ["coverage", "fallback", *["unfilled"] * bool(table["unfilled"].any())]
    return {
        trial_title(own["pattern"].iloc[0], own["rate"].iloc[0]): cells_of(
            own, figures | {"seconds": "seconds"}, shares
        )
        for _, own in table.groupby(["pattern", "rate"], sort=False)
    }


def trial_title(pattern: object, rate: float) -> str:
    return f"Pattern {pattern}, {100 * rate:g}% hidden"


def summarise(found: Evaluation) -> str:
    repeats = counted(found.design.repeats, "repeat")
    resumed = [f"Reused {counted(found.resumed, 'trial')} from the earlier run."]
    return paragraphs(
        [
            [outline(found.prepared), *resumed[: found.resumed]],
            *(
                [f"{title}, {repeats}:", *aligned(rows)]
                for title, rows in standing_tables(found.scores).items()
            ),
            [KEY],
            [f"Warning: {warning}" for warning in found.warnings],
            ["Recommended:", *(f"  {advice}" for advice in found.advice)],
        ]
    )
