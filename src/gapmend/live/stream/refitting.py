"""When to fit a stream's model again. Another process does it, so that intake goes on."""

import logging
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Collection
from concurrent.futures import Future
from threading import Thread

import numpy as np

from gapmend.engine.model import Model
from gapmend.engine.saved_model import SavedModel
from gapmend.live.stream.window import Window
from gapmend.methods.contract import Recipe
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean
from gapmend.support.errors import InputError
from gapmend.support.text import listing

FIRST_FIT = 128  # rows
CHECKED_ROWS = 1000  # between looks for a cause, and the fewest that may replace a given model
CHECKED_SECONDS = 30.0  # between those looks, at least

log = logging.getLogger(__name__)


class Refitter:
    """Fits whenever the rows have doubled while warming up, every `every` rows, and on drift."""

    def __init__(self, window: Window, warming: bool, every: int | None, wait: bool) -> None:
        self._window, self._every, self._wait = window, every, wait
        self._next_growth = FIRST_FIT if warming else np.inf
        self._since_fit = self._since_check = 0
        self._fit: Future[Model] | None = None

    def advance(self, model: Model, misfits: Collection[str]) -> Model | None:
        """A row has passed. Gives a new model if one is ready. `misfits` are channels."""
        self._since_fit += 1
        self._since_check += 1
        if self._fit is None and (cause := self._cause(model, misfits)):
            record = self._window.record(self._window.readings.start)
            log.info("Fitting to the last %d rows: %s.", len(record), cause)
            self._since_fit = self._since_check = 0
            if np.isfinite(self._next_growth):
                full = len(record) == self._window.readings.size
                self._next_growth = np.inf if full else 2 * len(record)
            self._fit = self._started(record, model.recipe, model.seed)
        return self.finished(self._wait)

    def finished(self, wait: bool) -> Model | None:
        if self._fit is None or not (wait or self._fit.done()):
            return None
        fit, self._fit = self._fit, None
        try:
            return fit.result()
        except InputError as error:
            log.warning("The fit failed, so the model stays as it is. %s", error)
            return None

    def _cause(self, model: Model, misfits: Collection[str]) -> str:
        rows = self._window.readings
        if len(rows) >= min(self._next_growth, rows.size) and np.isfinite(self._next_growth):
            return "warming up"
        if len(rows) < min(CHECKED_ROWS, rows.size):
            return ""
        if self._every and self._since_fit >= self._every:
            return "on schedule"
        if self._since_check < max(CHECKED_ROWS, CHECKED_SECONDS / self._window.step):
            return ""
        self._since_check = 0
        recent = self._window.record(rows.stop - CHECKED_ROWS)
        if np.setdiff1d(clean(recent).modelled, model.columns).size:
            return "a channel that the model lacks has come to life"
        return f"the model fails in {listing(list(misfits))}" if misfits else ""

    def _started(self, record: Record, recipe: Recipe, seed: int) -> "Future[Model]":
        fit: Future[Model] = Future()
        if self._wait:
            _settle(fit, _fitted(record, recipe, seed))
            return fit
        # Unlike multiprocessing, this does not run the user's script again.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        stop = weakref.finalize(self, child.kill)

        def converse() -> None:
            answer, _ = child.communicate(pickle.dumps((record, recipe, seed)))
            stop.detach()
            failure = InputError(f"Its process ended with status {child.returncode}.")
            _settle(fit, failure if child.returncode else pickle.loads(answer))

        Thread(target=converse, daemon=True).start()
        return fit


def _settle(fit: "Future[Model]", outcome: Model | InputError) -> None:
    if isinstance(outcome, Model):
        fit.set_result(outcome)
    else:
        fit.set_exception(outcome)


def _fitted(record: Record, recipe: Recipe, seed: int) -> Model | InputError:
    try:
        return SavedModel.of(record, recipe, seed).model
    except InputError as error:
        return error


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    sys.stdout.buffer.write(pickle.dumps(_fitted(*pickle.load(sys.stdin.buffer))))
