"""A run file that an editor or another program saved again serves as the original does."""

import json
import re
import tracemalloc

import pytest
from logger_files import ramp_lines, run, save

from gapmend.results.run_file import opening_of
from gapmend.support import json_members

LINEAR = "--method", "linear"
HEADER = 'time,"niveau ""set_aside"": {é",水温'


def with_exponents(told):
    text = json.dumps(told)
    return re.sub(r'(?<="first": )\d{19}', lambda n: repr(float(n[0])), text).encode()


WAYS = {
    "indented": lambda told: json.dumps(told, indent=4).encode(),
    "tabs and CRLF": lambda told: json.dumps(told, indent="\t").replace("\n", "\r\n").encode(),
    "minified": lambda told: json.dumps(told, separators=(",", ":")).encode(),
    "sorted": lambda told: json.dumps(told, indent=2, sort_keys=True).encode(),
    "reversed": lambda told: json.dumps(dict(reversed(told.items())), indent=2).encode(),
    "BOM": lambda told: json.dumps(told, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "UTF-16": lambda told: json.dumps(told, indent=2, ensure_ascii=False).encode("utf-16"),
    "exponents": with_exponents,
}


@pytest.fixture
def run_file(tmp_path):
    assert run("fill", save(tmp_path, [HEADER, *ramp_lines(absent=(5,))[:20]]), *LINEAR) == 0
    return tmp_path / "site.filled.run.json"


@pytest.mark.parametrize("way", WAYS)
def test_previous_takes_a_run_file_however_it_was_saved(run_file, way, monkeypatch):
    opening, folder = opening_of(run_file), run_file.parent
    later = save(folder, [HEADER, *ramp_lines(absent=(5, 25))], "later.csv")
    assert run("fill", later, *LINEAR, "--previous", run_file, "-o", folder / "a.csv") == 0
    run_file.write_bytes(WAYS[way](json.loads(run_file.read_bytes())))
    monkeypatch.setattr(json_members, "FIRST_BYTES", 51)  # so that reads end inside values
    assert opening_of(run_file).items() >= opening.items()
    assert run("fill", later, *LINEAR, "--previous", run_file, "-o", folder / "b.csv") == 0
    for suffix in (".csv", ".estimates.csv", ".changes.csv"):
        assert (folder / f"b{suffix}").read_bytes() == (folder / f"a{suffix}").read_bytes()


@pytest.mark.parametrize("way", ["indented", "minified", "UTF-16"])
def test_the_tables_are_not_read(run_file, way):
    told = json.loads(run_file.read_bytes())
    run_file.write_bytes(WAYS[way](told | {"gaps": ["x" * 1000] * 5000}))
    tracemalloc.start()
    opening = opening_of(run_file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert opening["issued"] == told["issued"]
    assert peak < 1_000_000


def test_a_time_saved_with_an_exponent_keeps_its_nanoseconds(tmp_path):
    (tmp_path / "a.json").write_bytes(b'{"first": 1.710324000001e+18, "level": 0.9}')
    assert opening_of(tmp_path / "a.json")["first"] == 1710324000001000000


@pytest.mark.parametrize("text", [b"", b"[1]", b"{}", b'{"version": 1', b"time,level\n"], ids=repr)
def test_other_files_are_refused(run_file, text, capsys):
    run_file.write_bytes(text)
    assert run("fill", run_file.with_name("site.csv"), "--previous", run_file) == 2
    assert "is not a run file" in capsys.readouterr().err
