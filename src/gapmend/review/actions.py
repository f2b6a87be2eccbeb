"""Everything that the page can ask. Each action's arguments are those of its request."""

from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from starlette.responses import FileResponse, Response

from gapmend.inputs.prepared import Prepared
from gapmend.methods.registry import METHODS
from gapmend.record.channel import Watched
from gapmend.record.frequency import Frequency
from gapmend.results.outputs import REPORT_SUFFIX
from gapmend.results.period import Period
from gapmend.review import edits
from gapmend.review.deciding import moment_text
from gapmend.review.drivers import drivers_of
from gapmend.review.finding_rows import Json, findings_data
from gapmend.review.guards import REPORT_POLICY
from gapmend.review.inputs import Options, stamp_of
from gapmend.review.page_data import site_data
from gapmend.review.site_view import MOST_POINTS
from gapmend.review.trial import Trial
from gapmend.review.workspace import WRITING, Workspace
from gapmend.support.errors import InputError


def status(work: Workspace) -> Json:
    if work.lock.acquire(blocking=False):  # progress is still told while a decision is in hand
        try:
            work.update()
        finally:
            work.lock.release()
    jobs = work.jobs()  # first, since a job raises the version before it ends
    return {"jobs": jobs, "version": work.version}


def site(work: Workspace) -> Json:
    with work.lock:
        return site_data(work)


def findings(
    work: Workspace, shelf: str, code: str = "", part_of: int | None = None, most: int = 100
) -> Json:
    return findings_data(work.view, shelf, code, part_of, most)


def finding(work: Workspace, id: int) -> Json:
    """Where it is in the list."""
    view = work.view
    (shelf,) = view.chosen([id])["shelf"]
    return {"shelf": shelf, "place": view.findings.query("shelf == @shelf").index.get_loc(id)}


def figure(
    work: Workspace,
    channel: str,
    show: Watched = "value",
    start: float | None = None,
    end: float | None = None,
) -> Json:
    view, tried = work.view, work.trial
    sensor, span = view.sensor(channel), None if start is None or end is None else (start, end)
    plot, remark = sensor.plot(show)
    drawn = plot.figure(span or view.extent, MOST_POINTS)
    drawn["note"] = f"{remark} {drawn['note']}"
    drawn["change"] = sensor.change(span or view.extent)
    drawn["layout"]["meta"]["whole"] = view.extent
    if tried and not remark and channel in tried[0].keys:
        drawn["data"] += tried[0].traces(sensor, tried[1], span)
    return drawn


def stretch(
    work: Workspace,
    channel: str,
    start: float | None = None,
    end: float | None = None,
    suggest: bool = False,
) -> Json:
    span = work.view.extent if start is None or end is None else (min(start, end), max(start, end))
    first, last, run = work.view.stretch(work.view.sensor(channel), span, suggest)
    return {"start": moment_text(first), "end": moment_text(last, is_end=True), "run": run}


def drivers(work: Workspace, channel: str) -> list[str]:
    view = work.view
    return [channel, *(each.key for each in drivers_of(view.sensor(channel), view))]


def output(work: Workspace, name: str) -> Response:
    return FileResponse(_written(work, name), filename=name, media_type="application/octet-stream")


def report(work: Workspace, name: str) -> Response:
    if not name.endswith(REPORT_SUFFIX):
        raise InputError(f"{name} is not a report.")
    return FileResponse(_written(work, name), headers={"Content-Security-Policy": REPORT_POLICY})


def _written(work: Workspace, name: str) -> Path:
    """Only what was written from the inputs as they are now, and has not been touched since."""
    work.update()
    for path in work.outputs:
        if path.name == name and not path.is_symlink() and stamp_of(path) == work.written[path]:
            return path
    raise InputError(f"{name} is not an up-to-date output of this site. Write the files again.")


def _editing(edit: Callable[..., list[str]]) -> Callable[..., Any]:
    """Answers once the edit can be drawn, with the open findings that it also acknowledged."""

    @wraps(edit)
    def action(work: Workspace, *arguments: Any, **given: Any) -> Any:
        with work.lock:
            work.update()
            before = work.view.findings.query("shelf == 'open'").index
            ids = edit(work, *arguments, **given)
            work.update()
            settled = work.view.findings.query("shelf == 'settled'").index.intersection(before)
            chosen = given.get("findings", settled)
            return {"ids": ids, "also": len(settled.difference(chosen))}

    return action


def keep(work: Workspace, draft: Path, name: str) -> None:
    with work.lock:
        work.files.keep(draft, name)
        work.update()


def reopen(work: Workspace, name: str) -> None:
    with work.lock:
        work.files.reopen(name)
        work.update()


def start_again(work: Workspace) -> None:
    work.start_again()


def options(work: Workspace, keys: dict[str, Any]) -> None:
    with work.lock:
        new = Options.checked(work.options.model_dump() | keys, "The options")
        for logger in work.view.loggers:
            if not logger.helps and (new.start or new.end):
                _check_period(logger.filled.whole.prepared, new)
        period = new.period or work.view.usual_period
        if ":" in period:
            raise InputError("Give the figures' period as day, week, month, year, or such as 6h.")
        Frequency.of(period)
        work.options = new.model_copy(update={"period": period})
        work.update()


def _check_period(prepared: Prepared, options: Options) -> None:
    try:
        Period.of(prepared, options.start, options.end)
    except InputError:
        clock = prepared.grid.clock
        form = (
            "a month, a day or a time, such as 2024-03 or 2024-03-31" if clock.dated else "seconds"
        )
        raise InputError(
            "Separate recordings have no common period."
            if prepared.record.runs
            else f"That is no period of the record, which runs from {clock.label(0)} to "
            f"{clock.label(-1)}. Give {form}."
        ) from None


def trial(
    work: Workspace,
    channels: Annotated[list[str], Field(min_length=1)],
    start: str,
    end: str,
    method: str,
    run: int = 0,
) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}.")
    first, last = (edits.moment_of(work, text) for text in (start, end))
    hidden = Trial.of(list(map(work.view.sensor, channels)), first, last, run, method)

    def show(found: Any) -> None:
        work.trial = hidden, found

    work.request(f"Testing {method}", hidden.run, show)


def close_trial(work: Workspace) -> None:
    with work.lock:
        work.trial = None
        work.changed()


def save(work: Workspace, overwrite: bool = False) -> Json:
    """Without `overwrite`, it only names any files that would be replaced."""
    with work.lock:
        work.update()
        if (replaced := work.replaced()) and not overwrite:
            return {"replaces": [path.name for path in replaced]}
        work.when_filled(WRITING, partial(work.write, replaced))
        return {"replaces": []}


def cancel(work: Workspace, name: Literal["fill", "request"]) -> None:
    work.cancel(name)


def retry(work: Workspace) -> None:
    work.refill()


def dismiss(work: Workspace) -> None:
    with work.lock:
        work.errors["request"] = ""
        work.changed()


_EDITS: tuple[Callable[..., Any], ...] = (
    edits.settle,
    edits.rule,
    edits.sensor,
    edits.heading,
    edits.reading,
    edits.role,
    edits.undo,
)
_OTHERS: tuple[Callable[..., Any], ...] = (
    reopen,
    start_again,
    options,
    trial,
    close_trial,
    save,
    cancel,
    retry,
    dismiss,
)
READING: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (status, site, findings, finding, figure, stretch, drivers, output, report)
}
CHANGING: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (*map(_editing, _EDITS), *_OTHERS)
}
