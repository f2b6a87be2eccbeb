"""Outputs are all replaced or none, and a run's drafts are its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from logger_files import ramp_lines, run, save

from gapmend.io import drafts
from gapmend.io.atomic import scratch_beside, staged
from gapmend.io.drafts import sweep
from gapmend.jobs.file_fill import FileFill
from gapmend.support.errors import InputError

OUTPUTS = ["site.filled.csv", "site.filled.estimates.csv", "site.filled.run.json"]
AGAIN = "--method", "linear", "--overwrite"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refuse(monkeypatch, call, name, error=PermissionError):
    real = getattr(os, call)

    def refusing(source, target):
        if Path(target).name == name:
            raise error(13, "Access is denied")
        real(source, target)

    monkeypatch.setattr(os, call, refusing)


@pytest.fixture
def site(tmp_path):
    """Filled once, and changed since."""
    assert run("fill", save(tmp_path, ["time,level,temp", *ramp_lines(absent=(5,))]), *AGAIN) == 0
    return save(tmp_path, ["time,level,temp", *ramp_lines(absent=(9, 10))])


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_that_is_open_is_refused_before_the_work(site, name, monkeypatch, capsys):
    before = contents(site.parent)
    monkeypatch.delattr(FileFill, "run")
    if os.name != "nt":  # where an open file is no obstacle
        refuse(monkeypatch, "rename", name)
    with site.with_name(name).open("rb"):
        assert run("fill", site, *AGAIN) == 2
    assert f"{name}: it is open in another program" in capsys.readouterr().err
    assert contents(site.parent) == before


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_opened_at_the_last_moment_leaves_all_as_they_were(
    site, name, links, monkeypatch, capsys
):
    before = contents(site.parent)
    refuse(monkeypatch, "replace", name)
    if not links:
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: os.close(-1))
    assert run("fill", site, *AGAIN, "--draws", 1) == 2
    assert f"{name}: it is open in another program" in capsys.readouterr().err
    assert contents(site.parent) == before


def write_new(paths):
    with staged(paths, overwrite=True) as made:
        for draft in made:
            draft.write_bytes(b"new")


def test_ctrl_c_between_two_outputs_leaves_all_as_they_were(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"old")
    refuse(monkeypatch, "replace", "c", KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        write_new([tmp_path / name for name in "abc"])
    assert contents(tmp_path) == {"a": b"old"}


def test_an_output_that_cannot_be_put_back_is_named(tmp_path, monkeypatch):
    refuse(monkeypatch, "replace", "b")
    monkeypatch.setattr(Path, "unlink", lambda *_: os.close(-1))
    with pytest.raises(InputError, match=r"they disagree: .*a is new"):
        write_new([tmp_path / "a", tmp_path / "b"])


def test_a_second_run_leaves_the_drafts_of_the_first(site):
    output = site.with_name(OUTPUTS[0])
    with scratch_beside(output) as folder, staged([output], overwrite=True) as (draft,):
        draft.write_bytes(b"first")
        assert run("fill", site, *AGAIN) == 0
        assert folder.is_dir()
    assert output.read_bytes() == b"first"


def test_a_folder_that_could_not_be_removed_at_once_is_swept(tmp_path, monkeypatch):
    with monkeypatch.context() as mapped:
        mapped.setattr(drafts.shutil, "rmtree", lambda *_, **__: None)
        with scratch_beside(tmp_path / "a") as folder:
            pass
    assert folder.is_dir()
    sweep([tmp_path / "a"])
    assert not folder.exists()


def test_drafts_are_swept_once_their_process_is_killed(tmp_path):
    code = (
        "import pathlib, sys; from gapmend.io.drafts import draft_of; "
        "draft_of(pathlib.Path(sys.argv[1])).mkdir(); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "a"], **pipes) as process:
        process.stdout.readline()
        sweep([tmp_path / "a"])
        assert len(list(tmp_path.iterdir())) == 1
        process.kill()
    sweep([tmp_path / "a"])
    assert list(tmp_path.iterdir()) == []


def test_another_machines_draft_is_swept_only_when_old(tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(drafts, "_machine", lambda: "0123abcd")
        elsewhere.setattr(os, "getpid", lambda: 999_999_999)
        recent, old = (drafts.draft_of(tmp_path / "a") for _ in range(2))
    recent.touch()
    old.touch()
    os.utime(old, (1e9, 1e9))
    sweep([tmp_path / "a"])
    assert list(tmp_path.iterdir()) == [recent]
