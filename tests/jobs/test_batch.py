import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from logger_files import ramp_lines, run, save

import gapmend
from gapmend.engine.chunked import chunk_sizes
from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.jobs import batch
from gapmend.jobs.file_fill import FileFill
from gapmend.jobs.planning import plan_jobs
from gapmend.methods import Linear
from gapmend.support import compute, workers

LINEAR = ("--method", "linear")


@pytest.fixture
def sites(tmp_path):
    (folder := tmp_path / "sites").mkdir()
    for number in range(1, 7):
        save(folder, ["time,level,temp", *ramp_lines(absent=(number,))], f"site{number}.csv")
    return folder


@pytest.fixture(scope="module")
def client():
    """Two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **options) as local, local.get_client() as client:
        yield client


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def one_by_one(sites, *options):
    for path in sorted(sites.iterdir()):
        assert run("fill", path, "-o", sites.parent / "alone", *options) == 0
    return contents(sites.parent / "alone")


@pytest.mark.slow
def test_a_folder_gives_what_its_files_do_and_a_bad_one_fails_alone(sites, capsys):
    expected = one_by_one(sites, *LINEAR)
    save(sites, ["no table"], "site3b.csv")
    assert run("fill", sites, "-o", sites.parent / "out", *LINEAR) == 2
    assert "site3b.csv has no rows" in capsys.readouterr().err
    assert contents(sites.parent / "out") == expected


def test_a_rerun_does_only_what_is_unfinished_or_changed(sites, monkeypatch, capsys):
    monkeypatch.setattr(batch, "FEWEST_FOR_PROCESSES", 100)
    save(sites, ["time,level,temp", *ramp_lines(), "2024-03-14 16:00:00,,12"], "dead.csv")
    command = "fill", sites, "-o", (out := sites.parent / "out"), *LINEAR, "--overwrite", "--strict"
    assert run(*command) == 1
    before = {path.name: path.stat().st_ino for path in out.glob("*.run.json")}
    save(sites, ["time,level,temp", *ramp_lines(absent=(9,))], "site1.csv")
    (out / "site2.filled.csv").unlink()
    (out / "site3.filled.estimates.csv").write_text("edited")
    assert run(*command) == 1
    redone = {name[:5] for name, node in before.items() if (out / name).stat().st_ino != node}
    assert redone == {"site1", "site2", "site3"}
    assert "same input and settings: 4." in capsys.readouterr().out


@dataclass(frozen=True)
class Fatal:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (9,)


def test_a_file_that_kills_its_process_fails_alone(sites, monkeypatch):
    jobs = plan_jobs(sorted(sites.iterdir())[:3], None, "apart")
    anchored = batch._anchored
    monkeypatch.setattr(
        batch, "_anchored", lambda job: Fatal() if job is jobs[0] else anchored(job)
    )
    work = FileFill(Request(Linear(), Policy(), 0))
    outcomes = dict(batch._on_processes(work, jobs))
    assert [outcomes[job].died for job in jobs] == [True, False, False]
    assert len(list(sites.glob("*.filled.csv"))) == 2


@pytest.mark.skipif(os.name != "posix", reason="on Windows, Ctrl-C would reach pytest too")
def test_ctrl_c_leaves_whole_files_only(sites):
    for number in range(200):
        (sites / f"more{number}.csv").write_bytes((sites / "site1.csv").read_bytes())
    out = sites.parent / "out"
    command = [sys.executable, "-m", "gapmend", "fill", sites, "-o", out, *LINEAR]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not list(out.glob(".*"))
    (filled,) = {path.read_text() for path in out.glob("*.filled.csv")}
    assert filled.splitlines()[1:] == ramp_lines()
    assert len(list(out.glob("*.filled.csv"))) < 200


def test_a_worker_keeps_to_one_core():
    with workers.threads() as pool:
        assert list(pool.map(lambda _: compute.cores(), range(9), "Counting", 9)) == [1] * 9


@pytest.mark.slow
def test_a_cluster_gives_the_same_files_though_a_worker_is_killed(sites, client, monkeypatch):
    expected, result = one_by_one(sites, *LINEAR), workers.Workers.result
    victims = list(client.run(os.getpid).values())[:1]

    def kill_first(self, future):
        while victims and not any(client.processing().values()):
            time.sleep(0.01)
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return result(self, future)

    monkeypatch.setattr(workers.Workers, "result", kill_first)
    monkeypatch.chdir(sites.parent)
    assert run("fill", "sites", "-o", "out", *LINEAR, "--scheduler", client.scheduler.address) == 0
    assert not victims
    assert contents(sites.parent / "out") == expected


def test_a_cluster_gives_the_same_chunks(tmp_path, client, monkeypatch):
    monkeypatch.setattr(chunk_sizes, "FEWEST_ROWS", 500)
    monkeypatch.setattr(chunk_sizes, "CHUNK_CELLS", 1)
    truth = gapmend.simulation.bridge(2400, 3, 1).table()
    (tmp_path / "sites").mkdir()
    gapmend.simulation.with_outages(truth).to_parquet(path := tmp_path / "sites" / "long.parquet")
    expected = one_by_one(path.parent, *LINEAR)
    monkeypatch.delattr(batch, "threads")
    address = client.scheduler.address
    assert run("fill", path, "-o", tmp_path / "out", *LINEAR, "--scheduler", address) == 0
    assert b'"blocks": 5' in expected["long.filled.run.json"]
    assert contents(tmp_path / "out") == expected


def test_a_cluster_gives_the_same_scores(client):
    values = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0)
    local, remote = (
        gapmend.evaluate(values, "pchip", "random", 0.1, 2, scheduler=address).drop(
            columns=["seconds", "cpu_seconds"]
        )
        for address in (None, client.scheduler.address)
    )
    pd.testing.assert_frame_equal(remote, local)


def test_a_bad_address_is_named(sites, capsys):
    pytest.importorskip("distributed")
    assert run("fill", sites, "--scheduler", "nonsense://") == 2
    assert "Cannot reach a Dask scheduler at nonsense://" in capsys.readouterr().err
