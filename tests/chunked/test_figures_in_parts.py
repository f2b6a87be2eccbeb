"""A large record's stitched series and figures are those of the same record read whole."""

import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run

SITE = """
[channels.bearing]
kind = "angle"
[channels.old]
triggers = [{above = 1e6, on = "rate", over = "20d"}]
[[event]]
channels = "old"
time = 2024-01-20
every = "month"
until = 2024-04-01
reason = "re-zeroed"
[[event]]
channels = "new"
time = 2024-05-10T14:00:00
continues = "old"
reason = "replaced"
"""
FIGURES = ["mean-1D", "max-month", "sum-7D", "change-month", "rate-7D"]


def record():
    rng, hours = np.random.default_rng(0), np.arange(4400)
    times = pd.date_range("2024-01-01 05:00", periods=len(hours), freq="h", name="time")
    creep = 0.02 * hours + rng.normal(0, 0.05, len(hours))
    table = pd.DataFrame({"old": creep, "new": creep - 60, "bearing": hours * 1.5 % 360}, times)
    for month in (1, 2, 3):
        table.loc[f"2024-0{month}-20 11:00" :, "old"] -= 15
    table.loc["2024-05-10 09:00":, "old"] = table.loc[:"2024-05-10 13:00", "new"] = np.nan
    table.loc["2024-02-20 06:00":"2024-02-20 15:00", "old"] = np.nan
    for start in range(90, 4300, 331):
        table.iloc[start : start + 20] = np.nan
    return table.round(2).tz_localize("UTC").tz_convert("Europe/Zurich")


@pytest.mark.parametrize(
    ("suffix", "period"), [("csv", ()), ("parquet", ("--from", "2024-04", "--to", "2024-07"))]
)
def test_side_files_agree(tmp_path, small_chunks, suffix, period):
    record().to_parquet(tmp_path / "site.parquet")
    (tmp_path / "site.toml").write_text(SITE, encoding="utf-8")
    asked = (
        "--stitched --aggregate 1D --aggregate month:max,change --aggregate 7D:sum --rate-over 7D"
    )
    for name in ("whole", "parts"):
        given = tmp_path / "site.parquet", "-o", tmp_path / f"{name}.{suffix}", "--method", "linear"
        assert run("fill", *given, "--site", tmp_path / "site.toml", *asked.split(), *period) == 0
        small_chunks()
    assert json.loads((tmp_path / "parts.run.json").read_bytes())["reading"]["blocks"] > 3
    read = getattr(pd, f"read_{suffix}")
    for table in ("stitched", "offsets", *FIGURES):
        whole, parts = (read(tmp_path / f"{name}.{table}.{suffix}") for name in ("whole", "parts"))
        bounds = ["lower", "upper"] * (table in FIGURES)  # the rehearsals differ
        pd.testing.assert_frame_equal(parts.drop(columns=bounds), whole.drop(columns=bounds))
        if bounds:
            widths = [
                (each["upper"] - each["lower"]).replace(np.inf, np.nan) for each in (whole, parts)
            ]
            assert ((widths[0] > 1e-9) == (widths[1] > 1e-9)).all()
            assert widths[1].sum() == pytest.approx(widths[0].sum(), rel=0.5)
    rates = read(tmp_path / f"parts.rate-7D.{suffix}").query("channel == 'new'")["value"]
    assert rates.dropna().to_numpy() == pytest.approx(0.48, abs=0.05)
