"""What a fill gives back, in the user's own names, times and types."""

import pickle
from collections.abc import Sequence
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapmend.io.own_outputs import HOLDS_ESTIMATES
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.record import Flag
from gapmend.results.changes import keeping
from gapmend.results.continuous import stitched
from gapmend.results.figures.figure import Figure
from gapmend.results.figures.table import figure_table
from gapmend.results.filled_record import FilledRecord
from gapmend.results.findings import COLUMNS, gap_findings, unanswered
from gapmend.results.outputs import CHANGES_SUFFIX, Outputs
from gapmend.results.period import Period
from gapmend.results.previous_run import PreviousRun
from gapmend.results.summary import Summary
from gapmend.results.summary_text import outline, summarise, verdict, warnings_of
from gapmend.results.triggers.exceedances import DETAILS
from gapmend.results.writer import Writer, provenance_of
from gapmend.support.errors import InputError, check_count
from gapmend.support.text import listing

if TYPE_CHECKING:
    from plotly import graph_objects

MOST_PLOTTED = 12  # channels, unless they are named
MOST_SHOWN = 10  # findings, in a notebook


class Result:
    """A filled record, from `gapmend.fill` or `SiteModel.fill`.

    `data`, `lower`, `upper` and `flags` are of the type that came in, or pandas tables for a file.
    The other tables are pandas tables. A result can be pickled.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> result = gapmend.fill(readings)
        >>> estimates = result.data.where(result.flags == "filled")
        >>> to_act_on = result.findings.query("severity == 'act'")
    """

    def __init__(self, filled: FilledRecord) -> None:
        self._filled = filled

    @cached_property
    def data(self) -> Any:
        """The readings, with absent rows restored and gaps filled."""
        return self._rebuilt(self._filled.values)

    @cached_property
    def lower(self) -> Any:
        """The lower end of each estimate's interval. A reading is its own."""
        return self._rebuilt(self._filled.bounds[0])

    @cached_property
    def upper(self) -> Any:
        """The upper end of each estimate's interval. A reading is its own."""
        return self._rebuilt(self._filled.bounds[1])

    @cached_property
    def flags(self) -> Any:
        """`measured`, `filled`, `suspect` or `missing`, for every cell."""
        return self._rebuilt(self._filled.flags)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Everything that a person should look at, the gravest first.

        The columns are `code`, `severity` (`act`, `check` or `note`), `channel`, `start`, `end`,
        `size`, `message` and `acknowledged`. An outage of several channels is one finding, whose
        `channel` lists them, and whose `size` is that of the first. More than five alike are one
        too. Each of their gaps then also has a `note`, with its own channel, times and size.
        """
        return self._summary.findings_with(gap_findings(self._filled)).drop(columns="count")

    @property
    def exceedances(self) -> pd.DataFrame:
        """A row for each time that a trigger was passed, or may have been.

        The columns are `channel`, `trigger` (its name, or else its level), `start` and `end` (both
        inside it), `peak` and `probability`. That is 1 for readings past the level. A filled gap
        has a row if its probability is 0.01 or more, with the furthest estimate as its peak.
        It is NaN, for unknown, in a gap left missing, and for suspect readings past the level.
        """
        return self._summary.exceedances.drop(columns=DETAILS)

    @property
    def gaps(self) -> pd.DataFrame:
        """A row for each gap, and for each run of suspect readings.

        The columns are `channel`, `start` and `end` (both inside it), `steps`, `flag`, `kind`,
        `method`, `reason`, `warning` (the messages of its findings above a note) and `code`
        (that of the reason why it is missing or suspect).
        """
        return self._filled.gaps

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for every cell that is not a plain measurement, in time order.

        The columns are `time`, `channel`, `value`, `lower`, `upper`, `flag`, `method` and `reason`.
        """
        return self._filled.estimates

    @property
    def rehearsal(self) -> pd.DataFrame:
        """The mean error on hidden readings beside a straight line's, in each channel's unit.

        `coverage` is the share of them inside intervals at `level`. That is the level asked for,
        but 0.9 for a model that an earlier release saved.
        """
        return self._summary.named_rehearsal

    @property
    def channels(self) -> pd.DataFrame:
        """Each channel's availability, last reading, extremes and net change, as measured.

        Net change is that of the stitched series. Its interval allows for the `offsets` that were
        estimated, and for undeclared `jumps`, which may or may not be movement.
        """
        return self._summary.channel_table

    @property
    def warnings(self) -> tuple[str, ...]:
        """The findings about more than one gap, in words. Notes are left out."""
        return warnings_of(self._summary)

    @property
    def needs_attention(self) -> bool:
        """Whether there is a finding to act on or check, not acknowledged, as for `--strict`."""
        return self._summary.needs_attention

    @property
    def set_aside(self) -> pd.DataFrame:
        """The rows that were read but not kept, and why."""
        return self._summary.set_aside

    @property
    def rulings(self) -> pd.DataFrame:
        """The site file's events and rulings that touch this record, a row for each channel."""
        return self._summary.rulings

    @property
    def offsets(self) -> pd.DataFrame:
        """What `stitched` takes out: a row for each event and channel.

        The columns are `time` (the first at the new level), `channel`, `offset` (the new level
        less the old), `lower`, `upper`, `basis` (`stated` or `estimated`) and `reason`.
        """
        return self._summary.offset_table

    @property
    def changes(self) -> pd.DataFrame | None:
        """After `keeping`, a row for each cell that differs from what was issued."""
        return self._filled.changes

    def between(self, start: object = None, end: object = None) -> "Result":
        """One period of the result. The fit still rests on the whole record.

        Args:
            start: A year, a month, a date, a time, or seconds. By default, the record's start.
            end: Likewise, and included. A year, a month or a date is the whole of it.

        Returns:
            A result with only those rows.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> len(gapmend.fill(readings).between("2024-03-02", "2024-03-03").data)
            48
        """
        return Result(self._filled.within(Period.of(self._filled.whole.prepared, start, end)))

    def stitched(self) -> "Result":
        """One continuous series, with the offsets at the site file's events taken out.

        Each channel keeps the level that it had before its first event, in a period too. The
        interval of an estimated offset widens those of all later cells, measured or not.

        Returns:
            A result with the stitched values. This one is left as it is.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> readings.loc["2024-03-08":, "tilt"] -= 5
            >>> event = {"channels": "tilt", "time": "2024-03-08", "reason": "re-zeroed"}
            >>> result = gapmend.fill(readings, site={"event": [event]})
            >>> round((result.stitched().data - result.data)["tilt"].iloc[-1])
            5
        """
        return Result(stitched(self._filled))

    def aggregate(self, period: object, how: str = "mean") -> pd.DataFrame:
        """A figure for each period and channel, with an interval that allows for the gaps.

        A change is taken on the stitched series, from the last value of the period before.
        Suspect readings are left out. A period with cells left missing has no sum.

        Args:
            period: Such as `"1h"`, `"1D"`, `"7D"`, `"month"`, `"1MS"`, `"year"` or `"YS-OCT"`.
                Days and months are those of the site's clock.
            how: `"mean"`, `"sum"`, `"min"`, `"max"` or `"change"`.

        Returns:
            A table of `time` (the period's start), `channel`, `value`, `lower`, `upper`, the
            shares `measured` and `missing`, and a `note`. A bound that nothing limits is infinite.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> daily = gapmend.fill(readings).aggregate("1D", "mean")
            >>> daily["measured"].min().item()
            0.75
        """
        return figure_table(self._filled, Figure.of(period, how))

    def rate(self, period: object) -> pd.DataFrame:
        """The stitched series' mean rate of change in each period, per day.

        Args:
            period: As for `aggregate`.

        Returns:
            A table like that of `aggregate`.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> velocity = gapmend.fill(readings).rate("2D").pivot(index="time", columns="channel")
        """
        return self.aggregate(period, "rate")

    def keeping(self, *runs: str | PathLike[str]) -> "Result":
        """Keep the estimates that were already issued, so that a client's figures do not move.

        Args:
            *runs: Earlier run files, each with its estimates file beside it.

        Returns:
            A result with those estimates in place, and with `changes`.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> gapmend.fill(readings.iloc[:200]).save("week-1.csv")
            >>> len(gapmend.fill(readings).keeping("week-1.run.json").changes)
            0
        """
        if self._filled.is_stitched:
            raise InputError("Issued estimates are not stitched. Call keeping before stitched.")
        kept = keeping(self._filled.whole, [PreviousRun.load(Path(run)) for run in runs])
        return Result(kept.within(self._summary.period))

    def draws(self, count: int) -> list[Any]:
        """Random completions, as rough as the readings, for spectra and fatigue.

        Args:
            count: How many.

        Returns:
            That many tables, each like `data`.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> peaks = [draw.max() for draw in gapmend.fill(readings).draws(20)]
        """
        return [self._rebuilt(each) for each in self._filled.draws(count)]

    def summary(self) -> str:
        """What was filled, what was not and why, and how well rehearsal went.

        Returns:
            The text that `gapmend fill` prints.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> gapmend.fill(readings).summary().splitlines()[1]
            'Filled 1 gap (6 cells), with 90% intervals.'
        """
        return summarise(self._summary)

    def plot(self, channels: str | Sequence[str] | None = None) -> "graph_objects.Figure":
        """Draw the readings, estimates and intervals, one channel above another.

        Args:
            channels: Their names. By default all, or the twelve with the most estimates.

        Returns:
            A Plotly figure. A notebook shows it; elsewhere, call its `show` or `write_html`.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> gapmend.fill(readings).plot("tilt").write_html("tilt.html")
        """
        from gapmend.plots.stacked import stacked_figure
        from gapmend.results.plotted import RecordPlots

        filled, names = self._filled, [channel.name for channel in self._filled.channels]
        if channels is None:
            most_filled = np.argsort(-self._summary.totals.cells[:, Flag.FILLED], kind="stable")
            channels = [names[column] for column in np.sort(most_filled[:MOST_PLOTTED])]
        wanted = list(map(str, [channels] if np.ndim(channels) == 0 else channels))
        if (unknown := [name for name in wanted if name not in names]) or not wanted:
            raise InputError(f"Cannot plot {unknown}. The channels are: {listing(names)}.")
        plots = RecordPlots.of(filled, self._summary.findings)
        return stacked_figure({name: plots.plot(names.index(name)) for name in wanted})

    def save(
        self,
        path: str | PathLike[str],
        *,
        flag_columns: bool = False,
        draws: int = 0,
        overwrite: bool = False,
    ) -> None:
        """Write what `gapmend fill` writes: the data, the table of estimates, and the run file.

        Data that came from a file keep its layout. That file is never overwritten.

        Args:
            path: The filled data: text, `.xlsx` or `.parquet`. The others go beside it.
            flag_columns: Put each channel's flags beside its values.
            draws: Also write this many random completions.
            overwrite: Replace files that are already there and differ.

        Examples:
            >>> readings = gapmend.simulation.example()
            >>> gapmend.fill(readings).save("site.filled.csv")
            >>> gapmend.read("site.filled.csv").shape
            (240, 2)
        """
        check_count("number of draws", draws, 0)
        filled, inputs = self._filled, self._filled.prepared.paths
        extras = (CHANGES_SUFFIX,) * (filled.changes is not None)
        outputs = Outputs(Path(path).expanduser(), draws, extras)
        named = [{"name": each.name} for each in inputs]
        settings = {"flag_columns": flag_columns} | (
            {"stitched": True} if filled.is_stitched else {}
        )
        provenance = provenance_of(filled.request, named, **settings)
        outputs.check(list(filled.prepared.sources), provenance, overwrite)
        Writer(outputs, provenance, flag_columns, overwrite).write_whole(filled, None)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        summary = self._summary
        lines = outline(summary.prepared), *verdict(summary)
        counts = summary.channel_table[["channel", "unit", *FLAG_NAMES]]
        page = [
            f"<p>{'<br>'.join(map(escape, lines))}</p>",
            counts.to_html(index=False, max_rows=30),
        ]
        if total := len(self.findings):
            shown = self.findings.head(MOST_SHOWN)[COLUMNS[:-1]]
            page.append(f"<p><code>findings</code> has {total:,}, the gravest first:</p>")
            page.append(shown.to_html(index=False, float_format="{:.3g}".format, na_rep=""))
        return f"<div>{''.join(page)}</div>"

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # the draws, and the writers of a file's own times, are closures

        return _unpickled, (cloudpickle.dumps(self._filled),)

    @cached_property
    def _summary(self) -> Summary:
        return Summary.of(self._filled)

    def _rebuilt(self, array: np.ndarray) -> Any:
        filled = self._filled
        rebuilt = filled.prepared.source.rebuild(array, filled.prepared.grid, filled.values)
        estimated = filled.is_stitched or (filled.arrays.gap_table["method"] != "").any()
        if hasattr(rebuilt, "attrs") and estimated:
            rebuilt.attrs[HOLDS_ESTIMATES] = True
        return rebuilt


def filled_record(result: Result) -> FilledRecord:
    """For the rest of gapmend, which may look inside."""
    return result._filled


def codes_to_act_on(result: Result) -> list[str]:
    """Those not acknowledged. Most results have none, which is seen without a summary."""
    filled = result._filled
    guarded = any(channel.triggers for channel in filled.channels)
    if not (guarded or filled.clocks) and all(
        each.code.severity != "act" for each in filled.findings
    ):
        return []
    return unanswered(result._summary.findings).query("severity == 'act'")["code"].tolist()


def _unpickled(pickled: bytes) -> Result:
    return Result(pickle.loads(pickled))
