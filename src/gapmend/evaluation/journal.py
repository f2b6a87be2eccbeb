"""Finished cells on disk, so that an interrupted comparison resumes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from gapmend import __version__
from gapmend.errors import InputError
from gapmend.evaluation.cell import Outcome, Task, run_cell
from gapmend.files.staging import check_writable
from gapmend.record import Bools, Record

HEADING = b'{"gapmend": "journal"}'


def _trial_key(record: Record, hidden: Bools) -> str:
    """A digest of the readings, of all that is known of them, and of which are hidden."""
    about = (__version__, record.channels, record.step, record.origin, record.runs, record.rulings)
    digest = hashlib.sha256(repr(about).encode())
    for array in (record.values, record.elapsed, record.bounds, hidden):
        digest.update(array.tobytes())
    return digest.hexdigest()


class Journal:
    """A file with a line for each finished cell. Without a path, nothing outlives the run."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.resumed = 0  # the cells that did not need running
        self._done: dict[tuple[str, str], Outcome] = {}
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
                self._done[trial, task] = Outcome(**outcome)

    def run(self, record: Record, hidden: Bools, tasks: Sequence[Task]) -> Iterator[Outcome]:
        """Each task's outcome. A failure is not kept: its cause may be gone by the next run."""
        trial = _trial_key(record, hidden)
        for task in tasks:
            key = trial, repr(task)
            if key in self._done:
                self.resumed += 1
                yield self._done[key]
                continue
            outcome = run_cell(record, hidden, task)
            if not outcome.failure:
                self._done[key] = outcome
                self._append(b"\n" + json.dumps([*key, asdict(outcome)]).encode())
            yield outcome

    def _append(self, text: bytes) -> None:
        if self.path is not None:
            try:
                with self.path.open("ab") as file:
                    file.write(text)
            except OSError as error:
                raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None
