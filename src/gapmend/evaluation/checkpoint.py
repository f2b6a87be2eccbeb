"""Finished cells on disk, so that an interrupted comparison resumes."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from os import PathLike
from pathlib import Path

from gapmend import __version__
from gapmend.evaluation.cell import CellScores, Task, run_cell
from gapmend.io.atomic import check_writable
from gapmend.record.record import Record
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError
from gapmend.support.workers import WorkerDied, Workers

HEADING = b'{"gapmend": "journal"}'
AHEAD = 16  # cells for each worker, so that one slow method does not leave the others idle


def _trial_key(record: Record, hidden: Bools) -> str:
    """A digest of the readings, of all that is known of them, and of which are hidden."""
    about = (__version__, record.channels, record.step, record.origin, record.runs, record.rulings)
    digest = hashlib.sha256(repr(about).encode())
    for array in (record.values, record.elapsed, record.bounds, hidden):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _awaited(workers: Workers, future: "Future[CellScores]") -> CellScores:
    try:
        return workers.result(future)
    except WorkerDied as error:
        return CellScores(failure=str(error))


class Checkpoint:
    """A file with a line for each finished cell. Without a path, nothing outlives the run."""

    def __init__(self, file: str | PathLike[str] | None) -> None:
        self.path = path = None if file is None else Path(file).expanduser()
        self.resumed = 0  # the cells that did not need running
        self._done: dict[tuple[str, str], CellScores] = {}
        if path is None:
            return
        check_writable([path])
        heading, *lines = (path.read_bytes() if path.exists() else b"").split(b"\n")
        if not heading and not lines:
            self._append(HEADING)
        elif heading != HEADING:
            raise InputError(f"{path} is not gapmend's journal. Move it, or choose another name.")
        for line in lines:
            with suppress(ValueError, TypeError):  # an interruption can cut a line short
                trial, task, outcome = json.loads(line)
                self._done[trial, task] = CellScores(**outcome)

    def run(
        self,
        record: Record,
        trials: Iterable[tuple[Bools, Sequence[Task]]],
        workers: Workers | None = None,
    ) -> Iterator[CellScores]:
        """The outcome of each task on its hidden readings, in order.

        A failure is not kept: its cause may be gone by the next run.
        """
        waiting: deque[tuple[tuple[str, str], Callable[[], CellScores] | None]] = deque()
        ahead = AHEAD * workers.count if workers else 0
        for hidden, tasks in trials:
            trial = _trial_key(record, hidden)
            for task in tasks:
                key, cell = (trial, repr(task)), partial(run_cell, record, hidden)
                if key in self._done:
                    waiting.append((key, None))
                elif workers:
                    waiting.append((key, partial(_awaited, workers, workers.submit(cell, task))))
                else:
                    waiting.append((key, partial(cell, task)))
                if len(waiting) > ahead:
                    yield self._outcome(*waiting.popleft())
        yield from (self._outcome(*each) for each in waiting)

    def _outcome(self, key: tuple[str, str], work: Callable[[], CellScores] | None) -> CellScores:
        if work is None:
            self.resumed += 1
            return self._done[key]
        outcome = work()
        if not outcome.failure:
            self._done[key] = outcome
            self._append(b"\n" + json.dumps([*key, asdict(outcome)]).encode())
        return outcome

    def _append(self, text: bytes) -> None:
        if self.path is not None:
            try:
                with self.path.open("ab") as file:
                    file.write(text)
            except OSError as error:
                raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None
