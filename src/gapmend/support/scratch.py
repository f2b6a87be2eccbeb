"""Large working arrays, used again within one piece of work because fresh pages are slow to get."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import Empty, LifoQueue

import numpy as np

from gapmend.support.arrays import Floats

CACHE_LINE = 64  # bytes
HEADROOM, MOST_HEADROOM = 8, 45_000_000  # a page costs nothing until it is used
MANY_CELLS = 3_000_000  # more than a chunk has, unless the record is very wide

_spare: ContextVar[LifoQueue[Floats] | None] = ContextVar("spare", default=None)


def aligned(length: int) -> Floats:
    """An empty array that starts on a cache line."""
    space = np.empty(length + CACHE_LINE)
    return space[-space.ctypes.data % CACHE_LINE // space.itemsize :][:length]


def release_freed(cells: int) -> None:
    """After a stage of work on many cells. The GNU C library keeps each thread's freed pages."""
    if cells > MANY_CELLS and sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        if arrow := sys.modules.get("pyarrow"):
            arrow.default_memory_pool().release_unused()


@contextmanager
def reusing_scratch() -> Iterator[None]:
    """Keep what `scratch` lends until this block ends."""
    token = _spare.set(LifoQueue())
    try:
        yield
    finally:
        _spare.reset(token)


@contextmanager
def scratch(length: int) -> Iterator[Floats]:
    """Lend an aligned array of at least this length, holding anything."""
    spare = _spare.get() or LifoQueue()
    try:
        space = spare.get_nowait()
    except Empty:
        space = np.empty(0)
    if len(space) < length:
        del space
        space = aligned(max(length, min(HEADROOM * length, MOST_HEADROOM)))
    yield space
    spare.put(space)
