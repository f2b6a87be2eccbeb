"""What differs between machines: limits on workers and memory, and where code can be cached."""

import os
from contextlib import nullcontext
from types import SimpleNamespace

import numba
import psutil
import pytest
from logger_files import ramp_lines, run, save

from gapmend.support import workers
from gapmend.support.compute import kernel


@pytest.mark.parametrize(("system", "count"), [("win32", 61), ("linux", 128)])
def test_windows_gets_at_most_61_processes(system, count, monkeypatch):
    monkeypatch.setattr(workers, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(workers, "ProcessPoolExecutor", lambda size, *_: nullcontext(size))
    with workers.processes(128) as pool:
        assert (pool.executor, pool.count) == (count, count)


def test_a_file_too_large_for_the_machine_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1000))
    assert run("fill", save(tmp_path, ["time,level,temp", *ramp_lines()])) == 2
    assert "GB of memory" in capsys.readouterr().err


def test_a_kernel_runs_where_no_folder_can_hold_its_cache(monkeypatch):
    def read_only(*_, **__):
        raise PermissionError

    def double(number):
        return 2 * number

    monkeypatch.setattr(os, "makedirs", read_only)
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(double)
    assert kernel(double)(21) == 42


def test_a_kernel_is_cached_where_it_can_be(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(lambda number: 2 * number).stats.cache_path.startswith(str(tmp_path))
