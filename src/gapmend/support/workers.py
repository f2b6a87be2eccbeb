"""Where many pieces of work run: on threads, on processes, or on a Dask cluster."""

import logging
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from gapmend.support import progress
from gapmend.support.compute import Item, Output, as_worker, cores, one_blas_thread
from gapmend.support.errors import InputError, import_extra

CONNECT_SECONDS = 10
MOST_ON_WINDOWS = 61  # processes in one pool, since it cannot wait on more
_IGNORE_INTERRUPTS = signal.SIGINT, signal.SIG_IGN


class WorkerDied(InputError):
    """The process that held a piece of work ended, most often for want of memory."""


@dataclass(frozen=True)
class Workers:
    """Each worker keeps to one core, so results are the same wherever they are computed."""

    executor: Executor
    count: int
    remote: bool = False  # they are other processes, so the work and its items are pickled
    deaths: tuple[type[Exception], ...] = ()  # how the executor says that a worker was lost
    watch: Callable[[], AbstractContextManager[None]] = nullcontext  # explains a lost connection

    def submit(self, work: Callable[[Item], Output], item: Item) -> "Future[Output]":
        with self.watch():
            return self.executor.submit(_remotely if self.remote else as_worker, work, item)

    def result(self, future: "Future[Output]") -> Output:
        try:
            with self.watch():
                return future.result()
        except self.deaths:
            raise WorkerDied(
                "A worker stopped in mid-work, perhaps out of memory. Give the workers more."
            ) from None

    def map(
        self, work: Callable[[Item], Output], items: Iterable[Item], doing: str, total: int
    ) -> Iterator[Output]:
        """The results in order. Only a few are worked out ahead, which bounds the memory."""
        waiting: deque[Future[Output]] = deque()
        with progress.task(doing, total) as advance:
            try:
                for item in items:
                    waiting.append(self.submit(work, item))
                    if len(waiting) > 2 * self.count:
                        yield self.result(waiting.popleft())
                        advance()
                while waiting:
                    yield self.result(waiting.popleft())
                    advance()
            finally:
                for future in waiting:
                    future.cancel()


def _remotely(work: Callable[[Item], Output], item: Item) -> Output:
    one_blas_thread()
    pa.set_cpu_count(1)
    return as_worker(work, item)


@contextmanager
def threads() -> Iterator[Workers]:
    pool = ThreadPoolExecutor(cores())
    try:
        with one_blas_thread():
            yield Workers(pool, cores())
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    """For work that holds the interpreter lock. Ctrl-C reaches the parent, which ends them."""
    from concurrent.futures.process import BrokenProcessPool

    count = min(count, MOST_ON_WINDOWS) if sys.platform == "win32" else count
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    # A function of gapmend's would leave a child open to Ctrl-C while it imports the libraries.
    with ProcessPoolExecutor(count, context, signal.signal, _IGNORE_INTERRUPTS) as pool:
        try:
            yield Workers(pool, count, remote=True, deaths=(BrokenProcessPool,))
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
            raise


@contextmanager
def cluster(address: str | None) -> Iterator[Workers | None]:
    """The workers of a Dask scheduler, if one is named. It reruns what a lost worker held."""
    if address is None:
        yield None
        return
    distributed: Any = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. "
            "Give the address that `dask scheduler` printed."
        ) from None
    watch = partial(_watching, client, address)
    with _without_log("distributed"), _without_log("distributed.client"), client:
        try:
            with watch():
                client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
                count = sum(client.nthreads().values())
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        executor, deaths = client.get_executor(pure=False), (distributed.KilledWorker,)
        yield Workers(executor, count, remote=True, deaths=deaths, watch=watch)


@contextmanager
def _watching(client: Any, address: str) -> Iterator[None]:
    """Dask cancels all work when its scheduler goes, and then refuses more in several ways."""
    from distributed.comm.core import CommClosedError

    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise InputError(
            f"The Dask scheduler at {address} was lost in mid-work. Start it again, and repeat "
            "the command: finished files and scores are kept."
        ) from None


@contextmanager
def _without_log(name: str) -> Iterator[None]:
    """Dask logs a lost connection with its tracebacks, though the error says all that is needed."""
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        log.setLevel(level)
