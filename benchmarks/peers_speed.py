"""Time `auto` and `smoother` beside statsmodels' AR smoother and DynamicFactorMQ.

    pip install statsmodels
    python benchmarks/peers_speed.py SCORECARD.py DATA [--only NAME] [--limit 150]

SCORECARD.py supplies `cases(folder)` and `relative_errors(case, filled)`. The peers get
standardised channels and one thread, and are stopped after `--limit` seconds of processor time. A
stopped peer counts as taking that long, so a ratio that includes one is a lower bound. gapmend's
times include its intervals, on every core that it may use; `taskset -c 0` holds it to one.
"""

import argparse
import runpy
import signal
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gapmend

AR_ORDER = 24
MOST_FACTORS = 4
EM_ROUNDS = 15
OURS = ("auto", "smoother")


def ar_smoother(scores: np.ndarray) -> np.ndarray:
    """For each channel, least squares on the interpolated series, then the Kalman smoother.

    Maximum likelihood would take the peer many times longer.
    """
    from statsmodels.tsa.ar_model import AutoReg
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    filled = np.empty_like(scores)
    for column, series in enumerate(scores.T):
        lines = pd.Series(series).interpolate(limit_direction="both").to_numpy()
        fit = AutoReg(lines, AR_ORDER, trend="n").fit()
        model = SARIMAX(series, order=(AR_ORDER, 0, 0), enforce_stationarity=False)
        smoothed = model.smooth([*fit.params, fit.sigma2], return_ssm=True)
        filled[:, column] = smoothed.smoothed_state[0]
    return filled


def dynamic_factors(scores: np.ndarray) -> np.ndarray:
    from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ

    factors = int(np.clip(scores.shape[1] // 2, 1, MOST_FACTORS))
    model = DynamicFactorMQ(scores, factors=1, factor_multiplicities=factors, standardize=False)
    fit = model.fit(maxiter=EM_ROUNDS, disp=False)
    return fit.smoother_results.smoothed_forecasts.T


PEERS = {"AR smoother": ar_smoother, "DynamicFactorMQ": dynamic_factors}


def run_peer(peer, gappy: pd.DataFrame, limit: float) -> tuple[float, np.ndarray | None]:
    """Seconds, and the fill unless the peer was stopped."""

    def stop(*_):
        raise TimeoutError

    mean, scale = gappy.mean().to_numpy(), gappy.std().replace(0, 1).to_numpy()
    signal.signal(signal.SIGPROF, stop)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        signal.setitimer(signal.ITIMER_PROF, limit)
        started = time.perf_counter()
        try:
            filled = peer((gappy.to_numpy() - mean) / scale) * scale + mean
        except TimeoutError:
            return limit, None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return time.perf_counter() - started, filled


def run_ours(method: str, gappy: pd.DataFrame) -> tuple[float, np.ndarray]:
    started = time.perf_counter()
    result = gapmend.fill(gappy.copy(), method)
    filled, _, _ = result.data, result.lower, result.upper
    seconds = time.perf_counter() - started
    return seconds, filled.fillna(gappy.interpolate(limit_direction="both")).to_numpy()


def geometric_mean(values) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scorecard")
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="part of a case's name")
    parser.add_argument("--limit", type=float, default=150, help="a peer's seconds on a case")
    args = parser.parse_args()
    scorecard = runpy.run_path(args.scorecard)
    cases = [case for case in scorecard["cases"](args.data) if args.only in case.name]
    runners = {name: partial(run_ours, name) for name in OURS}
    runners |= {name: partial(run_peer, peer, limit=args.limit) for name, peer in PEERS.items()}
    for run in runners.values():  # compiling and importing are not timed
        run(gapmend.simulation.with_outages(gapmend.simulation.bridge(300, 3, 1).table()))
    seconds = {}
    for case in cases:
        seconds[case.name], told = {}, []
        for name, run in runners.items():
            seconds[case.name][name], filled = run(case.gappy)
            error = "stopped"
            if filled is not None:
                errors = scorecard["relative_errors"](case, filled).values()
                error = f"error {geometric_mean(errors):.3f}"
            told.append(f"{name} {seconds[case.name][name]:.2f} s ({error})")
        print(f"{case.name}: {', '.join(told)}", flush=True)
    table = pd.DataFrame(seconds).T
    for ours in OURS:
        for peer in PEERS:
            ratio = geometric_mean(table[peer] / table[ours])
            print(f"{ours} is {ratio:.2f} times as fast as {peer}")


if __name__ == "__main__":
    main()
