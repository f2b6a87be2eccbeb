"""The command as a process: its exit status is true, and it shows no traceback."""

import io
import os
import subprocess
import sys

import pytest
from logger_files import ramp_lines, run, save

import gapmend.cli

LINEAR = "--method", "linear"
# Ctrl-C arrives while typer is being found, in one of the ways that libraries pass it on.
INTERRUPTED = """
import signal, sys, time, weakref

def plainly(*_):
    signal.raise_signal(signal.SIGINT)

def in_exec():
    exec("plainly()")

def as_a_fault():
    try:
        plainly()
    except KeyboardInterrupt:
        sys.excepthook(*sys.exc_info())
        raise ImportError("numpy failed to import") from None

def in_a_callback():
    thing = Finder()
    kept = weakref.ref(thing, plainly)
    del thing
    for _ in range(3000):
        time.sleep(0.01)

class Finder:
    def find_spec(self, name, *_):
        if name == "typer":
            {way}()

sys.meta_path.insert(0, Finder())
"""


def process(prelude, *arguments, **options):
    code = f"{prelude}\nimport runpy; runpy.run_module('gapmend', run_name='__main__')"
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=300, **options)
    return done.returncode, done.stderr


@pytest.fixture
def site(tmp_path):
    return save(tmp_path, ["time,level,temp", *ramp_lines(absent=(5,))])


@pytest.mark.parametrize("way", ["plainly", "in_exec", "as_a_fault", "in_a_callback"])
def test_ctrl_c_during_the_first_imports(way):
    heeded = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    assert process(INTERRUPTED.format(way=way) + heeded, "--version") == (130, "")


def test_an_unforeseen_fault_is_one_line_and_status_2():
    status, said = process("import sys; sys.modules['typer'] = None", "--version")
    assert (status, said.count("\n")) == (2, 1)
    assert said.startswith("Error: gapmend could not go on: ModuleNotFoundError")


def test_a_file_that_ends_early_is_not_status_1(site, monkeypatch):
    def cut_short(*_):
        raise EOFError

    monkeypatch.setattr("gapmend.jobs.planning.find_inputs", cut_short)
    assert run("fill", site, *LINEAR) == 2


def under(cap):
    return f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({cap}, {cap}))"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
def test_a_small_file_is_filled_in_a_gigabyte_of_addresses_and_refused_in_half(site):
    status, said = process(under(500_000_000), "fill", site, *LINEAR)
    assert (status, "limit of 0.5 GB" in said) == (2, True)
    assert process(under(1_000_000_000), "fill", site, *LINEAR) == (0, "")
    assert site.with_name("site.filled.csv").read_text().splitlines()[1:] == ramp_lines()


def test_a_reader_that_goes_away_does_not_stop_the_work(site, monkeypatch):
    other = save(site.parent, site.read_text().splitlines(), "other.csv")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        assert run("fill", site, other, *LINEAR) == 0
    assert len(list(site.parent.glob("*.filled.csv"))) == 2


def printed(monkeypatch, encoding, *arguments):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    assert run(*arguments) == 0
    stream.flush()
    return stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "cp932"])
def test_the_help_is_whole_in_a_code_page(encoding, monkeypatch):
    for command in gapmend.cli.app.registered_commands:
        asked = command.callback.__name__, "--help"
        assert printed(monkeypatch, encoding, *asked) == printed(monkeypatch, "utf-8", *asked)


def test_names_stay_apart_in_a_code_page_that_lacks_their_letters(tmp_path, monkeypatch):
    path = save(tmp_path, ["time,水位 µ,温度 µ", *ramp_lines(absent=(5,))])
    said = printed(monkeypatch, "cp866", "fill", path, *LINEAR)
    assert r"\u6c34\u4f4d u" in said
    assert r"\u6e29\u5ea6 u" in said
