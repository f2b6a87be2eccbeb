"""A whole site on a simulated slope: two loggers on their own clocks, and a weather station."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from gapmend.simulation.outages import with_outages
from gapmend.simulation.slopes import slope
from gapmend.support.errors import InputError

TITLE = "# Simulated by gapmend: these are not measurements\n"
LOCAL = "+01:00"  # the crest logger's zone; the others keep UTC
CREST = ["extensometer_1_mm", "extensometer_2_mm", "crackmeter_mm"]
TOE = ["extensometer_3_mm", "extensometer_4_mm", "pore_pressure_kPa"]
REZEROED, DRIFTING, SILENT = "extensometer_1_mm", "crackmeter_mm", "extensometer_4_mm"
REZEROED_AT = pd.Timestamp("2024-05-06 11:00", tz=LOCAL)
DRIFTS_FROM = pd.Timestamp("2024-06-01", tz=LOCAL)
SILENT_FROM = pd.Timestamp("2024-06-14", tz=LOCAL)
DRIFT_MM_PER_DAY = 0.08
POWER_FAILS, BLACKOUT = pd.Timestamp("2024-04-15", tz=LOCAL), pd.Timedelta(days=3)
DAYS, STORM_DAY, STEPS_A_DAY = 121, 47, 144
MOVEMENT_MM, TRIGGER_MM = 24, 20  # of the re-zeroed extensometer
SITE_FILE = f"""\

covariates = ["crest.csv", "toe.csv", "weather.csv"]
review = {{ "weather.csv" = "helps" }}

[report]
title = "Slope monitoring, March to June 2024"
site = "A simulated slope"

[channels.{REZEROED}]
triggers = [{{ name = "amber", above = {TRIGGER_MM}, on = "stitched" }}]

[[event]]
channels = ["{REZEROED}"]
time = {REZEROED_AT.isoformat()}
reason = "Re-zeroed after its wire was replaced"
"""


@dataclass(frozen=True, eq=False)
class SlopeSite:
    """A simulated site, as `slope_site` gives it.

    Attributes:
        readings: What was logged, under the names "crest", "toe" and "weather".
        whole: What the two loggers would have read with no gap, re-zeroing, spike or drift.

    Examples:
        >>> site = slope_site()
        >>> len(site.whole["crest"]) > len(site.readings["crest"])
        True
    """

    readings: dict[str, pd.DataFrame]
    whole: dict[str, pd.DataFrame]

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write crest.csv, toe.csv, weather.csv and site.toml.

        Args:
            folder: Where to write. A site file that has been edited there since is kept.

        Returns:
            The folder.
        """
        home = Path(folder).expanduser()
        texts = {
            f"{k}.csv": table.to_csv(lineterminator="\n") for k, table in self.readings.items()
        }
        try:
            for path in (home / name for name in (*texts, "site.toml")):
                if path.exists() and not path.read_bytes().startswith(TITLE.strip().encode()):
                    raise InputError(f"{path} is not the simulation's own. Choose another folder.")
            if not (home / "site.toml").exists():
                texts["site.toml"] = SITE_FILE
            home.mkdir(parents=True, exist_ok=True)
            for name, text in texts.items():
                (home / name).write_bytes((TITLE + text).encode())
        except OSError as error:
            raise InputError(f"Cannot write to {home}: {error.strerror}.") from None
        return home


def slope_site(seed: int = 0) -> SlopeSite:
    """Simulate four months on a slope, with the faults that a real site has.

    The crest logger reads hourly in local time. It loses power in a storm, one of its
    extensometers is re-zeroed, and its crackmeter begins to drift. The toe logger reads every two
    hours at 20 past, in UTC, and one of its extensometers falls silent. The weather station reads
    every ten minutes.

    Args:
        seed: The same seed gives the same site.

    Returns:
        The readings, and the truth behind them.

    Examples:
        >>> list(slope_site().readings["weather"])
        ['air_temp_C', 'rain_mm']
    """
    every = _around_a_storm(seed)
    whole = {"crest": every[CREST][::6].tz_convert(LOCAL), "toe": every[TOE][2::12]}
    readings = {
        "crest": _with_crest_faults(whole["crest"], seed),
        "toe": with_outages(whole["toe"], sensor_outages=3, logger_outages=0, seed=seed + 1),
        "weather": every[["air_temp_C", "rain_mm"]],
    }
    readings["toe"].loc[SILENT_FROM:, SILENT] = np.nan
    return SlopeSite(readings, whole)


def _around_a_storm(seed: int) -> pd.DataFrame:
    """Every ten minutes, from a longer record, cut so that its fastest day is `STORM_DAY`."""
    steps = DAYS * STEPS_A_DAY
    longer = slope(2 * steps, 4, step="10min", spikes=0, seed=seed).readings
    speeds = np.diff(longer[REZEROED].to_numpy()[::STEPS_A_DAY])
    first = STEPS_A_DAY * int(speeds[STORM_DAY : STORM_DAY + DAYS].argmax())
    every = longer[first : first + steps].set_axis(longer.index[:steps]).tz_localize("UTC")
    wires = every.filter(like="extensometer")
    every = every.assign(**(wires - wires.iloc[0]))
    every[REZEROED] *= MOVEMENT_MM / every[REZEROED].iloc[-1]
    return every.round(2).rename(columns={"pore_pressure_kpa": TOE[-1], "air_temp_c": "air_temp_C"})


def _with_crest_faults(whole: pd.DataFrame, seed: int) -> pd.DataFrame:
    table, times = whole.copy(), pd.DatetimeIndex(whole.index)
    table.loc[REZEROED_AT:, REZEROED] -= table[REZEROED][REZEROED_AT]
    table.loc[REZEROED_AT - pd.Timedelta("3h") : REZEROED_AT - pd.Timedelta("1h"), REZEROED] = (
        np.nan
    )
    table[DRIFTING] += DRIFT_MM_PER_DAY * np.maximum((times - DRIFTS_FROM) / pd.Timedelta("1D"), 0)
    table[CREST[1]] += 12 * (times == times[500])  # a spike
    table = with_outages(table.round(2), sensor_outages=2, logger_outages=0, longest=48, seed=seed)
    return table[(times < POWER_FAILS) | (times >= POWER_FAILS + BLACKOUT)]
