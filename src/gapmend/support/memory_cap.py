"""Running under `ulimit -v` or `-d`, which count memory that is reserved and never used."""

import errno
import os
import sys
from functools import cache

from gapmend.support.errors import NO_MEMORY, InputError

LEAST = 900_000_000  # bytes. With less the libraries may not load, and OpenBLAS then tries for ever
# Left to themselves the libraries reserve up to about this, and this much more for each core.
RESERVED, RESERVED_PER_CORE = 3_000_000_000, 300_000_000
THRIFT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
}
M_ARENA_MAX = -8  # of the GNU C library's mallopt


@cache
def memory_cap() -> float:
    """The bytes that this process may reserve; infinite where there is no limit."""
    if sys.platform != "linux":
        return float("inf")
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((each for each in limits if each != resource.RLIM_INFINITY), default=float("inf"))


def is_tight() -> bool:
    return memory_cap() < RESERVED + RESERVED_PER_CORE * (os.cpu_count() or 1)


def fit_under_cap() -> None:
    """Before the libraries load, tell them to reserve little; or refuse, if that is not enough."""
    if memory_cap() < LEAST:
        raise InputError(lack_of_memory())
    if is_tight():
        import ctypes

        os.environ.update(THRIFT)
        # This process has read its environment already. Other C libraries have no such setting.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_ARENA_MAX, 1)


def is_want_of_memory(error: Exception) -> bool:
    """Under a cap it also shows as a library that cannot load, or a thread that cannot start."""
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    disguises = ImportError | OSError | RuntimeError | SystemError
    return isinstance(error, MemoryError) or (is_tight() and isinstance(error, disguises))


def lack_of_memory() -> str:
    if not is_tight():
        return NO_MEMORY
    return (
        f"There is not enough memory under this process's limit of {memory_cap() / 1e9:.1f} GB. "
        "Raise the limit (ulimit -v and ulimit -d)."
    )
