"""The server's guards and its long work, asked as the page would ask."""

import socket
import subprocess
import sys

import psutil
import pytest
from reviewing import Refused, reviewing, until

from gapmend.review import actions
from gapmend.review.site_files import UPLOAD_LIMIT

ROUTES = [
    *(("GET", each) for each in ("", "page.js", "page.css", "plotly.js", "x", *actions.READING)),
    *(("POST", each) for each in actions.CHANGING),
    ("PUT", "upload"),
]
SECRET = "time,secret\n2024-03-01,1\n2024-03-02,2\n2024-03-03,4\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, readings):
    root = tmp_path_factory.mktemp("review")
    (root / "secret.csv").write_text(SECRET, encoding="utf-8")
    (root / "site").mkdir()
    readings.to_csv(root / "site" / "a.csv")
    return root / "site"


@pytest.fixture(scope="module")
def review(folder):
    with reviewing(folder, folder=folder) as client:
        client.settled()
        yield client


def contents(folder):
    return {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()}


def test_it_listens_on_loopback_only(review):
    listening = psutil.Process(review.process.pid).net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ({"token": None}, {}),
        ({"token": "é"}, {}),
        ({}, {"Origin": "http://other.example"}),
        ({}, {"Origin": "http://127.0.0.1"}),
        ({}, {"Origin": "null"}),
        ({}, {"Host": "other.example"}),
    ],
)
def test_every_route_is_guarded(review, query, headers):
    for method, route in ROUTES:
        response = review.request(method, route, query, headers=headers)
        assert response.status == 403, route
        assert review.token.encode() not in response.body


def test_the_page_may_run_only_its_own_scripts(review):
    response = review.request("GET", "", headers={"Origin": f"http://127.0.0.1:{review.port}"})
    policy = response.headers["Content-Security-Policy"].split("; ")
    assert response.status == 200
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)


@pytest.mark.parametrize("name", ["../secret.csv", "a.csv", "site.toml", "../x.report.html"])
def test_only_outputs_are_handed_back(review, folder, name):
    for route in ("output", "report"):
        for spelt in (name, str(folder / name)):
            assert review.request("GET", route, {"name": spelt}).status == 400


@pytest.mark.parametrize(
    "name", ["../b.csv", "..\\b.csv", "C:b.csv", ".b.csv", "nul.csv", "", "b" * 300, "a.filled.csv"]
)
def test_an_upload_cannot_choose_its_place(review, folder, name):
    before = contents(folder)
    with pytest.raises(Refused, match="400"):
        review.upload(name, SECRET.encode())
    assert contents(folder) == before


def test_the_page_cannot_name_another_file(review, folder):
    before = contents(folder)
    for listed in ("../secret.csv", (folder.parent / "secret.csv").as_posix()):
        with pytest.raises(Refused, match="outside this site"):
            review.upload("site.toml", f'covariates = ["{listed}"]'.encode())
        with pytest.raises(Refused, match="not one of this site's files"):
            review.post("role", file=listed, role="helps")
        for keys in ({"file": listed}, {"join": ["a.csv", listed]}):
            with pytest.raises(Refused, match="400"):
                review.post("reading", file="a.csv", keys=keys, reason="why not")
    with pytest.raises(Refused, match="no earlier work"):
        review.post("reopen", name="..")
    assert contents(folder) == before


def test_an_upload_over_the_limit_is_refused_unread(review):
    length = {"Content-Length": str(UPLOAD_LIMIT + 1)}
    response = review.request("PUT", "upload", {"name": "b.csv"}, headers=length)
    assert (response.status, response.body) == (413, b"That is over the limit of 500 MB.")


@pytest.mark.parametrize("body", ["", "[1]", '{"action": "erase"}', '{"work": 1}'])
def test_a_malformed_request_is_refused(review, body):
    assert review.request("POST", "settle", body=body).status == 400


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_no_output_is_written_through_a_link(review, folder):
    (link := folder / "a.filled.csv").symlink_to(folder.parent / "secret.csv")
    try:
        with pytest.raises(Refused, match="it is a link"):
            review.post("save", overwrite=True)
    finally:
        link.unlink()


def test_a_decision_is_drawn_at_once_and_the_files_wait_for_the_real_fill(review, folder):
    (earlier := folder / "a.filled.csv").write_text("mine", encoding="utf-8")
    gap = {"start": "2024-03-05 05:00", "end": "2024-03-05 05:00"}
    review.post("rule", action="veto", channels=["a.csv/tilt"], reason="Unsure", **gap)
    review.post("cancel", name="fill")
    site = review.get("site")
    assert "filled" not in site["channels"][0]["about"]
    assert [each["channel"] for each in review.findings()].count("tilt") == 1  # the jump
    assert review.post("save") == {"replaces": ["a.filled.csv"]}
    assert earlier.read_text("utf-8") == "mine"
    if site["standing"] == "provisional":  # unless the fill was quicker than the cancelling
        with pytest.raises(Refused, match="no finished fill"):
            review.post("save", overwrite=True)
    review.post("retry")
    review.post("save", overwrite=True)
    assert review.settled()["standing"] == "final"
    assert review.request("GET", "output", {"name": earlier.name}).body == earlier.read_bytes()
    assert "2024-03-05 05:00:00,," in earlier.read_text("utf-8")

    (finding, *_) = review.findings()
    review.post("settle", action="acknowledge", findings=[finding["id"]], reason="Seen")
    assert review.get("status")["jobs"] == []  # no number changes, so nothing is filled again
    assert review.request("GET", "output", {"name": earlier.name}).status == 400
    with pytest.raises(Refused, match="cannot be decided"):  # as from a second tab
        review.post("settle", action="acknowledge", findings=[finding["id"]], reason="Seen")


@pytest.mark.slow
def test_a_crash_loses_no_decision_and_leaves_no_worker(readings, tmp_path):
    with reviewing(folder=tmp_path) as review:
        review.upload("a.csv", readings.to_csv().encode())
        review.settled()
        review.post("settle", action="event", findings=[review.findings()[0]["id"]], reason="Reset")
        workers = psutil.Process(review.process.pid).children()
        review.crash()
        until(lambda: all(_has_ended(each) for each in workers))
    with reviewing(folder=tmp_path) as review:
        assert review.get("site")["earlier"] == ["a"]
        review.post("reopen", name="a")
        assert [each["reason"] for each in review.settled()["decisions"]] == ["Reset"]
        assert "Jump in level" not in [each["title"] for each in review.findings()]


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [sys.executable, "-m", "gapmend", "review", "--no-browser", "--port", port]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 2
    assert f"Cannot use port {port}" in ended.stderr
