import pandas as pd
import pytest

import gapmend
from gapmend.simulation import sites, slope_site

SITE = slope_site()


def test_the_readings_are_the_truth_but_for_the_planted_faults():
    errors = (SITE.readings["crest"] - SITE.whole["crest"]).round(2)
    offsets = errors[sites.REZEROED].dropna()
    assert offsets.diff().abs().idxmax() == sites.REZEROED_AT
    assert offsets.nunique() == 2
    assert errors[sites.DRIFTING][: sites.DRIFTS_FROM].abs().max() == 0
    assert errors[sites.DRIFTING].iloc[-1] == pytest.approx(29 * sites.DRIFT_MM_PER_DAY)
    assert SITE.readings["crest"].index.diff().max() == sites.BLACKOUT + pd.Timedelta("1h")
    assert SITE.readings["toe"][sites.SILENT].last_valid_index() < sites.SILENT_FROM


def test_saving_keeps_decisions_and_other_files(tmp_path):
    site = SITE.save(tmp_path) / "site.toml"
    site.write_bytes(edited := site.read_bytes() + b"# mine\n")
    SITE.save(tmp_path)
    assert site.read_bytes() == edited
    (tmp_path / "toe.csv").write_text("mine", "utf-8")
    with pytest.raises(gapmend.InputError, match="not the simulation's own"):
        SITE.save(tmp_path)
