"""Refusals and failures as a user meets them: in a real process, under the system's own limits."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

MEMORY = 1 << 30


def fill_under(limit, amount, path):
    """The exit status and message. One thread, as each reserves memory that it may never use."""
    capped = f"import resource; resource.setrlimit(resource.{limit}, ({amount}, {amount})); "
    code = capped * (os.name == "posix") + (  # on Windows the refusals are tested with no cap
        "import os, sys; os.environ.update(OMP_NUM_THREADS='1', OPENBLAS_NUM_THREADS='1'); "
        "from gapmend.cli import main; main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", code, "fill", path, "--method", "linear"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stderr


def late_long_line(folder):
    rows = "".join(f"{row},{row % 7}\n" for row in range(5000))
    (folder / "a.csv").write_text(f"time,level\n{rows}{'7' * 2_000_000}\n5001,1\n")


def endless_packed_line(folder):
    (folder / "a.csv.gz").write_bytes(gzip.compress(b"1" * 2**24) * 200)  # 3 GB unpacked


def wide(columns):
    def save(folder):
        table = pd.DataFrame(np.arange(6.0)[:, None] + np.zeros(columns)).add_prefix("sensor_")
        table.rename_axis("time").to_csv(folder / "a.csv")

    return save


def vast_grid(folder):
    pauses = np.random.default_rng(0).integers(2000, 4900, 20_000)
    times = np.where(np.arange(len(pauses)) % 3, 1, pauses).cumsum()
    pd.DataFrame(np.ones((len(times), 6)), pd.Index(times, name="time")).add_prefix(
        "sensor_"
    ).to_csv(folder / "a.csv")


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (late_long_line, "a line of more than 1,048,576 bytes"),
        (endless_packed_line, "a line of more than 1,048,576 bytes"),
        (wide(10_001), "more than 10,000 columns"),
        (wide(2001), "at most 2,000 can be filled together"),
        (vast_grid, "the limit of 100,000,000 cells"),
    ],
)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, save, message):
    save(tmp_path)
    (path,) = tmp_path.iterdir()
    status, said = fill_under("RLIMIT_DATA", MEMORY, path)
    assert (status, said.count("\n")) == (2, 1)
    assert message in said
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no limit on the size of a file")
def test_a_disk_that_takes_no_more_leaves_nothing(tmp_path):
    values = np.random.default_rng(0).normal(size=(30_000, 3))
    values[5] = np.nan
    table = pd.DataFrame(values).add_prefix("sensor_").rename_axis("time")
    table.to_csv(path := tmp_path / "a.csv")
    status, said = fill_under("RLIMIT_FSIZE", 1_000_000, path)
    assert (status, said.startswith("Error: Cannot write")) == (2, True)
    assert list(tmp_path.iterdir()) == [path]
