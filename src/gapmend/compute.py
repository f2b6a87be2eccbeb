"""Compiled kernels, and running them on all cores with repeatable results."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, wraps
from operator import call
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")
Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math liberty except assuming that NaN and infinity never occur.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}

_in_worker = ContextVar("in_worker", default=False)
_own_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("own_pool", default=None)


def kernel(function: Function) -> Function:
    """Compile a plain function on arrays, cached on disk and free of the interpreter lock."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def cores() -> int:
    """The cores that the caller may use: one, inside a worker."""
    if _in_worker.get():
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Hold BLAS to one thread from now on or, in a `with`, until the block ends."""
    return _thread_pools().limit(limits=1, user_api="blas")


def on_one_blas_thread(function: Function) -> Function:
    """For work made of small products: BLAS's threads spin between them, and starve the rest."""

    @wraps(function)
    def limited(*arguments: Any, **named: Any) -> Any:
        with nullcontext() if _in_worker.get() else one_blas_thread():
            return function(*arguments, **named)

    return cast(Function, limited)


def as_worker(work: Callable[[Item], Output], item: Item) -> Output:
    """`work(item)`, kept to the calling thread because other workers have the other cores."""
    token = _in_worker.set(True)
    try:
        return work(item)
    finally:
        _in_worker.reset(token)


def side_by_side(work: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """`work` applied to each item on a pool of threads, in order.

    BLAS is held to one thread, so that sums do not depend on the number of cores. A call from
    inside the pool runs where it is, helped by any thread that has nothing else left to do, which
    keeps the cores busy and never oversubscribed.
    """
    jobs = list(items)
    if _in_worker.get():
        return _with_help(work, jobs, _own_pool.get())
    with one_blas_thread():
        if len(jobs) < 2 or cores() < 2:
            return [work(job) for job in jobs]
        pool = ThreadPoolExecutor(cores())
        token = _own_pool.set(pool)
        try:
            futures = [pool.submit(copy_context().run, as_worker, work, job) for job in jobs]
            return [future.result() for future in futures]
        finally:
            _own_pool.reset(token)
            pool.shutdown(cancel_futures=True)


def both(first: Callable[[], Item], second: Callable[[], Output]) -> tuple[Item, Output]:
    """Two different pieces of work, side by side."""
    works: list[Callable[[], Any]] = [first, second]
    one, other = side_by_side(call, works)
    return one, other


def _with_help(
    work: Callable[[Item], Output], jobs: list[Item], pool: ThreadPoolExecutor | None
) -> list[Output]:
    if pool is None or len(jobs) < 2:
        return [work(job) for job in jobs]
    offers = [pool.submit(copy_context().run, work, job) for job in jobs]
    # Waiting only for jobs that have started cannot deadlock.
    own = {n: work(job) for n, job in enumerate(jobs) if offers[n].cancel()}
    return [own[n] if n in own else offer.result() for n, offer in enumerate(offers)]
