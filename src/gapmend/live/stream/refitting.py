"""When to fit a stream's model again. Another process does it, so that intake goes on."""

import logging
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import Future
from threading import Thread

import numpy as np

from gapmend.engine.drift_check import HoldoutScores
from gapmend.engine.model import Model
from gapmend.engine.policy import Policy
from gapmend.engine.saved_model import SavedModel
from gapmend.live.stream.window import Window
from gapmend.methods.contract import Recipe
from gapmend.record.gaps import GapKind
from gapmend.record.record import Record
from gapmend.rehearsal.blend import SCORES
from gapmend.screening.cleaning import clean
from gapmend.support.errors import InputError

FIRST_FIT = 128  # rows
CHECKED_ROWS = 1000  # between checks for drift, and the fewest that may replace a given model
CHECKED_SECONDS = 30.0  # between checks, at least
HIDDEN_SHARE = 0.05
DRIFT = 1.5  # times the error in rehearsal, both relative to straight lines

log = logging.getLogger(__name__)


def drift(model: Model, record: Record) -> float:
    """The error on some hidden readings over that in rehearsal, each against straight lines."""
    rng, cleaned = np.random.default_rng(model.seed), clean(record)
    hidden = np.zeros_like(record.known)
    hidden[:, model.columns] = rng.random((len(record), len(model.columns))) < HIDDEN_SHARE
    found = HoldoutScores.of(model, cleaned, hidden & cleaned.record.known, Policy.level)
    now = found.error, found.linear_error
    scores = model.blend.scores[:, GapKind.SHORT]
    then = [scores[:, SCORES.index(name)] for name in ("error", "linear_error")]
    usable = np.all([each > 0 for each in (*now, *then)], axis=0)
    ratios = (now[0] * then[1])[usable] / (now[1] * then[0])[usable]
    return float(np.exp(np.log(ratios).mean())) if usable.any() else 1.0


class Refitter:
    """Fits whenever the rows have doubled while warming up, every `every` rows, and on drift."""

    def __init__(self, window: Window, warming: bool, every: int | None, wait: bool) -> None:
        self._window, self._every, self._wait = window, every, wait
        self._next_growth = FIRST_FIT if warming else np.inf
        self._since_fit = self._since_check = 0
        self._fit: Future[Model] | None = None

    def advance(self, model: Model) -> Model | None:
        """A row has passed. Gives a new model if one is ready."""
        self._since_fit += 1
        self._since_check += 1
        if self._fit is None and (cause := self._cause(model)):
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

    def _cause(self, model: Model) -> str:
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
        grown = drift(model, recent)
        return f"errors are {grown:.1f} times those in rehearsal" if grown > DRIFT else ""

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
