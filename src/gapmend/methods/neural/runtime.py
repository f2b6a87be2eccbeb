"""Where PyTorch runs, with its global state set for one job and then put back."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import scipy.linalg  # noqa: F401  (loads the BLAS of compiled loops, so that it is limited too)
import torch
from threadpoolctl import ThreadpoolController

from gapmend.support.errors import InputError

_global_state = RLock()
_thread_pools = ThreadpoolController()


def choose_device(wanted: str) -> torch.device:
    if wanted == "cpu":
        return torch.device("cpu")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        wanted = next((name for name, is_present in present.items() if is_present), "cpu")
    elif not present[wanted]:
        raise InputError(f"PyTorch finds no {wanted} device here. Use the device cpu, or auto.")
    return torch.device(wanted)


@contextmanager
def session(seed: int, threads: int) -> Iterator[None]:
    """Seed PyTorch and fix its threads, so that a result does not depend on the cores present."""
    with (
        _global_state,
        torch.random.fork_rng(devices=[]),
        _thread_pools.limit(limits=threads, user_api="blas"),
    ):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(before)
