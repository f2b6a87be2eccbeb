"""One fact, one row."""

from small_sites import waves

import gapmend


def test_a_spike_beyond_the_extremes_is_one_finding():
    table = waves(600)
    table.iloc[[200, 400], 0] += [30, 60]
    findings = gapmend.fill(table, "linear").findings
    assert findings["code"].tolist() == ["suspect"] * 2
    assert findings["message"].str.contains("beyond the measured").tolist() == [False, True]
