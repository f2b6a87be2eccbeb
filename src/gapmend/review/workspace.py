"""A site under review. The server holds all of it, so every tab shows the same."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gapmend.io.drafts import sweep
from gapmend.review.commands import Command, carry_out, outputs_of
from gapmend.review.inputs import Inputs, Options, stamp_of
from gapmend.review.site_files import SiteFiles
from gapmend.review.site_fill import SiteFill
from gapmend.review.site_view import SiteView
from gapmend.review.trial import Trial
from gapmend.review.worker import Worker
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

PAINTING = 0.7  # seconds that the page has the processor to itself, before a new fit
WRITING = "Writing the files"
CANCELLED = "The fill was cancelled."


class Workspace:
    """Whatever changes it holds `lock`, and then raises `version` for the pages to notice."""

    def __init__(self, files: SiteFiles) -> None:
        self.files, self.options = files, Options()
        self.lock, self.version = threading.RLock(), 0
        self.inputs: Inputs | None = None  # as they are now; `fill` may be of earlier ones
        self.fill: SiteFill | None = None
        self.view, self.drawing = SiteView(), 0  # the latter counts the views
        self.trial: tuple[Trial, Floats] | None = None
        self.outputs: list[Path] = []  # that were written from the inputs as they are now
        self.written: dict[Path, Any] = {}  # each output's stamp, as this review left it
        self.errors = {"inputs": "", "fill": "", "request": ""}
        self.workers = {"fill": Worker(), "request": Worker()}
        self._waiting: tuple[str, Callable[[], None]] | None = None  # for the real fill

    @property
    def standing(self) -> str:
        """Of the fill that is shown."""
        if self.fill is None:
            return "none"
        if self.inputs is None or self.fill.inputs.numbers != self.inputs.numbers:
            return "outdated"
        return "provisional" if self.fill.is_provisional else "final"

    @property
    def commands(self) -> list[Command]:
        return self.fill.commands(self.inputs) if self.fill and self.inputs else []

    def jobs(self) -> list[dict[str, Any]]:
        jobs = [{"name": name, **vars(job)} for name, w in self.workers.items() if (job := w.job)]
        if waiting := self._waiting:
            jobs.append({"name": "request", "doing": waiting[0], "step": "waiting", "share": None})
        return jobs

    def changed(self) -> None:
        self.version += 1

    def update(self) -> None:
        """Catch up with the files, whoever changed them."""
        with self.lock:
            before, fault = self.inputs, ""
            try:
                self.inputs = Inputs.of(self.files, self.options) if self.files.folder else None
            except (InputError, OSError) as error:
                self.inputs, fault = None, str(error)
            if (before, self.errors["inputs"]) == (self.inputs, fault):
                return
            self.errors["inputs"], self.outputs = fault, []
            if (job := self.workers["request"].job) and job.doing == WRITING:
                self.cancel("request")
                self.errors["request"] = (
                    "Something changed while the files were being written. Write them again."
                )
            if self.inputs is None:
                self.cancel("fill")
                self.errors["fill"] = ""
            elif before is None or before.numbers != self.inputs.numbers:
                self.workers["fill"].cancel()
                if provisional := self.fill and self.fill.provisional(self.inputs):
                    self._show(provisional)
                self.refill(PAINTING * bool(provisional))
            elif self.fill and self.standing != "outdated":
                self._show(self.fill.answered_by(self.inputs))
            self.changed()

    def refill(self, after: float = 0) -> None:
        with self.lock:
            if self.inputs:
                self.errors["fill"], self.trial = "", None
                work = partial(SiteFill.of, self.inputs, self.fill.readings if self.fill else ())
                self.workers["fill"].start("Filling", work, self._filled, after)
                self.changed()

    def _filled(self, fill: SiteFill | None, error: str) -> None:
        with self.lock:
            is_first, self.errors["fill"] = not self.view.loggers, error
            if fill and self.inputs and fill.inputs.numbers == self.inputs.numbers:
                self._show(fill.answered_by(self.inputs))
            elif fill:
                return
            waiting, self._waiting = self._waiting, None
            if waiting and fill:
                self._attempt(waiting[1])
            self.changed()
        if fill and is_first:
            self._warm_up(fill)

    def _warm_up(self, fill: SiteFill) -> None:
        """Load the compiled kernels now, and not at the first decision."""
        threading.Thread(target=fill.provisional, args=(fill.inputs,), daemon=True).start()

    def _show(self, fill: SiteFill) -> None:
        if fill.loggers is not self.view.loggers:
            self.view, self.drawing = SiteView(fill.loggers), self.drawing + 1
        self.fill = fill

    def start_again(self) -> None:
        """With no file, for another site."""
        with self.lock:
            for name in self.workers:
                self.cancel(name)
            self.files, self.options, self.view = SiteFiles(self.files.home), Options(), SiteView()
            self.inputs = self.fill = self.trial = None
            self.outputs, self.written, self.errors = [], {}, dict.fromkeys(self.errors, "")

    def cancel(self, name: str) -> None:
        with self.lock:
            if name == "fill" and self.workers[name].job:
                self.errors[name] = CANCELLED
            self._waiting = None
            self.workers[name].cancel()
            if name == "request":
                self._sweep()
            self.changed()

    def when_filled(self, doing: str, request: Callable[[], None]) -> None:
        """Nothing is handed over from a provisional fill."""
        with self.lock:
            self._check_free()
            if self.standing == "final":
                request()
            elif self.workers["fill"].job:
                self._waiting = doing, request
            else:
                raise InputError("There is no finished fill to work from. Fill again first.")

    def request(self, doing: str, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Start long work that the user asked for."""

        def finished(result: Any, error: str) -> None:
            with self.lock:
                self.errors["request"] = error
                if not error:
                    self._attempt(partial(then, result))
                self.changed()

        with self.lock:
            self._check_free()
            self.errors["request"] = ""
            self.workers["request"].start(doing, work, finished)
            self.changed()

    def _check_free(self) -> None:
        job = self.workers["request"].job
        if doing := job.doing if job else self._waiting and self._waiting[0]:
            raise InputError(f"{doing} is still under way. Wait for it, or cancel it.")

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (InputError, OSError) as error:
            self.errors["request"] = str(error)

    def replaced(self) -> list[Path]:
        """The files that writing would replace, other than those just as this review wrote them."""
        paths = [path for outputs in outputs_of(self.commands) for path in outputs.paths]
        if links := [path for path in paths if path.is_symlink()]:
            raise InputError(f"Cannot write {links[0]}: it is a link to another file. Remove it.")
        return [path for path in paths if stamp_of(path) not in (None, self.written.get(path))]

    def write(self, agreed: list[Path]) -> None:
        """The outputs, by the commands' own code. The user has `agreed` to replace some files."""
        if unasked := [path.name for path in self.replaced() if path not in agreed]:
            raise InputError(f"{unasked[0]} is already there. Write the files again to replace it.")
        if not (commands := self.commands):
            raise InputError("There is no file to fill.")
        inputs = self.inputs

        def note(_: None) -> None:
            paths = [path for each in outputs_of(commands) for path in each.written()]
            self.written |= {path: stamp_of(path) for path in paths}
            self.outputs = paths if inputs == self.inputs else []

        self.request(WRITING, partial(carry_out, commands), note)

    def _sweep(self) -> None:
        with suppress(InputError):
            sweep([path for outputs in outputs_of(self.commands) for path in outputs.paths])

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()
        self._sweep()
