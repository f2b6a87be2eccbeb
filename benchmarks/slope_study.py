"""The slope study on any record: five methods × two patterns × four rates, beside auto."""

from study import arguments, compare, reading, save, show

from gapmend import methods, simulation
from gapmend.inputs.prepared import prepare

RATES = (0.01, 0.03, 0.05, 0.1)


def networks(full, epochs):
    """The study's preparation, on the published networks or on ones that a CPU trains quickly."""
    sizes = {"preset": "paper"} if full else {"masking": "points", "epochs": epochs}
    names = ("saits", "imputeformer", "brits")
    return {name: methods.recipe_type(name)(scaling="minmax", **sizes) for name in names}


def main():
    parser = arguments(__doc__, repeats=3)
    parser.add_argument("--full", action="store_true", help="the published sizes: hours on a CPU")
    parser.add_argument("--epochs", type=int, default=20, help="of 100 batches, without --full")
    given = parser.parse_args()
    data = simulation.slope().readings if given.record == "simulated" else given.record
    compared = {"mean": "mean", "linear": "linear", **networks(given.full, given.epochs)}
    found = compare(
        prepare(data, **reading(given)),
        given,
        compared | {"auto": "auto"},
        ["random", "block"],
        RATES,
    )
    for title, column in (
        ("MAE over linear's", "relative_mae"),
        ("RMSE over linear's", "relative_rmse"),
        ("Median error over linear's", "relative_median_error"),
        ("Processor seconds", "cpu_seconds"),
    ):
        show(title, found.scores, column, lambda row: f"{row.pattern} {row.rate:.0%}")
    save(found, given, "slope-study")


if __name__ == "__main__":
    main()
