"""The bridge study on any record: five methods × five rates and the rank sweep, beside auto."""

from dataclasses import replace
from itertools import product

import numpy as np
from study import arguments, compare, reading, save, show

from gapmend import methods, simulation
from gapmend.inputs.prepared import prepare

# The study removes a share and then tests on a fifth of the rest, so the fit loses both.
REMOVED = {round(rate + 0.2 * (1 - rate), 2): rate for rate in (0.1, 0.3, 0.5, 0.7, 0.9)}
SWEPT_AT = 0.6
PUBLISHED_SIZE = 1e-3  # of the accelerations that the published rates were chosen for
PLAIN_RATES = (3e-3, 1e-2, 3e-2)
RATES = {"rlft": (3e-4, 1e-3, 3e-3), "lft": PLAIN_RATES, "mf": PLAIN_RATES, "als": (None,)}
RIDGES = (1e-3, 3e-2, 3e-1)
SEARCH_EPOCHS = 200


def at_published_size(prepared):
    values = prepared.record.values - np.nanmean(prepared.record.values, axis=0)
    record = prepared.record.with_values(values * PUBLISHED_SIZE / np.nanstd(values))
    channels = tuple(replace(channel, unit="") for channel in record.channels)
    return replace(prepared, record=replace(record, channels=channels))


def candidates(name):
    """The same plain model on standardised readings, at several rates and ridges."""
    plain = {"preset": "paper", "standardise": True, "tolerance": 0, "epochs": SEARCH_EPOCHS}
    return {
        f"{name} {rate} {ridge}": methods.recipe_type(name)(
            **plain, ridge=ridge, **({"rate": rate} if rate else {})
        )
        for rate, ridge in product(RATES[name], RIDGES)
    }


def best_on_validation(found, names, loss):
    """The candidate whose curve, which never meets the test cells, gets lowest."""
    curves = {name: found.outcomes[name, loss].curves.values() for name in names}
    return min(names, key=lambda name: min(map(min, curves[name]), default=np.inf))


def with_tuned(published, prepared, given):
    """The comparison, joined by each tensor method at its best. Also RLFT's settings to sweep."""
    outcomes, recipes = dict(published.outcomes), dict(published.design.recipes)
    for name in RATES:
        tried = candidates(name)
        found = compare(prepared, given, tried, "random", REMOVED)
        for loss in found.design.losses:
            best = best_on_validation(found, tried, loss)
            outcomes[f"{name}, tuned", loss] = found.outcomes[best, loss]
            if (loss.rate, loss.repeat) == (SWEPT_AT, 1):
                recipes[f"{name}, tuned"] = tried[best]
    return replace(published, outcomes=outcomes, design=replace(published.design, recipes=recipes))


def main():
    parser = arguments(__doc__, repeats=1)
    parser.add_argument("--lstm-epochs", type=int, default=1000)
    given = parser.parse_args()
    simulated = given.record == "simulated"
    data = simulation.bridge(sensors=18, runs=5).readings if simulated else given.record
    prepared = at_published_size(prepare(data, **reading(given)))
    compared = {name: methods.recipe_type(name)(preset="paper") for name in RATES}
    compared["lstm"] = methods.LSTM(preset="paper", epochs=given.lstm_epochs)
    found = compare(prepared, given, compared | {"auto": "auto"}, "random", REMOVED)
    found = with_tuned(found, prepared, given)
    for title, column in (
        ("RMSE over linear's", "relative_rmse"),
        ("MAE over linear's", "relative_mae"),
        ("Best epoch", "best_epoch"),
        ("Epochs run", "epochs"),
        ("Processor seconds", "cpu_seconds"),
    ):
        show(title, found.scores, column, lambda row: f"{REMOVED[row.rate]:.0%}")
    rlft = found.design.recipes["rlft, tuned"]
    ranks = {f"rank {rank}": rlft.model_copy(update={"rank": rank}) for rank in range(3, 10)}
    sweep = compare(prepared, given, ranks, "random", SWEPT_AT)
    show("Tuned RLFT: RMSE over linear's", sweep.scores, "relative_rmse", lambda row: "50%")
    save(found, given, "bridge-study")
    save(sweep, given, "rank-sweep")


if __name__ == "__main__":
    main()
