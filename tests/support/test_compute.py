import subprocess
import sys
import threading

import numba
import pytest
from threadpoolctl import threadpool_info

from gapmend.support import compute
from gapmend.support.compute import sharing_cores, side_by_side


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(compute, "cores", lambda: 2)


def test_nested_calls_keep_their_order_and_use_no_more_threads_than_cores():
    threads = set()

    def leaf(number):
        threads.add(threading.get_ident())
        return number

    def branch(first):
        return side_by_side(lambda n: side_by_side(leaf, [first, n]), range(5))

    assert side_by_side(branch, range(7)) == [[[a, b] for b in range(5)] for a in range(7)]
    assert len(threads) <= 2


def test_an_idle_thread_helps_with_a_nested_call():
    meeting = threading.Barrier(2, timeout=20)  # passes only if both jobs run at once
    met = side_by_side(lambda n: side_by_side(lambda _: meeting.wait(), range(n)), [2, 0])
    assert sorted(met[0]) == [0, 1]


def test_an_error_in_a_nested_call_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda _: side_by_side(lambda n: 1 / n, [1, 0, 2]), range(3))


def test_blas_is_held_to_one_thread_only_during_the_call():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    assert 1 in sharing_cores()(threads)()
    before = threads()
    sharing_cores()(threads)()
    assert threads() == before


@pytest.mark.parametrize("release", [numba.__version__, "9.0.0"])
def test_a_cached_kernel_skips_the_compiler_only_on_a_tested_release(tmp_path, release):
    (script := tmp_path / "script.py").write_text(
        "import sys, numba, numpy as np\n"
        f"numba.__version__ = {release!r}\n"
        "from gapmend.support.compute import kernel\n"
        "@kernel\n"
        "def doubled(x):\n"
        "    return 2 * x\n"
        "print(doubled(np.ones(2)).sum(), 'numba.np.arraymath' in sys.modules)\n"
        "print(len(doubled.stats.cache_hits))",
        encoding="utf-8",
    )
    runs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    loaded = str(not release.startswith(compute.QUICK_CACHE_RELEASES))
    assert [each.split() for each in runs] == [["4.0", "True", "0"], ["4.0", loaded, "1"]]
