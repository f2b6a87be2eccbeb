"""Records whose real gaps are unlike anything that rehearsal can hide."""

import numpy as np
import pandas as pd
import pytest

import gapmend

HOURS = np.arange(1000.0)
DAY = np.sin(2 * np.pi * HOURS / 24)


def noise(size, seed=0, count=1000):
    return np.random.default_rng(seed).normal(0, size, count)


def hourly(**channels):
    table = pd.DataFrame(channels)
    return table.set_axis(pd.date_range("2024-01-01", periods=len(table), freq="1h", name="time"))


def without(truth, *gaps):
    table = truth.copy()
    for start, stop in gaps:
        table.iloc[start:stop, 0] = np.nan
    return table


def judged(result, truth, gappy):
    """The first channel's error over a straight line's, and its coverage."""
    filled = (result.flags == "filled").iloc[:, 0]
    ours, line = (
        (each - truth).abs().iloc[:, 0][filled].mean()
        for each in (result.data, gappy.interpolate())
    )
    return ours / line, ((result.lower <= truth) & (truth <= result.upper)).iloc[:, 0][
        filled
    ].mean()


@pytest.mark.parametrize("method", ["auto", "smoother"])
@pytest.mark.parametrize(
    "drift",
    [HOURS / 100, 2 * np.sin(HOURS / 160), 5.0 * (HOURS > 520)],
    ids=["trend", "season", "step"],
)
def test_a_saved_model_follows_levels_that_move_in_new_data(method, drift):
    past = hourly(a=DAY + noise(0.05), b=2 * DAY + noise(0.05, 1))
    truth = hourly(a=DAY + noise(0.05, 2) + drift, b=2 * DAY + noise(0.05, 3) + drift)
    gappy = without(truth, *[(start, start + 8) for start in range(50, 950, 45)])
    error, coverage = judged(gapmend.fit(past, method).fill(gappy), truth, gappy)
    assert error < 0.3
    assert coverage > 0.75


@pytest.mark.parametrize("width", [3, 4, 6])
def test_a_peak_lost_to_over_range_is_not_filled_at_base_level(width):
    truth = hourly(a=1 + 5 * np.exp(-(((HOURS - 500) / width) ** 2)) + noise(0.01))
    gappy = truth.mask(truth > 4)
    result = gapmend.fill(gappy, site={"channels": {"a": {"triggers": [5]}}})
    assert result.data["a"].iloc[500] > gappy["a"].max() - 0.5
    assert result.upper["a"].iloc[500] > 5.5
    assert "trigger level 5" in result.gaps["warning"].item()


def test_a_flood_or_an_earthquake_cut_short_by_an_outage_is_not_suspect():
    flood = np.interp(HOURS, [499, 502], [0, 5]) * np.exp(-np.maximum(HOURS - 502, 0) / 3)
    quake = (HOURS >= 500) * 3 * np.exp(-np.abs(HOURS - 500) / 8) * np.sin((HOURS - 500) * 1.1 + 1)
    for event, gap in ((flood, (506, 510)), (quake, (508, 560))):
        result = gapmend.fill(without(hourly(a=event + noise(0.01)), gap))
        assert set(result.gaps["flag"]) == {"filled"}


@pytest.mark.parametrize(
    "lost", [(HOURS % 24 > 13) & (HOURS % 24 < 23), HOURS % 2 == 1], ids=["nights", "half rate"]
)
def test_times_that_are_never_read_get_no_false_confidence(lost):
    truth = hourly(a=DAY + noise(0.05), b=noise(1, 1).cumsum())
    gappy = truth.assign(a=truth["a"].mask(lost))
    result = gapmend.fill(gappy, clocks="one")
    error, coverage = judged(result, truth, gappy)
    assert error < 1.05
    assert coverage > 0.85
    assert result.gaps.query("flag == 'filled'")["warning"].str.contains("not be checked").all()


def test_an_error_code_is_no_angle():
    table = hourly(a=200 + noise(1).cumsum() + noise(8, 1))
    table.iloc[499], table.iloc[500:503] = -9999, np.nan
    result = gapmend.fill(table, site={"channels": {"a": {"kind": "angle"}}})
    assert list(result.flags["a"].iloc[499:501]) == ["suspect", "filled"]
    assert np.abs(result.data["a"].iloc[500:503] - table["a"].iloc[480:499].mean()).max() < 20
    assert "without the suspect readings" in result.gaps["warning"].iloc[1]


def test_a_noisy_cumulative_channel_keeps_room_for_its_noise():
    truth = hourly(a=HOURS / 100 + noise(0.05))
    gappy = truth.mask(np.random.default_rng(1).random((1000, 1)) < 0.3)
    result = gapmend.fill(gappy, site={"channels": {"a": {"kind": "cumulative"}}})
    assert judged(result, truth, gappy)[1] > 0.83


def test_a_moving_slope_keeps_moving_past_the_last_reading():
    course = -100 * np.log(1 - np.arange(697) / 720)
    fill = gapmend.fill(
        without(hourly(a=course + noise(0.2, count=697)), (660, 697)), edges=True
    ).data["a"]
    assert fill.iloc[-1] - course[659] > 0.8 * 37 * (course[659] - course[658])


@pytest.mark.parametrize("seed", [0, 7])
def test_the_interval_holds_late_creep(seed):
    truth = hourly(a=-100 * np.log(1 - np.arange(697) / 720) + noise(0.05, seed, 697))
    gappy = without(truth, (680, 695))
    assert judged(gapmend.fill(gappy), truth, gappy)[1] == 1


def test_a_counters_reset_inside_a_gap_is_found():
    truth = hourly(a=HOURS % 100 + noise(0.05))
    gappy = without(truth, (495, 505))
    result = gapmend.fill(gappy)
    assert "level jumps" in result.gaps["warning"].item()
    assert judged(result, truth, gappy)[1] == 1


@pytest.mark.parametrize(
    "course",
    [
        DAY + HOURS / 300 + noise(0.05) + 3 * (HOURS > 700),
        np.round(3 * DAY + HOURS / 100 + noise(0.15)),
    ],
    ids=["smooth", "quantised"],
)
def test_a_reversed_channel_gives_the_mirror_image(course):
    gappy = without(hourly(a=course, b=DAY + noise(0.3, 1)), (300, 340), (600, 610))
    plain, mirrored = gapmend.fill(gappy), gapmend.fill(gappy * [-1, 1])
    np.testing.assert_allclose(-mirrored.data["a"], plain.data["a"], atol=1e-4)
    np.testing.assert_allclose(-mirrored.lower["a"], plain.upper["a"], atol=1e-4)


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("code", [1e15, 9.9e37, -3.4028235e38, 1.797e308])
def test_an_instruments_overload_code_spoils_no_fill(code, count):
    truth = hourly(a=(12 + DAY + noise(0.03)).round(2))
    gappy = without(truth, (330, 335))
    gappy.iloc[200 : 200 + count] = code
    result = gapmend.fill(gappy)
    assert (result.flags["a"].iloc[200 : 200 + count] == "suspect").all()
    for bound in (result.lower, result.upper):
        np.testing.assert_allclose(bound.iloc[330:335], truth.iloc[330:335], atol=0.3)


def test_a_cumulative_channel_may_count_down():
    rising = hourly(a=np.random.default_rng(0).gamma(2, 0.05, 1000).cumsum().round(2))
    gappy, site = without(rising, (5, 9), (200, 240), (990, 1000)), {"a": {"kind": "cumulative"}}
    up, down = (gapmend.fill(sign * gappy, edges=True, site={"channels": site}) for sign in (1, -1))
    np.testing.assert_allclose(down.data, -up.data, atol=1e-6)
    np.testing.assert_allclose(down.lower, -up.upper, atol=1e-6)
    assert down.gaps["warning"].tolist() == up.gaps["warning"].tolist()


@pytest.mark.parametrize("stagger", [0, 9])
def test_the_order_and_names_of_the_columns_do_not_matter(stagger):
    table = hourly(a=DAY + noise(0.1), b=noise(0.1, 1).cumsum(), c=2 * DAY + noise(0.3, 2))
    for column in range(3):
        table.iloc[np.isin(HOURS % 97, np.arange(10, 16) + stagger * column), column] = None
    usual = gapmend.fill(table)
    other = gapmend.fill(table[["c", "a", "b"]].set_axis(["x", "y", "z"], axis=1))
    for name in ("data", "lower", "flags"):
        np.testing.assert_array_equal(getattr(other, name)[["y", "z", "x"]], getattr(usual, name))


def test_an_angle_that_cannot_go_round_keeps_to_its_bounds():
    gappy = without(hourly(azimuth=100 + np.abs(noise(1))), (300, 330))
    site = {"channels": {"azimuth": {"minimum": 100, "maximum": 200}}}
    assert gapmend.fill(gappy, "linear", site=site).lower.iloc[300:330].min().item() == 100


def test_a_declared_event_inside_a_gap_is_filled_as_a_step_at_its_time():
    truth = hourly(a=HOURS / 20 - 15 * (HOURS >= 305) + noise(0.02))
    site = {"event": [{"time": truth.index[305], "reason": "re-zeroed"}]}
    result = gapmend.fill(without(truth, (300, 320)), site=site)
    np.testing.assert_allclose(result.data, truth, atol=0.3)
    assert result.gaps["warning"].item() == ""


def test_one_long_outage_in_a_long_record_gets_a_checked_and_narrow_interval():
    truth = gapmend.simulation.bridge(24_000, 8, 1, seed=3).table()
    gappy, out = truth.copy(), slice(9000, 11_200)
    gappy.iloc[out, 2] = np.nan
    result = gapmend.fill(gappy, gapmend.methods.Smoother(brief=True))
    value, lower, upper, real = (
        table.to_numpy()[out, 2] for table in (result.data, result.lower, result.upper, truth)
    )
    assert "could not be checked" not in result.gaps["warning"].iloc[0]
    assert np.mean((lower <= real) & (real <= upper)) > 0.8
    assert np.mean(upper - lower) < 6 * np.abs(value - real).mean()  # 4.1 if errors are normal
