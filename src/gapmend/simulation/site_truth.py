"""What gapmend says of the simulated site, beside what was simulated."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from gapmend.record.codes import Code
from gapmend.results.result import Result
from gapmend.simulation import sites
from gapmend.simulation.sites import DRIFTING, REZEROED, SILENT, SlopeSite
from gapmend.support.text import aligned, paragraphs

Row = tuple[str, str, str]
NOT_FOUND = "not found"
DAY = pd.Timedelta(days=1)


def against_the_truth(site: SlopeSite, crest: Result, toe: Result, alone: Result) -> str:
    """`alone` is the crest logger filled without the site's other files."""
    figures = [("Figure (90% interval)", "gapmend", "truth"), *_figures(site, crest)]
    figures += _findings(site, crest, toe)
    errors = [("Mean error in the power cut, mm", "together", "alone", "straight line")]
    return paragraphs([aligned(figures), aligned([*errors, *_errors(site, crest, alone)])])


def _lost_times(site: SlopeSite) -> "pd.Index[Any]":
    return site.whole["crest"].index.difference(site.readings["crest"].index)


def _figures(site: SlopeSite, crest: Result) -> Iterator[Row]:
    truth = site.whole["crest"][REZEROED]
    whole = _first(crest.channels, REZEROED)
    told = _between(*whole[["net_change", "net_change_lower", "net_change_upper"]])
    yield f"{REZEROED}: total movement", told, f"{truth.iloc[-1] - truth.iloc[0]:.2f}"
    event = _first(crest.offsets, REZEROED)
    told = NOT_FOUND if event is None else _between(*event[["offset", "lower", "upper"]])
    yield "  offset at its re-zeroing", told, f"{-truth[sites.REZEROED_AT]:.2f}"
    day = sites.POWER_FAILS + 2 * DAY
    daily = truth.resample("D")
    for name, table, true in (
        ("mean", crest.aggregate("1D", "mean"), daily.mean()),
        ("rate per day", crest.rate("1D"), daily.last().diff()),
    ):
        told = _between(*_first(table[table["time"] == day], REZEROED)[["value", "lower", "upper"]])
        yield f"  {name} on {day:%d %b}, in the power cut", told, f"{true[day]:.2f}"


def _findings(site: SlopeSite, crest: Result, toe: Result) -> Iterator[Row]:
    truth = site.whole["crest"][REZEROED]
    passed = crest.exceedances.query("probability > 0.5").sort_values("start")
    true = truth.index[truth > sites.TRIGGER_MM][0]
    yield (
        f"  first likely to be above {sites.TRIGGER_MM} mm",
        _start(_first(passed, REZEROED)),
        _time(true),
    )
    drift = _first(crest.findings[crest.findings["code"] == Code.DRIFT], DRIFTING)
    yield f"{DRIFTING}: drifts from", _start(drift), _time(sites.DRIFTS_FROM)
    drifted = sites.DRIFT_MM_PER_DAY * (truth.index[-1] - sites.DRIFTS_FROM) / DAY
    yield "  by", NOT_FOUND if drift is None else f"{drift['size']:.2f}", f"{drifted:.2f}"
    silent = _first(toe.findings[toe.findings["code"] == Code.SILENT], SILENT)
    true = site.whole["toe"][sites.SILENT_FROM :].index[0]
    yield f"{SILENT}: silent from", _start(silent), _time(true)


def _errors(site: SlopeSite, crest: Result, alone: Result) -> Iterator[tuple[str, ...]]:
    truth, lost = site.whole["crest"], _lost_times(site)
    straight = site.readings["crest"].reindex(truth.index).interpolate()
    for name in truth:
        fills = (each[name].set_axis(truth.index) for each in (crest.data, alone.data, straight))
        yield str(name), *(f"{(each - truth[name])[lost].abs().mean():.3f}" for each in fills)


def _first(table: pd.DataFrame, channel: str) -> Any:
    return next((row for _, row in table[table["channel"] == channel].iterrows()), None)


def _between(value: float, lower: float, upper: float) -> str:
    return f"{value:.2f} ({lower:.2f} to {upper:.2f})"


def _time(moment: pd.Timestamp) -> str:
    return f"{moment:%d %b %H:%M}"


def _start(row: Any) -> str:
    return NOT_FOUND if row is None else _time(row["start"])
