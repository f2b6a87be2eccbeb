"""Long work in a process of its own, so it can be stopped at once and cannot stall the page."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import cloudpickle
import psutil

from gapmend.support import progress
from gapmend.support.errors import InputError
from gapmend.support.memory_cap import is_want_of_memory, lack_of_memory

DIED = "The work stopped unexpectedly, perhaps for want of memory. No decision was lost."

Work = Callable[[], Any]
Then = Callable[[Any, str], None]  # given the result, or None and what went wrong


@dataclass
class Job:
    """`step` and `share` tell of the innermost task that has reported its progress."""

    doing: str
    step: str = ""
    share: float | None = None
    started: bool = False


def message_of(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return lack_of_memory() if is_want_of_memory(error) else f"gapmend could not go on: {error!r}."


class Worker:
    """It does one job at a time. Its process is kept, with the libraries loaded, for the next."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._lock = threading.RLock()
        self._child: tuple[Any, Any] | None = None  # the process, and the pipe to it

    def start(self, doing: str, work: Work, then: Then, after: float = 0) -> None:
        """Replace the job in hand, with one that starts `after` some seconds."""
        with self._lock:
            self.cancel()
            self.job = job = Job(doing)
            timer = threading.Timer(after, self._follow, (job, work, then))
            timer.daemon = True
            timer.start()

    def warm(self) -> tuple[Any, Any]:
        """Start the process, unless it is waiting already."""
        with self._lock:
            if self._child is None or not self._child[0].is_alive():
                context = multiprocessing.get_context("spawn")
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(theirs,))
                process.start()
                theirs.close()
                self._child = process, ours
            return self._child

    def cancel(self) -> None:
        with self._lock:
            if self.job and self.job.started:
                self.close()
            self.job = None

    def close(self) -> None:
        with self._lock:
            self.job = None  # first, so that its end is not taken for a fault
            self._end_child()

    def _end_child(self) -> None:
        with self._lock:
            if self._child:
                process = self._child[0]
                with suppress(psutil.Error):
                    for helper in psutil.Process(process.pid).children(recursive=True):
                        helper.kill()
                process.kill()
                process.join()
            self._child = None

    def _follow(self, job: Job, work: Work, then: Then) -> None:
        with self._lock:
            if self.job is not job:
                return
            job.started, (_, pipe) = True, self.warm()
        try:
            pipe.send_bytes(cloudpickle.dumps(work))
            while (told := pipe.recv()) is not None:
                job.step, job.share = told
            outcome = pickle.loads(pipe.recv_bytes())
        except (EOFError, OSError):
            outcome = None, DIED
            with self._lock:  # a dying process still counts as alive, and must get no more work
                if self.job is job:
                    self._end_child()
        except Exception as error:
            outcome = None, message_of(error)
        try:
            if self.job is job:
                then(*outcome)
        finally:
            with self._lock:
                self.job = None if self.job is job else self.job


def _serve(pipe: Any) -> None:
    """In the worker: progress, then None, then the outcome, for each job that it is sent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the server, which ends this
    threading.Thread(target=_end_with_server, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            work = pipe.recv_bytes()
            try:
                with progress.shown_on(_reporting_to(pipe)):
                    outcome = cloudpickle.dumps((pickle.loads(work)(), ""))
            except Exception as error:
                outcome = pickle.dumps((None, message_of(error)))
            pipe.send(None)
            pipe.send_bytes(outcome)
            del work, outcome


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _reporting_to(pipe: Any) -> progress.Display:
    lock = threading.Lock()  # tasks advance on several threads

    def tell(step: str, share: float | None) -> None:
        with lock:
            pipe.send((step, share))

    @contextmanager
    def display(description: str, total: int) -> Iterator[progress.Advance]:
        done = count(1)
        tell(description, None)
        yield lambda: tell(description, next(done) / max(total, 1))
        tell("", None)

    return display
