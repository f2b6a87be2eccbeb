"""Where many pieces of work run: on threads, on processes, or on a Dask cluster."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gapmend.support import progress
from gapmend.support.compute import Item, Output, as_worker, cores, one_blas_thread
from gapmend.support.errors import InputError, import_extra

CONNECT_SECONDS = 10


class WorkerDied(InputError):
    """The process that held a piece of work ended, most often for want of memory."""


@dataclass(frozen=True)
class Workers:
    """Each worker keeps to one core, so results are the same wherever they are computed."""

    executor: Executor
    count: int
    remote: bool = False  # they are other processes, so the work and its items are pickled
    deaths: tuple[type[Exception], ...] = ()  # how the executor says that a worker was lost

    def submit(self, work: Callable[[Item], Output], item: Item) -> "Future[Output]":
        return self.executor.submit(_remotely if self.remote else as_worker, work, item)

    def result(self, future: "Future[Output]") -> Output:
        try:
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

    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, _ignore_interrupts) as pool:
        try:
            yield Workers(pool, count, remote=True, deaths=(BrokenProcessPool,))
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.kill()
            raise


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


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
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        count = sum(client.nthreads().values())
        deaths = (distributed.KilledWorker,)
        yield Workers(client.get_executor(pure=False), count, remote=True, deaths=deaths)
