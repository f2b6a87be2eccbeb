import random
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend.inputs.prepared import prepare
from gapmend.review.site_editor import SiteEditor

BY_HAND = """\
# Dam 4

[read]   # as the logger has it
timezone='Europe/Zurich'    # not UTC

[[exclude]]
time = 2024-01-02  # the storm
reason = "first"

[channels.a]
triggers = [
  25,  # amber
  50,
]
# a remark of mine
kind   = 'level'

[[event]]
time = 2024-01-03
reason = "between"

[[exclude]]
time = 2024-01-04
reason = '''second
[channels.b]
'''
"""
INLINE = """\
read.timezone = "UTC"  # dotted
exclude = [{time = 2024-01-02, reason = "inline"}]
[channels]
a = { kind="level",unit = 'mm' }  # all in one
b.unit = "kPa"
"""
NESTED = """\
[[covariates]]  # the station
file = "weather.csv"

[[channels.a.triggers]]
name = "red"  # agreed
above = 5

[channels.b]
[read]
"""
FILES = {
    "nested": NESTED,
    "empty": "",
    "comment": "# only this",
    "by hand": BY_HAND,
    "Windows": "\ufeff" + BY_HAND.replace("\n", "\r\n").removesuffix("\r\n"),
    "inline": INLINE,
}
SPIKE = {"channels": ["a"], "time": datetime(2024, 1, 5, 10)}
EDITS = [
    lambda site: site.add("exclude", [SPIKE, {"start": date(2024, 2, 1)}], "spikes #1"),
    lambda site: site.add("acknowledge", [{"code": "jump"}], "seen"),
    lambda site: site.set_channel("a", {"kind": "cumulative", "minimum": 0}, "it is"),
    lambda site: site.set_channel(["a", "b"], {"triggers": [10.5], "unit": "cm"}, "new levels"),
    lambda site: site.set_channel("a", {"triggers": None, "kind": None}, "none"),
    lambda site: site.set_channel("b", {"unit": None}, "unknown"),
    lambda site: site.set_channel("c.d", {"fill": False}, "spare"),
    lambda site: site.set(("read",), {"timezone": "Asia/Tokyo", "missing": [-99]}, "answered"),
    lambda site: site.set((), {"covariates": ["a.csv", {"file": ["b.csv"]}]}, "the site"),
    lambda site: site.set("report", {"notes": "one\r\ntwo"}, "for the client"),
    lambda site: site.set_channel("a", {"triggers": [{"name": "r", "above": 2}]}, "named"),
    lambda site: site.add("event", [{"time": date(2020, 10, 1), "every": "year"}], "yearly"),
    lambda site: site.set((), {"live": {"topic": "t"}}, "at the top"),
]


@pytest.fixture
def site(tmp_path):
    return SiteEditor(tmp_path / "site.toml")


@pytest.mark.parametrize("start", FILES)
@pytest.mark.parametrize("seed", range(3))
def test_undoing_after_a_restart_gives_back_each_earlier_file(site, start, seed):
    site.path.write_bytes(FILES[start].encode())
    history = []
    for edit in random.Random(seed).sample(EDITS, len(EDITS)):
        history.append((site.path.read_bytes(), edit(site)))
        written = site.path.read_bytes().decode()
        for remark in ("# not UTC", "# amber", "# a remark of mine", "# all in one", "# dotted"):
            assert (remark in written) == (remark in FILES[start])
        assert start != "Windows" or (written[0], "\n" in written.replace("\r\n", "")) == (
            "\ufeff",
            False,
        )
    for before, made in reversed(history):
        SiteEditor(site.path).undo(*(each.id for each in made))
        assert site.path.read_bytes().decode() == before.decode()


def test_decisions_are_listed_with_reason_and_time(site):
    site.path.write_text(BY_HAND, encoding="utf-8")
    began = datetime.now(UTC).replace(microsecond=0)
    site.add("confirm", [{"channels": "a", "time": pd.Timestamp("2024-01-05 10:00")}], "a flood")
    site.set_channel("a", {"kind": "cumulative", "maximum": np.float64(9)}, "a wire")
    *by_hand, confirmed, changed = site.decisions()
    assert [each.decided for each in by_hand] == [None] * 3
    assert began <= confirmed.decided < changed.decided <= datetime.now(UTC)
    assert (confirmed.channels, confirmed.what) == (("a",), "at 2024-01-05 10:00:00")
    assert (changed.what, changed.reason) == (
        "kind: cumulative (was level); maximum: 9.0",
        "a wire",
    )
    assert site.site().channels["a"].kind == "cumulative"


def test_any_order_of_undoing_leaves_the_other_decisions(site):
    first, second = site.add("veto", [SPIKE, SPIKE], "twice")
    (unit,) = site.set_channel("a", {"unit": "mm"}, "one")
    (kind,) = site.set_channel("a", {"kind": "rain"}, "two")
    (again,) = site.set_channel("a", {"kind": "angle"}, "three")
    with pytest.raises(gapmend.InputError, match="Undo that one first"):
        site.undo(kind.id)
    site.undo(unit.id, second.id)
    assert tomllib.loads(site.path.read_text("utf-8"))["channels"] == {"a": {"kind": "angle"}}
    with pytest.raises(gapmend.InputError, match="no longer"):
        site.undo(unit.id)
    site.undo(first.id, kind.id, again.id)
    assert site.path.read_bytes() == b""


def test_an_undo_keeps_what_was_typed_by_hand(site):
    site.path.write_text(BY_HAND, encoding="utf-8")
    (made,) = site.set_channel("b", {"unit": "mm"}, "a guess")
    site.path.write_text(
        site.path.read_text("utf-8").replace('\nunit = "mm"', '\nunit = "m"'), "utf-8"
    )
    site.undo(made.id, next(each.id for each in site.decisions() if each.reason == "first"))
    assert site.site().channels["b"].unit == "m"
    assert len(site.site().exclude) == 1
    assert "# time = 2024-01-02  # the storm\n" in site.path.read_text("utf-8")


def test_awkward_names_and_reasons_are_taken_exactly(site):
    names = ["a*", "a?", "ab", "*", 'x."y" = [mm]', "a\\*", "a\\b", "é'\nz"]
    data = pd.DataFrame(1.0, pd.date_range("2024-01-05", periods=24, freq="h"), names)
    reason = 'said "no"\n[[veto]]\x1b\\'
    for column, name in enumerate(names):
        made = site.set_channel(name, {"unit": "u"}, reason)
        made += site.add("exclude", [SPIKE | {"channels": [name]}], reason)
        record = prepare(data, site.path).record
        assert [k for k, each in enumerate(record.channels) if each.unit == "u"] == [column]
        assert [(each.channel, each.reason) for each in record.rulings] == [(column, reason)]
        assert {each.channels for each in made} == {(name,)}
        site.undo(*(each.id for each in made))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda site: site.set_channel("a", {"minimum": 2, "maximum": 1}, "r"), "below maximum"),
        (lambda site: site.set_channel("a", {"colour": "red"}, "r"), "not a known key"),
        (lambda site: site.set_channel("a", {"unit": object()}, "r"), "cannot be written"),
        (lambda site: site.add("exclude", [SPIKE, {}], "r"), "give either time"),
        (lambda site: site.add("exclude", [SPIKE | {"channels": []}], "r"), "one channel"),
        (lambda site: site.add("exclude", [SPIKE], " "), "Give a reason"),
    ],
)
def test_a_bad_decision_writes_nothing(site, edit, message):
    site.path.write_text(BY_HAND, encoding="utf-8")
    with pytest.raises(gapmend.InputError, match=message):
        edit(site)
    assert site.path.read_text("utf-8") == BY_HAND


def test_writers_at_once_and_a_save_in_between_lose_nothing(site):
    def save_once(_):
        if not site.path.exists():
            site.path.write_text("# saved meanwhile\n", encoding="utf-8")

    def decide(number):
        SiteEditor(site.path, check=save_once).add("veto", [SPIKE], str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decide, range(12)))
    assert sorted(int(each.reason) for each in site.decisions()) == list(range(12))
    assert site.path.read_text("utf-8").startswith("# saved meanwhile")
    assert list(site.path.parent.iterdir()) == [site.path]


def test_each_logger_lists_its_own_rulings(site):
    times = pd.date_range("2024-01-05", periods=24, freq="h", name="time")
    for name in "ab":
        pd.DataFrame({name: np.arange(24.0)}, times).to_csv(site.path.with_name(f"{name}.csv"))
    site.set((), {"covariates": ["a.csv", {"file": "b.csv", "header_line": 1}]}, "the site")
    site.add("exclude", [SPIKE], "only in a")
    reasons = [
        [each.reason for each in prepare(site.path.with_name(name), site.path).site.decisions]
        for name in ("a.csv", "b.csv")
    ]
    assert reasons == [["the site", "only in a"], ["the site"]]
