import numpy as np

from gapmend.support.scratch import aligned, reusing_scratch, scratch


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [aligned(length) for length in range(1, 40)]
    assert [(len(each), each.ctypes.data % 64) for each in arrays] == [(n, 0) for n in range(1, 40)]


def test_memory_is_lent_again_only_once_it_is_back_and_only_inside_the_block():
    with reusing_scratch():
        with scratch(100) as first, scratch(100) as second:
            assert not np.shares_memory(first, second)
        with scratch(200) as again:
            assert again is first
        with scratch(10**6) as longer:
            assert len(longer) >= 10**6
    with scratch(100) as outside:
        assert not any(np.shares_memory(outside, each) for each in (first, second, longer))
