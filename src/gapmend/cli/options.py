"""The options that commands share, declared once."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gapmend.methods import METHODS
from gapmend.support.errors import InputError

if TYPE_CHECKING:
    from gapmend.inputs.covariates.other_files import OtherFiles
    from gapmend.methods.contract import Recipe

Inputs = Annotated[list[str], Argument(metavar="IN...", help="Files, folders or globs.")]
MethodName = Annotated[
    str,
    Option(
        "--method",
        metavar="NAME",
        help=f"One of: {', '.join(METHODS)}; or a file from gapmend tune.",
    ),
]
MethodSettings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the method. Repeatable."),
]
MaxGap = Annotated[
    str | None,
    Option(
        "--max-gap",
        metavar="LENGTH",
        help="The longest gap to fill: a duration (6h) or a count of steps (12). "
        "By default, a tenth of the record.",
    ),
]
Edges = Annotated[
    bool, Option("--edges", help="Also fill gaps at either end, which are forecasts.")
]
Level = Annotated[
    float,
    Option(
        "--level",
        help="How often an interval should contain the true value: 0.9 is nine times in ten.",
    ),
]
Seed = Annotated[int, Option("--seed", help="The same input and seed give the same output.")]
SiteFile = Annotated[
    Path | None,
    Option(
        "--site",
        metavar="FILE",
        help="A file of what you know of the sensors: kinds, limits, triggers, events.",
    ),
]
Covariates = Annotated[
    list[str] | None,
    Option(
        "--covariates",
        metavar="FILE...",
        help="Other files of the site, such as the weather, on any clock. They inform the "
        "estimates, and are not in the outputs.",
    ),
]
NoCovariates = Annotated[
    bool, Option("--no-covariates", help="Leave out the covariates that the site file lists.")
]
Device = Annotated[
    str, Option("--device", metavar="auto|cpu|cuda|mps", help="Where a network is trained.")
]
AsRuns = Annotated[
    bool,
    Option(
        "--as-runs",
        help="The files are separate recordings of the same sensors, such as load tests: "
        "learn from all.",
    ),
]
Report = Annotated[bool, Option("--report", help="Also write a report, as one HTML file.")]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier outputs that differ.")]
Whole = Annotated[
    bool, Option("--whole", help="Score all of a record of over a million cells, not a sample.")
]
Join = Annotated[
    bool, Option("--join", help="The files are one logger's: make one record of them.")
]
ReplaceSuspects = Annotated[
    bool,
    Option(
        "--replace-suspects",
        help="Replace suspect readings (spikes, error codes, stuck values) by estimates.",
    ),
]

_MANY = list[str]
# The fields of `ReadOptions`: (type, placeholder, help).
READING: dict[str, tuple[Any, str, str]] = {
    "time": (_MANY, "COLUMN", "The time column. Repeat it for a date and a time of day."),
    "date_order": (str, "dmy|mdy|ymd", "The order of day, month and year."),
    "time_unit": (str, "UNIT", "What numeric times are: ns, us, ms, s, min, h, d, w, mo, yr, "
                  "epoch, epoch-ms, epoch-us, epoch-ns, excel, matlab, mjd, jd, j2000 or year."),
    "timezone": (str, "ZONE", "The logger's zone, such as Europe/Zurich or +01:00."),
    "rate": (float, "HZ", "Rows per second, for a file with no times or with rounded ones."),
    "missing": (_MANY, "MARK", "A further mark for no reading, as in --missing=-9999. Repeatable."),
    "channels": (_MANY, "COLUMN", "Only this column is a channel. Repeatable."),
    "carry": (_MANY, "COLUMN", "Never fill this column. Repeatable."),
    "sensor": (_MANY, "COLUMN", "The column that names the sensor, in a table with a row for each "
               "sensor and time. Repeatable."),
    "runs": (str, "COLUMN", "The column that names each row's recording, such as a load test."),
    "clocks": (str, "one", "Every channel is due in every row, even one that is read less often."),
    "separator": (str, "CHAR", "The character between cells, or tab, or space."),
    "decimal": (str, ".|,", "The decimal mark."),
    "encoding": (str, "NAME", "The text encoding, such as cp1250."),
    "header_line": (int, "N", "The line that holds the names, or 0 for none."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "dataset": (_MANY, "NAME", "A series or group in a binary file. Repeatable."),
}  # fmt: skip


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every reading option. It receives those that were set in `**reading`."""

    @wraps(command)
    def run(**given: Any) -> None:
        command(
            **{
                key: value
                for key, value in given.items()
                if key not in READING or value not in (None, [])
            }
        )

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "reading"
    ]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, Option(f"--{name.replace('_', '-')}", metavar=placeholder, help=text)
            ],
        )
        for name, (kind, placeholder, text) in READING.items()
    ]
    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own + added}
    return run


def other_files(names: list[str] | None, none: bool) -> "OtherFiles":
    """What `--covariates` and `--no-covariates` ask for."""
    from gapmend.inputs.covariates.other_files import OtherFiles
    from gapmend.jobs.planning import find_inputs

    if names and none:
        raise InputError("Give either --covariates or --no-covariates.")
    # A file that is named is never skipped in silence, as gapmend's outputs in a folder are.
    found = [path for name in names or () for path in find_inputs([name])[0]]
    return OtherFiles(tuple(found), wanted=not none)


def value_of(text: str) -> Any:
    """A number, truth value or list as JSON reads it, and anything else as text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def recipe_from(method: str, settings: list[str] | None, device: str = "auto") -> "Recipe":
    """The method that `--method`, `--set` and `--device` describe."""
    from gapmend.api.tuned import method_and_settings

    kind, given = method_and_settings(method)
    for setting in settings or ():
        key, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as rank=5, not {setting!r}.")
        given[key.strip().replace("-", "_")] = value_of(text)
    if "device" in kind.model_fields:
        given.setdefault("device", device)
    elif device not in ("auto", "cpu"):
        raise InputError(f"Only the networks train on {device}. Leave --device out.")
    return kind(**given)
