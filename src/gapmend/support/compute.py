"""Compiled kernels, and running them on all cores with repeatable results."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from operator import call
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

from gapmend.support.memory_cap import is_tight

Item = TypeVar("Item")
Output = TypeVar("Output")
Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math liberty except assuming that NaN and infinity never occur.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
# The releases of Numba on which `_quick_cache` was tested. It rests on their internals, and code
# that misses a symbol ends the process, so any other release gets Numba's own cache.
QUICK_CACHE_RELEASES = ("0.68.",)

_in_worker = ContextVar("in_worker", default=False)
_own_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("own_pool", default=None)


@cache
def _quick_cache() -> Any:
    """Numba's own first imports all that it can compile, which takes longer than a small fill.

    Code from the cache needs only the run-time library. Compiling still loads the rest.
    """
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    class QuickCache(FunctionCache):  # type: ignore[misc]
        def load_overload(self, signature: Any, context: Any) -> Any:
            rtsys.initialize(context)
            with suppress(OSError):
                return self._load_overload(signature, context)

    return QuickCache


def kernel(function: Function) -> Function:
    """Compile a plain function on arrays, cached on disk and free of the interpreter lock."""
    compiled = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function)
    # Where neither the install nor the home can be written to, each run compiles for itself.
    # The cache holds code, so it must not go in a temporary folder that other users share.
    with suppress(RuntimeError, AttributeError):  # the latter under NUMBA_DISABLE_JIT
        if numba.__version__.startswith(QUICK_CACHE_RELEASES):
            compiled._cache = _quick_cache()(compiled.py_func)
        else:
            compiled.enable_caching()
    return cast(Function, compiled)


def cores() -> int:
    """The cores that the caller may use: one, inside a worker or under a low `ulimit`."""
    if _in_worker.get() or is_tight():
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


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Keep one pool of threads for every `side_by_side` in the block, and BLAS to one thread.

    Sums then do not depend on the number of cores. BLAS's own threads would also spin between
    small products, and starve the rest.
    """
    if _in_worker.get() or _own_pool.get():
        yield
        return
    pool = ThreadPoolExecutor(cores())
    token = _own_pool.set(pool)
    with one_blas_thread():
        try:
            yield
        finally:
            _own_pool.reset(token)
            pool.shutdown(cancel_futures=True)


def as_worker(work: Callable[[Item], Output], item: Item) -> Output:
    """`work(item)`, kept to the calling thread because other workers have the other cores."""
    token = _in_worker.set(True)
    try:
        return work(item)
    finally:
        _in_worker.reset(token)


@sharing_cores()
def side_by_side(work: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """`work` applied to each item on a pool of threads, in order.

    A call from inside the pool runs where it is, helped by any thread that has nothing else left
    to do, which keeps the cores busy and never oversubscribed.
    """
    jobs, pool, inside = list(items), _own_pool.get(), _in_worker.get()
    if pool is None or len(jobs) < 2 or (cores() < 2 and not inside):
        return [work(job) for job in jobs]
    offers = [pool.submit(copy_context().run, as_worker, work, job) for job in jobs]
    # A worker waits only for jobs that have started, and so cannot deadlock.
    own = {n: work(job) for n, job in enumerate(jobs) if inside and offers[n].cancel()}
    return [own[n] if n in own else offer.result() for n, offer in enumerate(offers)]


def both(first: Callable[[], Item], second: Callable[[], Output]) -> tuple[Item, Output]:
    """Two different pieces of work, side by side."""
    works: list[Callable[[], Any]] = [first, second]
    one, other = side_by_side(call, works)
    return one, other
