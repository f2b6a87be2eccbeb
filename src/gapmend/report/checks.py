"""Plots that show how good a channel's fills are: its rehearsed error, and its spectrum."""

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.plots.figures import Figure, axis, figure, log_axis, styled
from gapmend.record.record import Flag, Record
from gapmend.report.page import Plot, cut_note
from gapmend.results.report_data import ReportData
from gapmend.results.summary import Summary
from gapmend.support.arrays import Floats

MOST_CHANNELS = 24
VIBRATION_STEP = 0.2  # seconds, at most
WINDOWS = (64, 1024)  # steps in a window of the spectrum
MOST_WINDOWS = 128


def check_plots(data: ReportData) -> tuple[list[Plot], str]:
    """For the channels with the most estimates; and a sentence, if others are left out."""
    summary, plots = data.summary, []
    filled = summary.totals.cells[:, Flag.FILLED]
    for column in np.sort(np.argsort(-filled, kind="stable")[:MOST_CHANNELS]).tolist():
        figures = {
            "error by gap length": _rehearsed(summary, column),
            "spectrum": _spectrum(data, column),
        }
        plots += [
            Plot(f"check-{column + 1}-{k}", summary.channels[column].name, drawn, what)
            for k, (what, drawn) in enumerate(figures.items())
            if drawn
        ]
    cut = cut_note(MOST_CHANNELS, len(filled), "They have the most estimates.", "sensors")
    return plots, cut * bool(plots)


def _rehearsed(summary: Summary, column: int) -> Figure | None:
    table = summary.by_length
    own = table[table["channel"] == column]
    if own.empty or not summary.totals.cells[column, Flag.FILLED]:
        return None
    series = {"this fill": own["error"], "straight line": own["linear_error"]}
    unit = summary.channels[column].unit
    return figure(
        [styled(k, name, own["steps"], errors) for k, (name, errors) in enumerate(series.items())],
        axis("gaps of up to this many steps", type="log", tickvals=own["steps"].tolist()),
        log_axis("mean error" + f", {unit}" * bool(unit), own[["error", "linear_error"]]),
        height=210,
    )


def _spectrum(data: ReportData, column: int) -> Figure | None:
    """Welch's estimate, with the fill and with straight lines, and where nothing was lost."""
    (record, all_flags), notes = data.unthinned, data.summary.prepared.notes
    longest = int(np.diff(record.bounds).max())
    if not record.step or record.step > VIBRATION_STEP or "steps_seconds" in notes:
        return None
    size = min(2 ** int(np.log2(max(longest // 8, 1))), WINDOWS[1])
    values, flags = record.values[:, column], all_flags[:, column]
    if size < WINDOWS[0] or not (flags == Flag.MEASURED).any():
        return None
    starts = np.concatenate(
        [np.arange(rows.start, rows.stop - size + 1, size // 2) for rows in record.segments]
    )
    windows = starts[:: -(-len(starts) // MOST_WINDOWS), None] + np.arange(size)
    filled = flags == Flag.FILLED
    gappy = Record(np.where(filled, np.nan, values)[:, None], record.elapsed, record.bounds, ())
    lines = interpolate(gappy)[:, 0]
    windows = windows[np.isfinite((values + lines)[windows]).all(axis=1)]
    series = {"as filled": values[windows]}
    if filled[windows].any():
        series["with straight lines"] = lines[windows]
        series["windows without a gap"] = values[windows[~filled[windows].any(axis=1)]]
    powers = {name: _power(each, record.step) for name, each in series.items() if len(each) > 3}
    if "as filled" not in powers:
        return None
    hertz, unit = np.fft.rfftfreq(size, record.step)[1:], record.channels[column].unit
    return figure(
        [styled(k, name, hertz, power, "lines") for k, (name, power) in enumerate(powers.items())],
        axis("Hz"),
        log_axis(f"({unit})²/Hz" if unit else "power per Hz", powers["as filled"]),
        height=210,
    )


def _power(windows: Floats, step: float) -> Floats:
    from scipy.signal import periodogram

    return np.asarray(periodogram(windows, 1 / step, "hann")[1].mean(axis=0)[1:])
