"""Small files with the traits of loggers' exports, and ways to run gapmend on them."""

import json
import os

import numpy as np
import pandas as pd
import pytest

from gapmend.cli import main

TIMES = pd.date_range("2024-03-13 10:00", periods=30, freq="h", name="time")
RAMP = pd.DataFrame({"level": 1230.5 + np.arange(30), "temp": -3.25 + np.arange(30) / 2}, TIMES)


def ramp_lines(row="{time},{level},{temp}", stamp="%Y-%m-%d %H:%M:%S", absent=()):
    """`RAMP` as lines of text. Its gaps have exact answers."""
    stamp = stamp.replace("%-", "%#") if os.name == "nt" else stamp  # for no leading zeros
    return [
        row.format(time=time.strftime(stamp), n=n, **values)
        for n, (time, values) in enumerate(RAMP.iterrows())
        if n not in absent
    ]


def save(folder, lines, name="site.csv", newline="\n", encoding="utf-8"):
    path = folder / name
    path.write_bytes((newline.join(lines) + newline).encode(encoding))
    return path


def run(*arguments):
    """The command's exit status."""
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def fill_file(path, *options):
    """Fill with straight lines, and give the filled file's path."""
    assert run("fill", path, "--method", "linear", *options) == 0
    name = json.loads(next(path.parent.glob("*.run.json")).read_bytes())["output"]["name"]
    return path.parent / name


def assert_is_ramp(frame):
    np.testing.assert_array_equal(frame.to_numpy(), RAMP.to_numpy())
    np.testing.assert_array_equal(frame.index.tz_localize(None), TIMES)
